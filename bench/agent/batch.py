"""Dispatches a batch job many times, and checks that the agent's memory and disk stay flat.

The agent has its default garbage collection, and every run must complete. The peaks of the last
quarter are compared with those of the second, by when it keeps as many finished jobs as it ever will.
"""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

from bench.agent import api
from bench.agent.process import Agent
from bench.checks import PATIENCE_S, BenchError
from bench.host import usage, work
from bench.host.remote import Remote
from bench.options import BOWLINE, Figures, Options

SAMPLES = 20
LEAST_RUNS_JUDGED = 5000
ALLOWED_GROWTH = 1.2
JUDGED = ("memory_mib", "server_mib", "client_mib", "alloc_mib", "descriptors")

TASK = {
    "Name": "echo",
    "Driver": "raw_exec",
    "Config": {"command": "/bin/echo", "args": ["${NOMAD_JOB_ID}"]},
    "Resources": {"CPU": 20, "MemoryMB": 32},
}
JOB = {"ID": "run", "Type": "batch", "ParameterizedJob": {}, "TaskGroups": [{"Name": "g", "Tasks": [TASK]}]}


def run_once(_: int) -> None:
    child = api.call("PUT", "/v1/job/run/dispatch", {})["DispatchedJobID"]
    index, deadline = "0", time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        path = f"/v1/job/{quote(child, safe='')}/allocations?index={index}&wait=5s"
        allocs, index = api.call_with_index("GET", path)
        if allocs and allocs[0]["ClientStatus"] == "complete":
            return
        if allocs and allocs[0]["ClientStatus"] in api.TERMINAL:
            break
    raise BenchError(f"{child} did not complete")


def disk_mib(folder: Path) -> float:
    blocks = 0
    for parent, folders, files in os.walk(folder):
        for name in folders + files:
            # The agent removes files meanwhile.
            with contextlib.suppress(FileNotFoundError):
                blocks += os.lstat(Path(parent, name)).st_blocks
    return blocks / 2048


def sample(pid: int) -> Figures:
    return {
        "memory_mib": usage.field(Path(f"/proc/{pid}/status"), "RssAnon:") / 1024,
        **{f"{name}_mib": disk_mib(work() / "data" / name) for name in ("server", "client", "alloc")},
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "jobs_kept": api.call("GET", "/v1/job/run/summary")["Children"]["Dead"],
    }


def dispatch(agent: Agent, options: Options) -> list[Figures]:
    agent.start()
    api.call("PUT", "/v1/jobs", {"Job": JOB})
    samples: list[Figures] = []
    with ThreadPoolExecutor(options.parallel) as pool:
        for step in range(SAMPLES):
            runs = range(options.runs * step // SAMPLES, options.runs * (step + 1) // SAMPLES)
            start = time.monotonic()
            list(pool.map(run_once, runs))
            pace = len(runs) / (time.monotonic() - start)
            samples.append({"runs": runs.stop, "runs_per_s": pace, **sample(agent.process.pid)})
            if step == 0:
                print("".join(f"{name:>12}" for name in samples[0]))
            print("".join(f"{round(value, 1):>12g}" for value in samples[-1].values()), flush=True)
    return samples


def judge(samples: list[Figures]) -> None:
    quarter = SAMPLES // 4
    grown = []
    for name in JUDGED:
        early, late = (max(s[name] for s in samples[at : at + quarter]) for at in (quarter, 3 * quarter))
        print(f"{name}: at most {early:.1f} in the second quarter, and {late:.1f} in the last")
        if late > early * ALLOWED_GROWTH:
            grown.append(name)
    if grown:
        raise BenchError(f"not flat: {', '.join(grown)}")


def check(options: Options) -> None:
    with Remote(BOWLINE, Agent, options.bowline) as host:
        samples = host.call(dispatch, options)
    if options.runs < LEAST_RUNS_JUDGED:
        print(f"Flatness is judged only from {LEAST_RUNS_JUDGED} runs.")
    else:
        judge(samples)
