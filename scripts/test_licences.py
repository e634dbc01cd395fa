"""The licence check accepts what it should, and can fail."""

import unittest

from licences import Package, allows, complaints


class Licences(unittest.TestCase):
    def test_one_allowed_choice_is_enough(self) -> None:
        for expression in [
            "MIT",
            "MIT/Apache-2.0",
            "GPL-2.0-only OR MIT",
            "Apache-2.0 WITH LLVM-exception",
            "(MIT OR GPL-3.0-only) AND Unicode-3.0",
            "MIT OR Zlib AND GPL-3.0-only",
        ]:
            self.assertTrue(allows(expression), expression)

    def test_anything_else_is_refused(self) -> None:
        for expression in [
            "GPL-3.0-or-later",
            "MIT AND LGPL-2.1-only",
            "(MIT OR Zlib) AND GPL-3.0-only",
            "Apache-2.0 WITH Commons-Clause",
            "MIT BUSL-1.1",
            "(MIT",
            "MIT OR",
            "",
        ]:
            self.assertFalse(allows(expression), expression)

    def test_each_refused_crate_is_named(self) -> None:
        packages: list[Package] = [
            {"name": "fine", "version": "1.0.0", "license": "MIT"},
            {"name": "copyleft", "version": "0.3.0", "license": "GPL-3.0-only"},
            {"name": "silent", "version": "2.1.0", "license": None},
        ]
        self.assertEqual(
            complaints(packages),
            ["copyleft 0.3.0: GPL-3.0-only", "silent 2.1.0: no licence stated"],
        )
