"""Each kind of DPDK port, with ordinary clients on another host."""

import os
import pathlib
import signal
import socket
import time

import pytest

import network
import wire
from harness import RINGSIDED, nodes, run
from runner import rig
from runner.rig import Daemon

ADDRESSES = ["--address", "10.9.0.1/24", "--address", "fd09::1/64"]


@pytest.fixture(autouse=True)
def ring(store):
    store.apply(nodes(6, 3), replicas=3)


def assert_reachable(client):
    for address, family in [("10.9.0.1", socket.AF_INET), ("fd09::1", socket.AF_INET6)]:
        through = client.socket(family, socket.SOCK_DGRAM)
        assert len(wire.ask((address, 7420), b"key", through=through).owners[0]) == 3
        client.run("ping", "-c", 1, "-w", 10, address)


def assert_tcp_reaches_the_host(server, client, address):
    with socket.create_server((address, 0)) as listener, client.socket() as caller:
        caller.settimeout(10)
        caller.connect(listener.getsockname())


def test_an_interface_serves_an_address_of_its_own_and_the_host_keeps_its_traffic(
        store, server, client):
    network.connect(server, client)
    server.ip("address add 10.9.0.7/24 dev server0")
    with Daemon(store, "--interface", "server0", *ADDRESSES):
        assert_reachable(client)
        assert_tcp_reaches_the_host(server, client, "10.9.0.7")
        assert "PROMISC" not in server.ip("link show server0")
    assert "xdp" not in server.ip("link show server0")


def test_an_interface_shares_the_host_s_addresses_by_default(store, server, client):
    network.connect(server, client)
    server.ip("address add 10.9.0.1/24 dev server0", "address add fd09::1/64 dev server0 nodad")
    with Daemon(store, "--interface", "server0") as daemon:
        assert_reachable(client)
        assert_tcp_reaches_the_host(server, client, "10.9.0.1")
        assert daemon.metric("received_packets_total") == daemon.metric("lookups_total")


def test_an_interface_is_taken_from_a_killed_daemon_but_not_a_live_one(store, server, client):
    network.connect(server, client)
    with Daemon(store, "--interface", "server0", *ADDRESSES) as daemon:
        assert "another ringsided" in run(RINGSIDED, "--store", store, "--interface", "server0",
                                          *ADDRESSES, status=1).stderr
        assert_reachable(client)
        daemon.stop(signal.SIGKILL)
    with Daemon(store, "--interface", "server0", *ADDRESSES):
        assert_reachable(client)


def test_an_interface_whose_queues_cannot_all_be_covered_is_refused(store, server, client):
    network.connect(server, client, "numrxqueues 2 numtxqueues 2")
    remedy = run(RINGSIDED, "--store", store, "--interface", "server0", *ADDRESSES,
                 status=1).stderr.split("run: ")[1]
    run(*remedy.split())
    client.run("ethtool", "-L", "client0", "tx", 1)
    with Daemon(store, "--interface", "server0", *ADDRESSES):
        assert_reachable(client)


def test_an_interface_keeps_hearing_without_hugepages(store, server, client):
    network.connect(server, client)
    with Daemon(store, "--interface", "server0", *ADDRESSES, "--", "--no-huge") as daemon:
        assert "without hugepages" in daemon.log()
        while daemon.metric("received_packets_total") < 3 * 8191:  # three pools' worth
            with client.entered():
                rig.load("--server", "10.9.0.1", "--duration", "300ms", "--distinct", 1000)
        assert_reachable(client)


def test_a_device_from_eal_arguments_spreads_flows_over_its_workers(store, server, client):
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[-2:]))
    with Daemon(store, *ADDRESSES, "--cores", cores, "--queues", 2, "--listen", "127.0.0.1",
                "--", "--vdev", "net_tap0,iface=client0") as daemon:
        # The kernel's end starts with the port's own MAC address.
        server.ip(f"link set client0 address 02:00:00:00:00:02 netns {client.path}")
        network.give_client_addresses(client)
        assert_reachable(client)
        with client.entered():
            rig.load("--server", "10.9.0.1", "--duration", "200ms", "--flows", 64,
                     "--distinct", 1000, "--store", store)
        for queue in "01":
            assert daemon.metric("received_packets_total", port="net_tap0", queue=queue) > 0
        assert wire.ask(("127.0.0.1", 7420), b"key").status == 0


def test_the_generator_finds_a_kernel_server_from_a_dpdk_device(store, server, client):
    network.connect(server, client)
    client.ip("address flush dev client0")
    server.ip("address add 10.9.0.1/24 dev server0", "address add fd09::1/64 dev server0 nodad")
    with Daemon(store, "--listen", "[::]"), client.entered():
        for own, target in [("10.9.0.2/24", "10.9.0.1"), ("fd09::2/64", "fd09::1")]:
            report = rig.load("--device", "net_af_packet0", "--address", own, "--server", target,
                              "--store", store, "--rate", 1000, "--duration", "200ms",
                              "--distinct", 1000, "--", "--vdev", "net_af_packet0,iface=client0")
            assert report["checked"] > 100


def brief_load(port, store):
    return rig.load(*rig.load_vhost(port), "--store", store, "--duration", "100ms",
                    "--distinct", 1000)


def test_vhost_ports_are_private_and_come_back_after_sigkill(store, tmp_path):
    ports = [tmp_path / "a", tmp_path / "b"]
    options = [word for port in ports for word in rig.serve_vhost(port)]
    with Daemon(store, *options) as daemon:
        assert ports[0].stat().st_mode & 0o077 == 0
        assert "another process" in run(RINGSIDED, "--store", store, *options, "--metrics", "off",
                                        status=1).stderr
        assert brief_load(ports[0], store)["checked"]
        daemon.stop(signal.SIGKILL)
    with Daemon(store, *options):
        assert all(brief_load(port, store)["checked"] for port in ports)
    assert not any(port.exists() for port in ports)


def test_it_starts_on_whatever_cpu_it_is_allowed(store, tmp_path):
    last = max(os.sched_getaffinity(0))
    with Daemon(store, *rig.serve_vhost(tmp_path / "port"),
                under=["taskset", "-c", last]) as daemon:
        assert brief_load(tmp_path / "port", store)["checked"]
        for task in os.listdir(f"/proc/{daemon.process.pid}/task"):
            assert os.sched_getaffinity(int(task)) == {last}


def test_tables_are_in_hugepages_when_there_are_some(store, tmp_path):
    with Daemon(store, *rig.serve_vhost(tmp_path / "port")) as daemon:
        if "without hugepages" in daemon.log():
            pytest.skip("no hugepages are free")
        assert daemon.metric("table_bytes", pages="huge") > 0


@pytest.mark.parametrize("spin", [[], ["--spin"]])
def test_an_idle_worker_sleeps_unless_told_to_spin(store, tmp_path, spin):
    with Daemon(store, *rig.serve_vhost(tmp_path / "port"), *spin) as daemon:
        [worker] = [task for task in pathlib.Path(f"/proc/{daemon.process.pid}/task").iterdir()
                    if (task / "comm").read_text() == "worker-0\n"]

        def wanted_cpu_ns():  # running or waiting to, so that other load does not matter
            return sum(map(int, (worker / "schedstat").read_text().split()[:1 + bool(spin)]))

        before, start = wanted_cpu_ns(), time.monotonic_ns()
        time.sleep(0.5)  # the span that is measured
        share = (wanted_cpu_ns() - before) / (time.monotonic_ns() - start)
        assert share > 0.5 if spin else share < 0.1
        assert brief_load(tmp_path / "port", store)["checked"]
