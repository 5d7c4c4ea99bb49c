"""What it costs to record system calls."""

from typing import Iterator, Sequence

from measure import Bench, Figure, benchmark


def added_ns(bench: Bench, tracer: Sequence[object], kind: str, count: int) -> tuple[float, float]:
    """For each call: to the elapsed time, and to the CPU time of program and tracer together."""
    program = bench.build("system_calls.c")
    busy, idle, plain = bench.runs_in_turns(
        (*tracer, program, kind, count), (*tracer, program, kind, 0), (program, kind, count)
    )
    return (
        (busy.seconds - idle.seconds - plain.seconds) / count * 1e9,
        (busy.cpu_seconds - idle.cpu_seconds - plain.cpu_seconds) / count * 1e9,
    )


@benchmark
def against_strace(bench: Bench) -> Iterator[Figure]:
    """What record -e syscalls adds to a call, beside strace -o."""
    for kind, label in ("getppid", "getppid"), ("write", "write of 100 bytes"), ("stat", "stat"):
        ours = added_ns(bench, (bench.sonde, "record", "-e", "syscalls", "--"), kind, 2_000_000)
        theirs = added_ns(bench, ("strace", "-o", "strace.txt"), kind, 30_000)
        yield Figure(label, ours[0], "ns", "strace", theirs[0], at_most=1 / 50)
        yield Figure("  in CPU time, with the tracer's own", ours[1], "ns", "strace", theirs[1])
