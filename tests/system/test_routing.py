"""Forwarding between real hosts: nginx backends, and the kernel's own TCP as the client."""

import contextlib
import fcntl
import os
import select
import signal
import socket
import struct
import threading

import pytest

from harness import ROOT, lookup, owner_ids, run, wait_until
from runner.rig import Process
from runner.site import SERVICE_IPS, Site, tally


@pytest.fixture
def site(tmp_path, server):
    with Site(tmp_path) as site:
        with site.appliances[1].entered():
            yield site


def broken(connections):
    return [each for each in connections if not each.is_whole()]


def ring_choices(site, connections):
    """By the bytes that the manual gives for `hash: flow`."""
    keys = [socket.inet_pton(each.socket.family, ends[0][0])
            + socket.inet_pton(each.socket.family, ends[1][0])
            + struct.pack("!HHB", ends[0][1], ends[1][1], socket.IPPROTO_TCP)
            for each in connections
            for ends in [(each.socket.getsockname(), each.socket.getpeername())]]
    answers = lookup("--hex", "--store", site.store, stdin="".join(k.hex() + "\n" for k in keys))
    return [owner_ids(answer)[0] for answer in answers]


def test_a_thousand_connections_survive_joins_reweights_a_drain_and_restarts(site):
    nodes = [site.add_backend() for _ in range(5)]
    site.apply(nodes[:3])
    daemon = site.start_appliance(1)
    connections = site.connect(900) + site.connect(100, version=6)
    assert [each.backend for each in connections] == ring_choices(site, connections)

    nodes[1]["weight"] = 3
    site.apply(nodes)
    site.ringside("node", "drain", "web-11", "--yes")
    daemon.wait_for_log("serving epoch 3")
    assert not broken(connections)
    for how, options in [(signal.SIGKILL, []), (signal.SIGTERM, ["--flows", 50000])]:
        daemon.stop(how)
        daemon = site.start_appliance(1, *options)
        assert not broken(connections)

    later = site.connect(200)
    assert set(tally(later)) == {"web-12", "web-13", "web-14", "web-15"}
    wait_until(lambda: site.live_flows() == tally(connections + later), "status to count flows")
    assert "web-11" in site.ringside("status")
    for each in connections:
        each.socket.close()
    wait_until(lambda: site.live_flows() == tally(later), "the drain to finish")
    run("promtool", "check", "metrics", stdin=daemon.get("/metrics")[1])


def test_a_second_appliance_breaks_only_the_connections_that_the_ring_has_moved(site):
    nodes = [site.add_backend() for _ in range(4)]
    site.apply(nodes[:3])
    first = site.start_appliance(1)
    site.start_appliance(3)
    older = site.connect(1000)
    site.apply(nodes)
    first.wait_for_log("serving epoch 2")
    newer = site.connect(100)
    moved = [each for each, choice in zip(older, ring_choices(site, older))
             if choice != each.backend]
    site.route_through(3)
    assert not broken(newer)
    print(f"{len(moved)} of {len(older)} broke")  # the figure in docs/routing.md
    assert broken(older) == moved and 200 < len(moved) < 350


def test_a_down_backend_gets_no_new_flows_and_readiness_follows(site):
    site.apply([site.add_backend() for _ in range(2)])
    daemon = site.start_appliance(1)

    def await_readiness(text):
        wait_until(lambda: text in daemon.get("/readyz")[1], text)

    before = site.connect(40)
    site.ringside("node", "down", "web-11", "--yes")
    daemon.wait_for_log("serving epoch 2")
    assert tally(site.connect(40)) == {"web-12": 40} and not broken(before)
    site.ringside("node", "down", "web-12", "--yes")
    await_readiness("no backend")
    site.ringside("node", "up", "web-12")
    await_readiness("ok")
    site.switch.ip("link set to1 down")
    await_readiness("no link")
    site.switch.ip("link set to1 up")
    await_readiness("ok")
    site.switch.ip("link set to12 down")
    await_readiness("no next hop")


