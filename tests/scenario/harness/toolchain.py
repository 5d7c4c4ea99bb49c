"""Builds test programs, once for each combination of sources, compiler and flags."""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable

from .places import PROGRAMS, cache_folder, cached

CXX_DRIVERS = {"gcc": "g++", "clang": "clang++"}


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    flags: tuple[str, ...]

    def plus(self, *flags: str) -> "Toolchain":
        return Toolchain(self.compiler, self.flags + flags)

    def __str__(self) -> str:
        return self.compiler + "".join(flag for flag in self.flags if flag.lower() != "-fno-pie")


def _toolchain(compiler: str, level: str, pie: bool) -> Toolchain:
    return Toolchain(compiler, (level,) if pie else (level, "-fno-pie", "-no-pie"))


def _matrix() -> list[Toolchain]:
    """Every pair of compiler, level and PIE; or every triple, on request."""
    everything = os.environ.get("SONDE_MATRIX") == "full"
    return [
        _toolchain(compiler, level, pie)
        for row, compiler in enumerate(("gcc", "clang"))
        for column, level in enumerate(("-O0", "-O2", "-Os"))
        for pie in (True, False)
        if everything or pie == bool((row + column) % 2)
    ]


GCC = Toolchain("gcc", ("-O2",))
CLANG = Toolchain("clang", ("-O2",))
STATIC = GCC.plus("-static")
MUSL = Toolchain("musl-gcc", ("-O2",))
COMPILERS = [GCC, CLANG]
MATRIX = _matrix()


@functools.cache
def _identity(compiler: str) -> bytes:
    path = shutil.which(compiler)
    if not path:
        raise RuntimeError(f"{compiler} is not installed; `make test` installs it")
    return f"{path} {os.stat(path).st_mtime_ns}".encode()


def _with_headers(sources: Iterable[Path]) -> dict[str, Path]:
    """The sources and what they include in quotes, by the name that each has in the build."""
    found = {source.name: source for source in sources}
    pending = list(found.values())
    while pending:
        including = pending.pop()
        for name in re.findall(
            r'^#include "([^"/]+)"', including.read_text(errors="replace"), re.M
        ):
            header = next(
                (f / name for f in (including.parent, PROGRAMS) if (f / name).exists()), None
            )
            if header and name not in found:
                found[name] = header
                pending.append(header)
    return found


def _command(names: list[str], toolchain: Toolchain, flags: list[str], output: str) -> list[str]:
    suffixes = {Path(name).suffix for name in names}
    if ".go" in suffixes:
        return ["go", "build", "-o", output, *flags, *names]
    if ".rs" in suffixes:
        rustc = toolchain.compiler if toolchain.compiler.endswith("rustc") else "rustc"
        return [rustc, "--edition=2021", "-g", "-O", "-o", output, *names, *flags]
    compiler = toolchain.compiler
    if suffixes & {".cc", ".cpp"}:
        compiler = CXX_DRIVERS.get(compiler, compiler)
    chosen = list(toolchain.flags)
    if "-shared" in flags:
        chosen = [flag for flag in chosen if flag not in ("-fno-pie", "-no-pie")] + ["-fPIC"]
    return [compiler, "-g", "-D_GNU_SOURCE", "-pthread", *chosen, "-o", output, *names, *flags]


def build(
    sources: str | Path | Iterable[str | Path],
    toolchain: Toolchain = GCC,
    flags: Iterable[str | Path] = (),
    name: str | None = None,
) -> Path:
    """Compiles C, C++, assembly, Go or Rust, with debug information, and returns the result.

    Relative paths start at PROGRAMS. The sources are copied beside the result, where the debug
    information finds them. `flags` come last; with "-shared" the result is libNAME.so. The result
    is shared between tests: copy it before changing it.
    """
    paths = [PROGRAMS / s for s in ([sources] if isinstance(sources, (str, Path)) else sources)]
    extra = [str(flag) for flag in flags]
    output = name or (f"lib{paths[0].stem}.so" if "-shared" in extra else paths[0].stem)
    command = _command([path.name for path in paths], toolchain, extra, output)
    files = _with_headers(paths)

    def fill(folder: Path) -> None:
        for copy, original in files.items():
            shutil.copyfile(original, folder / copy)
        environment = dict(os.environ, GOCACHE=str(cache_folder() / "go"), PWD=str(folder))
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")

    inputs = [
        _identity(command[0]),
        *map(str.encode, command),
        *map(Path.read_bytes, files.values()),
    ]
    return cached(output, inputs, fill) / output


def build_many_functions(count: int, folder: Path) -> Path:
    """A program of the functions f0 to f`count - 1`. See x86_64/call_functions.c for its use."""
    program, functions = folder / f"functions-{count}", folder / "functions.o"
    subprocess.run([build("x86_64/write_functions.c"), str(count), functions], check=True)
    caller = build("x86_64/call_functions.c", flags=["-c"])
    subprocess.run(
        ["gcc", "-fuse-ld=lld", "-pthread", "-o", program, caller, functions], check=True
    )
    functions.unlink()
    return program
