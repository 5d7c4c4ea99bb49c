"""`sonde run` prints what bpftrace 0.17 prints, as text and as JSON, for each script of corpus/.

The scripts trace programs/scripts/subject.c. A file of the corpus starts with a comment, and then
each script follows a header:

    === NAME [-FLAG ...] [ARGUMENT ...] [SETTING=VALUE ...]

Flags and arguments go to both tools. With -e the script is on the command line, not in a file.

    mode=WORDS       the subject's arguments
    build=optimized  the subject is a PIE built with -O2
    status=N         the exit status of both tools, if it is not 0
    linux=X.Y        the oldest kernel on which bpftrace's answer is right
    BPFTRACE_X=Y     a variable of the environment

These sections may follow the script:

    --- in 0.17 [BPFTRACE_X=Y]  an equivalent script, which bpftrace runs instead
    --- wrong: WHY              bpftrace's mistake, in a sentence. One or both of the next follow
    --- text                    the right output, except for white space at the ends of lines
    --- json                    the same for JSON. A format with no section is as in bpftrace

A script must print the same in every run. So no two values of a map may tie, and a map that is
given to print(), clear() or zero() must not change afterwards, since bpftrace does those later.
bpftrace names addresses later too, and only while the process lives: a script that prints names
uses mode=linger, and ends with exit() in idle().
"""

import ctypes
import functools
import os
import platform
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from harness import GCC, Need, Scenario, Toolchain, build, for_each
from harness.places import cached

FORMATS = {"text": [], "json": ["-f", "json"]}
BUILDS = {
    # bpftrace walks stacks by their frame pointers, and its uaddr() does not work in a PIE.
    "plain": Toolchain("gcc", ("-O0", "-fno-pie", "-no-pie", "-fcf-protection=none")),
    "optimized": GCC.plus("-fpie", "-pie"),
}


@dataclass
class Script:
    text: str
    flags: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    mode: str = ""
    build: str = "plain"
    status: str = "0"
    linux: str = "0.0"
    for_bpftrace: "Script | None" = None
    mistake: str = ""
    right_output: dict[str, str] = field(default_factory=dict)  # by format

    @classmethod
    def parse(cls, words: list[str], text: str) -> "Script":
        script = cls(text.rstrip("\n") + "\n")
        for word in words:
            name, _, value = word.partition("=")
            if word.startswith("-"):
                script.flags.append(word)
            elif name.startswith("BPFTRACE_"):
                script.environment[name] = value
            elif name in ("mode", "build", "status", "linux"):
                setattr(script, name, value)
            else:
                script.arguments.append(word)
        return script

    def command_line(self, format: str) -> list[str]:
        flags = [flag for flag in self.flags if flag != "-e"]
        source = ["-e", self.text] if "-e" in self.flags else ["script.bt"]
        command = f"./subject {self.mode}".rstrip()
        return [*FORMATS[format], *flags, *source, *self.arguments, "-c", command]


def split_at(marker: str, text: str) -> tuple[str, list[tuple[str, str]]]:
    """What precedes the first marked line; then the rest of each such line, and what follows it."""
    first, *parts = re.split(rf"^{marker} (.*)\n", text, flags=re.M)
    return first, list(zip(parts[::2], parts[1::2]))


def parse_entry(words: list[str], body: str) -> Script:
    text, sections = split_at("---", body)
    script = Script.parse(words, text)
    for title, content in sections:
        if title.startswith("in 0.17"):
            script.for_bpftrace = Script.parse(words + title.split()[2:], content)
        elif title.startswith("wrong: "):
            script.mistake = " ".join(f"{title.removeprefix('wrong: ')} {content}".split())
        elif title in FORMATS:
            script.right_output[title] = trimmed(content)
        else:
            raise ValueError(f"unknown section: {title}")
    if script.mistake and not script.right_output:
        raise ValueError(f"the right output is missing:\n{body}")
    return script


def trimmed(output: str) -> str:
    return "\n".join(line.rstrip() for line in output.strip("\n").split("\n"))


def read_corpus() -> dict[str, Script]:
    corpus = {}
    for path in sorted(Path(__file__).with_name("corpus").glob("*.txt")):
        for header, body in split_at("===", path.read_text())[1]:
            name, *words = shlex.split(header)
            name = f"{path.stem}.{name}"
            if name in corpus:
                raise ValueError(f"two scripts are called {name}")
            corpus[name] = parse_entry(words, body)
    return corpus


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
    def prepare(self, script: Script) -> list[Path]:
        """Fills the folder. bpftrace probes every process of a file, so the subject is a copy."""
        program = build("scripts/subject.c", BUILDS[script.build])
        (self.folder / "script.bt").write_text(script.text)
        (self.folder / "notice.txt").write_text('Two lines,\none with "quotes".\n')
        shutil.copy(program, self.folder)
        shutil.copy(program.with_name("subject.h"), self.folder)
        return [self.folder / name for name in ("script.bt", "notice.txt", "subject", "subject.h")]

    def portable(self, output: str) -> str:
        return output.replace(str(self.folder), "FOLDER")

    def run_sonde(self, script: Script, format: str) -> str:
        self.prepare(script)
        result = self.sonde(
            "run", *script.command_line(format), env=script.environment, status=int(script.status)
        )
        return self.portable(result.stdout)

    def run_bpftrace(self, script: Script, format: str) -> str:
        for need in (BPF, ORACLE, linux(script.linux)):
            need.require()
        files = self.prepare(script)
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
