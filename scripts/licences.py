#!/usr/bin/env python3
"""Fail unless every crate that the workspace builds here can be had under an allowed licence."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping

# Permissive licences only, by SPDX name.
ALLOWED = {
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "bzip2-1.0.6",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Zlib",
}

Package = Mapping[str, str | None]


def allows(expression: str) -> bool:
    """Whether an SPDX expression can be met from ALLOWED. A malformed one cannot."""
    # Old manifests write "/" for OR.
    tokens = re.findall(r"[()]|[^\s()]+(?: WITH [^\s()]+)?", expression.replace("/", " OR "))

    def take(token: str) -> bool:
        found = tokens[:1] == [token]
        if found:
            tokens.pop(0)
        return found

    def any_of() -> bool:
        results = [all_of()]
        while take("OR"):
            results.append(all_of())
        return any(results)

    def all_of() -> bool:
        results = [one()]
        while take("AND"):
            results.append(one())
        return all(results)

    def one() -> bool:
        if take("("):
            result = any_of()
            if take(")"):
                return result
        elif tokens:
            return tokens.pop(0) in ALLOWED
        raise ValueError(expression)

    try:
        return any_of() and not tokens
    except ValueError:
        return False


def complaints(packages: Iterable[Package]) -> list[str]:
    return [
        f"{package['name']} {package['version']}: {package['license'] or 'no licence stated'}"
        for package in packages
        if not allows(package["license"] or "")
    ]


def main() -> None:
    command = "cargo metadata --locked --all-features --format-version 1"
    argv = [*command.split(), "--filter-platform", "host-tuple"]
    packages = json.loads(subprocess.run(argv, check=True, stdout=subprocess.PIPE).stdout)["packages"]
    if refused := complaints(packages):
        sys.exit("\n  ".join(["These licences are not allowed by scripts/licences.py:", *refused]))
    print(f"The licences of all {len(packages)} crates are allowed.")


if __name__ == "__main__":
    main()
