"""Every relative link in the manual leads to a file, and to a heading in it."""

import re
import tempfile
import unittest
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent


def prose(page: Path) -> str:
    return "".join(page.read_text().split("```")[::2])


def anchors(page: Path) -> Iterator[str]:
    """As GitHub makes them: a heading that recurs gets a number."""
    seen: Counter[str] = Counter()
    for heading in re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\(([^):\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


class Links(unittest.TestCase):
    def test_a_missing_file_or_heading_is_found(self) -> None:
        page = Path(self.enterContext(tempfile.TemporaryDirectory())) / "a.md"
        page.write_text(
            "# `job run`, again\n```sh\n# remark\n```\n"
            "[a](a.md#job-run-again) [b](b.md) [c](#remark) [d](https://example.com) `[e](e.md)`"
        )
        self.assertEqual(list(broken(page)), ["b.md", "#remark"])

    def test_every_link_in_the_manual_leads_somewhere(self) -> None:
        pages = [*TOP.glob("*.md"), *TOP.glob("docs/*.md"), *TOP.glob("crates/*/README.md")]
        self.assertIn(TOP / "docs/cli.md", pages)
        self.assertEqual([f"{page.relative_to(TOP)}: {link}" for page in pages for link in broken(page)], [])
