// The reference workload, eight frames at a time in AVX-512: untagged IPv4 with one key of up to 37
// bytes, for one ring of up to three replicas. The loops of queue_device.c are its portable twin,
// and get whatever it leaves.
#pragma once

#include "dataplane/queue.h"

// Answers and sends frames from the front of the queue's burst, and returns how many.
size_t wide_answer(struct queue *queue, size_t received, const struct catalog *catalog,
                   uint64_t now_ns);
