"""The cluster file as people write and save it."""

import json
import resource

import pytest
import yaml

from harness import SANITIZED, lookup, ringside

CLEAN = """\
name: kv
replicas: 2
nodes:
  - {id: 007, zone: no, address: "10.0.0.1:1"}
  - {id: 1e3, zone: on, weight: 2}
  - id: café
    zone: no
"""


def ranges(tmp_path, content, **options):
    path = tmp_path / "cluster.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return ringside("ranges", "--file", path, **options)


def test_ids_and_zones_are_their_bytes_as_written(tmp_path):
    ranges(tmp_path, CLEAN)
    answers = lookup("--file", tmp_path / "cluster.yaml", *range(50))
    assert {(owner["id"], owner["zone"]) for answer in answers for owner in answer["owners"]} == \
        {("007", "no"), ("1e3", "on"), ("café", "no")}


@pytest.mark.parametrize("saved", [
    CLEAN.replace("\n", "\r\n"),
    "\ufeff" + CLEAN,
    CLEAN.encode("utf-16"),
    "# Our cluster\n\n---\n" + CLEAN.replace("\n", "  \n\n") + "---\n",
    CLEAN.replace("name", "Name").replace("id:", "ID:").rstrip(),
    json.dumps(yaml.load(CLEAN, yaml.BaseLoader), indent="\t"),
], ids=["crlf", "bom", "utf-16", "title and blanks", "case", "json"])
def test_a_file_as_saved_places_keys_as_the_clean_one(tmp_path, saved):
    assert ranges(tmp_path, saved).stdout == ranges(tmp_path, CLEAN).stdout


@pytest.mark.parametrize("old, new, line, cause", [
    ("replicas", "replica", 2, 'unknown key: "replica"'),
    ("weight", "wieght", 5, 'unknown key: "wieght"'),
    ("replicas: 2", "name: again", 2, 'duplicate key "name"'),
    ("café", "007", 6, 'duplicate id "007"'),
    ("weight: 2", "weight: 1o0", 5, 'node "1e3": weight "1o0" is not a number'),
    ("weight: 2", "weight: .nan", 5, "is not a number"),
    ("weight: 2", "weight: -1", 5, "outside the limits"),
    ("weight: 2", "weight: 1e7", 5, "outside the limits"),
    ("replicas: 2", "replicas: 17", 2, "outside the limits of 1 to 16"),
    ("replicas: 2", "grace: 15", 2, "not a duration"),
    ("replicas: 2", "hash_tag: {}", 2, "quote it"),
    ("replicas: 2", "on_failure: skip", 2, "needs changes: immediate"),
    (", zone: on", "", 5, 'node "1e3" has no zone'),
    ("id: 1e3, ", "", 5, "has no id"),
    ("1e3", "x" * 256, 5, "limit of 255 bytes"),
    ("1e3", '"a\\nb"', 5, "control character"),
    ("name: kv\n", "", 1, "name is missing"),
    ("replicas: 2", "replicas:\u00a02", 3, "line 2 holds a no-break space"),
    ("    zone", "\tzone", 7, "tab"),
    ("replicas: 2", "replicas: " + "[" * 100000, 2, "limit of 16"),
], ids=lambda value: str(value)[:20])
def test_a_mistake_gets_file_line_and_cause(tmp_path, old, new, line, cause):
    message = ranges(tmp_path, CLEAN.replace(old, new), status=1).stderr
    assert f"cluster.yaml:{line}:" in message and cause in message


def test_a_file_that_is_not_utf_8_is_told_so(tmp_path):
    assert "cluster.yaml:6:" in ranges(tmp_path, CLEAN.encode("latin-1"), status=1).stderr


@pytest.mark.parametrize("content, limit", [
    (CLEAN.replace("weight: 2", "weight: 1000000"), "limit of 16777216"),
    ("name: a\nnodes:\n" + "".join(f"- id: {i}\n" for i in range(200000)), "limit of 65535"),
    (b"#" * ((64 << 20) + 1), "limit of 64 MiB"),
], ids=["tokens", "nodes", "bytes"])
def test_past_a_limit_the_refusal_takes_little_memory(tmp_path, content, limit):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (48 << 20, 48 << 20))

    cap = None if SANITIZED else cap_memory  # a sanitizer maps terabytes
    assert limit in ranges(tmp_path, content, status=1, preexec_fn=cap).stderr
