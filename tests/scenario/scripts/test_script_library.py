"""sonde/script.h, from a program of its own; and the exit status of `sonde run`."""

import os
import signal
import subprocess
from pathlib import Path

from harness import Scenario, build, for_each, wait_until
from harness.library import build_with_library

COUNT = 'at:"$1" { @ = count(); }'


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2]
    except (FileNotFoundError, ProcessLookupError):
        return None


class Library(Scenario):
    def use(self, *arguments, **options):
        return self.execute(build_with_library("scripts/use_library.c"), *arguments, **options)

    def test_on_a_command(self):
        result = self.use(COUNT, "descend", "--", build("scripts/workloads.c"), "calls")
        calls, *rest = result.stdout.split()
        self.assertEqual(rest, ["@:", calls, "status", "-1"])
        self.assertEqual(result.stderr, "attached at:descend\n")

    def test_over_a_recording(self):
        recorded = self.record("-P", "descend", "--", build("scripts/workloads.c"), "calls")
        result = self.use(COUNT + " END { exit(3); }", "descend", "sonde.data")
        self.assertEqual(result.stdout.split(), ["@:", recorded.stdout.strip(), "status", "3"])

    def test_a_mistake_is_an_error(self):
        result = self.use("BEGIN { prinft(1); }", "", "--", "true", status=1)
        self.assertRegex(result.stderr, r"no function prinft(?s:.*)Did you mean: .*printf")


class ExitStatus(Scenario):
    @for_each(
        {
            "that of exit": (["END { exit(3); }", "--", "false"], 3),
            "that of exit with -c": (["END { exit(3); }", "-c", "false"], 3),
            "0 with -c": (["END { }", "-c", "false"], 0),
            "the command's": (["END { }", "--", "sh", "-c", "exit 7"], 7),
        }
    )
    def test_is(self, case):
        self.sonde("run", "-e", *case[0], status=case[1])

    def end_first(self, *target):
        """Returns the command's process id."""
        script = "uprobe:libc:clock_nanosleep { print(pid); exit(); }"
        self.sonde("run", "-q", "-o", "pid", "-e", script, *target, stdout=subprocess.DEVNULL)
        return int((self.folder / "pid").read_text())

    def test_a_command_after_dashes_is_left_running(self):
        pid = self.end_first("--", "sleep", 60)
        self.addCleanup(os.kill, pid, signal.SIGKILL)
        wait_until(lambda: state_of(pid) == "S", "it sleeps")

    def test_a_command_of_c_is_ended(self):
        pid = self.end_first("-c", "sleep 600")
        wait_until(lambda: state_of(pid) in (None, "Z"), "it has ended")
