#!/usr/bin/python3
"""A client for docs/protocol.md that needs only the standard library.

usage: client.py HOST PORT KEY...
"""

import secrets
import socket
import struct
import sys
import time
from typing import NamedTuple, Sequence

REQUEST = struct.Struct("<4sBBBxIHHQ24x")
REPLY = struct.Struct("<4sBBBBIHHQQQIH2x")
KEYS, FULL_ROWS, NO_ROOM = 1, 1, 7
SAFE_DATAGRAM, MAX_DATAGRAM, MAX_KEY = 1232, 8972, 1024
ROLES = {1: "primary", 2: "replica", 3: "incoming", 4: "outgoing", 5: "standin"}
STATUSES = {1: "bad_version", 2: "bad_operation", 3: "malformed", 4: "key_too_long",
            5: "unknown_ring", 6: "hash_mismatch"}


class Owner(NamedTuple):
    id: str
    zone: str
    address: str
    role: str
    up: bool


class Answer(NamedTuple):
    owners: list[Owner]
    flags: int
    epoch: int
    valid_until: float  # on now()


class RingsideError(Exception):
    pass


def now() -> float:
    """Counts through a suspend, where the system has such a clock."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def read_rows(body: bytes, count: int, epoch: int, valid_until: float) -> list[Answer]:
    answers = []
    for _ in range(count):
        flags, owner_count, body, owners = body[0], body[1], body[2:], []
        for _ in range(owner_count):
            mark = body[0]
            node_id, zone, address, body = body[3:].split(b"\0", 3)
            owners.append(Owner(node_id.decode(), zone.decode(), address.decode(),
                                ROLES[mark & 7], not mark & 8))
        answers.append(Answer(owners, flags, epoch, valid_until))
    return answers


class Client:
    def __init__(self, host: str, port: int = 7420, ring: int = 0, timeout: float = 0.25,
                 attempts: int = 8) -> None:
        # Of a name with both kinds of address, ringsided takes the IPv4 one.
        family, kind, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM))
        self.socket = socket.socket(family, kind)
        self.socket.connect(address)
        self.ring, self.timeout, self.attempts = ring, timeout, attempts
        self.lineage = self.epoch = self.room = 0

    def lookup(self, keys: Sequence[bytes]) -> list[Answer]:
        """An answer for each key. They may come from several epochs, which never go back."""
        if any(len(key) > MAX_KEY for key in keys):
            raise RingsideError(f"a key is longer than the limit of {MAX_KEY} bytes")
        answers: list[Answer] = []
        while len(answers) < len(keys):
            answers += self._ask(keys[len(answers):len(answers) + 1024])
        return answers

    def _ask(self, keys: Sequence[bytes]) -> list[Answer]:
        """Answers the first few of the keys."""
        trouble = "no reply"
        for _ in range(self.attempts):
            sent = now()
            try:
                reply = self._exchange(keys)
            except (socket.timeout, ConnectionRefusedError):
                continue
            status, _, _, count, epoch, lineage, _, valid_ms, room = REPLY.unpack_from(reply)[4:]
            if status not in (0, NO_ROOM):
                raise RingsideError(f"the server answered {STATUSES.get(status, status)}")
            if self.epoch and lineage != self.lineage:
                raise RingsideError("the server has another lineage")
            if epoch < self.epoch:
                trouble = f"the server has epoch {epoch}, older than {self.epoch}"
                continue
            if REPLY.size + room > MAX_DATAGRAM and room == self.room and not count:
                raise RingsideError("a full row does not fit in a datagram; use compact rows")
            self.lineage, self.epoch, self.room = lineage, epoch, room
            if count:
                return read_rows(reply[REPLY.size:], count, epoch, sent + valid_ms / 1000)
        raise RingsideError(trouble)

    def _exchange(self, keys: Sequence[bytes]) -> bytes:
        body, count = b"", 0
        for key in keys:
            needed = REQUEST.size + max(len(body) + 2 + len(key), (count + 1) * self.room)
            if count and needed > SAFE_DATAGRAM:
                break
            body += struct.pack("<H", len(key)) + key
            count += 1
        request_id = secrets.randbits(32)
        header = REQUEST.pack(b"RING", 1, KEYS, FULL_ROWS, request_id, self.ring, count, self.epoch)
        self.socket.send((header + body.ljust(count * self.room, b"\0"))[:MAX_DATAGRAM])
        deadline = now() + self.timeout
        while (left := deadline - now()) > 0:
            self.socket.settimeout(left)
            reply = self.socket.recv(MAX_DATAGRAM)
            if len(reply) >= REPLY.size and reply[:4] == b"RING" and reply[5] == KEYS + 128 and \
                    REPLY.unpack_from(reply)[5] == request_id:
                return reply
        raise socket.timeout


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    host, port, *keys = sys.argv[1:]
    try:
        answers = Client(host, int(port)).lookup([key.encode() for key in keys])
    except (RingsideError, OSError) as error:
        sys.exit(str(error))
    for key, answer in zip(keys, answers):
        for owner in answer.owners:
            print(key, owner.id, owner.address, owner.role, sep="\t")


if __name__ == "__main__":
    main()
