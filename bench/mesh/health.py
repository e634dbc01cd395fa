"""How soon a check's result is in the file from which a proxy chooses instances, and in DNS."""

import json
import socket
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from bench.checks import wait_until
from bench.host import work
from bench.host.netns import SOCKET_TIMEOUT_S
from bench.options import Figures

PATIENCE_S = 30
DNS_SERVER = ("127.0.0.1", 8600)
DNS_QUERY = b"id\1\0\0\1\0\0\0\0\0\0\3api\7service\6consul\0\0\1\0\1"

Readers = dict[str, Callable[[], bool]]


def check() -> object:
    """A check of the task `main` that passes, gives any status that is ordered, and notes when."""
    (work() / "status").write_text("0")
    script = f"cd {work()}; if [ -e order ]; then mv order status; date +%s%N > seen; fi; exit $(cat status)"
    command = {"TaskName": "main", "Command": "/bin/sh", "Args": ["-c", script]}
    return {"Type": "script", "Interval": 10**9, "Timeout": 10**10, **command}


def has_record() -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(SOCKET_TIMEOUT_S)
        client.sendto(DNS_QUERY, DNS_SERVER)
        return int.from_bytes(client.recv(512)[6:8], "big") > 0


def has_instance(snapshot: Path) -> bool:
    return any(json.loads(snapshot.read_text())["snapshot"]["endpoints"].values())


def change(readers: Readers, healthy: bool) -> Figures:
    """Changes the check's result, and gives the milliseconds until each reader tells it."""
    (work() / "draft").write_text("0" if healthy else "2")
    (work() / "draft").rename(work() / "order")
    heard: dict[str, int] = {}

    def all_heard() -> bool:
        for name, is_healthy in readers.items():
            if name not in heard and is_healthy() == healthy:
                heard[name] = time.time_ns()
        return len(heard) == len(readers)

    wait_until(f"{' and '.join(readers)} to hear of a check's result", all_heard, patience_s=PATIENCE_S)
    seen = int((work() / "seen").read_text())
    return {name: (when - seen) / 1e6 for name, when in heard.items()}


def delays(web: str, rounds: int) -> Figures:
    """Leaves the service healthy."""
    snapshot = work() / f"data/client/allocations/{web}/mesh/connect-proxy-web/snapshot.json"
    readers: Readers = {"proxy": lambda: has_instance(snapshot), "dns": has_record}
    for name, is_healthy in readers.items():
        wait_until(f"a healthy instance in the {name}", is_healthy, patience_s=PATIENCE_S)
    changes = [change(readers, healthy) for healthy in [False, True] * rounds]
    figures = {}
    for name in readers:
        figures[f"health_to_{name}_ms"] = statistics.median(it[name] for it in changes)
        figures[f"health_to_{name}_most_ms"] = max(it[name] for it in changes)
    return figures
