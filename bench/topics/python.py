"""Python's frames, against py-spy and memray, which come from conda-forge."""

import shutil
import subprocess
from pathlib import Path
from typing import Iterator

from harness.places import cached
from measure import PROGRAMS, Bench, Figure, Unavailable, benchmark

PACKAGES = ["python=3.11", "py-spy", "memray"]

# Prints how long the workload itself took, without the start and the end of whatever watches it.
TIMED = """
import runpy, sys, time
sys.argv.pop(0)
start = time.perf_counter()
runpy.run_path(sys.argv[0])
print("took", time.perf_counter() - start)
"""


def peers() -> Path:
    if not shutil.which("micromamba"):
        raise Unavailable("micromamba is not installed")

    def fill(folder: Path) -> None:
        subprocess.run(
            ["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder / "prefix")]
            + ["--override-channels", "--channel", "conda-forge", *PACKAGES],
            check=True,
        )

    return cached("python-peers", [name.encode() for name in PACKAGES], fill) / "prefix/bin"


@benchmark
def sampling(bench: Bench) -> Iterator[Figure]:
    """How much longer CPython takes at 1,000 samples a second, with Python and native frames."""
    command = (peers() / "python3", "-c", TIMED, PROGRAMS / "workload.py", 100)
    # py-spy may fail to reap a command that it has started itself.
    spy = ("sh", "-c", '"$@"; true', "-", peers() / "py-spy", "record", "--native", "-r", 1000)
    ways = [
        command,
        (bench.sonde, "record", "-F", 1000, "--", *command),
        (bench.sonde, "record", "-F", 1000, "--native", "--", *command),
        (*spy, "-o", "spy.svg", "--", *command),
    ]

    def took(way: tuple[object, ...]) -> float:
        return float(bench.once(*way).stdout.split("took ")[1].split()[0])

    rounds = [[took(way) for way in ways] for _ in range(bench.repeats)]
    plain, *watched = (min(times) for times in zip(*rounds))
    ours, native, theirs = (100 * (seconds / plain - 1) for seconds in watched)
    yield Figure("slower by", ours, "%", at_most=5)
    yield Figure("with --native", native, "%")
    yield Figure("beside py-spy", ours, "%", "py-spy record --native", theirs)


@benchmark
def heap(bench: Bench) -> Iterator[Figure]:
    """Every object of CPython, with Python and native frames, start-up included."""
    python, work = peers() / "python3", (PROGRAMS / "workload.py", 30)
    memray = (python, "-m", "memray", "run", "--native", "--force", "-o", "theirs.bin")
    cases = {
        "Python's own allocator": ((), ("--trace-python-allocators",)),
        "PYTHONMALLOC=malloc": (("env", "PYTHONMALLOC=malloc"), ()),
    }
    for name, (setting, flags) in cases.items():
        plain, ours, theirs = bench.in_turns(
            (*setting, python, *work),
            (*setting, bench.sonde, "record", "-e", "heap", "--", python, *work),
            (*setting, *memray, *flags, *work),
        )
        yield Figure(f"added, {name}", ours - plain, "s", "memray", theirs - plain, at_most=0.5)
