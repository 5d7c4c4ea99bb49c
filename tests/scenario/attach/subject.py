"""A running program, and sonde attached to it for as long as a test wants."""

import contextlib
import os
import re
import struct
from pathlib import Path
from types import SimpleNamespace

from harness import Scenario, Table, build

EVERYTHING = "*!*%call"
# Beside -p, a command only bounds the run; it starts once the probes are armed.
UNTIL_STDIN_ENDS = ["--", "sh", "-c", "echo armed; exec cat"]


def status_of(pid, key):
    return re.search(rf"^{key}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def vdso_code(pid):
    """What the kernel loads of it: sonde keeps a trampoline in the unused rest."""
    start = int(re.search(r"(\w+)-.*\[vdso]", Path(f"/proc/{pid}/maps").read_text())[1], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        header = os.pread(memory.fileno(), 4096, start)
        (first_segment,) = struct.unpack_from("Q", header, 32)
        (size,) = struct.unpack_from("Q", header, first_segment + 32)
        return os.pread(memory.fileno(), size, start)


def changed_files(pid):
    """The files whose code in the process differs from that on disk, and the vDSO if it does."""
    changed = set() if vdso_code(pid) == vdso_code("self") else {"[vdso]"}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions, offset, _, _, *path = line.split()
            if "x" not in permissions or len(path) != 1 or not path[0].startswith("/"):
                continue
            if "libm.so" in path[0]:  # comes and goes
                continue
            start, end = (int(address, 16) for address in span.split("-"))
            with open(f"/proc/{pid}/root{path[0]}", "rb") as file:
                file.seek(int(offset, 16))
                code = file.read(end - start)
            memory.seek(start)
            if memory.read(len(code)) != code:
                changed.add(Path(path[0]).name)
    return changed


def footprint(pid):
    """What sonde could leave in a process: kilobytes, mappings and open files."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return int(status_of(pid, "VmSize")), len(lines), len(os.listdir(f"/proc/{pid}/fd"))


class Attaching(Scenario):
    def start_subject(self, activity="spin", threads=0, wrapper=(), **options):
        subject = self.start(*wrapper, build("attach/subject.c"), activity, threads, **options)
        self.assertEqual(subject.read_line(), "ready")
        self.work(subject, 0)
        return subject

    def work(self, subject, calls):
        subject.send(f"{calls}\n")
        self.assertEqual(subject.read_line(), "done")

    def churn(self, subject, blocks):
        self.work(subject, -blocks)

    def attach(self, *arguments):
        run = self.start_sonde(*arguments, *UNTIL_STDIN_ENDS)
        self.assertEqual(run.read_line(), "armed")
        return run

    @contextlib.contextmanager
    def counting(self, *arguments):
        """Runs `stat` for the length of the block; afterwards the value has its `table`."""
        run = self.attach("stat", "--json", "-o", "stat.json", *arguments)
        outcome = SimpleNamespace(pid=run.pid)
        yield outcome
        result = run.finish()
        run.close()
        outcome.table = Table((self.folder / "stat.json").read_text(), result)

    def assert_counts_work(self, subject, *probes, pid=None):
        asked = [word for probe in probes for word in ("-P", probe)]
        with self.counting(*asked, "-p", pid or subject.pid) as outcome:
            self.work(subject, 1234)
        self.assertEqual(outcome.table.counts()["work"], 1234)
        return outcome.table

    def assert_unharmed(self, subject, pid=None):
        """Its code is its own again, nothing holds it, and it ends content with its results."""
        self.work(subject, 1000)
        self.assertEqual(changed_files(pid or subject.pid), set())
        self.assertEqual(status_of(pid or subject.pid, "TracerPid"), "0")
        subject.finish()
