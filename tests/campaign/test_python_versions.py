"""Each version of Python that sonde knows, from conda-forge: static, stripped, and as a library."""

import shutil
import subprocess
import sys

from harness import MICROMAMBA, ROOT, build, for_each, needs, timeout
from harness.places import cached

sys.path.append(str(ROOT / "tests/scenario/python"))
from frames import PythonTest, marks, python_frames  # noqa: E402

VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]


def installed(package):
    def fill(folder):
        subprocess.run(
            ["micromamba", "create", "--yes", "--quiet", "--prefix", folder / "prefix"]
            + ["--override-channels", "--channel", "conda-forge", package],
            check=True,
        )
        programs = folder / "prefix/bin"
        shutil.copy(programs / "python3", programs / "python-stripped")
        subprocess.run(["strip", programs / "python-stripped"], check=True)

    return cached("python", [package.encode()], fill) / "prefix"


def stripped(version):
    return installed(f"python={version}") / "bin/python-stripped"


@needs(MICROMAMBA)
@timeout(900)
class Versions(PythonTest):
    @for_each(VERSIONS)
    def test_layout(self, version):
        self.check_layout(stripped(version))

    @for_each(VERSIONS)
    def test_hooks(self, version):
        self.check_probes(stripped(version))
        self.check_heap(stripped(version))
        self.check_own_allocator(stripped(version))
        self.check_attached_system_calls(stripped(version))
        self.check_corruption(stripped(version))
        self.check_gil(stripped(version))

    @for_each(VERSIONS)
    def test_from_outside(self, version):
        self.check_samples(stripped(version), 2)
        self.check_crash(stripped(version))
        self.check_stack(stripped(version))

    @for_each(VERSIONS)
    def test_as_a_library(self, version):
        prefix = installed(f"python={version}")
        flags = [f"-I{prefix}/include/python{version}", f"-L{prefix}/lib", f"-lpython{version}"]
        flags += [f"-Wl,-rpath,{prefix}/lib,--allow-shlib-undefined"]
        host = self.folder / "host"
        host.write_text(
            f'#!/bin/sh\nPYTHONHOME={prefix} exec {build("python/embedding.c", flags=flags)} "$@"\n'
        )
        host.chmod(0o755)
        self.check_probes(host)
        self.check_own_allocator(host)
        self.check_samples(host, 1.5)

    @for_each(
        {"python=3.8": "its version is not", "python-freethreading=3.13": "free-threaded"}.items()
    )
    def test_what_is_not_known_has_native_frames_and_says_so(self, case):
        package, reason = case
        source = f"import ctypes; ctypes.CDLL('{marks()}').mark(1)"
        command = (installed(package) / "bin/python3", "-c", source)
        trace = self.trace("-g", "-P", "libmarks.so!mark", "--", *command)
        self.assertEqual(python_frames(trace.events[0]["stack"]), [])
        self.assertRegex(str(trace.summary["warnings"]), f"only native frames: .*{reason}")
