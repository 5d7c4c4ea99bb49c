"""Finds tests, and runs each in a process of its own, as many at once as there are cores."""

import argparse
import contextlib
import importlib.util
import inspect
import io
import multiprocessing
import multiprocessing.connection
import os
import resource
import signal
import sys
import time
import unittest
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from .machine import EXPECTED
from .places import ROOT, forget_unused, sonde_path
from .scenario import scaled

TESTS = ROOT / "tests"
CAMPAIGN = TESTS / "campaign"
DEFAULT_TIMEOUT_SECONDS = 120
CLEANUP_SECONDS = 20


@dataclass
class Outcome:
    name: str
    verdict: str  # passed, failed or skipped
    detail: str = ""
    seconds: float = 0


@dataclass
class Job:
    """One test; or all of a class that shares a `setUpClass`."""

    tests: list[unittest.TestCase]

    @property
    def seconds(self) -> int:
        return sum(map(timeout_of, self.tests))


def name_of(test: unittest.TestCase) -> str:
    return test.id()


def timeout_of(test: unittest.TestCase) -> int:
    of_class = getattr(test, "timeout_seconds", DEFAULT_TIMEOUT_SECONDS)
    return int(getattr(getattr(test, test._testMethodName), "timeout_seconds", of_class))


def load(path: Path) -> Iterator[list[unittest.TestCase]]:
    """The tests of each class in a file, which may import the modules beside it."""
    shown = path.relative_to(TESTS) if path.is_relative_to(TESTS) else Path(path.name)
    name = str(shown.with_suffix("")).removeprefix("scenario/")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    for _, value in inspect.getmembers(module, inspect.isclass):
        if issubclass(value, unittest.TestCase) and value.__module__ == name:
            yield [value(method) for method in unittest.TestLoader().getTestCaseNames(value)]


def find_jobs(selectors: list[str]) -> list[Job]:
    paths = [Path(word).resolve() for word in selectors if "/" in word or word.endswith(".py")]
    paths = [path for path in paths if path.exists()]
    words = [word for word in selectors if Path(word).resolve() not in paths]
    jobs = []
    usual = [place for place in TESTS.iterdir() if place.is_dir() and place != CAMPAIGN]
    for place in paths or scaled(usual, [TESTS]):
        for path in [place] if place.is_file() else sorted(place.rglob("test_*.py")):
            for tests in load(path):
                tests = [t for t in tests if not words or any(w in name_of(t) for w in words)]
                if tests and shares_set_up(type(tests[0])):
                    jobs.append(Job(tests))
                else:
                    jobs += [Job([test]) for test in tests]
    names = [name_of(test) for job in jobs for test in job.tests]
    for word in words:
        if not any(word in name for name in names):
            sys.exit(f"There is no file, folder or test that matches '{word}'.")
    return sorted(jobs, key=lambda job: -max(map(timeout_of, job.tests)))


def shares_set_up(case: type) -> bool:
    return any("setUpClass" in vars(base) for base in case.__mro__ if base is not unittest.TestCase)


class Reporter(unittest.TestResult):
    """In a worker: enforces timeouts, and sends each test's outcome to the runner."""

    def __init__(self, pipe: multiprocessing.connection.Connection, printed: io.StringIO) -> None:
        super().__init__()
        self.pipe = pipe
        self.printed = printed
        self.started = time.monotonic()

    def startTest(self, test: unittest.TestCase) -> None:
        self.started = time.monotonic()
        # It repeats, because a test goes on after a failed subtest.
        signal.setitimer(signal.ITIMER_REAL, timeout_of(test), 2)

    def stopTest(self, test: unittest.TestCase) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        self.send(name_of(test))

    def send(self, name: str) -> None:
        problems = [
            (f"{test._subDescription()}\n" if hasattr(test, "_subDescription") else "") + text
            for test, text in self.errors + self.failures
        ]
        problems += [
            f"unexpected skip: {why}\nSee harness/machine.py for the reasons to skip a test.\n"
            for _, why in self.skipped
            if not why.startswith(EXPECTED)
        ]
        if self.expectedFailures or self.unexpectedSuccesses:
            problems.append("a test may not be marked as expected to fail\n")
        verdict = "failed" if problems else "skipped" if self.skipped else "passed"
        detail = self.printed.getvalue() + "".join(problems or [why for _, why in self.skipped])
        self.pipe.send(Outcome(name, verdict, detail, time.monotonic() - self.started))
        self.errors, self.failures, self.skipped = [], [], []
        self.expectedFailures, self.unexpectedSuccesses = [], []
        self.printed.seek(0)
        self.printed.truncate()


