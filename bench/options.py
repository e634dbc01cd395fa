"""What a run is told, and what it gives."""

from dataclasses import dataclass
from pathlib import Path

BOWLINE = "Bowline"

Figures = dict[str, float]
# By contender: Bowline, then the peer that the ratio to reach is about, then any further peers.
Results = dict[str, Figures]


@dataclass(frozen=True)
class Options:
    bowline: Path
    alone: bool = False
    driver: str = "raw_exec"
    count: int = 100
    rest: int = 30
    resident: int = 250
    samples: int = 20
    parallel: int = 1
    iptables: str | None = None
    rounds: int = 3
    seconds: int = 3
    runs: int = 10_000
