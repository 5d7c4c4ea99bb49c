"""What a script costs. Every figure but the start is CPU time, the tracer's own included."""

from typing import Iterator, Sequence

from added_cost import LATENCY, added_ns, bpftrace_ns, private_program
from measure import Bench, Figure, benchmark

COUNT = "uprobe:PROGRAM:first { @[arg0] = count(); }"


def ours(
    bench: Bench, script: str, pairs: int, threads: int = 1, flags: Sequence[str] = ()
) -> float:
    program = bench.build("pairs.c", flags=flags)
    tracer = bench.sonde, "run", "-o", "/dev/null", "-e", script.replace("PROGRAM", str(program))
    return added_ns(bench, tracer, program, pairs, threads)


@benchmark
def against_bpftrace(bench: Bench) -> Iterator[Figure]:
    """The same script in both, for each call."""
    for label, script, pairs, share in (
        ("@[arg0] = count()", COUNT, 200_000_000, 1 / 100),
        ("a latency histogram through @start[tid]", LATENCY, 50_000_000, 1 / 50),
    ):
        alone = ours(bench, script, pairs)
        yield Figure(label, alone, "ns", "bpftrace", bpftrace_ns(bench, script), at_most=share)
        many = ours(bench, script, pairs, 32)
        yield Figure("  in 32 threads", many, "ns", "one thread", alone, at_most=1.25)
        flags = ["-DNO_OP"]
        at_no_op = ours(bench, script, pairs, flags=flags), bpftrace_ns(bench, script, flags)
        yield Figure(
            "  at a no-op, where a uprobe needs no trap", at_no_op[0], "ns", "bpftrace", at_no_op[1]
        )


@benchmark
def other_clauses(bench: Bench) -> Iterator[Figure]:
    """Each is at the entry of a function, for each call."""
    for body in (
        '/arg0 > 99/ { printf("%d\\n", arg0); }',
        "{ @[comm] = count(); }",
        "{ @[ustack] = count(); }",
        "{ @last[arg0] = nsecs; }",
        '{ printf("%d\\n", arg0); }',
    ):
        script = f"uprobe:PROGRAM:first {body}"
        theirs = bpftrace_ns(bench, script)
        yield Figure(body, ours(bench, script, 10_000_000), "ns", "bpftrace", theirs)
    timed = ours(bench, 'at:"first%call" { @ = hist(duration); }', 20_000_000)
    yield Figure("hist(duration) at a %call", timed, "ns")


@benchmark
def start(bench: Bench) -> Iterator[Figure]:
    """From start to end, on a command that ends at once."""
    program = private_program(bench)
    for label, script in (
        ("a probe in the program", COUNT.replace("PROGRAM", str(program))),
        ("malloc with stacks", "uprobe:libc:malloc { @[ustack(3)] = hist(arg0); }"),
    ):
        seconds = bench.best(bench.sonde, "run", "-e", script, "--", program, 1, 1).seconds
        yield Figure(label, seconds * 1000, "ms", at_most=50)
    arguments = "-e", COUNT.replace("PROGRAM", str(program)), "-c", f"{program} 1 1"
    own, theirs = bench.in_turns((bench.sonde, "run", *arguments), ("bpftrace", *arguments))
    yield Figure("the first, beside bpftrace", own * 1000, "ms", "bpftrace", theirs * 1000)
