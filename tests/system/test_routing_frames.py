"""Forwarding frame by frame. The test plays client, router and backends."""

import contextlib
import itertools
import socket

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, defragment, fragment
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6ND_NS, ICMPv6PacketTooBig, IPv6
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.utils import wrpcap

import wire
from frames import ADDRESSES, CLIENT_MAC, PORTS, Link, assert_dropped, ether, ip, ip6
from harness import lookup, owner_ids, ringside, ringside_json, run, wait_until
from runner.rig import Daemon

VIP, VIP6 = "198.18.9.1", "2001:db8:9::1"
GATEWAY_MAC = "02:00:00:00:01:fe"


def backends(count, network="10.9.0."):
    return [{"id": f"02:00:00:00:01:{i:02x}", "address": f"{network}{100 + i}"}
            for i in range(count)]


def service(**fields):
    return {"address": VIP, "protocol": "tcp", "port": 80, **fields}


def tcp(port=4000, flags="A", **fields):
    return ether() / ip(dst=VIP, **fields) / TCP(sport=port, dport=80, flags=flags)


class Appliance(Link):
    """A backend's id is its MAC address."""

    def __init__(self, store, server, client):
        super().__init__(server, client)
        self.store, self.daemon, self.tag = store, None, None

    def apply(self, members, *services):
        self.store.apply(members, "--yes", on_failure="skip", services=services)
        self.members = members
        if self.daemon:
            self.daemon.wait_for_log(f"serving epoch {self.store.epoch()} ")
            wait_until(self.announce_neighbours, "next hops")

    def announce_neighbours(self):
        for mac, address in [(GATEWAY_MAC, "10.9.0.254"), (GATEWAY_MAC, "fd09::fe"),
                             *((node["id"], node["address"]) for node in self.members)]:
            self.send((ether(src=mac) / self.tag if self.tag else ether(src=mac)) / (
                ip6(src=address) / ICMPv6ND_NA(tgt=address) if ":" in address
                else ARP(op=2, hwsrc=mac, psrc=address, pdst="10.9.0.1")))
        return not self.daemon.metric("silent_next_hops")

    @contextlib.contextmanager
    def running(self, *options, port="af_xdp"):
        with Daemon(self.store, *ADDRESSES, "--gateway", "10.9.0.254,fd09::fe", "--flows", 10000,
                    "--flow-file", "none", *options, *PORTS[port]) as self.daemon:
            wait_until(self.announce_neighbours, "next hops")
            yield self.daemon

    def receive_bytes(self):
        """Passes over the daemon's questions."""
        while (frame := Ether(data := super().receive_bytes())) and \
                (frame.haslayer(ARP) or frame.haslayer(ICMPv6ND_NS)):
            assert bool(frame.haslayer(Dot1Q)) == bool(self.tag)
        return data

    def backend_of(self, frame):
        return self.exchange(frame).dst

    def owner(self, key):
        return owner_ids(lookup("--hex", key.hex(), "--store", self.store)[0])[0]


@pytest.fixture
def appliance(store, server, client):
    appliance = Appliance(store, server, client)
    yield appliance
    appliance.socket.close()


@pytest.mark.parametrize("port", PORTS)
def test_a_packet_arrives_unchanged_at_the_owner_of_the_bytes_that_are_hashed(appliance, port):
    appliance.apply(backends(8), service(), service(port=81, hash="source"),
                    service(address=VIP6, protocol="udp", hash="payload", offset=2, length=3),
                    service(protocol="udp", hash="payload", offset=1))
    with appliance.running(port=port) as daemon:
        for i in range(12):
            source, key = socket.inet_aton(f"203.0.113.{i}"), b"k%02d" % i
            for frame, hashed in [
                (tcp(4000 + i, src=f"203.0.113.{i}"),
                 source + socket.inet_aton(VIP) + bytes([15, 160 + i, 0, 80, 6])),
                (ether() / ip(src=f"203.0.113.{i}", dst=VIP) / TCP(dport=81), source),
                (ether() / ip6(dst=VIP6) / UDP(sport=9, dport=80) / (b".." + key + b"rest"), key),
                (ether() / ip(dst=VIP) / UDP(sport=9, dport=80, chksum=0) / (b"." + key), key),
            ]:
                padded = bytes(frame).ljust(60, b"\0")
                appliance.send(padded)
                sent = appliance.receive_bytes()
                assert (Ether(sent).dst, sent[12:]) == (appliance.owner(hashed), padded[12:])
        for reason, frame in [
            ("no_key", ether() / ip6(dst=VIP6) / UDP(dport=80) / b"four"),
            ("other_address", ether(dst="02:00:00:00:00:99") / tcp()[IP]),
            ("other_protocol", ether() / ip(dst=VIP) / TCP(dport=22)),
        ]:
            assert_dropped(daemon, appliance, reason, frame)
        lookup_frame = ether() / ip() / UDP(sport=9, dport=7420) / wire.request(b"k")
        assert wire.parse(bytes(appliance.exchange(lookup_frame)[UDP].payload)).status == 0


