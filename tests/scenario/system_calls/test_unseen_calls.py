"""What sonde has not seen does not make the rest wrong."""

import signal

from attach.subject import status_of
from harness import Trace, build, wait_until

from system_calls.strace import BesideStrace

OUT_OF_DATE = "path may be out of date"


def program():
    return build("system_calls/reopen.c")


class UnseenCalls(BesideStrace):
    def start_job(self, *arguments):
        job = self.start(program(), *arguments)
        self.assertEqual(job.read_line(), "ready")
        return job

    def order(self, job, letters):
        for letter in letters:
            job.send(letter + "\n")
            self.assertEqual(job.read_line(), "done")

    def test_no_path_or_hold_outlasts_lost_records(self):
        job = self.start_job()
        output = self.folder / "trace.json"
        events = "-e", "syscalls/getppid,pread64/", "-e", "locks"
        run = self.attach("trace", "--json", "-o", output, "--lossy", *events, "-p", job.pid)
        self.order(job, "lr")
        run.signal(signal.SIGSTOP)
        wait_until(lambda: status_of(run.pid, "State") == "T", "sonde stops")
        self.order(job, "f")
        run.signal(signal.SIGCONT)

        def has_read_again():
            self.order(job, "r")
            return b'"count":1,"offset":0' in output.read_bytes().rpartition(b"getppid")[2]

        wait_until(lambda: b"getppid" in output.read_bytes(), "sonde reads the flood")
        wait_until(has_read_again, "the ring has room again")
        self.order(job, "ru")
        result = run.finish()
        lines = [line for line in output.read_text().splitlines() if "getppid" not in line]
        trace = Trace("\n".join(lines), result)
        self.assertGreater(trace.summary["lost"], 0)
        reads = {(read["ret"], read.get("fd_path")) for read in self.exits(trace, "pread64")}
        self.assertEqual(reads, {(0, "/dev/null"), (1, None)})
        holds = [event["fields"] for event in trace.where(event="locks")]
        self.assertEqual([hold["hold_ns"] for hold in holds if hold["lock"] == "held"], [0])

    def test_a_thread_that_is_not_inherited(self):
        for flags, lines, warns in (
            (["--no-inherit"], "t\n", True),
            (["--no-inherit"], "r\n", False),
            ([], "t\n", False),
        ):
            trace = self.traced(program(), flags=flags, stdin=lines)
            self.assertEqual(OUT_OF_DATE in trace.result.stderr, warns)

    def test_one_thread_of_several(self):
        for arguments, warns in ((["idle"], True), ([], False)):
            job = self.start_job(*arguments)
            run = self.attach("trace", "-o", "trace.txt", "-e", "syscalls", "-t", job.pid)
            self.order(job, "r")
            self.assertEqual(OUT_OF_DATE in run.finish().stderr, warns)
            text = (self.folder / "trace.txt").read_text()
            self.assertEqual(text.count("[began earlier]"), 1)
