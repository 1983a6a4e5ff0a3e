"""A veth link on which a test writes and reads raw frames, with scapy checking the sums."""

import socket

from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from harness import wait_until

SERVER_MAC, CLIENT_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
ADDRESSES = ["--address", "10.9.0.1/24,10.9.0.5/24,fd09::1/64"]
PORTS = {"af_xdp": ["--interface", "server0"],
         "af_packet": ["--", "--vdev", "net_af_packet0,iface=server0"]}


def ether(**fields):
    return Ether(**{"src": CLIENT_MAC, "dst": SERVER_MAC, **fields})


def ip(**fields):
    return IP(**{"src": "10.9.0.2", "dst": "10.9.0.1", **fields})


def ip6(**fields):
    return IPv6(**{"src": "fd09::2", "dst": "fd09::1", **fields})


def is_ipv4_tunnel(layer):
    return isinstance(layer.underlayer, IP) and getattr(layer, "dport", 0) in (4789, 6080)


class Link:
    """The client's end. Neither kernel has an address, so all frames on it are the test's."""

    def __init__(self, server, client):
        for host in (server, client):
            host.run("sysctl", "-q", "net.ipv6.conf.default.disable_ipv6=1")
        server.ip(f"link add server0 address {SERVER_MAC} type veth "
                  f"peer client0 address {CLIENT_MAC} netns {client.path}", "link set server0 up")
        client.ip("link set client0 up")
        self.socket = client.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self.socket.bind(("client0", 3))
        self.socket.settimeout(10)
        self.socket.setsockopt(263, 8, 1)  # PACKET_AUXDATA, which has the tag that was taken out

    def send(self, frame):
        self.socket.send(bytes(frame))

    def exchange(self, frame):
        self.send(frame)
        return self.receive()

    def receive_bytes(self):
        data, [(_, _, about)], _, _ = self.socket.recvmsg(2000, 100)
        if about[0] & 0x10:
            data = data[:12] + about[18:20][::-1] + about[16:18][::-1] + data[12:]
        return data

    def receive(self):
        data = self.receive_bytes()
        reply, resummed = Ether(data), Ether(data)
        for layer in resummed.iterpayloads():
            for field in {"chksum", "cksum"} & set(layer.fields):
                if layer.fields[field] or not is_ipv4_tunnel(layer):  # which may go without
                    delattr(layer, field)
        assert bytes(resummed) == data, "a checksum is wrong"
        assert reply.src == SERVER_MAC and len(data) >= 60
        return reply


def assert_dropped(daemon, link, reason, frame):
    before = daemon.metric("dropped_packets_total", reason=reason)
    link.send(frame)
    wait_until(lambda: daemon.metric("dropped_packets_total", reason=reason) == before + 1,
               f"{reason} for {frame!r}", seconds=5)
