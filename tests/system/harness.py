"""Runs the built programs as a user would."""

import json
import os
import subprocess

from runner.rig import BUILD, LOAD, REFERENCE, RINGSIDE, RINGSIDED, ROOT, wait_until  # noqa: F401

SANITIZED = "RINGSIDE_SANITIZED" in os.environ


def run(*command, status=0, stdin="", timeout=120, **options):
    """Runs a command, and checks its exit status unless that is None."""
    done = subprocess.run(
        [str(word) for word in command],
        input=stdin if isinstance(stdin, bytes) else stdin.encode(),
        capture_output=True, timeout=timeout, **options)
    done.stdout = done.stdout.decode(errors="surrogateescape")
    done.stderr = done.stderr.decode(errors="surrogateescape")
    assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr}"
    return done


def ringside(*arguments, **options):
    return run(RINGSIDE, *arguments, **options)


def ringside_json(*arguments, **options):
    return json.loads(ringside(*arguments, "--json", **options).stdout)


def lookup(*arguments, **options):
    """The objects that `lookup --json` prints."""
    lines = ringside("lookup", "--json", *arguments, **options).stdout.split("\n")
    return [json.loads(line) for line in lines[:-1]]


def assert_lookup_follows(store, *options):
    store.apply(nodes(8))
    with subprocess.Popen([RINGSIDE, "lookup", "--json", "--store", store, *options], text=True,
                          bufsize=1, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        def epoch():
            print("key", file=process.stdin)
            return json.loads(process.stdout.readline())["epoch"]

        assert epoch() == 1
        store.apply(nodes(9))
        wait_until(lambda: epoch() == 2, "the new epoch")


def owner_ids(answer):
    return [owner["id"] for owner in answer["owners"]]


def nodes(count, zones=0):
    """n0, n1 and so on, dealt in turn to the zones."""
    return [{"id": f"n{i}", "address": f"n{i}.example:6379",
             **({"zone": f"z{i % zones}"} if zones else {})} for i in range(count)]


def write_cluster(path, members, **settings):
    settings = {"name": "kv", "changes": "immediate", **settings, "nodes": members}
    path.write_text(json.dumps(settings, ensure_ascii=False))
    return path


class Store:
    """A directory store, and a cluster file beside it."""

    def __init__(self, path):
        self.path = path
        self.file = path.with_suffix(".json")

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def apply(self, members, *options, status=0, **settings):
        write_cluster(self.file, members, **settings)
        return ringside("apply", self.file, "--store", self, *options, status=status)

    def epoch(self, *options):
        return ringside_json("status", "--store", self, *options)["rings"][0]["epoch"]
