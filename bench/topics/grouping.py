"""What it costs to add hits up. Every figure is CPU time, sonde's own included."""

from dataclasses import dataclass
from typing import Iterator, Sequence

from measure import Bench, Figure, benchmark

KEYS = 16
BY_KEY = ("stat", "-P", "take key", "--by", "key")
TIMED = ("stat", "-P", "take%call", "--hist", "duration")


@dataclass
class Cost:
    """In ns a call."""

    added: float
    controller: float
    two_clocks: float


def cost(
    bench: Bench, options: Sequence[object], calls: int, threads: int = 1, keys: int = KEYS
) -> Cost:
    """Start-up is taken off, by a run with as many threads and no calls."""
    program = bench.build("keyed.c")
    traced = (bench.sonde, *options, "--", program)
    clock_calls = 20_000_000
    busy, idle, plain, plain_idle, clocks = bench.runs_in_turns(
        (*traced, calls, threads, keys),
        (*traced, 0, threads, keys),
        (program, calls, threads, keys),
        (program, 0, threads, keys),
        (bench.build("calls.c", flags=["-DCLOCK"]), clock_calls, 1),
    )
    whole = busy.cpu_seconds - idle.cpu_seconds
    in_program = float(busy.stdout) - float(idle.stdout)
    return Cost(
        (whole - plain.cpu_seconds + plain_idle.cpu_seconds) / calls * 1e9,
        (whole - in_program) / calls * 1e9,
        clocks.cpu_seconds / clock_calls * 1e9,
    )


def at_any_scale(
    bench: Bench, options: Sequence[object], calls: int, at_most: float
) -> Iterator[Figure]:
    for threads in (1, 2, 32, 512):
        each = cost(bench, options, calls, threads)
        yield Figure(
            f"added, with {threads} threads",
            each.added,
            "ns",
            "two rdtsc",
            each.two_clocks,
            at_most,
        )
        yield Figure("  of which sonde's own", each.controller, "ns", at_most=1)


@benchmark
def by_an_integer(bench: Bench) -> Iterator[Figure]:
    """stat --by an argument."""
    yield from at_any_scale(bench, BY_KEY, 300_000_000, at_most=0.4)


@benchmark
def timed_calls(bench: Bench) -> Iterator[Figure]:
    """stat with %call and --hist duration."""
    yield from at_any_scale(bench, TIMED, 100_000_000, at_most=1.4)


@benchmark
def other_groupings(bench: Bench) -> Iterator[Figure]:
    """What else a thread adds up, and more keys than its table holds."""
    for label, options, keys in (
        ("--by, with 4,096 keys", BY_KEY, 4096),
        ("--by, with 262,144 keys", BY_KEY, 262_144),
        ("--sum and --hist", ("stat", "-P", "take key", "--sum", "key", "--hist", "key"), KEYS),
        ("--by stack", ("stat", "-P", "take", "--by", "stack"), KEYS),
    ):
        each = cost(bench, (*options, "-o", "/dev/null"), 20_000_000, keys=keys)
        yield Figure(label, each.added, "ns", "two rdtsc", each.two_clocks)


@benchmark
def recorder(bench: Bench) -> Iterator[Figure]:
    """What sonde itself spends on a call that it records."""
    for threads in (1, 2):
        each = cost(bench, ("record", "-P", "take%call"), 40_000_000, threads)
        yield Figure(f"with {threads} threads", each.controller, "ns", at_most=10)
