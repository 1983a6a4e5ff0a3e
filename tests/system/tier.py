"""A staged ring of real Redis servers, each on a loopback address of its own."""

import collections
import contextlib
import itertools
import json
import os
import re
import signal

import redis

from harness import BUILD, RINGSIDE, Store, lookup, ringside, ringside_json, wait_until
from runner.rig import Process, free_port

MOVER = BUILD / "programs/mover-redis/ringside-mover-redis"
FENCE = b"ringside:fence"

_hosts = itertools.count()


def own_host():
    """No other process takes a port there while a server is restarting."""
    return f"127.{1 + os.getpid() // 256 % 250}.{os.getpid() % 256}.{1 + next(_hosts) % 250}"


class Server:
    def __init__(self, directory, *options, **access):
        self.directory, self.options = directory, options
        self.host, self.port = own_host(), free_port()
        self.address = f"{self.host}:{self.port}"
        self.client = redis.Redis(self.host, self.port, **access)
        directory.mkdir()
        self.start()

    def start(self):
        self.process = Process(
            "redis-server", "--bind", self.host, "--port", self.port, "--dir", self.directory,
            "--appendonly", "yes", "--appendfsync", "always", "--save", "",
            "--maxmemory-policy", "noeviction", *self.options, ready="Ready to accept connections")

    def kill(self):
        self.client.connection_pool.disconnect()
        self.process.stop(signal.SIGKILL)
        self.process.output.close()

    def keys(self):
        return set(self.client.keys()) - {FENCE}


class Coordinator(Process):
    def steps(self):
        return re.findall(r"^epoch \d+, (\w+):(?!.*lease)", self.log(), re.MULTILINE)

    def finish(self, status=0):
        wait_until(lambda: self.process.poll() is not None, f"the end of: {self.log()}", 120)
        assert self.process.returncode == status, self.log()
        return self.log()


class Tier(contextlib.ExitStack):
    """Ends all that it started when its `with` block does."""

    def __init__(self, directory, count, server_options=(), access=None, store=None, **settings):
        super().__init__()
        self.directory, self.store = directory, store or Store(directory / "store")
        self.server_options, self.access = server_options, access or {}
        self.settings = {"changes": "staged", "vnodes": 32, "safety_window": "100ms",
                         "grace": "0s", **settings}
        self.servers, self.members, self.started = {}, {}, 0
        try:
            for _ in range(count):
                self.add()
            self.apply()
        except BaseException:
            self.close()
            raise

    def add(self, name=None):
        """Starts an empty server, as a new member or in the place of one."""
        name = name or f"n{self.started}"
        directory = self.directory / f"server{self.started}"
        server = Server(directory, *self.server_options, **self.access)
        self.callback(server.kill)
        self.started += 1
        self.servers[name] = server
        self.members[name] = {"id": name, "address": server.address}
        return server

    def apply(self, *options, **settings):
        self.settings.update(settings)
        return self.store.apply(list(self.members.values()), "--yes", *options, **self.settings)

    def start_run(self, *options, mover=(MOVER,), program=RINGSIDE):
        coordinator = Coordinator(program, "migrate", "run", "--store", self.store,
                                  "--writers-follow-ringside", *options, "--", *mover)
        self.callback(coordinator.output.close)
        self.callback(coordinator.stop, signal.SIGKILL)
        return coordinator

    def run(self, *options, status=0, **how):
        return self.start_run(*options, **how).finish(status)

    def migrate(self, verb, status=0):
        return ringside("migrate", verb, "--store", self.store, status=status)

    def mark(self, verb, name, status=0):
        return ringside("node", verb, name, "--store", self.store, "--yes", status=status)

    def status(self):
        return ringside_json("status", "--store", self.store)["rings"][0]

    def owners(self, keys):
        """For each key, its owners as `lookup --json` gives them."""
        lines = "".join(key.hex() + "\n" for key in keys)
        answers = lookup("--hex", "--store", self.store, stdin=lines)
        return dict(zip(keys, (answer["owners"] for answer in answers), strict=True))

    def write(self, commands):
        """Runs each command on every owner that is up. Only while nothing else writes."""
        pipelines = collections.defaultdict(list)
        owners = self.owners([command[1] for command in commands])
        for command in commands:
            for owner in owners[command[1]]:
                if owner["up"]:
                    pipelines[owner["address"]].append(command)
        for server in self.servers.values():
            with server.client.pipeline() as pipeline:
                for command in pipelines[server.address]:
                    pipeline.execute_command(*command)
                pipeline.execute()

    def fill(self, count, size=20):
        values = {b"key:%d" % i: os.urandom(size) for i in range(count)}
        self.write([("SET", key, value) for key, value in values.items()])
        return values

    def assert_holds(self, values, but=()):
        """Every server has exactly the keys that it owns, with these values."""
        owners = self.owners(list(values))
        for name, server in self.servers.items():
            if name in but:
                continue
            wanted = {key: value for key, value in values.items()
                      if server.address in [owner["address"] for owner in owners[key]]}
            keys = list(server.keys())
            assert dict(zip(keys, server.client.mget(keys) if keys else [])) == wanted, name


def script(path, text):
    """A mover that is a shell script around the real one, which is "$mover"."""
    path.write_text(f"#!/bin/bash\nmover={json.dumps(str(MOVER))}\n{text}\n")
    path.chmod(0o755)
    return (path,)
