"""`recover`, on directory stores. test_fleet.py restores a real etcd."""

import shutil

import pytest

from fleet import Embedder, Server, await_expired, await_valid, follow, publish, states
from harness import Store, ringside, ringside_json, wait_until


def recover(store, *options, status=0):
    return ringside_json("recover", "--store", store, "--wait", "1ms", *options, status=status)


def ranges(store):
    return ringside("ranges", "--store", store).stdout


def await_offers(store, count):
    wait_until(lambda: len(list(store.path.glob("offer-*"))) == count, "offers")


def test_a_sound_store_is_left_alone(store, tmp_path):
    publish(store, 3)
    shutil.copytree(store, tmp_path / "older")
    publish(store, 4)
    assert recover(store, "--from", tmp_path / "older", "--yes") == {
        "rings": [], "doubts": [], "published": False}
    assert "Nothing to recover" in ringside("recover", "--store", store, "--wait", "1ms").stdout


def test_a_wiped_store_is_rebuilt_from_what_the_daemons_serve(store, tmp_path):
    publish(store, 3)
    publish(store, 4)
    publish(store, 2, name="other", number=1)
    before = ringside("ranges", "--store", store, "--ring", "kv").stdout
    with Server(store, tmp_path / "a") as daemon:
        store.path.rename(tmp_path / "lost")
        await_expired(2, daemon)
        assert "--from" in ringside("recover", "--store", store, "--wait", "1ms", status=1).stderr
        store.path.mkdir()
        await_offers(store, 2)
        assert "ringside recover" in publish(store, 3, status=3).stderr
        assert len(recover(store)["rings"]) == 2
        await_valid(3, daemon)
        assert ringside("ranges", "--store", store, "--ring", "kv").stdout == before
        publish(store, 5)
        await_valid(4, daemon)


def test_a_new_store_is_made_from_a_copy(store, tmp_path):
    publish(store, 3)
    new = Store(tmp_path / "new")
    with follow(store, tmp_path / "a"):
        pass
    assert recover(new, "--from", tmp_path / "a")["published"]
    with follow(new, tmp_path / "a"), Embedder(tmp_path / "a") as embedder:
        await_valid(2, embedder)
    assert ranges(new) == ranges(store)


@pytest.mark.parametrize("damage", ["cut manifest", "no manifest", "no snapshot"])
def test_a_damaged_store_is_mended_once_that_is_accepted(store, tmp_path, damage):
    publish(store, 3)
    publish(store, 4)
    before, options = ranges(store), []
    if damage == "cut manifest":
        (store.path / "manifest").write_text("ringside st")
    elif damage == "no manifest":
        (store.path / "manifest").unlink()
    else:
        options = ["--from", shutil.copytree(store, tmp_path / "backup")]
        next(store.path.glob("*epoch2*")).unlink()
        ringside("recover", "--store", store, "--wait", "1ms", "--yes", status=1)
    assert recover(store, *options, status=3)["doubts"]
    recover(store, *options, "--yes")
    assert ranges(store) == before and store.epoch() == 3


@pytest.mark.parametrize("shares_a_past", [True, False])
@pytest.mark.parametrize("winner", ["a", "b"])
def test_versions_that_went_separate_ways_need_a_choice_and_then_all_agree(
        store, tmp_path, shares_a_past, winner):
    other = Store(tmp_path / "other")
    publish(store, 3)
    if shares_a_past:
        shutil.copytree(store, other)
    publish(other, 5)
    with follow(other, tmp_path / "a"):
        pass
    for count in (4, 6):
        publish(store, count)
    wanted = ranges(other if winner == "a" else store)
    with Server(store, tmp_path / "a") as first, Server(store, tmp_path / "b") as second:
        wait_until(lambda: states(store) == {"a": "refusing", "b": "current"}, "reports")
        await_valid(3, second)  # one that is merely astray stops no other
        [ring] = recover(store, "--yes", status=3)["rings"]
        [use] = [each["checksum"] for each in ring["versions"] if winner in each["holders"]]
        ringside("recover", "--store", store, "--wait", "1ms", "--use", "0" * 16, status=2)
        [ring] = recover(store, "--use", use, status=3)["rings"]
        assert all(version["chosen"] != (version["keys_moved"] > 0) for version in ring["versions"])
        recover(store, "--use", use, "--yes")
        await_valid(4, first, second)
        assert ranges(store) == wanted and not list(store.path.glob("offer-*"))


def test_a_follower_that_is_not_heard_from_is_a_reason_to_stop(store, tmp_path):
    publish(store, 3)
    with Server(store, tmp_path / "a"):
        pass
    (store.path / "manifest").unlink()
    next(store.path.glob("*.snapshot")).unlink()
    [doubt] = recover(store, "--from", tmp_path / "a", status=3)["doubts"]
    assert doubt.startswith("a is gone")


def test_a_transition_survives_and_the_restored_epoch_expires_first(store, tmp_path):
    publish(store, 3, changes="staged")
    restored = Store(shutil.copytree(store.path, tmp_path / "restored"))
    publish(store, 4, changes="staged")
    with Server(restored, tmp_path / "a") as daemon:
        await_valid(1, daemon)
        done = ringside("recover", "--store", restored, "--from", store, "--wait", "1ms", "--yes")
        await_valid(3, daemon)
        assert "to run out" in done.stderr
        assert daemon.metric("refused_snapshots_total", reason="disputed") == 1
        assert daemon.metric("transition_step", step="announce") == 1
    assert ranges(restored) == ranges(store)


def test_an_earlier_placement_outlasts_many_epochs_that_move_nothing(store):
    publish(store, 3)
    before = ranges(store)
    for grace in range(1, 104):
        publish(store, 4, grace=f"{grace}s")
    assert len(list(store.path.glob("*.snapshot"))) == 101
    ringside("rollback", 1, "--store", store, "--yes")
    assert ranges(store) == before
