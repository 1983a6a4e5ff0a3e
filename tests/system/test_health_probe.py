"""`ringside probe` against real listeners, each test on a host of its own."""

import fcntl
import os
import resource
import signal
import time

import pytest

from fleet import Remote
from harness import ringside, wait_until
from probing import FIRST_PORT, Listeners, Prober, await_down, down, listed
from runner.etcd import Member, location
from runner.rig import Process

pytestmark = pytest.mark.usefixtures("server")

NGINX = """
daemon off; master_process off; pid {root}/pid; error_log stderr notice;
events {{}}
http {{
    access_log {root}/access.log;
    server {{
        listen 8080; listen [::1]:8080;
        location = /health {{
            if (-f {root}/sick-$host) {{ return 503; }}
            if (-f {root}/rude-$host) {{ return 444; }}
            return 204;
        }}
    }}
}}
"""


def problems(store):
    return {node["id"]: node["problem"] for node in listed(store)["nodes"] if node["problem"]}


def await_problems(store, expected):
    wait_until(lambda: problems(store) == expected, str(expected))


def test_http_goes_by_the_status_on_the_port_that_was_asked_for(store, tmp_path):
    (tmp_path / "nginx.conf").write_text(NGINX.format(root=tmp_path))
    hosts = [f"127.0.0.{i + 1}:6379" for i in range(7)] + ["[::1]:6379", "localhost"]
    store.apply([{"id": f"n{i}", "address": host} for i, host in enumerate(hosts)])
    check = "--http", "/health", "--port", 8080
    with Process("/usr/sbin/nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf"):
        wait_until((tmp_path / "pid").exists, "nginx")
        with Prober(store, *check):
            for name in ("sick-127.0.0.2", "rude-[::1]", "sick-localhost"):
                (tmp_path / name).touch()
            await_down(store, ["n1", "n7", "n8"])
            await_problems(store, {"n1": "HTTP status 503", "n8": "HTTP status 503",
                                   "n7": "closed without an HTTP status"})
            (tmp_path / "rude-[::1]").unlink()
            await_down(store, ["n1", "n8"])
        with Prober(store, *check, "--expect", "204-503"):
            await_down(store, [])


def test_a_node_that_is_silent_or_speaks_no_http_fails(store):
    with Listeners(2) as nodes:
        store.apply([*nodes.nodes[:1], {"id": "a"}, {"id": "b"}])
        with Prober(store, "--http", "/", "--timeout", "50ms"):
            await_down(store, ["n0"])
            await_problems(store, {"n0": "no answer in time"})
        store.apply([*nodes.nodes[1:], {"id": "a"}, {"id": "b"}], "--yes")
        with Prober(store, "--http", "/", "--fall", 1, "--timeout", "20s") as prober:
            with nodes.sockets[1].accept()[0] as connection:
                connection.sendall(b"-ERR unknown command\r\n")
                prober.wait_for_log("the reply is not HTTP")


def test_names_and_ipv6_are_probed_and_what_cannot_be_is_left_alone(store):
    addresses = {"name": f"localhost:{FIRST_PORT}", "six": f"[::1]:{FIRST_PORT + 1}",
                 "steady": f"127.0.0.1:{FIRST_PORT + 2}", "steady2": f"127.0.0.1:{FIRST_PORT + 2}",
                 "portless": "127.0.0.1", "path": "/run/redis.sock", "unrouted": "192.0.2.1:1",
                 "unresolved": "node.invalid:1", "none": ""}
    store.apply([{"id": id, **({"address": at} if at else {})} for id, at in addresses.items()])
    with Listeners(3) as nodes:
        nodes.stop(1)
        nodes.start(1, host="::1")
        with Prober(store):
            nodes.await_probes(0)
            assert store.epoch() == 1
            nodes.stop(0, 1)
            await_down(store, ["name", "six"])
            assert "4 of 9 nodes cannot be probed" in listed(store)["alarm"]
            assert "--port" in problems(store)["portless"] and "none" not in problems(store)


@pytest.mark.parametrize("descriptors", [4096, 24])
def test_a_zone_of_1200_nodes_goes_down_and_up_in_few_epochs(store, descriptors):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    zone = range(0, 1200, 3)
    with Listeners(1200, 3) as nodes:
        store.apply(nodes.nodes, replicas=3, vnodes=8)
        with Prober(store, "--interval", "100ms", under=("prlimit", f"--nofile={descriptors}")):
            nodes.stop(*zone)
            await_down(store, [f"n{i}" for i in zone])
            nodes.start(*zone)
            await_down(store, [])
            assert store.epoch() <= 7 and listed(store)["alarm"] is None


