"""Processes that are hard to follow: too many, killed halfway, or closed to their own user."""

import json

from harness import GCC, Scenario, build, for_each, sonde_path


def hardship(*arguments):
    return [build("lifecycle/hardship.c"), *arguments]


def library():
    flags = ["-shared", "-DNAME=twice", "-DFACTOR=2"]
    return build("lifecycle/plugin.c", GCC, flags, name="libtwice.so")


class FileLimit(Scenario):
    def crowd_under(self, limits, probe="work"):
        command = [sonde_path(), "stat", "--json", "-P", probe, "--", *hardship("crowd", 100)]
        result = self.execute("prlimit", f"--nofile={limits}", *command)
        lines = (result.stdout + result.stderr).splitlines()
        rows = [json.loads(line) for line in lines if line.startswith("{")]
        return next((row["events"], row["lost"]) for row in rows if "lost" in row)

    def test_a_soft_limit_does_not_matter(self):
        self.assertEqual(self.crowd_under("64:1024"), (100, 0))

    @for_each({"counts": "work", "values": "work value if value >= 0"})
    def test_beyond_a_hard_limit_events_are_counted_as_lost(self, probe):
        events, lost = self.crowd_under("64:64", probe)
        self.assertGreater(lost, 0)
        self.assertEqual(events + lost, 100)


class Halfway(Scenario):
    def test_the_child_of_one_that_is_killed_while_it_forks_runs(self):
        table = self.stat("-P", "work", "--", *hardship("killed_while_forking", 100))
        self.assertEqual(table.counts(), {"work": 100})

    @for_each({"exit": [], "exec": ["/bin/true"]})
    def test_one_that_is_making_threads_ends_by(self, program):
        table = self.stat("-P", "work", "--", *hardship("ends_while_making_threads", 60, *program))
        self.assertEqual(table.counts(), {"work": 60})
        self.assertNotRegex(table.result.stderr, "lost")

    def test_a_daemon_whose_main_thread_has_ended_is_restored(self):
        table = self.stat("-P", "work", "--", *hardship("without_leader"))
        self.assertEqual((table.skipped, table.result.stdout), ([], "restored\n"))


class Undumpable(Scenario):
    def test_a_child_loads_a_library(self):
        table = self.stat("-P", "work", "--", *hardship("undumpable_child_loads", library()))
        self.assertRegex(table.result.stderr, "let go.*undumpable")

    def test_what_replaces_a_library_is_not_restored(self):
        command = hardship("undumpable_unloads", library())
        table = self.stat("-P", "libtwice.so!twice", "--", *command)
        self.assertEqual(table.result.stdout, "untouched\n")
        self.assertRegex(table.result.stderr, "undumpable")
