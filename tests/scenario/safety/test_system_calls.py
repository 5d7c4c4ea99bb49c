"""A system call ends as it would have without sonde."""

import os
import signal
from pathlib import Path

from attach.subject import Attaching
from harness import USER_NAMESPACES, build, for_each, needs, sonde_path, wait_until

LARGE = 1 << 20
WHOLE = dict(write=LARGE, writev=LARGE, send=LARGE, sendmsg=LARGE)
WHOLE |= dict(recv=8, recvmsg=8, lowat=8, recvmmsg=2, io_uring=1)


def wait_until_asleep(pid):
    def sleeps():
        states = Path(f"/proc/{pid}/task").glob("*/stat")
        return all(path.read_text().rpartition(") ")[2][0] == "S" for path in states)

    wait_until(sleeps, "every thread sleeps")


def results(process, stdin=""):
    lines = process.finish(stdin=stdin).stdout.splitlines()
    return {name: int(result) for name, result in map(str.split, lines)}


class CutCalls(Attaching):
    def start_calls(self, *prefix):
        process = self.start(*prefix, build("lifecycle/cut_calls.c"))
        wait_until_asleep(pid := int(process.read_line()))
        return process, pid

    def test_attaching_and_leaving(self):
        process, pid = self.start_calls()
        for _ in range(3):
            result = self.sonde("stat", "-P", "libc!*%call", "-p", pid, "--duration", "0.01")
            self.assertNotIn("interrupted", result.stderr)
        self.assertEqual(results(process), WHOLE)

    def test_when_sonde_is_killed(self):
        process, pid = self.start_calls()
        run = self.attach("stat", "-P", "handle", "-p", pid)
        run.signal(signal.SIGKILL)
        run.finish(None)
        self.assertEqual(results(process), WHOLE)

    def test_ignored_signals(self):
        process, pid = self.start_calls(sonde_path(), "stat", "-P", "handle", "--")
        for _ in range(3):
            process.send("\n")
            process.read_line()
            wait_until_asleep(pid)
        self.assertEqual(results(process), WHOLE)

    @for_each(["attached", "left"])
    def test_a_handler_still_cuts_them(self, when):
        expected = results(self.start_calls()[0], "h\n")
        process, pid = self.start_calls()
        run = self.attach("stat", "-P", "handle", "-p", pid)
        if when == "left":
            run.finish()
        wait_until_asleep(pid)
        self.assertEqual(results(process, "h\n"), expected)

    @for_each(
        [
            "terminal",
            "pwritev2",
            "splice",
            "send_reset",
            "receive_reset",
            "half_close",
            "number_reused",
        ]
    )
    def test_the_rest_of(self, call):
        program = build("lifecycle/odd_calls.c", flags=["-pthread"])
        for attaches in (0, 2):
            process = self.start(program, call)
            process.read_line()
            for _ in range(attaches):
                wait_until_asleep(process.pid)
                self.stat("--strict", "-P", "handle", "-p", process.pid, "--duration", "0.01")
            wait_until_asleep(process.pid)
            process.finish()

    def test_a_thread_can_be_cancelled_afterwards(self):
        program = build("lifecycle/odd_calls.c", flags=["-pthread", "-fexceptions"])
        process = self.start(program, "cancel")
        process.read_line()
        wait_until_asleep(process.pid)
        table = self.stat("-P", "handle", "-p", process.pid, "--duration", "0.01")
        self.assertIn("could not finish it", table.summary["warnings"][0])
        wait_until_asleep(process.pid)
        process.finish()

    def test_a_copy_into_a_pipe_is_whole_when_that_is_full(self):
        program = build("lifecycle/odd_calls.c", flags=["-pthread"])
        self.stat("--strict", "-P", "main", "--", program, "sendfile")


class TimedWaits(Attaching):
    def test_a_sleep_under_an_unknown_filter_is_not_cut(self):
        self.stat("-P", "main", "--", build("lifecycle/filtered_sleep.c"))

    def test_they_end_though_ignored_signals_keep_coming(self):
        table = self.stat("-P", "run", "--", build("lifecycle/pestered_waits.c"), "signals")
        self.assertEqual(table.counts(), {"run": 4})

    def test_they_end_though_sonde_keeps_attaching(self):
        process = self.start(build("lifecycle/pestered_waits.c"))
        process.read_line()
        attach = ["stat", "-P", "run", "-p", process.pid, "--duration", "0.001"]
        wait_until(lambda: self.sonde(*attach, status=None).status, "the program has ended")
        process.finish()


class LockedMemory(Attaching):
    @for_each({"calls": ["-P", "work%call"], "counts": ["-P", "work"], "heap": ["-e", "heap"]})
    def test_mlockall_is_not_charged_for_sondes_memory(self, sources):
        limited = ["prlimit", "--memlock=6000000", build("lifecycle/locked.c")]
        self.execute(*limited)
        table = self.stat(*sources, "--", *limited)
        self.assertEqual((table.summary["lost"], table.summary["warnings"]), (0, []))

    @for_each(["undumpable", "no_longer_the_future"])
    def test_it_has_its_effect(self, way):
        self.execute(build("lifecycle/locked.c"), way)
        # Where its mappings cannot be listed, sonde's count against the limit.
        status = self.stat(
            "-P", "main", "--", build("lifecycle/locked.c"), way, status=None
        ).result.status
        self.assertIn(status, (0, 3) if way == "undumpable" else (0,))

    def test_it_still_fails_where_it_would_have(self):
        limited = ["prlimit", "--memlock=1000000", build("lifecycle/locked.c")]
        self.execute(*limited, status=3)
        self.stat("-P", "work%call", "--", *limited, status=3)


class Fibers(Attaching):
    def test_those_that_a_handler_has_switched_away_from(self):
        process = self.start(build("lifecycle/preempted.c"))
        process.read_line()
        for _ in range(10):
            self.sonde("stat", "-P", "triple", "-p", process.pid, "--duration", "0.03")
        os.kill(process.pid, signal.SIGTERM)
        process.finish(128 + signal.SIGTERM)


class SharedMemory(Attaching):
    @needs(USER_NAMESPACES)
    @for_each({"beside_sonde": [], "in_other_namespaces": ["unshare", "--user", "--ipc"]})
    def test_more_of_it_takes_no_descriptor_from_running_threads(self, wrapper):
        program = build("lifecycle/lowest_number.c", flags=["-pthread"])
        self.assertEqual(self.stat("-P", "work", "--", *wrapper, program).counts(), {"work": 600})

    def test_a_process_that_has_the_same_memory_lives(self):
        process = self.start(build("lifecycle/shared_memory.c"))
        child = int(process.read_line())
        asked = ["-P", "work", "--duration", "0.05", "-p"]
        self.assertEqual(self.stat(*asked, process.pid).counts()["work"], 0)
        self.assertGreater(self.stat(*asked, process.pid, "--descendants").counts()["work"], 0)
        self.assertGreater(self.stat(*asked, child).counts()["work"], 0)
        process.finish()
