#!/usr/bin/env python3
"""Turns the viewer into a C file, so that building sonde needs no JavaScript tools.

Usage: bundle.py OUTPUT.c DEPFILE

Modules may use only `import { a, b } from "./x.js"` and `export` before a declaration. Each
becomes a function that returns its exports.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path

VIEWER = Path(__file__).resolve().parent
IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async )?(?:function|class|const) (\w+))", re.MULTILINE)
# Comments that have their lines to themselves. A page has no use for them.
COMMENT = re.compile(r"^ */\*(?:(?!\*/).)*\*/\n", re.MULTILINE | re.DOTALL)


def module_name(path: Path) -> str:
    return "module_" + re.sub(r"\W", "_", str(path.relative_to(VIEWER / "src").with_suffix("")))


def add_module(path: Path, modules: dict[Path, str]) -> None:
    """Adds a module after those that it imports."""

    def link(match: re.Match[str]) -> str:
        imported = (path.parent / match[2]).resolve()
        if imported not in modules:
            add_module(imported, modules)
        return f"const {match[1]} = {module_name(imported)};"

    source = IMPORT.sub(link, COMMENT.sub("", path.read_text(encoding="utf-8")))
    exports = ", ".join(match[2] for match in EXPORT.finditer(source))
    body = EXPORT.sub(r"\1", source)
    if re.search(r"^(import|export)\b|</script|<!--", body, re.MULTILINE):
        sys.exit(f"{path}: has an import, an export or markup that cannot be bundled")
    modules[
        path
    ] = f"const {module_name(path)} = (() => {{\n{body}return {{ {exports} }};\n}})();\n"


def policy_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def c_string(name: str, text: str) -> str:
    def escape(line: str) -> str:
        return "".join(
            chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
            for byte in line.encode()
        )

    lines = "".join(f'\n"{escape(line)}"' for line in text.splitlines(keepends=True))
    return f"const char {name}[] ={lines};\n"


def main(output: str, depfile: str) -> None:
    modules: dict[Path, str] = {}
    add_module(VIEWER / "src/main.js", modules)
    script = "".join(modules.values())
    style = (VIEWER / "page.css").read_text(encoding="utf-8")
    before, after = (VIEWER / "page.html").read_text(encoding="utf-8").split("{recording}")
    before = before.format(
        style=style, style_hash=policy_hash(style), script_hash=policy_hash(script)
    )
    Path(output).write_text(
        c_string("viewer_before_recording", before)
        + c_string("viewer_after_recording", after.format(script=script))
    )
    inputs = " ".join(str(path).replace(" ", "\\ ") for path in modules)
    Path(depfile).write_text(f"{output}: {inputs}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
