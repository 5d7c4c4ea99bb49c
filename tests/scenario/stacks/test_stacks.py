"""Stacks of probes, against gdb's backtraces."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

from harness import (
    GCC,
    MATRIX,
    MUSL,
    ROOT_USER,
    STATIC,
    Scenario,
    Toolchain,
    build,
    for_each,
    needs,
)

GDB_SCRIPT = """
set backtrace past-main
set print frame-arguments none
set print frame-info location
set print address off
handle SIGUSR1 SIGUSR2 nostop noprint
break *target
run
while $_isvoid($_exitcode)
backtrace
continue
end
"""
GDB_FRAME = re.compile(r"#(\d+) +(<signal handler called>|\S+)(?:.* at \S*?([^/\s]+):(\d+))?")


def names(stack: list[dict[str, Any]]) -> list[str]:
    return [frame["symbol"] for frame in stack]


def own_frames(stack: list[dict[str, Any]], source: str) -> list[tuple[str, int]]:
    return [(f["symbol"], f["line"]) for f in stack if f.get("file", "").endswith("/" + source)]


class Stacks(Scenario):
    def stacks(self, *arguments: Any, **options: Any) -> list[list[dict[str, Any]]]:
        trace = self.trace("-g", "-P", "target", *arguments, **options)
        return [event["stack"] for event in trace.where(event="target")]

    def gdb_stacks(self, program: Path, source: str) -> list[list[tuple[str, int]]]:
        (self.folder / "script").write_text(GDB_SCRIPT)
        stacks: list[list[tuple[str, int]]] = []
        output = self.execute("gdb", "-nx", "-batch", "-x", "script", program).stdout
        for number, name, file, line in GDB_FRAME.findall(output):
            if number == "0":
                stacks.append([])
            if file == source:
                stacks[-1].append((name, int(line)))
        return stacks

    def assert_rooted(self, stacks: list[list[dict[str, Any]]]) -> None:
        self.assertTrue(stacks)
        self.assertEqual([names(s) for s in stacks if "[truncated]" in names(s)][:3], [])

    @for_each([*MATRIX, STATIC, GCC.plus("-fno-asynchronous-unwind-tables", "-gsplit-dwarf")])
    def test_frames_and_lines_are_gdbs(self, toolchain: Toolchain) -> None:
        program = build("stacks/shapes.c", toolchain)
        stacks = self.stacks("--", program)
        self.assert_rooted(stacks)
        expected = self.gdb_stacks(program, "shapes.c")
        self.assertEqual(len(expected), 9)
        self.assertEqual(
            [own_frames(stack, "shapes.c")[1:] for stack in stacks], [s[1:] for s in expected]
        )
        self.assertEqual({stack[0]["symbol"] for stack in stacks}, {"target"})
        inlined = {frame["symbol"] for stack in stacks for frame in stack if frame.get("inlined")}
        self.assertLessEqual({"inner_inlined", "outer_inlined"}, inlined)

    @for_each([MUSL, MUSL.plus("-static")])
    def test_musl_is_crossed_without_tables(self, toolchain: Toolchain) -> None:
        stacks = self.stacks("--", build("stacks/shapes.c", toolchain))
        self.assert_rooted(stacks)
        with_glibc = self.stacks("--", build("stacks/shapes.c"))
        self.assertEqual(
            [own_frames(stack, "shapes.c") for stack in stacks],
            [own_frames(stack, "shapes.c") for stack in with_glibc],
        )

    def test_signals_land_in_the_vdso_and_in_stubs(self) -> None:
        program = build("stacks/interrupted.c")
        table = self.stat("--by", "stack", "-P", "target", "-P", "probed%call", "--", program)
        stacks = [row["key"]["stack"] for row in table.where(event="target")]
        self.assert_rooted(stacks)
        self.assertEqual([names(s) for s in stacks if "main" not in names(s)], [])
        objects = {frame["object"] for stack in stacks for frame in stack}
        self.assertIn("[vdso]", objects)
        self.assertNotIn("[unknown]", objects)
        self.assertTrue(any("probed" in names(stack) for stack in stacks))

    @for_each(["-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld", "-Wl,-z,ibtplt"])
    def test_every_instruction_of_a_plt_is_crossed(self, linker: str) -> None:
        program = build("x86_64/through_plt.c", flags=[linker, "-Wl,-z,lazy"])
        stacks = self.stacks("--", program)
        self.assert_rooted(stacks)
        for stack in stacks:
            self.assertIn(" caller main ", " ".join(names(stack)))
        listing = self.execute("objdump", "-d", "-j", ".plt", "-j", ".plt.sec", program).stdout
        plt = {f"0x{address}" for address in re.findall(r"^ +(\w+):", listing, re.M)}
        own = {f["address"] for stack in stacks for f in stack if f["object"] == str(program)}
        # The entry's jump, push and jump, then the push and the jump that all entries share.
        self.assertGreaterEqual(len(own & plt), 5)

    def test_a_library_takes_the_place_of_another(self) -> None:
        libraries = [
            build("stacks/plugin.c", flags=["-shared", f"-DNAME={name}", f"-DFRAME_SIZE={size}"])
            for name, size in (("first", 200), ("second", 5000))
        ]
        stacks = self.stacks("--", build("stacks/host.c"), *libraries, *libraries)
        self.assert_rooted(stacks)
        self.assertEqual(
            [names(stack)[:4] for stack in stacks],
            [["target", name, "enter", "main"] for name in ("first", "second") * 2],
        )

    def test_code_without_a_symbol_is_named_by_its_object(self) -> None:
        built = build("stacks/plugin.c", flags=["-shared", "-DNAME=hidden", "-DFRAME_SIZE=8", "-s"])
        text = self.sonde("trace", "-g", "-P", "target", "--", build("stacks/host.c"), built).stdout
        self.assertRegex(text, re.escape(str(built)) + r"\[\+0x[0-9a-f]+\]")

    def test_a_recording_outlives_its_program(self) -> None:
        program = shutil.copy(build("stacks/shapes.c"), self.folder / "gone")
        self.record("-g", "-P", "target", "--", program)
        before = self.trace().events
        shutil.copy("/bin/true", program)
        self.assertEqual(self.trace().events, before)
        self.assertIn("inner_inlined", names(before[1]["stack"]))

    def jit_stack(self, *arguments: str, **options: Any) -> tuple[list[str], str]:
        program = build("stacks/jit_x86_64.c")
        trace = self.trace("-g", "-P", "target", "--", program, *arguments, **options)
        os.unlink(trace.result.stdout.strip())
        self.assert_rooted([trace.events[0]["stack"]])
        return names(trace.events[0]["stack"]), trace.result.stderr

    def test_generated_code_is_named_and_crossed(self) -> None:
        self.assertEqual(self.jit_stack()[0][:3], ["target", "generated code", "main"])

    def test_a_map_file_with_an_endless_line_is_read_up_to_it(self) -> None:
        stack, notes = self.jit_stack("endless")
        self.assertIn("generated code", stack)
        self.assertIn("a line that is too long", notes)

    @needs(ROOT_USER)
    def test_another_users_map_file_is_refused(self) -> None:
        stack, notes = self.jit_stack("12345", privileged=True)
        self.assertNotIn("generated code", stack)
        self.assertIn("belongs to user 12345", notes)

    def test_a_goroutine_is_unwound_by_frame_pointer(self) -> None:
        trace = self.trace("-g", "-P", "main.target", "--", build("stacks/routine.go"))
        stacks = [event["stack"] for event in trace.events]
        self.assert_rooted(stacks)
        self.assertEqual(names(stacks[0])[:302], ["main.target"] + ["main.descend"] * 301)

    def test_a_debug_file_is_used_only_if_it_is_of_this_build(self) -> None:
        program = shutil.copy(build("stacks/shapes.c"), self.folder / "app")
        self.execute("objcopy", "--only-keep-debug", program, "app.debug")
        self.execute("objcopy", "--strip-debug", "--add-gnu-debuglink=app.debug", program, "bare")
        self.assertIn("inner_inlined", names(self.stacks("--", "./bare")[1]))

        other = build("stacks/shapes.c", GCC.plus("-O1"))
        self.execute("objcopy", "--only-keep-debug", other, "app.debug")
        trace = self.trace("-g", "-P", "target", "--", "./bare")
        self.assertEqual(names(trace.events[1]["stack"])[:2], ["target", "large_frame"])
        self.assertIn("another build", trace.result.stderr)
