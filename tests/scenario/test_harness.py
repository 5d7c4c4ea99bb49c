"""The harness itself: a check that cannot fail would make every other test worthless."""

import json
import signal
import sys

from harness import COMPILERS, ROOT, Result, Scenario, Trace, build, for_each
from harness.places import BUILD, cache_folder


def trace_of(*steps):
    events = [
        {
            "type": "event",
            "time": time,
            "pid": 1,
            "tid": tid,
            "kind": kind,
            "event": name,
            "symbol": name,
        }
        for time, (tid, kind, name) in enumerate(steps)
    ]
    summary = {"type": "summary", "points": 0, "armed": 0, "skipped": 0}
    return Trace("\n".join(map(json.dumps, [*events, summary])), Result([], 0, b"", ""))


class Harness(Scenario):
    @for_each(COMPILERS)
    def test_programs_run_without_privileges(self, toolchain):
        self.assertNotEqual(int(self.execute(build("identity.c", toolchain)).stdout), 0)

    def test_an_unexpected_status_fails(self):
        with self.assertRaisesRegex(AssertionError, "status 137"):
            self.execute("sh", "-c", "kill -9 $$")

    def test_calls_nest_within_each_thread(self):
        trace = trace_of((1, "enter", "a"), (2, "enter", "b"), (1, "enter", "c"), (2, "exit", "b"))
        self.assertEqual(
            [(call.symbol, call.depth, bool(call.exit)) for call in trace.calls()],
            [("a", 0, False), ("b", 0, True), ("c", 1, False)],
        )

    def test_crossed_calls_fail(self):
        with self.assertRaisesRegex(AssertionError, "closes"):
            trace_of((1, "enter", "a"), (1, "enter", "b"), (1, "exit", "a")).calls()


class Runner(Scenario):
    def run_tests(self, *bodies, status, selectors=(), **options):
        """What the runner prints for a file that has one test with each body."""
        tests = [f"    def test_{n}(self): {body}\n" for n, body in enumerate(bodies)]
        path = self.folder / "test_sample.py"
        path.write_text(
            "import os\nfrom harness import *\nclass Sample(Scenario):\n" + "".join(tests)
        )
        command = [sys.executable, ROOT / "tests/scenario/run.py", path, *selectors]
        env = {"SONDE_BUILD": str(BUILD), "TMPDIR": str(cache_folder().parent)}
        result = self.execute(*command, status=status, env=env, privileged=True, **options)
        return result.stdout + result.stderr

    def test_a_skip_for_what_the_machine_lacks_is_accepted(self):
        output = self.run_tests("pass", "cpu_flag('abacus').require()", status=0)
        self.assertIn("this CPU has no abacus", output)
        self.assertIn("1 passed, 0 failed, 1 skipped", output)

    def test_any_other_skip_fails(self):
        output = self.run_tests("pass", "self.skipTest('no gdb')", status=1)
        self.assertIn("unexpected skip: no gdb", output)

    def test_a_run_of_nothing_but_skips_fails(self):
        self.assertIn("No test ran", self.run_tests("cpu_flag('abacus').require()", status=1))

    def test_a_test_that_ends_its_process_fails(self):
        self.assertIn("1 passed, 1 failed", self.run_tests("pass", "os._exit(0)", status=1))

    def test_a_selector_that_matches_nothing_fails(self):
        self.assertIn("'tset_1'", self.run_tests("pass", selectors=["test_0", "tset_1"], status=1))

    def test_programs_inherit_no_ignored_or_blocked_signal(self):
        def alter_signals():
            for number in (signal.SIGHUP, signal.SIGUSR2, signal.SIGCHLD, signal.SIGTTOU):
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        # Of the 16 digits of a mask, the last 7 are the first 28 signals.
        bodies = [
            f"self.execute('grep', '^{mask}:.*0000000$', '/proc/self/status')"
            for mask in ("SigIgn", "SigBlk")
        ]
        self.run_tests(*bodies, status=0, preexec_fn=alter_signals)
