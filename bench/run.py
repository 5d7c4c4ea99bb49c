#!/usr/bin/env python3
"""Measures build/sonde beside its peers, and shows each ratio with its target."""

import argparse
import importlib
import os
import sys
import tempfile
import traceback
from pathlib import Path

BENCH = Path(__file__).resolve().parent
sys.path += [str(BENCH.parent / "tests" / folder) for folder in ("scenario", "guest")]

from measure import BENCHMARKS, Bench, Benchmark, Unavailable  # noqa: E402


def name_of(benchmark: Benchmark) -> str:
    return f"{benchmark.__module__.removeprefix('topics.')}.{benchmark.__name__}"


def run(benchmark: Benchmark, repeats: int) -> list[str]:
    """Prints the figures, and returns a verdict for each one that has a target."""
    print(
        f"\n{name_of(benchmark)}: {(benchmark.__doc__ or '').strip().splitlines()[0]}", flush=True
    )
    verdicts = []
    with tempfile.TemporaryDirectory(prefix="sonde-bench-") as folder:
        try:
            for figure in benchmark(Bench(Path(folder), repeats)):
                print(f"  {figure}", flush=True)
                verdicts.append(figure.verdict)
        except Unavailable as reason:
            print(f"  not measured: {reason}")
        except Exception:
            traceback.print_exc()
            verdicts.append("broken")
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("selectors", nargs="*", help="topics, or parts of benchmark names")
    parser.add_argument("-r", "--repeats", type=int, default=5, help="runs to take the best of")
    parser.add_argument("-l", "--list", action="store_true", help="only name the benchmarks")
    arguments = parser.parse_intermixed_args()

    for path in sorted(BENCH.glob("topics/*.py")):
        importlib.import_module(f"topics.{path.stem}")
    chosen = [
        benchmark
        for benchmark in BENCHMARKS
        if not arguments.selectors or any(s in name_of(benchmark) for s in arguments.selectors)
    ]
    if arguments.list:
        print(*map(name_of, chosen), sep="\n")
        return 0
    cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0]
    print(f"{cpu.strip(': ' + chr(9))}, {os.cpu_count()} cores, Linux {os.uname().release}")
    print(f"Load {os.getloadavg()[0]:.1f} at the start; times are the best of {arguments.repeats}")
    verdicts = [verdict for benchmark in chosen for verdict in run(benchmark, arguments.repeats)]
    met, missed, broken = map(verdicts.count, ("met", "MISSED", "broken"))
    print(f"\n{met} targets met, {missed} missed; {broken} benchmarks broken")
    return 1 if broken or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
