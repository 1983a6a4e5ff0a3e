"""Raw frames through AF_XDP and af_packet, with scapy as the independent judge."""

import socket

import pytest
from scapy.layers.inet import ICMP, TCP, UDP, IPOption_NOP, in4_pseudoheader
from scapy.layers.inet6 import (ICMPv6EchoRequest, ICMPv6ND_NA, ICMPv6ND_NS, IPv6,
                                IPv6ExtHdrFragment, IPv6ExtHdrHopByHop)
from scapy.layers.l2 import ARP, Dot1AD, Dot1Q
from scapy.utils import checksum

import wire
from frames import ADDRESSES, CLIENT_MAC, PORTS, SERVER_MAC, Link, assert_dropped, ether, ip, ip6
from harness import lookup, nodes, owner_ids
from runner.rig import Daemon


def udp(**fields):
    return UDP(**{"sport": 4000, "dport": 7420, **fields}) / wire.request(b"key")


@pytest.fixture
def link(store, server, client):
    store.apply(nodes(6, 3), replicas=3)
    link = Link(server, client)
    yield link
    link.socket.close()


@pytest.mark.parametrize("port", PORTS)
def test_each_kind_of_lookup_is_answered_the_way_it_came(store, link, port):
    owners = [owner_ids(lookup("key", "--store", store)[0])]
    tags = [ether(), ether() / Dot1Q(vlan=100, prio=5), ether() / Dot1AD(vlan=7) / Dot1Q(vlan=8)]
    # af_packet does not say which kind an outer tag was.
    frames = [below / above for below in tags[:2 if port == "af_packet" else 3] for above in
              (ip() / udp(), ip(dst="10.9.0.5", src="172.16.0.9") / udp(chksum=0), ip6() / udp())]
    with Daemon(store, *ADDRESSES, *PORTS[port]):
        for frame in frames * 2:  # the second time, addresses are known and take the short cut
            reply = link.exchange(bytes(frame) + b"\xaa" * 9)
            asked, answered = frame[UDP].underlayer, reply[UDP].underlayer
            assert (answered.src, answered.dst, reply.dst) == (asked.dst, asked.src, CLIENT_MAC)
            assert (reply.sport, reply.dport) == (7420, 4000)
            header_size = len(frame) - len(asked)
            assert bytes(reply)[12:header_size] == bytes(frame)[12:header_size]
            assert wire.parse(bytes(reply[UDP].payload)).owners == owners


@pytest.mark.parametrize("port", PORTS)
def test_neighbours_and_pings_are_answered(store, link, port):
    solicit = ICMPv6ND_NS(tgt="fd09::1")
    with Daemon(store, *ADDRESSES, *PORTS[port]):
        arp = link.exchange(ether(dst="ff:ff:ff:ff:ff:ff")
                            / ARP(hwsrc=CLIENT_MAC, psrc="10.9.0.2", pdst="10.9.0.5"))
        assert (arp.op, arp.hwsrc, arp.psrc, arp.pdst) == (2, SERVER_MAC, "10.9.0.5", "10.9.0.2")
        assert bytes(arp)[42:] == bytes(18)
        for source, to, solicited in [("fd09::2", "fd09::2", 1), ("::", "ff02::1", 0)]:
            advert = link.exchange(ether(dst="33:33:ff:00:00:01")
                                   / ip6(src=source, dst="ff02::1:ff00:1") / solicit)
            assert (advert[IPv6].src, advert[IPv6].dst, advert.hlim) == ("fd09::1", to, 255)
            assert (advert[ICMPv6ND_NA].S, advert.lladdr) == (solicited, SERVER_MAC)
        pong = link.exchange(bytes(ether() / ip() / ICMP(id=7) / b"odd") + b"\xaa" * 15)
        assert (pong[ICMP].type, pong[ICMP].id, bytes(pong)[42:]) == (0, 7, b"odd" + bytes(15))
        assert link.exchange(ether() / ip6() / ICMPv6EchoRequest(data=b"x")).data == b"x"


