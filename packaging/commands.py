"""The command's own option tables, as `sonde help --json` gives them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Option:
    letter: str | None
    name: str | None
    argument: str | None
    help: str

    @property
    def spellings(self) -> list[str]:
        return [dashes + text for dashes, text in (("-", self.letter), ("--", self.name)) if text]


@dataclass
class Command:
    name: str
    alias: str | None
    summary: str
    usage: str
    description: str
    groups: list[tuple[str, list[Option]]]
    examples: list[tuple[str, str]]  # purpose and command

    @property
    def names(self) -> list[str]:
        return [self.name, self.alias] if self.alias else [self.name]

    @property
    def options(self) -> list[Option]:
        return [option for _, options in self.groups for option in options]

    @property
    def runs_a_program(self) -> bool:
        return any(option.name == "duration" for option in self.options)

    @property
    def operands(self) -> str:
        """What its words are, other than options. A script's program comes only after --."""
        if self.name in ("help", "run"):
            return "commands" if self.name == "help" else "scripts"
        return "program" if self.runs_a_program else "files"


def read_commands(sonde: str) -> list[Command]:
    lines = subprocess.check_output([sonde, "help", "--json"], encoding="utf-8").splitlines()
    return [
        Command(
            name=table["name"],
            alias=table["alias"],
            summary=table["summary"],
            usage=table["usage"] or "",
            description=table["description"] or table["summary"],
            groups=[
                (group["title"] or "", [Option(**option) for option in group["options"]])
                for group in table["groups"]
            ],
            examples=[(example["purpose"], example["command"]) for example in table["examples"]],
        )
        for table in map(json.loads, lines)
    ]


def fill(template: str, **parts: str) -> str:
    """A file of this folder, with each @NAME@ replaced."""
    text = (Path(__file__).parent / template).read_text(encoding="utf-8")
    for name, part in parts.items():
        text = text.replace(f"@{name}@", part)
    return text
