"""A program that writes over the memory it shares with sonde may hurt itself, but not sonde."""

from harness import GCC, PYTHON, ROOT_USER, Scenario, build, for_each, needs, scaled, timeout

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

    @timeout(scaled(120, 1800))
    @for_each(
        {
            "calls": ["-P", "*!*%call", "--callers"],
            "values": ["-P", "work text depth", "--by", "text,stack", "--sum", "depth"],
        }
    )
    def test_adding_up_ends_with_a_table(self, options):
        for seed in range(scaled(2, 100)):
            table = self.stat(*options, "--", build("lifecycle/scribble.c"), seed, status=None)
            self.assertTrue(table.summary["complete"])

    @needs(ROOT_USER)
    def test_a_file_that_is_passed_off_as_the_shared_memory_is_left_alone(self):
        victim = self.folder / "victim"
        victim.touch(0o644)
        self.stat("-P", "rest", "--", build("attach/swapper.c"), victim, privileged=True)
        self.assertEqual(victim.stat().st_size, 0)

    def test_a_library_that_is_cut_short_does_not_take_sonde_with_it(self):
        library = build("lifecycle/plugin.c", GCC, ["-shared", "-DNAME=twice", "-DFACTOR=2"])
        self.execute("cp", library, "lib.so")
        script = """if True:
            import ctypes, os
            ctypes.CDLL("./lib.so").twice(1)
            os.truncate("lib.so", 0)
            os._exit(0)
        """
        probes = ["-g", "-P", "lib.so!twice value", "-P", "libc!_exit"]
        trace = self.trace(*probes, "--", PYTHON, "-c", script)
        self.assertEqual(trace.counts(), {"twice": 1, "_exit": 1})
