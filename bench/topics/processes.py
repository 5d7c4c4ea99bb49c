"""What it costs to see each program of a build, and each call into a library."""

from typing import Iterator

from measure import Bench, Figure, benchmark


@benchmark
def programs(bench: Bench) -> Iterator[Figure]:
    """A shell that runs /bin/true again and again."""
    count = 500
    tracers = (
        (),
        (bench.sonde, "record", "-e", "processes", "--"),
        ("strace", "-f", "--seccomp-bpf", "-e", "trace=process", "-o", "/dev/null"),
    )
    loops = [("sh", "-c", f"for i in $(seq {n}); do /bin/true; done") for n in (count, 0)]
    runs = bench.runs_in_turns(*[(*tracer, *loop) for tracer in tracers for loop in loops])
    plain, ours, strace = (
        (many.cpu_seconds - none.cpu_seconds) / count * 1e6
        for many, none in zip(runs[::2], runs[1::2])
    )
    yield Figure("CPU time for a program", ours, "us", "untraced", plain, at_most=2)
    yield Figure("the same", ours, "us", "strace", strace, at_most=1)


@benchmark
def library_calls(bench: Bench) -> Iterator[Figure]:
    """A loop that calls strlen."""
    program = bench.build("library_calls.c", flags=["-fno-builtin"])

    def each_call(count: int, *tracer: object) -> float:
        many, one = bench.runs_in_turns((*tracer, program, count), (*tracer, program, 1))
        return (many.cpu_seconds - one.cpu_seconds) / count * 1e9

    ltrace = each_call(5000, "ltrace", "-c", "-o", "/dev/null")
    for label, probe in (("counted", "*@plt"), ("timed", "*@plt%call")):
        ours = each_call(2 * 10**7, bench.sonde, "stat", "-P", probe, "--")
        yield Figure(f"CPU time for a call, {label}", ours, "ns", "ltrace -c", ltrace, at_most=0.01)
