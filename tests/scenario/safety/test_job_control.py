"""The terminal's signals reach sonde and the program alike, as members of one process group."""

import os
import signal
from pathlib import Path

from exact import EVERYTHING, Exact
from harness import build, for_each, wait_until

PROBES = {"entries": "answer", "everything": EVERYTHING}


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "tT"


class JobControl(Exact):
    def start_echo(self, probe, *arguments):
        """Starts the program under sonde, and has it answer once."""
        run = self.start_sonde("record", "-P", probe, "--", build("lifecycle/echo.c"), *arguments)
        pid = int(run.read_line())
        self.assert_answers(run, 1)
        return run, pid

    def assert_answers(self, run, number):
        run.send("\n")
        self.assertEqual(run.read_line(), str(number))

    def assert_recorded(self, answers):
        table = self.report()
        self.assertEqual((table.counts()["answer"], table.summary["complete"]), (answers, True))

    def assert_job_stops(self, run):
        """As a shell sees it."""
        _, status = os.waitpid(run.pid, os.WUNTRACED)
        self.assertTrue(os.WIFSTOPPED(status))

    @for_each(PROBES)
    def test_ctrl_c_ends_the_program_and_keeps_the_recording(self, probe):
        run, _ = self.start_echo(probe)
        os.killpg(run.pid, signal.SIGINT)
        self.assertEqual(run.popen.wait(), 128 + signal.SIGINT)
        self.assert_recorded(1)

    @for_each(PROBES)
    def test_ctrl_c_reaches_a_handler_once(self, probe):
        run, _ = self.start_echo(probe, "handle")
        os.killpg(run.pid, signal.SIGINT)
        run.popen.wait()
        self.assertEqual(run.finish(status=7).stdout, "tidy\n")
        self.assert_recorded(1)

    @for_each(PROBES)
    def test_ctrl_z_and_fg(self, probe):
        run, pid = self.start_echo(probe)
        for number in (2, 3):
            os.killpg(run.pid, signal.SIGTSTP)
            self.assert_job_stops(run)
            wait_until(lambda: is_stopped(pid), "the program stops")
            os.killpg(run.pid, signal.SIGCONT)
            self.assert_answers(run, number)
        run.finish()
        self.assert_recorded(3)

    def test_ctrl_z_lets_a_handler_tidy_up_before_the_job_stops(self):
        run, _ = self.start_echo("answer", "handle")
        os.killpg(run.pid, signal.SIGTSTP)
        self.assert_job_stops(run)
        self.assertEqual(run.read_line(seconds=5), "tidy")
        os.killpg(run.pid, signal.SIGCONT)
        self.assert_answers(run, 2)
        run.finish()
        self.assert_recorded(2)

    @for_each(PROBES)
    def test_the_program_alone_is_stopped_and_continued(self, probe):
        run, pid = self.start_echo(probe)
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(pid), "the program stops")
        run.send("\n")
        with self.assertRaisesRegex(AssertionError, "no line"):
            run.read_line(seconds=0.2)
        os.kill(pid, signal.SIGCONT)
        self.assertEqual(run.read_line(), "2")
        run.finish()
        self.assert_recorded(2)

    @for_each(PROBES)
    def test_the_program_meets_a_closed_pipe(self, probe):
        run, _ = self.start_echo(probe)
        run.popen.stdout.close()
        run.send("\n")
        self.assertEqual(run.popen.wait(), 128 + signal.SIGPIPE)
        self.assert_recorded(2)

    def test_sonde_meets_a_closed_pipe(self):
        script = f"{build('control/nested.c')} 3000000 >done"
        run = self.start_sonde("trace", "-P", "nested!*%call", "--", "sh", "-c", script)
        run.read_line()
        run.popen.stdout.close()
        run.popen.wait()
        self.assertEqual(
            wait_until((self.folder / "done").read_text, "it ends"), "3000000 rounds\n"
        )

    def test_an_ignored_signal_neither_ends_nor_prolongs_a_timed_wait(self):
        self.assert_counted([build("lifecycle/timed_wait.c")], {"wait_out": 1})

    def test_an_ignored_ctrl_z_does_not_end_a_wait(self):
        self.assert_counted([build("lifecycle/ignored_stop.c")], {"wait_out": 1})

    def test_an_ignored_signal_does_not_end_a_wait_on_a_socket(self):
        self.assert_counted([build("lifecycle/socket_waits.c")], {"start_child": 5})
