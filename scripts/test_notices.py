"""Every crate's notices are gathered, and a crate without any is not passed over."""

import tempfile
import unittest
from pathlib import Path

from notices import Crate, linked_crates, texts


class Notices(unittest.TestCase):
    def crate(self, name: str, files: dict[str, str]) -> Crate:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for path, text in files.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)
        return Crate(name, "MIT", folder)

    def test_a_shared_text_is_given_once_and_vendored_code_counts(self) -> None:
        first = self.crate("a", {"LICENSE-MIT": "same\n", "zlib/COPYING": "other", "src/license.rs": "code"})
        second = self.crate("b", {"Licence.txt": "same"})
        self.assertEqual(texts([first, second]), {"same": ["a", "b"], "other": ["a"]})

    def test_a_crate_with_no_file_is_named(self) -> None:
        with self.assertRaisesRegex(LookupError, "bare has no licence file"):
            texts([self.crate("bare", {"README.md": ""})])

    def test_each_linked_crate_has_a_notice(self) -> None:
        crates = linked_crates()
        names = {crate.name.split()[0] for crate in crates}
        self.assertLessEqual({"ring", "libsqlite3-sys"}, names)
        self.assertFalse(names & {"bowline", "proptest", "serde_derive", "cc"})
        self.assertEqual(set().union(*texts(crates).values()), {crate.name for crate in crates})
