"""Random expressions mean to sonde what they mean to the C compiler."""

import os
import random

from harness import COMPILERS, GCC, Scenario, build, for_each, scaled

FIRST_SEED = int(os.environ.get("SONDE_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + scaled(2, 100))

INTEGERS = {
    "sc": "signed char",
    "uc": "unsigned char",
    "ss": "short",
    "us": "unsigned short",
    "si": "int",
    "ui": "unsigned",
    "sl": "long",
    "ul": "unsigned long",
}
REALS = {"f": "float", "d": "double"}
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]


class Expressions:
    """Text that is C as well, and whose value C defines once signed numbers wrap."""

    def __init__(self, seed, integers, reals=(), suffixes=("", "", "u", "l")):
        self.chance = random.Random(seed)
        self.integers, self.reals, self.suffixes = list(integers), list(reals), suffixes

    def number(self):
        edge = 1 << self.chance.choice([1, 2, 3, 7, 8, 15, 16, 24, 31, 32, 53, 62])
        return edge + self.chance.choice([0, 0, edge >> 24]) + self.chance.randint(-2, 1)

    def integer(self, depth):
        pick = self.chance.choice
        if not depth:
            literal = pick(["{}", "{:#x}"]).format(self.number()) + pick(self.suffixes)
            return pick([pick(self.integers), pick(self.integers), literal])
        a, b = self.integer(depth - 1), self.integer(self.chance.randrange(depth))
        return pick(
            [
                f"({a} {pick('+-*')} {b})",
                f"({a} {pick('&|^')} {b})",
                f"({a} {pick('/%')} (({b} & 127) {pick(['+ 1', '- 129'])}))",
                f"({a} {pick(['<<', '>>'])} ({b} & 31))",
                f"({pick('-~!')}{a})",
                f"(({pick(list(INTEGERS.values()))}){a})",
                f"({self.condition(depth - 1)} ? {a} : {b})",
                f"({self.condition(depth - 1)})",
            ]
        )

    def real(self, depth):
        pick = self.chance.choice
        if not depth:
            return pick([*self.reals, "0.1", "2.5f", f"(float){pick(self.integers)}"])
        return f"({self.real(depth - 1)} {pick('+-*')} {self.integer(depth - 1)})"

    def condition(self, depth):
        pick = self.chance.choice
        if depth and self.chance.random() < 0.4:
            return f"{self.condition(depth - 1)} {pick(['&&', '||'])} {self.condition(depth - 1)}"
        left = pick([self.integer, self.integer, self.real])(depth)
        return f"{left} {pick(COMPARISONS)} {self.integer(0)}"


class AgainstC(Scenario):
    def compile(self, source, toolchain):
        path = self.folder / "expressions.c"
        path.write_text("#include <stdio.h>\n#include <stdlib.h>\n" + source)
        return build(path, toolchain, ["-fwrapv", "-w"])

    @for_each({f"{c}-{s}": (c, s) for c in COMPILERS for s in SEEDS})
    def test_values_and_conditions_of_probes(self, case):
        compiler, seed = case
        make = Expressions(seed, INTEGERS, REALS)
        values = [f"(long){make.integer(3)}" for _ in range(40)]
        conditions = [make.condition(i % 3) for i in range(60)]
        variables = {**INTEGERS, **REALS}
        rows = [[make.number() * make.chance.choice([1, -1]) for _ in variables] for _ in range(40)]
        parameters = "".join(f", {kind} {name}" for name, kind in variables.items())
        prints = "".join(f'printf("%ld ", (long)({text}));\n' for text in values + conditions)
        calls = "".join(
            f"check({i}, {', '.join(f'{n}L' for n in row)});\n" for i, row in enumerate(rows)
        )
        program = self.compile(
            f"volatile int last_row;\n__attribute__((noinline)) void check(int row{parameters})"
            f'{{\nlast_row = row;\n{prints}puts("");\n}}\n'
            f"int main(void) {{\n{calls}}}\n",
            compiler.plus("-O2" if seed % 2 else "-O0"),
        )
        printed = [list(map(int, s.split())) for s in self.execute(program).stdout.splitlines()]
        self.assertEqual(len(printed), len(rows))

        definitions = ["values=check " + " ".join(f"v{i}=({v})" for i, v in enumerate(values))]
        # The controller, not the program, finishes a comparison with a duration.
        forms = ["check row if {}", "check row if {}", "check%call row if ({}) > (duration < 0)"]
        for i, text in enumerate(conditions):
            definitions.append(f"c{i}=" + make.chance.choice(forms).format(text))
        (self.folder / "probes").write_text("\n".join(definitions) + "\n")
        trace = self.trace("--probes", "probes", "--", program)
        self.assertEqual(
            [list(event["fields"].values()) for event in trace.where(event="values")],
            [numbers[: len(values)] for numbers in printed],
        )
        for i, text in enumerate(conditions):
            hits = [e["fields"]["row"] for e in trace.where(event=f"c{i}") if e["kind"] != "exit"]
            expected = [row for row, numbers in enumerate(printed) if numbers[len(values) + i]]
            self.assertEqual(hits, expected, text)

    @for_each({f"seed-{s}": s for s in SEEDS})
    def test_filters_of_the_heap(self, seed):
        # In a filter, a literal without a suffix is a long too.
        make = Expressions(seed, ["size"], suffixes=("l", "ul"))
        conditions = [make.condition(i % 3) for i in range(12)]
        sizes = sorted({make.number() % 100_000 + 1 for _ in range(60)})
        prints = "".join(f'printf("%d ", {text});\n' for text in conditions)
        program = self.compile(
            f"static const size_t sizes[] = {{{', '.join(map(str, sizes))}}};\n"
            f"int main(void) {{\nfor (int i = 0; i < {len(sizes)}; i++) {{\n"
            "size_t size = sizes[i];\nvoid *volatile block = calloc(1, size);\nfree(block);\n"
            f'{prints}puts("");\n}}\n}}\n',
            GCC,
        )
        printed = [line.split() for line in self.execute(program).stdout.splitlines()]
        self.assertEqual(len(printed), len(sizes))
        for i, text in enumerate(conditions):
            trace = self.trace(
                "-e", "heap", "--filter", f'op == "calloc" && ({text})', "--", program
            )
            self.assertEqual(
                [event["fields"]["size"] for event in trace.events],
                [size for size, truths in zip(sizes, printed) if truths[i] == "1"],
                text,
            )
