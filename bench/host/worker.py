"""The inner end of a `Remote`: makes the object, then answers calls until the line closes."""

import contextlib
import os
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from bench.checks import BenchError
from bench.host import work


def log_ends() -> str:
    logs = {log.name: log.read_text(errors="replace").splitlines()[-20:] for log in work().glob("*.log")}
    return "".join("\n  ".join([f"\n{name} ends:", *lines]) for name, lines in logs.items())


def serve(line: Connection) -> None:
    try:
        make, args, named = line.recv()
        made = make(*args, **named)
        line.send(None)
        while True:
            method, args, named = line.recv()
            line.send(method(made, *args, **named))
    except (BenchError, OSError) as error:
        line.send(BenchError(f"{error}{log_ends()}"))


if __name__ == "__main__":
    if os.getppid() != 1 or b"sandbox.sh" not in Path("/proc/1/cmdline").read_bytes():
        sys.exit("refusing to act as a host outside scripts/sandbox.sh")
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        serve(Connection(descriptor))
    # A failed measurement may have left a thread at work, which an ordinary exit would wait for.
    os._exit(0)
