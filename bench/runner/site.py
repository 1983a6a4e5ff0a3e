"""A small site in network namespaces: a client, appliances and nginx backends on one switch."""

import collections
import contextlib
import json
import pathlib
import resource
import socket
import subprocess
from typing import Any, Optional

from . import rig
from .hosts import Host

SERVICE_IPS = {4: "198.18.9.1", 6: "2001:db8:9::1"}
NGINX = """
daemon off; master_process off; pid {work}/{name}.pid; error_log {work}/{name}.log;
events {{ worker_connections 4096; }}
http {{
  access_log off; keepalive_timeout 600s; keepalive_requests 100000;
  server {{ listen 80 backlog=4096; listen [::]:80 backlog=4096; return 200 "{name}."; }}
}}
"""


class Connection:
    """An open HTTP connection to the service, and the backend that first answered it."""

    def __init__(self, client: Host, version: int = 4) -> None:
        self.socket = client.socket(socket.AF_INET if version == 4 else socket.AF_INET6)
        self.socket.settimeout(20)
        self.socket.connect((SERVICE_IPS[version], 80))
        self.backend = self.ask()

    def ask(self, body: bytes = b"") -> Optional[str]:
        """The backend that answers, or None if the connection has broken."""
        reply = b""
        try:
            self.socket.sendall(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s"
                                % (len(body), body))
            while not (b"\r\n\r\n" in reply and reply.endswith(b".")):
                reply += (more := self.socket.recv(1000))
                if not more:
                    return None
        except ConnectionError:
            return None
        return reply.split(b"\r\n\r\n")[1][:-1].decode()

    def is_whole(self) -> bool:
        return self.backend is not None and self.ask() == self.backend


def tally(connections: list[Connection]) -> dict[str, int]:
    return dict(sorted(collections.Counter(str(each.backend) for each in connections).items()))


class Site(contextlib.ExitStack):
    """Host number n is 10.9.0.n and fd09::n. Appliances are 1 and 3, and the client is 2."""

    def __init__(self, work: pathlib.Path) -> None:
        super().__init__()
        self.work, self.store = work, work / "store"
        self.switch = self.new_host()
        self.switch.ip("link add switch type bridge mcast_snooping 0", "link set switch up")
        self.client = self.plug_in(2)
        self.appliances = {number: self.plug_in(number, has_addresses=False) for number in (1, 3)}
        self.backends: dict[str, Host] = {}
        self.route_through(1)
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def new_host(self) -> Host:
        return self.enter_context(contextlib.closing(Host()))

    def plug_in(self, number: int, has_addresses: bool = True) -> Host:
        host = self.new_host()
        self.switch.ip(f"link add to{number} master switch up type veth "
                       f"peer eth0 netns {host.path}")
        host.ip("link set eth0 up", *[f"address add 10.9.0.{number}/24 dev eth0",
                                      f"address add fd09::{number}/64 dev eth0 nodad"]
                * has_addresses)
        return host

    def route_through(self, appliance: int) -> None:
        self.client.ip(f"route replace {SERVICE_IPS[4]} via 10.9.0.{appliance}",
                       f"route replace {SERVICE_IPS[6]} via fd09::{appliance}")

    def add_backend(self, version: int = 4) -> dict[str, Any]:
        """Starts nginx on a host that has the service's addresses, and returns its node."""
        number = 11 + len(self.backends)
        name = f"web-{number}"
        host = self.backends[name] = self.plug_in(number)
        host.shell_out("sysctl", "-q", "net.ipv4.conf.all.arp_ignore=1",
                       "net.ipv4.conf.all.arp_announce=2", "net.ipv4.conf.all.rp_filter=0",
                       "net.ipv4.conf.default.rp_filter=0")
        host.ip(*[f"address add {address} dev lo" for address in SERVICE_IPS.values()])
        config = self.work / f"{name}.conf"
        config.write_text(NGINX.format(work=self.work, name=name))
        with host.entered():
            self.enter_context(rig.Process("nginx", "-e", "stderr", "-c", config))
        rig.wait_until((self.work / f"{name}.pid").exists, "nginx")
        return {"id": name, "address": f"10.9.0.{number}" if version == 4 else f"fd09::{number}"}

    def apply(self, nodes: list[dict[str, Any]], **service: object) -> None:
        cluster = {"name": "web", "changes": "immediate", "on_failure": "skip", "nodes": nodes,
                   "services": [{"address": address, "protocol": "tcp", "port": 80, **service}
                                for address in SERVICE_IPS.values()]}
        rig.apply(self.store, json.dumps(cluster), "--yes")

    def ringside(self, *arguments: object) -> str:
        return subprocess.run(rig.words(rig.RINGSIDE, *arguments, "--store", self.store), text=True,
                              stdout=subprocess.PIPE, check=True).stdout

    def live_flows(self) -> dict[str, int]:
        [ring] = json.loads(self.ringside("status", "--json"))["rings"]
        return {row["node"]: row["live"] for row in ring["flows"] if row["live"]}

    def start_appliance(self, number: int, *options: object) -> rig.Daemon:
        """Returns once it is ready. Its metrics are on its own host."""
        with self.appliances[number].entered():
            daemon = self.enter_context(rig.Daemon(
                self.store, "--interface", "eth0", "--flow-file", self.work / f"{number}.flows",
                "--flows", 20000, "--address", f"10.9.0.{number}/24,fd09::{number}/64", *options))
            rig.wait_until(lambda: daemon.get("/readyz")[0] == 200, "the appliance to be ready")
        return daemon

    def connect(self, count: int, version: int = 4) -> list[Connection]:
        connections = [Connection(self.client, version) for _ in range(count)]
        for each in connections:
            self.callback(each.socket.close)
        return connections
