"""Named network namespaces, and sockets inside them."""

import contextlib
import ctypes
import os
import socket
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path("/run/netns")
OWN = "/proc/thread-self/ns/net"
SOCKET_TIMEOUT_S = 3.0

CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MNT_DETACH = 2

LIBC = ctypes.CDLL(None, use_errno=True)


def libc(name: str, *args: object) -> None:
    if getattr(LIBC, name)(*args) != 0:
        errno = ctypes.get_errno()
        raise OSError(errno, f"{name}: {os.strerror(errno)}")


@contextlib.contextmanager
def returning_home() -> Iterator[None]:
    with open(OWN, "rb") as home:
        try:
            yield
        finally:
            libc("setns", home.fileno(), CLONE_NEWNET)


class Netns:
    def __init__(self, name: str) -> None:
        self.path = FOLDER / name

    def create(self) -> None:
        self.path.touch(exist_ok=False)
        with returning_home():
            libc("unshare", CLONE_NEWNET)
            libc("mount", OWN.encode(), bytes(self.path), None, ctypes.c_ulong(MS_BIND), None)

    def destroy(self) -> None:
        libc("umount2", bytes(self.path), MNT_DETACH)
        self.path.unlink()

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Moves this thread, and so the processes that it starts."""
        with returning_home(), self.path.open("rb") as target:
            libc("setns", target.fileno(), CLONE_NEWNET)
            yield

    def open_socket(self, kind: int = socket.SOCK_STREAM) -> socket.socket:
        with self.entered():
            sock = socket.socket(socket.AF_INET, kind)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.settimeout(SOCKET_TIMEOUT_S)
        return sock

    def listen(self, port: int) -> socket.socket:
        listener = self.open_socket()
        listener.bind(("0.0.0.0", port))
        listener.listen()
        return listener


# The other machine, at PEER_IP.
PEER = Netns("peer")
