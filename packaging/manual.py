"""Manual pages."""

import re

from commands import Command, Option, fill

ESCAPES = {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "^": r"\(ha", "~": r"\(ti"}


def literal(text: str) -> str:
    """Text that prints, and so pastes into a shell, exactly as it is."""
    escaped = "".join(ESCAPES.get(c, c) if c.isascii() else f"\\[u{ord(c):04X}]" for c in text)
    return rf"\&{escaped}" if escaped.startswith(".") else escaped


def prose(text: str) -> str:
    return re.sub(r"`([^`]*)`", r"\\fB\1\\fR", literal(text))


def option_entry(option: Option) -> list[str]:
    spellings = ", ".join(rf"\fB{literal(spelling)}\fR" for spelling in option.spellings)
    argument = rf" \fI{literal(option.argument)}\fR" if option.argument else ""
    return [".TP", spellings + argument, prose(option.help)]


def command_page(command: Command, version: str) -> str:
    lines = [
        f'.TH SONDE\\-{command.name.upper()} 1 "" "sonde {version}" "Sonde Manual"',
        ".nh",
        ".ad l",
    ]
    lines += [".SH NAME", rf"sonde\-{command.name} \- {literal(command.summary)}", ".SH SYNOPSIS"]
    for form in command.usage.split("\n"):
        lines += [rf"\fBsonde {command.name}\fR {literal(form)}", ".br"]
    lines.append(".SH DESCRIPTION")
    for line in command.description.split("\n"):
        lines += [prose(line), ".br"] if line else [".PP"]
    if command.alias:
        lines += [".PP", rf"\fBsonde {command.alias}\fR is another name for it."]
    if command.groups:
        lines.append(".SH OPTIONS")
    for title, options in command.groups:
        if title and title != "Options":
            lines.append(f".SS {literal(title)}")
        lines += [line for option in options for line in option_entry(option)]
    if command.examples:
        lines.append(".SH EXAMPLES")
    for purpose, example in command.examples:
        lines += [".PP", f"{prose(purpose)}:", ".IP", ".EX", literal(example), ".EE"]
    lines += [".SH SEE ALSO", r"\fBsonde\fR(1) for the syntax of probes and the exit status."]
    return "\n".join(lines) + "\n"


def overview_page(commands: list[Command], version: str) -> str:
    entries = [f".TP\n.BR sonde\\-{c.name} (1)\n{prose(c.summary)}" for c in commands]
    return fill("sonde.1.in", VERSION=version, COMMANDS="\n".join(entries))
