"""One contender on its own host: attaches and detaches sandboxes, times that, and checks it."""

import itertools
import math
import os
import shutil
import statistics
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bench.checks import BenchError, run
from bench.cni import verify
from bench.cni.chain import Chain
from bench.cni.netavark import Netavark
from bench.cni.sandbox import ADMIN_CHAIN, BRIDGE, SUBNET, Sandbox, Steps
from bench.host import usage, work
from bench.host.netns import Netns
from bench.options import Figures, Options

SANDBOX_PORTS = (8080, 9090)
FIRST_HOST_PORT = 10000


@dataclass
class Samples:
    steps: list[Steps] = field(default_factory=list)
    cpu_ns: int = 0

    def figures(self) -> Figures:
        totals = sorted(sum(steps.values()) for steps in self.steps)
        return {
            "ms": statistics.median(totals),
            "p95_ms": totals[math.ceil(0.95 * len(totals)) - 1],
            "cpu_ms": self.cpu_ns / len(totals) / 1e6,
            **{f"{name}_ms": statistics.median(it[name] for it in self.steps) for name in self.steps[0]},
        }


def choose_iptables(variant: str) -> None:
    folder = work() / "iptables"
    folder.mkdir()
    for tool, suffix in itertools.product(("iptables", "ip6tables"), ("", "-save", "-restore")):
        real = shutil.which(f"{tool}-{variant}{suffix}")
        if real is None:
            raise BenchError(f"{tool}-{variant}{suffix} is not installed")
        (folder / f"{tool}{suffix}").symlink_to(real)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"


def installed_plugins(bowline: Path) -> Chain:
    run(bowline, "cni", "install", work() / "plugins")
    return Chain(work() / "plugins")


class Contender:
    def __init__(self, options: Options, peer: Chain | Netavark | None) -> None:
        self.runtime = peer or installed_plugins(options.bowline)
        self.host_ports = itertools.count(FIRST_HOST_PORT)
        self.residents: list[Sandbox] = []
        if options.iptables:
            choose_iptables(options.iptables)
        # Nomad makes this chain itself. The policy is Docker's, under which the firewall plugin matters.
        run("iptables", "-N", ADMIN_CHAIN)
        run("iptables", "-A", ADMIN_CHAIN, "-o", BRIDGE, "-d", SUBNET, "-j", "ACCEPT")
        run("iptables", "-P", "FORWARD", "DROP")
        if isinstance(peer, Netavark):
            # Its nftables driver leaves that policy to the operator.
            run("iptables", "-A", "FORWARD", "-j", ADMIN_CHAIN)
            run("iptables", "-A", "FORWARD", "-i", BRIDGE, "-j", "ACCEPT")

    def new_sandbox(self) -> Sandbox:
        name = str(uuid.uuid4())
        sandbox = Sandbox(name, Netns(name), {next(self.host_ports): port for port in SANDBOX_PORTS})
        sandbox.netns.create()
        return sandbox

    def prepare(self, resident: int, samples: int) -> None:
        """Attaches the residents, makes the namespaces that will be timed, and warms up."""
        while len(self.residents) < resident:
            self.residents.append(self.new_sandbox())
            self.runtime.add(self.residents[-1])
        self.waiting = [self.new_sandbox() for _ in range(samples)]
        self.used = [self.new_sandbox()]
        self.runtime.add(self.used[0])
        self.runtime.delete(self.used[0])
        self.samples = {"add": Samples(), "del": Samples()}

    def turn(self, width: int) -> None:
        """Adds that many sandboxes at once, checks them, deletes them at once, and checks again."""
        sandboxes = [self.waiting.pop() for _ in range(width)]
        self.used += sandboxes
        links_before = verify.link_names() | {BRIDGE}
        self.timed(self.runtime.add, sandboxes, self.samples["add"])
        for sandbox in sandboxes:
            verify.attached(sandbox)
        self.timed(self.runtime.delete, sandboxes, self.samples["del"])
        if links := verify.link_names() - links_before:
            raise BenchError(f"links left after DEL: {sorted(links)}")
        for sandbox in sandboxes:
            verify.detached(sandbox)
        verify.no_files(sandboxes)
        verify.no_processes()

    @staticmethod
    def timed(action: Callable[[Sandbox], Steps], sandboxes: list[Sandbox], samples: Samples) -> None:
        before = usage.cpu_ns()
        if len(sandboxes) == 1:
            samples.steps.append(action(sandboxes[0]))
        else:
            with ThreadPoolExecutor(len(sandboxes)) as pool:
                samples.steps += pool.map(action, sandboxes)
        samples.cpu_ns += usage.cpu_ns() - before

    def finish(self) -> Figures:
        """Runs the checks that are too slow for every turn."""
        verify.no_rules(self.used)
        for sandbox in self.residents:
            verify.attached(sandbox)
        for sandbox in self.used:
            sandbox.netns.destroy()
        by_verb = {verb: samples.figures() for verb, samples in self.samples.items()}
        return {f"{verb}_{name}": value for verb in by_verb for name, value in by_verb[verb].items()}
