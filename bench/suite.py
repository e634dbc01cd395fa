"""Runs parts one after another, and writes their results as JSON, Markdown and SVG."""

import dataclasses
import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench.agent import lifecycle, ports, scale
from bench.checks import BenchError, run
from bench.cni import turns
from bench.host import usage
from bench.mesh import pairs
from bench.options import Options, Results
from bench.report import chart, rows, tables

Parts = dict[str, Callable[[Options], Results]]

# Scale is last, as the kernel takes longest to clear away after it.
PARTS: Parts = {
    "cni": turns.measure,
    "agent": lifecycle.measure,
    "mesh": pairs.measure,
    "ports": ports.measure,
    "scale": scale.measure,
}
DOCKER: Parts = {"docker": lifecycle.measure}


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"
    memory_gib = usage.field(Path("/proc/meminfo"), "MemTotal:") >> 20
    return f"{cores} with {memory_gib} GiB and Linux {os.uname().release}"


def write_reports(stem: Path) -> None:
    stem.with_suffix(".svg").unlink(missing_ok=True)
    results = json.loads(stem.with_suffix(".json").read_text())
    summary = tables.summary(results)
    stem.with_suffix(".md").write_text(summary)
    print(summary)
    if compared := [row for row in rows.comparisons(results) if row.peers]:
        stem.with_suffix(".svg").write_text(chart.draw(compared))


def measure(parts: Parts, options: Options, command: str, stem: Path) -> None:
    """A part that fails gives no figures, and fails the run once the others are done."""
    measured, failed = {}, []
    for name, part in parts.items():
        print(f"Measuring {name}", flush=True)
        began = time.monotonic()
        try:
            measured[name] = part(options)
        except BenchError as error:
            print(f"{error}\n", file=sys.stderr)
            failed.append(f"{name} gave no figures")
        else:
            print(
                f"{tables.details(measured[name])}That took {time.monotonic() - began:.0f} s.\n", flush=True
            )
    results = {
        "command": command,
        "bowline": run(options.bowline, "version").splitlines()[0],
        "machine": machine(),
        "options": dataclasses.asdict(options),
        "parts": measured,
    }
    stem.with_suffix(".json").write_text(json.dumps(results, indent=2, default=str) + "\n")
    write_reports(stem)
    print(f"The results are in {stem}.*")
    if failures := failed + rows.breaches(results):
        raise BenchError("; ".join(failures))
