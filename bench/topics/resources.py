"""What it costs to account for descriptors and mappings."""

from typing import Iterator, Sequence

from measure import Bench, Figure, benchmark


def added_cpu_ns(bench: Bench, tracer: Sequence[object], event: str, count: int) -> float:
    program = bench.build("resources.c")
    busy, idle, plain = bench.runs_in_turns(
        (*tracer, program, event, count), (*tracer, program, event, 0), (program, event, count)
    )
    return (busy.cpu_seconds - idle.cpu_seconds - plain.cpu_seconds) / count * 1e9


@benchmark
def pairs_of_calls(bench: Bench) -> Iterator[Figure]:
    """The CPU time that stat adds to a pair of calls, with stacks, beside strace -o without."""
    for event, label in ("fds", "dup and close"), ("mmap", "mmap and munmap"):
        ours = added_cpu_ns(bench, (bench.sonde, "stat", "-e", event, "--"), event, 300_000)
        theirs = added_cpu_ns(bench, ("strace", "-o", "strace.txt"), event, 5_000)
        yield Figure(label, ours, "ns", "strace", theirs)
