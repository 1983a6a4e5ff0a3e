"""Changes a ring of Redis servers under load, with a fault at every step, and checks every key.

Run as a program, it prints the whole proof. RINGSIDE_PROOF_ROUNDS repeats each fault that often.
"""

import collections
import concurrent.futures
import contextlib
import fcntl
import os
import pathlib
import random
import signal
import socket
import sys
import tempfile
import time

from harness import BUILD, RINGSIDE, RINGSIDED, wait_until
from runner.rig import Process, free_port
from tier import MOVER, Tier, own_host
from writers import PAUSE_POINTS, Writer

WITHOUT_BARRIER = BUILD / "tests/unit/transition/ringside-without-barrier"
STEPS = ("announce", "copy", "catch_up", "cut_over", "finish")
STEPS_WITH_MOVERS = ("copy", "catch_up", "finish")
CHANGES = ("add", "drain", "rehash")
FAULTS = ("abort", "kill_the_coordinator", "pause_the_coordinator", "pause_a_mover",
          "kill_a_source", "kill_a_target", "take_a_node_down", "kill_a_daemon",
          "pause_a_client")
WINDOW = 0.25
SEED = int(os.environ.get("RINGSIDE_TEST_SEED", 7420))
ROUNDS = int(os.environ.get("RINGSIDE_PROOF_ROUNDS", 0))

Result = collections.namedtuple("Result", "transitions faults counts violations")


def children(pid):
    with contextlib.suppress(OSError):
        return [int(word) for word in
                pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


class World:
    """Servers, two daemons and the writers. Each fault is a method that says if it struck."""

    def __init__(self, tier, seed, program):
        self.tier, self.program, self.rng = tier, program, random.Random(seed)
        self.listeners = [(own_host(), free_port(socket.SOCK_DGRAM)) for _ in range(2)]
        self.daemons = [self.start_daemon(listener) for listener in self.listeners]
        self.writers = [Writer(number, self.listeners, seed) for number in range(len(STEPS) + 1)]
        self.sleepers = []  # each wakes what was paused
        self.spare = None
        tier.write([command for writer in self.writers for command in writer.first_commands])
        for writer in self.writers:
            writer.start()
            tier.callback(writer.stop)

    def start_daemon(self, listener):
        daemon = Process(RINGSIDED, "--store", self.tier.store, "--metrics", "off",
                         "--listen", "%s:%d" % listener, ready=": ready\n")
        return self.tier.enter_context(daemon)

    def start_coordinator(self):
        # In a session of its own a mover outlives its coordinator, as one on another host would.
        self.coordinator = self.tier.start_run(
            "--rate", "24KiB" if self.program == RINGSIDE else "1GiB", "--mover-timeout", "700ms",
            mover=("setsid", "--fork", "--wait", MOVER), program=self.program)

    def begin(self, change):
        tier, old = self.tier, list(self.tier.members)
        self.undo = dict(tier.members), dict(tier.settings)
        self.sources = self.targets = old
        if change == "add":
            if self.spare:  # one that has been a member before, with whatever that left on it
                tier.members[self.spare] = {"id": self.spare,
                                            "address": tier.servers[self.spare].address}
            else:
                tier.add()
            self.spare = list(tier.members)[-1]
            self.targets = [self.spare]
        elif change == "drain":
            self.spare, self.sources, self.targets = old[0], old[:1], old[1:]
            del tier.members[self.spare]
        else:
            tier.settings["seed"] = self.rng.randrange(1, 2**32)
        tier.apply()
        self.is_aborted = False
        self.start_coordinator()

    def abort(self, step):
        done = self.tier.migrate("abort", status=None)
        self.is_aborted = done.returncode == 0
        assert self.is_aborted or "no longer writes" in done.stderr or "not in a" in done.stderr
        if self.is_aborted:
            self.tier.members, self.tier.settings = self.undo
        return self.is_aborted != (step == "finish")

    def kill_the_coordinator(self, _):
        struck = self.coordinator.stop(signal.SIGKILL) == -signal.SIGKILL
        self.start_coordinator()
        return struck

    def pause_the_coordinator(self, _):
        paused = self.coordinator
        with open(self.tier.store.path / ".lock", "w") as lock:  # not in the middle of a write
            fcntl.flock(lock, fcntl.LOCK_EX)
            paused.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: paused.process.poll() is not None or pathlib.Path(
                f"/proc/{paused.process.pid}/stat").read_text().split()[2] == "T", "a stop")
        self.sleepers.append(lambda: (paused.process.send_signal(signal.SIGCONT),
                                      paused.process.wait(60)))
        self.start_coordinator()
        return paused.process.poll() is None

    def pause_a_mover(self, step):
        while self.step() == step:
            for pid in [pid for parent in children(self.coordinator.process.pid)
                        for pid in children(parent)]:
                with contextlib.suppress(OSError):
                    handle = os.pidfd_open(pid)
                    self.tier.callback(os.close, handle)
                    if b'"fence"' in pathlib.Path(f"/proc/{pid}/fd/0").read_bytes():
                        continue
                    time.sleep(self.rng.uniform(0, 0.004))
                    signal.pidfd_send_signal(handle, signal.SIGSTOP)
                    self.sleepers.append(lambda: self.wake(handle))
                    self.tier.callback(self.wake, handle)
                    return True
            time.sleep(0.001)
        return False

    @staticmethod
    def wake(handle):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, signal.SIGCONT)

    def restart(self, names):
        server = self.tier.servers[self.rng.choice(names)]
        server.kill()
        server.start()
        return True

    def kill_a_source(self, _):
        return self.restart(self.sources)

    def kill_a_target(self, _):
        return self.restart(self.targets)

    def take_a_node_down(self, _):
        """For long enough to miss acknowledged writes. It may leave the ring meanwhile."""
        name = self.rng.choice(self.rng.choice([self.sources, self.targets]))
        self.tier.servers[name].kill()
        is_marked = self.tier.mark("down", name, status=None).returncode == 0
        time.sleep(WINDOW)
        self.tier.servers[name].start()
        self.tier.mark("up", name, status=None)
        return is_marked

    def kill_a_daemon(self, _):
        index = self.rng.randrange(2)
        self.daemons[index].stop(signal.SIGKILL)
        self.daemons[index] = self.start_daemon(self.listeners[index])
        return True

    def pause_a_client(self, step):
        writer = self.writers[STEPS.index(step)]
        writer.pause_at(self.rng.choice(PAUSE_POINTS))
        self.sleepers.append(writer.may_go_on.set)
        return writer.is_paused.wait(WINDOW)

    def step(self):
        """None until the coordinator has taken over."""
        if self.coordinator.process.poll() is not None:
            return "settled"
        return (self.coordinator.steps() or [None])[-1]

    def transition(self, change, fault, wanted):
        """Strikes at each step that is still wanted, and wakes the paused long past the window."""
        self.begin(change)
        tried = set()
        while (step := self.step()) != "settled":
            if (change, step) in wanted and step not in tried and not self.is_aborted:
                tried.add(step)
                time.sleep(self.rng.uniform(0, WINDOW / 5))
                if self.step() == step and getattr(self, fault)(step):
                    wanted.remove((change, step))
                if len(self.sleepers) > 1 and self.rng.random() < 0.3:
                    self.sleepers.pop(0)()
            time.sleep(0.01)
        self.coordinator.finish()
        while self.sleepers:
            self.sleepers.pop()()
        if self.tier.status()["resyncing"]:
            self.tier.run()
        assert self.tier.status()["transition"] is None

    def audit(self):
        def acknowledged():
            return [writer.counts["acknowledged"] for writer in self.writers if writer.is_alive()]

        before = acknowledged()
        wait_until(lambda: all(now > then + 5 for now, then in zip(acknowledged(), before)),
                   "every writer to go on")
        for writer in self.writers:
            writer.stop()
        for writer in self.writers:
            writer.audit(self.tier.owners(writer.keys))


