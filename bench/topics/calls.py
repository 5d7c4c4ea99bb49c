"""What a probe adds to one call of an empty function."""

from pathlib import Path
from typing import Iterator, Sequence

from harness import CLANG, build
from measure import PROGRAMS, Bench, Figure, benchmark

UFTRACE = ("uftrace", "record", "--no-libcall", "--no-event", "-P", "^empty$")


def per_call(
    bench: Bench, tracer: Sequence[object], program: Path, calls: int, threads: int = 1
) -> float:
    """Wall time in ns, to the tracer's exit, less that of a run with no calls."""
    idle, busy = (bench.best(*tracer, program, n, threads).seconds for n in (0, calls))
    return (busy - idle) / calls * 1e9


@benchmark
def counted(bench: Bench) -> Iterator[Figure]:
    """An exact count."""
    program = bench.build("calls.c")
    calls = 300_000_000
    plain = per_call(bench, (), program, calls)
    stat = (bench.sonde, "stat", "-P", "empty", "--")
    one, two = (per_call(bench, stat, program, calls, threads) for threads in (1, 2))
    yield Figure("added by a count", one - plain, "ns", "an empty call", plain, at_most=1.5)
    yield Figure("a counted call in each of two threads", two, "ns", "in one", one)


@benchmark
def recorded(bench: Bench) -> Iterator[Figure]:
    """An entry and an exit, written to disk."""
    program = bench.build("calls.c")
    calls = 20_000_000
    plain = per_call(bench, (), program, calls)
    record = (bench.sonde, "record", "-P", "empty%call", "--")
    ours = per_call(bench, record, program, calls) - plain

    clocks = per_call(bench, (), bench.build("calls.c", flags=["-DCLOCK"]), calls)
    yield Figure("added by a recorded call", ours, "ns", "two rdtsc", clocks, at_most=1.4)
    uftrace = per_call(bench, UFTRACE, program, calls // 4) - plain
    yield Figure("", ours, "ns", "uftrace", uftrace, at_most=0.25)
    xray = per_call(bench, (), with_xray(), calls // 4) - plain
    yield Figure("", ours, "ns", "XRay's flight recorder", xray, at_most=0.25)

    two = (per_call(bench, record, program, calls, threads=2) - plain) / 2
    yield Figure(
        "the same, over the calls of two threads", two, "ns", "one thread", ours, at_most=1
    )


def with_xray() -> Path:
    xray = CLANG.plus("-fxray-instrument")
    calls = build(
        PROGRAMS / "calls.c", xray, ["-c", "-fxray-instruction-threshold=1", "-fxray-ignore-loops"]
    )
    return build(PROGRAMS / "xray_recorder.cc", xray, [calls])
