"""Rust's library types and results, against what the program prints."""

import os

from harness import Toolchain, build, for_each
from values.places import probes
from values.printed import Printed

LEVELS = ["-Copt-level=0", "-Copt-level=3"]


def as_debug(value):
    """What Debug writes of a value, less its spaces, brackets and the names of structs."""
    if isinstance(value, dict):
        named = (["" if name[:2] == "__" else name, as_debug(part)] for name, part in value.items())
        return " ".join(word for pair in named for word in pair if word)
    if isinstance(value, list):
        return " ".join(map(as_debug, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def words_of(text):
    words = text.translate(str.maketrans('(){}[],:"', " " * 9)).split()
    return " ".join(word for word in words if word not in ("Metres", "Point", "Three"))


class Rust(Printed):
    def compiler(self):
        """The system's own, where it has one."""
        return "/usr/bin/rustc" if os.path.exists("/usr/bin/rustc") else "rustc"

    def program(self, name, level=LEVELS[0]):
        return build(f"values/{name}.rs", Toolchain(self.compiler(), ()), [level])

    @for_each(LEVELS)
    def test_values_are_those_that_the_program_prints(self, level):
        self.check_probe(self.program("library", level))

    def test_a_script(self):
        self.check_script(self.program("library"))

    @for_each(LEVELS)
    def test_results(self, level):
        program = self.program("results", level)
        lines = [line.split("\t") for line in self.execute(program).stdout.splitlines()]
        definitions = probes(*{f"results::{name}%return r=$retval" for name, _ in lines})
        events = self.trace(*definitions, "--", program).events
        self.assertEqual(
            [(event["symbol"].split("::")[1], as_debug(event["fields"]["r"])) for event in events],
            [(name, words_of(text)) for name, text in lines],
        )

    def test_a_variant_in_a_condition(self):
        program = self.program("library")
        for condition, numbers in {
            "command == Put": [2],
            "command != Command::Quit": [1, 2],
            '*command == "Get"': [1],
            "command.Put && command.Put.size == 5": [2],
            "!command.Get": [2, 3],
        }.items():
            trace = self.trace("-P", f"apply number if {condition}", "--", program)
            self.assertEqual([event["fields"]["number"] for event in trace.events], numbers)
            self.assertEqual(trace.summary["undecided"], 0)
            script = f"uprobe:{program}:apply /({condition})/ {{ print(number); }}"
            self.assertEqual(self.run_script(script, program)[0], numbers)
