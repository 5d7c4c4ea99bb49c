"""A function is found in every form that the compiler gives it."""

from harness import GCC, Scenario, Toolchain, build, for_each
from values.places import LEVELS, line_of, probes

SOURCES = ["values/copies.c", "values/copies_other.c"]
TOOLCHAINS = LEVELS + [GCC.plus("-flto"), Toolchain("gcc", ("-O3",))]


class Copies(Scenario):
    def values(self, toolchain, definition, *options):
        trace = self.trace(*options, "-P", definition, "--", build(SOURCES, toolchain))
        return [list(event["fields"].values()) for event in trace.events]

    @for_each(TOOLCHAINS)
    def test_every_call_is_seen_once(self, toolchain):
        table = self.stat(
            *probes("inlined", "by_pieces", "by_constant", "split"),
            "--",
            build(SOURCES, toolchain),
        )
        self.assertEqual(
            table.counts(), {"inlined": 3, "by_pieces": 2, "by_constant": 2, "split": 5}
        )
        self.assertEqual(table.summary["points"], 4)
        self.assertEqual(
            self.values(toolchain, f"{line_of('copies.c', 'inlined')} value"),
            [[5], [6], [7]],
        )
        self.assertEqual(self.values(toolchain, "by_constant value factor"), [[5, 9], [5, 9]])

    def test_the_program_has_the_clones_that_it_is_meant_to(self):
        symbols = self.execute("nm", build(SOURCES)).stdout
        for clone in ("by_pieces.*isra", r"by_constant\.constprop", r"split\.part"):
            self.assertRegex(symbols, clone)

    @for_each(LEVELS)
    def test_arguments_of_inlined_copies(self, toolchain):
        self.assertEqual(
            self.values(toolchain, "inlined value $arg1:s32"), [[5, 5], [6, 6], [7, 7]]
        )

    def test_inlined_copies_can_be_left_out(self):
        self.assertEqual(self.values(GCC, "inlined value", "--no-inlines"), [[7]])
        self.assertEqual(self.values(GCC, "inline? value"), [[7]])
        table = self.stat("-P", "inlined%call", "--", build(SOURCES))
        self.assertEqual(table.counts(), {"inlined": 1})
        self.assertIn("2 inlined copies", table.result.stderr)

    def test_a_parameter_that_a_clone_does_not_get(self):
        self.assertEqual(self.values(GCC, "by_pieces unused"), [[17], [18]])

    @for_each(TOOLCHAINS)
    def test_entry_values_even_through_a_pointer(self, toolchain):
        if toolchain.compiler == "clang" and "-O2" in toolchain.flags:
            self.assertEqual(
                self.values(toolchain, f"{line_of('copies.c', 'forgets')} $arg1"),
                [[1234], [5]],
            )
        else:
            self.assertEqual(
                self.values(toolchain, f"{line_of('copies.c', 'forgets')} value"),
                [[1234], [5]],
            )

    @for_each([GCC, GCC.plus("-flto")])
    def test_two_statics_of_one_name(self, toolchain):
        table = self.stat("-P", "namesake", "--", build(SOURCES, toolchain))
        self.assertEqual(
            {row["file"].split("/")[-1]: row["count"] for row in table.rows},
            {"copies.c": 2, "copies_other.c": 3},
        )
        self.assertEqual(
            self.values(toolchain, "namesake@copies_other.c level level@copies.c"),
            [[100, 1], [101, 1], [102, 1]],
        )

    def test_a_name_means_the_librarys_function_and_not_its_fortified_wrapper(self):
        program = build(SOURCES, flags=["-D_FORTIFY_SOURCE=2"])
        table = self.stat("--all", "-P", "fprintf", "--", program)
        self.assertIn("libc.so", table.row(symbol="fprintf")["object"])

    def test_each_spelling_of_a_place(self):
        program = build(SOURCES, Toolchain("gcc", ("-O0",)))
        line = line_of("copies.c", "forgets")
        (point,) = self.json("probe", "-x", program, "-D", line)
        (function,) = self.json("probe", "-x", program, "-F", "forgets")
        offset = int(point["address"], 16) - int(function["address"], 16)
        places = [
            line,
            f"@{line}",
            "forgets:3",
            "forgets@copies.c:3",
            f"forgets+{offset}",
            point["address"],
            "forgets;sink=0*",
            'copies.c;"sink = 0;"',
        ]
        trace = self.trace(*probes(*(f"{place} value" for place in places)), "--", program)
        self.assertEqual(
            [(event["address"], event["fields"]) for event in trace.events[: len(places)]],
            [(point["address"], {"value": 1234})] * len(places),
        )
        self.assertEqual([event["event"] for event in trace.events[:6]], places[:6])
