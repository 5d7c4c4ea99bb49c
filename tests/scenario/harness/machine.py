"""What a machine may lack, which is the only reason to skip a test.

The runner fails any other skip. A missing package is no such reason, and neither is anything that
sonde did or failed to do.
"""

import functools
import os
import shutil
import subprocess
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, NoReturn, TypeVar

from .places import is_root
from .process import WITHOUT_PRIVILEGES

Test = TypeVar("Test", bound=Callable[..., Any])

# Starts the reason of each skip that the runner accepts.
EXPECTED = "as expected, "


def skip_as_expected(reason: str) -> NoReturn:
    raise unittest.SkipTest(EXPECTED + reason)


@dataclass(frozen=True)
class Need:
    """Something that a test needs of the machine. `is_met` must find out without sonde."""

    reason_to_skip: str
    is_met: Callable[[], bool]

    def require(self) -> None:
        """Skips the rest of the running test if the machine lacks this."""
        if not self.is_met():
            skip_as_expected(self.reason_to_skip)


def needs(need: Need) -> Callable[[Test], Test]:
    """Skips a test, or a class of tests, on a machine that lacks `need`."""
    return unittest.skipUnless(need.is_met(), EXPECTED + need.reason_to_skip)


def cpu_flag(flag: str) -> Need:
    """A feature of the CPU, by its name in /proc/cpuinfo."""
    return Need(
        f"this CPU has no {flag}", lambda: flag in Path("/proc/cpuinfo").read_text().split()
    )


@functools.cache
def _user_namespaces_work() -> bool:
    command = [*WITHOUT_PRIVILEGES, "unshare", "--map-root-user", "--mount", "true"]
    return subprocess.run(command, capture_output=True).returncode == 0


ROOT_USER = Need("only root can run this", is_root)
TWO_CPUS = Need("there is only one CPU to run on", lambda: len(os.sched_getaffinity(0)) > 1)
USER_NAMESPACES = Need("this kernel gives an ordinary user no namespaces", _user_namespaces_work)
MICROMAMBA = Need("this machine has no micromamba", lambda: bool(shutil.which("micromamba")))
