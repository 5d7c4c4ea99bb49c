"""Sampling with whole stacks, against perf."""

from typing import Iterator

from harness import PYTHON
from measure import Bench, Figure, benchmark

WORK = """
import json
def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
for _ in range(5000):
    fibonacci(15), json.loads(json.dumps(sorted(map(str, range(1000)))))
"""


@benchmark
def sampling_cpython(bench: Bench) -> Iterator[Figure]:
    """CPython at 4,000 samples a second, with stacks from unwind tables and inlined frames."""
    sampling = ("-e", "cpu-clock:u", "-F", 4000)
    command = ("--", PYTHON, "-c", WORK)
    ours = bench.best(bench.sonde, "record", "-g", *sampling, *command).seconds
    ours += bench.best(bench.sonde, "report", "--tree").seconds

    at_home = {"HOME": str(bench.folder)}
    stacks = ("--call-graph", "dwarf", "--all-user", "--user-callchains")
    record = ("perf", "record", "-o", "perf.data", *stacks, *sampling, *command)
    theirs = bench.best(*record, env=at_home).seconds
    report = ("perf", "report", "-i", "perf.data", "--stdio", "--inline")
    theirs += bench.once(*report, env=at_home).seconds

    our_size, their_size = (
        (bench.folder / name).stat().st_size / 1024 for name in ("sonde.data", "perf.data")
    )
    yield Figure("file", our_size, "KiB", peer="perf", peer_value=their_size, at_most=1 / 30)
    yield Figure("record and report", ours, "s", peer="perf", peer_value=theirs, at_most=1)
