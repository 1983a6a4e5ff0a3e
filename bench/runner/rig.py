"""Starts and stops the programs under test. The system tests use it too."""

import http.client
import json
import os
import pathlib
import signal
import socket
import subprocess
import tempfile
import time
from typing import Any, Callable, Optional, Self, Sequence, TypeVar

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("RINGSIDE_BUILD", "build")).resolve()
RINGSIDE = BUILD / "programs/ringside/ringside"
RINGSIDED = BUILD / "programs/ringsided/ringsided"
LOAD = BUILD / "bench/load/ringside-load"
REFERENCE = ROOT / "examples/cluster.yaml"

# From the range set aside for benchmarks (RFC 2544). These frames never leave shared memory.
SERVER_IP, CLIENT_IP = "198.18.0.1", "198.18.0.2"

Report = dict[str, Any]
T = TypeVar("T")


def wait_until(condition: Callable[[], Optional[T]], what: str, seconds: float = 20) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.005)
    return value


def free_port(kind: int = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def words(*command: object) -> list[str]:
    return [str(word) for word in command]


class Process:
    """A program that runs for the length of a `with` block."""

    def __init__(self, *command: object, ready: str = "") -> None:
        self.output = tempfile.TemporaryFile()
        self.process = subprocess.Popen(words(*command), stdin=subprocess.PIPE,
                                        stdout=self.output, stderr=self.output)
        try:
            self.wait_for_log(ready)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def log(self) -> str:
        return os.pread(self.output.fileno(), 1 << 26, 0).decode(errors="replace")

    def wait_for_log(self, text: str) -> None:
        wait_until(lambda: text in self.log() or self.process.poll() is not None, repr(text))
        if text not in self.log():
            raise RuntimeError(f"exit status {self.process.returncode}: {self.log()}")

    def stop(self, how: int = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        try:
            self.process.communicate(timeout=20)
        finally:
            self.process.kill()
        return self.process.returncode

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.output.close()


class Daemon(Process):
    """ringsided, with its metrics on a port of their own."""

    def __init__(self, store: object, *options: object, under: Sequence[object] = ()) -> None:
        self.http_port = free_port()
        super().__init__(*under, RINGSIDED, "--store", store,
                         "--metrics", f"127.0.0.1:{self.http_port}", *options, ready=": ready\n")

    def __exit__(self, *_: object) -> None:
        unclean = self.process.returncode is None and self.stop()
        log = self.log()
        self.output.close()
        if unclean:
            raise RuntimeError(f"ringsided ended with status {unclean}: {log}")

    def get(self, path: str, method: str = "GET") -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=20)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        values = [float(line.rsplit(" ", 1)[1]) for line in self.get("/metrics")[1].split("\n")
                  if line.startswith((f"ringside_{name} ", f"ringside_{name}{{"))
                  and all(f'{key}="{value}"' in line for key, value in labels.items())]
        if not values:
            raise KeyError(f"no series {name} with {labels}")
        return sum(values)

    def resident_bytes(self) -> int:
        """Hugepages included."""
        status = pathlib.Path(f"/proc/{self.process.pid}/status").read_text().split("\n")
        return sum(int(line.split()[1]) << 10 for line in status
                   if line.startswith(("VmRSS", "HugetlbPages")))


def serve_vhost(path: object) -> list[str]:
    return words("--vhost", path, "--address", f"{SERVER_IP}/24")


def load_vhost(path: object) -> list[str]:
    return words("--vhost", path, "--address", f"{CLIENT_IP}/24", "--server", SERVER_IP)


def load(*options: object, meanwhile: Optional[Callable[[], None]] = None,
         under: Sequence[object] = ()) -> Report:
    """Runs the generator, which fails on a wrong answer, and calls `meanwhile` over and over."""
    with subprocess.Popen(words(*under, LOAD, "--json", "--quiet", *options), text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            while meanwhile and process.poll() is None:
                meanwhile()
            output, errors = process.communicate()
        finally:
            process.kill()
    if process.returncode:
        raise RuntimeError(f"ringside-load ended with status {process.returncode}: {errors}")
    report: Report = json.loads(output)
    return report


def apply(store: pathlib.Path, cluster: str, *options: str) -> None:
    subprocess.run(words(RINGSIDE, "apply", "-", "--store", store, *options), check=True, text=True,
                   input=cluster, stdout=subprocess.DEVNULL)


def apply_variant(store: pathlib.Path, number: int) -> None:
    """Applies the reference cluster, with one more node unless the number is 0."""
    extra = f"  - {{id: extra-{number}, zone: {'abc'[number % 3]}}}\n" if number else ""
    apply(store, REFERENCE.read_text() + extra)
