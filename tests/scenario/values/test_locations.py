"""Each operation of DWARF's expressions gives what it does in gdb."""

import re

from harness import GCC, PROGRAMS, Scenario, build, for_each
from values.places import OPTIMIZED_OUT

OPERATIONS = {
    "deref": 0x06, "const1u": 0x08, "const1s": 0x09, "const2s": 0x0B, "consts": 0x11, "dup": 0x12,
    "drop": 0x13, "over": 0x14, "pick": 0x15, "swap": 0x16, "rot": 0x17, "abs": 0x19, "and": 0x1A,
    "div": 0x1B, "minus": 0x1C, "mod": 0x1D, "mul": 0x1E, "neg": 0x1F, "not": 0x20, "or": 0x21,
    "plus": 0x22, "plus_uconst": 0x23, "shl": 0x24, "shr": 0x25, "shra": 0x26, "xor": 0x27,
    "bra": 0x28, "eq": 0x29, "ge": 0x2A, "gt": 0x2B, "le": 0x2C, "lt": 0x2D, "ne": 0x2E,
    "skip": 0x2F, "lit3": 0x33, "rsi": 0x54, "rdi": 0x55, "breg_rdx": 0x71, "breg_rsi": 0x74,
    "breg_rdi": 0x75, "regx": 0x90, "bregx": 0x92, "piece": 0x93, "deref_size": 0x94, "nop": 0x96,
    "bit_piece": 0x9D, "implicit_value": 0x9E, "stack_value": 0x9F, "const_type": 0xA4,
    "regval_type": 0xA5, "deref_type": 0xA6, "convert": 0xA8, "reinterpret": 0xA9,
    "entry_value": 0xA3,
}  # fmt: skip

A, B = "breg_rdi 0", "breg_rsi 0"
INTEGERS = ["", *(f"convert .L{name}" for name in ("s64", "u64", "s32", "u32", "s8"))]
REALS = [f"convert .Ls64 convert .L{name}" for name in ("f64", "f32")]
ARITHMETIC = "plus minus mul div eq ne lt le gt ge".split()
BITWISE = "and or xor shl shr shra".split()

VALUES = [
    *(f"{A} {t} {B} {t} {op}" for t in INTEGERS for op in ARITHMETIC + BITWISE),
    *(f"{A} {t} {B} {t} {op}" for t in REALS for op in ARITHMETIC),
    *(f"{A} {t} {op}" for t in INTEGERS for op in ("abs", "neg", "not")),
    # DWARF gives no sign to a signed remainder, and gdb forgets the type when it adds a constant.
    *(f"{A} {t} {B} {t} mod" for t in ("", "convert .Lu64", "convert .Lu32")),
    f"{A} plus_uconst 9",
    *(f"{A} {t} {op}" for t in REALS for op in ("abs", "neg")),
    *(f"{A} {B} lit3 {op} minus" for op in ("dup", "drop", "over", "pick 2", "swap", "rot", "nop")),
    *(f"{A} {test} bra 4 0 lit3 skip 2 0 const1u 200 mul" for test in (B, f"{A} {B} gt")),
    "const1s 200 const2s 0 128 consts 127 plus plus",
    "bregx 5 126",
    "breg_rdx 8 deref",
    "breg_rdx 9 deref_size 2",
    "breg_rdx 8 deref_type 4 .Ls32",
    "regval_type 17 .Lf64",
    "regval_type 17 .Lf64 reinterpret .Lu64",
    "const_type .Lf32 4 0 0 32 193",
]
LOCATIONS = [
    *(f"{value} convert .Ls64 stack_value" for value in VALUES),
    "regx 17",
    "breg_rdx 8",
    "rsi piece 1 breg_rdx 8 piece 3 rdi piece 4",
    "rdi bit_piece 5 1 breg_rdx 8 bit_piece 27 3 lit3 stack_value piece 4",
    "implicit_value 8 1 2 3 4 5 6 7 8",
]


def assemble(location):
    return ", ".join(str(OPERATIONS.get(word, word)) for word in location.split())


class Locations(Scenario):
    def link(self, locations):
        (self.folder / "locations.S").write_text((PROGRAMS / "values/locations.S").read_text())
        (self.folder / "locations.h").write_text(
            "".join(f"LOCATION(v{i}, {assemble(text)})\n" for i, text in enumerate(locations))
        )
        self.execute("gcc", "-o", "locations", "locations.S")

    def test_an_entry_value_is_that_of_its_whole_expression(self):
        real = "breg_rdx 0 deref_type 8 .Lf64"  # -2.75
        inner = [real, f"{real} convert .Lf32", "regval_type 17 .Lf64 neg", "rdi"]
        self.link(
            f"entry_value {len(text.split())} {text} convert .Ls64 stack_value" for text in inner
        )
        (event,) = self.trace("-P", "f+5 $vars", "--", "./locations").events
        self.assertEqual(list(event["fields"].values()), [-2, -2, 2, -7])

    def test_an_entry_may_be_an_offset(self):
        self.link([])
        self.assertIn("f+0x4", self.sonde("probe", "-x", "./locations", "-D", "inlined").stdout)

    @for_each(["-gdwarf-4", "-gdwarf-5"])
    def test_what_would_be_wrong_is_refused(self, version):
        program = build("values/misleading.c", GCC.plus(version))
        first, second = self.trace("-P", "reentered unused used header", "--", program).events
        self.assertIn(first["fields"]["unused"], (5, OPTIMIZED_OUT))
        header = {"length": OPTIMIZED_OUT, "ports": OPTIMIZED_OUT, "kind": 4}
        self.assertEqual(second["fields"], {"unused": OPTIMIZED_OUT, "used": 1, "header": header})

    def test_as_in_gdb(self):
        self.link(LOCATIONS)
        commands = ("-ex", "break *f+1", "-ex", "run", "-ex", "info locals")
        shown = self.execute("gdb", "-nx", "-batch", *commands, "./locations").stdout
        theirs = {name: int(value) for name, value in re.findall(r"^(v\d+) = (.*)", shown, re.M)}
        self.assertEqual(len(theirs), len(LOCATIONS))
        (event,) = self.trace("-P", "f+1 $vars", "--", "./locations").events
        wrong = [
            (LOCATIONS[int(name[1:])], value, event["fields"][name])
            for name, value in theirs.items()
            if event["fields"][name] != value
        ]
        self.assertEqual(wrong, [])
