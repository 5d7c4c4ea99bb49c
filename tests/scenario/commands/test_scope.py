"""What a run covers: which processes, which time, and whether its results are whole."""

import json
import re

from attach.subject import Attaching
from harness import ROOT_USER, Scenario, build, for_each, needs, wait_until

SERVER = "lifecycle/server.c"


class Descendants(Attaching):
    def order(self, server):
        server.send("\n")
        server.read_line()

    def start_server(self):
        server = self.start(build(SERVER))
        self.order(server)
        return server

    def test_without_the_flag_a_warning_names_it(self):
        server = self.start_server()
        with self.counting("-P", "work", "-p", server.pid) as outcome:
            self.order(server)
        self.assertEqual(outcome.table.counts(), {"work": 100})
        self.assertRegex(outcome.table.result.stderr, r"--descendants: \d+ \(server\), \d+ ")

    def test_probes_reach_every_generation(self):
        server = self.start_server()
        with self.counting("-P", "work", "--descendants", "-p", server.pid) as outcome:
            self.order(server)
        self.assertEqual(outcome.table.counts(), {"work": 300})
        self.assertNotIn("warning", outcome.table.result.stderr)
        self.order(server)
        server.finish()

    @needs(ROOT_USER)
    def test_kernel_events_do_too(self):
        server = self.start(build(SERVER), privileged=True)
        self.order(server)
        run = self.start_sonde(
            *("stat", "--json", "-o", "-", "-e", "syscalls:sys_enter_write", "--descendants"),
            *("-p", server.pid, "--", "sh", "-c", "echo; exec cat"),
            privileged=True,
        )
        run.read_line()
        self.order(server)
        # Each process answers, and the two that have a child pass the order on.
        self.assertEqual(json.loads(run.finish().stdout.splitlines()[0])["count"], 5)

    def test_a_name_may_be_in_a_descendant_alone(self):
        shell = self.start("sh", "-c", f"{build(SERVER)}; true")
        self.order(shell)
        with self.counting("-P", "work", "--descendants", "-p", shell.pid) as outcome:
            self.order(shell)
        self.assertEqual(outcome.table.counts(), {"work": 300})
        result = self.sonde("stat", "-P", "wrok", "--descendants", "-p", shell.pid, status=1)
        self.assertIn("wrok", result.stderr)
        self.order(shell)
        shell.finish()

    def test_it_needs_a_process(self):
        result = self.sonde("stat", "--descendants", "--", "true", status=125)
        self.assertIn("goes with -p", result.stderr)


class Window(Scenario):
    @needs(ROOT_USER)
    @for_each({"counted": ["work"], "timed": ["work%call"], "slow_to_arm": ["work", "*!*%call"]})
    def test_all_sources_share_it(self, probes):
        servers = [self.start(build(SERVER), "spin", privileged=True) for _ in range(2)]
        for server in servers:
            server.read_line()
        table = self.stat(
            *(word for probe in probes for word in ("-P", probe)),
            *("-e", "syscalls:sys_enter_getppid", "--duration", "0.3"),
            *("-p", ",".join(str(server.pid) for server in servers)),
            privileged=True,
        )
        calls = next(row["count"] for row in table.rows if row.get("symbol") == "work")
        system_calls = table.row(event="syscalls:sys_enter_getppid")["count"]
        self.assertGreater(calls, 0)
        # Each process may be between the two at either end, or make one more turn meanwhile.
        self.assertAlmostEqual(calls, system_calls, delta=8)

    def test_no_event_lies_outside_it(self):
        servers = [self.start(build(SERVER), "spin") for _ in range(2)]
        for server in servers:
            server.read_line()
        pids = ",".join(str(server.pid) for server in servers)
        trace = self.trace("-P", "work%call", "-p", pids, "--duration", "0.1")
        times = [event["time"] for event in trace.events]
        self.assertLessEqual(times[-1] - times[0], trace.summary["elapsed_ns"])


