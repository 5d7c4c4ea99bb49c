"""Very many points."""

import math
from pathlib import Path
from typing import Iterator

from harness import build_many_functions
from measure import Bench, Figure, benchmark


@benchmark
def ten_million_functions(bench: Bench) -> Iterator[Figure]:
    """Every function of a generated program armed, called and listed, from start to result."""
    for count in (100_000, 1_000_000, 10_000_000):
        program = build_many_functions(count, bench.folder)
        arguments = ("-P", "f[0-9]*", "--", program, count, 0)
        summary = bench.summary("stat", *arguments)
        assert summary["armed"] == summary["events"] == count, summary
        run = bench.once(bench.sonde, "stat", "-o", "/dev/null", *arguments)
        largest = count == 10_000_000
        yield Figure(f"{count:,} functions", run.seconds, "s", at_most=10 if largest else None)
        each = run.peak_megabytes * 2**20 / count
        yield Figure("", each, "bytes a point", at_most=150 if largest else None)
        program.unlink()


@benchmark
def clang(bench: Bench) -> Iterator[Figure]:
    """Every function of clang, libLLVM and libclang-cpp armed with %call."""
    probes = [
        word for name in ("*", "libLLVM*!*", "libclang-cpp*!*") for word in ("-P", f"{name}%call")
    ]
    arguments = (*probes, "--", "clang", "--version")
    armed = bench.summary("stat", *arguments)["armed"]
    run = bench.best(bench.sonde, "stat", "-o", "/dev/null", *arguments)
    yield Figure(f"{armed:,} functions", run.seconds, "s", at_most=5)


def code_of(pid: int) -> bytes:
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    span = next(line for line in maps if " r-xp " in line and line.endswith("/calls")).split()[0]
    start, end = (int(address, 16) for address in span.split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        return memory.read(end - start)


@benchmark
def bystander(bench: Bench) -> Iterator[Figure]:
    """An untraced copy of a program, while another copy is traced."""
    program = bench.build("calls.c")
    endless = (program, 10**13, 1)
    # In turns, so that a change in the machine's speed is felt by both.
    alone = beside = math.inf
    for _ in range(2 * bench.repeats):
        with bench.background(*endless) as neighbour:
            alone = min(alone, bench.once(program, 200_000_000, 1).seconds)
            own_code = code_of(neighbour.pid)
        with bench.background(bench.sonde, "stat", "-P", "*!*", "--", *endless):
            bench.once("sleep", 0.3)  # until it is armed
            beside = min(beside, bench.once(program, 200_000_000, 1).seconds)
            with bench.background(*endless) as untraced:
                bench.once("sleep", 0.1)
                assert code_of(untraced.pid) == own_code
    yield Figure("beside a traced copy", beside, "s", "beside an untraced one", alone, at_most=1.05)
