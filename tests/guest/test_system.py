"""Whole CPUs and control groups, and what is left when privileges are taken away."""

from collections import Counter
from pathlib import Path

from guest import GuestScenario
from harness import ROOT, Json, Table, build, timeout
from harness.library import build_with_library, library_path

GETPPID = "syscalls:sys_enter_getppid"
OURS = ("--filter", 'comm == "work"')
# What `work sends` puts in a message, after the kernel's header; and the slab that this fits in.
MESSAGE_BYTES, MESSAGE_SLOT = 48 + 100, 192


def count(table: Table, event: str) -> int:
    return table.counts(by="event")[event]


def has_frame(line: Json, function: str) -> bool:
    return any(frame.get("symbol") == function for frame in line.get("stack", []))


def kernel_blocks(table: Table, function: str) -> Counter[str]:
    """The sums of the rows of the kernel's heap whose stacks pass through a function."""
    sums: Counter[str] = Counter()
    for row in table.where(event="kernel-heap"):
        if has_frame(row, function):
            sums.update({key: value for key, value in row.items() if isinstance(value, int)})
    return sums


@timeout(400)
class System(GuestScenario):
    @classmethod
    def programs(cls) -> dict[str, Path]:
        return {
            "work": build("kernel/work.c"),
            "count_own_calls": build_with_library(ROOT / "examples/count_own_calls.c"),
            "libsonde.so.0": library_path(),
        }

    def test_all_cpus_count_as_perf_does(self) -> None:
        """Neither has tracefs mounted for it."""
        arguments = ["-a", "-e", GETPPID, *OURS, "--", "work", "child", 0, "calls", 100]
        ours = self.stat(*arguments)
        self.assertNotIn("tracefs", self.shell("cat /proc/mounts").stdout)
        theirs = self.execute("unshare", "-m", "perf", "stat", "-x,", *arguments).stderr
        self.assertEqual((count(ours, GETPPID), theirs.split(",")[0]), (200, "200"))

    def test_tracepoints_can_be_the_sides_of_a_span_or_lie_within_one(self) -> None:
        work = "--", "work", "child", 0, "calls", 100
        span = f"ask={GETPPID} .. syscalls:sys_exit_getppid"
        table = self.stat("--span", span, "--by", "ret", *work)
        self.assertEqual(table.counts(by="event"), {"ask": 200})
        self.assertEqual([row["count"] for row in table.rows], [100, 100])
        span = "ask=libc!syscall .. syscalls:sys_exit_getppid parent=ret if ret > 0"
        table = self.stat("-e", "raw_syscalls:sys_enter", "--span", span, "--within", "ask", *work)
        self.assertEqual(table.counts(by="event"), {"ask": 200, "raw_syscalls:sys_enter": 200})

    def test_some_cpus(self) -> None:
        both = "taskset 1 work calls 10; taskset 2 work calls 7"
        trace = self.trace("-C", 1, "-e", GETPPID, *OURS, "--", "sh", "-c", both)
        self.assertEqual([event["cpu"] for event in trace.events], [1] * 7)
        self.assertIn("not online", self.sonde("stat", "-C", 9, status=1).stderr)

    def test_only_threads_that_wait_are_said_to(self) -> None:
        """Not one that has exited, nor one that has moved to a CPU which is not watched."""
        script = "sleep 5 >/dev/null 2>&1 & work calls 1; work calls 1; sleep 1"

        def unfinished(*target: str) -> tuple[list[str], list[str]]:
            # With whole stacks to copy, the slow guest would lose events.
            sources = "-e", "switches", "-g", "--stack-size", "64"
            self.sonde("record", *sources, *target, "--", "sh", "-c", script)
            table = Table(*self._json_in_file("report"))
            waits = [wait for wait in table.of_type("off_cpu") if "unfinished" in wait]
            frames = [frame["symbol"] for wait in waits for frame in wait.get("stack", [])]
            return frames, [n["kind"] for n in table.summary["notes"] if n["kind"] != "lossy"]

        frames, notes = unfinished("-a")
        self.assertIn("do_nanosleep", frames)
        self.assertNotIn("do_exit", frames)
        self.assertEqual(notes, ["cut"])
        self.assertEqual(unfinished("-C", "0"), ([], ["partial"]))

    def test_a_control_group(self) -> None:
        group = "/sys/fs/cgroup/tested"
        self.change(f"mkdir {group}", f"rmdir {group}")
        both = f"work calls 10; echo $$ > {group}/cgroup.procs; exec work calls 7"
        table = self.stat("-G", "tested", "-e", GETPPID, *OURS, "--", "sh", "-c", both)
        self.assertEqual(count(table, GETPPID), 7)

    def test_sampling_everything_joins_the_stacks(self) -> None:
        self.sonde("record", "-g", "-F", 99, "-a", "work", "spin", 300, "reads", 10000)
        stacks = [" ".join(f["symbol"] for f in e["stack"]) for e in self.trace().events]
        self.assertTrue(any(s.startswith("spin_inner spin run main") for s in stacks))
        joined = [s for s in stacks if "ksys_read" in s and "read_once reads run main" in s]
        self.assertTrue(joined)

    def test_user_probes_become_uprobes(self) -> None:
        probe = "/bin/work!take_note index note->number note->text note->marks if index != 1"
        trace = self.trace("-a", "-P", probe, "-P", "libc!getppid", "--", "work", "notes", 4)
        fault = {"unavailable": "fault"}
        self.assertEqual(
            [list(event["fields"].values()) for event in trace.where(symbol="take_note")],
            [
                [0, 100, "even", [1, 2, 0]],
                [2, 102, "even", [1, 2, -2]],
                [3, fault, fault, fault],
            ],
        )
        self.assertEqual(trace.summary["armed"], 2)

    def test_a_string_that_the_kernel_cut_says_so(self) -> None:
        """A uprobe gets no room for a string of over 4 KiB, which then takes that of the next."""
        probe = "work!take_texts first second"
        trace = self.trace("-a", "-P", probe, "--", "work", "texts", 300, "texts", 5300)
        whole, cut = [event["fields"] for event in trace.events]
        self.assertEqual(whole, {"first": "x" * 300, "second": "x" * 300})
        self.assertRegex(cut["first"], "^x+…$")

    def test_return_uprobes_must_be_asked_for(self) -> None:
        probes = ["-P", "work!take_note%call $retval", "-P", "work!notes"]
        arguments = ["-a", *probes, "--", "work", "notes", 2]
        self.assertIn("--uretprobes", self.stat(*arguments).skipped[0]["reason"])
        calls = self.trace("--uretprobes", *arguments).calls()
        self.assertEqual([call.exit["fields"]["$retval"] for call in calls], [100, 102])

    def test_a_breakpoint_on_a_variable_of_the_kernel_counts_as_perf_does(self) -> None:
        reads = ["--", "cat", *["/proc/sys/kernel/threads-max"] * 3]
        event = "mem:kernel!max_threads:rw"
        trace = self.trace("-e", event, *reads)
        address = trace.events[0]["fields"]["addr"]
        self.assertIn(address[2:], self.shell("grep ' max_threads$' /proc/kallsyms").stdout)
        theirs = self.execute("perf", "stat", "-x,", "-e", f"mem:{address}:rw", *reads).stderr
        self.assertEqual(len(trace.events), int(theirs.split(",")[0]))

    def test_losses_are_exact(self) -> None:
        words = ["tell", 19, "sleeps", 50, "calls", 2000, "tell", 18]
        self.sonde(
            "record",
            "-g",
            "-e",
            GETPPID,
            "--filter",
            "common_pid > 0",
            "--",
            "work",
            *words,
        )
        summary = self.json("report")[-1]
        self.assertGreater(summary["lost"], 0)
        # Each `tell` asks for its parent too.
        self.assertEqual(summary["events"] + summary["lost"], 2002)

    def test_the_kernels_heap_has_what_a_program_is_known_to_need(self) -> None:
        work = "sends", 40, "receives", 15, "fails", 30, "faults", 100, "copies", 20000
        self.addCleanup(self.shell, "work receives 25")
        table = self.stat("-e", "kernel-heap", "--", "work", *work)
        messages = kernel_blocks(table, "load_msg")
        self.assertEqual((messages["count"], messages["leaked_count"]), (40, 25))
        self.assertEqual(messages["bytes"], 40 * MESSAGE_BYTES)
        self.assertEqual(messages["allocated_bytes"], 40 * MESSAGE_SLOT)
        self.assertEqual(messages["leaked_bytes"], 25 * MESSAGE_BYTES)
        # Too large for a slab, so the page allocator reports it too.
        copy = kernel_blocks(table, "setxattr_copy")
        self.assertEqual((copy["count"], copy["bytes"], copy["wasted_bytes"]), (1, 20000, 12768))
        heap = table.summary["heap"]
        self.assertGreaterEqual(heap["slab_page_bytes"], 32768)
        # Files are freed by RCU, the last of them after the program's end.
        for function, least in ("alloc_empty_file", 30), ("handle_mm_fault", 100):
            self.assertGreaterEqual(kernel_blocks(table, function)["count"], least)
        self.assertEqual(kernel_blocks(table, "alloc_empty_file")["leaked_count"], 0)
        self.assertEqual((heap["unseen_frees"], table.summary["lost"]), (0, 0))

    def test_a_free_in_the_kernel_counts_whoever_makes_it(self) -> None:
        """The process that receives is not traced, and runs on a CPU that is not."""
        script = "work sends 20; echo >sent; read line <received"
        receiver = "(read line <sent; taskset 2 work receives 20; echo >received) &"
        only = "--filter", f"size == {MESSAGE_BYTES}"
        self.shell("mkfifo sent received")
        for target in (), ("-C", 0):
            command = "taskset", 1, "sh", "-c", script
            self.sonde(
                "record", "-e", "kernel-heap", *only, *target, "--", *command, before=receiver
            )
            events = self.trace().events
            ops = [event["fields"]["op"] for event in events]
            self.assertEqual(ops, ["kmalloc"] * 20 + ["kfree"] * 20)
            self.assertEqual(len({event["tid"] for event in events}), 1)
            self.assertNotEqual(events[-1]["fields"]["freed_by"], events[-1]["tid"])
        report = Table(*self._json_in_file("report", "--pid", events[0]["pid"]))
        messages = kernel_blocks(report, "load_msg")
        self.assertEqual(
            (messages["peak_bytes"], messages["leaked_count"]), (20 * MESSAGE_BYTES, 0)
        )

    def test_the_whole_kernels_heap_is_compared_and_exported(self) -> None:
        self.shell("work sends 10")
        self.addCleanup(self.shell, "work receives 30")
        self.sonde("record", "-e", "kernel-heap", "--", "work", "sends", 5)
        self.sonde("record", "-a", "-e", "kernel-heap", "--", "work", "receives", 15, "sends", 30)
        self.assertGreaterEqual(self.json("report")[-1]["heap"]["unseen_frees"], 15)
        waste = MESSAGE_SLOT - MESSAGE_BYTES
        changes = [c for c in self.json("diff", "--sort", "wasted") if has_frame(c, "load_msg")]
        self.assertEqual(
            [(c["event"], c["delta"]["wasted_bytes"], c["delta"]["leaked_bytes"]) for c in changes],
            [("kernel-heap", 25 * waste, 25 * MESSAGE_BYTES)],
        )
        folded = self.sonde("export", "--format", "folded", "--measure", "wasted_space").stdout
        self.assertIn(f";load_msg {30 * waste}\n", folded)
        text = self.sonde("report", "--limit", 0).stdout
        self.assertRegex(text, r"(?s)Requested .*, allocated .*Wasted.*\b1\.29 KiB [^\n]* load_msg")

    def test_the_kernels_heap_says_what_it_cannot_do(self) -> None:
        result = self.sonde("stat", "-e", "kernel-heap", "--", "true", nobody=True, status=125)
        self.assertRegex(result.stderr, "(?s)cannot open kernel-heap.*as root")
        result = self.sonde("stat", "-e", "kernel-heap,heap", "--", "true", status=125)
        self.assertIn("two runs", result.stderr)
        words = "tell", 19, "sleeps", 50, "fails", 500, "tell", 18
        table = self.stat("-g", "-e", "kernel-heap", "--", "work", *words)
        self.assertGreater(table.summary["lost"], 0)
        self.assertIn("may be too high", str(table.summary["notes"]))

    def test_paranoid_3_leaves_the_probes(self) -> None:
        self.set_sysctl("kernel.perf_event_paranoid", 3)
        result = self.sonde("record", "--", "true", nobody=True, status=125)
        self.assertIn("kernel.perf_event_paranoid=2", result.stderr)
        self.assertNotIn("CAP_PERFMON", result.stderr)
        table = self.stat("-e", "page-faults", "-P", "tiny", "--", "work", "tinies", 9, nobody=True)
        self.assertEqual(table.counts(by="event"), {"tiny": 9})
        self.assertIn("perf_event_paranoid", table.skipped[0]["reason"])
        checks = {check["name"]: check for check in self.json("doctor", nobody=True)}
        self.assertIn("perf_event_paranoid=2", checks["perf-events"]["remedy"])

    def test_paranoid_2_leaves_user_space(self) -> None:
        self.set_sysctl("kernel.perf_event_paranoid", 2)
        events = f"page-faults,{GETPPID},cycles"
        probe = "kernel!vfs_read"
        self.change("mount -t tmpfs none /usr/lib/debug", "umount /usr/lib/debug")
        table = self.stat("-e", events, "-P", probe, "--", "work", "faults", 100, nobody=True)
        self.assertGreater(count(table, "page-faults"), 100)
        self.assertEqual({s["event"] for s in table.skipped}, {GETPPID, "cycles", "vfs_read"})
        result = self.sonde("stat", "-a", "--duration", 0.1, nobody=True, status=1)
        self.assertIn("perf_event_paranoid=0", result.stderr)

    def test_a_tracepoints_fields_need_more_than_its_count(self) -> None:
        self.set_sysctl("kernel.perf_event_paranoid", 1)
        tracing = "/sys/kernel/tracing"
        self.change(f"mount -t tracefs -o gid=65534,mode=750 none {tracing}", f"umount {tracing}")
        self.addCleanup(self.shell, f"mount -o remount,gid=0,mode=700 {tracing}")
        arguments = ["-e", f"{GETPPID},sched:sched_switch", "--", "work", "calls", 2, "sleeps", 1]
        self.assertEqual(self.stat(*arguments, nobody=True).skipped, [])
        trace = self.trace(*arguments, nobody=True)
        self.assertEqual(trace.counts(by="event"), {GETPPID: 2})
        self.assertIn("perf_event_paranoid=-1", trace.result.stderr)
        result = self.sonde("stat", "-e", "kernel-heap", *arguments, nobody=True, status=125)
        self.assertRegex(result.stderr, "cannot open kernel-heap.*perf_event_paranoid=-1")

    def test_little_locked_memory_shortens_stacks(self) -> None:
        self.set_sysctl("kernel.perf_event_paranoid", 2)
        command = ["record", "-F", 99, "--", "work", "spin", 200]
        result = self.sonde(*command, nobody=True, before="ulimit -l 0")
        self.assertIn("ulimit -l", result.stderr)
        self.assertTrue(self.trace(nobody=True).where(symbol="spin_inner"))
        self.set_sysctl("kernel.perf_event_mlock_kb", 0)
        result = self.sonde(*command, nobody=True, before="ulimit -l 0", status=125)
        self.assertIn("perf_event_mlock_kb", result.stderr)

    def test_yama_lets_a_program_trace_itself(self) -> None:
        self.set_sysctl("kernel.yama.ptrace_scope", 1)
        printed = self.execute("env", "LD_LIBRARY_PATH=/bin", "count_own_calls", nobody=True).stdout
        self.assertRegex(printed, r"counted ([1-9]\d+) comparisons, and the program \1\n")

    def test_yama_is_named(self) -> None:
        self.set_sysctl("kernel.yama.ptrace_scope", 1)
        checks = {check["name"]: check for check in self.json("doctor", nobody=True)}
        self.assertTrue(checks["launch"]["ok"])
        self.assertIn("ptrace_scope=0", checks["attach"]["remedy"])
        attach = "sleep 60 & sonde stat -P libc!read -p $! --duration 0.1; s=$?; kill $!; exit $s"
        self.assertIn(
            "ptrace_scope",
            self.execute("sh", "-c", attach, nobody=True, status=1).stderr,
        )
