"""Java's frames in the system's JDK, and in conda-forge's 21 and newest, under each compiler."""

import shutil
import subprocess
import sys
from pathlib import Path

from harness import MICROMAMBA, ROOT, for_each, needs, timeout
from harness.places import cached

sys.path.append(str(ROOT / "tests/scenario/jit"))
from java_checks import MODES, JavaTest  # noqa: E402

JDKS = {"system": None, "21": "openjdk=21", "newest": "openjdk"}


def installed(package):
    def fill(folder):
        subprocess.run(
            ["micromamba", "create", "--yes", "--quiet", "--prefix", folder / "prefix"]
            + ["--override-channels", "--channel", "conda-forge", package],
            check=True,
        )

    if not package:
        return Path(shutil.which("jstack")).resolve().parent
    return cached("jdk", [package.encode()], fill) / "prefix/lib/jvm/bin"


@needs(MICROMAMBA)
@timeout(900)
class JavaVersions(JavaTest):
    @for_each(JDKS)
    def test_stacks(self, package):
        for flags in MODES.values():
            self.check_stacks_equal_jstacks(installed(package), *flags)

    @for_each(JDKS)
    def test_samples(self, package):
        for flags in MODES.values():
            self.check_samples(installed(package), *flags)

    @for_each(JDKS)
    def test_freed_code(self, package):
        self.check_freed_code(installed(package))

    @for_each(JDKS)
    def test_hooks(self, package):
        self.check_hooks(installed(package))
