"""`sonde trace`: its text and its filters."""

import re

from harness import Scenario
from shop import CALLS, shop


def seconds(ns):
    return f"{ns // 10**9}.{ns % 10**9:09}"


class Text(Scenario):
    def test_calls_are_indented_with_their_values_and_durations(self):
        probes = ("-P", "order%call size", "-P", "price%call item $retval")
        self.record(*probes, "--", shop(), "order 2")
        lines = self.sonde("script").stdout.splitlines()
        shapes = [re.sub(r"^.*?\d\.\d{6}: .{8}  ", "", line) for line in lines]
        self.assertEqual(
            shapes, ["order(size=2) {", "  price(item=0) = -1", "  price(item=1) = 0", "} order"]
        )
        self.assertRegex(lines[-1], r"\d [num]?s  \} order")

    def test_a_call_that_never_returns_says_so(self):
        text = self.sonde("trace", "-P", "serve%call", shop(), "exit 3", status=3).stdout
        self.assertIn("serve() [unfinished]", text)

    def test_a_live_event_is_printed_while_the_program_waits(self):
        sonde = self.start_sonde("trace", "-P", "nap%call", shop())
        sonde.send("nap 60000\n")
        self.assertIn("nap() {", sonde.read_line())

    def test_samples_read_as_those_of_perf_script(self):
        self.record("-e", "cpu-clock", "-g", "--", shop(), "spin 50")
        samples = self.sonde("trace").stdout.split("\n\n")[:-1]
        self.assertEqual(len(samples), self.report().summary["events"])
        for sample in samples:
            header, *frames = sample.split("\n")
            self.assertRegex(header, r"^\S+ +\d+ \[\d{3}\] \d+\.\d{6}: +\d+ cpu-clock\S*: $")
            for frame in frames:
                self.assertRegex(frame, r"^\t *[0-9a-f]+ .+ \(\S+\)$")


class Filters(Scenario):
    def setUp(self):
        self.record(*CALLS, "--", shop(), "order 50", "clerk 40", "nap 3", "fib 8")
        self.whole = self.trace()

    def test_by_thread(self):
        tid = next(event["tid"] for event in self.whole.events if event["tid"] != event["pid"])
        self.assertEqual(self.trace("--tid", tid).events, self.whole.where(tid=tid))

    def assert_keeps(self, options, wanted):
        kept = {
            id(e) for call in self.whole.calls() if wanted(call) for e in (call.enter, call.exit)
        }
        self.assertTrue(0 < len(kept) < len(self.whole.events))
        self.assertEqual(
            self.trace(*options).events, [e for e in self.whole.events if id(e) in kept]
        )

    def test_by_depth(self):
        self.assert_keeps(("--depth", 2), lambda call: call.depth < 2)

    def test_by_duration(self):
        least = sorted(call.exit["duration"] for call in self.whole.calls())[-20]
        self.assert_keeps(("--min-duration", least), lambda call: call.exit["duration"] >= least)
        self.assert_keeps(("--min-duration", "3ms"), lambda call: call.exit["duration"] >= 3e6)

    def test_by_time_with_the_depths_of_the_whole(self):
        first, last = self.whole.events[30]["time"], self.whole.events[-30]["time"]
        self.assertEqual(
            self.trace("--time", f"{seconds(first)},{seconds(last)}").events,
            [event for event in self.whole.events if first <= event["time"] <= last],
        )


class Pipes(Scenario):
    def test_a_reader_that_has_seen_enough_is_no_failure(self):
        self.record("-P", "price%call", shop(), "order 100000")
        result = self.execute("bash", "-o", "pipefail", "-c", "sonde trace | head -n 1")
        self.assertEqual((result.stdout.count("\n"), result.stderr), (1, ""))

    def test_a_full_output_is_a_failure(self):
        self.record("-P", "price", shop(), "order 1")
        for command in ("trace", "report"):
            self.assertIn("No space", self.sonde(command, "-o", "/dev/full", status=1).stderr)
