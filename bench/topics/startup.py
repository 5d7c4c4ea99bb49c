"""What it costs to start a program under sonde."""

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
