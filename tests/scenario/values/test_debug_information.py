"""Debug information is found wherever it lives."""

import os
import re
import shutil

from harness import PROGRAMS, Scenario, Toolchain, build, for_each, is_root
from values.places import line_of

VALUES = "node->next->id values[from..to] calls global per_thread node->colour"
PROBE = f"{line_of('kinds.c', 'inspect')} {VALUES}"
EXPECTED = [2, [6, 9, 12], 1, -7, 11, "BLUE"]

STRANGER = 12345

SPLIT = [
    Toolchain(compiler, (f"-gdwarf-{version}",))
    for compiler in ("gcc", "clang")
    for version in (4, 5)
]


class DebugInformation(Scenario):
    def check(self, env=None):
        trace = self.trace("-P", PROBE, "-P", "inspect", "--", "./kinds", env=env)
        self.assertEqual([list(event["fields"].values()) for event in trace.events], [[], EXPECTED])

    def complaint(self, probe=PROBE, env=None):
        return self.sonde("trace", "-P", probe, "--", "./kinds", status=125, env=env).stderr

    def check_owner(self, name, env=None):
        """The file is used; and, where the test can give it away, not if it is a stranger's."""
        self.check(env)
        if is_root():
            path = next(self.folder.glob(name))
            owner = path.stat().st_uid
            path.chmod(0o644)
            os.chown(path, STRANGER, -1)
            self.assertIn(f"is not used: it belongs to user {STRANGER}", self.complaint(env=env))
            os.chown(path, owner, -1)

    def copy(self, *flags, name="kinds"):
        self.execute("cp", build("values/kinds.c", flags=flags), name)

    def detach(self, to="kinds.debug"):
        self.execute("objcopy", "--only-keep-debug", "kinds", to)
        self.execute("strip", "kinds")

    def build_id(self):
        return self.execute("readelf", "-n", "kinds").stdout.split("Build ID: ")[1].split()[0]

    def build_split(self, toolchain):
        for source in ("values/kinds.c", "values/copies_other.c", "check.h"):
            shutil.copy(PROGRAMS / source, self.folder)
        self.execute(
            toolchain.compiler,
            "-O2",
            "-g",
            "-gsplit-dwarf",
            *toolchain.flags,
            "-c",
            "copies_other.c",
            "kinds.c",
        )
        self.execute(toolchain.compiler, "-o", "kinds", "copies_other.o", "kinds.o")

    @for_each(["-gdwarf-2", "-gdwarf-4", "-gz", "-fdebug-types-section", "-gdwarf64"])
    def test_in_the_program(self, flag):
        self.copy(flag)
        self.check()

    @for_each(["-gz=none", "-gz=zlib", "-gz=zlib-gnu"])
    def test_frames_that_only_debug_information_describes(self, compression):
        self.copy("-fno-asynchronous-unwind-tables", compression)
        self.assertIn("debug_frame", self.execute("readelf", "-SW", "kinds").stdout)
        self.check()

    def test_by_debug_link(self):
        self.copy()
        self.detach()
        self.execute("objcopy", "--add-gnu-debuglink=kinds.debug", "kinds")
        self.check_owner("kinds.debug")
        if is_root():
            for name in ("kinds", "kinds.debug"):
                os.chown(self.folder / name, STRANGER, -1)
            self.check()

    def test_by_build_id(self):
        self.copy()
        folder = f"debug/.build-id/{self.build_id()[:2]}"
        self.execute("mkdir", "-p", folder)
        self.detach(f"{folder}/{self.build_id()[2:]}.debug")
        env = {"SONDE_DEBUG_PATH": str(self.folder / "debug")}
        self.check_owner(f"{folder}/*", env)
        if is_root():
            self.execute("chown", "-R", STRANGER, "debug", privileged=True)
            self.check(env)

    def test_shared_by_dwz(self):
        self.copy()
        self.copy("-O1", name="sibling")
        self.execute("dwz", "-m", "shared.debug", "kinds", "sibling")
        self.assertIn(".gnu_debugaltlink", self.execute("readelf", "-SW", "kinds").stdout)
        self.check_owner("shared.debug")
        self.copy("-Os", name="shared.debug")
        self.assertIn("shared.debug is not used: it is of another build", self.complaint())

    def test_from_debuginfod(self):
        self.copy()
        folder = f"server/buildid/{self.build_id()}"
        self.execute("mkdir", "-p", folder)
        self.detach(f"{folder}/debuginfo")
        self.assertIn("DEBUGINFOD_URLS", self.complaint())
        env = {"DEBUGINFOD_URLS": f"file://{self.folder}/server"}
        self.check_owner(".*/**/debuginfo", env)

    @for_each(SPLIT)
    def test_split(self, toolchain):
        self.build_split(toolchain)
        self.check_owner("kinds.dwo")
        self.execute(
            "llvm-dwp" if "-gdwarf-5" in toolchain.flags else "dwp",
            "-o",
            "package",
            "copies_other.dwo",
            "kinds.dwo",
        )
        os.remove(self.folder / "copies_other.dwo")
        os.remove(self.folder / "kinds.dwo")
        self.assertIn(".dwo was not found", self.complaint())
        os.rename(self.folder / "package", self.folder / "kinds.dwp")
        self.check_owner("kinds.dwp")

    def test_a_struct_that_contains_itself(self):
        (self.folder / "loop.c").write_text(
            "struct inner { long x; }; struct outer { struct inner a, b; };"
            "long f(struct outer value, long after) { return after; }"
            "int main(void) { return f((struct outer){0}, 0); }"
        )
        text = self.execute("gcc", "-g", "-dA", "-S", "-o", "-", "loop.c").stdout
        inner, outer = re.findall(r"DIE \((0x\w+)\) DW_TAG_structure_type", text)
        (self.folder / "loop.s").write_text(text.replace(f"{inner}\t# DW_AT_type", outer))
        self.execute("gcc", "-o", "loop", "loop.s")
        (event,) = self.trace("-P", "f value", "./loop").events
        self.assertEqual(event["fields"], {"value": {"a": "…", "b": "…"}})

    def test_that_of_another_build_is_refused(self):
        self.copy("-O1")
        self.detach()
        self.copy()
        self.execute("strip", "-g", "kinds")
        self.execute("objcopy", "--add-gnu-debuglink=kinds.debug", "kinds")
        self.assertIn("another build", self.complaint())
        self.assertIn("another build", self.complaint("inspect node"))
