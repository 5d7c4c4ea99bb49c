"""Writes the C file that holds the scripts given to it: embed.py OUTPUT SCRIPT..."""

import sys
from pathlib import Path


def literal(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


def entry(path: Path) -> str:
    """A script's summary is the comment that follows its #! line."""
    text = path.read_text(encoding="utf-8")
    summary = text.splitlines()[1].removeprefix("// ")
    return f"    {{{literal(path.stem)}, {literal(summary)}, {literal(text)}}},\n"


def main() -> None:
    output, *scripts = map(Path, sys.argv[1:])
    entries = "".join(entry(path) for path in sorted(scripts, key=lambda path: path.stem))
    output.write_text(
        '#include "output/script/library.h"\n\n'
        f"const struct library_script script_library[] = {{\n{entries}    {{0}},\n}};\n"
    )


if __name__ == "__main__":
    main()
