"""Attaching to a running process, whatever it is doing, and leaving it as it was."""

import os
import random
import signal
import time
from pathlib import Path

from harness import (
    ROOT_USER,
    USER_NAMESPACES,
    Table,
    build,
    for_each,
    needs,
    scaled,
    timeout,
    wait_until,
)
from subject import EVERYTHING, UNTIL_STDIN_ENDS, Attaching, changed_files, footprint, status_of


class Attach(Attaching):
    @for_each(["work", "work%return", "work%call", EVERYTHING])
    def test_counts_exactly_and_restores_the_code(self, probe):
        subject = self.start_subject()
        self.work(subject, 55)
        with self.counting("-P", probe, "-p", subject.pid) as outcome:
            self.work(subject, 100_000)
            self.assertIn("subject", changed_files(subject.pid))
        self.assertEqual(outcome.table.counts()["work"], 100_000)
        self.assert_unharmed(subject)

    @for_each("epoll_wait nanosleep malloc dlopen handler avx fork spawn vdso".split())
    def test_during(self, activity):
        subject = self.start_subject(activity, threads=2)
        for _ in range(scaled(2, 50)):
            self.assert_counts_work(subject, "*%call")
            self.assert_counts_work(subject, EVERYTHING)
        self.assert_unharmed(subject)

    @for_each("near far below_a_guard_page in_another_mapping on_another_stack".split())
    def test_during_a_handler_that_returns_to_where_a_jump_is_by_then_from(self, place):
        subject = self.start(build(["x86_64/in_handler.c", "x86_64/faults.S"]), place)
        self.assertEqual(subject.read_line(), "ready")
        with self.counting("-P", "divide", "-p", subject.pid) as outcome:
            self.work(subject, 1)
        self.assertEqual(outcome.table.counts(), {"divide": 1})
        subject.finish()

    def test_writes_no_jump_while_a_stack_cannot_be_searched(self):
        subject = self.start(build("x86_64/without_stack.c"))
        self.assertEqual(subject.read_line(), "ready")
        with self.counting("-P", "work", "-p", subject.pid) as outcome:
            self.assertEqual(changed_files(subject.pid), set())
        self.assertIn("stack cannot be searched", str(outcome.table.skipped))
        subject.finish()

    def test_leaves_during_a_fault_in_a_displaced_instruction(self):
        subject = self.start(build(["x86_64/keeps_faulting.c", "x86_64/faults.S"]))
        self.assertEqual(subject.read_line(), "ready")
        for _ in range(scaled(10, 300)):
            with self.counting("-P", "load_first", "-p", subject.pid):
                subject.send("\n")
                self.assertEqual(subject.read_line(), "faulting")
            subject.send("\n")
            self.assertEqual(subject.read_line(), "ready")
        subject.finish()

    def test_during_a_restartable_sequence(self):
        subject = self.start(build("x86_64/in_sequence.c"))
        self.assertEqual(subject.read_line(), "ready")
        for _ in range(3):
            self.attach("stat", "-P", "work", "-p", subject.pid).finish()
        subject.finish()

    @timeout(scaled(100, 1000))
    def test_during_an_exec(self):
        subject = self.start(build("attach/execs.c"), 20_000)
        for _ in range(scaled(15, 500)):
            arguments = ["-P", "execs!idle", "-p", subject.pid, "--duration", 0.02]
            result = self.sonde("stat", *arguments, status=None)
            self.assertNotIn("would not stop", result.stderr)
            if result.status:
                self.assertIn("another program", result.expect(1).stderr)
        subject.finish()

    def test_a_stopped_process_stays_stopped(self):
        subject = self.start_subject("nanosleep", threads=2)
        subject.signal(signal.SIGSTOP)
        wait_until(lambda: status_of(subject.pid, "State") == "T", "it stops")
        subject.send("10\n")
        with self.counting("-P", "work", "-p", subject.pid) as outcome:
            pass
        self.assertEqual(outcome.table.row()["count"], 0)
        wait_until(lambda: status_of(subject.pid, "State") == "T", "it is stopped as before")
        with self.counting("-P", "work", "-p", subject.pid) as outcome:
            subject.signal(signal.SIGCONT)
            self.assertEqual(subject.read_line(), "done")
        self.assertEqual(outcome.table.counts(), {"work": 10})
        self.assert_unharmed(subject)

    @timeout(scaled(200, 3600))
    def test_again_and_again_under_sixteen_spinning_threads(self):
        subject = self.start_subject("spin", threads=16, wrapper=["nice", "-n", "19"])
        sizes = []
        for round in range(scaled(12, 1000)):
            self.assert_counts_work(subject, "work", ["spun", "spun%call"][round % 2])
            sizes.append(int(status_of(subject.pid, "VmSize")))
        self.assertLessEqual(max(sizes[4:]), max(sizes[:4]), "the process grows")
        self.assert_unharmed(subject)

    def test_again_though_a_dead_signal_frame_points_at_an_old_stub(self):
        subject = self.start(build("x86_64/dead_frame.c"))
        self.assertEqual(subject.read_line(), "ready")
        with self.counting("-P", "work%call", "-p", subject.pid):
            self.assertEqual(subject.read_line(), "waiting")
        self.attach("stat", "-P", "work", "-p", subject.pid).finish()
        subject.finish()

    def test_again_to_another_sonde(self):
        subject = self.start_subject()
        with self.counting("-P", "work", "-p", subject.pid) as outcome:
            for _ in range(2):
                self.attach("record", "-P", "main", "-p", outcome.pid).finish()
            self.work(subject, 12)
        self.assertEqual(outcome.table.counts(), {"work": 12})

    @timeout(scaled(120, 1800))
    def test_go_with_preempted_goroutines(self):
        subject = self.start(build("attach/busy.go"))
        self.assertEqual(subject.read_line(), "ready")
        for _ in range(scaled(3, 100)):
            with self.counting("-P", "*%return", "-p", subject.pid) as outcome:
                self.work(subject, 1234)
            table = outcome.table
            self.assertEqual(table.counts()["main.work"], 1234)
            self.assertLess(table.summary["skipped"], table.summary["points"] / 10)
        self.assert_unharmed(subject)

    def test_again_under_a_small_limit_on_file_size(self):
        subject = self.start_subject(wrapper=["prlimit", "--fsize=4096"])
        footprints = set()
        for probe in ["work", "work%call"] * 2:
            command = ["stat", "--json", "-o", "-", "-P", probe, "-p", subject.pid]
            run = self.start("prlimit", "--fsize=4096", "sonde", *command, *UNTIL_STDIN_ENDS)
            self.assertEqual(run.read_line(), "armed")
            self.work(subject, 300_000)
            result = run.finish()
            self.assertEqual(Table(result.stdout, result).counts(), {"work": 300_000})
            footprints.add((probe, footprint(subject.pid)))
        self.assertEqual(len(footprints), 2, footprints)
        self.assert_unharmed(subject)

    def test_one_thread(self):
        subject = self.start_subject("spin", threads=1)
        with self.counting("-P", "work", "-P", "spun", "-t", subject.pid) as outcome:
            self.work(subject, 1_000_000)
        self.assertEqual(outcome.table.counts(), {"work": 1_000_000, "spun": 0})
        self.assert_unharmed(subject)

    def test_two_processes(self):
        subjects = [self.start_subject(), self.start_subject()]
        pids = ",".join(str(subject.pid) for subject in subjects)
        with self.counting("-P", "work", "--by", "pid", "-p", pids) as outcome:
            self.work(subjects[0], 30)
            self.work(subjects[1], 20)
        counts = [(row["key"]["pid"], row["count"]) for row in outcome.table.rows]
        self.assertEqual(counts, [(subjects[0].pid, 30), (subjects[1].pid, 20)])
        for subject in subjects:
            self.assert_unharmed(subject)

    @for_each({"ctrl-c": signal.SIGINT, "SIGTERM": signal.SIGTERM})
    def test_ends_on(self, number):
        subject = self.start_subject()
        run = self.start_sonde("record", "-P", "work%call", "-p", subject.pid)
        wait_until(lambda: "subject" in changed_files(subject.pid), "the probe is armed")
        self.work(subject, 77)
        run.signal(number)
        run.finish()
        self.assertEqual(self.report().counts(), {"work": 77})
        self.assert_unharmed(subject)

    def test_ends_with_the_process(self):
        subject = self.start_subject()
        run = self.start_sonde("record", "-P", EVERYTHING, "-p", subject.pid)
        wait_until(lambda: "subject" in changed_files(subject.pid), "the probes are armed")
        subject.finish(stdin="5\n")
        run.finish()
        self.assertEqual(sum(call.symbol == "work" for call in self.trace().calls()), 5)

    def start_leaderless(self):
        subject = self.start(build("attach/leaderless.c"), build("attach/subject.c"), "spin", 0)
        tid = int(subject.read_line())
        wait_until(lambda: status_of(subject.pid, "State") == "Z", "the main thread has ended")
        return subject, tid

    def test_ends_with_the_thread(self):
        subject, tid = self.start_leaderless()
        run = self.start_sonde("record", "-P", "work", "-t", tid)
        wait_until(lambda: "leaderless" in changed_files(tid), "the probe is armed")
        subject.send("\n")
        run.finish()
        self.assertEqual(self.report().row()["count"], 0)
        subject.finish(stdin="\n")

    def test_follows_the_exec_of_a_process_whose_main_thread_had_ended(self):
        subject, tid = self.start_leaderless()
        run = self.start_sonde("record", "-P", "*!work", "-p", subject.pid)
        wait_until(lambda: "leaderless" in changed_files(tid), "the probe is armed")
        subject.send("\n\n")
        self.assertEqual(subject.read_line(), "ready")
        subject.finish(stdin="20\n")
        run.finish()
        self.assertEqual(sorted(self.report().counts("object").values()), [1, 20])

    def test_a_command_ends_though_a_thread_that_is_not_followed_calls_exec(self):
        command = [build("attach/leaderless.c"), "/bin/false"]
        self.stat("--no-inherit", "-P", "work", "--", *command, stdin="\n\n", status=1)

    def test_into_other_mount_and_pid_namespaces(self):
        unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
        USER_NAMESPACES.require()
        (self.folder / "private").mkdir()
        script = 'mount -t tmpfs none private && cp "$0" private && exec private/subject "$@"'
        subject = self.start_subject("nanosleep", 1, wrapper=[*unshare, "sh", "-c", script])
        pid = int(Path(f"/proc/{subject.pid}/task/{subject.pid}/children").read_text())
        self.assert_counts_work(subject, "work%call", pid=pid)
        self.assert_unharmed(subject, pid)


