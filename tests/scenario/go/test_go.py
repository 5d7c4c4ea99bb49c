"""Go programs, against what they and their runtime print. tests/campaign has other releases."""

import random
import re
import shutil
import subprocess

from checks import BUILDS, GoTest, scenes
from harness import build, for_each, scaled, wait_until

KINDS = scaled(["stripped", "stripped cgo PIE by lld"], list(BUILDS))


class Stripped(GoTest):
    @for_each(list(BUILDS))
    def test_stacks_equal_the_runtimes(self, kind):
        self.check_stacks(scenes(kind))

    @for_each(KINDS)
    def test_calls_follow_goroutines(self, kind):
        self.check_calls(scenes(kind))

    def test_attach(self):
        self.check_attach(scenes())

    def test_a_sample_in_a_function_without_a_frame_has_its_caller(self):
        self.check_samples(scenes())

    def test_functions_are_those_of_the_symbol_table(self):
        whole = scenes("whole")
        stripped = self.folder / "stripped"
        subprocess.run(["strip", "-o", stripped, whole], check=True)

        def functions(program):
            lines = self.json("probe", "-x", program, "-F", "*")
            return {line["address"]: line["symbol"] for line in lines if "address" in line}

        expected, found = functions(whole), functions(stripped)
        self.assertGreater(len(expected), 1000)
        self.assertEqual(set(found), set(expected))
        for address, name in expected.items():
            if name.startswith(("main.", "fmt.", "sync.")) and "[" not in name:
                self.assertEqual(found[address], name)

    def test_the_system_calls_of_the_go_command_need_no_stops(self):
        trace = self.trace("-e", "syscalls", "--", shutil.which("go"), "version")
        self.assertIn("write", trace.counts())
        self.assertNotRegex(trace.result.stderr, "ptrace|stop")

    def damaged(self, change):
        """A copy of the program, after a change to the bytes of its table."""
        sections = self.execute("readelf", "-SW", scenes()).stdout
        start, size = re.search(r"\.gopclntab +\w+ +\w+ (\w+) (\w+)", sections).groups()
        image = bytearray(scenes().read_bytes())
        change(memoryview(image)[int(start, 16) :][: int(size, 16)])
        (self.folder / "damaged").write_bytes(image)
        return self.folder / "damaged"

    def test_a_table_of_another_format_is_refused_by_name(self):
        def change(table):
            table[0] = 0xE0

        result = self.sonde("probe", "-x", self.damaged(change), "-L", "main.nest", status=1)
        self.assertIn("table of functions", result.stderr)

    def test_damaged_tables_are_survived(self):
        for seed in range(scaled(3, 100)):
            chance = random.Random(seed)

            def change(table):
                for _ in range(20_000):
                    table[chance.randrange(72, len(table))] = chance.randrange(256)

            program = self.damaged(change)
            result = self.sonde("probe", "-x", program, "-n", "main.*:*", status=None)
            self.assertIn(result.status, (0, 1), seed)


class Values(GoTest):
    def test_arguments_and_results(self):
        self.check_results()

    def test_without_dwarf(self):
        self.check_without_dwarf()

    def test_maps(self):
        self.check_maps()

    def test_locals(self):
        self.check_locals()

    def test_corrupt_maps_and_interfaces(self):
        self.check_corrupt_values()

    def test_a_result_that_there_is_not(self):
        probe = "main.lookup%return $ret3"
        result = self.sonde("trace", "-P", probe, "--", build("go/values.go"), status=125)
        self.assertIn("only 2 results", result.stderr)

    def test_a_parameter_beside_a_result_has_a_warning(self):
        found, said = self.printed("main.lookup%return more=$ret1-id", "lookup")
        self.assertEqual(found, [{"more": call["value"] - call["id"]} for call in said])
        self.assertIn("moved to another thread", self.stderr)

    def test_keys_stay_text_on_a_terminal(self):
        program = build("go/values.go")
        self.sonde("trace", "-o", "out", "-P", "main.named m if m.len() == 2", "--", program)
        self.assertIn("[2J", (self.folder / "out").read_text())
        self.assertNotIn("\x1b", (self.folder / "out").read_text())


class Runtime(GoTest):
    def test_allocations_by_site(self):
        self.check_heap(scenes())

    @for_each(KINDS)
    def test_goroutines_equal_the_runtimes_dump(self, kind):
        self.check_goroutines(scenes(kind))

    def test_the_locals_of_a_goroutine(self):
        subject = self.check_goroutines(scenes("whole"))
        labels = [
            frame["locals"]["label"]
            for goroutine in self.goroutines(subject.pid, "--locals").values()
            for frame in goroutine["stack"]
            if frame["symbol"] == "main.receive"
        ]
        self.assertEqual(labels, ["nothing"] * 3)

    def test_goroutines_that_run_or_were_preempted(self):
        subject = self.start(scenes(), "serve", env={"GOMAXPROCS": "1"})
        self.assertEqual(subject.read_line(), "ready")

        def spinners():
            found = self.goroutines(subject.pid).values()
            return {
                g["state"] for g in found if "main.spin" in [f.get("symbol") for f in g["stack"]]
            }

        wait_until(lambda: spinners() == {"running", "runnable"}, "both are seen")
