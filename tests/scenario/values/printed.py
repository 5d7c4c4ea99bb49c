"""Holds values to what a program prints of them: lines of an expression, a tab and its JSON."""

import json

from harness import Scenario


def printed(text):
    return {
        expression: json.loads(value)
        for expression, value in (line.split("\t") for line in text.splitlines())
    }


class Printed(Scenario):
    maxDiff = None

    def traced(self, place, expressions, *command):
        """The values at each hit, by expression, and the trace."""
        named = " ".join(f"v{i}=({text})" for i, text in enumerate(expressions))
        trace = self.trace("-P", f"{place} {named}", "--", *command)
        return [dict(zip(expressions, event["fields"].values())) for event in trace.events], trace

    def check_probe(self, program):
        """Addresses and the order of hashes differ between runs, so the traced run is the truth."""
        expressions = list(printed(self.execute(program).stdout))
        (found,), trace = self.traced("inspect", expressions, program)
        self.assertEqual(found, printed(trace.result.stdout))

    def run_script(self, text, program):
        """The lines that it prints. It must give no warning."""
        result = self.sonde("run", "-q", "-o", "script.out", "-e", text, "--", program)
        self.assertEqual(result.stderr, "")
        return (self.folder / "script.out").read_text().rstrip("\n").split("\n")

    def check_script(self, program, point, left_out=()):
        """A script has the same numbers and strings."""
        expected = {
            expression: str(int(value) if isinstance(value, bool) else value)
            for expression, value in printed(self.execute(program).stdout).items()
            if isinstance(value, (int, str))
            and not str(value).startswith("0x")
            and expression not in left_out
        }
        actions = "".join(f"print({expression});" for expression in expected)
        lines = self.run_script(f"{point}:{program}:inspect {{ {actions} }}", program)
        self.assertEqual(dict(zip(expected, lines)), expected)
