"""Samples and their stacks, without privileges unless a test says so."""

import resource
import unittest

from harness import GCC, PYTHON, Json, Scenario, build, for_each, is_root
from harness.toolchain import Toolchain

NARROW = GCC.plus("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
BUSY_PYTHON = """
import json, time
def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
while time.process_time() < 1.5:
    fibonacci(15), json.loads(json.dumps(sorted(map(str, range(1000)))))
"""


def symbols(event: Json) -> list[str]:
    return [frame["symbol"] for frame in event["stack"]]


class Samples(Scenario):
    @for_each({"64-bit": GCC, "32-bit": NARROW})
    def test_stacks_are_unwound_without_frame_pointers(self, toolchain: Toolchain) -> None:
        program = build("kernel/work.c", toolchain, flags=["-fomit-frame-pointer"])
        self.record("--", program, "spin", 200)
        inside = self.trace().where(symbol="spin_inner", kind="sample")
        self.assertGreater(len(inside), 50)
        for event in inside:
            self.assertEqual(symbols(event)[:4], ["spin_inner", "spin", "run", "main"])
            self.assertEqual(symbols(event)[-1], "_start")

    def test_nearly_all_of_pythons_samples_reach_main(self) -> None:
        self.record("--", PYTHON, "-c", BUSY_PYTHON)
        stacks = [symbols(event) for event in self.trace().events]
        whole = [stack for stack in stacks if "Py_BytesMain" in stack and stack[-1] == "_start"]
        self.assertGreater(len(stacks), 300)
        self.assertGreaterEqual(len(whole), 0.99 * len(stacks))

    def test_every_fault_is_an_event_unless_thinned(self) -> None:
        command = ["--", build("kernel/work.c"), "faults", 1000]
        self.record("-e", "page-faults", *command)
        self.assertEqual(self.report().row(symbol="faults")["count"], 1000)
        self.record("-e", "page-faults", "-c", 10, *command)
        self.assertAlmostEqual(self.report().row(symbol="faults")["count"], 100, delta=3)

    def test_recorded_and_lost_add_up(self) -> None:
        """The program stops sonde while it writes, and the rings are far too small for that."""
        words = ["tell", 19, "sleeps", 20, "writes", 3000, "tell", 18]
        self.record("-g", "-e", "mem:watched:w", "--", build("kernel/work.c"), *words)
        summary = self.report().summary
        self.assertGreater(summary["lost"], 0)
        self.assertEqual(summary["events"] + summary["lost"], 3000)

    def test_little_locked_memory_is_named(self) -> None:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

        checks = {check["name"]: check for check in self.json("doctor", preexec_fn=limit)}
        self.assertIn("ulimit -l", checks["locked-memory"]["remedy"])

    def test_switches_alternate(self) -> None:
        trace = self.trace("-e", "switches", "--", build("kernel/work.c"), "sleeps", 10)
        outs = [event["fields"]["out"] for event in trace.events]
        self.assertEqual(outs, [True, False] * (len(outs) // 2))
        asleep = [e for e in trace.events if e["fields"] == {"out": True, "preempted": False}]
        self.assertGreaterEqual(len(asleep), 10)


class BesideProbes(Scenario):
    def test_samples_in_stubs_belong_to_the_probed_code(self) -> None:
        program = build("kernel/work.c")
        self.record(
            "-g",
            "-e",
            "cpu-clock",
            "-F",
            4000,
            "-P",
            "tiny%call",
            "--",
            program,
            "tinies",
            3000000,
        )
        table = self.report()
        samples = table.counts(event="cpu-clock")
        self.assertGreater(samples["tiny"], samples.total() / 2, samples)
        unplaced = {row["symbol"] for row in table.rows if row.get("object") == "[unknown]"}
        self.assertLessEqual(unplaced, {"[sonde]"})
        self.assertLessEqual(samples["[sonde]"], samples.total() / 100, samples)
        rows = self.report("--by", "stack").where(event="cpu-clock", symbol="tiny")
        stacks = {tuple(symbols(row["key"])[:4]) for row in rows}
        # The code that takes a probe's stack runs on a stack of its own, which has no callers.
        self.assertEqual(stacks - {("tiny", "[truncated]")}, {("tiny", "tinies", "run", "main")})

    def test_the_faults_of_our_rings_are_not_the_programs(self) -> None:
        command = ["-e", "page-faults", "--", build("kernel/work.c"), "tinies", 200000]
        alone = self.stat(*command).row(event="page-faults")["count"]
        probed = self.stat("-P", "tiny%call", *command).row(event="page-faults")["count"]
        self.assertLess(probed, alone + 10)

    def test_a_breakpoint_by_name(self) -> None:
        table = self.stat(
            "-e",
            "mem:watched:w",
            "-P",
            "writes",
            "--",
            build("kernel/work.c"),
            "writes",
            5,
        )
        self.assertEqual(table.counts(by="event"), {"mem:watched:w": 5, "writes": 1})


@unittest.skipUnless(is_root(), "only root may read tracefs; the guest has these tests too")
class Privileged(Scenario):
    def test_a_system_call_lies_inside_the_call_that_made_it(self) -> None:
        probes = ["-P", "read_once%call", "-P", "libc!read%call"]
        events = "syscalls:sys_enter_read,syscalls:sys_exit_read"
        words = ["thread", 0, "reads", 5000]
        trace = self.trace(
            *probes, "-e", events, "--", build("kernel/work.c"), *words, privileged=True
        )
        trace.calls()
        steps = [(event["event"].split("_")[-2:][0], event["kind"]) for event in trace.events]
        steps = steps[steps.index(("read", "enter")) :]
        once = [
            ("read", "enter"),
            ("read%call", "enter"),
            ("enter", "point"),
            ("exit", "point"),
            ("read%call", "exit"),
            ("read", "exit"),
        ]
        self.assertEqual(trace.summary["lost"], 0)
        self.assertTrue(steps == once * 10000)

    def test_our_system_calls_are_not_the_programs(self) -> None:
        command = [
            "-e",
            "raw_syscalls:*",
            "--",
            build("kernel/work.c"),
            "tinies",
            500000,
        ]
        alone = self.stat(*command, privileged=True).counts(by="event")
        probed = self.stat("-P", "tiny%call", *command, privileged=True).counts(by="event")
        self.assertEqual(probed - alone, {"tiny%call": 500000})

    def test_system_calls_and_errors_have_names(self) -> None:
        for toolchain in (GCC, NARROW):
            program = build("kernel/work.c", toolchain)
            trace = self.trace(
                "-e",
                "raw_syscalls:sys_exit",
                "--",
                program,
                "fails",
                2,
                privileged=True,
            )
            last = trace.events[-1]["fields"]
            self.assertEqual(
                (last["syscall"], last["ret"], last["error"]), ("openat", -2, "ENOENT")
            )

    def test_fields_are_typed_and_filtered(self) -> None:
        events = ["-e", "syscalls:sys_enter_read", "--filter", "count == 4321"]
        events += ["-e", "sched:sched_process_exit,syscalls:sys_enter_openat"]
        trace = self.trace(*events, "--", build("kernel/work.c"), "reads", 3, privileged=True)
        reads = trace.where(event="syscalls:sys_enter_read")
        self.assertEqual([event["fields"]["count"] for event in reads], [4321] * 3)
        self.assertRegex(reads[0]["fields"]["buf"], "^0x")
        self.assertEqual(trace.where(event="syscalls:sys_enter_openat")[0]["fields"]["dfd"], -100)
        self.assertEqual(trace.events[-1]["fields"]["comm"], "work")

    def test_a_wrong_filter_shows_the_fields(self) -> None:
        event = ["-e", "syscalls:sys_enter_read", "--filter", "size > 1"]
        result = self.sonde("stat", *event, "--", "true", privileged=True, status=125)
        self.assertIn("fd, buf, count", result.stderr)

    def test_one_stack_from_the_kernel_to_main(self) -> None:
        self.record("--off-cpu", "--", build("kernel/work.c"), "sleeps", 5, privileged=True)
        departures = self.trace(privileged=True).where(event="switches")
        stacks = [symbols(event) for event in departures if event["fields"]["out"]]
        asleep = [stack for stack in stacks if "do_nanosleep" in stack]
        self.assertGreaterEqual(len(asleep), 5)
        for stack in asleep:
            self.assertLess(stack.index("do_nanosleep"), stack.index("sleeps"))
            self.assertLess(stack.index("sleeps"), stack.index("main"))
