"""System calls equal strace's in names, counts, order and results."""

import re
import shutil
import signal
from pathlib import Path

from harness import GCC, MUSL, PYTHON, STATIC, Trace, build, for_each, wait_until

from system_calls.strace import BesideStrace, calls_of

PYTHON_JOB = """
import json, os, socket, sys
def work():
    with open("data.json", "w") as file:
        json.dump(list(range(5000)), file)
    os.rename("data.json", "moved.json")
    a, b = socket.socketpair()
    a.send(b"x" * 100), b.recv(10), os.path.exists("/nowhere")
    a.close(), b.close(), os.unlink("moved.json")
    print("done", flush=True)
print("ready", flush=True)
for line in sys.stdin:
    work()
"""
NODE_JOB = """
const fs = require("fs"), line = Buffer.alloc(1);
fs.writeSync(1, "ready\\n");
while (fs.readSync(0, line)) {
    fs.writeFileSync("data.txt", "x".repeat(5000));
    fs.readFileSync("data.txt"), fs.existsSync("/nowhere"), fs.unlinkSync("data.txt");
    fs.writeSync(1, "done\\n");
}
"""
SHELL_JOB = "echo ready; while read line; do echo x > data.txt; test -e /nowhere; echo done; done"
# How often a runtime makes these depends on time, on its other threads and on where its memory is.
HOUSEKEEPING = set(
    "futex mmap munmap mprotect madvise brk sched_yield nanosleep rt_sigreturn rt_sigprocmask "
    "tgkill getpid clone epoll_pwait epoll_wait getrandom clock_gettime".split()
)


def musl_static():
    return [build("system_calls/errands.c", MUSL.plus("-static"))]


JOBS = {
    "sh": lambda: ["sh", "-c", SHELL_JOB],
    "python": lambda: [PYTHON, "-IB", "-c", PYTHON_JOB],
    "glibc": lambda: [build("system_calls/errands.c", GCC)],
    "static glibc": lambda: [build("system_calls/errands.c", STATIC)],
    "musl": lambda: [build("system_calls/errands.c", MUSL)],
    "static musl": musl_static,
    "go": lambda: [build("system_calls/errands.go")],
    "node": lambda: ["node", "-e", NODE_JOB],
}
WITH_RUNTIME = {"go", "node"}


def steady(calls, name):
    """Python needs its next arena sooner if one is not aligned, which is up to the kernel."""
    arenas = {"brk", "mmap", "munmap"} if name == "python" else ()
    left_out = HOUSEKEEPING if name in WITH_RUNTIME else arenas
    return [call for call in calls if call[0] not in left_out]


def is_reading(pid):
    return Path(f"/proc/{pid}/syscall").read_text().startswith("0 0x0 ")


class AgainstStrace(BesideStrace):
    @for_each(list(JOBS))
    def test_launched(self, name):
        command = JOBS[name]()
        expected = next(iter(self.strace(*command, stdin="\n\n").values()))
        trace = self.traced(*command, stdin="\n\n")
        found = next(iter(calls_of(trace).values()))
        self.assert_hooked(trace)
        self.assertGreater(len(steady(expected, name)), 20)
        if name == "node":  # it reads /proc/self/maps, which has sonde's mappings too
            expected, found = (calls[calls.index(("write", 6)) :] for calls in (expected, found))
        self.assertEqual(steady(found, name), steady(expected, name))

    def watch(self, name, begin, end):
        """Has a job do two rounds of work, between `begin(pid)` and `end` of what that returned."""
        job = self.start(*JOBS[name]())
        self.assertEqual(job.read_line(), "ready")
        wait_until(lambda: is_reading(job.pid), "the job waits")
        tracer = begin(job.pid)
        for _ in range(2):
            job.send("\n")
            self.assertEqual(job.read_line(), "done")
            wait_until(lambda: is_reading(job.pid), "the job waits")
        result = end(tracer)
        job.finish(stdin="\n")
        return job.pid, result

    def begin_strace(self, pid):
        tracer = self.start("strace", "-f", "-o", "strace.txt", "-p", pid)
        log = self.folder / "strace.txt"
        wait_until(lambda: log.exists() and f"{pid} " in log.read_text(), "strace has attached")
        return tracer

    def end_strace(self, tracer):
        def has_last_call():
            text = (self.folder / "strace.txt").read_text()
            return re.search(r"read\(0, ", text.rpartition('"done')[2])

        wait_until(has_last_call, "strace has seen the job wait")
        tracer.signal(signal.SIGINT)
        tracer.finish(None)

    @for_each(list(JOBS))
    def test_attached(self, name):
        pid, _ = self.watch(name, self.begin_strace, self.end_strace)
        expected = self.read_strace()[pid]
        arguments = ["trace", "--json", "-o", "trace.json", "-e", "syscalls", "-p"]
        pid, result = self.watch(
            name, lambda pid: self.attach(*arguments, pid), lambda r: r.finish()
        )
        trace = Trace((self.folder / "trace.json").read_text(), result)
        self.assert_hooked(trace)
        found = calls_of(trace)[pid]
        self.assertEqual(found[-1], ("read", None))
        self.assertEqual(steady(found, name)[:-1], steady(expected, name)[:-1])
        first = trace.where(tid=pid)[0]
        self.assertEqual((first["symbol"], first["began_earlier"]), ("read", True))

    def test_a_pipeline(self):
        """The shell's own calls depend on when its children end, so only their names compare."""
        (self.folder / "words").write_text("pear\napple\nfig\n" * 20)
        command = ["sh", "-c", "cat words /nowhere 2>/dev/null | sort --parallel=1 | wc -l"]
        trace = self.traced(*command)
        self.assert_hooked(trace)
        shell, *found = calls_of(trace).values()
        its_shell, *expected = self.strace(*command).values()
        self.assertEqual(len(found), 3)
        self.assertEqual(sorted(found, key=len), sorted(expected, key=len))
        self.assertEqual({call[0] for call in shell}, {call[0] for call in its_shell})

    @for_each({"musl": musl_static, "go": JOBS["go"]})
    def test_stripped(self, command):
        program = shutil.copy(command()[0], self.folder)
        self.execute("strip", "-o", "stripped", program)
        expected = next(iter(self.strace("./stripped", stdin="\n").values()))
        trace = self.traced("./stripped", stdin="\n")
        self.assert_hooked(trace)
        found = next(iter(calls_of(trace).values()))
        self.assertEqual(steady(found, "go"), steady(expected, "go"))
