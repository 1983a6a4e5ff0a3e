"""A daemon on loopback, and a relay to put in front of it."""

import contextlib
import select
import socket
import threading

import wire
from runner.rig import Daemon, free_port, wait_until

KEYS, HASHES, NODES, DESCRIBE = 1, 2, 3, 4


class Server(Daemon):
    def __init__(self, store):
        self.address = ("127.0.0.1", free_port(socket.SOCK_DGRAM))
        self.name = "{}:{}".format(*self.address)
        super().__init__(store, "--listen", self.name)

    def await_epoch(self, epoch):
        wait_until(lambda: wire.ask(self.address).epoch == epoch, f"epoch {epoch}")


@contextlib.contextmanager
def relay(handle):
    """Gives its address, and sends back what `handle` returns for each request."""
    stop_reader, stop_writer = socket.socketpair()
    front = socket.socket(type=socket.SOCK_DGRAM)
    front.bind(("127.0.0.1", 0))

    def serve():
        while stop_reader not in select.select([front, stop_reader], [], [])[0]:
            request, sender = front.recvfrom(9000)
            for reply in handle(request):
                front.sendto(reply, sender)

    thread = threading.Thread(target=serve)
    thread.start()
    with front, stop_reader:
        try:
            yield "{}:{}".format(*front.getsockname())
        finally:
            stop_writer.close()
            thread.join()


def forward(server, request):
    with socket.socket(type=socket.SOCK_DGRAM) as back:
        back.settimeout(20)
        back.sendto(request, server.address)
        return bytearray(back.recv(9000))


def patched(datagram, offset, value):
    return datagram[:offset] + value + datagram[offset + len(value):]
