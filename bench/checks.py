"""How a benchmark fails. A time counts only if the work was done."""

import contextlib
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

PATIENCE_S = 300


class BenchError(Exception):
    """The work was not done, or cannot be measured here."""


def run(*argv: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise BenchError(f"{' '.join(map(str, argv))}: {done.stderr.strip()}")
    return done.stdout


@contextlib.contextmanager
def expecting(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BenchError(f"expected {what}: {error}") from None


def wait_until(
    what: str, holds: Callable[[], object], interval_s: float = 0.002, patience_s: float = PATIENCE_S
) -> None:
    """An OSError, such as a refused connection, means not yet."""
    deadline = time.monotonic() + patience_s
    last_error = ""
    while time.monotonic() < deadline:
        try:
            if holds():
                return
        except OSError as error:
            last_error = f" (last error: {error})"
        time.sleep(interval_s)
    raise BenchError(f"timed out after {patience_s:g} s waiting for {what}{last_error}")
