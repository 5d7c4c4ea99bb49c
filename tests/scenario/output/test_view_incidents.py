"""Crashes and programs on the page."""

import re

from harness import build
from page import PageTest


class Page(PageTest):
    def test_a_crash_is_named_and_has_its_stack(self):
        self.record("-P", "step%call", "--", build("incidents/dies.c"), "load", status=139)
        self.view(at="timeline")
        self.assertIn("was killed by SIGSEGV at address 0x8", self.browser.text("body"))
        self.browser.keys("/", *"SEGV_MAPERR", "Enter")
        self.assertEqual(self.browser.text(".found"), "1 of 1 found")
        self.assertRegex(self.browser.text("body"), r"load(?s:.*)die\b(?s:.*)work")

    def test_programs_share_the_rows_of_the_first(self):
        self.record("-e", "processes", "--", "sh", "-c", "for i in 1 2 3; do sleep 0.0$i; done")
        self.view(at="timeline")
        threads = re.findall(r"(?m)\b(sh|sleep) \d+$", "\n".join(self.written()))
        self.assertEqual(threads, ["sh"])
        self.assertIn("sleep", self.written())
        self.browser.keys("/", *'"sleep", "0.02"', "Enter")
        self.assertEqual(self.browser.text(".found"), "1 of 1 found")
