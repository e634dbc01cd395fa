"""Has the contenders take turns, first on empty hosts and then beside resident sandboxes."""

import contextlib
import math
import os
from concurrent.futures import ThreadPoolExecutor

from bench import peers
from bench.cni.chain import Chain
from bench.cni.contender import Contender
from bench.cni.netavark import Netavark
from bench.host.remote import Remote
from bench.host.usage import wait_for_quiet
from bench.options import BOWLINE, Figures, Options, Results


def scenario(hosts: list[Remote[Contender]], resident: int, options: Options) -> list[Figures]:
    turns = math.ceil(options.samples / options.parallel)
    with ThreadPoolExecutor(len(hosts)) as pool:
        list(pool.map(lambda host: host.call(Contender.prepare, resident, turns * options.parallel), hosts))
    os.sync()  # The plugins that were just installed must not be written out meanwhile.
    wait_for_quiet()
    for turn in range(turns):
        for host in hosts[::-1] if turn % 2 else hosts:
            host.call(Contender.turn, options.parallel)
    return [host.call(Contender.finish) for host in hosts]


def measure(options: Options) -> Results:
    runtimes: dict[str, Chain | Netavark | None] = {BOWLINE: None}
    if not options.alone:
        plugins, netavark = peers.reference_plugins(), peers.netavark()
        runtimes[plugins.name] = Chain(plugins.path)
        if options.parallel == 1:  # netavark relies on its caller to run one at a time.
            runtimes[netavark.name] = Netavark(netavark.path)
    results: Results = {name: {} for name in runtimes}
    with contextlib.ExitStack() as stack:
        hosts = [stack.enter_context(Remote(name, Contender, options, it)) for name, it in runtimes.items()]
        for crowd, resident in (("empty", 0), ("crowded", options.resident)):
            for host, figures in zip(hosts, scenario(hosts, resident, options), strict=True):
                results[host.name] |= {f"{crowd}_{name}": value for name, value in figures.items()}
    return results
