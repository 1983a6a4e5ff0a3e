"""Times each `ringside` command at the reference size, and at ten times that."""

import json
import pathlib
import resource
import shutil
import subprocess
import tempfile
from typing import Iterator, Sequence

from .rig import RINGSIDE, words

SIZES = 120, 1200
RUNS = 3
STRATEGIES = "ring", "balanced", "rendezvous", "jump", "maglev"
# Has no data to move, and says so.
MOVER = "sed", "-E", r's/.*"id":("[^"]*").*/{"instance": \1, "differing": 0}\n/'

Timing = tuple[str, float]


def cpu_ms(*arguments: object) -> float:
    """Processor time, which neither the disk nor other programs disturb much."""
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) * 1e3

    before = used()
    done = subprocess.run(words(RINGSIDE, *arguments), stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if done.returncode:
        raise RuntimeError(f"{done.args}: {done.stderr}")
    return used() - before


def write_cluster(path: pathlib.Path, count: int, weights: Sequence[int] = (1,),
                  **settings: object) -> pathlib.Path:
    nodes = [{"id": f"n{i}", "address": f"n{i}.example:6379", "zone": f"z{i % 3}",
              "weight": weights[i // 3 % len(weights)]} for i in range(count)]
    path.write_text(json.dumps({"name": "kv", "replicas": 3, "changes": "immediate", **settings,
                                "nodes": nodes}))
    return path


def foreign_files(count: int) -> dict[str, str]:
    hosts = [f"10.0.{i // 200}.{i % 200 + 1}" for i in range(count)]
    slots = [i * 16384 // count for i in range(count + 1)]
    return {
        "libmemcached": "".join(f"{host}:11211\n" for host in hosts),
        "twemproxy": json.dumps({"kv": {"servers": [f"{host}:6379:1" for host in hosts]}}),
        "nginx": "upstream kv { hash $uri consistent;\n"
                 + "".join(f"server {host}:80;\n" for host in hosts) + "}",
        "redis": "".join(f"{i:040x} {host}:6379@16379 master - 0 0 1 connected "
                         f"{slots[i]}-{slots[i + 1] - 1}\n" for i, host in enumerate(hosts)),
        "cassandra": "Datacenter: dc1\n==========\nAddress Rack Status State Load Owns Token\n"
                     + "".join(f"{hosts[i % count]} r{i % 3} Up Normal 1 GiB ? {i << 40}\n"
                               for i in range(16 * count)),
    }


def time_commands(folder: pathlib.Path, count: int) -> Iterator[Timing]:
    def timed(name: str, *arguments: object) -> Timing:
        return name, cpu_ms(*arguments)

    store = "--store", folder / "store"
    for strategy in reversed(STRATEGIES):
        shutil.rmtree(store[1], ignore_errors=True)
        old = write_cluster(folder / "old", count, strategy=strategy)
        new = write_cluster(folder / "new", count + 1, strategy=strategy)
        yield timed(f"apply, new {strategy}", "apply", old, *store)
        yield timed(f"plan, {strategy}", "plan", new, *store)
        yield timed(f"apply, {strategy}", "apply", new, *store)
    yield timed("plan --html", "plan", old, *store, "--html", folder / "page")
    yield timed("lookup --file", "lookup", "key", "--file", new)
    for command in ("lookup key", "lookup key --explain", "ranges", "status", "history", "export",
                    "analyze", "rollback", "node list", "node down n1", "node up n1",
                    "node drain n1", "recover"):
        yield timed(command, *command.split(), *store)

    yield timed("plan, a quarter more", "plan", write_cluster(new, count * 5 // 4, (1, 2, 4)),
                "--from", write_cluster(old, count, (1, 2, 4)))

    def staged(count: int) -> pathlib.Path:
        return write_cluster(new, count, changes="staged", safety_window="100ms", grace="0s")

    shutil.rmtree(store[1])
    cpu_ms("apply", staged(count), *store)
    yield timed("apply, staged", "apply", staged(count + 1), *store)
    yield timed("migrate run", "migrate", "run", "--writers-follow-ringside", *store, "--", *MOVER)
    cpu_ms("apply", staged(count + 2), *store)
    yield timed("status, in a transition", "status", *store)
    yield timed("migrate abort", "migrate", "abort", *store)

    for kind, text in foreign_files(count).items():
        old.write_text(text)
        options = ["--replication", "dc1:3"] if kind == "cassandra" else []
        yield timed(f"import, {kind}", "import", "--from", kind, old, *options)


def least_times(count: int) -> dict[str, float]:
    times: dict[str, float] = {}
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            for name, ms in time_commands(pathlib.Path(folder), count):
                times[name] = min(ms, times.get(name, ms))
    return times


def run() -> str:
    small, large = map(least_times, SIZES)
    return "\n".join([
        f"Processor time at {SIZES[0]} and {SIZES[1]:,} nodes, the least of {RUNS} runs "
        "(target: about 10x at most):",
        *(f"  {name:<24} {ms:8.1f} ms {large[name]:8.1f} ms {large[name] / ms:5.1f}x"
          for name, ms in small.items())])
