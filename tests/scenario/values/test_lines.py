"""A line probe fires once each time its line runs."""

import re
import shutil

from harness import MATRIX, PROGRAMS, Scenario, Toolchain, build, for_each
from values.places import line_of

SOURCE = PROGRAMS / "values/lines.c"
RESHAPED = PROGRAMS / "values/reshaped.c"


class Lines(Scenario):
    @for_each(
        MATRIX
        + [
            Toolchain("gcc", ("-O3", "-funroll-loops")),
            Toolchain("gcc", ("-O2", "-flto")),
        ]
    )
    def test_counts_are_the_programs_own(self, toolchain):
        table = self.stat("-P", "lines.c:*", "--", build(SOURCE, toolchain))
        expected = dict(map(int, line.split()) for line in table.result.stdout.splitlines())
        counts = table.counts("line")
        if toolchain.compiler == "clang" and "-O0" not in toolchain.flags:
            # It merges the two sides of an `if` into code of no line.
            expected = {line: count for line, count in expected.items() if line in counts}
        self.assertGreaterEqual(len(expected), 13)
        self.assertEqual({line: counts[line] for line in expected}, expected)

    def gcov_counts(self, source):
        shutil.copy(source, self.folder)
        shutil.copy(PROGRAMS / "check.h", self.folder)
        self.execute("gcc", "--coverage", "-o", "covered", source.name)
        self.execute("./covered")
        listing = self.execute("gcov", "--stdout", f"covered-{source.stem}.gcda").stdout
        return {
            int(line): int(count.replace("#####", "0"))
            for count, line, text in re.findall(r"^ *(\d+|#####)\*?: *(\d+):(.*)", listing, re.M)
            if re.search(r";( /\*.*)?$|^ *(if|for|while|switch) ", text)
        }

    @for_each(
        [
            Toolchain(compiler, tuple(flags.split()))
            for compiler in ("gcc", "clang")
            for flags in ("-O0", "-O1", "-O2", "-O3", "-Os")
        ]
        + [Toolchain("gcc", ("-O2", flag)) for flag in ("-flto", "-gno-statement-frontiers")]
    )
    def test_a_count_is_gcovs_or_marked(self, toolchain):
        expected = self.gcov_counts(RESHAPED)
        table = self.stat("--all", "-P", "reshaped.c:*", "--", build(RESHAPED, toolchain))
        exact = {row["line"]: row["count"] for row in table.rows if not row.get("approximate")}
        self.assertEqual(exact, {line: expected.get(line, exact[line]) for line in exact})
        self.assertGreaterEqual(len(exact), len(table.rows) if "-O0" in toolchain.flags else 2)

    def test_a_clone_made_at_link_time_is_exact(self):
        program = build(RESHAPED, Toolchain("gcc", ("-O2", "-flto")))
        row = self.stat("-P", line_of("reshaped.c", "cloned"), "--", program).row()
        self.assertEqual((row["count"], row.get("approximate")), (1000, None))

    def test_an_inlined_function_is_counted_right_or_marked(self):
        row = self.stat("-P", "grade", "--", build(RESHAPED, Toolchain("gcc", ("-O2",)))).row()
        self.assertTrue(row["count"] == 100 or row["approximate"])

    def test_the_mark_reaches_text_and_recordings(self):
        self.record("-P", "reshaped.c:*", "--", build(RESHAPED, Toolchain("gcc", ("-O2",))))
        marked = [row for row in self.report().rows if row.get("approximate")]
        self.assertTrue(marked)
        self.assertEqual(len(re.findall(r"~\d", self.sonde("report").stdout)), len(marked))

    @for_each(["gcc", "clang"])
    def test_counts_are_gcovs_without_optimisation(self, compiler):
        expected = self.gcov_counts(SOURCE)
        program = build(SOURCE, Toolchain(compiler, ("-O0",)))
        counts = self.stat("--all", "-P", "lines.c:*", "--", program).counts("line")
        self.assertGreater(len(expected), 40)
        self.assertEqual({line: counts[line] for line in expected}, expected)

    def count(self, mark, toolchain):
        program = build("values/unrolled.c", toolchain)
        table = self.stat("-P", line_of("unrolled.c", mark), "--", program)
        return table.summary["events"], any(row.get("approximate") for row in table.rows)

    def test_gccs_unrolled_lines_are_exact(self):
        toolchain = Toolchain("gcc", ("-O3", "-funroll-loops"))
        self.assertEqual(self.count("four", toolchain)[0], 4)
        self.assertEqual(self.count("many", toolchain)[0], 37)

    def test_a_line_that_clang_may_have_unrolled_is_marked(self):
        toolchain = Toolchain("clang", ("-O2",))
        self.assertEqual(self.count("once", toolchain)[0], 1)
        self.assertTrue(self.count("many", toolchain)[1])
        self.assertEqual(self.count("many", toolchain.plus("-fno-unroll-loops"))[0], 37)

    @for_each(["nested.rs", "nested.go"])
    def test_optimised_rust_and_go_are_marked(self, source):
        table = self.stat("-P", line_of(source, "inner"), "--", build(f"values/{source}"))
        self.assertTrue(table.row().get("approximate"))

    def test_the_jump_out_of_a_loop_is_no_part_of_its_body(self):
        program = build("values/nested.c", Toolchain("clang", ("-O0",)))
        row = self.stat("-P", line_of("nested.c", "inner"), "--", program).row()
        self.assertEqual((row["count"], row.get("approximate")), (60, None))
