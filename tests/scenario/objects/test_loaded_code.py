"""An object is the bytes that were loaded, wherever they lie and whatever becomes of their file."""

import os
import shutil
import signal
from pathlib import Path
from typing import Any

from harness import (
    GCC,
    MUSL,
    ROOT_USER,
    Background,
    Scenario,
    Toolchain,
    build,
    for_each,
    needs,
    wait_until,
)

LLD = GCC.plus("-fuse-ld=lld")
# The first segment then holds both the ELF header and the code.
ONE_SEGMENT = GCC.plus("-no-pie", "-Wl,-z,noseparate-code")
LARGE = "-DBALLAST=20000000"
UNTIL_STDIN_ENDS = ["--", "sh", "-c", "echo armed; exec cat"]
LOADERS = {GCC: "/lib64/ld-linux-x86-64.so.2", MUSL: "/lib/ld-musl-x86_64.so.1"}


def plugin(name: str, *flags: str, toolchain: Toolchain = GCC) -> Path:
    return build("objects/plugin.c", toolchain, ["-shared", f"-DNAME={name}", *flags])


def reloader() -> Path:
    return build("objects/reloader.c")


class Objects(Scenario):
    def record_while(self, program: Background, *arguments: Any) -> str:
        """Records one round of a program that is ready, and returns what sonde said."""
        sonde = self.start_sonde("record", *arguments, "-p", program.pid, *UNTIL_STDIN_ENDS)
        self.assertEqual(sonde.read_line(), "armed")
        program.send("\n")
        program.read_line()
        return sonde.finish().stderr

    def start_ready(self, *command: Any) -> Background:
        program = self.start(*command)
        self.assertEqual(program.read_line(), "ready")
        return program

    def assert_sampled_in(self, symbol: str, caller: str | None = None) -> None:
        samples = self.trace().events
        inside = [event for event in samples if event.get("symbol") == symbol]
        self.assertGreater(len(inside), len(samples) / 2)
        for event in inside if caller else []:
            self.assertIn(caller, [frame["symbol"] for frame in event["stack"]])


