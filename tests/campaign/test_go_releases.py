"""Later releases of Go than the system's, from conda-forge."""

import os
import subprocess
import sys

from harness import MICROMAMBA, ROOT, build, for_each, needs, timeout
from harness.places import cached

sys.path.append(str(ROOT / "tests/scenario/go"))
from checks import BUILDS, STRIPPED, GoTest, scenes  # noqa: E402

RELEASES = {name: f"go-nocgo={name}" for name in ["1.20", "1.22", "1.24"]} | {"newest": "go-nocgo"}


def use(package):
    def fill(folder):
        subprocess.run(
            ["micromamba", "create", "--yes", "--quiet", "--prefix", folder / "prefix"]
            + ["--override-channels", "--channel", "conda-forge", package],
            check=True,
        )

    programs = cached("go", [package.encode()], fill) / "prefix/bin"
    os.environ.update(PATH=f"{programs}:{os.environ['PATH']}", CC="gcc", CGO_ENABLED="1")


@needs(MICROMAMBA)
@timeout(1800)
class Releases(GoTest):
    @for_each(RELEASES)
    def test_tables(self, package):
        use(package)
        for kind in BUILDS:
            self.check_stacks(scenes(kind))
            self.check_calls(scenes(kind))
            self.check_goroutines(scenes(kind))
        self.check_attach(scenes())
        self.check_samples(scenes())
        self.check_heap(scenes())

    @for_each(RELEASES)
    def test_values(self, package):
        use(package)
        self.check_results()
        self.check_without_dwarf()
        self.check_maps()
        self.check_locals()
        self.check_corrupt_values()

    def test_an_allocator_for_each_size(self):
        use("go-nocgo=1.26")
        os.environ["GOEXPERIMENT"] = "sizespecializedmalloc"
        program = build("go/scenes.go", flags=STRIPPED, name="sized")
        self.assertIn(b"runtime.mallocgcSmallScanNoHeaderSC3", program.read_bytes())
        self.check_heap(program)
