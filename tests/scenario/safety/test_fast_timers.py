"""Under a timer whose period is shorter than a ptrace stop, the program gets its work done."""

import random
import re
import signal
import time

from harness import Scenario, build, for_each, scaled, timeout

ROUNDS = 20_000


def command(kind, rounds=ROUNDS, depth=0):
    return build("lifecycle/fast_timer.c"), kind, 25, rounds, depth


def ticks_of(result):
    return int(re.search(r"ticks=(\d+)", result.stderr)[1])


class FastTimers(Scenario):
    def assert_exact(self, table, rounds):
        counts = table.counts()
        self.assertEqual((counts["work"], counts["count_tick"]), (rounds, ticks_of(table.result)))
        self.assertEqual((table.summary["lost"], table.summary["complete"]), (0, True))

    @timeout(200)
    @for_each(
        {
            f"{name}_under_{kind}": (kind, probe)
            for kind in ("itimer", "posix", "nodefer", "ignored")
            for name, probe in (
                ("counts", "work"),
                ("calls", "work%call"),
                ("values", "work value"),
            )
        }
    )
    def test_the_work_ends_with_exact(self, case):
        kind, probe = case
        table = self.stat("-P", probe, "-P", "count_tick%call", "--", *command(kind))
        self.assert_exact(table, ROUNDS)

    @timeout(200)
    @for_each(["itimer", "posix", "ignored"])
    def test_a_hook_that_is_longer_than_the_period_gets_through_under(self, kind):
        """Unwinding so deep a stack takes many periods, each time that it starts afresh."""
        result = self.record("-g", "-P", "work", "--", *command(kind, rounds=50, depth=1500))
        table = self.report("--by", "stack")
        self.assertEqual(table.summary["lost"], 0, result.stderr)
        self.assertEqual(table.counts()["work"], 50)
        for row in table.rows:
            callers = [frame["symbol"] for frame in row["key"]["stack"]]
            self.assertEqual(callers[:1503], ["work", *["descend"] * 1501, "main"])

    @timeout(scaled(200, 1800))
    @for_each(["itimer", "posix", "ignored"])
    def test_the_program_outlives_sonde_under(self, kind):
        """It checks its own signal mask, and the timer's count, before it reports."""
        chance = random.Random(kind)
        for _ in range(scaled(3, 100)):
            script = 'echo ready; "$@" 2>&1; echo "status $?"'
            program = command(kind, rounds=200_000, depth=1500)
            run = self.start_sonde(
                "record", "-g", "-P", "fast_timer!work", "--", "sh", "-c", script, "sh", *program
            )
            self.assertEqual(run.read_line(), "ready")
            time.sleep(chance.uniform(0, 0.3))
            run.signal(signal.SIGKILL)
            self.assertRegex(run.read_line(100), r"^ticks=\d+$")
            self.assertEqual(run.read_line(), "status 0")
            run.close()
