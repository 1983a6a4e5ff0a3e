"""Clients that keep the writer contract of docs/movers.md, and know what each key may hold."""

import collections
import random
import socket
import struct
import threading
import time

import redis

import wire

Owner = collections.namedtuple("Owner", "address is_read")
Answer = collections.namedtuple("Answer", "owners valid_until")
State = collections.namedtuple("State", "value life")  # life counts LIFE_UNITs, or is None

ABSENT = State(None, None)
LIFE_UNIT = 100_000  # seconds: long enough that a life still reads the same at the end of a run
READS = {b"s": ("GET",), b"h": ("HGETALL",), b"l": ("LRANGE", 0, -1)}  # by a key's first letter
PAUSE_POINTS = ("before the primary", "after the primary", "before the last owner")


def ask(server, key):
    """The owners that are up, in order, or None."""
    sent = time.monotonic()
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(0.2)
        try:
            client.connect(server)
            client.send(wire.request(key))
            reply = client.recv(9000)
        except OSError:
            return None
    if reply[7]:
        return None
    owners, body = [], reply[50:]
    for _ in range(reply[49]):
        mark = body[0]
        _, _, address, body = body[3:].split(b"\0", 3)
        if not mark & 8:
            owners.append(Owner(address.decode(), mark in (1, 2, 5)))
    return Answer(owners, sent + struct.unpack_from("<I", reply, 40)[0] / 1000)


def read_commands(key):
    verb, *rest = READS[key[:1]]
    return [(verb, key, *rest), ("TTL", key)]


def state_of(key, value, seconds):
    if key[:1] == b"h":
        value = frozenset(zip(value[::2], value[1::2]))
    value = tuple(value) if isinstance(value, list) else value
    return State(value or None, round(seconds / LIFE_UNIT) if seconds >= 0 else None)


def outcome(state, command):
    """What Redis makes of a command, modelled apart from it."""
    verb, _, *arguments = command
    value, life = state
    if verb == "DEL":
        return ABSENT
    if verb == "SET":
        return State(arguments[0], None)
    if verb == "EXPIRE":
        return State(value, arguments[0] // LIFE_UNIT) if value else ABSENT
    if verb == "INCR":
        return State(b"%d" % (int(value or 0) + 1), life)
    if verb == "LPUSH":
        return State((arguments[0], *(value or ())), life)
    return State(frozenset({**dict(value or ()), arguments[0]: arguments[1]}.items()), life)


class Writer(threading.Thread):
    """The one writer of its keys. `possible` is the last acknowledged state of each, and whatever
    the commands that have failed since may have made of it."""

    def __init__(self, number, daemons, seed, key_count=90):
        super().__init__(daemon=True)
        self.daemons, self.rng = daemons, random.Random(f"{seed} {number}")
        self.keeps_answers = number % 2 == 0  # for as long as they are valid, as it may
        self.keys = [b"%c:%d:%d" % (b"shl"[i % 3], number, i) for i in range(key_count)]
        self.first_commands = [self.choose(key, creates=True) for key in self.keys]
        self.possible = {command[1]: {outcome(ABSENT, command)} for command in self.first_commands}
        self.answers, self.connections, self.violations = {}, {}, []
        self.counts = collections.Counter()
        self.pause_point, self.is_paused = None, threading.Event()
        self.may_go_on, self.must_stop = threading.Event(), threading.Event()

    def choose(self, key, creates=False):
        fresh = b"%d" % self.rng.randrange(1, 10**12)
        own = {b"s": [("SET", key, fresh), ("INCR", key)],
               b"h": [("HSET", key, fresh[-1:], fresh)] * 2,
               b"l": [("LPUSH", key, fresh)] * 2}[key[:1]]
        others = [("DEL", key), ("EXPIRE", key, self.rng.randrange(1, 1000) * LIFE_UNIT)]
        return own[0] if creates else self.rng.choice(2 * own + others)

    def transact(self, address, *commands):
        if address not in self.connections:
            host, port = address.split(":")
            self.connections[address] = redis.Connection(host, int(port))
        connection = self.connections[address]
        commands = [("MULTI",), *commands, ("EXEC",)]
        try:
            connection.send_packed_command(connection.pack_commands(commands))
            return [connection.read_response() for _ in commands][-1]
        except redis.RedisError:
            connection.disconnect()
            raise

    def answer(self, key):
        kept = self.answers.get(key)
        if not (self.keeps_answers and kept and time.monotonic() < kept.valid_until - 0.01):
            self.answers[key] = ask(self.rng.choice(self.daemons), key)
        return self.answers[key]

    def pause_at(self, point):
        self.may_go_on.clear()
        self.is_paused.clear()
        self.pause_point = point

    def reach(self, point):
        if self.pause_point == point:
            self.pause_point = None
            self.is_paused.set()
            self.may_go_on.wait()

    def check(self, key, state, where):
        if state not in self.possible[key]:
            self.violations.append(f"{key} on {where} is {state}, not one of {self.possible[key]}")

    def read(self, key, answer):
        address = self.rng.choice([owner for owner in answer.owners if owner.is_read]).address
        state = state_of(key, *self.transact(address, *read_commands(key)))
        if time.monotonic() < answer.valid_until:
            self.check(key, state, address)
            self.counts["reads"] += 1

    def write(self, key, answer):
        command, before = self.choose(key), set(self.possible[key])
        primary, *others = answer.owners
        self.reach("before the primary")
        try:
            value, life, _, dump, left_ms = self.transact(
                primary.address, *read_commands(key), command, ("DUMP", key), ("PTTL", key))
            self.reach("after the primary")
            # An owner of the past may have run the command on nothing, and must not be believed.
            if time.monotonic() >= answer.valid_until:
                return
            state = state_of(key, value, life)
            self.check(key, state, primary.address)
            whole = ("RESTORE", key, max(left_ms, 0), dump, "REPLACE") if dump else ("DEL", key)
            for owner in others:
                if owner is others[-1]:
                    self.reach("before the last owner")
                self.transact(owner.address, ("SET", key, ""), whole)
        finally:
            self.possible[key] |= {outcome(each, command) for each in before}
            self.counts["writes"] += 1
        if time.monotonic() < answer.valid_until:
            self.possible[key] = {outcome(state, command)}
            self.counts["acknowledged"] += 1

    def run(self):
        # Most keys are seldom written, so that it is the mover that has to get them right.
        weights = [1 / (1 + rank) ** 1.5 for rank in range(len(self.keys))]
        try:
            while not self.must_stop.wait(0.008):
                is_write = self.rng.random() < 0.6
                key, = self.rng.choices(self.keys, weights if is_write else None)
                answer = self.answer(key)
                if answer and answer.owners and answer.owners[0].is_read:
                    try:
                        (self.write if is_write else self.read)(key, answer)
                    except redis.ConnectionError:
                        self.counts["cut off"] += 1
        except Exception as error:
            self.violations.append(f"the writer failed: {error!r}")

    def stop(self):
        self.must_stop.set()
        self.may_go_on.set()
        self.join()

    def audit(self, owners):
        """Checks every key on every owner, once it has stopped."""
        for key in self.keys:
            for owner in owners[key]:
                found = self.transact(owner["address"], *read_commands(key))
                self.check(key, state_of(key, *found), owner["id"])
        for connection in self.connections.values():
            connection.disconnect()
