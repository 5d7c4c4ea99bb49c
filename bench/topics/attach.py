"""What attaching costs a busy server."""

import contextlib
import statistics
from typing import Iterator

from harness import wait_until
from measure import Bench, Figure, benchmark

LOAD = ("redis-benchmark", "-s", "socket", "-t", "set", "-n", 300_000, "-P", 16, "--csv")


@contextlib.contextmanager
def redis(bench: Bench) -> Iterator[int]:
    with bench.background(
        "redis-server", "--port", 0, "--unixsocket", "socket", "--save", ""
    ) as server:
        wait_until((bench.folder / "socket").exists, "redis listens")
        yield server.pid


@benchmark
def throughput(bench: Bench) -> Iterator[Figure]:
    """redis under pipelined SETs, with a latency histogram of one function."""

    def rate(*tracer: object) -> float:
        return float(bench.once(*tracer, *LOAD).stdout.splitlines()[-1].split(",")[1].strip('"'))

    with redis(bench) as pid:
        stat = (bench.sonde, "stat", "-P", "setKey%call", "--hist", "duration", "-p", pid, "--")
        # One run differs from the next by far more than the probe costs, so the best would be luck.
        pairs = [(rate(), rate(*stat)) for _ in range(10 * bench.repeats)]
    plain, traced = (statistics.median(rates) for rates in zip(*pairs))
    yield Figure("traced", traced, "requests/s", "untraced", plain, at_least=0.95)


@benchmark
def stall(bench: Bench) -> Iterator[Figure]:
    """The longest that a client of redis waits, from before an attach until after it."""

    def longest_wait(*command: object) -> float:
        with bench.background(bench.build("stall_meter.c"), "socket") as meter:
            bench.once(*command)
            return float(meter.communicate()[0])

    with redis(bench) as pid:
        for label, probe, bound in (
            ("one probe", "setKey%call", 10),
            ("all its functions", "*%call", 100),
        ):
            command = (bench.sonde, "stat", "-P", probe, "-p", pid, "--duration", 0.05)
            waits = [longest_wait(*command) for _ in range(bench.repeats)]
            yield Figure(label, min(waits), "ms", at_most=bound)
        yield Figure("gdb", longest_wait("gdb", "-batch", "-nx", "-p", pid), "ms")
