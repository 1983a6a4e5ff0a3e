"""What the tests of `ringside import` share."""

import re

from harness import ROOT, lookup, owner_ids, ringside

VECTORS = ROOT / "tests/data/vectors"
FILES = {
    "libmemcached": "ketama-libmemcached/*/servers.txt",
    "twemproxy": "ketama-twemproxy/*/nutcracker.yml",
    "nginx": "ketama-nginx/*/upstream.conf",
    "cassandra": "cassandra/*/nodetool-ring.txt",
    "redis": "redis-cluster/*/cluster-nodes.txt",
}


def table(path):
    rows = (line.split("\t") for line in path.read_text().splitlines())
    return [(bytes.fromhex(key), answer) for key, answer in rows]


class Case:
    def __init__(self, kind, path):
        self.kind, self.path, self.name = kind, path, f"{kind}-{path.parent.name}"
        self.keys, self.expected = map(list, zip(*table(path.with_name("expected.tsv"))))
        self.options = []
        if kind == "cassandra":
            factors = re.findall(r"'(\w+)': '(\d+)'", path.with_name("keyspace.cql").read_text())
            self.options = ["--replication", ",".join(map(":".join, factors)).replace(
                "replication_factor", "simple")]

    def imported(self, path, *options):
        return save_import(path, self.kind, self.path.read_text(), *self.options, *options)

    def as_recorded(self, rows):
        """Only Cassandra's replicas were recorded."""
        return [",".join(row if self.kind == "cassandra" else row[:1]) or "-" for row in rows]


CASES = {case.name: case for kind, pattern in FILES.items()
         for case in (Case(kind, path) for path in sorted(VECTORS.glob(pattern)))}


def run_import(kind, text, *options, status=0):
    return ringside("import", "--from", kind, "-", *options, stdin=text, status=status)


def save_import(path, kind, text, *options):
    path.write_text(run_import(kind, text, *options).stdout)
    return path


def answers(keys, *source):
    return lookup("--hex", *source, stdin="".join(key.hex() + "\n" for key in keys))


def owners(keys, *source):
    return [owner_ids(answer) for answer in answers(keys, *source)]


def pool(servers, **settings):
    lines = [f"  {key}: {value}" for key, value in settings.items()]
    return "\n".join(["cache:", *lines, "  servers:", *(f"   - {each}" for each in servers), ""])


def upstream(*lines):
    return "\n".join(["upstream cache {", "hash $arg_key consistent;", *lines, "}", ""])
