"""Samples and their stacks, without privileges unless a test says so."""

import os
import resource
from collections import Counter

from harness import GCC, PYTHON, ROOT_USER, Json, Scenario, build, for_each, needs, sonde_path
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


def on_one_cpu() -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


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

    def test_a_sampled_group_has_the_counts_of_its_members(self) -> None:
        """With -t, since older kernels cannot have such a group inherited."""
        program = self.start(build("kernel/work.c"), "await", 1, "faults", 500, "writes", 3)
        program.read_line()
        announce = ["sh", "-c", "echo; exec cat >/dev/null"]
        group = "{mem:watched:w,page-faults}:S"
        sonde = self.start_sonde("record", "-e", group, "-t", program.pid, "--", *announce)
        sonde.read_line()
        program.finish(stdin="\n")
        sonde.finish()
        trace = self.trace()
        self.assertEqual([e["period"] for e in trace.where(event="mem:watched:w")], [1, 1, 1])
        (faults,) = trace.where(event="page-faults")
        self.assertEqual((faults["symbol"], faults["time"]), ("writes", trace.events[0]["time"]))
        self.assertIn(faults["period"], range(500, 520))

    def test_each_thread_of_a_sampled_group_has_its_own_counts(self) -> None:
        words = ["thread", 0, "faults", 500, "writes", 1]
        group = "{mem:watched:w,page-faults}:S"
        self.record("-e", group, "--", build("kernel/work.c"), *words, preexec_fn=on_one_cpu)
        faults: Counter[int] = Counter()
        for event in self.trace().where(event="page-faults"):
            faults[event["tid"]] += event["period"]
        self.assertEqual([count // 100 for count in faults.values()], [5, 5])

    def test_what_is_left_out_of_a_recording_is_named(self) -> None:
        result = self.record("-e", "no_such_pmu/event=1/,page-faults", "--", "true")
        self.assertIn("no PMU named no_such_pmu", result.stderr)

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
    def sample_beside(self, probe: str, *words: object) -> set[tuple[str, ...]]:
        """The stacks of the samples in `tiny`, up to main."""
        program = build("kernel/work.c")
        self.record("-g", "-e", "cpu-clock", "-F", 10000, "-P", probe, "--", program, *words)
        table = self.report()
        samples = table.counts(event="cpu-clock")
        self.assertGreater(samples["tiny"], samples.total() / 3, samples)
        self.assertEqual(table.where(object="[unknown]"), [])
        rows = self.report("--by", "stack").where(event="cpu-clock", symbol="tiny")
        return {tuple(symbols(row["key"])[:4]) for row in rows}

    def test_samples_in_stubs_belong_to_the_probed_code(self) -> None:
        stacks = self.sample_beside("tiny%call", "tinies", 1000000)
        self.assertEqual(stacks, {("tiny", "tinies", "run", "main")})

    def test_a_sample_in_a_hook_has_only_the_callers_that_are_certain(self) -> None:
        """The calls come from two places in turn, so the events around a sample differ."""
        stacks = self.sample_beside("tiny", "turns", 500000)
        whole = {("tiny", "turns", "run", "main"), ("tiny", "tinies", "turns", "run")}
        self.assertEqual(stacks - whole, {("tiny", "[truncated]")})

    def test_a_hook_whose_condition_is_false_borrows_no_callers(self) -> None:
        stacks = self.sample_beside("tiny if number % 1000 == 999", "tinies", 3000000)
        self.assertEqual(stacks, {("tiny", "[truncated]"), ("tiny", "tinies", "run", "main")})

    def test_setting_up_the_probes_is_not_sampled(self) -> None:
        """Each new process has system calls injected, which is where an interrupt often lands."""
        loop = "for i in $(seq 40); do /bin/true; done"
        self.record("-e", "cpu-clock", "-F", 20000, "-P", "libc!exit", "--", "sh", "-c", loop)
        self.assertEqual(self.report().where(symbol="[sonde]"), [])

    def test_attaching_with_both(self) -> None:
        program = self.start(build("kernel/work.c"), "thread", 0, "await", 1, "writes", 20)
        program.read_line()
        sources = ["-g", "-e", "mem:watched:w", "-P", "writes%call"]
        announce = ["sh", "-c", "echo; exec cat >/dev/null"]
        sonde = self.start_sonde("record", *sources, "-p", program.pid, "--", *announce)
        sonde.read_line()
        program.finish(stdin="\n\n")
        sonde.finish()
        events = self.trace().events
        self.assertEqual([e["kind"] for e in events], ["enter", *["sample"] * 20, "exit"] * 2)
        self.assertEqual({tuple(symbols(e)[:2]) for e in events[:21]}, {("writes", "run")})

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


@needs(ROOT_USER)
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

    def test_many_tracepoints_are_closed_by_another_process(self) -> None:
        """It may be gone already, so it is known by its end, which its adoptive parent sees."""
        adopt = (
            "import ctypes, os, subprocess, sys; ctypes.CDLL(None).prctl(36, 1);"
            "subprocess.run(sys.argv[1:], check=True); pid = os.waitid(os.P_ALL, 0, os.WEXITED |"
            "os.WNOWAIT).si_pid; print(open(f'/proc/{pid}/comm').read(), os.wait()[1])"
        )
        count = ["stat", "-e", "syscalls:sys_enter_get*", "--", build("kernel/work.c"), "calls", 7]
        result = self.execute(PYTHON, "-c", adopt, sonde_path(), *count, privileged=True)
        self.assertRegex(result.stderr, r"\b7 +syscalls:sys_enter_getppid")
        self.assertEqual(result.stdout.split(), ["sonde-closer", "0"])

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