def establish(appliance, ports):
    for port in ports:
        appliance.backend_of(tcp(port, "S"))
    return [appliance.backend_of(tcp(port)) for port in ports]


def test_syns_never_evict_established_flows_and_a_full_table_goes_by_the_ring(appliance):
    appliance.apply(backends(2), service())
    with appliance.running("--flows", 1) as daemon:  # one line, and the rest of its window
        pinned = establish(appliance, range(1, 13))
        appliance.apply(backends(12), service())
        assert len({appliance.backend_of(tcp(port, "S")) for port in range(100, 300)}) == 12
        assert not daemon.metric("unpinned_packets_total")
        assert len(set(establish(appliance, range(300, 304)) + establish(appliance, [400]))) > 1
        for port in range(500, 520):
            assert establish(appliance, [port]) == [appliance.backend_of(tcp(port))]
        assert daemon.metric("unpinned_packets_total")
        assert [appliance.backend_of(tcp(port, "S")) for port in range(1, 13)] == pinned


def test_a_flow_ends_with_its_connection_its_backend_or_its_idle_time(appliance):
    first, second, third = backends(3)
    appliance.apply([first], service(), service(protocol="udp", idle_timeout="1s"))
    datagram = ether() / ip(dst=VIP) / UDP(sport=9, dport=80)
    with appliance.running() as daemon:
        establish(appliance, [1, 2])
        appliance.backend_of(datagram)
        appliance.apply([{**first, "weight": 0}, second], service(),
                        service(protocol="udp", idle_timeout="1s"))
        assert [appliance.backend_of(tcp(1, flags)) for flags in ("A", "FA", "A", "S")] == \
            [first["id"]] * 3 + [second["id"]]
        wait_until(lambda: daemon.metric("flows", node=first["id"], state="live") == 1, "idleness")
        assert appliance.backend_of(datagram) == second["id"]
        # The third node comes to have the first's number, but not its flow.
        appliance.apply([second], service())
        appliance.apply([second, {**third, "weight": 0}], service())
        assert appliance.backend_of(tcp(2)) == second["id"]
        appliance.apply([], service())
        assert_dropped(daemon, appliance, "no_backend", tcp(3))


def test_icmp_errors_follow_the_flow_that_they_quote(appliance):
    services = service(), service(address=VIP6)
    appliance.apply(backends(4), *services)
    flows = [(ip(dst=VIP), ip(src="203.0.113.1", dst=VIP) / ICMP(type=3, code=4, nexthopmtu=1300)),
             (ip6(dst=VIP6), ip6(src="2001:db8::7", dst=VIP6) / ICMPv6PacketTooBig(mtu=1300))]
    with appliance.running():
        for members in (backends(4), backends(16)):  # then only the flow table knows
            appliance.apply(members, *services)
            for port in range(1, 12):
                for header, error in flows:
                    reply = type(header)(src=header.dst, dst=header.src) / TCP(sport=80, dport=port)
                    appliance.send(ether() / error / bytes(reply)[:len(header) + 8])
                    error_went_to = Ether(appliance.receive_bytes()).dst
                    assert error_went_to == appliance.backend_of(
                        ether() / header / TCP(sport=port, dport=80, flags="A"))


def tshark(tmp_path, frames, *fields):
    wrpcap(str(tmp_path / "frames.pcap"), frames)
    lines = run("tshark", "-r", tmp_path / "frames.pcap", "-T", "fields",
                *(f"-o{name}.check_checksum:TRUE" for name in ("ip", "udp", "tcp")),
                *(f"-e{field}" for field in ("_ws.expert.message", *fields))).stdout.splitlines()
    assert not any("Bad" in line or "Malformed" in line for line in lines)
    return [line.split("\t")[1:] for line in lines]


def test_tshark_reads_each_tunnel_and_outer_headers_vary_by_flow(appliance, tmp_path):
    def tunnels(source):
        return [service(port=1, delivery="ipip", tunnel_source=source),
                service(port=2, delivery="gue"), service(port=3, delivery="vxlan", vni=70000)]

    appliance.apply(backends(1, "10.77.0."), *tunnels("172.31.0.0/16"))
    packets = [ether() / ip(dst=VIP, tos=0xba) / TCP(sport=source, dport=port)
               for port in (1, 2, 3) for source in [*range(20), 0]]
    with appliance.running():
        frames = [appliance.exchange(packet) for packet in packets]
        appliance.apply(backends(1, "fd77::"), *tunnels("fd31::/64"))
        frames += [appliance.exchange(packet) for packet in packets]
    assert all(frame.dst == GATEWAY_MAC and bytes(frame).endswith(bytes(packet[IP]))
               for frame, packet in zip(frames, packets * 2))
    rows = tshark(tmp_path, frames, "frame.protocols", "ip.src", "ipv6.src", "ipv6.flow",
                  "udp.srcport", "udp.dstport", "vxlan.vni", "data.data")
    kinds = [("ip:tcp", "", ""), ("udp:data", "6080", ""),
             ("udp:vxlan:eth:ethertype:ip:tcp", "4789", "70000")]
    for index, (outer, (inner, port, vni)) in enumerate(itertools.product(("ip", "ipv6"), kinds)):
        group = rows[21 * index:21 * index + 21]
        assert {(row[0], row[5], row[6]) for row in group} == \
            {(f"eth:ethertype:{outer}:{inner}", port, vni)}
        assert len({tuple(row[1:5]) for row in group}) >= 18 and group[0][1:5] == group[-1][1:5]
    assert rows[0][1].startswith("172.31.") and rows[21][7].startswith("00040000")
    assert frames[0][IP].tos == frames[-1][IPv6].tc == 0xba


