"""Stacks and the heap in a running process, and the heap when things get hard."""

import signal

from harness import build, for_each, scaled, timeout, wait_until
from subject import Attaching, footprint, status_of

# More than the largest ring holds.
MANY = 300_000


def callers(stack):
    return [frame["symbol"] for frame in stack]


def churned(table):
    rows = [row for row in table.where(event="heap") if callers(row["stack"])[:1] == ["churn"]]
    return [(row["count"], row["bytes"], row["leaked_count"]) for row in rows]


class Again(Attaching):
    @timeout(scaled(120, 1800))
    @for_each(["-p", "-t"])
    def test_each_is_exact_and_the_process_does_not_grow(self, target):
        subject = self.start_subject("malloc", threads=2, wrapper=["nice", "-n", "19"])
        footprints = []
        for _ in range(scaled(4, 100)):
            with self.counting("-g", "-P", "work", "--by", "stack", target, subject.pid) as outcome:
                self.work(subject, 500)
            row = outcome.table.row(count=500)
            self.assertEqual(callers(row["key"]["stack"])[:2], ["work", "main"])
            self.assertEqual(callers(row["key"]["stack"])[-1], "_start")
            with self.counting("-e", "heap", target, subject.pid) as outcome:
                self.churn(subject, 700)
            self.assertEqual(churned(outcome.table), [(700, 700 * 24, 0)])
            self.assertEqual(outcome.table.of_type("heap_error"), [])
            if target == "-t":
                self.assertEqual(outcome.table.summary["heap"]["allocations"], 700)
            footprints.append(footprint(subject.pid))
        for first, later in zip(footprints[1], map(max, zip(*footprints[1:]))):
            self.assertLessEqual(later, first, footprints)
        self.assert_unharmed(subject)

    def test_lines_with_values(self):
        subject = self.start_subject()
        run = self.attach("record", "-P", "work:3 value if value > 8", "-p", subject.pid)
        self.work(subject, 10)
        run.finish()
        self.assertEqual([event["fields"]["value"] for event in self.trace().events], [10, 9])
        self.assert_unharmed(subject)


class Heap(Attaching):
    def test_with_lossy_and_sonde_paused_recorded_plus_lost_is_the_total(self):
        subject = self.start_subject()
        run = self.attach("record", "-e", "heap", "--lossy", "-p", subject.pid)
        self.work(subject, 0)  # by now sonde has let it go on
        run.signal(signal.SIGSTOP)
        wait_until(lambda: status_of(run.pid, "State") == "T", "sonde stops")
        self.churn(subject, MANY)
        run.signal(signal.SIGCONT)
        self.work(subject, 1)
        run.finish()
        table = self.report()
        self.assertGreater(table.summary["lost"], 0)
        recorded = self.report("--by", "op").counts("event")["heap"]
        self.assertEqual(recorded + table.summary["lost"], 2 * MANY)
        self.assertEqual(table.of_type("heap_error"), [])
        self.assertIn("lost", self.sonde("report").stdout.lower())

    def test_stacks_are_right_after_a_gap(self):
        subject = self.start_subject()
        run = self.attach("record", "-g", "-P", "work", "-e", "heap", "--lossy", "-p", subject.pid)
        self.work(subject, 0)  # by now sonde has let it go on
        run.signal(signal.SIGSTOP)
        wait_until(lambda: status_of(run.pid, "State") == "T", "sonde stops")
        self.churn(subject, MANY)
        self.work(subject, 1)
        run.signal(signal.SIGCONT)

        def work_is_recorded():
            self.work(subject, 1)
            return self.report().counts("event")["work"]

        wait_until(work_is_recorded, "the ring has room again")
        self.churn(subject, 10)
        run.finish()
        rows = self.report("--by", "stack").rows
        stacks = {(row["event"], *callers(row["key"]["stack"])[:2]) for row in rows}
        self.assertEqual(stacks, {("work", "work", "main"), ("heap", "churn", "main")})

    @for_each(["no_new_memory_files", "only_write_and_exit", "strict_seccomp"])
    def test_under_a_seccomp_filter(self, way):
        rounds = 1000 if way == "strict_seccomp" else MANY
        table = self.stat("-e", "heap", "--", build("lifecycle/confined.c"), way, rounds, "heap")
        rows = [row for row in table.where(event="heap") if "work_all" in callers(row["stack"])]
        self.assertEqual([(row["count"], row["leaked_count"]) for row in rows], [(rounds, 0)])
        self.assertEqual((table.result.stdout, table.summary["lost"]), ("done\n", 0))

    def test_a_program_that_sonde_started_outlives_it(self):
        run = self.start_sonde("record", "-e", "heap", "--", build("attach/subject.c"), "malloc", 2)
        self.assertEqual(run.read_line(), "ready")
        run.signal(signal.SIGKILL)
        run.popen.wait()
        self.churn(run, MANY)
        self.assertEqual(run.finish(status=None).stderr, "")
