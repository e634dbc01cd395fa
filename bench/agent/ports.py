"""What a connection to a published port costs, with few ports and with many.

Only connect() is timed. The kernel does the whole handshake, and so all of its look-ups, within that
call. A server's own work would hide them, so the benchmark itself listens in each allocation.
"""

import itertools
import socket
import statistics
import struct
import time
from pathlib import Path

from bench.agent import api, web
from bench.agent.process import Agent
from bench.checks import expecting
from bench.host import HOST_IP
from bench.host.netns import PEER, SOCKET_TIMEOUT_S, Netns
from bench.host.remote import Remote
from bench.options import BOWLINE, Options, Results

ALLOCATIONS = 10
FEW, MANY = 10, 1000
TURNS = 21
CONNECTIONS = 1000
# Closing with a reset leaves no TIME_WAIT behind to slow the later turns.
RESET_ON_CLOSE = (socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


class Published:
    def __init__(self, bowline: Path, ports: int) -> None:
        agent = Agent(bowline)
        agent.start()
        job = web.job("ports", ALLOCATIONS, "exec BUSYBOX sleep inf", ports=ports // ALLOCATIONS)
        api.call("PUT", "/v1/jobs", job)
        self.listeners: dict[int, socket.socket] = {}
        for alloc in agent.running("ports", ALLOCATIONS):
            self.listeners |= dict.fromkeys(api.host_ports(alloc), Netns(alloc).listen(web.PORT))

    def turn(self) -> float:
        """The median, in microseconds, over all ports in turn."""
        times = []
        with PEER.entered():
            for port, listener in itertools.islice(itertools.cycle(self.listeners.items()), CONNECTIONS):
                with socket.socket() as caller, expecting(f"port {port} to reach its allocation"):
                    caller.settimeout(SOCKET_TIMEOUT_S)
                    caller.setsockopt(*RESET_ON_CLOSE)
                    began = time.perf_counter_ns()
                    caller.connect((HOST_IP, port))
                    times.append(time.perf_counter_ns() - began)
                    accepted, _ = listener.accept()
                accepted.close()
        return statistics.median(times) / 1000


def measure(options: Options) -> Results:
    with (
        Remote(f"{FEW} ports", Published, options.bowline, FEW) as few,
        Remote(f"{MANY} ports", Published, options.bowline, MANY) as many,
    ):
        turns = [(few.call(Published.turn), many.call(Published.turn)) for _ in range(TURNS)]
    few_us, many_us = map(statistics.median, zip(*turns, strict=True))
    return {BOWLINE: {"few_us": few_us, "many_us": many_us, "growth": many_us / few_us}}
