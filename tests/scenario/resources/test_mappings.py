"""The event mmap, against /proc/PID/maps, and the heap's note on resident memory."""

import re
import signal
from collections import Counter

from attach.subject import UNTIL_STDIN_ENDS
from harness import Scenario, Table, Toolchain, build, for_each
from harness.browser import Browser

PAGE = 4096


def program():
    return build("resources/mappings.c", Toolchain("gcc", ("-O0",)), flags=["-pthread"])


def by_function(table, measure, unit=PAGE):
    sums = Counter()
    for row in table.where(event="mmap"):
        if row["stack"][0].get("file", "").endswith("mappings.c"):
            sums[row["stack"][0]["symbol"]] += row[measure] / unit
    return +sums


class Mappings(Scenario):
    def attached(self, job, event):
        """The table of a run that lasts from the job's first line to its end."""
        job.read_line()
        options = "--json", "-o", "stat.json", "-e", event, "-p", job.pid
        run = self.start_sonde("stat", *options, *UNTIL_STDIN_ENDS)
        self.assertEqual(run.read_line(), "armed")
        job.finish()
        result = run.finish()
        return Table((self.folder / "stat.json").read_text(), result)

    def test_each_way_to_map_and_unmap(self):
        table = self.stat("-e", "mmap", "--", program(), "all")
        expected = dict(round_up=1, cut_a_hole=7, reserve=94, lay_over=3, grow=200, map_file=1)
        expected |= dict(attach_segment=5, move_break=5)
        self.assertEqual(by_function(table, "leaked_bytes"), expected)
        self.assertEqual(by_function(table, "leaked_count", 1), dict.fromkeys(expected, 1))
        self.assertEqual(by_function(table, "reserved_bytes"), {"reserve": 84})
        self.assertEqual(by_function(table, "peak_bytes")["grow"], 300)
        self.assertIn(str(program()), [row.get("example") for row in table.rows])
        self.assertEqual(table.summary["mmap"]["failed"], 1)

    @for_each({"seed-1": 1, "seed-2": 2})
    def test_random_calls_leave_what_proc_lists(self, seed):
        table = self.stat("-e", "mmap", "--", program(), "random", seed)
        output = table.result.stdout
        start, end = (int(word, 16) for word in re.findall(r"area (\w+) (\w+)", output)[0])
        mapped = Counter()
        for low, high, protection in re.findall(r"(?m)^(\w+)-(\w+) (...)", output):
            mapped[protection] += max(min(int(high, 16), end) - max(int(low, 16), start), 0)
        self.assertEqual(by_function(table, "leaked_bytes", 1)["do_at_random"], mapped.total())
        self.assertEqual(by_function(table, "reserved_bytes", 1)["do_at_random"], mapped["---"])

    def test_sondes_own_mappings_do_not_count(self):
        self.execute("strace", "-o", "calls", "-e", "trace=mmap", program(), "idle")
        sizes = re.findall(r"(?m)^mmap\(\w+, (\d+)", (self.folder / "calls").read_text())
        table = self.stat("-e", "heap,fds,mmap", "-P", "*%call", "--", program(), "idle")
        summary = table.summary["mmap"]
        self.assertEqual(summary["allocations"], len(sizes))
        self.assertEqual(summary["bytes"], sum(-(-int(size) // PAGE) * PAGE for size in sizes))

    def test_addresses_that_pass_between_threads(self):
        table = self.stat("-e", "mmap", "--", program(), "threads")
        self.assertEqual(by_function(table, "count", 1)["churn"], 16_000)
        self.assertNotIn("churn", by_function(table, "leaked_bytes"))
        self.assertEqual(table.summary["mmap"]["unseen_frees"], 0)

    def test_the_break_after_a_fork(self):
        table = self.stat("-e", "mmap", "--", program(), "fork")
        self.assertEqual(by_function(table, "leaked_bytes"), {"move_break": 5})

    def test_the_break_and_an_old_mapping_after_an_attach(self):
        table = self.attached(self.start(program(), "wait"), "mmap")
        self.assertEqual(by_function(table, "leaked_bytes"), {"move_break": 5})
        self.assertEqual(table.summary["mmap"]["unseen_frees"], 1)
        self.assertEqual(table.of_type("heap_error"), [])


def growth_notes(table):
    return [note["text"] for note in table.summary["notes"] if note["kind"] == "growth"]


class Growth(Scenario):
    def test_memory_that_is_no_block_is_pointed_out(self):
        self.record("-e", "heap", "--", program(), "mapped")
        (note,) = growth_notes(self.report())
        self.assertRegex(note, r"grew by at least (5[6-9]|6[0-4])\.\d MiB .* -e mmap")
        self.assertIn(note, self.sonde("report").stdout)
        self.sonde("view", "-o", "page.html")
        tab = Browser()
        self.addCleanup(tab.close)
        tab.open(self.folder / "page.html")
        self.assertIn(note, tab.text(".banner"))
        self.assertEqual(growth_notes(self.report("--time", "0.001,")), [])

    def test_blocks_that_account_for_the_growth(self):
        self.assertEqual(growth_notes(self.stat("-e", "heap", "--", program(), "allocated")), [])

    def test_what_the_allocator_keeps_of_a_process_that_outlives_the_run(self):
        run = self.start_sonde("record", "-e", "heap", "--", program(), "fragmented")
        self.assertEqual(run.read_line(), "filled")
        run.signal(signal.SIGINT)
        run.popen.wait()
        (note,) = growth_notes(self.report())
        self.assertRegex(note, r"grew by .* the blocks held \S+ K?i?B at the end")

    def test_sondes_own_memory_is_no_growth(self):
        table = self.stat("-e", "heap", "-P", "*!*%call", "--", program(), "busy")
        self.assertEqual(growth_notes(table), [])
