"""What may befall a thread before it has a block, or while it has hits in its table."""

import re
import signal

from harness import Scenario, build, for_each, wait_until

PROBES = {"timed": "pay%call", "with_values": "pay amount"}


def mishaps():
    return build("folding/mishaps.c", flags=["-pthread"])


class Claims(Scenario):
    @for_each(PROBES)
    def test_each_of_many_threads_that_start_at_once_gets_a_block_of_its_own(self, probe):
        table = self.stat("-P", probe, "--by", "tid", "--", mishaps(), "threads")
        told = re.findall(r"thread (\d+) (\d+)", table.result.stderr)
        self.assertEqual(len(told), 99)
        self.assertEqual(
            {row["key"]["tid"]: row["count"] for row in table.rows},
            {int(tid): int(count) for tid, count in told},
        )

    @for_each(["filter", "unseen-filter"])
    def test_a_claim_makes_no_system_call_that_a_filter_could_forbid(self, mode):
        table = self.stat("-P", "pay%call", "--by", "tid", "--", mishaps(), mode)
        self.assertEqual(sorted(row["count"] for row in table.rows), [1, 2, 3, 4, 5])

    def test_a_filter_that_came_before_the_claim_is_still_known(self):
        trace = self.trace("-P", "pay name=$comm", "--", mishaps(), "filter")
        self.assertEqual([each["fields"]["name"] for each in trace.events], ["mishaps"] * 15)

    @for_each(PROBES)
    def test_an_untraced_child_that_claims_first_shares_with_its_parent(self, probe):
        table = self.stat("-P", probe, "--by", "tid", "--", mishaps(), "untraced-first")
        self.assertEqual([row["count"] for row in table.rows], [6])

    def test_an_untraced_child_is_not_harmed_once_its_parent_has_ended(self):
        result = self.record("-P", "pay%call", "--", mishaps(), "untraced-orphan")
        self.assertEqual(result.stdout, "1\n")


class Tables(Scenario):
    @for_each({"table": [], "callers": ["--callers"]})
    def test_timing_calls_does_not_harm_a_child_that_shares_the_block(self, options):
        probes = ["-P", "pay%call", "-P", "order%call"]
        result = self.sonde("stat", *probes, *options, "--", mishaps(), "untraced")
        self.assertEqual(result.stdout, "1000000\n")

    def test_faults_in_unwinding_different_hits_lose_none(self):
        table = self.stat("-P", "pay", "--by", "stack", "--", mishaps(), "unmap")
        self.assertEqual(table.counts(), {"pay": int(table.result.stdout)})

    def test_under_a_limit_on_addresses_timing_calls_takes_no_more_than_recording_them(self):
        command = ["--", "prlimit", "--as=4000000000", "grep", "VmSize", "/proc/self/status"]
        probe = ["-P", "libc!write%call"]
        sizes = [
            int(run.stdout.split()[1])
            for run in (self.sonde("stat", *probe, *command), self.record(*probe, *command))
        ]
        counters_kib = 9 * 300
        self.assertLessEqual(sizes[0], sizes[1] + counters_kib)

    def test_intervals_that_sonde_missed_are_warned_of(self):
        output = self.folder / "rows"
        command = ["--", build("folding/storm.c", flags=["-pthread"]), "wait", 100_000]
        run = self.start_sonde("stat", "-I", 20, "-o", output, "-P", "pay%call", *command)

        def intervals():
            return output.read_text().count("From") if output.exists() else 0

        self.assertEqual(run.read_line(), "ready")
        wait_until(intervals, "the first interval")
        run.signal(signal.SIGSTOP)
        run.send("go\n")
        self.assertEqual(run.read_line(), "100000 100000")
        with self.assertRaisesRegex(AssertionError, "no line"):
            run.read_line(seconds=0.3)
        run.signal(signal.SIGCONT)
        self.assertIn("sonde was held up", run.finish().stderr + output.read_text())
