// Eight frames are transposed, so that a vector holds the same word of each. Checks, checksums and
// replies are then plain arithmetic on words, done once for all eight.
#include "dataplane/wide.h"

#include "engine/batch.h"
#include "engine/lanes.h"

#ifndef __x86_64__
size_t wide_answer(struct queue *queue, size_t received, const struct catalog *catalog,
                   uint64_t now_ns)
{
	(void)queue, (void)received, (void)catalog, (void)now_ns;
	return 0;
}
#else
enum {
	// Words are counted from a frame's third byte, which puts every header on a word's edge.
	WORDS_AT = 2,
	UDP_AT = RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr),
	PAYLOAD_AT = UDP_AT + sizeof(struct rte_udp_hdr),
	TAIL_AT = WORDS_AT + 64, // the rest of the request's header, and its key
	BODY_AT = PAYLOAD_AT + WIRE_HEADER_SIZE,
	LONGEST_TAIL = 63,
	BODY_WORD = (BODY_AT - TAIL_AT) / 8, // of the tail
};

enum word {
	MACS,      // the destination's last four bytes, and the source's first four
	IP_START,  // the source's last two, the frame's type, version, class and length
	IP_MIDDLE, // id, fragment, TTL, protocol and checksum
	ADDRESSES,
	UDP,
	MAGIC, // with version, operation and flags
	ID,    // with ring and count
	EPOCH,
};

struct group {
	words head[LANES]; // by enum word
	uint8_t *frames[LANES];
};

IN_LANES static inline void transpose(words m[LANES])
{
	__m512i pairs[LANES], fours[LANES];

	for (int i = 0; i < LANES; i += 2) {
		pairs[i] = _mm512_unpacklo_epi64((__m512i)m[i], (__m512i)m[i + 1]);
		pairs[i + 1] = _mm512_unpackhi_epi64((__m512i)m[i], (__m512i)m[i + 1]);
	}
	for (int n = 0; n < LANES / 2; n++) {
		const int i = n / 2 * 4 + n % 2;

		fours[i] = _mm512_shuffle_i64x2(pairs[i], pairs[i + 2], 0x88);
		fours[i + 2] = _mm512_shuffle_i64x2(pairs[i], pairs[i + 2], 0xdd);
	}
	for (int i = 0; i < LANES / 2; i++) {
		m[i] = (words)_mm512_shuffle_i64x2(fours[i], fours[i + 4], 0x88);
		m[i + 4] = (words)_mm512_shuffle_i64x2(fours[i], fours[i + 4], 0xdd);
	}
}

// To a checksum, the same as the word, but with room for carries.
IN_LANES static inline words halved(words word)
{
	return (word & UINT32_MAX) + (word >> 32);
}