class PlainNames(Scenario):
    @for_each({"shell": ["sh", "-c"], "env": ["env", "A=1"]})
    def test_are_found_behind_a_wrapper(self, wrapper):
        table = self.stat("-P", "work", "--", *wrapper, build(SERVER), stdin="\n")
        self.assertEqual(table.counts(), {"work": 300})

    def test_are_found_behind_a_script(self):
        (self.folder / "app").symlink_to(build(SERVER))
        script = self.folder / "start.sh"
        script.write_text('#!/bin/sh\nexec "$(dirname "$0")/app"\n')
        script.chmod(0o755)
        self.assertEqual(self.stat("-P", "work", "--", script, stdin="\n").counts(), {"work": 300})

    def test_a_namesake_in_the_wrapper_does_not_hide_them(self):
        source = self.folder / "own.c"
        source.write_text(
            '__attribute__((noinline)) static void getpass(void) { __asm__(""); }\n'
            "int main(void) { for (int i = 0; i < 1000; i++) getpass(); }\n"
        )
        table = self.stat("-P", "getpass", "--", "sh", "-c", build(source))
        self.assertEqual(table.row()["count"], 1000)

    def test_a_row_of_zero_stands_beside_another_objects(self):
        table = self.stat("-P", "abort", "-P", "main", "--", build("heap/copies.c"))
        self.assertEqual(
            [(r["symbol"], r["count"]) for r in table.rows], [("main", 1), ("abort", 0)]
        )

    def test_one_that_never_fired_is_shown_with_its_object(self):
        result = self.sonde("stat", "-P", "getpass", "--", build(SERVER))
        self.assertRegex(result.stderr, r"0 +getpass +libc\.so")
        self.record("-P", "getpass", "--", build(SERVER))
        self.assertEqual(self.report().row(symbol="getpass")["count"], 0)


class Survivors(Scenario):
    @for_each({"probes": ["-P", "work"], "samples": ["-e", "cpu-clock"]})
    def test_a_daemon_is_named(self, sources):
        run = self.start_sonde("record", *sources, "--", build("lifecycle/daemon.c"))
        found = wait_for_warning(run, r"left processes running: (\d+) \(daemon\)")
        self.assertEqual(open(f"/proc/{found[1]}/comm").read(), "daemon\n")
        run.finish()

    def test_a_command_that_outlasts_the_duration_is_named(self):
        run = self.start_sonde("stat", "--duration", "0.1", "--", "cat")
        found = wait_for_warning(run, r"still runs: (\d+) \(cat\)")
        self.assertEqual(open(f"/proc/{found[1]}/comm").read(), "cat\n")
        run.finish()

    def test_a_command_that_ends_whole_is_not(self):
        result = self.sonde("stat", "-P", "work", "--", build(SERVER), stdin="\n")
        self.assertNotIn("warning", result.stderr)


def wait_for_warning(run, pattern):
    return wait_until(lambda: re.search(pattern, run.stderr), "sonde has warned")


class Strict(Scenario):
    def test_default_counters_that_the_machine_lacks_pass(self):
        self.sonde("stat", "--strict", "--", "true")

    def test_a_report_or_a_diff_fails_too(self):
        self.record("-P", "libc!malloc", "-P", "libnone!*", "--", "sh", "-c", ":")
        self.sonde("diff", "--strict", "sonde.data", "sonde.data", status=1)
        self.record("-P", "libc!malloc", "--", "sh", "-c", ":")
        self.sonde("diff", "--strict", "sonde.data", "sonde.data")
        self.sonde("report", "--strict", "nothing", status=1)

    def test_whole_results_pass_with_the_status_of_the_command(self):
        self.sonde("stat", "--strict", "-P", "libc!malloc", "--", "sh", "-c", "exit 3", status=3)

    @for_each(
        {
            "no_match": (["-P", "nothing*"], "not found or left out: 1"),
            "no_object": (["-P", "libnone!*"], "not found or left out: 1"),
            "undecided": (["-P", "work if *(int *)8 == 1"], "hits undecided: 300"),
        }
    )
    def test_a_gap_fails_the_run_and_its_recording(self, case):
        probes, message = case
        result = self.record("--strict", *probes, "--", build(SERVER), stdin="\n", status=125)
        self.assertIn(message, result.stderr)
        self.assertIn(message, self.sonde("report", "--strict", status=1).stderr)
        self.sonde("report")

    def test_a_skipped_point_fails_it(self):
        result = self.sonde(
            "stat", "--strict", "-e", "task-clock:u,task-clock:k", "--", "true", status=125
        )
        self.assertIn("points skipped: 1", result.stderr)


class Names(Scenario):
    def test_a_live_trace_has_the_name_that_a_thread_gave_itself(self):
        run = self.start_sonde("trace", "--json", "-P", "work", "--", build(SERVER), "name")
        self.assertEqual(json.loads(run.read_line())["comm"], "worker")
        run.finish()
