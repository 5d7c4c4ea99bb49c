"""Where a value cannot be known, it is unavailable rather than plausible."""

import errno
import re

from harness import COMPILERS, GCC, Scenario, Toolchain, build, for_each
from values.places import OPTIMIZED_OUT, line_of

OTHER_VARIANT = {"unavailable": "other variant"}


class Values(Scenario):
    def fields(self, probe, program):
        return [event["fields"] for event in self.trace("-P", probe, "--", program).events]


class Go(Values):
    def test_a_lone_scalar_result_and_the_integer_arguments(self):
        program = build("values/results.go")
        self.assertEqual(
            self.fields("main.stretch%return r=$retval a=$arg1", program), [{"r": 4.5, "a": 3}]
        )
        self.assertEqual(
            self.fields("main.double%return r=$retval a=$arg1", program), [{"r": -8, "a": -4}]
        )

    def test_other_results(self):
        program = build("values/results.go")
        missing = {"type": "*errors.errorString", "message": "missing"}
        self.assertEqual(self.fields("main.check%return r=$retval", program), [{"r": missing}])
        self.assertEqual(self.fields("main.find%return r=$retval", program), [{"r": [7, missing]}])

    def test_an_argument_after_one_without_a_name(self):
        (fields,) = self.fields("main.second a=$arg1", build("values/results.go"))
        self.assertEqual(fields["a"], 11)

    def test_without_debug_information(self):
        program = build("values/results.go", flags=["-ldflags=-w"])
        fields = self.fields("main.stretch%return r=$retval a=$arg1", program)
        self.assertEqual(fields, [{"r": OPTIMIZED_OUT, "a": 3}])


class Rust(Values):
    def program(self):
        return build("values/variants.rs", flags=["-Copt-level=1"])

    def test_a_member_of_another_variant(self):
        probe = "lookup%return ok=$retval.Ok.0 err=$retval.Err.0 width=shape.Rectangle.width"
        self.assertEqual(
            self.fields(probe, self.program()),
            [
                {"ok": 15, "err": OTHER_VARIANT, "width": OTHER_VARIANT},
                {"ok": OTHER_VARIANT, "err": "3x4", "width": 3},
            ],
        )

    def test_a_tag_of_128_bits(self):
        program = build("values/wide.rs")
        (fields,) = self.fields(f"{line_of('wide.rs', 'take')} some failed niche", program)
        self.assertEqual([list(value) for value in fields.values()], [["Some"], ["Err"], ["Some"]])
        self.assertIn(self.fields("wide::take last", program)[0]["last"], (7, OPTIMIZED_OUT))

    def test_a_variant_in_registers(self):
        fields = self.fields("lookup number=*name.Some.0", self.program())
        self.assertEqual(fields, [{"number": 10}, {"number": OTHER_VARIANT}])

    def test_in_a_condition(self):
        summary = self.stat("-P", "lookup%return if $retval.Ok.0 > 0", "--", self.program()).summary
        self.assertEqual((summary["events"], summary["undecided"]), (1, 1))


