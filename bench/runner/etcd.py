"""Starts etcd members. The system tests use it too."""

import base64
import http.client
import json
import pathlib
from typing import Any, Optional, Sequence

from .rig import Process, free_port, wait_until


def encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class Member:
    """One etcd process, which can be stopped and started again."""

    def __init__(self, folder: pathlib.Path, host: str = "127.0.0.1") -> None:
        self.folder, self.name = folder, folder.name
        self.endpoint = f"{host}:{free_port()}"
        self.peer_url = f"http://{host}:{free_port()}"
        self.running: Optional[Process] = None

    def identity(self, members: Sequence["Member"]) -> list[object]:
        return ["--name", self.name, "--data-dir", self.folder,
                "--initial-advertise-peer-urls", self.peer_url,
                "--initial-cluster", ",".join(f"{m.name}={m.peer_url}" for m in members)]

    def start(self, members: Sequence["Member"], *options: object, scheme: str = "http") -> None:
        url = f"{scheme}://{self.endpoint}"
        # etcd 3.4 calls arm64 experimental, and refuses to run there unless told to.
        self.running = Process(
            "env", "ETCD_UNSUPPORTED_ARCH=arm64", "etcd", *self.identity(members),
            "--listen-peer-urls", self.peer_url,
            "--listen-client-urls", url, "--advertise-client-urls", url, *options)

    def kill(self) -> None:
        if self.running:
            self.running.stop(9)
            self.running.output.close()
        self.running = None

    def call(self, method: str, **request: object) -> Any:
        """The gateway's reply, or None if there is no good one."""
        connection = http.client.HTTPConnection(self.endpoint, timeout=1)
        try:
            connection.request("POST", f"/v3/{method}", json.dumps(request))
            response = connection.getresponse()
            return json.load(response) if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None
        finally:
            connection.close()

    def wait_for_quorum(self) -> None:
        wait_until(lambda: bool(self.call("kv/range", key=encode("any"))), "etcd to have a leader")


def location(members: Sequence[Member], prefix: str = "ringside") -> str:
    return f"etcd://{','.join(member.endpoint for member in members)}/{prefix}"
