"""What the tests of values share."""

from harness import PROGRAMS, Toolchain

LEVELS = [
    Toolchain(compiler, (level,)) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")
]

OPTIMIZED_OUT = {"unavailable": "optimized out"}
FAULT = {"unavailable": "fault"}


def line_of(source: str, mark: str) -> str:
    """SRC:LINE for the line that has a comment of one word."""
    lines = (PROGRAMS / "values" / source).read_text().split("\n")
    return f"{source}:{next(n for n, text in enumerate(lines, 1) if f'/* {mark} */' in text)}"


def probes(*definitions: str) -> list[str]:
    return [word for definition in definitions for word in ("-P", definition)]
