"""Counting the kernel's events, without privileges unless a test says so."""

import signal
import time

from harness import MATRIX, TWO_CPUS, Scenario, Table, build, for_each, needs, wait_until


def work() -> str:
    return str(build("kernel/work.c"))


def count(table: Table, event: str) -> int:
    return table.counts(by="event")[event]


class Counters(Scenario):
    def test_the_default_events_are_counted_or_named_as_missing(self) -> None:
        table = self.stat("--all", "--", work(), "spin", 60)
        counted, missing = table.counts(by="event"), {s["event"] for s in table.skipped}
        self.assertGreaterEqual(counted["task-clock"], 50_000_000)
        for name in ("context-switches", "cpu-migrations", "page-faults"):
            self.assertIn(name, counted)
        for name in ("cycles", "instructions", "branches"):
            shown = [event for event in counted if name in event]
            self.assertTrue(name in missing or all(counted[event] for event in shown) and shown)

    def test_details_are_counted_or_named_as_missing(self) -> None:
        table = self.stat("--all", "-d", "--", "true")
        named = " ".join(row["event"] for row in table.rows + table.skipped)
        for name in ("task-clock", "L1-dcache-load-misses", "LLC-loads"):
            self.assertIn(name, named)

    def test_a_table_can_be_appended(self) -> None:
        for _ in range(2):
            self.sonde("stat", "--append", "-o", "log", "-x,", "-e", "page-faults", "--", "true")
        self.assertEqual((self.folder / "log").read_text().count("page-faults"), 2)

    def test_the_highest_frequency_needs_no_warning(self) -> None:
        result = self.sonde("record", "-F", "max", "--", work(), "spin", 20)
        self.assertNotIn("allows no more", result.stderr)
        self.assertGreater(self.report().summary["events"], 0)

    def test_an_unsupported_counter_is_never_a_zero(self) -> None:
        table = self.stat("--all", "-e", "no_such_pmu/event=1/,page-faults", "--", "true")
        self.assertEqual([row["event"] for row in table.rows], ["page-faults"])
        self.assertIn("no PMU named no_such_pmu", table.skipped[0]["reason"])

    def test_faults_agree_with_perf(self) -> None:
        command = [work(), "faults", "3000"]
        ours = count(self.stat("-e", "page-faults:u", "--", *command), "page-faults:u")
        theirs = self.execute("perf", "stat", "-x,", "-e", "page-faults:u", "--", *command)
        self.assertAlmostEqual(ours, int(theirs.stderr.split(",")[0]), delta=15)
        self.assertGreater(ours, 3000)

    def test_switches_are_counted_without_privileges(self) -> None:
        table = self.stat("-e", "cs", "--", work(), "sleeps", 40)
        self.assertGreaterEqual(count(table, "cs"), 40)

    @needs(TWO_CPUS)
    def test_migrations_are_counted_without_privileges(self) -> None:
        table = self.stat("-e", "cpu-migrations", "--", work(), "hops", 20)
        self.assertIn(count(table, "cpu-migrations"), range(19, 30))

    def test_a_group_and_its_modifiers(self) -> None:
        table = self.stat("-e", "{page-faults,minor-faults}:u", "--", work(), "faults", 500)
        self.assertAlmostEqual(count(table, "page-faults"), count(table, "minor-faults"), delta=20)
        self.assertGreater(count(table, "minor-faults"), 500)

    def test_a_weak_group_is_broken_up_if_the_kernel_refuses_it(self) -> None:
        """Only a leader may be pinned."""
        group, command = "{page-faults,faults,minor-faults:D}:u", ["--", work(), "faults", 500]
        strong = self.stat("-e", group, *command)
        self.assertEqual([skipped["event"] for skipped in strong.skipped], ["minor-faults:D"])
        weak = self.stat("-e", f"{group}W", *command)
        self.assertEqual([500 < row["count"] < 1000 for row in weak.rows], [True] * 3)

    def test_the_elapsed_time_is_a_counter(self) -> None:
        for options in ([], ["-I", 20]):
            before = time.monotonic_ns()
            table = self.stat(*options, "-e", "duration_time", "--", work(), "sleeps", 30)
            most = time.monotonic_ns() - before
            self.assertIn(count(table, "duration_time"), range(60_000_000, most))
        words = ["stat", "-x,", "-e", "duration_time:u", "--", "true"]
        self.assertRegex(self.sonde(*words).stderr, r"^\d+,ns,duration_time")
        # Its newer versions leave the unit out.
        self.assertRegex(self.execute("perf", *words).stderr, r"^\d+,(ns)?,duration_time")
        refused = self.sonde("record", "-e", "duration_time", "--", "true", status=125)
        self.assertIn("no samples", refused.stderr)

    def test_intervals_add_up(self) -> None:
        words = ["writes", 100, "sleeps", 30, "writes", 23]
        table = self.stat("-I", 20, "-e", "mem:watched:w", "--", work(), *words)
        self.assertEqual(count(table, "mem:watched:w"), 123)

    @for_each(
        {
            "cycels": "Did you mean: cycles",
            "page-faults:q": "modifiers",
            "{page-faults": "not a group",
            "page-faults,": "stray comma",
            "mem:0x10/3": "not a breakpoint",
            "mem:wached": "Did you mean: watched",
            "cpu-clock/period=x/": "needs a number",
        }.items()
    )
    def test_a_mistake_is_named_before_the_command_runs(self, case: tuple[str, str]) -> None:
        result = self.sonde("stat", "-e", case[0], "--", work(), "await", 0, status=125)
        self.assertIn(case[1], result.stderr)
        self.assertEqual(result.stdout, "")