def test_a_toggling_node_moves_no_token_and_costs_a_handful_of_epochs(store):
    with Listeners(6, 3) as nodes:
        store.apply(nodes.nodes, replicas=3)
        ranges = ringside("ranges", "--store", store).stdout
        with Prober(store) as prober:
            deadline = time.monotonic() + 20
            toggles = 0
            while (toggles < 12 or len(prober.events("down")) < 2) and time.monotonic() < deadline:
                (nodes.start if toggles % 2 else nodes.stop)(0)
                toggles += 1
                time.sleep(0.2)
            assert [event["event"] for event in prober.events("down", "up")] == [
                "down", "up", "down"]
        assert store.epoch() == 4 and listed(store, "n0")["nodes"][0]["strikes"] == 2
        assert ringside("ranges", "--store", store).stdout == ranges


def test_marks_stop_at_the_cap_with_an_alarm(store):
    with Listeners(10) as nodes:
        store.apply(nodes.nodes)
        with Prober(store, "--max-down", "20%") as prober:
            nodes.stop(0, 1, 2, 3)
            prober.wait_for_log("holds back 2 more")
            await_down(store, ["n0", "n1"])
            for command in ["node", "list"], ["status"]:
                assert "ALARM: the cap of 2 of 10" in ringside(*command, "--store", store).stdout
            nodes.start(0, 1)
            await_down(store, ["n2", "n3"])
            wait_until(lambda: listed(store)["alarm"] is None, "the alarm to end")


def test_a_prober_that_loses_its_network_marks_nothing(store, server):
    with Listeners(10) as nodes:
        store.apply(nodes.nodes)
        with Prober(store, "--timeout", "100ms") as prober:
            nodes.await_probes(0)
            server.ip("link set lo down")
            prober.wait_for_log("ALARM")
            time.sleep(0.6)  # several rounds, in which nothing can be observed
            server.ip("link set lo up")
            nodes.await_probes(0)
            nodes.stop(*range(10))
            prober.wait_for_log("10 of 10 nodes fail at once")
            time.sleep(0.2)
            nodes.start(*range(10))
            nodes.await_probes(0)
        assert store.epoch() == 1


def test_a_prober_without_descriptors_marks_nothing_and_recovers(store):
    with Listeners(4) as nodes:
        store.apply(nodes.nodes)
        with Prober(store) as prober:
            pid = prober.process.pid
            limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
            prober.wait_for_log("Too many open files")
            resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
            nodes.await_probes(0)
            nodes.stop(1)
            await_down(store, ["n1"])
        assert store.epoch() == 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_a_leader_that_goes_is_replaced(store, how):
    with Listeners(6) as nodes:
        store.apply(nodes.nodes)
        nodes.stop(0)
        with Prober(store, "--term", "600ms") as first, \
                Prober(store, "--term", "600ms", ready="standing_by") as second:
            first.wait_for_log('"down"')
            assert not second.events("leading", "down")
            with open(store.path / ".lock", "w") as lock:  # so that it does not stop holding this
                fcntl.flock(lock, fcntl.LOCK_EX)
                first.process.send_signal(how)
                if how == signal.SIGSTOP:
                    os.waitpid(first.process.pid, os.WUNTRACED)
            nodes.start(0)
            nodes.stop(1)
            await_down(store, ["n1"])
            assert listed(store)["prober"].endswith(f"process {second.process.pid}")
            if how == signal.SIGSTOP:
                epoch = store.epoch()
                first.process.send_signal(signal.SIGCONT)
                first.wait_for_log("standing_by")
                assert store.epoch() == epoch
            else:
                assert first.process.wait(20) == (0 if how == signal.SIGTERM else -how)


def test_it_follows_new_nodes_addresses_and_rings(store):
    with Listeners(8) as nodes:
        store.apply(nodes.nodes[:4])
        with Prober(store, "--term", "600ms"):
            nodes.stop(0, 4)
            await_down(store, ["n0"])
            store.apply([{**nodes.nodes[7], "id": "n0"}, *nodes.nodes[1:6]], "--yes")
            await_down(store, ["n4"])
            store.apply(nodes.nodes[:3], name="other", number=1)
            await_down(store, ["n0"], "--ring", "other")
            store.apply(nodes.nodes[1:4], "--yes")
            assert down(store, "--ring", "kv") == set()


