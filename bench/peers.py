"""The programs that Bowline is measured beside, where the install scripts put them."""

import os
from dataclasses import dataclass
from pathlib import Path

from bench.checks import BenchError, run


@dataclass(frozen=True)
class Peer:
    name: str  # With its version.
    path: Path


def installed(path: str) -> Path:
    found = Path(os.environ["BOWLINE_PEERS"], path).absolute()
    if not found.exists():
        raise BenchError(f"{found} is missing; run make bench-peers")
    return found


def from_conda(title: str, prefix: str, package: str, path: str) -> Peer:
    program = installed(f"{prefix}/{path}")
    record = next(installed(f"{prefix}/conda-meta").glob(f"{package}-[0-9]*.json"))
    return Peer(f"{title} {record.name.split('-')[-2]}", program)


def nomad() -> Peer:
    return from_conda("Nomad", "conda", "nomad", "bin/nomad")


def older_nomad() -> Peer:
    return from_conda("Nomad", "bench", "nomad", "bin/nomad")


def reference_plugins() -> Peer:
    return from_conda("CNI plugins", "conda", "cni-plugins", "lib/cni")


def netavark() -> Peer:
    return from_conda("netavark", "bench", "netavark", "lib/podman/netavark")


def haproxy() -> Peer:
    program = installed("haproxy/run")
    version = run(program, "-v").split()[2]
    return Peer(f"HAProxy {version.partition('-')[0]}", program)
