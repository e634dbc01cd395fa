"""Runs the two allocations, and has the pairs of proxies take turns under each load."""

import contextlib
import statistics
from collections import defaultdict
from pathlib import Path

from bench import peers
from bench.agent import api
from bench.agent.process import Agent
from bench.checks import BenchError
from bench.host import usage
from bench.host.netns import Netns
from bench.host.remote import Remote
from bench.mesh import SERVICE, haproxy, health, load
from bench.options import BOWLINE, Options, Results

UPSTREAM = 9000
LOADS = {"mb_per_s": load.megabytes_a_second, "connections_per_s": load.connections_a_second}
# With no proxy in between, the load must be this much faster, or it is what was measured.
LEAST_HEADROOM = 2


def job() -> object:
    def group(name: str, proxy: object, checks: list[object]) -> object:
        connect = {"SidecarService": {"Proxy": proxy}}
        task = {"Name": "main", "Driver": "raw_exec", "Config": {"command": "sleep", "args": ["inf"]}}
        service = {"Name": name, "PortLabel": str(SERVICE), "Connect": connect, "Checks": checks}
        return {"Name": name, "Networks": [{"Mode": "bridge"}], "Services": [service], "Tasks": [task]}

    upstreams = {"Upstreams": [{"DestinationName": "api", "LocalBindPort": UPSTREAM}]}
    groups = [group("api", {}, [health.check()]), group("web", upstreams, [])]
    return {"Job": {"ID": "mesh", "TaskGroups": groups}}


def sidecar_mb() -> float:
    """The most that a proxy and its shim hold, beside the program's code, which all share."""
    sizes = []
    for entry, _ in usage.processes():
        with contextlib.suppress(OSError):  # A check's shell may end meanwhile.
            if (entry / "comm").read_text() == "bowline-proxy\n":
                shim = Path(f"/proc/{usage.field(entry / 'status', 'PPid:')}")
                sizes.append(sum(usage.field(it / "status", "RssAnon:") for it in (entry, shim)))
    return max(sizes) * 1024 / 1e6


def take_turns(entrances: dict[str, int], web: Netns, callee: Netns, options: Options) -> Results:
    # Closed connections would otherwise use up the ports within a few turns.
    for netns in (web, callee):
        with netns.entered():
            Path("/proc/sys/net/ipv4/tcp_max_tw_buckets").write_text("0")
    results: Results = {name: {} for name in entrances}
    with callee.listen(SERVICE) as service:
        for figure, drive in LOADS.items():
            rates = defaultdict(list)
            for _ in range(options.rounds):
                for name, port in entrances.items():
                    rates[name].append(drive(web, port, service, options.seconds))
            for name, each in rates.items():
                spread = {f"{figure}_least": min(each), f"{figure}_most": max(each)}
                results[name] |= {figure: statistics.median(each), **spread}
            direct = results[BOWLINE][f"{figure}_unproxied"] = drive(
                callee, SERVICE, service, options.seconds
            )
            if direct < LEAST_HEADROOM * max(it[figure] for it in results.values()):
                raise BenchError(f"the load alone reaches only {direct:.0f} {figure}, too near {results}")
    return results


def measure_with(agent: Agent, options: Options) -> Results:
    agent.start()
    api.call("PUT", "/v1/jobs", job())
    allocs = {group: alloc for alloc, group in agent.running("mesh", 2).items()}
    web, callee = Netns(allocs["web"]), Netns(allocs["api"])
    figures = health.delays(allocs["web"], options.rounds) | {"fresh_sidecar_mb": sidecar_mb()}
    entrances = {BOWLINE: UPSTREAM}
    if not options.alone:
        peer = peers.haproxy()
        address = api.call("GET", f"/v1/allocation/{allocs['api']}")["NetworkStatus"]["Address"]
        haproxy.start(peer.path, web, callee, address)
        entrances |= {peer.name: haproxy.WHOLE, f"{peer.name}, resuming sessions": haproxy.RESUMING}
    results = take_turns(entrances, web, callee, options)
    results[BOWLINE] |= figures | {"sidecar_mb": sidecar_mb()}
    return results


def measure(options: Options) -> Results:
    with Remote("the mesh", Agent, options.bowline) as host:
        return host.call(measure_with, options)
