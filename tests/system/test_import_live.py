"""Random clusters, asked of the real programs. Each runs on a host of the test's own."""

import contextlib
import ctypes
import ctypes.util
import http.client
import platform
import selectors
import shutil
import socket
import threading
import urllib.parse

import pytest
import yaml

from harness import run, wait_until
from imports import owners, pool, save_import, upstream
from runner.rig import Process

KETAMA_WEIGHTED = 16  # of memcached_behavior_t
PROXY = ("127.0.0.1", 22121)


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(
        f"needs {name}")


def random_keys(rng, count, alphabet=bytes(range(0x21, 0x100))):
    return [bytes(rng.choices(alphabet, k=rng.choice([1, 3, 16, 55, 56, rng.randint(1, 250)])))
            for _ in range(count)]


def random_servers(rng, count, most_weight, ports=(11211, 11212, 6379)):
    return [(f"127.1.{host >> 8}.{host & 255}", rng.choice(ports), rng.randint(1, most_weight))
            for host in rng.sample(range(1, 60000), count)]


def first_owners(keys, file):
    return [row[0] if row else None for row in owners(keys, "--file", file)]


def connected(address):
    def attempt():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(address, timeout=20)
    return wait_until(attempt, f"a server at {address}")


def ask_libmemcached(servers, keys):
    library = ctypes.CDLL(ctypes.util.find_library("memcached") or pytest.skip(
        "needs libmemcached"))
    library.memcached_create.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(library.memcached_create(None))
    library.memcached_behavior_set(handle, KETAMA_WEIGHTED, ctypes.c_uint64(1))
    for host, port, weight in servers:
        assert library.memcached_server_add_with_weight(handle, host.encode(), port, weight) == 0
    found = [library.memcached_generate_hash(handle, key, ctypes.c_size_t(len(key)))
             for key in keys]
    library.memcached_free(handle)
    return ["%s:%d" % servers[index][:2] for index in found]


def server_list(servers):
    return "".join("%s:%d:%d\n" % each for each in servers)


@pytest.mark.parametrize("count, most_weight", [
    *((size + step, 1) for size in (25, 47, 50, 55, 61, 71, 94, 99) for step in (-1, 0, 1)),
    (1, 1), (2, 1000), (7, 5), (30, 10), (64, 1000000), (100, 300)])
def test_libmemcached_agrees(count, most_weight, rng, tmp_path):
    servers, keys = random_servers(rng, count, most_weight), random_keys(rng, 1000)
    file = save_import(tmp_path / "ring.yaml", "libmemcached", server_list(servers))
    assert first_owners(keys, file) == ask_libmemcached(servers, keys)


def test_libmemcached_agrees_after_the_same_edits(rng, tmp_path):
    servers, keys = random_servers(rng, 24, 4), random_keys(rng, 1000)
    file = save_import(tmp_path / "ring.yaml", "libmemcached", server_list(servers))
    ring = yaml.safe_load(file.read_text())
    for joiner in random_servers(rng, 4, 9):
        place, heavier, leaver = rng.sample(range(24), 3)
        servers.insert(place, joiner)
        ring["nodes"].insert(place, {"id": "%s:%d" % joiner[:2], "weight": joiner[2]})
        servers[heavier] = (*servers[heavier][:2], 7)
        ring["nodes"][heavier]["weight"] = 7
        del servers[leaver], ring["nodes"][leaver]
        file.write_text(yaml.safe_dump(ring))
        assert first_owners(keys, file) == ask_libmemcached(servers, keys)


@contextlib.contextmanager
def caches(ports):
    """Answers each memcached `delete` with an error that gives the address it arrived at."""
    selector, stop = selectors.DefaultSelector(), threading.Event()
    listeners = [socket.create_server(("", port), backlog=512) for port in ports]

    def serve():
        while not stop.is_set():
            for ready, _ in selector.select(0.01):
                peer = ready.fileobj
                if peer in listeners:
                    selector.register(peer.accept()[0], selectors.EVENT_READ)
                elif data := peer.recv(65536):
                    peer.sendall(("SERVER_ERROR %s:%d\r\n" % peer.getsockname()).encode()
                                 * data.count(b"\n"))
                else:
                    selector.unregister(peer).fileobj.close()

    for listener in listeners:
        selector.register(listener, selectors.EVENT_READ)
    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        for each in list(selector.get_map().values()):
            each.fileobj.close()


@pytest.mark.parametrize("hash_name, count, most_weight, name_size", [
    ("fnv1a_64", 25, 1, 0), ("fnv1a_64", 122, 1, 0), ("md5", 61, 1, 8), ("murmur", 40, 50, 0),
    ("crc32a", 9, 1000, 3), ("crc16", 12, 3, 0), ("crc32", 100, 2, 0), ("md5", 6, 2, 80),
    ("murmur", 6, 2, 84), ("fnv1a_64", 6, 2, 255)])
