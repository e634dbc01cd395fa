#!/usr/bin/env python3
"""Dispatch a batch job many times, and check that the agent's memory and disk stay flat.

The agent has its default garbage collection, and runs in scripts/sandbox.sh, which has no route
out. Every run must complete. The peaks of the last quarter are compared with those of the second,
by when the agent keeps as many finished jobs as it ever will. Needs root.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import quote

from orchestrator import API_PORT, TERMINAL, BenchError, program

SANDBOX = Path(__file__).resolve().parent.parent / "scripts/sandbox.sh"
SAMPLES = 20
PATIENCE_S = 60
LEAST_RUNS_JUDGED = 5000
ALLOWED_GROWTH = 1.2
JUDGED = ("memory_mib", "server_mib", "client_mib", "alloc_mib", "descriptors")

AGENT_CONFIG = """\
data_dir = "{data}"
server {{ enabled = true }}
client {{
  enabled           = true
  cpu_total_compute = 100000
}}
plugin "raw_exec" {{
  config {{ enabled = true }}
}}
"""

TASK = {
    "Name": "echo",
    "Driver": "raw_exec",
    "Config": {"command": "/bin/echo", "args": ["${NOMAD_JOB_ID}"]},
    "Resources": {"CPU": 20, "MemoryMB": 32},
}
JOB = {"ID": "run", "Type": "batch", "ParameterizedJob": {}, "TaskGroups": [{"Name": "g", "Tasks": [TASK]}]}

Sample = dict[str, float]


def call(method: str, path: str, body: object = None) -> tuple[Any, str]:
    """Give the answer and its index."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", API_PORT, timeout=PATIENCE_S)) as api:
        api.request(method, path, None if body is None else json.dumps(body))
        answer = api.getresponse()
        text = answer.read().decode()
    if answer.status != 200:
        raise BenchError(f"{method} {path}: {answer.status} {text}")
    return json.loads(text), answer.getheader("X-Nomad-Index", "0")


def wait_for_agent() -> None:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, BenchError):
            call("GET", "/v1/agent/health")
            return
        time.sleep(0.05)
    raise BenchError("the agent did not start")


def run_once(_: int) -> None:
    child = call("PUT", "/v1/job/run/dispatch", {})[0]["DispatchedJobID"]
    index, deadline = "0", time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        allocs, index = call("GET", f"/v1/job/{quote(child, safe='')}/allocations?index={index}&wait=5s")
        if allocs and allocs[0]["ClientStatus"] == "complete":
            return
        if allocs and allocs[0]["ClientStatus"] in TERMINAL:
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


def sample(pid: int, data: Path) -> Sample:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {
        "memory_mib": int(status["RssAnon"].split()[0]) / 1024,
        **{f"{name}_mib": disk_mib(data / name) for name in ("server", "client", "alloc")},
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "jobs_kept": call("GET", "/v1/job/run/summary")[0]["Children"]["Dead"],
    }


def measure(args: argparse.Namespace, work: Path) -> list[Sample]:
    (work / "agent.hcl").write_text(AGENT_CONFIG.format(data=work / "data"))
    samples: list[Sample] = []
    with (work / "agent.log").open("w") as log, ThreadPoolExecutor(args.parallel) as pool:
        agent = subprocess.Popen([args.agent, "agent", "-config", work / "agent.hcl"], stdout=log, stderr=log)
        try:
            wait_for_agent()
            call("PUT", "/v1/jobs", {"Job": JOB})
            for step in range(SAMPLES):
                runs = range(args.runs * step // SAMPLES, args.runs * (step + 1) // SAMPLES)
                start = time.monotonic()
                list(pool.map(run_once, runs))
                pace = len(runs) / (time.monotonic() - start)
                samples.append({"runs": runs.stop, "runs_per_s": pace, **sample(agent.pid, work / "data")})
                if step == 0:
                    print("".join(f"{name:>12}" for name in samples[0]))
                print("".join(f"{round(value, 1):>12g}" for value in samples[-1].values()), flush=True)
        finally:
            agent.terminate()
            agent.wait()
    return samples


def judge(samples: list[Sample]) -> None:
    quarter = SAMPLES // 4
    grown = []
    for name in JUDGED:
        early, late = (max(s[name] for s in samples[at : at + quarter]) for at in (quarter, 3 * quarter))
        print(f"{name}: at most {early:.1f} in the second quarter, and {late:.1f} in the last")
        if late > early * ALLOWED_GROWTH:
            grown.append(name)
    if grown:
        raise BenchError(f"not flat: {', '.join(grown)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--agent", required=True, type=program, metavar="PATH", help="the agent to measure")
    parser.add_argument("--runs", type=int, default=10_000, metavar="N", help="default 10000")
    parser.add_argument("--parallel", type=int, default=8, metavar="N", help="runs at once (default 8)")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.runs < SAMPLES or args.parallel < 1:
        parser.error(f"--runs must be at least {SAMPLES}, and --parallel at least 1")
    if os.geteuid() != 0:
        parser.error("must run as root, to create namespaces")
    if not args.inside:
        again = [sys.executable, "-B", os.path.abspath(__file__), *sys.argv[1:], "--agent", args.agent]
        os.execve(SANDBOX, [str(SANDBOX), *again, "--inside"], {**os.environ, "LIMIT": str(300 + args.runs)})

    samples = measure(args, Path(os.environ["WORK"]))
    if args.runs < LEAST_RUNS_JUDGED:
        print(f"Flatness is judged only from {LEAST_RUNS_JUDGED} runs.")
    else:
        judge(samples)


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(f"error: {failure}")
