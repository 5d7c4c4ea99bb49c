"""Probes in the kernel, compared with perf's where perf has them."""

from pathlib import Path
from signal import SIGCONT, SIGSTOP

from guest import GuestScenario
from harness import Trace, build, timeout
from images import run_on_debug_file

SIZE = 4321  # of each read that `work reads` makes
AT_FDCWD = -100
FTRACE = "/sys/kernel/tracing"
MANY = ("-P", "kernel!ext4_*%call")  # some hundreds


def fields(trace: Trace, **where: str) -> list[dict[str, object]]:
    return [event["fields"] for event in trace.where(**where)]


@timeout(400)
class Kprobes(GuestScenario):
    @classmethod
    def programs(cls) -> dict[str, Path]:
        return {"work": build("kernel/work.c")}

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.guest.shell("mount -t tracefs nodev /sys/kernel/tracing").expect(0)

    def defined(self) -> str:
        return self.shell("cat /sys/kernel/tracing/kprobe_events").stdout

    def tearDown(self) -> None:
        left = self.defined()
        self.shell("echo > /sys/kernel/tracing/kprobe_events")
        self.assertEqual(left, "")

    def without_dwarf(self) -> None:
        self.change("mount -t tmpfs none /usr/lib/debug", "umount /usr/lib/debug")

    def ftrace_settings(self) -> str:
        files = "current_tracer set_ftrace_* options/* tracing_on tracing_cpumask trace_clock"
        return self.shell(f"cd {FTRACE}; grep . {files}; ls instances").stdout

    def test_values_from_btf(self) -> None:
        self.without_dwarf()
        name = "file->f_path.dentry->d_name.name"
        trace = self.trace(
            *(
                "-P",
                f"entry=kernel!vfs_read count {name} twice=count*2 $comm if count == {SIZE}",
            ),
            *("-P", f"return=kernel!vfs_read%return $retval count if count == {SIZE}"),
            *(
                "-P",
                f"wild=kernel!vfs_read n=((struct file *)count)->f_pos if count == {SIZE}",
            ),
            *("-P", "never=kernel!read_zero if ((struct file *)count)->f_pos"),
            *("--", "work", "reads", 3),
        )
        entry = {"count": SIZE, name: "zero", "twice": 2 * SIZE, "$comm": "work"}
        self.assertEqual(fields(trace, event="entry"), [entry] * 3)
        self.assertEqual(fields(trace, event="return"), [{"$retval": SIZE, "count": SIZE}] * 3)
        self.assertEqual(fields(trace, event="wild"), [{"n": {"unavailable": "fault"}}] * 3)
        self.assertEqual(trace.summary["undecided"], 3)

    def test_what_cannot_be_had_is_refused_by_name(self) -> None:
        self.without_dwarf()
        for probe, says in [
            ("vfs_read buf[count]", "cannot fetch buf[count]"),
            ("vfs_read:3", "no vmlinux with DWARF"),
        ]:
            result = self.sonde("trace", "-P", f"kernel!{probe}", "--", "true", status=125)
            self.assertIn(says, result.stderr)

    def test_hits_with_strings_too_long_for_a_record_are_counted(self) -> None:
        self.without_dwarf()
        place = "__x64_sys_rename a=+0(+112($arg1)):string b=+0(+104($arg1)):string"
        words = ["texts", 300, "texts", 4090, "texts", 4091, "texts", 7000]
        trace = self.trace("-P", f"kernel!{place}", "--", "work", *words)
        self.assertEqual(trace.summary["lost"], 2)
        self.assertEqual(
            fields(trace),
            [
                {"a": "x" * 300, "b": "x" * 300},
                {"a": "x" * 4095 + "…", "b": {"unavailable": "fault"}},
            ],
        )
        self.assertIn("too long for a record", self.sonde("probe", "-P", place).stderr)
        self.sonde("probe", "-d", "*rename")

    def test_a_glob_counts_each_function_and_names_those_refused(self) -> None:
        self.without_dwarf()
        probes = ["-P", "kernel!__*_sys_getppid", "-P", "kernel!do_int3"]
        table = self.stat(*probes, "--", "work", "calls", 25)
        self.assertEqual(list(table.counts().values()), [25])
        self.assertEqual([skipped["symbol"] for skipped in table.skipped], ["do_int3"])

    def test_all_sources_in_one_order_with_one_stack(self) -> None:
        self.without_dwarf()
        trace = self.trace(
            *("-g", "-e", "syscalls:sys_enter_read", "--filter", f"count == {SIZE}"),
            *("-P", f"kernel!vfs_read%call if count == {SIZE}", "-P", "read_once%call"),
            *("--", "work", "reads", 50),
        )
        once = [
            ("read_once%call", "enter"),
            ("syscalls:sys_enter_read", "point"),
            ("vfs_read%call", "enter"),
            ("vfs_read%call", "exit"),
            ("read_once%call", "exit"),
        ]
        self.assertEqual([(event["event"], event["kind"]) for event in trace.events], once * 50)
        stack = " ".join(frame["symbol"] for frame in trace.events[2]["stack"])
        self.assertRegex(stack, r"^vfs_read ksys_read .* read_once reads run main .* _start$")

    def line_that_perf_takes(self, function, source, values, module=""):
        """Which those are depends on the kernel's version. Gives it, and perf's definition."""
        ours = ["-m", module] if module else []
        theirs = f"-m $(find /usr/lib/debug -name {module}.ko)" if module else ""
        for row in [row for row in self.json("probe", *ours, "-L", function) if "line" in row][2:]:
            line = f"{source}:{row['line']}"
            words = self.shell(
                f"perf probe {theirs} -D 'one={line} {values}' || true"
            ).stdout.split()
            if len(words) == 2 + len(values.split()):
                return line, words
        self.fail(f"perf takes no line of {function}")

    def test_a_line_and_its_variables_as_perf_finds_them(self) -> None:
        """In the spelling of 2009, from the definition to the trace."""
        line, theirs = self.line_that_perf_takes("vfs_read", "fs/read_write.c", "file count")
        probes = ["-P", f"p:myprobe @{line} file count", "-P", "r:myretprobe vfs_read $rv"]
        added = self.sonde("probe", *probes)
        self.assertEqual((added.stdout + added.stderr).count("Adding new event: "), 2)
        ours = self.defined().split()
        # perf shows a size in hex.
        self.assertEqual(
            [w.split(":")[0] for w in ours[1:4]], [w.split(":")[0] for w in theirs[1:4]]
        )
        self.assertIn("kprobes:myprobe", self.sonde("list", "my*").stdout)

        events = "kprobes:myprobe:record,myretprobe"
        self.sonde("record", "-f", "-e", events, "-F", 1, "-a", "work", "reads", 5)
        trace = self.trace()
        self.assertEqual(
            [f["count"] for f in fields(trace, event="kprobes:myprobe")].count(SIZE), 5
        )
        self.assertEqual(fields(trace, event="kprobes:myretprobe").count({"rv": SIZE}), 5)
        counted = self.shell(
            f"perf stat -x, -e kprobes:myprobe --filter 'count == {SIZE}' work reads 7"
        )
        self.assertEqual(counted.stderr.split(",")[0], "7")

        self.without_dwarf()
        self.shell("perf record -q -N -B --no-bpf-event -o perf.data -e 'kprobes:my*' work reads 2")
        self.assertEqual(
            self.sonde("trace", "-i", "perf.data").stdout.split(),
            self.shell("perf script -i perf.data").stdout.split(),
        )

        self.assertIn("myretprobe", self.sonde("probe", "-l").stdout)
        self.sonde("probe", "-d", "my*")

    def test_a_line_of_a_module(self) -> None:
        probe = "kernel!lo_release:* lo->lo_number"
        trace = self.trace("-P", probe, "--", "cat", "/dev/loop3")
        numbers = {value for f in fields(trace) for value in f.values() if isinstance(value, int)}
        self.assertEqual(numbers, {3})
        self.assertEqual({event["object"] for event in trace.events}, {"[loop]"})

    def test_a_module_by_name_or_path_as_perf_finds_it(self) -> None:
        values = "disk->first_minor max_loop"
        line, theirs = self.line_that_perf_takes("lo_release", "block/loop.c", values, "loop")
        self.shell(f"sonde probe -r $(uname -r) -m loop -P 'release={line} {values}'")
        place, minor, _ = theirs[1:]
        self.assertEqual(self.defined().split()[1:3], [place, f"disk_{minor}"])
        trace = self.trace("-e", "kprobes:release", "--", "cat", "/dev/loop2")
        self.assertEqual(fields(trace), [{"disk_first_minor": 2, "max_loop": 8}])
        self.sonde("probe", "-d", "release")

    def test_a_module_without_a_file_has_its_parameters(self) -> None:
        self.without_dwarf()
        self.sonde("probe", "-m", "loop", "-P", "release=lo_release disk->first_minor")
        trace = self.trace("-e", "kprobes:release", "--", "cat", "/dev/loop2")
        self.assertEqual(fields(trace), [{"disk_first_minor": 2}])
        self.sonde("probe", "-d", "release")

    def test_a_variable_whose_name_every_module_has(self) -> None:
        probe = "kernel!lo_release name=__this_module.name:string"
        self.assertEqual(
            fields(self.trace("-P", probe, "--", "cat", "/dev/loop1")), [{"name": "loop"}]
        )

    def test_a_vmlinux_gives_the_frames_their_lines(self) -> None:
        vmlinux = self.shell("echo /usr/lib/debug/boot/vmlinux*").stdout.strip()
        line, _ = self.line_that_perf_takes("lo_release", "block/loop.c", "disk", "loop")
        probe = ["-P", f"kernel!{line}"]
        (event,) = self.trace("-g", "-k", vmlinux, *probe, "--", "cat", "/dev/loop1").events
        here, caller = event["stack"][:2]
        self.assertEqual((Path(here["file"]).name, here["line"]), ("loop.c", event["line"]))
        self.assertEqual(Path(caller["file"]).name, "bdev.c")
        # A frame has the address to return to, and the line of the call before it.
        call = hex(int(caller["address"], 16) - 1)
        theirs = run_on_debug_file(f"boot/{Path(vmlinux).name}", "addr2line", "-f", call, "-e")
        self.assertEqual(caller["symbol"], theirs.split()[0])
        self.assertRegex(theirs, rf"/{caller['file']}:{caller['line']}\b")

    def test_a_source_file_is_looked_for_in_the_modules(self) -> None:
        line = next(x for x in self.json("probe", "-m", "loop", "-L", "lo_release") if "line" in x)
        probe = f"kernel!block/loop.c:{line['line']} disk->first_minor"
        trace = self.trace("-P", probe, "--", "cat", "/dev/loop4")
        self.assertEqual(fields(trace), [{"disk->first_minor": 4}])

    def test_the_probes_of_a_killed_run_are_cleared_by_the_next(self) -> None:
        self.without_dwarf()
        self.shell("sonde stat -P 'kernel!vfs_read' -- sh -c 'kill -9 $PPID'", status=137)
        self.assertIn("sonde_", self.defined())
        self.stat("-e", "page-faults", "--", "true")

    def test_many_functions_count_as_kprobes_do_and_leave_ftrace_as_it_was(self) -> None:
        names = ["ext4_file_open", "ext4_file_read_iter", "ext4_file_mmap", "vfs_read"]
        command = ["--", "sh", "-c", "work thread 0 reads 5; /bin/cat /bin/serve >/dev/null; true"]
        before = self.ftrace_settings()
        probes = [*MANY, "-P", "kernel!ext4_file_*%return", "-P", "kernel!vfs_read"]
        self.without_dwarf()
        ours = self.stat(*probes, *command)
        self.assertEqual(self.ftrace_settings(), before)
        self.assertGreater(ours.summary["armed"], 500)
        self.assertEqual((ours.summary["lost"], ours.summary["warnings"]), (0, []))

        for name in names:
            self.shell(f"echo p:theirs/{name} {name} >> {FTRACE}/kprobe_events")
        lines = self.execute("perf", "stat", "-x,", "-e", "theirs:*", *command).stderr.splitlines()
        self.shell(f"echo > {FTRACE}/kprobe_events")
        theirs = {line.split(",")[2].split(":")[1]: int(line.split(",")[0]) for line in lines}
        counts = ours.counts(by="event")
        self.assertEqual(counts["vfs_read"], theirs.pop("vfs_read"))
        for trigger in "call", "return":
            self.assertEqual({name: counts[f"{name}%{trigger}"] for name in theirs}, theirs)
        self.assertTrue(all(theirs.values()))

    def test_many_functions_nest_under_the_programs_calls(self) -> None:
        """A probe with a condition is a kprobe, and takes its place among them."""
        self.without_dwarf()
        probes = ["-P", "kernel!ksys_*%call", "-P", "kernel!read_*%call", "-P", "*%call"]
        probes += ["-P", "kernel!do_exit%call"]  # in which the program's last calls end
        probes += ["-P", f"kernel!vfs_read%call if count == {SIZE}"]
        self.sonde("record", *probes, "--", "work", "child", 0, "reads", 20)
        chains = [
            [caller.symbol for caller in call.callers()][:4]
            for call in self.trace().calls(inherited=True)
            if call.symbol == "read_zero"
        ]
        self.assertEqual(chains, [["vfs_read", "ksys_read", "read_once", "reads"]] * 40)
        tree = self.sonde("report", "--tree").stdout
        self.assertRegex(tree, r"read_once\n.*└ ksys_read .*\n.*└ vfs_read .*\n.*└ read_zero ")

    def test_many_functions_in_a_running_process_and_on_one_cpu(self) -> None:
        self.without_dwarf()
        probes = [*MANY, "-P", "kernel!read_zero%call"]
        self.shell("mkfifo go; (work await 1 thread 0 reads 6; touch ended) <>go >pid 2>&1 &")
        pid = self.shell("until [ -s pid ]; do sleep 0.1; done; cat pid").stdout.strip()
        script = "work reads 9; echo >go; until [ -e ended ]; do sleep 0.1; done"
        trace = self.trace(*probes, "-p", pid, "--", "sh", "-c", script)
        reads = trace.where(symbol="read_zero", kind="exit")
        self.assertEqual([event["pid"] for event in reads], [int(pid)] * 12)
        both = "taskset 1 work reads 10; taskset 2 work reads 7"
        trace = self.trace(*probes, "-C", 1, "--", "sh", "-c", both)
        reads = trace.where(symbol="read_zero", kind="exit")
        self.assertEqual([(event["cpu"], event["comm"]) for event in reads], [(1, "work")] * 7)

    def test_what_overflows_ftraces_buffer_is_counted(self) -> None:
        self.without_dwarf()
        calls = 200_000
        probes = ["-P", "kernel!ext4_xattr_*%call", "-P", "kernel!__x64_sys_getppid%call"]
        work = ["work", "tell", SIGSTOP.value, "calls", calls, "tell", SIGCONT.value]
        table = self.stat(*probes, "--", *work, before="taskset -p 1 $$ >/dev/null")
        (row,) = table.rows
        self.assertGreater(table.summary["lost"], 0)
        # Each `tell` makes one call too.
        seen = 2 * row["count"] - row.get("unfinished", 0)
        self.assertEqual(seen + table.summary["lost"], 2 * (calls + 2))

    def test_ftrace_is_put_back_after_a_killed_run(self) -> None:
        self.without_dwarf()
        before = self.ftrace_settings()
        script = f"cat $(find {FTRACE} -maxdepth 3 -name current_tracer); kill -9 $PPID"
        during = self.sonde("stat", *MANY, "--", "sh", "-c", script, status=137).stdout
        self.assertIn("function_graph", during)
        self.shell("while pidof sonde-closer; do sleep 0.1; done")
        self.assertEqual(self.ftrace_settings(), before)

    def test_anothers_tracer_is_left_alone(self) -> None:
        self.without_dwarf()
        self.change(
            f"cd {FTRACE}; echo read_zero >set_ftrace_filter; echo function >current_tracer",
            f"cd {FTRACE}; echo nop >current_tracer; echo >set_ftrace_filter",
        )
        before = self.ftrace_settings()
        table = self.stat("-P", "kernel!read_[p-z]*", "--", "work", "reads", 4)
        self.assertGreater(table.summary["points"], 16)
        self.assertEqual(table.counts()["read_zero"], 4)
        self.assertEqual(self.ftrace_settings(), before)
        self.assertEqual(self.shell(f"grep -c 'work.*read_zero' {FTRACE}/trace").stdout, "4\n")

    def test_system_calls_show_their_strings(self) -> None:
        command = "--", "work", "fails", 2
        event = "-e", "syscalls:sys_enter_openat"
        self.sonde("record", *event, *command)
        trace = self.trace()
        last = fields(trace, event=event[1])[-1]
        self.assertRegex(str(last.pop("filename")), "^0x")
        del last["mode"]  # which the program does not pass
        self.assertEqual(last, {"dfd": AT_FDCWD, "flags": 0, "__filename_val": "/no/such/file"})
        self.assertRegex(self.sonde("trace").stdout, r'filename: 0x\w+ "/no/such/file", flags: ')

        table = self.stat(*event, "--by", "__filename_val", *command)
        self.assertEqual(table.row(key={"__filename_val": "/no/such/file"})["count"], 2)
        theirs = self.execute("perf", "stat", "-x,", *event, *command).stderr.split(",")[0]
        self.assertEqual(table.counts(by="event")[event[1]], int(theirs))
        table = self.stat(*event, "--filter", '__filename_val ~ "/no/*" && flags == 0', *command)
        self.assertEqual(table.counts(by="event")[event[1]], 2)

    def test_strings_of_system_calls_that_are_empty_unreadable_or_long(self) -> None:
        words = ["removals", 1, "texts", 300, "texts", 4090, "texts", 7000]
        trace = self.trace("-e", "syscalls:sys_enter_r[em][nd]*", "--", "work", *words)
        fault = {"unavailable": "fault"}
        self.assertEqual(
            [[value for name, value in f.items() if name.endswith("_val")] for f in fields(trace)],
            [[""], [fault], ["x" * 300] * 2, ["x" * 4095 + "…", fault]],
        )
        self.assertEqual(trace.summary["lost"], 1)

    def test_the_kprobes_for_many_system_calls_are_removed(self) -> None:
        trace = self.trace("-e", "syscalls:sys_e*at", "--", "work", "fails", 1)
        self.assertEqual(fields(trace, event="syscalls:sys_exit_openat")[-1]["error"], "ENOENT")
        self.assertIn("/no/such/file", [f.get("__filename_val") for f in fields(trace)])
        self.shell("while pidof sonde-closer; do sleep 0.1; done")
