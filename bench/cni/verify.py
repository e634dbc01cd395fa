"""Checks, with real packets, that an ADD or a DEL did its work."""

import contextlib
import fcntl
import itertools
import re
import secrets
import shutil
import socket
import struct
from pathlib import Path

from bench.checks import BenchError, expecting, run, wait_until
from bench.cni.sandbox import IFNAME, Sandbox
from bench.host import HOST_IP, PEER_IP, usage
from bench.host.netns import FOLDER, PEER, SOCKET_TIMEOUT_S, Netns

STATE_FOLDERS = (Path("/run"), Path("/var/lib"))
MOST_LINGER_S = 1

SIOCGIFFLAGS = 0x8913
SIOCGIFADDR = 0x8915
IFF_UP = 1


def exchange(client: Netns, target: tuple[str, int], server: Netns, port: int, kind: int) -> str:
    """Echoes a token between two namespaces, and gives the source address that the server saw."""
    token = secrets.token_bytes(8)
    with server.open_socket(kind) as listener, client.open_socket(kind) as caller:
        listener.bind(("0.0.0.0", port))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        caller.connect(target)
        caller.send(token)
        if kind == socket.SOCK_STREAM:
            connection, peer = listener.accept()
            with connection:
                connection.settimeout(SOCKET_TIMEOUT_S)
                connection.send(connection.recv(64))
        else:
            data, peer = listener.recvfrom(64)
            listener.sendto(data, peer)
        if caller.recv(64) != token:
            raise OSError("wrong reply")
    return str(peer[0])


def ifreq(netns: Netns, request: int, ifname: str) -> bytes:
    """Runs an interface ioctl, and gives the part of the reply after the name."""
    with netns.open_socket(socket.SOCK_DGRAM) as sock:
        return fcntl.ioctl(sock, request, struct.pack("40s", ifname.encode()))[16:]


def link_names() -> set[str]:
    return {name for _, name in socket.if_nameindex()}


def attached(sandbox: Sandbox) -> None:
    netns, address = sandbox.netns, sandbox.address
    if not struct.unpack_from("H", ifreq(netns, SIOCGIFFLAGS, "lo"))[0] & IFF_UP:
        raise BenchError("lo is down after ADD")
    with expecting(f"{address} on {IFNAME}"):
        actual = socket.inet_ntoa(ifreq(netns, SIOCGIFADDR, IFNAME)[4:8])
    if actual != address:
        raise BenchError(f"ADD reported {address} but {IFNAME} has {actual}")
    for outer, inner in sandbox.ports.items():
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with expecting(f"host port {outer} ({kind.name}) to reach {address}"):
                exchange(PEER, (HOST_IP, outer), netns, inner, kind)
    with expecting(f"{address} to reach the outside"):
        source = exchange(netns, (PEER_IP, 80), PEER, 80, socket.SOCK_STREAM)
    if source != HOST_IP:
        raise BenchError(f"traffic from {address} was not masqueraded")


def detached(sandbox: Sandbox) -> None:
    with sandbox.netns.entered():
        if IFNAME in link_names():
            raise BenchError(f"{IFNAME} is still in the sandbox after DEL")
    for port in sandbox.ports:
        with (
            PEER.open_socket() as sock,
            expecting(f"host port {port} to refuse connections after DEL"),
            contextlib.suppress(ConnectionRefusedError),
        ):
            sock.connect((HOST_IP, port))
            raise OSError("it accepted one")


def no_processes() -> None:
    def none_left() -> bool:
        return not any(usage.processes())

    wait_until("the last process of a DEL to end", none_left, patience_s=MOST_LINGER_S)


def no_files(sandboxes: list[Sandbox]) -> None:
    """No state file is named after, or belongs to, one of the sandboxes."""
    addresses = {sandbox.address for sandbox in sandboxes}
    for path in itertools.chain.from_iterable(top.rglob("*") for top in STATE_FOLDERS):
        if path.parent != FOLDER and path.is_file():
            text = path.name + path.read_text(errors="replace")
            if path.name in addresses or any(sandbox.id in text for sandbox in sandboxes):
                raise BenchError(f"{path} is left after DEL")


def no_rules(sandboxes: list[Sandbox]) -> None:
    savers = filter(shutil.which, ("iptables-nft-save", "iptables-legacy-save"))
    rules = run("nft", "list", "ruleset") + "".join(run(saver) for saver in savers)
    mentioned = set(re.findall(r"\d+\.\d+\.\d+\.\d+", rules))
    if stale := mentioned & {sandbox.address for sandbox in sandboxes}:
        raise BenchError(f"rules left after DEL mention {sorted(stale)}")
