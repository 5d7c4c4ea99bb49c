"""Every command gives the figures that the report of a recording with locks has."""

import json
import re
from collections import Counter

from harness.browser import Browser
from locking import LockTest, functions, scenes

REQUESTS = "-P", "request%call number"


class Outputs(LockTest):
    def setUp(self):
        self.record("-e", "locks", *REQUESTS, "--", scenes(), "ranking")
        self.left = self.lock(self.report(), "left")
        self.caused = {functions(each)[0]: each["total_ns"] for each in self.left["holders"]}

    def test_rows_by_lock(self):
        table = self.report("--by", "lock", "--sum", "hold_ns")
        holds = table.row(event="locks", key={"lock": "left"})
        waits = table.row(event="locks:wait", key={"lock": "left"})
        self.assertEqual((holds["count"], holds["sum"]["hold_ns"]), (100_009, self.left["hold_ns"]))
        self.assertEqual((waits["count"], waits["total_ns"]), (4, self.left["wait_ns"]))

    def test_within_a_call(self):
        self.assertEqual(self.lock(self.report("--within", "request"), "left")["count"], 4)
        table = self.report("--within", "request", "--by", "number,lock")
        counts = [table.row(event="locks", key={"number": n, "lock": "left"}) for n in (1, 2)]
        self.assertEqual([row["count"] for row in counts], [1, 3])

    def test_trace_and_a_range(self):
        trace = self.trace()
        waits = [call for call in trace.calls() if call.enter["event"] == "locks:wait"]
        waits = [call for call in waits if call.enter["fields"]["lock"] == "left"]
        self.assertEqual(sum(call.exit["duration"] for call in waits), self.left["wait_ns"])
        middle = (waits[0].enter["time"] + waits[0].exit["time"]) // 2
        rest = self.lock(self.report("--time", f"{middle // 10**9}.{middle % 10**9:09},"), "left")
        self.assertEqual(rest["began_earlier"], 1)
        self.assertEqual(rest["wait_ns"], self.left["wait_ns"] - (middle - waits[0].enter["time"]))
        self.assertEqual(sum(each["total_ns"] for each in rest["holders"]), rest["wait_ns"])

    def test_scripts(self):
        script = """event:"locks" /args.lock == "left"/ { @taken = count(); }
                    event:"locks:wait" /args.lock == "left"/ { @waited = sum(duration); }"""
        output = self.sonde("run", "-q", "-i", "sonde.data", "-e", script).stdout
        self.assertEqual(
            output.split(), ["@taken:", "100009", "@waited:", str(self.left["wait_ns"])]
        )
        live = self.sonde("run", "-q", "-e", script, "--", scenes(), "ranking").stdout
        self.assertIn("@taken: 100009\n", live)

    def test_exports(self):
        folded = self.sonde("export", "--format", "folded", "--measure", "wait_caused").stdout
        lines = re.findall(r"(?m);(\w+);\[left\] (\d+)$", folded)
        self.assertEqual({name: int(ns) for name, ns in lines}, self.caused)
        self.sonde("export", "--format", "chrome", "-o", "trace.json")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        waits = Counter(event["ph"] for event in events if event.get("name") == "wait for left")
        self.assertEqual(waits["B"], 4)

    def test_diff(self):
        self.record("-o", "crowd.data", "-e", "locks", "--", scenes(), "crowd")
        lines = self.json("diff", "sonde.data", "crowd.data")
        (row,) = [line for line in lines if line.get("lock") == "left"]
        self.assertEqual((row["old"]["count"], row["new"]["count"]), (100_009, 80_000))
        self.assertEqual(
            (row["old"]["contended"], row["old"]["wait_ns"]), (4, self.left["wait_ns"])
        )

    def test_a_gate_against_a_baseline_in_json(self):
        self.stat("-e", "locks", "--", scenes(), "crowd")
        lines = self.json("diff", "--fail-above", "count=20%", "stat.json", "sonde.data", status=1)
        self.assertIn("left", [line.get("lock") for line in lines if line["type"] == "regression"])

    def test_the_viewer(self):
        self.sonde("view", "-o", "page.html")
        tab = Browser()
        self.addCleanup(tab.close)
        tab.open(self.folder / "page.html", fragment="locks")
        self.assertRegex(tab.text(".table tbody tr"), r"(?s)^left\b.*\b4\b.*100,009")
        self.assertRegex(tab.text(".details"), rf"(?si)caused.*{next(iter(self.caused))}.*pass")
        self.assertEqual(tab.complaints, [])


class Live(LockTest):
    def test_intervals_add_up_to_the_whole(self):
        table = self.stat("-e", "locks", "-I", "20", "--", scenes(), "ranking")
        parts = [lock for lock in table.of_type("lock") if lock["lock"] == "left"]
        self.assertEqual(len({lock["interval_end_ns"] for lock in parts}), len(parts))
        self.assertEqual(sum(lock["count"] for lock in parts), 100_009)
        self.assertEqual(sum(lock["contended"] for lock in parts), 4)

    def test_waits_nest_in_probed_calls(self):
        probes = "-P", "pass%call", "-P", "libc!pthread_mutex_lock%call"
        trace = self.trace("-e", "locks", *probes, "--", scenes(), "shared")
        (wait,) = [call for call in trace.calls() if call.enter["event"] == "locks:wait"]
        self.assertEqual([call.symbol for call in wait.callers()], ["pthread_mutex_lock", "pass"])
        self.assertNotIn("unwound", wait.exit)