// For a sum below 2^40.
IN_LANES static inline words folded(words sum)
{
	for (int i = 0; i < 3; i++)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

// Of sums above zero, those that are no multiple of 65,535. Multiplying by its inverse modulo 2^64
// divides the multiples, and so sends them and no others to the smallest numbers.
IN_LANES static inline __mmask8 sums_that_fail(words sum)
{
	return lanes_above(sum * 0xfffefffefffeffff, UINT64_MAX / 0xffff);
}

// The sum of the words' halves. What the plain sum loses to overflow is all in the upper ones.
IN_LANES static inline words halves_summed(const words *items, int count, words *all)
{
	words upper = {0};

	for (int i = 0; i < count; i++) {
		upper += items[i] >> 32;
		*all += items[i];
	}
	return upper;
}

// What parse_common() and the responder would check.
IN_LANES static inline bool all_are_sound(const words head[LANES], const words tail[LANES],
                                          words frame_sizes, const struct view *view,
                                          rte_be16_t udp_port)
{
	const struct wire_request wanted = wire_request_header(WIRE_KEYS, view->ring_number);
	const words udp_size = frame_sizes - UDP_AT, ip_size = frame_sizes - RTE_ETHER_HDR_LEN;
	const words body_size = frame_sizes - BODY_AT;
	words all = {0}, wrong;
	const words upper = halves_summed(head + ADDRESSES, LANES - ADDRESSES, &all) +
	                    halves_summed(tail, LANES, &all);
	const words udp_sum = ((udp_size + IPPROTO_UDP) << 8) + upper + (all - (upper << 32));
	const words ip_sum =
		(head[IP_START] >> 32) + halved(head[IP_MIDDLE]) + halved(head[ADDRESSES]);

	wrong = head[MACS] & (uint64_t)RTE_ETHER_GROUP_ADDR << 32;
	wrong |= (head[IP_START] & 0xffff00ffffff0000) ^
	         ((uint64_t)RTE_BE32(RTE_ETHER_TYPE_IPV4 << 16 | RTE_IPV4_VHL_DEF << 8) << 16 |
	          ip_size << 56);
	wrong |= (head[IP_MIDDLE] & (uint64_t)RTE_BE32(IPV4_FRAGMENT_BITS << 16 | 0xff) << 16) ^
	         (uint64_t)RTE_BE32(IPPROTO_UDP) << 16;
	wrong |= (head[UDP] & 0xffffffff0000) ^ ((uint64_t)udp_port << 16 | udp_size << 40);
	wrong |=
		((body_size - view->row_size) | (body_size - 2 - (tail[BODY_WORD] & 0xffff))) >> 63;
	wrong |= head[MAGIC] ^ load_u64(&wanted);
	wrong |= head[ID] >> 32 ^ (view->ring_number | 1 << 16);
	return !(lanes_nonzero(wrong) | sums_that_fail(ip_sum) |
	         (sums_that_fail(udp_sum) & lanes_nonzero(head[UDP] >> 48))) &&
	       lanes_nonzero(head[UDP] & 0xffff) == ALL_LANES;
}

// Takes each frame's first two lines, and finds its key. False unless all are for this path.
IN_LANES static inline bool load_group(struct queue *queue, const struct view *view,
                                       struct rte_mbuf *const *mbufs, struct group *group,
                                       struct key *keys)
{
	uint64_t tail_sizes = 0, any_size = 0, any_flags = 0, strangers = 0;
	uint16_t any_segments = 0;
	words head[LANES], tail[LANES];

#pragma GCC unroll 8
	for (int i = 0; i < LANES; i++) {
		const struct rte_mbuf *mbuf = mbufs[i];
		uint8_t *frame = group->frames[i] = rte_pktmbuf_mtod(mbuf, uint8_t *);
		const uint64_t tail_size = mbuf->data_len - (uint64_t)TAIL_AT;
		const uint64_t pair = load_u64(frame + WORDS_AT + 8 * ADDRESSES);

		tail_sizes |= tail_size << 8 * i;
		any_size |= tail_size;
		any_flags |= mbuf->ol_flags;
		any_segments |= mbuf->nb_segs;
		strangers |= *parser_slot(&queue->parser, pair) ^ pair;
		head[i] = (words)_mm512_loadu_si512(frame + WORDS_AT);
		tail[i] = (words)_mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, tail_size),
		                                         frame + TAIL_AT);
		keys[i] = (struct key){frame + BODY_AT + 2, load_u16(frame + BODY_AT)};
	}
	if (any_size > LONGEST_TAIL || any_segments != 1 || strangers ||
	    any_flags & (RTE_MBUF_F_RX_VLAN_STRIPPED | RTE_MBUF_F_RX_L4_CKSUM_BAD))
		return false;
	transpose(head);
	transpose(tail);
	for (int i = 0; i < LANES; i++)
		group->head[i] = head[i];
	return all_are_sound(head, tail,
	                     (words)_mm512_cvtepu8_epi64(_mm_cvtsi64_si128((int64_t)tail_sizes)) +
	                             TAIL_AT,
	                     view, queue->station->udp_port);
}