def on_alarm(*_: Any) -> None:
    raise AssertionError("the test timed out")


def reset_signals() -> None:
    """Programs inherit ignored and blocked signals, such as nohup's and a background job's."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    # Python itself ignores these two, and restores them in each program that it starts.
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def work(job: Job, pipe: multiprocessing.connection.Connection) -> None:
    os.setsid()
    reset_signals()
    signal.signal(signal.SIGALRM, on_alarm)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        reporter = Reporter(pipe, printed)
        unittest.TestSuite(job.tests).run(reporter)
        if reporter.errors or reporter.skipped:
            reporter.send(name_of(job.tests[0]).rpartition(".")[0])
    pipe.send(None)  # Only this shows that no test ended the process early.


def kill_session(session: int) -> None:
    """Ends whatever a worker started and left behind."""
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.getsid(int(entry)) == session:
                os.kill(int(entry), signal.SIGKILL)


class Worker:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.finished = False
        self.pipe, theirs = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.get_context("fork").Process(target=work, args=(job, theirs))
        self.process.start()
        theirs.close()
        self.deadline = time.monotonic() + job.seconds + CLEANUP_SECONDS

    def end(self) -> None:
        assert self.process.pid
        kill_session(self.process.pid)
        self.process.join()
        self.pipe.close()

    def poll(self) -> Iterator[Outcome]:
        """What it has to say. Its pipe is closed once it has ended."""
        try:
            while self.pipe.poll():
                if outcome := self.pipe.recv():
                    yield outcome
                else:
                    self.finished = True
            if time.monotonic() < self.deadline:
                return
        except EOFError:
            self.process.join(CLEANUP_SECONDS)
        self.end()
        if self.process.exitcode or not self.finished:
            yield Outcome(name_of(self.job.tests[0]), "failed", "its process hung or died")


def run(jobs: list[Job], parallel: int) -> Iterator[Outcome]:
    workers: list[Worker] = []
    try:
        while jobs or workers:
            while jobs and len(workers) < parallel:
                workers.append(Worker(jobs.pop(0)))
            multiprocessing.connection.wait([worker.pipe for worker in workers], timeout=1)
            for worker in workers:
                yield from worker.poll()
            workers = [worker for worker in workers if not worker.pipe.closed]
    finally:
        for worker in workers:
            worker.end()


def show(outcome: Outcome, verbose: bool) -> None:
    if verbose or outcome.verdict != "passed":
        label = "FAILED" if outcome.verdict == "failed" else outcome.verdict
        print(f"{label:7} {outcome.seconds:5.1f} s  {outcome.name}", flush=True)
        for line in outcome.detail.encode(errors="replace").decode().splitlines():
            print(f"    {line}", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("selectors", nargs="*", help="files, folders, or parts of test names")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("-v", "--verbose", action="store_true", help="show passing tests too")
    parser.add_argument("-x", "--fail-fast", action="store_true", help="stop at the first failure")
    parser.add_argument("-l", "--list", action="store_true", help="only name the tests")
    parser.add_argument("--keep", action="store_true", help="keep folders, and show commands")
    return parser.parse_intermixed_args()


def main() -> int:
    arguments = parse_arguments()
    if arguments.keep:
        os.environ["SONDE_KEEP"] = "1"
    os.umask(0o022)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # With SIGCHLD ignored, the kernel discards exit statuses.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    jobs = find_jobs(arguments.selectors)
    if arguments.list:
        print(*sorted(name_of(test) for job in jobs for test in job.tests), sep="\n")
        return 0
    forget_unused()
    sonde_path()
    print(f"Running {sum(len(job.tests) for job in jobs)} tests", flush=True)
    totals: Counter[str] = Counter()
    for outcome in run(jobs, arguments.jobs):
        show(outcome, arguments.verbose or arguments.keep)
        totals[outcome.verdict] += 1
        if totals["failed"] and arguments.fail_fast:
            break
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    if not totals["passed"] and not totals["failed"]:
        print("No test ran, so nothing was checked.")
    return 1 if totals["failed"] or not totals["passed"] else 0
