"""Nodes that only listen, and a prober in a hurry. They belong on a host of the test's own."""

import json
import socket

from harness import RINGSIDE, ringside_json, wait_until
from runner.rig import Process

FIRST_PORT = 10000  # below those that the kernel hands out


class Listeners:
    """n0, n1 and so on. The kernel completes their handshakes, up to the backlog."""

    def __init__(self, count, zones=0):
        self.sockets = {}
        self.nodes = [{"id": f"n{i}", "address": f"127.0.0.1:{FIRST_PORT + i}",
                       **({"zone": f"z{i % zones}"} if zones else {})} for i in range(count)]
        self.start(*range(count))

    def start(self, *indexes, host="127.0.0.1"):
        for i in indexes:
            self.sockets[i] = socket.create_server(
                (host, FIRST_PORT + i), backlog=4096,
                family=socket.AF_INET6 if ":" in host else socket.AF_INET)

    def stop(self, *indexes):
        for i in indexes:
            self.sockets.pop(i).close()

    def await_probes(self, index, count=10):
        """Waits for that many probes from now on."""
        self.sockets[index].setblocking(False)
        try:
            while True:
                self.sockets[index].accept()[0].close()
        except BlockingIOError:
            self.sockets[index].settimeout(20)
        for _ in range(count):
            self.sockets[index].accept()[0].close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(*list(self.sockets))


class Prober(Process):
    def __init__(self, store, *options, under=(), ready='"leading"'):
        super().__init__(*under, RINGSIDE, "probe", "--store", store, "--json",
                         "--interval", "20ms", *options, ready=ready)

    def events(self, *kinds):
        events = [json.loads(line) for line in self.log().split("\n")[:-1]]
        return [event for event in events if event["event"] in kinds]

    def __exit__(self, *_):
        unclean = self.process.returncode is None and self.stop()
        log = self.log()
        self.output.close()
        print(log[-4000:])
        assert not unclean


def listed(store, *options):
    return ringside_json("node", "list", "--store", store, *options)


def down(store, *options):
    return {node["id"] for node in listed(store, *options)["nodes"] if node["health"] == "down"}


def await_down(store, ids, *options):
    wait_until(lambda: down(store, *options) == set(ids), f"just {ids} to be down")
