"""Stores on etcd, followers of every kind, and a gateway that misbehaves."""

import collections
import http.client
import http.server
import json
import socket
import subprocess
import threading

import wire
from harness import BUILD, RINGSIDE, Store, nodes, ringside_json, run, wait_until
from runner.rig import Daemon, Process, free_port

Answer = collections.namedtuple("Answer", "epoch valid_for primary")


class Remote(Store):
    """A store at any location."""

    def __init__(self, where, folder):
        self.path, self.file = where, folder / "cluster.json"


def publish(store, count, window="600ms", **options):
    """A small ring of so many nodes."""
    return store.apply(nodes(count), "--yes", vnodes=8, safety_window=window, **options)


def states(store):
    return {follower["name"]: follower["state"]
            for follower in ringside_json("status", "--store", store)["followers"]}


def await_valid(epoch, *followers):
    for follower in followers:
        wait_until(lambda: (answer := follower.ask()).epoch == epoch and answer.valid_for,
                   f"valid answers from epoch {epoch}")


def await_expired(epoch, *followers):
    for follower in followers:
        wait_until(lambda: not follower.ask().valid_for, "answers to expire")
        assert follower.ask().epoch == epoch


class Server(Daemon):
    def __init__(self, store, copy, host="127.0.0.1", port=0, **options):
        self.address = host, port or free_port(socket.SOCK_DGRAM)
        super().__init__(store, "--listen", "{}:{}".format(*self.address), "--copy", copy,
                         "--name", copy.name, **options)

    def ask(self, key="k"):
        reply = wire.ask(self.address, key.encode())
        return Answer(reply.epoch, reply.valid_for, reply.owners[0][0] if reply.owners else None)


def follow(store, copy):
    return Process(RINGSIDE, "follow", "--store", store, "--copy", copy, "--name", copy.name,
                   ready="at epoch")


class Embedder:
    """A program with libringside in it."""

    def __init__(self, directory):
        self.process = subprocess.Popen([BUILD / "tests/unit/etcd/embedder", directory], text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, key="k"):
        print(key, file=self.process.stdin, flush=True)
        epoch, valid_for, primary = self.process.stdout.readline().split()
        return Answer(int(epoch), int(valid_for), primary)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
        assert self.process.returncode == 0


def etcdctl(*arguments, **options):
    return run("env", "ETCDCTL_API=3", "etcdctl", *arguments, **options)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.method = self.path.removeprefix("/v3/")
        self.server.calls[self.method] += 1
        try:
            self.server.faults.get(self.method, Handler.relay)(self)
        except OSError:
            self.close_connection = True

    def forward(self):
        upstream = http.client.HTTPConnection(self.server.member.endpoint, timeout=20)
        try:
            upstream.request("POST", self.path, self.body)
            response = upstream.getresponse()
            return response.status, response.read()
        finally:
            upstream.close()

    def relay(self):
        self.reply(*self.forward())

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def open_stream(self):
        self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def hang(self):
        self.close_connection = True
        self.rfile.read(1)  # until the client gives up

    def mute_watch(self):
        self.open_stream()
        self.chunk(watch_message(created=True))
        self.hang()


def watch_message(**result):
    return json.dumps({"result": {"header": {"revision": "7"}, **result}}).encode() + b"\n"


class Gateway(http.server.ThreadingHTTPServer):
    """Stands before a real member. `faults` maps a method to what handles it instead."""

    def __init__(self, member):
        super().__init__(("127.0.0.1", 0), Handler)
        self.member, self.calls = member, collections.Counter()
        self.faults = {"watch": Handler.mute_watch}
        self.endpoint = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def handle_error(self, *_):
        """Clients hang up whenever they like."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
