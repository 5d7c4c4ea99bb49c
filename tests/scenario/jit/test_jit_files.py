"""Perf maps and jitdump files, of node and of a program that knows what it ran."""

import shutil
from pathlib import Path

from harness import Scenario, build, for_each, stage

UNNAMED = "[unnamed JIT code]"
ADVICE = "--perf-basic-prof --interpreted-frames-native-stack"


class LateNames(Scenario):
    def forget(self, result):
        (self.folder / result.stdout.strip()).unlink()

    @for_each(["map", "dump"])
    def test_names_written_at_exit_are_those_of_the_time(self, kind):
        self.forget(self.record("--", build("jit/late_x86_64.c"), kind))
        events = self.trace().events
        generated = [e for e in events if e["object"].endswith((".map", ".dump"))]
        self.assertGreater(len(generated), 0.7 * len(events))
        self.assertEqual(
            {(e["comm"], e["stack"][0]["symbol"], e["stack"][0].get("line")) for e in generated},
            {("first", "first", 10), ("second", "second", 11)}
            if kind == "dump"
            else {("first", "first", None), ("second", "second", None)},
        )
        rows = self.report().counts()
        self.assertEqual(rows["first"] + rows["second"], len(generated))
        self.assertNotIn(UNNAMED, rows)

    def test_wall_waits_for_names_too(self):
        self.forget(self.record("-e", "wall", "--", build("jit/late_x86_64.c"), "map"))
        self.assertLessEqual({"first", "second"}, set(self.report().counts()))

    def test_code_without_names_is_one_row(self):
        self.record("--", build("jit/late_x86_64.c"), "none")
        self.assertEqual(self.report().row(object="[unknown]")["symbol"], UNNAMED)
        self.assertIn("perf map", self.sonde("report").stdout)

    def test_a_jvm_with_endless_tables_is_taken_for_any_jit(self):
        library = build("jit/endless_tables.c", flags=["-shared", "-fPIC"])
        preload = f"LD_PRELOAD={shutil.copy(library, self.folder / 'libjvm.so')}"
        self.forget(self.record("--", "env", preload, build("jit/late_x86_64.c"), "map"))
        self.assertLessEqual({"first", "second"}, set(self.report().counts()))


class Node(Scenario):
    def record_node(self, *flags):
        result = self.record("--", shutil.which("node"), *flags, stage("jit/busy.js"))
        Path(f"/tmp/perf-{result.stdout.strip()}.map").unlink(missing_ok=True)
        return result

    def test_without_a_flag_there_is_one_row_and_the_flag(self):
        self.assertIn(ADVICE, self.record_node().stderr)
        self.assertEqual(self.report().row(object="[unknown]")["symbol"], UNNAMED)

    @for_each({"map": ADVICE, "dump": "--perf-prof --interpreted-frames-native-stack"})
    def test_functions_have_their_names_and_files(self, flags):
        self.record_node("--no-turbo-inlining", *flags.split())
        stacks = [e["stack"] for e in self.trace().events if e["symbol"] == "spin"]
        self.assertGreater(len(stacks), 100)
        places = {
            tuple((f["language"], f["symbol"], Path(f["file"]).name, f["line"]) for f in stack[:2])
            for stack in stacks
            if stack[1]["symbol"] == "outer"
        }
        self.assertEqual(
            places, {(("javascript", "spin", "busy.js", 2), ("javascript", "outer", "busy.js", 6))}
        )
        self.assertEqual(self.report().row(symbol="spin")["count"], len(stacks))