def test_a_packet_too_big_for_its_tunnel_is_answered_or_halved(appliance):
    appliance.apply(backends(1), service(delivery="ipip", tunnel_source="10.9.0.1"))
    with appliance.running() as daemon:
        assert appliance.exchange(tcp(flags="A") / bytes(1440))[IP].len == 1500
        large = ether() / ip(dst=VIP, flags="DF") / TCP(dport=80) / bytes(1460)
        appliance.send(large)
        error = Ether(appliance.receive_bytes())
        assert (error.dst, error[IP].src, error[IP].dst, error[IP].len) == \
            (CLIENT_MAC, VIP, "10.9.0.2", 576)
        assert (error[ICMP].type, error[ICMP].code, error[ICMP].nexthopmtu) == (3, 4, 1480)

        large[IP].flags = 0
        appliance.send(large)
        halves = [IP(appliance.receive_bytes()[34:]) for _ in range(2)]
        assert bytes(defragment(halves)[0]) == bytes(large[IP])
        for piece in fragment(large, 600):
            assert_dropped(daemon, appliance, "fragment", piece)


def test_on_a_vlan_next_hops_are_asked_for_and_packets_sent_with_its_tag(appliance):
    appliance.tag = Dot1Q(vlan=100)
    appliance.apply(backends(1), service())
    with appliance.running("--vlan", 100, "--strict-checksums") as daemon:
        packet = ether() / appliance.tag / tcp()[IP]
        assert appliance.exchange(packet).vlan == 100
        assert_dropped(daemon, appliance, "bad_checksum", bytes(packet)[:-1] + b"\1")
        appliance.store.apply(backends(1, "10.77.0."), "--yes", on_failure="skip",
                              services=[service()])
        daemon.wait_for_log("serving epoch 2")
        assert_dropped(daemon, appliance, "no_next_hop", packet)  # off the link, so not by MAC


def test_a_service_address_that_the_host_has_is_left_to_it(appliance, server):
    server.ip(f"address add {VIP} dev lo")
    appliance.apply(backends(1), service())
    with appliance.running() as daemon:
        status, reason = daemon.get("/readyz")
        assert status == 503 and "also this host's" in reason


@pytest.mark.parametrize("fields, settings, cause", [
    ({}, {"on_failure": "hold"}, "on_failure: skip"),
    ({"hash": "payload"}, {}, "needs protocol: udp"),
    ({"offset": 3}, {}, "offset means nothing"),
    ({"delivery": "vxlan"}, {}, "has no vni"),
    ({"delivery": "ipip"}, {}, "needs a tunnel_source"),
    ({"delivery": "gue", "tunnel_source": "fd31::/64"}, {}, "different IP versions"),
    ({"address": "10.0.0.0/8"}, {}, "not a network"),
    ({"address": "10.9.0.100"}, {}, "has the address of service"),
    ({"port": 81}, {}, "given twice"),
])
def test_a_service_s_mistake_is_named(store, fields, settings, cause):
    services = [service(**fields), service(port=81)]
    assert cause in store.apply(backends(1), status=1, services=services,
                                **{"on_failure": "skip", **settings}).stderr


def test_services_are_exported_and_belong_to_one_ring(store):
    services = [service(address=VIP6, protocol="udp", hash="payload", length=4, idle_timeout="90s"),
                service(delivery="vxlan", vni=0, inner_mac="02:00:00:00:00:07", tunnel_port=8472)]
    store.apply(backends(2), on_failure="skip", services=services)
    exported = ringside("export", "--store", store).stdout
    assert not ringside_json("apply", "-", "--store", store, stdin=exported)["changed"]
    assert "belongs to ring kv" in store.apply(backends(2), status=3, name="other", number=1,
                                               on_failure="skip", services=services[1:]).stderr
    assert "not an IP address" in store.apply([{"id": "a", "address": "name.example"}], status=1,
                                              on_failure="skip", services=services).stderr
