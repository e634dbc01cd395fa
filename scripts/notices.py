#!/usr/bin/env python3
"""Print the licence notices of all that is linked into the static binary.

Usage: scripts/notices.py GLIBC_VERSION COMMIT
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from string import Template

PREFACE = Path(__file__).parent.parent / "packaging/notices.txt"
GLIBC_FILES = [Path("/usr/share/doc/libc6/copyright"), Path("/usr/share/common-licenses/LGPL-2.1")]
NOTICE_NAME = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class Crate:
    name: str
    licence: str
    folder: Path


def cargo(arguments: str) -> str:
    argv = ["cargo", *arguments.split(), "--locked"]
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_crates() -> list[Crate]:
    """Other people's, without those that run only in the build or the tests."""
    tree = cargo("tree --package bowline --edges normal,no-proc-macro --prefix none")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    packages = json.loads(cargo("metadata --format-version 1 --filter-platform host-tuple"))["packages"]
    crates = (
        Crate(f"{each['name']} v{each['version']}", each["license"], Path(each["manifest_path"]).parent)
        for each in packages
        if each["source"]
    )
    return sorted(crate for crate in crates if crate.name in linked)


def texts(crates: Iterable[Crate]) -> dict[str, list[str]]:
    """Each distinct notice, with the crates that carry it, at any depth, as vendored code does."""
    found: dict[str, list[str]] = {}
    for crate in crates:
        named = (path for path in sorted(crate.folder.rglob("*")) if NOTICE_NAME.match(path.name))
        files = [path for path in named if path.is_file() and path.suffix != ".rs"]
        if not files:
            raise LookupError(f"{crate.name} has no licence file in {crate.folder}")
        for text in dict.fromkeys(path.read_text("utf-8", "replace").strip() for path in files):
            found.setdefault(text, []).append(crate.name)
    return found


def section(owners: Iterable[str], text: str) -> str:
    return "\n".join(["", "=" * 79, *owners, "-" * 79, text])


def main() -> None:
    glibc, commit = sys.argv[1:]
    crates = linked_crates()
    listed = "\n".join(f"    {crate.name}: {crate.licence}" for crate in crates)
    print(Template(PREFACE.read_text()).substitute(glibc=glibc, commit=commit, crates=listed))
    for text, owners in texts(crates).items():
        print(section(owners, text))
    for path in GLIBC_FILES:
        print(section(["The GNU C Library"], path.read_text("utf-8")))


if __name__ == "__main__":
    main()
