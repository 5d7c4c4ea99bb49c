"""More events than the rings hold, and more points than memory would at a page each."""

import re
import signal

from harness import Scenario, build, build_many_functions, for_each, scaled, sonde_path, timeout


class PausedController(Scenario):
    def record_while_paused(self, calls, *options):
        command = [build("attach/subject.c"), "spin", 0]
        run = self.start_sonde("record", *options, "-P", "work%call", "--", *command)
        self.assertEqual(run.read_line(), "ready")
        run.signal(signal.SIGSTOP)
        run.send(f"{calls}\n")
        return run

    @timeout(200)
    def test_recorded_and_lost_add_up(self):
        run = self.record_while_paused(50_000_000, "--lossy")
        self.assertEqual(run.read_line(), "done")
        run.signal(signal.SIGCONT)
        self.assertRegex(run.finish().stderr, "lost")
        summary = self.report().summary
        self.assertGreater(summary["lost"], 0)
        self.assertEqual(summary["events"] + summary["lost"], 100_000_000)

    @timeout(200)
    def test_by_default_the_program_waits_and_nothing_is_lost(self):
        calls = scaled(5_000_000, 50_000_000)
        run = self.record_while_paused(calls)
        with self.assertRaisesRegex(AssertionError, "no line"):
            run.read_line(seconds=1)
        run.signal(signal.SIGCONT)
        run.finish()
        summary = self.report().summary
        self.assertGreater(summary["waited_ns"], 0)
        self.assertRegex(self.sonde("report").stdout, "Threads waited .* for sonde")
        self.assertEqual((summary["events"], summary["lost"]), (2 * calls, 0))


class LargeRecording(Scenario):
    @timeout(scaled(120, 1200))
    def test_is_read_in_less_memory_than_its_events_take(self):
        rounds = scaled(2_000_000, 50_000_000)
        self.record("-P", "*er%call", "--", build("control/nested.c"), rounds)
        limit = 48 << 20  # four bytes an event; at full length, less than the file
        for form in ([], ["--tree"]):
            report = [sonde_path(), "report", *form]
            self.assertIn(
                f"{2 * rounds:,}", self.execute("prlimit", f"--data={limit}", *report).stdout
            )


class SlowReader(Scenario):
    @for_each({"plain": "", "with values": " %di"})
    def test_no_call_spans_a_gap(self, values):
        command = [build("lifecycle/families.c"), 15_000]
        probes = ["-P", f"*_parent%call{values}", "-P", f"*_child%call{values}"]
        self.sonde("trace", "--json", "--lossy", "-o", "events", *probes, "--", *command)
        parent, pairs = None, set()
        events = (self.folder / "events").read_text()
        for kind, family, role in re.findall(r'"kind":"(\w+)","event":"(\w+)_(\w+)', events):
            if role == "parent":
                parent = family if kind == "enter" else None
            elif parent:
                pairs.add((parent, family))
        self.assertEqual(pairs, {("red", "red"), ("blue", "blue")})


class ManyPoints(Scenario):
    @timeout(scaled(200, 1200))
    def test_threads_and_a_fork_pay_only_for_what_they_touch(self):
        points = scaled(500_000, 10_000_000)
        program = build_many_functions(points, self.folder)
        resident = {}
        for threads in (1, 100):
            table = self.stat("-P", "f[0-9]*", "--", program, 1000, threads)
            self.assertEqual(table.summary["armed"], points)
            self.assertEqual(table.counts(), {f"f{i}": threads + 1 for i in range(1000)})
            resident[threads] = int(re.search(r"resident=(\d+)", table.result.stderr)[1]) * 1024
        # A thread that paid for every point's counter would take at least four bytes a point.
        self.assertLess((resident[100] - resident[1]) / 99, points)
