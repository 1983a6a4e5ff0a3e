"""Private network namespaces, which vanish with the test."""

import pytest

from harness import run
from runner import hosts


class Host(hosts.Host):
    def __init__(self):
        try:
            super().__init__()
        except PermissionError as refusal:
            pytest.skip(refusal.strerror)

    def run(self, *command, **options):
        with self.entered():
            return run(*command, **options)


def connect(server, client, options=""):
    """Joins two hosts, as `server0` and `client0`. The client is 10.9.0.2 and fd09::2."""
    server.ip(f"link add server0 {options} type veth peer client0 {options} netns {client.path}",
              "link set server0 up")
    give_client_addresses(client)


def give_client_addresses(client):
    client.ip("address add 10.9.0.2/24 dev client0", "address add fd09::2/64 dev client0 nodad",
              "link set client0 up")
