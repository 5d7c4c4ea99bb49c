"""Runs a script, and gives its maps, its lines and its warnings."""

import contextlib
import re
from types import SimpleNamespace

from harness import Scenario
from harness.output import parse_lines

JSON_IN_FILE = ["-f", "json", "-o", "script.json"]


class Outcome:
    def __init__(self, text, result):
        self.result = result
        self.lines = parse_lines(text)
        self.printed_maps = [
            pair
            for line in self.lines
            if line["type"] in ("map", "hist", "stats")
            for pair in line["data"].items()
        ]
        self.maps = dict(self.printed_maps)  # each as it was printed last
        self.printed = [line["data"] for line in self.lines if line["type"] == "printf"]

    def total(self, name):
        """Of all the values of a map, in all the times that it was printed."""
        values = [value for each, value in self.printed_maps if each == name]
        return sum(sum(value.values()) if isinstance(value, dict) else value for value in values)

    def troubles(self, words):
        """How often sonde says that something happened, whose warning has those words."""
        found = re.findall(rf"(?:once|([\d,]+) times), [^\n]*{words}", self.result.stderr)
        return sum(int(count.replace(",", "") or 1) for count in found)

    def lost_hits(self):
        found = re.search(r"([\d,]+) hits? (was|were) lost", self.result.stderr)
        return int(found[1].replace(",", "")) if found else 0

    def said(self, name):
        """A number that the program has printed as NAME=NUMBER."""
        found = re.search(rf"\b{name}=(-?\d+)", self.result.stdout + self.result.stderr)
        assert found, f"the program did not tell its {name}:\n{self.result}"
        return int(found[1])


class Scripted(Scenario):
    def outcome_of(self, result):
        return Outcome((self.folder / "script.json").read_text(), result)

    def script(self, text, *command, flags=(), wrapper=(), **options):
        """PROGRAM in the text stands for the command's first word."""
        text = text.replace("PROGRAM", str(command[0]))
        arguments = ["run", *JSON_IN_FILE, *flags, "-e", text, "--", *command]
        return self.outcome_of(self.execute(*wrapper, "sonde", *arguments, **options))

    def calm_script(self, text, *command, **options):
        """The same for a run that must have no warning."""
        outcome = self.script(text, *command, **options)
        self.assertNotIn("warning", outcome.result.stderr)
        return outcome

    @contextlib.contextmanager
    def attached(self, text, *flags, **options):
        """Runs a script for the length of the block; afterwards the value has its `outcome`."""
        until_stdin_ends = ["--", "sh", "-c", "echo armed; exec cat"]
        run = self.start_sonde(
            "run", *JSON_IN_FILE, "-e", text, *flags, *until_stdin_ends, **options
        )
        self.assertEqual(run.read_line(), "armed")
        place = SimpleNamespace(process=run)
        yield place
        place.outcome = self.outcome_of(run.finish())
        run.close()
