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
        """The values that it prints, and the program's output. It must give no warning."""
        result = self.sonde("run", "-q", "-f", "json", "-o", "out", "-e", text, "--", program)
        self.assertEqual(result.stderr, "")
        lines = (self.folder / "out").read_text().split("\n")
        return [json.loads(line)["data"] for line in lines if line], result.stdout

    def check_script(self, program):
        """A script has the same values, but for an address, which is a number there."""
        expressions = list(printed(self.execute(program).stdout))
        actions = "".join(f"print({expression});" for expression in expressions)
        values, output = self.run_script(f"uprobe:{program}:inspect {{ {actions} }}", program)
        expected = {
            expression: int(value, 16) if str(value).startswith("0x") else value
            for expression, value in printed(output).items()
        }
        self.assertEqual(dict(zip(expressions, values)), expected)