class C(Values):
    @for_each([Toolchain(cc, (level,)) for cc in ("gcc", "clang") for level in ("-O0", "-O2")])
    def test_results_of_another_convention(self, toolchain):
        program = build("values/hidden_convention.c", toolchain)
        for name in "usual_pair", "usual_small":
            self.assertEqual(self.fields(f"{name}%return x=$retval.x", program), [{"x": 3}])
        for name in "foreign_pair", "foreign_small", "foreign_padded":
            (fields,) = self.fields(f"{name}%return x=$retval.x", program)
            self.assertIn(fields["x"], (3, OPTIMIZED_OUT), name)

    @for_each(COMPILERS)
    def test_structs_that_compilers_pass_differently(self, toolchain):
        program = build("values/disputed.c", toolchain.plus("-O0"))
        self.assertEqual(self.fields("take_* last", program), [{"last": 7}] * 3)

    @for_each(COMPILERS)
    def test_a_matrix_of_variable_size(self, toolchain):
        program = build("values/disputed.c", toolchain.plus("-O0"))
        (fields,) = self.fields(f"{line_of('disputed.c', 'corner')} v=grid[1][1]", program)
        self.assertIn(fields["v"], (5, OPTIMIZED_OUT))
        calls = self.trace("-P", "*%call", "--", program).calls()
        self.assertEqual([c.parent.symbol for c in calls if c.symbol == "corner"], ["with_array"])

    def test_an_array_with_gaps(self):
        """No compiler here makes one without a descriptor, so the element's size is made one."""
        source = self.folder / "gaps.c"
        source.write_text("int spaced[4] = {1, 2, 3, 4}; int main(void) { return 0; }")
        text = self.execute("gcc", "-g", "-dA", "-S", "-o", "-", source).stdout
        text, count = re.subn(
            r"(\(TAG: DW_TAG_array_type\)\n.*\n)",
            r"\1.uleb128 0x51\n.uleb128 0x21\n.sleb128 8\n",
            text,
        )
        self.assertEqual(count, 1)
        (self.folder / "gaps.s").write_text(text)
        self.execute("gcc", "-o", "gaps", "gaps.s")
        (fields,) = self.fields("main second=spaced[1]", "./gaps")
        self.assertIn(fields["second"], (3, OPTIMIZED_OUT))

    def test_errno_is_that_after_the_call(self):
        trace = self.trace("-P", "fail%call errno if $retval < 0", "--", build("values/globals.c"))
        self.assertEqual(trace.events[-1]["fields"], {"errno": errno.EBADF})

    @for_each({"pie": [], "fixed": ["-no-pie"]})
    def test_a_string_known_only_by_its_symbol(self, flags):
        program = build("values/globals.c", GCC.plus("-g0", *flags))
        trace = self.trace("-P", "fail pointed_to:string in_place:string", "--", program)
        self.assertEqual(
            trace.events[0]["fields"], {"pointed_to": "SELECT 1", "in_place": "1234567"}
        )
        self.assertIn("taken for a pointer", trace.result.stderr)

    @for_each(["5ms", "0.5us", "7ns", "1000s"])
    def test_times_have_units(self, limit):
        probe = f"fail%call if duration > {limit}"
        table = self.stat("-P", probe, "--", build("values/globals.c"))
        self.assertEqual(table.row()["count"], int(limit != "1000s"))


class Cpp(Values):
    @for_each(COMPILERS)
    def test_a_coroutine_and_a_thunk(self, toolchain):
        program = build("values/resumed.cc", toolchain.plus("-O0", "-std=c++20"))
        lasts = [fields["last"] for fields in self.fields("count_to last", program)]
        self.assertEqual({last for last in lasts if last != OPTIMIZED_OUT}, {7})
        (row,) = self.stat("-P", line_of("resumed.cc", "method"), "--", program).rows
        self.assertEqual(row["count"], 1)
        for row in self.stat("-P", line_of("resumed.cc", "yield"), "--", program).rows:
            self.assertTrue(row["count"] in (0, 7) or row.get("approximate"), row)


class HeapFilters(Scenario):
    def test_a_large_constant_does_not_wrap(self):
        program = build("heap/copies.c")
        heap = self.trace("-e", "heap", "--filter", "size && size < 4*1024*1024*1024", program)
        self.assertEqual(len(heap.where(event="heap")), 200)

    @for_each(
        {
            "signs": "-1 < 0",
            "choice": "size > 100 ? 1 : 0",
            "division": "1000 / (size - 16) == 0",
            "cast": "(char)size < 0",
            "narrowed": "size >= 200 && size < 1 << 10",
        }
    )
    def test_mean_what_a_probes_condition_does(self, condition):
        source = self.folder / "sizes.c"
        source.write_text(
            "#include <stdlib.h>\nvoid *volatile kept;\n"
            "__attribute__((noinline)) void get(size_t size) { kept = malloc(size); }\n"
            "int main(void) { for (int i = 0; i < 300; i++) get(i * 8); }\n"
        )
        probe = self.trace("-P", f"get size if {condition}", "--", build(source))
        heap = self.trace("-e", "heap", "--filter", condition, "--", build(source))
        sizes = [[event["fields"]["size"] for event in trace.events] for trace in (probe, heap)]
        self.assertTrue(sizes[0])
        self.assertEqual(sizes[0], sizes[1])
        self.assertEqual(probe.summary.get("undecided"), heap.summary.get("undecided"))
