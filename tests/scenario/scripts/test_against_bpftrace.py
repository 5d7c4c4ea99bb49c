"""`sonde run` prints what bpftrace 0.17 prints, as text and as JSON, for each script of corpus/.

harness/script_corpus.py describes those files.
"""

import ctypes
import functools
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from harness import Need, Scenario, for_each
from harness.places import cached
from harness.script_corpus import FORMATS, Script, read_corpus, trimmed


def may_use_bpf() -> bool:
    """Asks for the first BPF program's id, which only an administrator may know."""
    if platform.machine() != "x86_64" or not Path("/sys/bus/event_source/devices/uprobe").exists():
        return False
    sys_bpf, prog_get_next_id, no_such_program = 321, 11, 2
    attributes = ctypes.create_string_buffer(12)
    libc = ctypes.CDLL(None, use_errno=True)
    result = libc.syscall(sys_bpf, prog_get_next_id, attributes, len(attributes))
    return bool(result == 0 or ctypes.get_errno() == no_such_program)


@functools.cache
def bpftrace_version() -> bytes:
    def ask(folder: Path) -> None:
        (folder / "version").write_bytes(subprocess.check_output(["bpftrace", "--version"]))

    path = shutil.which("bpftrace")
    if not path:
        raise RuntimeError("bpftrace is not installed; `make test` installs it")
    identity = f"{path} {os.stat(path).st_mtime_ns}".encode()
    return (cached("bpftrace-version", [identity], ask) / "version").read_bytes()


def linux(version: str) -> Need:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", text)[:2]]

    return Need(
        f"this kernel is older than {version}",
        lambda: numbers(platform.release()) >= numbers(version),
    )


BPF = Need("only root can use BPF and uprobes, and here only on x86-64", may_use_bpf)
ORACLE = Need("this system's bpftrace is not 0.17", lambda: b" v0.17." in bpftrace_version())
CORPUS = read_corpus()


class AgainstBpftrace(Scenario):
    def portable(self, output: str) -> str:
        return output.replace(str(self.folder), "FOLDER")

    def run_sonde(self, script: Script, format: str) -> str:
        script.fill(self.folder)
        result = self.sonde(
            "run", *script.command_line(format), env=script.environment, status=int(script.status)
        )
        return self.portable(result.stdout)

    def run_bpftrace(self, script: Script, format: str) -> str:
        for need in (BPF, ORACLE, linux(script.linux)):
            need.require()
        files = script.fill(self.folder)
        arguments = script.command_line(format)
        status = None if format in script.right_output else int(script.status)

        def run(folder: Path) -> None:
            # Each CPU has a buffer of its own, so lines stay in order only on one CPU.
            cpus = sorted(os.sched_getaffinity(0))
            command = ["taskset", "-c", str(cpus[os.getpid() % len(cpus)]), "bpftrace", *arguments]
            result = self.execute(*command, env=script.environment, status=status, privileged=True)
            (folder / "stdout").write_text(self.portable(result.stdout), errors="surrogateescape")

        inputs = [
            bpftrace_version(),
            repr((platform.release(), arguments, script.environment, status)).encode(),
            *(file.read_bytes() for file in files),
        ]
        answer = cached("bpftrace", inputs, run) / "stdout"
        return answer.read_bytes().decode(errors="surrogateescape")

    @for_each(CORPUS)
    def test_sonde(self, script: Script) -> None:
        for format, right in script.right_output.items():
            self.assertEqual(right, trimmed(self.run_sonde(script, format)), script.mistake)
        for format in FORMATS:
            if format not in script.right_output:
                expected = self.run_bpftrace(script.for_bpftrace or script, format)
                actual = self.run_sonde(script, format)
                self.assertEqual(expected, actual, f"- bpftrace, + sonde, for:\n{script.text}")

    @for_each({name: script for name, script in CORPUS.items() if script.mistake})
    def test_bpftrace_is_still_wrong(self, script: Script) -> None:
        for format, right in script.right_output.items():
            self.assertNotEqual(right, trimmed(self.run_bpftrace(script, format)), script.mistake)
