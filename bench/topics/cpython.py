"""A real program with every one of its functions probed."""

import re
from typing import Iterator

from harness import PYTHON
from measure import PROGRAMS, Bench, Figure, benchmark

WORKLOAD = (PYTHON, PROGRAMS / "workload.py")


@benchmark
def counted(bench: Bench) -> Iterator[Figure]:
    """CPython with every function counted, start-up included."""
    plain = bench.best(*WORKLOAD, 300).seconds
    ours = bench.best(bench.sonde, "stat", "-P", "*", "--", *WORKLOAD, 300).seconds
    yield Figure("sonde stat", ours, "s", "untraced", plain, at_most=1.5)
    callgrind = bench.once("valgrind", "--tool=callgrind", *WORKLOAD, 20).seconds
    yield Figure(
        "callgrind, on less work", callgrind, "s", "untraced", bench.best(*WORKLOAD, 20).seconds
    )


@benchmark
def recorded(bench: Bench) -> Iterator[Figure]:
    """CPython with every call recorded, start-up included."""
    command = (*WORKLOAD, 20)
    plain = bench.best(*command).seconds
    ours = bench.best(bench.sonde, "record", "-P", "*%call", "--", *command).seconds
    summary = bench.summary("report")
    label = f"sonde: {summary['armed']:,} functions, {summary['events'] // 2:,} calls"
    yield Figure(label, ours, "s", "untraced", plain)

    uftrace = ("uftrace", "record", "--no-libcall", "--no-event", "-P", ".")
    theirs = bench.best(*uftrace, *command).seconds
    log = bench.once(*uftrace, "-v", PYTHON, "-V").stderr
    patched = re.search(r"patched: +(\d+)", log)
    label = f"uftrace: {int(patched[1]):,} functions" if patched else "uftrace"
    yield Figure(label, theirs, "s", "untraced", plain)
