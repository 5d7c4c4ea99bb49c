"""The harness itself: a check that cannot fail would make every other test worthless."""

import json

from harness import COMPILERS, Result, Scenario, Trace, build, for_each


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
