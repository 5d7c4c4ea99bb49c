"""`sonde stat`: its rows, its groupings and its other forms."""

import csv
import math
import signal
from collections import Counter

from harness import Scenario, for_each, wait_until
from shop import CALLS, fib_calls, shop


class Rows(Scenario):
    def test_the_table_goes_to_stderr_and_the_status_is_the_commands(self):
        result = self.sonde("stat", "-P", "price", shop(), "order 1234", "exit 7", status=7)
        self.assertEqual(result.stdout, "done order\n")
        self.assertRegex(result.stderr, r"1,234 +price\n")
        self.assertNotIn("\033", result.stderr)

    def test_rows_come_largest_first_and_those_of_zero_only_on_request(self):
        run = ("-P", "order", "-P", "na*", "-P", "price", "--", shop(), "order 5")
        self.assertEqual([r["symbol"] for r in self.stat(*run).rows], ["price", "order"])
        self.assertEqual([r["count"] for r in self.stat("--all", *run).rows], [5, 1, 0])

    def test_calls_state_the_cost_of_their_probes(self):
        result = self.sonde("stat", "-P", "fib%call", shop(), "fib 5")
        self.assertRegex(result.stderr, r"cost, measured at [\d.]+ ns a call")

    def test_times_are_those_of_the_recorded_calls(self):
        self.record(*CALLS, "--", shop(), "fib 12", "order 300", "nap 2", "clerk 200")
        calls = self.trace().calls()
        inner = Counter()
        for call in calls:
            inner[call.parent] += call.exit["duration"]
        table = self.report()
        self.assertEqual(table.row(symbol="fib")["count"], fib_calls(12))
        for row in table.rows:
            own = [call for call in calls if call.symbol == row["symbol"]]
            times = sorted(call.exit["duration"] for call in own)
            outermost = [c for c in own if all(up.symbol != c.symbol for up in c.callers())]
            self.assertEqual(row["total_ns"], sum(c.exit["duration"] for c in outermost))
            self.assertEqual(row["self_ns"], sum(times) - sum(inner[call] for call in own))
            self.assertEqual((row["min_ns"], row["max_ns"]), (times[0], times[-1]))
            for percent in (50, 99):
                truth = times[math.ceil(len(times) * percent / 100) - 1]
                self.assertAlmostEqual(row[f"p{percent}_ns"], truth, delta=truth * 0.05)


class Grouping(Scenario):
    def test_by_an_argument(self):
        table = self.stat("-P", "price item", "--by", "item", shop(), "order 3", "order 2")
        self.assertEqual({r["key"]["item"]: r["count"] for r in table.rows}, {0: 2, 1: 2, 2: 1})

    def test_calls_by_their_result_with_a_sum_of_an_argument(self):
        probe = "price%call item $retval"
        table = self.stat("-P", probe, "--by", "$retval", "--sum", "item", shop(), "order 30")
        self.assertEqual(
            {row["key"]["$retval"]: (row["count"], row["sum"]["item"]) for row in table.rows},
            {rest - 1: (10, sum(range(rest, 30, 3))) for rest in range(3)},
        )

    def test_a_histogram_holds_each_value_in_its_bucket(self):
        run = ("-P", "price item", "--hist", "item", "--", shop(), "order 1000")
        bars = self.stat(*run).row(symbol="price")["hist"]
        self.assertEqual(sum(bar["count"] for bar in bars), 1000)
        for bar in bars:
            self.assertEqual(bar["count"], len(range(bar["low"], min(bar["high"], 1000))))
        self.assertRegex(self.sonde("stat", *run).stderr, r"\[ *256, +512\) +256 +█")

    def test_by_the_name_that_a_thread_ends_with(self):
        run = (shop(), "order 1", "clerk 2", "clerk 4")
        table = self.stat("-P", "price", "--by", "comm", *run)
        self.assertEqual([(r["key"], r["count"]) for r in table.rows][0], ({"comm": "clerk"}, 6))
        table = self.stat("-P", "price", "-P", "order", "--by", "tid,pid", *run)
        self.assertEqual(sorted(r["count"] for r in table.where(symbol="price")), [1, 2, 4])

    def test_by_stack(self):
        table = self.stat("-P", "price", "--by", "stack", shop(), "order 5", "clerk 2")
        self.assertEqual(
            [([f["symbol"] for f in row["key"]["stack"][:3]], row["count"]) for row in table.rows],
            [(["price", "order", "serve"], 5), (["price", "order", "clerk"], 2)],
        )

    def test_per_joins_the_functions_of_a_probe(self):
        table = self.stat("-P", "[op]r???", "--per", "object", shop(), "order 5")
        self.assertEqual(
            [(r["key"], r["count"]) for r in table.rows], [({"object": str(shop())}, 6)]
        )


class Forms(Scenario):
    def test_separated_fields(self):
        self.sonde("stat", "-x,", "-o", "out", "-e", "task-clock", "-P", "price", shop(), "order 9")
        clock, price = csv.reader((self.folder / "out").read_text().splitlines())
        self.assertEqual((clock[1], clock[2].split(":")[0]), ("msec", "task-clock"))
        self.assertEqual(price[:3], ["9", "", "price"])

    @for_each(["price", "price%call"])
    def test_intervals_add_up_to_the_whole(self, probe):
        table = self.stat("-I", "50", "-P", probe, shop(), "order 10", "nap 300", "order 20")
        self.assertEqual(table.counts(), {"price": 30})
        self.assertLessEqual(table.rows[0]["count"], 10)
        self.assertLess(table.rows[0]["interval_end_ns"], table.rows[-1]["interval_end_ns"])

    def test_repeats_give_the_mean_and_the_deviation(self):
        script = f'echo >> runs; exec {shop()} "order $(($(wc -l < runs) * 10))"'
        table = self.stat("-r", "3", "-P", f"{shop().name}!price", "sh", "-c", script)
        row = table.row(symbol="price")
        self.assertEqual((row["count"], row["stddev"], table.summary["runs"]), (20, 10, 3))


class Endings(Scenario):
    @for_each({"SIGINT": signal.SIGINT, "SIGTERM": signal.SIGTERM, "SIGHUP": signal.SIGHUP})
    def test_a_signal_to_sonde_gives_the_table_and_leaves_the_program_running(self, number):
        sonde = self.start_sonde("stat", "-o", "out", "-P", "price", "--", shop())
        sonde.send("order 42\n")
        sonde.read_line()
        sonde.signal(number)
        wait_until(lambda: sonde.popen.poll() is not None, "sonde ends")
        self.assertRegex((self.folder / "out").read_text(), r"42 +price")
        self.assertEqual(sonde.finish(stdin="order 1\n").stdout, "done order\n")

    def test_the_command_inherits_what_was_ignored_and_blocked(self):
        def alter_signals():
            for number in (signal.SIGINT, signal.SIGCHLD, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        options = {"preexec_fn": alter_signals}
        command = ("grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status")
        plain = self.execute(*command, **options).stdout
        for source in (("-e", "task-clock"), ("-P", "libc!exit")):
            self.assertEqual(self.sonde("stat", *source, *command, **options).stdout, plain)
