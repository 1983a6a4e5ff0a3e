"""`analyze --trace`, with traces as people save them."""

import collections
import os
import pty
import subprocess

import pytest

from harness import RINGSIDE, lookup, nodes, owner_ids, ringside, ringside_json, write_cluster

ROWS = [("user:1", 100, 5), ("a b", 2000, 1), ("caf\u00e9", 30, 70), ("42", 0, 2), ("user:1", 8, 3)]


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    return write_cluster(tmp_path_factory.mktemp("trace") / "ring.json", nodes(3), replicas=2,
                         partitions=16)


def replay(ring, text, *options):
    report = ringside_json("analyze", ring, "--trace", "-", *options, stdin=text)
    return report["trace"], report["by_node"]


def written(form="{},{},{}\n"):
    return "".join(form.format(*row) for row in ROWS)


def test_loads_are_what_lookup_gives_key_by_key(ring, rng):
    rows = [(f"k{int(rng.paretovariate(0.3)) % 9000}", rng.randrange(999), rng.randrange(1, 9))
            for _ in range(20000)]
    keys = sorted({key for key, _, _ in rows})
    owners = dict(zip(keys, map(owner_ids, lookup("--file", ring, stdin="\n".join(keys)))))
    requests = collections.Counter()
    for key, _, count in rows:
        requests[key] += count
    trace, by_node = replay(ring, "".join("%s,%d,%d\n" % row for row in rows))
    assert (trace["rows"], trace["keys"], trace["keys_estimated"]) == (20000, len(keys), False)
    for node in by_node:
        held = {key for key in keys if node["id"] in owners[key]}
        assert node["keys"]["total"] == len(held)
        assert node["bytes"]["total"] == sum(size for key, size, _ in rows if key in held)
        assert node["requests"]["primary_total"] == sum(
            requests[key] for key in held if owners[key][0] == node["id"])
    assert [(hot["key"], hot["requests"], hot["primary"]) for hot in trace["hottest"]] == [
        (key, count, owners[key][0]) for key, count in requests.most_common(10)]


@pytest.mark.parametrize("text, options", [
    ("key,bytes,requests\n" + written(), []),
    (written("{};{};{}\r\n"), []),
    (written() + "Total,2138,81\n", []),
    (written("{}\t{}\t{}\r"), []),
    ('\ufeff"Key","Size (bytes)","Hits"\r\n' + written('"{}","{}","{}"\r\n').rstrip(), []),
    ("\n \n" + written("{} , {}.0, {},\n,,\n\n"), []),
    ("Traffic, 2026-05-01\n\nkey;bytes;requests\n" + written("{};{};{}\n"), []),
    ("requests,time,key,bytes\n" + written("{2},12:00,{0},{1}\n"), []),
    ("Zeit;Name;Gr\u00f6\u00dfe;Abrufe\n" + written("noon;{};{};{}\n"),
     ["--columns", "-,key,bytes,requests"]),
])
def test_a_trace_gives_one_result_however_it_was_saved(ring, text, options):
    trace, by_node = replay(ring, text, *options)
    assert [trace[name] for name in ("rows", "keys", "bytes", "requests")] == [5, 4, 2138, 81]
    assert (trace, by_node) == replay(ring, written())


@pytest.mark.parametrize("text, options, keys", [
    ('"a,b",1\n"say ""hi""",1\n"two\nlines",1\n" padded ",1\nmid"quote,1\n', [],
     ["a,b", 'say "hi"', "two\nlines", " padded ", 'mid"quote']),
    ("a,b\t1\nc,d\t1\n", [], ["a,b", "c,d"]),
    ("lock\nkey\n", [], ["lock", "key"]),
    ("order 1\nb,2\n", ["--columns", "key"], ["order 1", "b,2"]),
])
def test_awkward_keys_stay_whole(ring, text, options, keys):
    assert {hot["key"] for hot in replay(ring, text, *options)[0]["hottest"]} == set(keys)


@pytest.mark.parametrize("text, message", [
    ("a,1\r\n\r\nb,ten\r\n", ':3: bytes "ten" is not a whole number'),
    ('"x\ny",1\nb,1,-2\n', ':3: requests "-2" is not a whole number'),
    ("a;1\nb;1.234\n", ':2: bytes "1.234" could be thousands or a fraction'),
    ("a,1,1\nb,1,1,1\n", ":2: 4 fields where 3 are expected"),
    ("a,1\nb,2\nc;3\n", ":3: one field"),
    ("a,1\n,2\n", ":2: the key is empty"),
    ('a,1\n"b,2\nc,3\n', ":2: a quote opens here and is never closed"),
    ('a,1\n"b"c,2\n', ":2: a quote is out of place"),
    ("My trace\na,1\nb,2\n", "line 1: one field"),
    ("a 1\nb 2\n", 'separated by " "'),
    ("key,size,bytes\na,1,1\n", "columns 2 and 3 mean the same"),
    ("a,1\n".encode("utf-16"), ":1: holds a zero byte"),
    ("key,bytes\n", "holds no keys"),
    pytest.param("a\n" + "b" * 2 ** 21, ":2: longer than the limit", id="long"),
])
def test_a_trace_that_cannot_be_read_names_line_and_cause(ring, text, message):
    assert message in ringside("analyze", ring, "--trace", "-", stdin=text, status=1).stderr


def test_progress_shows_only_on_a_terminal(ring, tmp_path):
    trace = tmp_path / "trace.csv"
    trace.write_text("k\n" * 70000)
    assert ringside("analyze", ring, "--trace", trace).stderr == ""
    ours, theirs = pty.openpty()
    subprocess.run([RINGSIDE, "analyze", ring, "--trace", trace], stdout=subprocess.DEVNULL,
                   stderr=theirs, check=True)
    os.close(theirs)
    assert b"#] 100%" in os.read(ours, 4096)
    os.close(ours)
