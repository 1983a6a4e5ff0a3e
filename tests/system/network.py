"""Private network namespaces, which vanish with the test."""

import contextlib
import ctypes
import os
import socket

import pytest

from harness import run

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def restoring_namespace():
    before = current()
    try:
        yield
    finally:
        assert libc.setns(before, CLONE_NEWNET) == 0
        os.close(before)


class Host:
    def __init__(self):
        with restoring_namespace():
            if libc.unshare(CLONE_NEWNET):
                pytest.skip("making a network namespace needs root")
            self.fd = current()
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"
        self.ip("link set lo up")

    @contextlib.contextmanager
    def entered(self):
        """Sockets and processes made meanwhile stay on this host."""
        with restoring_namespace():
            assert libc.setns(self.fd, CLONE_NEWNET) == 0
            yield self

    def run(self, *command, **options):
        with self.entered():
            return run(*command, **options)

    def ip(self, *commands):
        return self.run("ip", "-batch", "-", stdin="\n".join(commands) + "\n").stdout

    def socket(self, *arguments):
        with self.entered():
            return socket.socket(*arguments)

    def close(self):
        os.close(self.fd)


def connect(server, client, options=""):
    """Joins two hosts, as `server0` and `client0`. The client is 10.9.0.2 and fd09::2."""
    server.ip(f"link add server0 {options} type veth peer client0 {options} netns {client.path}",
              "link set server0 up")
    give_client_addresses(client)


def give_client_addresses(client):
    client.ip("address add 10.9.0.2/24 dev client0", "address add fd09::2/64 dev client0 nodad",
              "link set client0 up")
