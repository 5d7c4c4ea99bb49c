"""What it costs to read variables at a line."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from harness import PYTHON
from measure import Bench, Figure, Unavailable, benchmark

LINE = "step:3"
VALUES = f"{LINE} index size item->weight"


def per_hit(bench: Bench, tracer: Sequence[object], program: Path, hits: int) -> float:
    """In ns, by the program's own clock, so with any waiting for the tracer."""
    return min(float(bench.once(*tracer, program, hits).stdout) for _ in range(bench.repeats))


def per_uprobe_hit(bench: Bench, program: Path) -> float:
    """On a private copy, so that no other process meets the uprobe."""
    copy = shutil.copy(program, bench.folder / "uprobed")
    event = f"sonde_bench_{os.getpid()}:line"
    # perf mounts tracefs and leaves it, so it gets a mount namespace of its own.
    perf = ("unshare", "--mount", "perf", "--buildid-dir", str(bench.folder / "cache"))
    added = subprocess.run(
        [*perf, "probe", "-x", copy, f"{event}={VALUES}"], capture_output=True, text=True
    )
    if added.returncode:
        raise Unavailable(f"perf cannot add a uprobe: {added.stderr.strip().splitlines()[0]}")
    try:
        return per_hit(bench, (*perf, "record", "-q", "-N", "-B", "-e", event, "--"), copy, 500_000)
    finally:
        bench.once(*perf, "probe", "-q", "-d", event)


@benchmark
def false_condition(bench: Bench) -> Iterator[Figure]:
    """A line probe whose condition is false."""
    program = bench.build("line.c")
    plain = per_hit(bench, (), program, 200_000_000)
    for label, condition, hits, bound in (
        ("added by a condition on a local", "size > 1000", 200_000_000, 5),
        ("added by one through a pointer", "item->key > 1000", 20_000_000, None),
    ):
        record = (bench.sonde, "record", "-P", f"{VALUES} if {condition}", "--")
        yield Figure(label, per_hit(bench, record, program, hits) - plain, "ns", at_most=bound)


@benchmark
def resolving(bench: Bench) -> Iterator[Figure]:
    """Resolving one line probe in CPython, from its compressed debug file."""
    for label, place in (("by function", "insertdict:14"), ("by file", "dictobject.c:1240")):
        run = bench.best(bench.sonde, "probe", "-x", PYTHON, "-D", f"{place} mp->ma_used")
        yield Figure(label, run.seconds, "s", at_most=0.5)


@benchmark
def recorded_values(bench: Bench) -> Iterator[Figure]:
    """Two integers and a field through a pointer, written to disk."""
    program = bench.build("line.c")
    hits = 20_000_000
    plain = per_hit(bench, (), program, hits)
    ours = per_hit(bench, (bench.sonde, "record", "-P", VALUES, "--"), program, hits) - plain
    yield Figure("added by a hit", ours, "ns")
    yield Figure("", ours, "ns", "a uprobe", per_uprobe_hit(bench, program) - plain, at_most=0.05)


@benchmark
def deep_stacks(bench: Bench) -> Iterator[Figure]:
    """A probe that takes a stack of 10,000 frames, which is beyond the limit, or one of 1,000."""
    count = 200_000
    command = (bench.sonde, "record", "-g", "-P", "leaf", "--", bench.build("descent.c"))
    times = bench.in_turns(*((*command, depth, n) for depth in (10_000, 1000) for n in (count, 2)))
    deep, shallow = ((times[at] - times[at + 1]) / count * 1e9 for at in (0, 2))
    yield Figure("a hit", deep, "ns", "at 1,000 frames", shallow, at_most=2)
