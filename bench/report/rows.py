"""Holds a run's figures against the goals and limits."""

import math
from dataclasses import dataclass
from typing import Any

from bench.options import BOWLINE
from bench.report.goals import GOALS, LIMITS, RATES, Goal, Limit

Run = dict[str, Any]  # As in the JSON file.


@dataclass(frozen=True)
class Versus:
    peer: str
    value: float
    ratio: float


@dataclass(frozen=True)
class Comparison:
    goal: Goal
    title: str
    value: float
    peers: list[Versus]  # The goal is about the first.

    @property
    def is_met(self) -> bool | None:
        return self.peers[0].ratio >= self.goal.ratio if self.peers and self.goal.ratio else None


@dataclass(frozen=True)
class Reading:
    limit: Limit
    title: str
    value: float

    @property
    def is_met(self) -> bool | None:
        return None if self.limit.most is None else self.value <= self.limit.most


def advantage(ours: float, theirs: float, unit: str) -> float:
    above, below = (ours, theirs) if unit in RATES else (theirs, ours)
    return above / below if below > 0 else math.inf


def comparisons(run: Run) -> list[Comparison]:
    rows = []
    for goal in GOALS:
        if results := run["parts"].get(goal.part):
            values = {name: figures[goal.figure] for name, figures in results.items()}
            ours = values.pop(BOWLINE)
            peers = [Versus(name, it, advantage(ours, it, goal.unit)) for name, it in values.items()]
            rows.append(Comparison(goal, goal.title.format(**run["options"]), ours, peers))
    return rows


def readings(run: Run) -> list[Reading]:
    return [
        Reading(limit, limit.title.format(**run["options"]), run["parts"][limit.part][BOWLINE][limit.figure])
        for limit in LIMITS
        if limit.part in run["parts"]
    ]


def breaches(run: Run) -> list[str]:
    """What fails the run. A ratio that only falls short of its goal does not."""
    low = [it for it in comparisons(run) if it.peers and it.peers[0].ratio < it.goal.floor]
    high = [it for it in readings(run) if it.is_met is False]
    return [f"{it.goal.part}: {it.goal.figure} is below {it.goal.floor} of the peer's" for it in low] + [
        f"{it.limit.part}: {it.limit.figure} is above {it.limit.most}" for it in high
    ]
