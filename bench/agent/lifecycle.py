"""An agent's start, its allocations' launch, its use at rest, its restart, and their stop."""

import contextlib
import itertools
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import peers
from bench.agent import docker_daemon
from bench.agent.process import Agent
from bench.agent.web import Web, answers
from bench.host import usage
from bench.host.remote import Remote
from bench.options import BOWLINE, Figures, Options, Results

SETTLE_S = 5
SINGLES = 10


def overhead() -> tuple[float, int]:
    """The proportional set size in MiB, and the number, of all processes but the tasks and Docker."""
    sizes = []
    for entry, program in usage.processes():
        if program != "busybox" and not program.startswith(docker_daemon.PROGRAMS):
            with contextlib.suppress(OSError, ValueError):
                sizes.append(usage.field(entry / "smaps_rollup", "Pss:"))
    return sum(sizes) / 1024, len(sizes)


def task_pids() -> set[str]:
    return {entry.name for entry, program in usage.processes() if program == "busybox"}


class Lifecycle:
    def __init__(self, options: Options, nomad: Path | None) -> None:
        self.options = options
        is_nomad, has_docker = nomad is not None, options.driver == "docker"
        config = docker_daemon.agent_config(is_nomad) if has_docker else ""
        self.agent = Agent(nomad or options.bowline, is_nomad, config)
        if has_docker:
            docker_daemon.start()

    def launch(self, name: str, count: int) -> Web:
        return Web(self.agent, name, count, self.options.driver)

    def measure(self) -> Figures:
        began = time.monotonic()
        self.agent.start()
        figures = {"start_s": time.monotonic() - began}
        time.sleep(SETTLE_S)
        figures["idle_mib"], _ = overhead()
        figures |= self.singles()
        many = self.launch("many", self.options.count)
        figures |= {"many_first_s": many.answered_s[0], "many_s": many.answered_s[-1]}
        self.agent.running("many", many.count)
        figures |= self.at_rest()
        figures["each_mib"] = (figures["loaded_mib"] - figures["idle_mib"]) / many.count
        figures |= self.restart(many)
        return figures | {"stop_s": many.stop()}

    def singles(self) -> Figures:
        times = []
        for attempt in range(SINGLES):
            one = self.launch(f"one-{attempt}", 1)
            times += one.answered_s
            one.stop()
        # The first has to make the bridge.
        return {"one_cold_s": times[0], "one_s": statistics.median(times[1:])}

    def at_rest(self) -> Figures:
        time.sleep(SETTLE_S)
        cpu, began = usage.cpu_ns(), time.monotonic_ns()
        time.sleep(self.options.rest)
        share = (usage.cpu_ns() - cpu) / (time.monotonic_ns() - began)
        memory, processes = overhead()
        return {"rest_percent": 100 * share, "loaded_mib": memory, "loaded_processes": processes}

    def restart(self, many: Web) -> Figures:
        """Restarts the agent under steady requests, and has it run one more job."""
        finished = threading.Event()

        def traffic() -> list[bool]:
            targets = itertools.cycle(many.ports.items())
            return [answers(*next(targets)) for _ in iter(lambda: finished.wait(0.01), True)]

        before = task_pids()
        with ThreadPoolExecutor(1) as pool:
            sent = pool.submit(traffic)
            try:
                began = time.monotonic()
                self.agent.end()
                self.agent.start()
                ready_s = time.monotonic() - began
                extra = self.launch("after-restart", 1)
                working_s = time.monotonic() - began
                time.sleep(SETTLE_S)
            finally:
                finished.set()
        extra.stop()
        return {
            "restart_s": ready_s,
            "restart_to_new_alloc_s": working_s,
            "restart_requests": len(sent.result()),
            "restart_requests_lost": sent.result().count(False),
            "restart_tasks_killed": len(before - task_pids()),
            "restart_ports_dead": many.count - many.answering(),
        }


def measure(options: Options) -> Results:
    nomads = [] if options.alone else [peers.nomad(), peers.older_nomad()]
    results = {}
    for name, nomad in [(BOWLINE, None), *((it.name, it.path) for it in nomads)]:
        with Remote(name, Lifecycle, options, nomad) as host:
            results[name] = host.call(Lifecycle.measure)
    return results
