"""Java's frames in the system's JDK, against jstack and against what the programs can call."""

import shutil
from pathlib import Path

from harness import for_each
from java_checks import MODES, JavaTest, java


def jdk():
    return Path(shutil.which("jstack")).resolve().parent


class Java(JavaTest):
    def test_stacks_equal_jstacks(self):
        self.check_stacks_equal_jstacks(jdk())

    @for_each({name: MODES[name] for name in ("interpreted", "default")})
    def test_samples_have_their_callers(self, flags):
        self.check_samples(jdk(), *flags)

    def test_freed_code_never_gets_the_name_of_its_heir(self):
        self.check_freed_code(jdk())

    def test_hooks_name_what_they_can_and_mark_the_rest(self):
        self.check_hooks(jdk())

    def test_estimates_come_with_the_flag_that_makes_them_exact(self):
        result = self.record("--", *java(jdk(), "Busy", "200"))
        self.assertIn("-XX:+DebugNonSafepoints", result.stderr)
        self.assertRegex(self.sonde("report").stdout, r"Busy\.work +\[java\]")
