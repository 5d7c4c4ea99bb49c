"""Pages and exports of large recordings of CPython, whose call tree is wide and deep."""

import contextlib
import json
import time
from typing import Iterator

from harness import PYTHON
from harness.browser import Browser
from measure import PROGRAMS, Bench, Figure, benchmark
from topics.calls import UFTRACE

PAGE_EVENTS = 100_000_000
SOURCE_LINES = 30_000
EXPORTED_CALLS = 2_000_000


def record_cpython(bench: Bench, rounds: int) -> int:
    """Returns the number of events."""
    bench.once(
        bench.sonde, "record", "-P", "*%call", "--", PYTHON, PROGRAMS / "workload.py", rounds
    )
    last_line = bench.once(bench.sonde, "report", "--json").stdout.splitlines()[-1]
    return int(json.loads(last_line)["events"])


@benchmark
def page(bench: Bench) -> Iterator[Figure]:
    """A page of a hundred million events."""
    at_start = record_cpython(bench, 0)
    in_ten_rounds = record_cpython(bench, 10) - at_start
    events = record_cpython(bench, 10 * PAGE_EVENTS // in_ten_rounds + 1)
    view = bench.once(bench.sonde, "view")
    tree = bench.once(bench.sonde, "report", "--tree")
    label = f"sonde view, {events / 1e6:.0f} million events"
    yield Figure(label, view.seconds, "s", "report --tree", tree.seconds)
    yield Figure("its memory", view.peak_megabytes, "MB")
    path = bench.folder / "sonde.html"
    yield Figure("the page", path.stat().st_size / 1e6, "MB", at_most=50)

    with contextlib.closing(Browser()) as browser:
        started = time.perf_counter()
        browser.open(path)
        yield Figure("until Chromium has drawn it", time.perf_counter() - started, "s", at_most=3)
        for key, name in (("2", "timeline"), ("3", "table")):
            started = time.perf_counter()
            browser.keys(key)
            yield Figure(f"to show the {name}", time.perf_counter() - started, "s")


@benchmark
def source(bench: Bench) -> Iterator[Figure]:
    """The Source view of a file of 30,000 probed lines."""
    body = "".join(f"    if (n > {i % 2 * 9}) sum += {i};\n" for i in range(SOURCE_LINES))
    (bench.folder / "long.c").write_text(f"int sum;\nint main(int n) {{\n{body}}}\n")
    bench.once("gcc", "-g", "long.c", "-o", "long")
    bench.once(bench.sonde, "view", "-P", "long.c:*", "--", "./long")
    with contextlib.closing(Browser()) as browser:
        browser.open(bench.folder / "sonde.html", fragment="about")
        for label, keys in (("to show it", ["4"]), ("to type a search", [*"/29998", "Enter"])):
            started = time.perf_counter()
            browser.keys(*keys)
            yield Figure(label, time.perf_counter() - started, "s", at_most=1)
        assert "29998" in browser.text(".line[aria-current]")


@benchmark
def exports(bench: Bench) -> Iterator[Figure]:
    """Exporting two million calls."""
    command = (bench.build("calls.c"), EXPORTED_CALLS, 1)
    bench.once(bench.sonde, "record", "-P", "empty%call", "--", *command)
    bench.once(*UFTRACE, *command)
    for name, peer in (("chrome", "chrome"), ("perfetto", "chrome"), ("folded", "flame-graph")):
        ours = bench.best(bench.sonde, "export", "--format", name, "-o", "/dev/null")
        theirs = bench.best("sh", "-c", f"uftrace dump --{peer} >/dev/null")
        yield Figure(name, ours.seconds, "s", f"uftrace dump --{peer}", theirs.seconds, at_most=1)
        yield Figure("its memory", ours.peak_megabytes, "MB", at_most=64)
