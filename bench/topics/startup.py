"""What it costs to start a program under sonde, and for that to start threads and programs."""

from typing import Iterator

from harness import PYTHON, build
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


@benchmark
def fast_timer(bench: Bench) -> Iterator[Figure]:
    """A million probed calls under a timer that ticks every 25 us."""
    program = build("lifecycle/fast_timer.c")
    for label, kind in (("setitimer", "itimer"), ("timer_create", "posix")):
        command = (program, kind, 25, 1_000_000, 0)
        plain, calls, values = bench.in_turns(
            command,
            (bench.sonde, "stat", "-P", "work%call", "--", *command),
            (bench.sonde, "record", "-P", "work value", "--", *command),
        )
        yield Figure(f"{label}, calls timed", calls, "s", "untraced", plain)
        yield Figure(f"{label}, a value recorded", values, "s", "untraced", plain)


@benchmark
def bystander(bench: Bench) -> Iterator[Figure]:
    """A process takes signals, starts threads and forks, while all of clang is armed in another."""
    command = (build("lifecycle/bystander.c", flags=["-pthread"]), "exec", "clang", "--version")
    tracer = (bench.sonde, "stat", "-o", "/dev/null", "-P", "*!*%call", "--")
    runs = [bench.once(*tracer, *command) for _ in range(bench.repeats)]
    longest = min(float(run.stdout.split()[2]) for run in runs)
    whole = min(run.seconds for run in runs) * 1e3
    yield Figure("its longest stall", longest, "ms", "the whole run", whole)
