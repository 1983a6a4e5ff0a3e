"""Private network namespaces, which vanish with the process that made them."""

import contextlib
import ctypes
import os
import socket as sockets
import subprocess
from typing import Iterator

from .rig import words

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def current() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), "network namespaces need root")


@contextlib.contextmanager
def restoring_namespace() -> Iterator[None]:
    before = current()
    try:
        yield
    finally:
        if os.fstat(before).st_ino != os.stat("/proc/thread-self/ns/net").st_ino:
            check(libc.setns(before, CLONE_NEWNET))
        os.close(before)


class Host:
    def __init__(self) -> None:
        with restoring_namespace():
            check(libc.unshare(CLONE_NEWNET))
            self.fd = current()
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"
        self.ip("link set lo up")

    @contextlib.contextmanager
    def entered(self) -> Iterator["Host"]:
        """Sockets and processes made meanwhile stay on this host."""
        with restoring_namespace():
            check(libc.setns(self.fd, CLONE_NEWNET))
            yield self

    def shell_out(self, *command: object, stdin: str = "") -> str:
        with self.entered():
            return subprocess.run(words(*command), input=stdin, stdout=subprocess.PIPE, text=True,
                                  check=True).stdout

    def ip(self, *commands: str) -> str:
        return self.shell_out("ip", "-batch", "-", stdin="\n".join(commands) + "\n")

    def socket(self, *arguments: int) -> sockets.socket:
        with self.entered():
            return sockets.socket(*arguments)

    def close(self) -> None:
        os.close(self.fd)
