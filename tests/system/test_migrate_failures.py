"""Nodes that die, return or lose their data. The last good copy is never deleted."""

import shutil

import pytest

from harness import wait_until
from tier import Tier, script


@pytest.fixture
def single(tmp_path):
    with Tier(tmp_path, 2) as tier:
        yield tier


@pytest.fixture
def triple(tmp_path):
    with Tier(tmp_path, 4, replicas=3) as tier:
        yield tier


def fail(tier, name):
    tier.servers[name].kill()
    tier.mark("down", name)


def revive(tier, name):
    tier.servers[name].start()
    tier.mark("up", name)


def wipe(server):
    server.kill()
    shutil.rmtree(server.directory)
    server.directory.mkdir()
    server.start()


def overwrite(tier, values):
    """Deletes a third of the keys, and sets another third anew."""
    gone, changed = list(values)[::3], list(values)[1::3]
    tier.write([("DEL", key) for key in gone] +
               [("SET", key, values[key] + b"+") for key in changed])
    return {key: value + b"+" * (key in changed)
            for key, value in values.items() if key not in gone}


@pytest.mark.parametrize("name", ["n0", "other"])
def test_a_dead_node_is_replaced_from_the_surviving_replicas(triple, name):
    values = triple.fill(300)
    fail(triple, "n0")
    del triple.members["n0"], triple.servers["n0"]
    triple.add(name)
    triple.apply()
    triple.run()
    triple.assert_holds(values)
    assert triple.status()["down"] == []


def test_a_node_that_returns_is_read_only_once_it_has_the_writes_and_deletes_it_missed(triple):
    values = triple.fill(300)
    coordinator = triple.start_run("--stay")
    fail(triple, "n1")
    values = overwrite(triple, values)
    triple.migrate("pause")
    coordinator.wait_for_log("migrate resume")
    revive(triple, "n1")
    assert {owner["role"] for owners in triple.owners(list(values)).values()
            for owner in owners if owner["id"] == "n1"} == {"incoming"}
    assert [node["id"] for node in triple.status()["resyncing"]] == ["n1"]
    triple.migrate("resume")
    wait_until(lambda: not triple.status()["resyncing"], "the resync")
    triple.assert_holds(values)


def test_when_every_owner_has_been_down_the_last_to_go_is_the_source(tmp_path):
    with Tier(tmp_path, 2, replicas=2) as tier:
        values = tier.fill(100)
        fail(tier, "n0")
        values = overwrite(tier, values)
        fail(tier, "n1")
        revive(tier, "n0")
        coordinator = tier.start_run()
        coordinator.wait_for_log('node "n1", which is down')
        revive(tier, "n1")
        coordinator.finish()
        tier.assert_holds(values)


@pytest.mark.parametrize("seed", [0, 1], ids=["join", "rehash"])
def test_a_transition_waits_for_a_new_owner_that_is_down_and_then_resyncs_it(triple, seed):
    values = triple.fill(300)
    triple.add()
    triple.apply(seed=seed)
    fail(triple, "n4")
    coordinator = triple.start_run()
    coordinator.wait_for_log('node "n4", which is down')
    values = overwrite(triple, values)
    revive(triple, "n4")
    coordinator.finish()
    triple.assert_holds(values)


def test_keys_whose_only_owner_is_dead_are_given_up_only_on_request(single):
    values = single.fill(200)
    surviving = {key: values[key] for key in single.servers["n1"].keys()}
    fail(single, "n0")
    single.add("n0")
    single.apply()
    waiting = single.start_run()
    waiting.wait_for_log('node "n0", which is down')
    waiting.stop()
    single.run("--accept-loss")
    single.assert_holds(surviving)


def test_old_copies_stay_when_the_new_owner_loses_its_data_in_the_grace_period(single):
    values = single.fill(200)
    target = single.add()
    single.apply(grace="300ms")
    coordinator = single.start_run()
    coordinator.wait_for_log("cut_over")
    single.migrate("pause")
    coordinator.wait_for_log("migrate resume")
    wipe(target)
    single.mark("down", "n2")  # as a prober would; a resync from nowhere must not vouch for it
    single.mark("up", "n2")
    single.migrate("resume")
    coordinator.wait_for_log("n2 has lost the key")
    single.migrate("abort")
    coordinator.finish()
    single.assert_holds(values)


def test_a_source_that_comes_back_empty_does_not_empty_the_copy(single, tmp_path):
    single.fill(200)
    target = single.add()
    single.apply()
    single.run(status=1, mover=script(tmp_path / "mover", '''task=$(cat)
        [[ $task != *'"verify"'* ]] || exit 2; "$mover" <<<"$task"'''))
    copied = target.keys()
    wipe(single.servers["n0"])
    coordinator = single.start_run()
    coordinator.wait_for_log("n0 has lost the key")
    single.migrate("abort")
    wait_until(lambda: "withdraw: waits for another try" in coordinator.log(), "the purge to wait")
    assert copied and target.keys() == copied


def test_a_new_owner_that_restarts_after_its_verification_is_verified_again(single, tmp_path):
    values = single.fill(200)
    target = single.add()
    single.apply()
    coordinator = single.start_run(mover=script(tmp_path / "mover", f'''task=$(cat)
        "$mover" <<<"$task" || exit
        [[ $task == *'"verify"'* ]] || exit 0
        echo >>{tmp_path}/verified
        until [[ -e {tmp_path}/go ]]; do sleep 0.01; done'''))
    verified = tmp_path / "verified"
    wait_until(lambda: verified.exists() and len(verified.read_text()) == 3, "the verification")
    wipe(target)
    (tmp_path / "go").touch()
    assert "restarted since it was verified" in coordinator.finish()
    single.assert_holds(values)


def test_an_abort_does_not_go_back_to_an_owner_that_has_missed_writes(single):
    values = single.fill(200)
    del single.members["n0"]
    single.apply(grace="1h")
    coordinator = single.start_run()
    coordinator.wait_for_log("cut_over")
    fail(single, "n0")
    values = overwrite(single, values)
    assert "has missed writes" in single.migrate("abort", status=3).stderr
    revive(single, "n0")
    wait_until(lambda: single.migrate("abort", status=None).returncode == 0, "the resync")
    coordinator.finish()
    single.assert_holds(values)


def test_a_store_that_has_gone_back_cannot_undo_a_finished_transition(single, tmp_path):
    values = single.fill(200)
    single.add()
    single.apply()
    shutil.copytree(single.store, tmp_path / "backup")
    single.run()
    shutil.rmtree(single.store)
    shutil.copytree(tmp_path / "backup", single.store)
    keys = {name: server.keys() for name, server in single.servers.items()}
    for _ in range(6):  # as a service manager would
        assert "the store has gone back" in single.run(status=1)
    assert keys == {name: server.keys() for name, server in single.servers.items()}
    assert set().union(*keys.values()) == set(values)


def test_one_server_under_two_addresses_is_not_cleaned_up_as_its_own_predecessor(single):
    single.fill(100)
    server = single.servers["n0"]
    keys = server.keys()
    single.members["n0"]["address"] = f"{server.host}:0{server.port}"
    single.apply()
    coordinator = single.start_run()
    coordinator.wait_for_log("is the same server as")
    single.migrate("abort")
    wait_until(lambda: "withdraw: waits for another try" in coordinator.log(), "the purge to wait")
    assert server.keys() == keys
