"""A client written from docs/protocol.md, sharing no code with the server."""

import collections
import socket
import struct

Reply = collections.namedtuple(
    "Reply", "magic version operation flags status id ring count epoch lineage digest valid_for "
    "room width owners")


def request(*keys, ring=0, epoch=0, request_id=1, pad=300):
    """Asks for full rows."""
    header = struct.pack("<4sBBBxIHHQ24x", b"RING", 1, 1, 1, request_id, ring, len(keys), epoch)
    body = b"".join(struct.pack("<H", len(key)) + key for key in keys)
    return header + body.ljust(pad, b"\0")


def parse(datagram):
    fields, body, rows = struct.unpack_from("<4sBBBBIHHQQQIHBx", datagram), datagram[48:], []
    for _ in range(fields[7]):
        count, body = body[1], body[2:]
        rows.append([])
        for _ in range(count):
            node_id, _, _, body = body[3:].split(b"\0", 3)
            rows[-1].append(node_id.decode())
    assert not body
    return Reply(*fields, rows)


def ask(address, *keys, through=None, **options):
    """Sends until there is a reply, which a connected socket takes only from that address."""
    with through or socket.socket(socket.AF_INET6 if ":" in address[0] else socket.AF_INET,
                                  socket.SOCK_DGRAM) as client:
        client.connect(address)
        client.settimeout(1)
        for _ in range(10):
            client.send(request(*keys, **options))
            try:
                return parse(client.recv(9000))
            except TimeoutError:
                continue
    raise TimeoutError(f"no reply from {address}")
