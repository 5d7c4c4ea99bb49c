"""A hit has all its effects or none, wherever its hook is broken into, and nobody waits for it."""

import signal
from collections import Counter

from harness import Scenario, build, for_each, scaled, timeout, wait_until

AMOUNT = (3 << 62) + 5
# How often, and whether a call can be cut short between the program's own counts and the probe.
BREAKS = {
    "a_handler_that_pays_too": ("handler", scaled(8_000, 200_000), False),
    "a_jump_out_of_that_handler": ("longjmp", scaled(8_000, 200_000), True),
    "cancelling_the_thread": ("cancel", scaled(150, 3000), True),
    "killing_the_process": ("kill", scaled(150, 3000), True),
}


def storm():
    return build("folding/storm.c", flags=["-pthread"])


@timeout(scaled(120, 900))
class Breaks(Scenario):
    def check_count(self, table, count, may_cut):
        begun, ended = map(int, table.result.stdout.split())
        self.assertTrue(may_cut or begun == ended)
        self.assertTrue(ended <= count <= begun, (ended, count, begun))
        self.assertEqual(table.summary["lost"], 0)

    @for_each(BREAKS)
    def test_counts_and_sums_agree_after(self, case):
        mode, times, may_cut = case
        grouping = ["--by", "account", "--sum", "amount", "--hist", "amount"]
        table = self.stat("-P", "pay account amount", *grouping, "--", storm(), mode, times)
        self.assertEqual({row["key"]["account"] for row in table.rows}, {0, 1, 2})
        for row in table.rows:
            self.assertEqual(row["sum"]["amount"], row["count"] * AMOUNT)
            self.assertEqual(sum(bar["count"] for bar in row["hist"]), row["count"])
        self.check_count(table, table.counts()["pay"], may_cut)

    @for_each(BREAKS)
    def test_the_times_of_calls_fit_together_after(self, case):
        mode, times, may_cut = case
        probes = ["-P", "pay%call", "-P", "note%call", "--hist", "duration"]
        table = self.stat(*probes, "--", storm(), mode, times)
        pay, note = table.row(symbol="pay"), table.row(symbol="note")
        for row in pay, note:
            self.assertEqual(sum(bar["count"] for bar in row["hist"]), row["count"])
            self.check_count(table, row["count"], may_cut)
        self.assertEqual(pay["self_ns"] + note["self_ns"], pay["total_ns"])


class Tables(Scenario):
    @for_each(
        {
            "grouped": ["-P", "pay account amount", "--by", "account", "--sum", "amount"],
            "by_stack": ["-P", "pay", "--by", "stack"],
            "timed": ["-P", "pay%call", "-P", "note%call", "--hist", "duration"],
        }
    )
    def test_the_program_goes_on_while_sonde_is_stopped(self, options):
        calls = 3_000_000
        output = self.folder / "rows"
        command = ["--", storm(), "wait", calls]
        run = self.start_sonde("stat", "-I", 20, "-o", output, *options, *command)
        self.assertEqual(run.read_line(), "ready")
        wait_until(lambda: output.exists() and "From" in output.read_text(), "the first interval")
        run.signal(signal.SIGSTOP)
        run.send("go\n")
        self.assertEqual(run.read_line(), f"{calls} {calls}")
        run.signal(signal.SIGCONT)
        run.finish()
        events = calls * (4 if "note%call" in options else 1)
        self.assertIn(f"{events:,} events in", output.read_text())

    @timeout(scaled(120, 900))
    def test_no_key_is_dropped_when_the_table_fills(self):
        keys = scaled(400_000, 10_000_000)
        output = self.folder / "rows"
        options = ["-P", "pay account", "--by", "account", "-x", ",", "-o", output]
        self.sonde("stat", *options, "--", storm(), "keys", keys)
        with output.open() as rows:
            counts = Counter(line.partition(",")[0] for line in rows)
        self.assertEqual(counts, {"1": keys})
