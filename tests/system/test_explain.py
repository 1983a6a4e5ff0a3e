"""`lookup --explain`."""

import pytest

from harness import REFERENCE, lookup, nodes, owner_ids, ringside, write_cluster
from tier import Tier

KEYS = "".join(f"key-{i}\n" for i in range(300))


def assert_explains_lookup(*source):
    """Returns the roles that it met."""
    roles = set()
    explained = lookup("--explain", *source, stdin=KEYS)
    for answer, account in zip(lookup(*source, stdin=KEYS), explained, strict=True):
        assert all(account[name] == answer[name] for name in ("key", "hash", "epoch", "owners"))
        owners = {(owner["id"], owner["role"]) for owner in answer["owners"]}
        assert {(step["id"], step["role"]) for step in account["steps"] if step["taken"]} == owners
        assert account["wrapped"] == (account["token"] < account["hash"])
        roles |= {role for _, role in owners}
    return roles


@pytest.mark.parametrize("strategy", ["ring", "balanced", "rendezvous", "jump", "maglev"])
def test_it_takes_the_owners_that_lookup_gives(store, strategy):
    store.apply(nodes(10, 3), replicas=4, strategy=strategy, vnodes=4, partitions=64,
                on_failure="skip")
    assert assert_explains_lookup("--store", store) == {"primary", "replica"}
    ringside("node", "down", "n1", "--store", store)
    assert "standin" in assert_explains_lookup("--store", store)
    assert "n1 (down)" in ringside("lookup", "--explain", "--store", store, stdin=KEYS).stdout


@pytest.mark.parametrize("settings", [{}, {"seed": 7}])
def test_it_takes_them_at_every_step_of_a_transition(tmp_path, settings):
    with Tier(tmp_path, 2) as tier:
        tier.add()
        tier.apply(**settings)
        tier.run()
        roles = [assert_explains_lookup("--store", tier.store, "--epoch", epoch)
                 for epoch in range(1, tier.store.epoch() + 1)]
    assert set.union(*roles) == {"primary", "incoming", "outgoing"}


def test_every_skip_on_a_ring_has_a_true_reason(store):
    store.apply(nodes(10, 3), replicas=4, vnodes=8)
    reasons = set()
    for account in lookup("--explain", "--store", store, stdin=KEYS):
        taken = []
        for step in account["steps"]:
            nearer = [other["zone"] for other in taken].count(step["zone"])
            if step["taken"]:
                taken.append(step)
            elif step["id"] in owner_ids(account):
                assert step["why"] == "already an owner"
            else:
                assert nearer and f"zone {step['zone']} already has {nearer}" in step["why"]
            reasons.add(step["why"].split()[0])
    assert reasons == {"holds", "nearest", "next", "already", "zone"}


def test_the_text_goes_from_hash_to_owners():
    assert ringside("lookup", "--explain", "user:1", "--file", REFERENCE).stdout == """\
key     user:1
hash    3b577afd7fed9501 (xxh3)
token   3b5a0198ea70eca9, rank 7282 of 30720: the first at or after the hash
owners  kv-b-23, kv-c-25, kv-a-33

TOKEN             NODE     ZONE  TAKEN  AS       WHY
3b5a0198ea70eca9  kv-b-23  b     yes    primary  holds the token
3b5a807cfefc0650  kv-c-25  c     yes    replica  nearest node of zone c
3b5c53a1b1854502  kv-b-10  b     no              zone b already has 1, and other zones come first
3b5e4404b3144d99  kv-a-33  a     yes    replica  nearest node of zone a

"""


def test_an_empty_ring_and_keys_that_are_not_text_are_explained(tmp_path):
    file = write_cluster(tmp_path / "empty.json", [])
    text = ringside("lookup", "--explain", "--file", file, stdin=b"\x1b[2J\n\xff\n").stdout
    assert "key     \\x1b[2J" in text and "key     ff" in text and "owners  none" in text
