"""scripts/demo route."""

import os
import pathlib
import signal
import sys
import tempfile

from .rig import wait_until
from .site import Connection, Site, tally


def step(text: str) -> None:
    print(f"\n== {text}", flush=True)


def count_broken(connections: list[Connection]) -> int:
    broken = sum(not each.is_whole() for each in connections)
    print(f"{len(connections)} connections asked again: {broken} broken")
    return broken


def show_flows(site: Site, connections: list[Connection]) -> None:
    wait_until(lambda: site.live_flows() == tally(connections), "the appliance to report")
    print(site.ringside("status").split("\n\n")[1])


def show(site: Site) -> int:
    """Returns how many connections broke that should not have."""
    step("Three nginx backends behind ringsided, each host a network namespace")
    nodes = [site.add_backend() for _ in range(3)]
    site.apply(nodes)
    daemon = site.start_appliance(1)
    connections = site.connect(1000)
    show_flows(site, connections)

    step("A fourth backend joins")
    site.apply([*nodes, site.add_backend()])
    daemon.wait_for_log("serving epoch 2")
    broken = count_broken(connections)

    step("web-11 is drained")
    site.ringside("node", "drain", "web-11", "--yes")
    daemon.wait_for_log("serving epoch 3")
    broken += count_broken(connections)

    step("ringsided is killed with SIGKILL, and started again")
    daemon.stop(signal.SIGKILL)
    site.start_appliance(1)
    broken += count_broken(connections)

    step("web-11's clients finish, and as many new ones come")
    finished = [each for each in connections if each.backend == "web-11"]
    for each in finished:
        each.socket.close()
    newer = site.connect(len(finished))
    show_flows(site, [each for each in connections if each.backend != "web-11"] + newer)
    return broken


def main() -> int:
    if os.geteuid():
        sys.exit("This demo makes network namespaces, so it needs root.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped
    with tempfile.TemporaryDirectory() as work, Site(pathlib.Path(work)) as site:
        broken = show(site)
    return 1 if broken else 0


sys.exit(main())