@contextlib.contextmanager
def decapsulating(host, delivery, version):
    """What the kernel's ipip and fou modules would do: outer headers off, and the rest in."""
    family = socket.AF_INET if version == 4 else socket.AF_INET6
    with host.entered(), contextlib.ExitStack() as stack:
        tun = stack.enter_context(open("/dev/net/tun", "r+b", buffering=0))
        fcntl.ioctl(tun, 0x400454ca, struct.pack("16sH22x", b"tun0", 0x1001))  # TUNSETIFF, no PI
        host.ip("link set tun0 up")
        if delivery == "gue":
            sources = [socket.socket(family, socket.SOCK_DGRAM)]
            sources[0].bind(("", 6080))
        else:
            sources = [socket.socket(family, socket.SOCK_RAW, protocol) for protocol in (4, 41)]
        stop, stopper = map(stack.enter_context, socket.socketpair())
        header_size = 4 if delivery == "gue" else 20 if version == 4 else 0

        def relay():
            while stop not in (ready := select.select([stop, *sources], [], [])[0]):
                os.write(tun.fileno(), ready[0].recv(2000)[header_size:])

        thread = threading.Thread(target=relay)
        thread.start()
        stack.callback(lambda: [stopper.close(), thread.join(), [s.close() for s in sources]])
        stack = stack.pop_all()
    with stack:
        yield


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("delivery", ["vxlan", "gue", "ipip"])
def test_a_tunnel_carries_connections_and_the_client_learns_what_fits(site, delivery, version):
    nodes = [site.add_backend(version) for _ in range(2)]
    for node, host in zip(nodes, site.backends.values()):
        if delivery == "vxlan":
            host.ip(f"link add vx up address 02:00:00:00:74:20 type vxlan id 42 dstport 4789 "
                    f"local {node['address']} nolearning")
        else:
            site.enter_context(decapsulating(host, delivery, version))
    source = "172.31.0.0/16" if version == 4 else "fd31::/64"
    site.apply(nodes, delivery=delivery,
               **{"vxlan": {"vni": 42}, "gue": {}, "ipip": {"tunnel_source": source}}[delivery])
    site.start_appliance(1)
    overhead = {"vxlan": 30, "gue": 12, "ipip": 0}[delivery] + (20 if version == 4 else 40)
    for inner in (4, 6):
        connections = site.connect(30, inner)
        assert len(tally(connections)) == 2
        assert connections[0].ask(bytes(100000)) == connections[0].backend
        assert not broken(connections)
        assert f"mtu {1500 - overhead}" in site.client.ip(f"route get {SERVICE_IPS[inner]}")


def test_an_appliance_that_shares_its_host_s_address_finds_its_next_hops(site):
    site.appliances[1].ip("address add 10.9.0.1/24 dev eth0",
                          "address add fd09::1/64 dev eth0 nodad")
    site.apply([site.add_backend(4), site.add_backend(6)])
    daemon = site.start_appliance(1)
    wait_until(lambda: not daemon.metric("silent_next_hops"), "both backends")
    assert len(tally(site.connect(40))) == 2


def test_the_bird_example_announces_while_the_appliance_is_ready(site, tmp_path):
    site.apply([site.add_backend()])
    daemon = site.start_appliance(1)
    control = tmp_path / "bird.ctl"

    def is_announced():
        return "unreachable" in run("birdc", "-s", control, "show route protocol service",
                                    status=None).stdout

    with Process("bird", "-f", "-c", ROOT / "examples/bird.conf", "-s", control):
        wait_until(control.exists, "BIRD")
        assert not is_announced()
        with Process(ROOT / "examples/announce", f"127.0.0.1:{daemon.http_port}", "-s", control):
            wait_until(is_announced, "the route")
            site.ringside("node", "down", "web-11", "--yes")
            wait_until(lambda: not is_announced(), "the route to be withdrawn")


def test_the_demo_breaks_no_connection(server):
    done = run(ROOT / "scripts/demo", "route")
    assert done.stdout.count("1000 connections asked again: 0 broken") == 3