class Plugins(Objects):
    def test_a_small_library_whose_page_lld_maps_twice(self) -> None:
        steps = [f"copy={plugin('alpha', toolchain=LLD)}", "run=5"]
        events = self.trace("-g", "-P", "hot.so!alpha", "--", reloader(), *steps).events
        stacks = [[frame["symbol"] for frame in event["stack"][:3]] for event in events]
        self.assertEqual(stacks, [["alpha", "plugin_run", "main"]] * 5)

    def check_overwritten(self, flags: list[str], **options: Any) -> None:
        steps = [f"copy={plugin('alpha', *flags)}", "run=2", "close"]
        steps += [f"copy={plugin('gamma', *flags)}", "run=3", "close", "truncate"]
        command = ["-P", "hot.so!???[hm]a", "--", reloader(), *steps]
        self.assertEqual(self.stat(*command, **options).counts(), {"alpha": 2, "gamma": 3})
        events = self.trace("-g", *command, **options).events
        self.assertEqual([e["stack"][0]["symbol"] for e in events], ["alpha"] * 2 + ["gamma"] * 3)

    @for_each({"small": [], "large": [LARGE], "no build id": ["-Wl,--build-id=none"]})
    def test_a_plugin_is_overwritten_and_then_truncated(self, flags: list[str]) -> None:
        self.check_overwritten(flags)

    @needs(ROOT_USER)
    def test_roots_plugin_is_overwritten_and_then_truncated(self) -> None:
        self.check_overwritten([], privileged=True)

    def test_a_large_file_that_is_cut_before_it_is_read_is_warned_of(self) -> None:
        """Its samples are few and early, and its DWARF is wanted only once they are named."""
        steps = [f"copy={plugin('alpha', LARGE)}", "close", "truncate"]
        self.record("-e", "page-faults", "-c", 1, "--", reloader(), *steps * 5)
        output = self.trace()
        for event in output.events:
            if event.get("object", "").endswith("hot.so") and "[+0x" in event["symbol"]:
                self.assertIn("hot.so", output.result.stderr)
        self.assertTrue(output.events)

    def test_samples_never_get_the_names_of_a_later_plugin(self) -> None:
        first, second = plugin("alpha"), plugin("gamma")
        program = self.start_ready(
            reloader(),
            *["wait", f"copy={first}", "run=5", "close", f"copy={second}", "close", "wait"],
        )
        sonde = self.start_sonde("record", "-p", program.pid, *UNTIL_STDIN_ENDS)
        self.assertEqual(sonde.read_line(), "armed")
        # While sonde is stopped, it hears of neither plugin until the first is gone.
        os.kill(sonde.pid, signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{sonde.pid}/stat").read_text(), "sonde to stop")
        program.send("\n")
        program.read_line()
        os.kill(sonde.pid, signal.SIGCONT)
        self.assertIn("hot.so is unreadable, gone or replaced", sonde.finish().stderr)
        self.assertNotIn("gamma", self.trace().counts())

    @for_each({"unlinked": ["copy=original.so", "unlink"], "memfd": ["memfd=original.so"]})
    def test_a_deleted_plugin_is_known_by_a_copy_nearby(self, steps: list[str]) -> None:
        shutil.copy(plugin("alpha"), self.folder / "original.so")
        program = self.start_ready(reloader(), *steps, "wait", *["run=9", "wait"] * 2)
        self.record_while(program)
        self.assert_sampled_in("alpha", "main")
        self.record_while(program, "-P", "*hot.so!alpha")
        self.assertEqual(self.report().counts(), {"alpha": 9})

    def test_without_any_file_the_exported_names_and_the_stacks_come_from_memory(self) -> None:
        steps = [f"copy={plugin('alpha')}", "unlink", "wait", "run=9", "wait"]
        said = self.record_while(self.start_ready(reloader(), *steps))
        self.assertIn("only its exported functions have names", said)
        inside = [e for e in self.trace().events if e["symbol"].startswith("hot.so[")]
        callers = {tuple(frame["symbol"] for frame in e["stack"][1:3]) for e in inside}
        self.assertEqual(callers, {("plugin_run", "main")})

    def test_samples_share_the_file_that_the_probes_opened(self) -> None:
        steps = [f"copy={plugin('alpha')}", "unlink", "run=9"]
        self.record("-P", "main", "-e", "cpu-clock", "-g", "--", reloader(), *steps)
        self.assert_sampled_in("alpha", "main")


class Programs(Objects):
    def test_samples_after_the_first_thread_has_exited(self) -> None:
        program = self.start_ready(build("objects/server.c"), "leaderless")
        wait_until(lambda: not Path(f"/proc/{program.pid}/maps").read_text(), "its end")
        self.record_while(program)
        self.assert_sampled_in("serve", "answer")

    @for_each(
        {
            "anonymous": (GCC, "anonymous"),
            "memfd": (GCC, "memfd"),
            "lld": (LLD, "anonymous"),
            "with the header": (ONE_SEGMENT, "anonymous"),
        }
    )
    def test_code_that_was_moved_out_of_its_file(self, case: tuple[Toolchain, str]) -> None:
        program = self.start_ready(build("objects/server.c", case[0]), case[1])
        self.record_while(program, "-P", "serve")
        self.assertEqual(self.report().counts(), {"serve": 20})
        self.record_while(program)
        self.assert_sampled_in("serve", "answer")

    def test_code_that_is_moved_while_it_is_sampled(self) -> None:
        run = self.start_sonde("record", "--", build("objects/server.c"), "memfd")
        run.send("\n\n")
        self.assertEqual([run.read_line() for _ in range(3)], ["ready", "done", "done"])
        # A file in memory ends with its process, so that waits until sonde has read some samples.
        wait_until(lambda: self.sonde("trace", status=None).stdout.count("\n") > 10, "samples")
        run.finish()
        self.assert_sampled_in("serve", "answer")

    @for_each([GCC, MUSL])
    def test_a_program_that_is_started_through_its_loader(self, toolchain: Toolchain) -> None:
        command = [LOADERS[toolchain], build("objects/server.c", toolchain)]
        for probe in ("serve", "serv*%call"):
            table = self.stat("-P", probe, "--", *command, stdin="\n")
            self.assertEqual(table.counts(), {"serve": 20})
        self.record_while(self.start_ready(*command), "-P", "serv*")
        self.assertEqual(self.report().counts(), {"serve": 20})
