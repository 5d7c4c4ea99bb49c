"""A clause computes the same in its shortcut as in the interpreter. SONDE_SEED chooses the clauses.

Each random body runs twice in each hit: as it is, and after a loop, which no shortcut has.
"""

import os
import random

from harness import build, for_each, scaled
from running import Scripted

ROUNDS = 20
EDGES = [
    0,
    1,
    -1,
    2,
    7,
    63,
    64,
    255,
    1 << 31,
    -(1 << 31),
    (1 << 32) + 5,
    (1 << 63) - 1,
    1 - (1 << 63),
]
OPERATORS = "+ - * / % & | ^ << >> < <= > >= == != && ||".split()
TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ADDITIONS = {
    "sum": "sum({})",
    "min": "min({})",
    "max": "max({})",
    "hist": "hist({})",
    "fine": "hist({}, 3)",
    "bars": "lhist({}, 0, 100, 7)",
}


class Writer:
    def __init__(self, seed):
        self.chance = random.Random(seed)

    def number(self):
        bits = self.chance.randrange(1, 64)
        return self.chance.choice([self.chance.choice(EDGES), self.chance.randrange(1 << bits)])

    def leaf(self):
        pick = self.chance.choice
        load = f"*({pick(TYPES)} *)(arg3 + {self.chance.randrange(17)})"
        return pick(
            [f"({self.number()})", "arg0", "arg1", "arg2", "b", "$x", "$y", "@own[tid]", load]
        )

    def expression(self, depth=3):
        kind = self.chance.random()
        if not depth or kind < 0.15:
            return self.leaf()
        left, right = self.expression(depth - 1), self.expression(depth - 1)
        if kind < 0.3:
            return f"({self.chance.choice(TYPES)})({left})"
        if kind < 0.36:
            return f"{self.chance.choice('-~!')}({left})"
        if kind < 0.44:
            return f"({self.leaf()} ? (int64)({left}) : (int64)({right}))"
        operator = self.chance.choice(OPERATORS)
        # Other operands are mostly left to the interpreter.
        if operator in ("/", "%"):
            right = f"({right} | 1)"
        elif operator in ("<<", ">>") and self.chance.random() < 0.9:
            right = f"({right} & 63)"
        return f"({left} {operator} {right})"

    def statement(self, depth):
        kind, value = self.chance.random(), f"(int64)({self.expression()})"
        if kind < 0.25 and depth:
            otherwise = self.chance.choice(
                [self.block(2, depth - 1), "delete(@own[tid]);", "return;"]
            )
            return f"if ({value}) {{ {self.block(2, depth - 1)} }} else {{ {otherwise} }}"
        if kind < 0.55:
            return f"{self.chance.choice(['$x', '$y', '@own[tid]'])} = {value};"
        if kind < 0.7:
            return f"@keys[arg4, {value}] = count();"
        name, addition = self.chance.choice(list(ADDITIONS.items()))
        return f"@{name}[arg4] = {addition.format(value)};"

    def block(self, count, depth=2):
        return " ".join(self.statement(depth) for _ in range(count))

    def body(self, count):
        start = "$x = (int64)arg0; $y = (int64)arg1; @own[tid] = (int64)arg2; @hits = count();"
        return f"{start} {self.block(count)} @last[arg4] = sum($x ^ $y);"


class Shortcuts(Scripted):
    def assert_same(self, body, rows):
        slowly = "$i = 0; while ($i < 2) { $i++; } " + body.replace("@", "@slow_")
        text = f"uprobe:PROGRAM:work {{ {body} }} uprobe:PROGRAM:work {{ {slowly} }}"
        stdin = "".join(f"{a} {b} {c}\n" for a, b, c in rows)
        maps = self.script(text, build("scripts/operands.c"), ROUNDS, stdin=stdin).maps
        slow = {name.replace("slow_", ""): maps.pop(name) for name in list(maps) if "slow_" in name}
        self.assertEqual(maps["@hits"], ROUNDS * len(rows))
        self.assertEqual(maps, slow, body)

    @for_each({"short": 4, "medium": 12, "longer_than_a_shortcut": 60})
    def test_random_clauses_that_are(self, length):
        for index in range(scaled(15, 1000)):
            writer = Writer(f"{os.environ.get('SONDE_SEED', '')} {length} {index}")
            rows = [[writer.number() for _ in range(3)] for _ in range(40)]
            self.assert_same(writer.body(length), rows)

    def test_a_variable_that_is_read_only_after_very_much_code(self):
        filling = "$y = $y * 3 + arg1;" * 400
        body = f"""@hits = count(); $y = 0; if (arg2) {{ return; }}
                   $x = arg0 + 1; {filling} @x = sum($x);"""
        self.assert_same(body, [(5, 1, 0), (9, 2, 0), (1, 1, 1)])