def test_twemproxy_agrees(hash_name, count, most_weight, name_size, rng, server, tmp_path):
    lines, ids = [], {}
    for number, (host, port, weight) in enumerate(random_servers(rng, count, most_weight)):
        name = str(number).rjust(name_size, "n") if name_size and number % 3 else ""
        lines.append(f"{host}:{port}:{weight} {name}")
        ids[f"{host}:{port}"] = name or f"{host}:{port}"
    config = tmp_path / "nutcracker.yml"
    config.write_text(pool(lines, listen="%s:%d" % PROXY, hash=hash_name, hash_tag='"{}"'))
    keys = random_keys(rng, 1000)
    with caches([11211, 11212, 6379]), Process(program("nutcracker"), "-c", config,
                                               "-a", "127.0.0.1"), connected(PROXY) as proxy:
        proxy.sendall(b"".join(b"delete %s\r\n" % key for key in keys))
        with proxy.makefile() as replies:
            expected = [ids[replies.readline().split()[1]] for _ in keys]
    file = save_import(tmp_path / "ring.yaml", "twemproxy", config.read_text(),
                       *([] if platform.machine() == "x86_64" else ["--unsigned-char"]))
    assert first_owners(keys, file) == expected


@pytest.mark.parametrize("count, most_weight, down", [(3, 1, 0), (20, 9, 0.3), (120, 3, 0.1)])
def test_nginx_agrees(count, most_weight, down, rng, server, tmp_path):
    servers = random_servers(rng, count, most_weight, ports=(8080, 8081))
    servers += [(host, port, 4) for host, port, _ in servers[:2]]  # listed twice
    config = tmp_path / "nginx.conf"
    config.write_text("""daemon off; master_process off; pid nginx.pid; events {}
        http { access_log off; keepalive_requests 10000;
        %s server { listen 8080; listen 8081; return 200 $server_addr:$server_port; }
        server { listen 127.0.0.1:22121; location / { proxy_pass http://cache; } } %s }""" % (
        upstream(*("server %s:%d weight=%d" % each + (" down;" if rng.random() < down else ";")
                   for each in servers)),
        " ".join(f"{kind}_temp_path temp;"
                 for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))))
    keys, expected = [urllib.parse.quote(key, safe="") for key in random_keys(rng, 400)], []
    with Process(program("nginx"), "-p", tmp_path, "-c", config, "-e", "stderr"), \
            contextlib.closing(http.client.HTTPConnection(*PROXY)) as proxy:
        proxy.sock = connected(PROXY)
        for key in keys:
            proxy.request("GET", f"/?key={key}")
            expected.append(proxy.getresponse().read().decode())
    file = save_import(tmp_path / "ring.yaml", "nginx", config.read_text())
    assert first_owners([key.encode() for key in keys], file) == expected


def test_redis_agrees(rng, server, tmp_path):
    """One real node, which has been told of the others, says where each key has moved."""
    names = ["%040x" % rng.getrandbits(160) for _ in range(9)]
    cuts, slots = [0, *sorted(rng.sample(range(1, 16384), 300)), 16384], [[] for _ in names]
    for first, end in zip(cuts, cuts[1:]):
        rng.choice(slots[1:]).append(f"{first}-{end - 1}")
    (tmp_path / "nodes.conf").write_text("".join(
        f"{name} 127.0.0.1:{7000 + i}@{17000 + i} {'' if i else 'myself,'}master - 0 0 {i} "
        f"connected {' '.join(slots[i])}".strip() + "\n" for i, name in enumerate(names)))
    keys = random_keys(rng, 1000, alphabet=b"{}ab\x00\xff")
    with Process(program("redis-server"), "--bind", "127.0.0.1", "--port", 7000, "--dir", tmp_path,
                 "--cluster-enabled", "yes", "--cluster-node-timeout", 600000, "--save", "",
                 ready="Ready to accept"), connected(("127.0.0.1", 7000)) as redis:
        def cluster(command):
            return run("redis-cli", "-h", "127.0.0.1", "-p", 7000, "cluster", command).stdout

        wait_until(lambda: "cluster_state:ok" in cluster("info"), "the cluster")
        redis.sendall(b"".join(b"*2\r\n$3\r\nGET\r\n$%d\r\n%s\r\n" % (len(key), key)
                               for key in keys))
        with redis.makefile() as replies:
            expected = [replies.readline().split()[2] for _ in keys]
        file = save_import(tmp_path / "ring.yaml", "redis", cluster("nodes"))
    assert first_owners(keys, file) == expected
