"""Every command keeps the heap, the descriptors and the mappings apart, and has their figures."""

import json
import re

from harness import Scenario, build
from harness.browser import Browser

MIB = 1 << 20
# Of the 32 descriptors that the program allows itself, and of its 100 tiles.
LEAKED_DESCRIPTORS = 29
LEAKED_BYTES = 50 * MIB


def tiles():
    return build("cookbook/tiles.c", flags=["-O0"])


class Outputs(Scenario):
    def setUp(self):
        probes = "-P", "read_style%call path", "-P", "render_tile%call"
        self.record("-e", "heap,fds,mmap", *probes, "--", tiles())

    def test_the_report_has_a_section_for_each(self):
        text = self.sonde("report").stdout
        sections = re.split(r"(?m)^(Heap|Descriptors|Mappings): ", text)
        self.assertEqual(sections[1::2], ["Heap", "Descriptors", "Mappings"])
        self.assertIn("too many open files", sections[4])
        self.assertNotIn("too many open files", sections[2] + sections[6])
        table = self.report()
        keys = [set(table.where(event=event)[0]) for event in ("heap", "fds", "mmap")]
        self.assertLessEqual(keys[0], keys[1] & keys[2])
        self.assertEqual(table.summary["fds"]["leaked_count"], LEAKED_DESCRIPTORS)

    def test_plain_rows_name_their_calls(self):
        text = self.sonde("report", "--sum", "size").stdout
        self.assertRegex(text, r"(?m)^ *10\d .* mmap +munmap$")
        self.assertRegex(text, r"(?m) fds +openat$")

    def test_within(self):
        summary = self.report("--within", "render_tile").summary
        self.assertEqual(summary["mmap"]["leaked_bytes"], LEAKED_BYTES)
        self.assertEqual(summary["fds"]["allocations"], 0)
        summary = self.report("--within", "read_style").summary
        self.assertEqual(summary["fds"]["leaked_count"], LEAKED_DESCRIPTORS)
        self.assertEqual(summary["mmap"]["allocations"], 0)

    def test_scripts(self):
        script = """event:"fds" { @open = sum(args.change); }
                    event:"mmap" /args.size == 1 << 19/ { @cut = count(); }"""
        expected = ["@cut:", "100", "@open:", str(LEAKED_DESCRIPTORS)]
        for source in ("-i", "sonde.data"), ("--", tiles()):
            output = self.sonde("run", "-q", "-e", script, *source).stdout
            self.assertEqual(output.split()[-4:], expected)

    def test_exports(self):
        for measure, line in (
            ("inuse_fds", f"main;read_style {LEAKED_DESCRIPTORS}\n"),
            ("inuse_mapped_space", f"main;render_tile {LEAKED_BYTES}\n"),
        ):
            folded = self.sonde("export", "--format", "folded", "--measure", measure).stdout
            self.assertIn(line, folded)
        self.sonde("export", "--format", "chrome", "-o", "trace.json")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        levels = [event["args"] for event in events if event.get("name") == "open descriptors"]
        self.assertEqual(list(levels[-1].values()), [LEAKED_DESCRIPTORS])

    def test_diff(self):
        self.record("-o", "idle.data", "-e", "heap,fds,mmap", "--", "true")
        text = self.sonde("diff", "idle.data", "sonde.data").stdout
        self.assertRegex(
            text, rf"(?m)^ *0 +{LEAKED_DESCRIPTORS} +\+{LEAKED_DESCRIPTORS} .*read_style"
        )
        self.assertRegex(text, r"\+50.0 MiB .*render_tile")
        limit = "--fail-above", "leaked_count=28"
        result = self.sonde("diff", *limit, "idle.data", "sonde.data", status=1)
        self.assertRegex(result.stdout, rf"leaked_count=28 .*\+{LEAKED_DESCRIPTORS} .*read_style")

    def test_the_viewer(self):
        self.sonde("view", "-o", "page.html")
        tab = Browser()
        self.addCleanup(tab.close)
        tab.open(self.folder / "page.html", fragment="fds")
        tab.press_button("Unclosed descriptors")
        row = tab.text(".table tbody tr")
        self.assertRegex(row, rf"(?s)read_style.*\b{LEAKED_DESCRIPTORS}\b.*/dev/null")
        tab.press_button("Mappings")
        tab.press_button("Bytes still mapped")
        self.assertRegex(tab.text(".table tbody tr"), r"(?s)render_tile.*50.0 MiB")
        self.assertEqual(tab.complaints, [])