def test_it_waits_for_a_store_that_is_away(store, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(store)
    with Listeners(4) as nodes:
        store.apply(nodes.nodes)
        with Prober(link, "--term", "300ms") as prober:
            store.path.rename(tmp_path / "away")
            nodes.stop(0)
            prober.wait_for_log("trouble")
            time.sleep(0.4)  # outlasts its lease
            (tmp_path / "away").rename(store)
            await_down(store, ["n0"])
            assert len(prober.events("leading")) >= 2 and len(prober.events("trouble")) <= 3


def test_on_etcd_it_outlasts_a_stalled_store_and_a_killed_leader(tmp_path):
    etcd = Member(tmp_path / "only")
    store = Remote(location([etcd]), tmp_path)
    options = "--term", "600ms", "--timeout", "200ms"
    etcd.start([etcd], "--heartbeat-interval", 10, "--election-timeout", 100)
    try:
        etcd.wait_for_quorum()
        with Listeners(6) as nodes:
            store.apply(nodes.nodes)
            with Prober(store, *options) as first:
                etcd.running.process.send_signal(signal.SIGSTOP)
                time.sleep(0.8)  # outlasts its lease, and its probes' timeouts
                etcd.running.process.send_signal(signal.SIGCONT)
                nodes.stop(0)
                await_down(store, ["n0"])
                with Prober(store, *options, ready="standing_by"):
                    first.stop(signal.SIGKILL)
                    nodes.stop(1)
                    await_down(store, ["n0", "n1"])
            assert store.epoch() == 3
    finally:
        etcd.kill()


def test_an_operators_mark_outlasts_passing_probes(store):
    with Listeners(6) as nodes:
        store.apply(nodes.nodes)
        with Prober(store):
            nodes.stop(0)
            await_down(store, ["n0"])
            ringside("node", "down", "n0", "n1", "--store", store)
            nodes.start(0)
            nodes.await_probes(0)
            assert down(store) == {"n0", "n1"}


@pytest.mark.parametrize("options, message", [
    (["--http", "health"], "not a path"), (["--http", "/a\r\nX: y"], "not a path"),
    (["--expect", "200"], "needs --http"), (["--http", "/", "--expect", "2xx"], "not a status"),
    (["--max-down", "0.3"], "not a percentage"), (["--interval", "1ms"], "below the limit"),
    (["--port", "65536"], "65535"), (["--fall", "0"], "--fall")])
def test_a_bad_option_is_named(store, options, message):
    assert message in ringside("probe", "--store", store, *options, status=2).stderr


def test_a_mistyped_store_or_ring_ends_it_at_once(store):
    ringside("probe", "--store", store, status=1)
    assert not store.path.exists()
    store.apply([{"id": "a"}])
    assert "kv" in ringside("probe", "--store", store, "--ring", "vk", status=1).stderr


def test_a_name_is_followed_as_it_moves_and_its_loss_alone_fails_no_node(store, tmp_path):
    hosts, switch = tmp_path / "hosts", tmp_path / "nsswitch.conf"
    hosts.write_text("::1 moving\n127.0.0.2 moving\n127.0.0.1 kept\n")
    switch.write_text("hosts: files\n")
    under = ("unshare", "--mount", "sh", "-ec", 'mount --bind "$1" /etc/hosts; '
             'mount --bind "$2" /etc/nsswitch.conf; shift 2; exec "$@"', "sh", hosts, switch)
    store.apply([{"id": name, "address": f"{name}:{FIRST_PORT + i}"}
                 for i, name in enumerate(["moving", "kept", "missing"])] +
                [{"id": f"n{i}"} for i in range(6)])
    with Listeners(2) as nodes:
        nodes.stop(0)
        nodes.start(0, host="127.0.0.2")
        with Prober(store, under=under):
            nodes.await_probes(0)
            await_down(store, ["missing"])
            nodes.stop(0)
            nodes.start(0, host="127.0.0.3")
            await_down(store, ["missing", "moving"])
            hosts.write_text("127.0.0.3 moving\n")
            await_down(store, ["missing"])
            nodes.stop(1)
            await_problems(store, {"kept": "Connection refused",
                                   "missing": "Name or service not known"})
