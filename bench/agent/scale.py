"""The time that ten times the usual number of bridge allocations takes to start on one node."""

import resource
import statistics
from pathlib import Path

from bench.agent.process import Agent
from bench.agent.web import Web
from bench.checks import BenchError
from bench.host.remote import Remote
from bench.options import BOWLINE, Options, Results

BRIDGE_PORTS = 1023
FILES_EACH = 4
NEIGHBOURS_EACH = 3


def check_room(count: int) -> None:
    """These limits are the whole machine's, so the benchmark leaves them to its owner."""
    if count > BRIDGE_PORTS:
        raise BenchError(f"{count} allocations do not fit on a bridge; lower --count")
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < FILES_EACH * count:
        raise BenchError(f"{count} allocations need a hard limit of {FILES_EACH * count} open files")
    # Only the machine's first network namespace shows it.
    neighbours = Path("/proc/sys/net/ipv4/neigh/default/gc_thresh3")
    if neighbours.exists() and int(neighbours.read_text()) < NEIGHBOURS_EACH * count:
        cure = f"sysctl net.ipv4.neigh.default.gc_thresh3={NEIGHBOURS_EACH * count}"
        raise BenchError(f"{count} allocations need a larger neighbour table; run `{cure}`")


def launch(agent: Agent, count: int, driver: str) -> tuple[float, float]:
    """Gives the seconds to start and to stop them, once the bridge is made."""
    agent.start()
    Web(agent, "first", 1, driver).stop()
    many = Web(agent, "many", count, driver)
    agent.running("many", count)
    if many.answering() != count:
        raise BenchError("some ports stopped answering")
    return many.answered_s[-1], many.stop()


def measure(options: Options) -> Results:
    counts = {"usual": options.count, "tenfold": 10 * options.count}
    check_room(counts["tenfold"])
    times: dict[str, list[tuple[float, float]]] = {size: [] for size in counts}
    for _ in range(options.rounds):
        for size, count in counts.items():
            with Remote(f"{count} allocations", Agent, options.bowline) as host:
                times[size].append(host.call(launch, count, options.driver))
    figures = {}
    for size, rounds in times.items():
        figures[f"{size}_s"], figures[f"{size}_stop_s"] = map(statistics.median, zip(*rounds, strict=True))
    return {BOWLINE: figures | {"growth": figures["tenfold_s"] / figures["usual_s"]}}