class Refusals(Attaching):
    def assert_refused(self, pid, words):
        result = self.sonde("stat", "-P", "work", "-p", pid, "--duration", 0.1, status=1)
        self.assertRegex(result.stderr, words)

    def test_a_seccomp_filter_that_would_kill(self):
        subject = self.start_subject("seccomp", threads=1)
        self.assert_refused(subject.pid, "seccomp")
        self.assert_unharmed(subject)

    @needs(ROOT_USER)
    def test_another_users_process(self):
        subject = self.start_subject(privileged=True)
        self.assert_refused(subject.pid, r"(?s)(user|root).*sudo")
        self.assert_unharmed(subject)

    def test_a_process_that_is_already_traced(self):
        subject = self.start_subject()
        first = self.attach("record", "-P", "work", "-p", subject.pid)
        self.assert_refused(subject.pid, "already .*(traced|debugged)")
        self.work(subject, 9)
        first.finish()
        self.assertEqual(self.report().counts(), {"work": 9})
        self.assert_unharmed(subject)

    def test_a_process_that_has_ended(self):
        subject = self.start_subject()
        subject.signal(signal.SIGKILL)
        wait_until(lambda: status_of(subject.pid, "State") == "Z", "it is a zombie")
        self.assert_refused(subject.pid, f"{subject.pid}.*(exited|ended)")

    def test_a_process_that_ends_meanwhile(self):
        chance = random.Random(1)
        for _ in range(scaled(10, 300)):
            subject = self.start_subject("nanosleep", threads=3)
            run = self.start_sonde("stat", "-P", EVERYTHING, "-p", subject.pid)
            time.sleep(chance.uniform(0, 0.3) ** 2)
            subject.send("1\n")
            subject.popen.stdin.close()
            ended = os.waitid(os.P_PID, subject.pid, os.WEXITED | os.WNOWAIT)
            self.assertEqual((ended.si_code, ended.si_status), (os.CLD_EXITED, 0))
            result = run.finish(status=None)
            if result.status:
                self.assertRegex(result.expect(1).stderr, "exited|ended")
            subject.close()
