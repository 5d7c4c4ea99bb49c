"""Writing and reading large recordings."""

from typing import Iterator

from harness import build_many_functions
from measure import Bench, Figure, Run, benchmark
from topics.calls import UFTRACE

CALLS = 10_000_000


def record(bench: Bench, calls: int) -> Run:
    return bench.best(
        bench.sonde, "record", "-P", "empty%call", "--", bench.build("calls.c"), calls, 1
    )


@benchmark
def report(bench: Bench) -> Iterator[Figure]:
    """Reporting on ten million calls."""
    record(bench, CALLS)
    bench.once(*UFTRACE, bench.build("calls.c"), CALLS, 1)
    ours = bench.best(bench.sonde, "report").seconds
    theirs = bench.best("uftrace", "report").seconds
    yield Figure("sonde report", ours, "s", "uftrace report", theirs, at_most=0.1)
    size = (bench.folder / "sonde.data").stat().st_size
    their_size = sum(path.stat().st_size for path in bench.folder.glob("uftrace.data/*"))
    yield Figure("the recording", size / 1e6, "MB", "uftrace's", their_size / 1e6, at_most=0.1)


@benchmark
def ten_times_larger(bench: Bench) -> Iterator[Figure]:
    """Time and memory at a hundred million calls, against ten million."""
    commands = {
        "report": ("report",),
        "report --tree": ("report", "--tree"),
        "trace --min-duration": ("trace", "--min-duration", "1s"),
        "export --format folded": ("export", "--format", "folded", "-o", "folded"),
        "view": ("view", "-o", "page.html"),
    }
    runs: dict[str, list[Run]] = {name: [] for name in ("record", *commands)}
    for calls in (CALLS, 10 * CALLS):
        runs["record"].append(record(bench, calls))
        for name, arguments in commands.items():
            runs[name].append(bench.best(bench.sonde, *arguments))
    for name, (small, large) in runs.items():
        yield Figure(name, large.cpu_seconds, "s of CPU", "a tenth", small.cpu_seconds, at_most=12)
        yield Figure("", large.peak_megabytes, "MB", at_most=256)

    # Long enough to have calls in it, though the program was not running all the time.
    start = runs["record"][1].seconds / 2
    arguments = ("report", "--time", f"{start:.3f},{start + 0.05:.3f}")
    assert bench.summary(*arguments)["events"]
    window = bench.best(bench.sonde, *arguments)
    whole = runs["report"][1].seconds
    yield Figure("report --time, 50 ms of it", window.seconds, "s", "report", whole, at_most=0.1)


@benchmark
def million_functions(bench: Bench) -> Iterator[Figure]:
    """Memory for a recording that times a million functions."""
    count = 1_000_000
    command = (build_many_functions(count, bench.folder), count, 0)
    for _ in ("old", "new"):
        bench.once(bench.sonde, "record", "-P", "f[0-9]*%call", "--", *command)
    for words in ("report", "report --tree", "report --callers", "diff", "view"):
        run = bench.once(bench.sonde, *words.split(), "-o", "/dev/null")
        yield Figure(words, run.peak_megabytes, "MB", at_most=250 if words == "view" else None)
