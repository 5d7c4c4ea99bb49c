"""What eBPF adds up for `stat` is what the records give, and what the workload is known to do."""

import json
from pathlib import Path

from guest import GuestScenario, Word
from harness import Table, build, timeout

ENTER, READ = "raw_syscalls:sys_enter", "syscalls:sys_enter_read"
OURS = 'comm == "work"'
READ_SIZE = 4321
BY_EBPF = "is added up in the kernel"


def rows_of(table: Table) -> list[str]:
    return sorted(json.dumps(row, sort_keys=True) for row in table.rows)


@timeout(400)
class Tallies(GuestScenario):
    @classmethod
    def programs(cls) -> dict[str, Path]:
        return {"work": build("kernel/work.c")}

    def run_stat(self, *arguments: Word, before: str = "") -> tuple[Table, str]:
        text, result = self._json_in_file("stat", "-v", *arguments, before=before)
        return Table(text, result), result.stderr

    def both_ways(self, *arguments: Word) -> Table:
        added, ways = self.run_stat(*arguments)
        self.assertIn(BY_EBPF, ways)
        self.assertNotIn("copied out", ways)
        copied, ways = self.run_stat("--no-bpf", *arguments)
        self.assertNotIn(BY_EBPF, ways)
        self.assertEqual(rows_of(added), rows_of(copied))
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
        events = "-e", ENTER, "--by", "syscall", "--", "work", "calls", 10
        total = sum(row["count"] for row in self.stat("--no-bpf", *events).rows)
        table, messages = self.run_stat(*events, before="export BPFTRACE_MAX_MAP_KEYS=2")
        lost = table.of_type("summary")[0]["lost"]
        self.assertIn(BY_EBPF, messages)
        self.assertGreater(lost, 0)
        self.assertEqual(lost + sum(row["count"] for row in table.rows), total)
