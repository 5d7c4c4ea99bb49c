"""Tracing every allocation with its stack, beside heaptrack."""

import shutil
from typing import Iterator, Sequence

from harness import PYTHON
from measure import PROGRAMS, Bench, Figure, Unavailable, benchmark

HEAPTRACK = ("heaptrack", "-o", "theirs")


def need_heaptrack() -> None:
    if not shutil.which("heaptrack"):
        raise Unavailable("heaptrack is not installed")


def per_allocation(bench: Bench, tracer: Sequence[object], count: int, threads: int = 1) -> float:
    """Wall time in ns, to the tracer's exit, less that of a run with one allocation."""
    program = bench.build("allocations.c")
    idle, busy = (bench.best(*tracer, program, n, threads).seconds for n in (1, count))
    return (busy - idle) / count * 1e9


@benchmark
def deep_allocation(bench: Bench) -> Iterator[Figure]:
    """A malloc and its free, 20 frames deep, written to disk."""
    need_heaptrack()
    count = 10_000_000
    plain = per_allocation(bench, (), count)
    record = (bench.sonde, "record", "-e", "heap")
    ours = per_allocation(bench, (*record, "--"), count) - plain
    theirs = per_allocation(bench, HEAPTRACK, count // 4) - plain
    yield Figure("added to an allocation", ours, "ns", "heaptrack", theirs, at_most=0.25)

    sampled = per_allocation(bench, (*record, "--heap-sample", "512K", "--"), count) - plain
    yield Figure("the same, with one sample in 512 KiB", sampled, "ns", "heaptrack", theirs)
    ours = (per_allocation(bench, (*record, "--"), count // 2, threads=2) - plain) / 2
    theirs = (per_allocation(bench, HEAPTRACK, count // 8, threads=2) - plain) / 2
    yield Figure("the same, over the allocations of two threads", ours, "ns", "heaptrack", theirs)


@benchmark
def cpython(bench: Bench) -> Iterator[Figure]:
    """CPython with every object from malloc, start-up included."""
    need_heaptrack()
    command = (PYTHON, PROGRAMS / "workload.py", 100)
    env = {"PYTHONMALLOC": "malloc"}
    plain = bench.best(*command, env=env).seconds
    ours = bench.best(bench.sonde, "record", "-e", "heap", "--", *command, env=env).seconds
    theirs = bench.best(*HEAPTRACK, *command, env=env).seconds
    yield Figure("added to the run", ours - plain, "s", "heaptrack", theirs - plain, at_most=1 / 3)

    ours = bench.best(bench.sonde, "report").seconds
    theirs = bench.best("heaptrack_print", next(bench.folder.glob("theirs.*"))).seconds
    yield Figure("the report", ours, "s", "heaptrack_print", theirs, at_most=1)


@benchmark
def memory(bench: Bench) -> Iterator[Figure]:
    """The report's memory does not grow with the events."""
    stat = (bench.sonde, "stat", "-e", "heap", "--", bench.build("allocations.c"))
    few, many = (bench.once(*stat, n, 1).peak_megabytes for n in (10_000_000, 100_000_000))
    yield Figure("100 million allocations", many, "MB", "10 million", few, at_most=1.1)
