"""What it costs to time a span. Every figure is CPU time, the tracer's own included."""

import os
import shutil
from pathlib import Path
from typing import Callable, Iterator, Sequence

from measure import Bench, Figure, Unavailable, benchmark

LATENCY = """
uprobe:%(program)s:first { @start[tid] = nsecs; }
uretprobe:%(program)s:first { @ = hist(nsecs - @start[tid]); delete(@start[tid]); }"""


def added_ns(
    bench: Bench,
    program: Path,
    traced: Callable[[int], Sequence[object]],
    pairs: int,
    threads: int,
) -> float:
    """For each pair. Start-up is taken off, by a run with as many threads and no calls."""
    busy, idle, plain, plain_idle = bench.runs_in_turns(
        traced(pairs), traced(0), (program, pairs, threads), (program, 0, threads)
    )
    untraced = plain.cpu_seconds - plain_idle.cpu_seconds
    return (busy.cpu_seconds - idle.cpu_seconds - untraced) / pairs * 1e9


def ours(
    bench: Bench,
    options: Sequence[str],
    pairs: int,
    threads: int = 1,
    flags: Sequence[str] = (),
) -> float:
    program = bench.build("pairs.c", flags=flags)
    command = bench.sonde, "stat", *options, "--hist", "duration", "--", program
    return added_ns(
        bench, program, lambda count: (*command, count, threads), pairs, threads
    )


def bpftrace(bench: Bench, flags: Sequence[str] = ()) -> float:
    """A uprobe is in every process that runs the file, so it gets a copy that no other does."""
    if os.geteuid() or not shutil.which("bpftrace"):
        raise Unavailable("it needs root and bpftrace")
    program = Path(
        shutil.copy(bench.build("pairs.c", flags=flags), bench.folder / "private_pairs")
    )
    command = "bpftrace", "-e", LATENCY % {"program": program}, "-c"
    return added_ns(
        bench, program, lambda count: (*command, f"{program} {count} 1"), 10**6, 1
    )


@benchmark
def against_bpftrace(bench: Bench) -> Iterator[Figure]:
    """stat --span with --hist duration, beside a latency histogram through @start[tid]."""
    theirs = bpftrace(bench)
    for label, span, threads in (
        ("from one function to another", "first .. second", 1),
        ("  in 32 threads", "first .. second", 32),
        ("from a function's entry to its return", "first .. first%return", 1),
    ):
        each = ours(bench, ("--span", span), 50_000_000, threads)
        yield Figure(label, each, "ns", "bpftrace", theirs, at_most=1 / 50)
    each = ours(bench, ("--span", "first .. second"), 50_000_000, flags=["-DNO_OP"])
    theirs = bpftrace(bench, ["-DNO_OP"])
    yield Figure(
        "at a no-op, where a uprobe needs no trap", each, "ns", "bpftrace", theirs
    )


@benchmark
def other_kinds(bench: Bench) -> Iterator[Figure]:
    """Spans with a field, and those that sonde itself must pair."""
    for label, options in (
        ("--by a field of START", ("--span", "first kind .. second", "--by", "kind")),
        ("--by a field of END", ("--span", "first .. second kind", "--by", "kind")),
        ("with a key", ("--span", "first key=kind .. second key=kind")),
        (
            "with a condition on the duration",
            ("--span", "first .. second if duration > 1ms"),
        ),
    ):
        yield Figure(label, ours(bench, options, 5_000_000), "ns")
