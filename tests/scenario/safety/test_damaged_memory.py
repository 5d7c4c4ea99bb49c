"""A program that writes over the memory it shares with sonde may hurt itself, but not sonde."""

from harness import Scenario, build, for_each, is_root, scaled, timeout

SOURCES = {
    "calls": ["-P", "*!*%call"],
    "values": ["-g", "-P", "work%call text depth $retval", "-P", "work%return if depth > 2"],
    "heap": ["-e", "heap"],
}


class DamagedMemory(Scenario):
    @timeout(scaled(120, 1800))
    @for_each(SOURCES)
    def test_the_recording_is_whole_and_well_formed(self, sources):
        for seed in range(scaled(2, 100)):
            command = ["--", build("lifecycle/scribble.c"), seed]
            run = self.start_sonde("record", *sources, *command)
            result = run.finish(status=None)
            self.assertGreaterEqual(run.popen.returncode, 0, f"sonde died:\n{result}")
            self.assertTrue(self.report().summary["complete"], result)
            self.sonde("trace", "-o", "/dev/null")

    def test_counting_ends_with_a_table(self):
        for seed in range(2):
            table = self.stat("-P", "*", "--", build("lifecycle/scribble.c"), seed, status=None)
            self.assertTrue(table.summary["complete"])

    def test_a_file_that_is_passed_off_as_the_shared_memory_is_left_alone(self):
        if not is_root():
            self.skipTest("only root can trace a program that has less privilege")
        victim = self.folder / "victim"
        victim.touch(0o644)
        self.stat("-P", "rest", "--", build("attach/swapper.c"), victim, privileged=True)
        self.assertEqual(victim.stat().st_size, 0)
