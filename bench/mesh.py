#!/usr/bin/env python3
"""Measure a pair of sidecars beside a pair of HAProxy processes doing mutual TLS in TCP mode.

Both pairs run in the same two allocations' namespaces, with one thread each, TLS 1.3, P-256 keys
and AES-128-GCM, and take turns. Also measures an idle sidecar's memory, and how soon a check's
result is in the file from which a proxy chooses instances, and in the answer to a DNS query. Runs in
scripts/sandbox.sh. Needs root.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from batch_runs import AGENT_CONFIG, PATIENCE_S, SANDBOX, call, wait_for_agent
from orchestrator import BenchError, program

LEAST_RATIO = 0.8
MOST_IDLE_MB = 2.0
MOST_DELAY_MS = 100.0
SERVICE, HAPROXY_INBOUND = 8080, 8443
ENTRANCES = {"bowline": 9000, "haproxy": 9001}
DNS_SERVER = ("127.0.0.1", 8600)
DNS_QUERY = b"id\1\0\0\1\0\0\0\0\0\0\3api\7service\6consul\0\0\1\0\1"

# Notes when it first gives the status that was ordered.
CHECK = "cd {work}; if [ -e order ]; then mv order status; date +%s%N > seen; fi; exit $(cat status)"

HAPROXY_CONFIG = """\
global
  nbthread 1
  maxconn 1000
  tune.bufsize 65536
  ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256
  ssl-default-server-ciphersuites TLS_AES_128_GCM_SHA256
defaults
  mode tcp
  timeout connect 5s
  timeout client 60s
  timeout server 60s
listen only
  bind {bind}
  server only {server}
"""


def job(work: Path) -> dict[str, Any]:
    def group(name: str, proxy: object, checks: list[object]) -> object:
        connect = {"SidecarService": {"Proxy": proxy}}
        task = {"Name": "t", "Driver": "raw_exec", "Config": {"command": "sleep", "args": ["3600"]}}
        service = {"Name": name, "PortLabel": str(SERVICE), "Connect": connect, "Checks": checks}
        return {"Name": name, "Networks": [{"Mode": "bridge"}], "Services": [service], "Tasks": [task]}

    script = {
        "Type": "script",
        "TaskName": "t",
        "Command": "/bin/sh",
        "Args": ["-c", CHECK.format(work=work)],
    }
    check = {**script, "Interval": 10**9, "Timeout": 10**10}
    upstreams = {"Upstreams": [{"DestinationName": "api", "LocalBindPort": ENTRANCES["bowline"]}]}
    return {"ID": "mesh", "TaskGroups": [group("api", {}, [check]), group("web", upstreams, [])]}


def sink() -> None:
    """Read each connection to its end, and answer with the number of bytes."""
    buffer = bytearray(1 << 20)
    with socket.create_server(("127.0.0.1", SERVICE)) as server:
        while True:
            with server.accept()[0] as stream, contextlib.suppress(OSError):
                stream.sendall(str(sum(iter(lambda: stream.recv_into(buffer), 0))).encode())


def source(port: int, seconds: float) -> None:
    """Print the MB a second that arrived."""
    block, sent = bytes(1 << 20), 0
    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as stream:
        began = time.monotonic()
        while time.monotonic() - began < seconds:
            stream.sendall(block)
            sent += len(block)
        stream.shutdown(socket.SHUT_WR)
        if stream.recv(100) != str(sent).encode():
            raise BenchError("not every byte arrived")
        print(sent / (time.monotonic() - began) / 1e6)


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not holds():
        if time.monotonic() > deadline:
            raise BenchError(f"timed out waiting for {what}")
        time.sleep(0.002)


def inside(alloc: str, *command: str) -> list[str]:
    return ["ip", "netns", "exec", alloc, *command]


def part(alloc: str, *words: str) -> list[str]:
    return inside(alloc, sys.executable, "-B", os.path.abspath(__file__), *words)


def start_haproxies(root: Path, work: Path, api: str, web: str) -> None:
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    make = f"openssl req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.crt"
    for name in ("api", "web"):
        make += f"; openssl req -x509 {key} -subj /CN={name} -CA ca.crt -CAkey ca.key -keyout key -out crt"
        make += f"; cat crt key > {name}.pem"
    subprocess.run(["sh", "-ec", make], cwd=work, check=True, capture_output=True)
    address = call("GET", f"/v1/allocation/{api}")[0]["NetworkStatus"]["Address"]
    tls = "ssl ssl-min-ver TLSv1.3 verify required ca-file ca.crt crt"
    ends = {
        api: (f":{HAPROXY_INBOUND} {tls} api.pem", f"127.0.0.1:{SERVICE}"),
        web: (
            f"127.0.0.1:{ENTRANCES['haproxy']}",
            f"{address}:{HAPROXY_INBOUND} {tls} web.pem verifyhost api",
        ),
    }
    libraries = ":".join(str(folder) for folder in root.glob("usr/lib/*-linux-gnu"))
    for alloc, (bind, server) in ends.items():
        (work / f"{alloc}.cfg").write_text(HAPROXY_CONFIG.format(bind=bind, server=server))
        command = inside(alloc, str(root / "usr/sbin/haproxy"), "-D", "-f", f"{alloc}.cfg")
        subprocess.run(command, cwd=work, env={**os.environ, "LD_LIBRARY_PATH": libraries}, check=True)


def sidecar_mb() -> float:
    """The most that a proxy and its shim hold, beside the program's code, which all share."""

    def field(pid: str, name: str) -> str:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))

    proxies = subprocess.check_output(["pgrep", "-x", "bowline-proxy"], text=True).split()
    sizes = [sum(int(field(each, "RssAnon")) for each in (pid, field(pid, "PPid"))) for pid in proxies]
    return max(sizes) * 1024 / 1e6


