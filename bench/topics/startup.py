"""What it costs to start a program under sonde, and for that to start threads and programs."""

from typing import Iterator

from harness import PYTHON
from measure import Bench, Figure, benchmark


@benchmark
def one_probe(bench: Bench) -> Iterator[Figure]:
    """A trivial program with one probe."""
    program = bench.build("trivial.c")
    plain = bench.best(program)
    traced = bench.best(bench.sonde, "stat", "-P", "main", "--", program)
    yield Figure("added to the run", (traced.seconds - plain.seconds) * 1e3, "ms", at_most=20)


@benchmark
def all_of_cpython(bench: Bench) -> Iterator[Figure]:
    """Arming every function of CPython, which then does nothing."""
    command = (PYTHON, "-S", "-c", "pass")
    plain = bench.best(*command)
    for label, probe in (("entries", "*"), ("entries and exits", "*%call")):
        traced = bench.best(bench.sonde, "stat", "-P", probe, "--", *command)
        yield Figure(label, traced.seconds - plain.seconds, "s", at_most=0.3)


def each_start(bench: Bench, kind: str, count: int, probe: str) -> tuple[float, float]:
    """The microseconds that one more start takes, traced and untraced."""
    program = bench.build("starter.c", flags=["-pthread"])
    tracer = (bench.sonde, "stat", "-P", probe, "--")
    commands = [(*prefix, program, kind, n) for prefix in (tracer, ()) for n in (count, 1)]
    traced, traced_once, plain, plain_once = bench.in_turns(*commands)
    return (traced - traced_once) / count * 1e6, (plain - plain_once) / count * 1e6


@benchmark
def short_threads(bench: Bench) -> Iterator[Figure]:
    """A loop that starts a thread and waits for it."""
    traced, plain = each_start(bench, "threads", 5000, "work")
    yield Figure("a thread", traced, "us", "untraced", plain, at_most=3)


@benchmark
def execs(bench: Bench) -> Iterator[Figure]:
    """A program that calls exec again and again, with every call of every object timed."""
    traced, plain = each_start(bench, "execs", 200, "*!*%call")
    yield Figure("an exec", traced, "us", "untraced", plain, at_most=8)
