"""What it costs to time a span. Every figure is CPU time, the tracer's own included."""

from typing import Iterator, Sequence

from added_cost import LATENCY, added_ns, bpftrace_ns
from measure import Bench, Figure, benchmark


def ours(
    bench: Bench, options: Sequence[str], pairs: int, threads: int = 1, flags: Sequence[str] = ()
) -> float:
    tracer = bench.sonde, "stat", *options, "--hist", "duration"
    return added_ns(bench, tracer, bench.build("pairs.c", flags=flags), pairs, threads)


@benchmark
def against_bpftrace(bench: Bench) -> Iterator[Figure]:
    """stat --span with --hist duration, beside a latency histogram through @start[tid]."""
    theirs = bpftrace_ns(bench, LATENCY)
    for label, span, threads in (
        ("from one function to another", "first .. second", 1),
        ("  in 32 threads", "first .. second", 32),
        ("from a function's entry to its return", "first .. first%return", 1),
    ):
        each = ours(bench, ("--span", span), 50_000_000, threads)
        yield Figure(label, each, "ns", "bpftrace", theirs, at_most=1 / 50)
    each = ours(bench, ("--span", "first .. second"), 50_000_000, flags=["-DNO_OP"])
    theirs = bpftrace_ns(bench, LATENCY, ["-DNO_OP"])
    yield Figure("at a no-op, where a uprobe needs no trap", each, "ns", "bpftrace", theirs)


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