def delays_ms(work: Path, readers: dict[str, Callable[[], bool]], healthy: bool) -> dict[str, float]:
    """Change the check's result, and time how soon each reader tells the new health."""
    (work / "draft").write_text("0" if healthy else "2")
    (work / "draft").rename(work / "order")
    heard: dict[str, int] = {}

    def all_heard() -> bool:
        for name, is_healthy in readers.items():
            if name not in heard and is_healthy() == healthy:
                heard[name] = time.time_ns()
        return len(heard) == len(readers)

    wait_until(f"{' and '.join(readers)} to hear of it", all_heard)
    seen = int((work / "seen").read_text())
    return {name: (when - seen) / 1e6 for name, when in heard.items()}


def has_record() -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(PATIENCE_S)
        client.sendto(DNS_QUERY, DNS_SERVER)
        return int.from_bytes(client.recv(512)[6:8], "big") > 0


def has_instance(snapshot: Path) -> bool:
    return snapshot.exists() and any(json.loads(snapshot.read_text())["snapshot"]["endpoints"].values())


def measure(args: argparse.Namespace, work: Path) -> None:
    (work / "status").write_text("0")
    (work / "agent.hcl").write_text(AGENT_CONFIG.format(data=work / "data"))
    with (work / "agent.log").open("w") as log:
        subprocess.Popen([args.agent, "agent", "-config", work / "agent.hcl"], stdout=log, stderr=log)
    wait_for_agent()
    call("PUT", "/v1/jobs", {"Job": job(work)})

    def running() -> dict[str, str]:
        allocs = call("GET", "/v1/job/mesh/allocations")[0]
        return {each["TaskGroup"]: each["ID"] for each in allocs if each["ClientStatus"] == "running"}

    wait_until("both allocations", lambda: len(running()) == 2)
    api, web = running()["api"], running()["web"]
    subprocess.Popen(part(api, "--sink"))
    snapshot = work / f"data/client/allocations/{web}/mesh/connect-proxy-web/snapshot.json"
    readers: dict[str, Callable[[], bool]] = {"the proxy": lambda: has_instance(snapshot), "DNS": has_record}
    wait_until("a healthy instance", lambda: all(is_healthy() for is_healthy in readers.values()))
    changes = [delays_ms(work, readers, healthy) for healthy in [False, True] * args.rounds]
    fresh = sidecar_mb()

    start_haproxies(args.versus, work, api, web)
    speeds: dict[str, list[float]] = {name: [] for name in ENTRANCES}
    for _ in range(args.rounds):
        for name, port in ENTRANCES.items():
            speeds[name].append(
                float(subprocess.check_output(part(web, "--source", str(port), str(args.seconds))))
            )
    idle = sidecar_mb()

    for name, each in speeds.items():
        print(f"{name:8} {statistics.median(each):7.0f} MB/s, from {min(each):.0f} to {max(each):.0f}")
    ratio = statistics.median(speeds["bowline"]) / statistics.median(speeds["haproxy"])
    print(f"ratio {ratio:.2f} (at least {LEAST_RATIO})")
    print(f"idle sidecar {fresh:.2f} MB before traffic, {idle:.2f} MB after (under {MOST_IDLE_MB})")
    for name in readers:
        delays = [change[name] for change in changes]
        usual, most = statistics.median(delays), max(delays)
        print(f"health change to {name} {usual:.0f} ms, at most {most:.0f} (within {MOST_DELAY_MS:.0f})")
    longest = max(delay for change in changes for delay in change.values())
    if ratio < LEAST_RATIO or idle >= MOST_IDLE_MB or longest > MOST_DELAY_MS:
        raise BenchError("a target was missed")


def main() -> None:
    if sys.argv[1:] == ["--sink"]:
        return sink()
    if sys.argv[1:2] == ["--source"]:
        return source(int(sys.argv[2]), float(sys.argv[3]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--agent", required=True, type=program, metavar="PATH", help="the agent to measure")
    parser.add_argument(
        "--versus", required=True, type=Path, metavar="DIR", help="the root of usr/sbin/haproxy"
    )
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="default 5")
    parser.add_argument("--seconds", type=float, default=4, metavar="N", help="of each turn (default 4)")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.versus = args.versus.resolve()
    if args.rounds < 1 or not (args.versus / "usr/sbin/haproxy").exists():
        parser.error("--rounds must be at least 1, and --versus must hold usr/sbin/haproxy")
    if os.geteuid() != 0:
        parser.error("must run as root, to create namespaces")
    if not args.inside:
        again = [sys.executable, "-B", os.path.abspath(__file__), *sys.argv[1:], "--agent", args.agent]
        limit = 300 + int(2 * args.rounds * (args.seconds + 2))
        os.execve(SANDBOX, [str(SANDBOX), *again, "--inside"], {**os.environ, "LIMIT": str(limit)})
    return measure(args, Path(os.environ["WORK"]))


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(f"error: {failure}")