class Targets(Scenario):
    """A watched variable gives exact counts without privileges."""

    EVENT = "mem:watched:w"

    @for_each(MATRIX[:2])
    def test_a_breakpoint_by_name(self, toolchain) -> None:
        program = build("kernel/work.c", toolchain)
        table = self.stat("-e", f"{self.EVENT},mem:writes", "--", program, "writes", 77)
        self.assertEqual(table.counts(by="event"), {self.EVENT: 77, "mem:writes": 1})

    def test_a_breakpoint_for_all_three_takes_two_registers(self) -> None:
        table = self.stat("--all", "-e", "mem:watched:rwx", "--", work(), "writes", 5)
        counts = {row["event"]: row["count"] for row in table.rows}
        self.assertEqual(counts, {"mem:watched:rwx": 5, "mem:watched:rwx (executed)": 0})

    def test_a_breakpoint_by_address_says_who_wrote(self) -> None:
        program = build("kernel/work.c", flags=["-no-pie"])
        line = next(x for x in self.execute("nm", program).stdout.split("\n") if "watched" in x)
        address = hex(int(line.split()[0], 16))
        trace = self.trace("-e", f"mem:{address}/8:w", "--", program, "writes", 9)
        seen = [(event["symbol"], event["fields"]["addr"]) for event in trace.events]
        self.assertEqual(seen, [("writes", address)] * 9)

    @for_each({"inherit": ([], 40), "no-inherit": (["--no-inherit"], 20)})
    def test_threads_and_children(self, case: tuple[list[str], int]) -> None:
        words = ["child", 0, "thread", 0, "writes", 10]
        table = self.stat("-e", self.EVENT, *case[0], "--", work(), *words)
        self.assertEqual(count(table, self.EVENT), case[1])

    @for_each({"process": ("-p", 20), "thread": ("-t", 10)})
    def test_attaching_ends_with_the_target(self, case: tuple[str, int]) -> None:
        program = self.start(work(), "thread", 0, "await", 1, "writes", 10)
        thread = program.read_line()
        target = program.pid if case[0] == "-p" else thread
        announce = ["sh", "-c", "echo $$; exec cat >/dev/null"]
        sonde = self.start_sonde(
            "stat",
            "--json",
            "-o",
            "out",
            "-e",
            self.EVENT,
            case[0],
            target,
            "--",
            *announce,
        )
        sonde.read_line()
        program.finish(stdin="\n\n")
        wait_until(lambda: sonde.popen.poll() is not None, "sonde ends with its target")
        table = Table((self.folder / "out").read_text(), sonde.finish())
        self.assertEqual(count(table, self.EVENT), case[1])

    def test_an_interrupt_ends_the_run_and_spares_the_target(self) -> None:
        program = self.start(work(), "await", 1)
        program.read_line()
        sonde = self.start_sonde("stat", "-p", program.pid)
        descriptors = f"/proc/{sonde.pid}/fd"

        def is_counting() -> bool:
            listing = self.execute("ls", "-l", descriptors, status=None).stdout
            return listing.count("perf_event") > 2

        wait_until(is_counting, "sonde has opened its counters")
        sonde.signal(signal.SIGINT)
        self.assertIn("task-clock", sonde.finish().stderr)
        program.finish(stdin="\n")

    def test_a_duration_lets_the_command_go(self) -> None:
        sonde = self.start_sonde("stat", "--duration", 0.05, "--", "cat")
        wait_until(lambda: sonde.popen.poll() is not None, "the duration is over")
        self.assertEqual(sonde.finish(stdin="still here").stdout, "still here")

    def test_a_missing_process_is_named(self) -> None:
        result = self.sonde("stat", "-p", 2**22 + 5, status=1)
        self.assertIn("no process", result.stderr)


