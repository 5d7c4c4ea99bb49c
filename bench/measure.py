"""What benchmarks are written with. Each module in topics/ marks generators with @benchmark."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Iterator, Mapping, Sequence

from harness import GCC, Json, Toolchain, build, sonde_path

PROGRAMS = Path(__file__).resolve().parent / "programs"


class Unavailable(Exception):
    """This machine cannot run the benchmark, for the reason given."""


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass
class Figure:
    """A measurement. With a peer, the bounds apply to value / peer_value; else to the value."""

    label: str
    value: float
    unit: str
    peer: str | None = None
    peer_value: float = 1
    at_most: float | None = None
    at_least: float | None = None

    @property
    def verdict(self) -> str:
        judged = self.value / self.peer_value
        if self.at_most is not None:
            return "met" if judged <= self.at_most else "MISSED"
        if self.at_least is not None:
            return "met" if judged >= self.at_least else "MISSED"
        return ""

    def __str__(self) -> str:
        text = f"{self.label:46} {_number(self.value):>10} {self.unit}"
        if self.peer:
            ratio = _number(self.value / self.peer_value)
            text += f" = {ratio} x {self.peer} ({_number(self.peer_value)} {self.unit})"
        for words, bound in (("at most", self.at_most), ("at least", self.at_least)):
            if bound is not None:
                text += f"   [{words} {_number(bound)} {'x' if self.peer else self.unit}"
                text += f": {self.verdict}]"
        return text


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float  # of the largest process
    stdout: str
    stderr: str


class Bench:
    """Runs commands as the calling user, in an empty folder."""

    def __init__(self, folder: Path, repeats: int) -> None:
        self.folder = folder
        self.repeats = repeats
        self.sonde = sonde_path()

    def build(self, source: str, toolchain: Toolchain = GCC, flags: Iterable[str] = ()) -> Path:
        """Compiles a file of bench/programs."""
        return build(PROGRAMS / source, toolchain, flags)

    def once(self, *command: object, env: Mapping[str, str] | None = None) -> Run:
        """Runs a command, which must succeed."""
        words = [str(word) for word in command]
        paths = [self.folder / ".stdout", self.folder / ".stderr"]
        with paths[0].open("w") as stdout, paths[1].open("w") as stderr:
            started = time.perf_counter()
            process = subprocess.Popen(
                words,
                cwd=self.folder,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output, errors = (path.read_text(errors="replace") for path in paths)
        if process.returncode:
            raise RuntimeError(
                f"{shlex.join(words)}: status {process.returncode}\n{errors[-2000:]}"
            )
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output, errors)

    def best(self, *command: object, env: Mapping[str, str] | None = None) -> Run:
        """The fastest of several runs: noise only ever adds time."""
        runs = [self.once(*command, env=env) for _ in range(self.repeats)]
        return min(runs, key=lambda run: run.seconds)

    def in_turns(self, *commands: Sequence[object]) -> list[float]:
        """The best time of each, run by turns so that a slow spell of the machine hits all."""
        rounds = [[self.once(*each).seconds for each in commands] for _ in range(self.repeats)]
        return [min(times) for times in zip(*rounds)]

    def runs_in_turns(self, *commands: Sequence[object]) -> list[Run]:
        """The same, with all that is known of each one's best run."""
        rounds = [[self.once(*each) for each in commands] for _ in range(self.repeats)]
        by_command: list[Sequence[Run]] = list(zip(*rounds))
        return [min(runs, key=lambda run: run.cpu_seconds) for runs in by_command]

    def summary(self, command: str, *arguments: object) -> Json:
        """The last line of a sonde command's JSON, however long the rest is."""
        path = self.folder / "summary.json"
        self.once(self.sonde, command, "--json", "-o", path, *arguments)
        summary: Json = json.loads(self.once("tail", "-n", 1, path).stdout)
        path.unlink()
        return summary

    @contextlib.contextmanager
    def background(self, *command: object) -> Iterator["subprocess.Popen[bytes]"]:
        """Runs a command, and its children, for no longer than the block."""
        with subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)


Benchmark = Callable[[Bench], Iterator[Figure]]
BENCHMARKS: list[Benchmark] = []


def benchmark(function: Benchmark) -> Benchmark:
    """Registers a generator of figures. The first line of its docstring is its title."""
    BENCHMARKS.append(function)
    return function
