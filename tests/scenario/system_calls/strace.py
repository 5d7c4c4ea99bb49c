"""The system calls of a program as strace sees them, and as sonde does, in one form."""

import re
from collections import defaultdict

from attach.subject import Attaching

LINE = re.compile(r"(\d+) +(?:<\.\.\. (\w+) resumed>|(\w+)\()(.*)")
RESULT = re.compile(r"\) += (-?\d+|0x[0-9a-f]+|\?)(?: (E[A-Z0-9_]+))?(?: \(.*\)| <unavailable>)?$")
# What these return differs from run to run.
VARYING = set(
    "brk mmap mremap clone clone3 fork vfork getpid getppid gettid getpgrp getpgid set_tid_address "
    "wait4 rt_sigreturn time times".split()
)


def outcome(name, result, error):
    if error or result is None:
        return name, error
    return name, "ok" if name in VARYING else result


def parse_strace(text):
    """For each thread, in the order of their first calls: its calls, as (name, result or error)."""
    threads = defaultdict(list)
    for line in text.splitlines():
        if not (found := LINE.fullmatch(line)):
            continue
        tid, resumed, name, rest = found.groups()
        if name:
            threads[int(tid)].append((name, None))
        if end := RESULT.search(rest):
            base = 8 if re.fullmatch(r"0\d+", end[1]) else 0
            result = None if end[1] == "?" else int(end[1], base)
            threads[int(tid)][-1] = outcome(name or resumed, result, end[2])
    return threads


def calls_of(trace):
    """The same from sonde."""
    threads = defaultdict(list)
    for call in trace.calls():
        if call.enter["event"] == "syscalls":
            fields = call.exit["fields"]
            result = fields.get("ret")
            if isinstance(result, str):
                result = int(result, 16 if "x" in result else 8)
            threads[call.enter["tid"]].append(outcome(call.symbol, result, fields.get("error")))
    return threads


class BesideStrace(Attaching):
    maxDiff = 20000

    def strace(self, *command, **options):
        self.execute("strace", "-f", "-qq", "-o", "strace.txt", *command, **options)
        return self.read_strace()

    def read_strace(self):
        return parse_strace((self.folder / "strace.txt").read_text(errors="replace"))

    def traced(self, *command, flags=(), **options):
        trace = self.trace("-e", "syscalls", *flags, "--", *command, **options)
        self.assertEqual(trace.summary["lost"], 0)
        return trace

    def assert_hooked(self, trace):
        """The program was not stopped at each call."""
        self.assertNotIn("strace", trace.result.stderr)

    def exits(self, trace, name):
        return [event["fields"] for event in trace.where(symbol=name, kind="exit")]
