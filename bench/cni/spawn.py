"""Times one run of a program, with less overhead than `subprocess` has."""

import os
import time

from bench.checks import BenchError


def timed(argv: list[str], env: dict[str, str], stdin: bytes) -> tuple[bytes, float]:
    """Gives its output, and the milliseconds until it has exited and closed that."""
    in_read, in_write = os.pipe()
    out_read, out_write = os.pipe()
    os.write(in_write, stdin)  # A configuration is far smaller than a pipe's buffer.
    os.close(in_write)
    env = {"PATH": os.environ["PATH"], **env}
    with open(out_read, "rb") as out, open(os.memfd_create("stderr"), "rb") as err:
        streams = enumerate((in_read, out_write, err.fileno()))
        actions = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in streams]
        began = time.perf_counter()
        try:
            pid = os.posix_spawn(argv[0], argv, env, file_actions=actions)
        finally:
            os.close(in_read)
            os.close(out_write)
        output = out.read()
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        took_ms = (time.perf_counter() - began) * 1000
        if status != 0:
            err.seek(0)
            detail = " ".join((output + err.read()).decode(errors="replace").split())
            raise BenchError(f"{argv[0]} exited with {status}: {detail}")
    return output, took_ms
