"""Probes in the kernel, compared with perf's where perf has them."""

from pathlib import Path

from guest import GuestScenario
from harness import Trace, build, timeout
from images import run_on_debug_file

SIZE = 4321  # of each read that `work reads` makes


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