class Commands(Scenario):
    def test_the_status_is_the_commands(self) -> None:
        self.sonde("stat", "--", "sh", "-c", "exit 7", status=7)
        self.sonde("stat", "--", "sh", "-c", "kill -TERM $$", status=143)

    def test_what_cannot_run(self) -> None:
        files = {"plain": (b"echo hi\n", 0o755), "closed": (b"#!/bin/sh\n", 0o644)}
        files["orphan"] = (b"#!/no/such/shell\n", 0o755)
        for name, (text, mode) in files.items():
            (self.folder / name).write_bytes(text)
            (self.folder / name).chmod(mode)
        for name, status, says in [
            ("no-such-command", 127, "not found"),
            ("plain", 127, "./plain"),
            ("./plain", 126, "neither an ELF program nor a script"),
            ("./closed", 126, "Permission denied"),
            ("./orphan", 127, "interpreter"),
            ("/", 126, "directory"),
        ]:
            self.assertIn(says, self.sonde("stat", "--", name, status=status).stderr)

    def test_the_command_inherits_nothing_of_ours(self) -> None:
        def ignore() -> None:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        for look in (
            ["grep", "^Sig[BI]", "/proc/self/status"],
            ["ls", "/proc/self/fd"],
            ["cat", "/proc/self/limits"],
        ):
            alone = self.execute(*look, preexec_fn=ignore).stdout
            self.assertEqual(self.record("--", *look, preexec_fn=ignore).stdout, alone)
        self.record("--", "false", preexec_fn=ignore, status=1)


class Machine(Scenario):
    def test_what_is_listed_can_be_counted(self) -> None:
        offers = [o["event"] for o in self.json("list", "sw") if o["event"] != "cgroup-switches"]
        self.assertIn("page-faults", offers)
        self.assertEqual(self.stat("-e", ",".join(offers), "--", "true").skipped, [])

    def test_list_takes_a_glob(self) -> None:
        names = [offer["event"] for offer in self.json("list", "m*or-faults")]
        self.assertEqual(names, ["minor-faults", "major-faults"])

    def test_doctor_gives_a_remedy_for_each_problem(self) -> None:
        checks = {check["name"]: check for check in self.json("doctor")}
        self.assertTrue(checks["perf-events"]["ok"])
        self.assertFalse(checks["kprobes"]["ok"])
        for check in checks.values():
            self.assertEqual(check["ok"], "remedy" not in check, check)
