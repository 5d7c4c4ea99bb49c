"""What looking at a process from outside costs it."""

import signal
import statistics
from typing import Iterator

from measure import Bench, Figure, benchmark


@benchmark
def stop(bench: Bench) -> Iterator[Figure]:
    """How long the running thread of a process with 100 threads is held, at the median."""
    with bench.background(bench.build("crowd.c", flags=["-pthread"])) as crowd:
        assert crowd.stdout
        answers = crowd.stdout
        answers.readline()

        def held(*command: object) -> float:
            stops = []
            for _ in range(bench.repeats):
                bench.once(*command)
                crowd.send_signal(signal.SIGUSR1)
                stops.append(float(answers.readline()))
            return statistics.median(stops)

        for options in (), ("--locals",):
            label = " ".join(("stack", *options))
            yield Figure(
                label, held(bench.sonde, "stack", "-p", crowd.pid, *options), "ms", at_most=10
            )
        gdb = "gdb", "-batch", "-nx", "-p", crowd.pid, "-ex", "thread apply all bt"
        yield Figure("gdb", held(*gdb), "ms")


@benchmark
def wall(bench: Bench) -> Iterator[Figure]:
    """sonde's own CPU time for each further second of -e wall on that process."""
    with bench.background(bench.build("crowd.c", flags=["-pthread"])) as crowd:
        assert crowd.stdout
        crowd.stdout.readline()
        command = bench.sonde, "record", "-e", "wall", "-p", crowd.pid, "--duration"
        short, long = (bench.once(*command, seconds).cpu_seconds for seconds in (0.5, 2.5))
        yield Figure("at 99 Hz", (long - short) / 2 * 1000, "ms")
