"""A line probe fires once each time its line runs."""

import re
import shutil

from harness import MATRIX, PROGRAMS, Scenario, Toolchain, build, for_each
from values.places import line_of

SOURCE = PROGRAMS / "values/lines.c"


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

    @for_each(["gcc", "clang"])
    def test_counts_are_gcovs_without_optimisation(self, compiler):
        shutil.copy(SOURCE, self.folder)
        shutil.copy(PROGRAMS / "check.h", self.folder)
        self.execute("gcc", "--coverage", "-o", "covered", "lines.c")
        self.execute("./covered")
        listing = self.execute("gcov", "--stdout", "covered-lines.gcda").stdout
        expected = {
            int(line): int(count.replace("#####", "0"))
            for count, line, text in re.findall(r"^ *(\d+|#####)\*?: *(\d+):(.*)", listing, re.M)
            if re.search(r";$|^ *(if|for|while|switch) ", text)
        }
        program = build(SOURCE, Toolchain(compiler, ("-O0",)))
        counts = self.stat("--all", "-P", "lines.c:*", "--", program).counts("line")
        self.assertGreater(len(expected), 40)
        self.assertEqual({line: counts[line] for line in expected}, expected)

    def count(self, mark, toolchain):
        program = build("values/unrolled.c", toolchain)
        table = self.stat("-P", line_of("unrolled.c", mark), "--", program)
        return table.summary["events"], "unrolled or" in str(table.summary["warnings"])

    def test_gccs_unrolled_lines_are_exact(self):
        toolchain = Toolchain("gcc", ("-O3", "-funroll-loops"))
        self.assertEqual(self.count("four", toolchain), (4, False))
        self.assertEqual(self.count("many", toolchain), (37, False))

    def test_a_line_that_clang_may_have_unrolled_has_a_warning(self):
        toolchain = Toolchain("clang", ("-O2",))
        self.assertEqual(self.count("once", toolchain), (1, False))
        self.assertTrue(self.count("many", toolchain)[1])
        self.assertEqual(self.count("many", toolchain.plus("-fno-unroll-loops"))[0], 37)
