"""An lcov file holds together, which genhtml checks from version 2 on."""

import re

from harness import GCC, Scenario, build

SOURCE = """#include <stdio.h>
int unused(int number) {
    return printf("%d\\n", number);
}
static int only_inlined(int number) {
    return printf("%d\\n", number);
}
int also_inlined(int number) {
    return printf("%d\\n", number);
}
int main(int count, char **words) {
    return only_inlined(count) - also_inlined(count);
}
"""


class Coverage(Scenario):
    def test_functions_whose_calls_were_all_inlined(self):
        (self.folder / "app.c").write_text(SOURCE)
        self.record("-P", "app.c:*", "-P", "*", "--", build(self.folder / "app.c", GCC))
        self.sonde("export", "--format", "lcov", "-o", "app.info")
        calls = re.findall(r"^FNDA:(\d+),(\w+)", (self.folder / "app.info").read_text(), re.M)
        self.assertEqual(
            {name: int(count) for count, name in calls},
            {"unused": 0, "only_inlined": 1, "also_inlined": 1, "main": 1},
        )
        self.execute("genhtml", "--quiet", "--output-directory", "pages", "app.info")

    def test_a_line_that_never_ran_does_not_borrow_its_functions_count(self):
        (self.folder / "app.c").write_text(
            "volatile int kept;\nint main(int count, char **words)\n{\n"
            "    if (count > 5)\n        kept = 1;\n    return 0;\n}\n"
        )
        program = build(self.folder / "app.c", GCC.plus("-O0"))
        lcov = self.sonde("export", "--format", "lcov", "-P", "app.c:5", "-P", "*", program).stdout
        self.assertEqual(re.findall(r"^DA:5,.*", lcov, re.M), ["DA:5,0"])
