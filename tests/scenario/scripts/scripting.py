"""What the tests of `sonde run` share."""

from pathlib import Path
from typing import Any

from harness import PROGRAMS, Result, Scenario
from harness.process import Argument

ORDERS = "scripts/orders.c"
# The line of charge() that prints its variables.
PRICED = next(
    number
    for number, line in enumerate((PROGRAMS / ORDERS).read_text().splitlines(), 1)
    if "printf(" in line
)
# What that line prints.
PRINT_ORDER = (
    r'printf("%d %s %s %d %.4f %d %ld\n", order->id, order->item, order->code, quantity, amount, '
    "left, total_items);"
)


def lines_of(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


class Scripting(Scenario):
    def script(self, text: str, *arguments: Argument, **options: Any) -> tuple[list[str], Result]:
        """The lines that the script printed, less the empty ones. The result has the program's."""
        output: Path = self.folder / "script.out"
        result = self.sonde("run", "-q", "-o", output.name, "-e", text, *arguments, **options)
        return lines_of(output.read_text(errors="surrogateescape")), result

    def printed(self, text: str, *arguments: Argument, **options: Any) -> list[str]:
        """The same lines, of a run that must have no warnings."""
        lines, result = self.script(text, *arguments, **options)
        self.assertEqual(result.stderr, "")
        return lines
