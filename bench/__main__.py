"""The command line behind `make bench`, `make bench-docker` and `make bench-batch`."""

import argparse
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from bench import suite
from bench.agent import batch
from bench.checks import BenchError
from bench.options import Options


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def part(text: str) -> str:
    if text not in suite.PARTS:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(suite.PARTS)}")
    return text


FLAGS: dict[str, dict[str, Any]] = {
    "alone": {"action": "store_true", "help": "leave out the peers"},
    "driver": {"choices": ("raw_exec", "exec"), "help": "agent, scale: the tasks' driver"},
    "count": {"type": positive, "help": "agent, scale: allocations"},
    "rest": {"type": positive, "help": "agent: seconds over which CPU at rest is counted"},
    "resident": {"type": positive, "help": "cni: sandboxes on the crowded host"},
    "samples": {"type": positive, "help": "cni: sandboxes timed on each host"},
    "parallel": {"type": positive, "help": "cni, batch: sandboxes or runs at once"},
    "iptables": {"choices": ("nft", "legacy"), "help": "cni: a variant other than the system's"},
    "rounds": {"type": positive, "help": "mesh, scale: turns for each contender or size"},
    "seconds": {"type": positive, "help": "mesh: the length of a turn"},
    "runs": {"type": positive, "help": "batch: runs to dispatch"},
}

# Each make target's flags, and where its defaults differ from those of `Options`.
TARGETS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "bench": ([flag for flag in FLAGS if flag != "runs"], {}),
    "bench-docker": (["alone", "count", "rest"], {"driver": "docker", "count": 30}),
    "bench-batch": (["runs", "parallel"], {"parallel": 8}),
}


def parse(target: str, bowline: Path, words: list[str]) -> tuple[list[str], Options]:
    flags, defaults = TARGETS[target]
    usual = Options(bowline, **defaults)
    parser = argparse.ArgumentParser(
        usage=f"make {target} ARGS='...'", formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    if target == "bench":
        parser.add_argument("parts", nargs="*", type=part, help=f"{', '.join(suite.PARTS)}; or else all")
    for flag in flags:
        parser.add_argument(f"--{flag}", default=getattr(usual, flag), **FLAGS[flag])
    given = vars(parser.parse_intermixed_args(words))
    parts = given.pop("parts", [])
    options = Options(bowline, **(defaults | given))
    if options.runs < batch.SAMPLES:
        parser.error(f"--runs must be at least {batch.SAMPLES}")
    return parts, options


def main(target: str, bowline: str, folder: str, *words: str) -> None:
    named, options = parse(target, Path(bowline).resolve(), list(words))
    if not options.bowline.is_file() or not os.access(options.bowline, os.X_OK):
        raise BenchError(f"{bowline} is not a program; set BOWLINE to the one to measure")
    if target == "bench-batch":
        batch.check(options)
        return
    parts = suite.DOCKER if target == "bench-docker" else {it: suite.PARTS[it] for it in named or suite.PARTS}
    command = f"make {target}" + (f" ARGS={shlex.quote(' '.join(words))}" if words else "")
    # A trial must not overwrite the files of a whole run.
    suite.measure(parts, options, command, Path(folder, f"{target}-trial" if words else target))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except BenchError as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