// What write_header() and turn_udp() would write. Returns how many came from an older epoch.
IN_LANES static inline unsigned turn_group(const struct group *group,
                                           const struct wire_reply *header, const uint8_t *rows,
                                           uint64_t own_mac, struct rte_mbuf *const *mbufs)
{
	const words *asked = group->head;
	const uint8_t *header_tail = (const uint8_t *)header + (TAIL_AT - PAYLOAD_AT);
	const uint64_t udp_size = sizeof(struct rte_udp_hdr) + WIRE_HEADER_SIZE + header->room;
	const words row = (words)_mm512_maskz_expandloadu_epi8(
		0x0101010101010101 * _bzhi_u64(0xff, header->room), rows);
	const words is_told = (words)(asked[EPOCH] != 0),
		    is_older = is_told & (words)(asked[EPOCH] < header->epoch);
	const words flags = (is_older & WIRE_CLIENT_OLDER) |
	                    ((words)(asked[EPOCH] > header->epoch) & WIRE_CLIENT_NEWER);
	words reply[LANES] = {
		[MACS] = asked[MACS] >> 48 | (asked[IP_START] & 0xffff) << 16 | own_mac << 32,
		[IP_START] = (asked[IP_START] & (uint64_t)(0xffffffff ^ RTE_IPV4_HDR_ECN_MASK << 24)
	                                                << 16) |
	                     own_mac >> 32 | (sizeof(struct rte_ipv4_hdr) + udp_size) << 56,
		[IP_MIDDLE] = (words){0} + (RTE_BE32(RTE_IPV4_HDR_DF_FLAG) |
	                                    (uint64_t)(REPLY_TTL | IPPROTO_UDP << 8) << 32),
		[ADDRESSES] = asked[ADDRESSES] << 32 | asked[ADDRESSES] >> 32,
		[UDP] = (asked[UDP] >> 16 & 0xffff) | (asked[UDP] & 0xffff) << 16 | udp_size << 40,
		[MAGIC] = asked[MAGIC] | (uint64_t)WIRE_REPLY << 40 | flags << 48,
		[ID] = asked[ID],
		[EPOCH] = (words){0} + header->epoch,
	};
	words udp_sum =
		halved(row) + checksum_fold(checksum_add_bytes((udp_size + IPPROTO_UDP) << 8,
	                                                       header_tail, BODY_AT - TAIL_AT));

	for (int i = ADDRESSES; i < LANES; i++)
		udp_sum += halved(reply[i]);
	udp_sum = folded(udp_sum);
	reply[UDP] |= (~udp_sum | (words)(udp_sum == 0xffff)) << 48; // never zero
	reply[IP_MIDDLE] |= ~folded((reply[IP_START] >> 32) + halved(reply[IP_MIDDLE]) +
	                            halved(reply[ADDRESSES]))
	                    << 48;
	transpose(reply);
	const __m256i ending = _mm256_maskz_loadu_epi64((1 << BODY_WORD) - 1, header_tail);
	const uint64_t lengths = (BODY_AT + header->room) * 0x100000001; // pkt_len, then data_len

	_Static_assert(offsetof(struct rte_mbuf, data_len) ==
	                       offsetof(struct rte_mbuf, pkt_len) + 4,
	               "and then vlan_tci, which is not used");
#pragma GCC unroll 8
	for (int i = 0; i < LANES; i++) {
		uint8_t *frame = group->frames[i];

		memcpy(frame, frame + RTE_ETHER_ADDR_LEN, WORDS_AT);
		memcpy(frame + WORDS_AT, &reply[i], sizeof(reply[i]));
		// A row of under eight bytes leaves an excess past the frame's end.
		_mm256_storeu_si256(
			(__m256i *)(frame + TAIL_AT),
			_mm256_mask_set1_epi64(ending, 1 << BODY_WORD,
		                               (int64_t)load_u64(rows + i * header->room)));
		memcpy(&mbufs[i]->pkt_len, &lengths, sizeof(lengths));
	}
	return __builtin_popcount(lanes_nonzero(is_older));
}

IN_LANES __attribute__((flatten)) size_t wide_answer(struct queue *queue, size_t received,
                                                     const struct catalog *catalog, uint64_t now_ns)
{
	const struct rte_mbuf *first = queue->mbufs[0];
	const struct wire_request *request =
		rte_pktmbuf_mtod_offset(first, const struct wire_request *, PAYLOAD_AT);
	struct group groups[BURST / LANES];
	struct key *keys = queue->responder.keys;
	struct batch batch;

	if (received < LANES || first->data_len <= BODY_AT ||
	    first->data_len > TAIL_AT + LONGEST_TAIL || queue->station->vlan)
		return 0;
	batch_open(&batch, &queue->responder, catalog, now_ns);
	if (!batch_select(&batch, request->ring_number) || batch.view->row_size > 8)
		return 0;
	size_t count = 0, from_old_epochs = 0;

	while (count + LANES <= received && load_group(queue, batch.view, queue->mbufs + count,
	                                               &groups[count / LANES], keys + count))
		count += LANES;
	if (!count)
		return 0;
	batch.key_count = count;
	batch_find(&batch);

	const struct wire_reply header = batch.header;
	const uint64_t own_mac = load_u64(&queue->station->mac) << 16 >> 16;

	for (size_t i = 0; i < count; i += LANES)
		from_old_epochs += turn_group(&groups[i / LANES], &header,
		                              queue->responder.rows + i * header.room, own_mac,
		                              queue->mbufs + i);
	counter_add(&batch.counters->lookups, count);
	counter_add(&batch.counters->old_epoch_requests, from_old_epochs);
	counter_add(&queue->responder.replies[WIRE_OK], count);
	queue_send(queue, queue->mbufs, count);
	return count;
}
#endif
