"""Calls that reach beyond a range, and those that are picked by their duration."""

import os
import random
from collections import defaultdict

from harness import Scenario, for_each, scaled
from shop import CALLS, shop


def seconds(ns):
    return f"{ns // 10**9}.{ns % 10**9:09}"


def cut_by_hand(calls, start, end):
    """For each function: its calls, the sum of their own times, and how many cross each end."""
    rows = defaultdict(lambda: [0, 0, 0, 0])
    for call in calls:
        begins, ends = call.enter["time"], call.exit["time"]
        if begins > end or ends < start:
            continue
        inside = min(ends, end) - max(begins, start)
        for at, part in enumerate((1, inside, begins < start, ends > end)):
            rows[call.symbol][at] += part
        if call.parent:
            rows[call.parent.symbol][1] -= inside
    return rows


class Calls(Scenario):
    def figures(self, *options, **others):
        keys = "count", "self_ns", "began_earlier", "unfinished"
        rows = self.report(*options, **others).rows
        return {row["symbol"]: [row.get(key, 0) for key in keys] for row in rows if row["count"]}

    def test_a_range_inside_a_long_call(self):
        self.record(*CALLS, "--", shop(), "nap 50")
        start = self.trace().where(symbol="nap", kind="enter")[0]["time"] + 1_000_000
        part = "--time", f"{seconds(start)},{seconds(start + 20_000_000)}"
        self.assertEqual(self.figures(*part), {"serve": [1, 0, 1, 1], "nap": [1, 20_000_000, 1, 1]})
        self.assertRegex(
            self.sonde("report", *part).stdout, r"20.0 ms +nap +\[1 began earlier, 1 unfinished\]"
        )
        self.assertEqual(self.sonde("export", "-f", "folded", *part).stdout, "serve;nap 20000000\n")

    def test_any_range_of_a_long_recording_is_cut_alike_from_a_file_and_a_pipe(self):
        """A file is read from the checkpoint before the range, and a pipe from its start."""
        self.record(*CALLS, "--", shop(), "fib 22", "order 150000", "fib 23", "clerk 9", "fib 20")
        calls = self.trace().calls()
        recording = (self.folder / "sonde.data").read_bytes()
        chance = random.Random(5)
        for _ in range(scaled(6, 100)):
            start, end = sorted(
                chance.choice(calls).exit["time"] + chance.randint(-1, 1) for _ in "se"
            )
            part = "--time", f"{seconds(start)},{seconds(end)}"
            expected = cut_by_hand(calls, start, end)
            self.assertEqual(self.figures(*part), expected, part)
            self.assertEqual(self.figures("-i", "-", *part, stdin=recording), expected, part)

    def test_a_long_call_is_kept_however_little_of_it_is_in_the_range(self):
        self.record(*CALLS, "--", shop(), "nap 50")
        start = self.trace().where(symbol="nap", kind="enter")[0]["time"] + 1000
        part = "--time", f"{seconds(start)},{seconds(start + 1000)}"
        self.assertEqual(self.figures(*part, "--min-duration", "40ms")["nap"], [1, 1000, 1, 1])

    def test_a_thread_that_is_not_there(self):
        self.record(*CALLS, "--", shop(), "nap 0")
        result = self.sonde("report", "--strict", "-t", 1, status=1)
        self.assertIn("thread 1 has no events", result.stdout + result.stderr)

    def test_a_range_of_one_moment(self):
        self.record(*CALLS, "--", shop(), "nap 50")
        moment = seconds(self.trace().where(symbol="nap", kind="enter")[0]["time"] + 1000)
        self.assertEqual(self.figures("--time", f"{moment},{moment}")["nap"], [1, 0, 1, 1])
        self.sonde("export", "-f", "chrome", "--time", f"{moment},{moment}")

    def test_damage_after_a_range_does_not_spoil_it(self):
        self.record(*CALLS, "--", shop(), "nap 1", "order 400000")
        part = "--time", f",{seconds(self.trace('--depth', 1).events[1]['time'])}"
        whole = self.sonde("export", "--strict", "-f", "folded", *part).stdout
        path = self.folder / "sonde.data"
        os.truncate(path, path.stat().st_size * 9 // 10)
        self.assertEqual(self.sonde("export", "--strict", "-f", "folded", *part).stdout, whole)
        self.sonde("export", "--strict", "-f", "folded", status=1)

    def test_the_first_release_can_step_over_checkpoints(self):
        self.record(*CALLS, "--", shop(), "order 400000")
        data, at, flags = (self.folder / "sonde.data").read_bytes(), 12, defaultdict(set)
        while at < len(data):
            flags[data[at]].add(data[at + 1])
            at += 24 + int.from_bytes(data[at + 4 : at + 8], "little")
        self.assertEqual({kind: flags[kind] for kind in flags if kind > 4}, {5: {0}})

    def test_where_the_time_went_comes_first(self):
        self.record("-P", "*%call", "--", shop(), "nap 300", "order 9")
        self.assertRegex(self.sonde("report").stdout, r"^Calls .* Function\n.* nap\n")

    @for_each(["report", "stat"])
    def test_only_the_calls_that_took_long_enough(self, command):
        run = *CALLS, "--", shop(), "nap 0", "nap 600", "nap 0", "nap 700"
        self.record(*run)
        naps = [call for call in self.trace().calls() if call.symbol == "nap"]
        long = [call.exit["time"] - call.enter["time"] for call in naps[1::2]]
        if command == "stat":
            table = self.stat("--min-duration", "500ms", *run)
            self.assertEqual(table.row(symbol="nap")["count"], 2)
            return
        table = self.report("--min-duration", "500ms")
        row = table.row(symbol="nap")
        self.assertEqual((row["count"], row["total_ns"], row["min_ns"]), (2, sum(long), min(long)))
        serve = table.row(symbol="serve")
        self.assertEqual(serve["self_ns"], serve["total_ns"] - sum(long))
        self.assertEqual([note["kind"] for note in table.summary["notes"]], ["filtered"])
        nodes = self.report("--min-duration", "500ms", "--tree").of_type("node")
        self.assertEqual([(n["symbol"], n["count"]) for n in nodes], [("serve", 2), ("nap", 2)])
