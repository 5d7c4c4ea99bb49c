"""The base class of scenario tests."""

import functools
import os
import shutil
import tempfile
import unittest
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, TypeVar

from .output import Json, Table, Trace, parse_lines
from .places import NOBODY, is_root, sonde_path
from .process import Argument, Background, Result

Function = TypeVar("Function", bound=Callable[..., Any])
Amount = TypeVar("Amount")


def timeout(seconds: int) -> Callable[[Function], Function]:
    """Gives a test, or a class, longer than the runner's default. The longest start first."""

    def mark(test: Function) -> Function:
        setattr(test, "timeout_seconds", seconds)
        return test

    return mark


def scaled(quick: Amount, long: Amount) -> Amount:
    """How much a test does in `make test`, and how much in `make campaign`."""
    return long if os.environ.get("SONDE_LONG") else quick


def for_each(cases: Iterable[Any] | Mapping[str, Any]) -> Callable[[Function], Function]:
    """Makes `test(self, case)` one test for each case, named after it or after its key."""
    pairs = list(cases.items()) if isinstance(cases, Mapping) else [(str(c), c) for c in cases]
    named = dict(pairs)
    if not named or len(named) != len(pairs):
        raise ValueError("for_each needs at least one case, and a different name for each")

    def mark(test: Function) -> Function:
        setattr(test, "cases", named)
        return test

    return mark


def _with_case(test: Callable[..., None], case: Any) -> Callable[..., None]:
    @functools.wraps(test)
    def one_case(self: unittest.TestCase) -> None:
        test(self, case)

    return one_case


class WithCases(unittest.TestCase):
    """Tests in which `for_each` may be used."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, test in list(vars(cls).items()):
            if name.startswith("test") and hasattr(test, "cases"):
                delattr(cls, name)
                for label, case in test.cases.items():
                    setattr(cls, f"{name}[{label}]", _with_case(test, case))


class Scenario(WithCases):
    """Each test has an empty folder, `self.folder`, which is the programs' directory and home.

    Programs run without privileges unless given `privileged=True`, and must end with `status`
    (0 by default, None for any). Other options are `stdin`, `env`, and those of `Popen`.
    """

    maxDiff = 4000

    @functools.cached_property
    def folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="sonde-test-")).resolve()
        folder.chmod(0o755)
        if is_root():
            os.chown(folder, NOBODY, NOBODY)
        if os.environ.get("SONDE_KEEP"):
            print(f"keeping {folder}")
        else:
            self.addCleanup(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def start(self, *command: Argument, **options: Any) -> Background:
        """Starts a program, which is killed at the end of the test if it still runs."""
        process = Background(command, self.folder, **options)
        self.addCleanup(process.close)
        if os.environ.get("SONDE_KEEP"):
            print(f"$ {process}")
        return process

    def execute(
        self, *command: Argument, status: int | None = 0, stdin: str | bytes = b"", **options: Any
    ) -> Result:
        process = self.start(*command, **options)
        result = process.finish(status, stdin)
        process.close()
        return result

    def sonde(self, *arguments: Argument, **options: Any) -> Result:
        return self.execute(sonde_path(), *arguments, **options)

    def start_sonde(self, *arguments: Argument, **options: Any) -> Background:
        return self.start(sonde_path(), *arguments, **options)

    def json(self, command: str, *arguments: Argument, **options: Any) -> list[Json]:
        """The lines that any command prints to stdout with --json."""
        return parse_lines(self.sonde(command, "--json", *arguments, **options).stdout)

    def stat(self, *arguments: Argument, **options: Any) -> Table:
        return Table(*self._json_in_file("stat", arguments, options))

    def record(self, *arguments: Argument, **options: Any) -> Result:
        """Writes sonde.data, which `report()` and `trace()` then read."""
        return self.sonde("record", *arguments, **options)

    def report(self, *arguments: Argument, **options: Any) -> Table:
        result = self.sonde("report", "--json", *arguments, **options)
        return Table(result.stdout, result)

    def trace(self, *arguments: Argument, **options: Any) -> Trace:
        """Live with a target, else from the recording."""
        return Trace(*self._json_in_file("trace", arguments, options))

    def _json_in_file(
        self, command: str, arguments: Iterable[Argument], options: Mapping[str, Any]
    ) -> tuple[str, Result]:
        path = self.folder / f"{command}.json"
        path.unlink(missing_ok=True)
        result = self.sonde(command, "--json", "-o", path.name, *arguments, **options)
        assert path.exists(), f"no output:\n{result}"
        return path.read_text(), result
