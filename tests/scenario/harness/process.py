"""Runs programs as an ordinary user would: without privileges, in a clean environment."""

import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence, TypeVar

from .places import NOBODY, is_root, sonde_path

Argument = str | int | float | Path
T = TypeVar("T")

PATIENCE_SECONDS = 60.0
# What comes before a command so that it runs as an ordinary user.
WITHOUT_PRIVILEGES = (
    ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if is_root() else []
)


def wait_until(condition: Callable[[], T], what: str, seconds: float = PATIENCE_SECONDS) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    pause = 0.001
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
    return value


def _decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _shorten(text: str) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) < 3000 else f"{text[:1500]}\n[...]\n{text[-1500:]}"


@dataclass
class Result:
    command: list[str]
    status: int  # 128 + N for signal N, as in a shell
    raw_stdout: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return _decode(self.raw_stdout)

    def expect(self, status: int | None) -> "Result":
        if status is not None and self.status != status:
            raise AssertionError(f"expected status {status}:\n{self}")
        return self

    def __str__(self) -> str:
        return (
            f"$ {shlex.join(self.command)}\nstatus {self.status}\n"
            f"--- stdout\n{_shorten(self.stdout)}\n--- stderr\n{_shorten(self.stderr)}"
        )


class Background:
    """A running program, in a process group of its own. Its stdin and stdout are pipes."""

    def __init__(
        self,
        command: Sequence[Argument],
        folder: Path,
        env: Mapping[str, str] | None = None,
        privileged: bool = False,
        **popen_options: Any,
    ) -> None:
        self.command = [str(word) for word in command]
        environment = {
            "PATH": f"{sonde_path().parent}:/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin",
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LANG": "C.UTF-8",
            # A program on a tracepoint would run for every process of this machine.
            "SONDE_NO_BPF": "1",
            **(env or {}),
        }
        prefix = [] if privileged else WITHOUT_PRIVILEGES
        self._errors = tempfile.TemporaryFile("a+b")
        self._unread = b""
        options: dict[str, Any] = {
            "cwd": folder,
            "env": environment,
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": self._errors,
            "preexec_fn": None if popen_options.get("start_new_session") else os.setpgrp,
            "bufsize": 0,
        }
        self.popen = subprocess.Popen(prefix + self.command, **(options | popen_options))
        self.pid = self.popen.pid

    def __str__(self) -> str:
        return shlex.join(self.command)

    @property
    def stderr(self) -> str:
        """What it has written so far."""
        fd = self._errors.fileno()
        return _decode(os.pread(fd, os.fstat(fd).st_size, 0))

    def send(self, text: str) -> None:
        assert self.popen.stdin
        self.popen.stdin.write(text.encode())

    def read_line(self, seconds: float = PATIENCE_SECONDS) -> str:
        """The next line of stdout, without its newline."""
        assert self.popen.stdout
        while b"\n" not in self._unread:
            if not select.select([self.popen.stdout], [], [], seconds)[0]:
                raise AssertionError(f"no line from {self}:\n{self.stderr}")
            more = os.read(self.popen.stdout.fileno(), 65536)
            if not more:
                raise AssertionError(f"its output ended early:\n{self.finish(status=None)}")
            self._unread += more
        line, self._unread = self._unread.split(b"\n", 1)
        return _decode(line)

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def finish(self, status: int | None = 0, stdin: str | bytes = b"") -> Result:
        """Closes stdin, waits for the end and checks the status, unless that is None."""
        data = stdin.encode() if isinstance(stdin, str) else stdin
        output, _ = self.popen.communicate(data or None)
        code = self.popen.returncode
        output = self._unread + (output or b"")
        result = Result(self.command, 128 - code if code < 0 else code, output, self.stderr)
        return result.expect(status)

    def close(self) -> None:
        """Ends its whole process group, if it has not been waited for."""
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()
        for stream in (self.popen.stdin, self.popen.stdout, self._errors):
            if stream:
                stream.close()