DROPS = [
    ("truncated", ether() / ip(len=1000) / udp()),
    ("truncated", ether() / ip6(plen=1000) / udp()),
    ("truncated", bytes(ether() / ip() / udp())[:38]),
    ("bad_header", ether() / ip(ihl=4) / udp()),
    ("bad_header", ether() / ip() / udp(len=1000)),
    ("bad_header", ether() / ip6(hlim=64) / ICMPv6ND_NS(tgt="fd09::1")),
    ("ip_options", ether() / ip(options=[IPOption_NOP()] * 4) / udp()),
    ("ip_options", ether() / ip(options=[IPOption_NOP()] * 40) / udp()),
    ("ip_options", ether() / ip6() / IPv6ExtHdrHopByHop() / udp()),
    ("fragment", ether() / ip(flags="MF") / udp()),
    ("fragment", ether() / ip(frag=9) / udp()),
    ("fragment", ether() / ip6() / IPv6ExtHdrFragment(m=1) / udp()),
    ("bad_checksum", ether() / ip(chksum=1) / udp()),
    ("bad_checksum", ether() / ip() / udp(chksum=1)),
    ("bad_checksum", ether() / ip6() / udp(chksum=0)),
    ("other_protocol", ether() / ip() / TCP()),
    ("other_protocol", ether() / ip() / ICMP(type=0)),
    ("other_port", ether() / ip() / udp(dport=53)),
    ("other_address", ether() / ip(dst="10.9.0.255") / udp()),
    ("other_address", ether() / ARP(hwsrc=CLIENT_MAC, psrc="10.9.0.2", pdst="10.9.0.9")),
    ("not_allowed", ether() / ip(src="203.0.113.9") / udp()),
    ("not_allowed", ether() / ip6(src="2001:db8::9") / ICMPv6EchoRequest()),
    ("bad_source", ether() / ip() / udp(sport=0)),
    ("bad_source", ether(src="01:00:5e:00:00:01") / ip() / udp()),
    ("bad_source", ether() / ip(src="10.9.0.1") / udp(sport=7420)),
    *[("bad_source", ether() / ip(src=source) / udp())
      for source in ("0.0.0.0", "127.0.0.1", "10.9.0.255", "224.0.0.1", "255.255.255.255")],
    *[("bad_source", ether() / ip6(src=source) / udp()) for source in ("::", "::1", "ff02::1")],
]


# The XDP filter leaves other addresses to the host, and af_packet has the kernel join fragments.
@pytest.mark.parametrize("port, unseen", [("af_xdp", "other_address"), ("af_packet", "fragment")])
def test_every_other_frame_is_dropped_under_its_name(store, link, port, unseen):
    with Daemon(store, *ADDRESSES, *PORTS[port]) as daemon:
        link.exchange(ether() / ip() / udp())
        for reason, frame in DROPS:
            if reason != unseen:
                assert_dropped(daemon, link, reason, frame)
        assert daemon.metric("sent_packets_total") == 1


def test_a_port_can_be_held_to_one_vlan_and_to_finished_checksums(store, link):
    tagged = ether() / Dot1Q(vlan=100)
    pseudo_header = in4_pseudoheader(socket.IPPROTO_UDP, ip(), len(udp()))
    unfinished = tagged / ip() / udp(chksum=checksum(pseudo_header) ^ 0xffff)
    with Daemon(store, "--interface", "server0", *ADDRESSES):
        assert link.exchange(unfinished).vlan == 100
    with Daemon(store, "--interface", "server0", *ADDRESSES, "--vlan", 100,
                "--strict-checksums") as daemon:
        assert link.exchange(tagged / ip() / udp()).vlan == 100
        assert_dropped(daemon, link, "bad_checksum", unfinished)
        assert_dropped(daemon, link, "other_vlan", ether() / ip() / udp())
        assert_dropped(daemon, link, "other_vlan", ether() / Dot1Q(vlan=101) / ip() / udp())
