"""The processes on a host, and the memory and CPU time that they use."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")


def processes() -> Iterator[tuple[Path, str]]:
    """The /proc entry and program name of each live process but the benchmark's own."""
    for entry in Path("/proc").glob("[0-9]*"):
        if int(entry.name) not in (1, os.getpid()):
            with contextlib.suppress(OSError):
                yield entry, (entry / "exe").readlink().name


def field(file: Path, name: str) -> int:
    """The number after a name, in a file such as /proc/PID/status."""
    words = file.read_text().split()
    return int(words[words.index(name) + 1])


def cpu_ns() -> int:
    """The CPU time of all but the benchmark itself, with that of processes that have ended.

    The host's cgroup counts it exactly, where /proc/PID/stat counts ticks of 10 ms.
    """
    own = time.process_time_ns()
    version_1 = next(CGROUPS.glob("*cpuacct*/cpuacct.usage"), None)
    total = int(version_1.read_text()) if version_1 else field(CGROUPS / "cpu.stat", "usage_usec") * 1000
    return total - own


def wait_for_quiet() -> None:
    """Gives the kernel some seconds to clear away the last measurement, as it does in the background."""

    def idle_s() -> float:
        return float(Path("/proc/uptime").read_text().split()[1])

    step_s = 0.25
    for _ in range(20):
        before = idle_s()
        time.sleep(step_s)
        busy_cores = (os.cpu_count() or 1) - (idle_s() - before) / step_s
        if busy_cores < 0.2:
            return
