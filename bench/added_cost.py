"""What a tracer adds to each call of bench/programs/pairs.c, in CPU time, its own included."""

import os
import shutil
from pathlib import Path
from typing import Sequence

from measure import Bench, Unavailable

LATENCY = """
uprobe:PROGRAM:first { @start[tid] = nsecs; }
uretprobe:PROGRAM:first /@start[tid]/ { @ = hist(nsecs - @start[tid]); delete(@start[tid]); }"""


def added_ns(
    bench: Bench, tracer: Sequence[object], program: Path, pairs: int, threads: int = 1
) -> float:
    """Start-up is taken off, by a run with as many threads and no calls."""

    def traced(count: int) -> Sequence[object]:
        if tracer[-1] == "-c":
            return *tracer, f"{program} {count} {threads}"
        return *tracer, "--", program, count, threads

    busy, idle, plain, plain_idle = bench.runs_in_turns(
        traced(pairs), traced(0), (program, pairs, threads), (program, 0, threads)
    )
    untraced = plain.cpu_seconds - plain_idle.cpu_seconds
    return (busy.cpu_seconds - idle.cpu_seconds - untraced) / pairs * 1e9


def private_program(bench: Bench, flags: Sequence[str] = ()) -> Path:
    """A uprobe is in every process that runs the file, so bpftrace gets a copy of its own."""
    if os.geteuid() or not shutil.which("bpftrace"):
        raise Unavailable("it needs root and bpftrace")
    return Path(shutil.copy(bench.build("pairs.c", flags=flags), bench.folder / "private_pairs"))


def bpftrace_ns(bench: Bench, script: str, flags: Sequence[str] = ()) -> float:
    program = private_program(bench, flags)
    tracer = "bpftrace", "-e", script.replace("PROGRAM", str(program)), "-c"
    return added_ns(bench, tracer, program, 10**6)
