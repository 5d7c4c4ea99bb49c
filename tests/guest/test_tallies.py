"""What eBPF adds up for `stat` is what the records give, and what the workload is known to do."""

import json
import shlex
from pathlib import Path

from guest import GuestScenario, Word
from harness import GCC, Json, Table, build, timeout

ENTER, READ = "raw_syscalls:sys_enter", "syscalls:sys_enter_read"
OURS = 'comm == "work"'
READ_SIZE = 4321
BY_EBPF = "is added up in the kernel"
NARROW = GCC.plus("-m32", "-static", "-idirafter", "/usr/include/x86_64-linux-gnu")
SLEEP = "syscalls:sys_enter_clock_nanosleep .. syscalls:sys_exit_clock_nanosleep"
FAULT = {"unavailable": "fault"}


def without_times(line: Json) -> str:
    kept = {key: value for key, value in line.items() if not key.endswith("_ns")}
    return json.dumps(kept, sort_keys=True)


def probes(*texts: str) -> list[str]:
    return [word for text in texts for word in ("-P", text)]


@timeout(600)
class Tallies(GuestScenario):
    @classmethod
    def programs(cls) -> dict[str, Path]:
        return {"work": build("kernel/work.c"), "narrow": build("kernel/work.c", NARROW)}

    @classmethod
    def setUpClass(cls) -> None:
        """BTF is quicker to read than DWARF, and without ASLR a program's faults are the same."""
        super().setUpClass()
        script = "mount -t tmpfs none /usr/lib/debug && sysctl kernel.randomize_va_space=0"
        cls.guest.shell(script).expect(0)

    def run_stat(self, *arguments: Word, before: str = "") -> tuple[Table, str]:
        text, result = self._json_in_file("stat", "-v", *arguments, before=before)
        return Table(text, result), result.stderr

    def by_ebpf(self, *arguments: Word, before: str = "") -> Table:
        table, ways = self.run_stat(*arguments, before=before)
        self.assertIn(BY_EBPF, ways)
        self.assertNotIn("copied out", ways)
        return table

    def both_ways(self, *arguments: Word) -> Table:
        """All but the times must be the same: the rows, the counts of spans, and the summary."""
        added = self.by_ebpf(*arguments)
        copied, ways = self.run_stat("--no-bpf", *arguments)
        self.assertNotIn(BY_EBPF, ways)
        self.assertEqual(*(sorted(map(without_times, each.lines)) for each in (added, copied)))
        return added

    def test_system_calls_of_all_cpus_have_their_names(self) -> None:
        events = "-a", "-e", ENTER, "--filter", OURS, "--by", "comm,syscall"
        table = self.both_ways(*events, "--", "work", "child", 0, "calls", 100)
        self.assertEqual(table.row(key={"comm": "work", "syscall": "getppid"})["count"], 200)

    def test_a_command_is_followed_into_its_threads_and_children(self) -> None:
        events = "-e", READ, "--filter", f"count == {READ_SIZE}"
        work = "--", "work", "child", 0, "thread", 0, "reads", 10
        table = self.both_ways(*events, "--sum", "count", "--hist", "count", *work)
        self.assertEqual(table.row(count=40)["sum"], {"count": 40 * READ_SIZE})

    def test_errors_and_negative_numbers(self) -> None:
        events = "-e", "syscalls:sys_exit_openat", "--by", "error", "--sum", "ret", "--hist", "ret"
        table = self.both_ways(*events, "--", "work", "fails", 50)
        self.assertGreaterEqual(table.row(key={"error": "ENOENT"})["count"], 50)

    def test_hits_that_find_the_map_full_are_counted(self) -> None:
        events = "-e", "raw_syscalls:sys_exit", "--by", "syscall", "--sum", "id,ret", "--", "work"
        total = sum(row["count"] for row in self.stat("--no-bpf", *events).rows)
        table, messages = self.run_stat(*events, before="export BPFTRACE_MAX_MAP_KEYS=2")
        lost = table.of_type("summary")[0]["lost"]
        self.assertIn(BY_EBPF, messages)
        self.assertGreater(lost, 0)
        self.assertEqual(lost + sum(row["count"] for row in table.rows), total)

    def test_a_32_bit_program_has_its_own_names_for_calls(self) -> None:
        table = self.both_ways("-e", ENTER, "--by", "syscall", "--", "narrow", "calls", 30)
        self.assertEqual(table.row(key={"syscall": "getppid"})["count"], 30)

    def test_one_thread_is_followed_without_those_that_it_starts(self) -> None:
        """The command of a run with -t says how long it is: here, until the thread has worked."""
        script = """mkfifo go done; work await 1 thread 0 calls 20 <> go > done & exec 3< done
            read tid <&3
            sonde stat -v --json -o out.json -t $tid {} -- sh -c 'echo > go; cat' <&3"""
        for way in "", "--no-bpf":
            ways = self.shell(script.format(f"{way} -e {ENTER} --by syscall")).stderr
            table = Table(self.shell("cat out.json; rm out.json go done").stdout, self.shell(":"))
            self.assertEqual(BY_EBPF in ways, not way)
            self.assertEqual(table.row(key={"syscall": "getppid"})["count"], 20)

    def test_a_control_group(self) -> None:
        group = "/sys/fs/cgroup/tallies"
        self.change(f"mkdir {group}", f"rmdir {group}")
        script = f"work calls 5; echo $$ > {group}/cgroup.procs; work calls 7"
        events = "-G", "tallies", "-e", "syscalls:sys_enter_getppid", "--filter", OURS
        table = self.both_ways(*events, "--by", "comm", "--", "sh", "-c", script)
        self.assertEqual(table.row(key={"comm": "work"})["count"], 7)

    def test_several_sums_for_each_cpu(self) -> None:
        events = "-e", READ, "--filter", f"count == {READ_SIZE}", "--sum", "count,fd"
        table = self.both_ways(*events, "--per", "cpu", "--", "taskset", 2, "work", "reads", 10)
        self.assertEqual(table.row(key={"cpu": 1})["sum"], {"count": 10 * READ_SIZE, "fd": 30})

    def test_strings_are_keys_at_any_length(self) -> None:
        names = ["x" * length for length in (1, 57, 58, 59, 250)]  # 58 ends a short key's room
        script = "".join(f"ln -sf /bin/work /tmp/{name}; /tmp/{name}; " for name in names)
        events = "-e", "sched:sched_process_exec", "--by", "filename"
        table = self.both_ways(*events, "--", "sh", "-c", script)
        for name in names:
            self.assertEqual(table.row(key={"filename": f"/tmp/{name}"})["count"], 1)

    def test_a_process_is_followed_from_within_its_exec_to_within_its_exit(self) -> None:
        events = "-e", "task:task_rename,sched:sched_process_exit,mmap_lock:mmap_lock_start_locking"
        table = self.both_ways(*events, "--by", "newcomm", "--", "narrow", "faults", 30)
        self.assertEqual(table.counts("event")["task:task_rename"], 1)

    def test_hits_in_interrupts(self) -> None:
        """The timer that ends each sleep runs in one, whichever task has the CPU."""
        table = self.by_ebpf(
            *("-a", "-e", "sched:sched_waking", "--filter", OURS, "--by", "prio"),
            *("--", "work", "sleeps", 20),
        )
        self.assertGreaterEqual(table.row(key={"prio": 120})["count"] + table.summary["lost"], 20)

    def test_hits_that_the_kernel_skips_are_counted(self) -> None:
        """A signal that a program of eBPF sends is made while the CPU is in that program."""
        script = f'tracepoint:syscalls:sys_enter_getppid /{OURS}/ {{ signal("SIGURG"); }}'
        table = self.by_ebpf(
            *("-e", "signal:signal_generate", "--filter", "sig == 23", "--by", "sig", "--"),
            *("sonde", "run", "--unsafe", "-e", script, "--", "work", "calls", 25),
        )
        self.assertEqual(sum(row["count"] for row in table.rows) + table.summary["lost"], 25)

    def test_probes_with_conditions_strings_and_bad_pointers(self) -> None:
        name, wild = "file->f_path.dentry->d_name.name", "((struct file *)count)->f_pos"
        table = self.both_ways(
            *probes(
                f'entry=kernel!vfs_read n={name} size=-(long)count if {name} == "zero"',
                f"return=kernel!vfs_read%return n={wild} size=$retval if count == {READ_SIZE}",
                f"never=kernel!vfs_read if count == {READ_SIZE} && {wild}",
            ),
            *("--by", "n", "--sum", "size", "--hist", "size", "--", "work", "child", 0, "reads", 5),
        )
        entry, back = table.row(event="entry"), table.row(event="return")
        self.assertEqual((entry["key"], entry["sum"]), ({"n": "zero"}, {"size": -10 * READ_SIZE}))
        self.assertEqual((back["key"], back["sum"]), ({"n": FAULT}, {"size": 10 * READ_SIZE}))
        self.assertEqual(table.summary["undecided"], 10)

    def test_calls_nest_and_those_that_never_return_are_unfinished(self) -> None:
        """The call in the middle fails its condition, and so takes no time from the outer one."""
        table = self.both_ways(
            *probes(
                f"kernel!ksys_read%call if count == {READ_SIZE}",
                f"kernel!vfs_read%call if count == {READ_SIZE + 1}",
                "kernel!read_zero%call $retval",
                "kernel!do_exit%call",
            ),
            *("--sum", "$retval", "--", "work", "thread", 0, "reads", 10),
        )
        outer, inner = table.row(symbol="ksys_read"), table.row(symbol="read_zero")
        self.assertEqual((outer["count"], inner["sum"]), (20, {"$retval": 20 * READ_SIZE}))
        self.assertEqual(outer["total_ns"] - outer["self_ns"], inner["total_ns"])
        self.assertEqual(table.row(symbol="do_exit")["unfinished"], 2)

    def test_spans_with_a_condition_and_fields_of_both_sides(self) -> None:
        span = f"{READ} size=count if count == {READ_SIZE} .. syscalls:sys_exit_read"
        table = self.both_ways("--span", span, "--sum", "size,ret", "--", "work", "reads", 7)
        self.assertEqual(table.row(count=7)["sum"], {"size": 7 * READ_SIZE, "ret": 7 * READ_SIZE})

    def test_spans_with_keys_count_their_failed_starts(self) -> None:
        span = "syscalls:sys_exit_openat key=ret .. syscalls:sys_enter_close key=fd"
        work = "work", "fails", 3, "reads", 1, "reads", 1
        table = self.both_ways("--span", span, "--by", "key", "--", *work)
        self.assertGreaterEqual(table.row(key={"key": 3})["count"], 2)
        self.assertIn("failed_starts", json.dumps(table.lines))

    def test_a_long_span_is_counted_in_the_interval_in_which_it_begins(self) -> None:
        """A sleep lasts no less than it is asked to, and so beyond the first intervals."""
        table = self.by_ebpf("-I", 200, "--span", SLEEP, "--", "/bin/sleep", 2)
        first, last = table.rows[0], table.rows[-1]
        self.assertEqual((first["count"], last["count"]), (1, 0))
        self.assertGreaterEqual(last["total_ns"], 2 * 10**9)

    def test_top_has_each_call_in_one_interval(self) -> None:
        words = "top", "-v", "--json", "-I", "200", "-P", "kernel!do_nanosleep%call", "--"
        result = self.shell(f"sonde {shlex.join(words)} sh -c 'work sleeps 150; /bin/sleep 1'")
        table = Table(result.stdout, result)
        self.assertIn(BY_EBPF, result.stderr)
        self.assertEqual(table.counts(), {"do_nanosleep": 151})
        self.assertGreaterEqual(sum(row.get("total_ns", 0) for row in table.rows), 1.3 * 10**9)
        self.assertGreater(len(table.rows), 1)

    def test_what_ebpf_cannot_take_is_copied_out_and_says_why(self) -> None:
        table, ways = self.run_stat("--span", f"{SLEEP} if duration > 0", "--", "work", "sleeps", 3)
        self.assertIn("copied out hit by hit: its span has a condition on the duration", ways)
        self.assertEqual(table.rows[0]["count"], 3)