def prove(replicas, fault, changes=CHANGES, rounds=1, program=RINGSIDE, window=WINDOW):
    with tempfile.TemporaryDirectory() as directory, \
            Tier(pathlib.Path(directory), replicas + 1, replicas=replicas, grace="50ms",
                 safety_window=f"{window}s") as tier:
        world = World(tier, f"{SEED} {replicas} {fault}", program)
        steps = {None: (), "pause_a_mover": STEPS_WITH_MOVERS}.get(fault, STEPS)
        wanted = [(change, step) for change in changes for step in steps] * rounds
        faults, transitions, todo = len(wanted), 0, list(changes)
        while todo:
            change = todo.pop(0)
            if change == "drain" and len(tier.members) == replicas:
                change = "add"
            elif change == "add" and len(tier.members) == replicas + 2:
                change = "drain"
            world.transition(change, fault, wanted)
            transitions += 1
            assert transitions < 100 * rounds, f"never struck at {wanted}"
            todo = todo or sorted({change for change, _ in wanted})
        world.audit()
        return Result(transitions, faults,
                      sum((writer.counts for writer in world.writers), collections.Counter()),
                      [text for writer in world.writers for text in writer.violations])


def start_all(pool):
    """Every fault at every step, by (replicas, fault). By default on one kind of change."""
    return {(replicas, fault): pool.submit(
                prove, replicas, fault,
                CHANGES if ROUNDS else [CHANGES[(index + replicas) % 3]], ROUNDS or 1)
            for index, fault in enumerate(FAULTS) for replicas in (3, 1)}


def prove_barrier(program):
    """No faults: only a window that is longer than the copy takes."""
    return prove(1, None, ["add"], program=program, window=2)


def workers():
    return concurrent.futures.ProcessPoolExecutor(6)  # they mostly wait


def main():
    print(f"{'FAULT':24}REPLICAS  TRANSITIONS  STRIKES  WRITES  ACKNOWLEDGED  READS  WRONG")

    def show(name, replicas, result):
        counts = result.counts
        print(f"{name.replace('_', ' '):24}{replicas:8}{result.transitions:13}{result.faults:9}"
              f"{counts['writes']:8}{counts['acknowledged']:14}{counts['reads']:7}"
              f"{len(result.violations):7}", flush=True)
        return result.violations

    with workers() as pool:
        wrong = [text for (replicas, fault), future in start_all(pool).items()
                 for text in show(fault, replicas, future.result())]
    lost = show("no barrier", 1, prove_barrier(WITHOUT_BARRIER))
    print("\nWith the barrier:",
          "\n".join(wrong[:10]) or "no acknowledged write was lost, and no read was stale.")
    print("Without it:", lost[0] if lost else "nothing went wrong, so this proves nothing.")
    return bool(wrong or not lost)


if __name__ == "__main__":
    sys.exit(main())
