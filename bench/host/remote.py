"""Makes an object on a host of its own, and calls it from outside."""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, Generic, ParamSpec, TypeVar, cast

from bench.checks import BenchError
from bench.host.usage import wait_for_quiet

ROOT = Path(__file__).resolve().parents[2]
LIMIT_S = 3 * 3600

Args = ParamSpec("Args")
Made = TypeVar("Made")
Answer = TypeVar("Answer")


class Remote(Generic[Made]):
    """Whatever the object starts dies when the `with` block ends."""

    def __init__(self, name: str, make: Callable[Args, Made], *args: Args.args, **named: Args.kwargs) -> None:
        wait_for_quiet()
        self.name = name
        self.line, theirs = multiprocessing.Pipe()
        worker = [sys.executable, "-B", "-m", "bench.host.worker", str(theirs.fileno())]
        with theirs:
            self.process = subprocess.Popen(
                [ROOT / "scripts/sandbox.sh", *worker],
                cwd=ROOT,
                env={**os.environ, "LIMIT": str(LIMIT_S)},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        try:
            self.ask((make, args, named))
        except BaseException:
            self.__exit__()
            raise

    def call(
        self, method: Callable[Concatenate[Made, Args], Answer], *args: Args.args, **named: Args.kwargs
    ) -> Answer:
        return cast(Answer, self.ask((method, args, named)))

    def ask(self, request: object) -> object:
        try:
            self.line.send(request)
            answer = self.line.recv()
        except (EOFError, OSError):
            raise BenchError(f"{self.name}: its host ended without an answer") from None
        if isinstance(answer, BenchError):
            raise BenchError(f"{self.name}: {answer}")
        return answer

    def __enter__(self) -> "Remote[Made]":
        return self

    def __exit__(self, *_: object) -> None:
        self.line.close()
        self.process.wait()
