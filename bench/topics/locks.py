"""What -e locks adds to a lock and unlock that nobody waits for, in CPU time, sonde's included."""

from typing import Iterator

from added_cost import added_ns
from measure import Bench, Figure, benchmark

PAIRS = 20_000_000


@benchmark
def uncontended(bench: Bench) -> Iterator[Figure]:
    """stat -e locks, beside what stat adds to one timed call."""
    timing = bench.sonde, "stat", "-P", "first%call"
    call = added_ns(bench, timing, bench.build("pairs.c"), PAIRS)
    stat = bench.sonde, "stat", "-e", "locks"
    mutex, rwlock = bench.build("locking.c"), bench.build("locking.c", flags=["-DRWLOCK"])
    for label, program, threads in (
        ("a mutex", mutex, 1),
        ("  in 32 threads", mutex, 32),
        ("a rwlock", rwlock, 1),
    ):
        each = added_ns(bench, stat, program, PAIRS, threads)
        yield Figure(label, each, "ns", "a timed call", call, at_most=1.5)


@benchmark
def recorded(bench: Bench) -> Iterator[Figure]:
    """record -e locks, which keeps every hold, beside what record adds to one timed call."""
    record = bench.sonde, "record", "-o", bench.folder / "locks.data"
    call = added_ns(bench, (*record, "-P", "first%call"), bench.build("pairs.c"), PAIRS // 4)
    each = added_ns(bench, (*record, "-e", "locks"), bench.build("locking.c"), PAIRS // 4)
    yield Figure("a mutex", each, "ns", "a timed call", call, at_most=1.5)
