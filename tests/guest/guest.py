"""A virtual machine in which tests may add kprobes, trace everything and change settings."""

import base64
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, ClassVar, Iterable, Mapping

from harness import Json, Result, Table, Trace, sonde_path
from harness.output import parse_lines
from harness.scenario import WithCases
from images import cached_kernel, make_initramfs, make_root_disk

Word = str | int | Path
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


class Guest:
    def __init__(
        self,
        programs: Mapping[str, Path],
        modules: Iterable[str] = (),
        counts_instructions: bool = False,
    ) -> None:
        """If it counts instructions, each one takes a nanosecond by its clocks."""
        self.work = Path(tempfile.mkdtemp(prefix="sonde-guest-"))
        kernel = cached_kernel()
        disks = [
            make_root_disk(programs, self.work),
            f"{kernel.debug_disk},readonly=on",
        ]
        command: list[str | Path] = [
            *"qemu-system-x86_64 -M q35 -cpu max -m 2G".split(),
            # One CPU that spins until another answers would be counted for its whole turn.
            *("-smp", "1" if counts_instructions else "2"),
            # With a thread for each CPU, QEMU 7.2 locks the kernel up about once in some hundred
            # times that it patches its code for a tracepoint, whichever tool asks for it.
            *("-accel", "tcg,thread=single"),
            *"-nodefaults -nic none -display none -no-reboot".split(),
            *("-kernel", kernel.image, "-initrd", make_initramfs(kernel, modules, self.work)),
            *("-append", "console=ttyS0 quiet panic=-1 mitigations=off"),
            *("-serial", f"file:{self.work / 'console'}"),
            *"-chardev stdio,id=way,signal=off -device virtio-serial".split(),
            *"-device virtserialport,chardev=way".split(),
        ]
        if counts_instructions:
            command += ["-icount", "shift=0,sleep=off"]
        for disk in disks:
            command += ["-drive", f"if=virtio,format=raw,cache=unsafe,file={disk}"]
        self.qemu = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.answers_due = 1

    def _read_line(self) -> bytes:
        assert self.qemu.stdout
        line: bytes = self.qemu.stdout.readline()
        console = (self.work / "console").read_text(errors="replace")
        assert line, f"the guest has ended:\n{console[-3000:]}"
        return line

    def wait_until_ready(self) -> None:
        assert self._read_line() == b"ready\n"
        self.answers_due = 0

    def shell(self, script: str) -> Result:
        assert self.qemu.stdin and self.qemu.stdout
        assert not self.answers_due, "the guest is still busy with an earlier test"
        self.answers_due = 1
        self.qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self.qemu.stdin.flush()
        status, output_size, error_size = map(int, self._read_line().split())
        output, errors = self.qemu.stdout.read(output_size), self.qemu.stdout.read(error_size)
        self.answers_due = 0
        return Result([script], status, output, errors.decode(errors="replace"))

    def close(self) -> None:
        self.qemu.kill()
        self.qemu.communicate()
        shutil.rmtree(self.work)


def installed(name: str) -> Path:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    assert path, f"{name} is not installed; `make test` installs it"
    return Path(path)


class GuestScenario(WithCases):
    """One boot serves a whole class. Commands run as root in an empty folder, unless `nobody`."""

    guest: ClassVar[Guest]
    modules: ClassVar[list[str]] = []  # of the kernel, to load besides the usual ones

    @classmethod
    def programs(cls) -> dict[str, Path]:
        return {}

    @classmethod
    def setUpClass(cls) -> None:
        tools = {
            "sonde": sonde_path(),
            "perf": installed("perf"),
            "setpriv": installed("setpriv"),
        }
        cls.guest = Guest(tools | cls.programs(), cls.modules)
        cls.addClassCleanup(cls.guest.close)
        cls.guest.wait_until_ready()

    def setUp(self) -> None:
        self.guest.shell("rm -rf /tmp/test; mkdir -m 777 /tmp/test").expect(0)

    def shell(self, script: str, status: int | None = 0) -> Result:
        return self.guest.shell(f"cd /tmp/test\n{script}").expect(status)

    def change(self, script: str, undo: str) -> None:
        """Runs `script` now, and `undo` after the test."""
        self.addCleanup(self.shell, undo)
        self.shell(script)

    def set_sysctl(self, name: str, value: int) -> None:
        before = self.shell(f"sysctl -n {name}").stdout.strip()
        self.change(f"sysctl {name}={value}", f"sysctl {name}={before}")

    def execute(
        self,
        *words: Word,
        status: int | None = 0,
        nobody: bool = False,
        before: str = "",
    ) -> Result:
        # By its path, since busybox's shell would prefer its own setpriv.
        user = f"/bin/{NOBODY} " if nobody else ""
        return self.shell(f"{before}\n{user}{shlex.join(map(str, words))}", status)

    def sonde(self, *arguments: Word, **options: Any) -> Result:
        return self.execute("sonde", *arguments, **options)

    def json(self, command: str, *arguments: Word, **options: Any) -> list[Json]:
        return parse_lines(self.sonde(command, "--json", *arguments, **options).stdout)

    def _json_in_file(self, command: str, *arguments: Word, **options: Any) -> tuple[str, Result]:
        result = self.sonde(command, "--json", "-o", "out.json", *arguments, **options)
        return self.shell("cat out.json && rm out.json").stdout, result

    def stat(self, *arguments: Word, **options: Any) -> Table:
        return Table(*self._json_in_file("stat", *arguments, **options))

    def trace(self, *arguments: Word, **options: Any) -> Trace:
        return Trace(*self._json_in_file("trace", *arguments, **options))
