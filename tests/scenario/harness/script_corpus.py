"""The scripts of scenario/scripts/corpus/, on which each way to run a script must agree.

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

import re
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from .places import PROGRAMS
from .toolchain import GCC, Toolchain, build

FORMATS: dict[str, list[str]] = {"text": [], "json": ["-f", "json"]}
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

    def fill(self, folder: Path) -> list[Path]:
        """bpftrace probes every process of a file, so the subject is a copy."""
        program = build("scripts/subject.c", BUILDS[self.build])
        (folder / "script.bt").write_text(self.text)
        (folder / "notice.txt").write_text('Two lines,\none with "quotes".\n')
        shutil.copy(program, folder)
        shutil.copy(program.with_name("subject.h"), folder)
        return [folder / name for name in ("script.bt", "notice.txt", "subject", "subject.h")]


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
    for path in sorted((PROGRAMS.parent / "scripts/corpus").glob("*.txt")):
        for header, body in split_at("===", path.read_text())[1]:
            name, *words = shlex.split(header)
            name = f"{path.stem}.{name}"
            if name in corpus:
                raise ValueError(f"two scripts are called {name}")
            corpus[name] = parse_entry(words, body)
    return corpus
