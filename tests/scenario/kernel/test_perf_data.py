"""Files and pipes written by perf, against what perf itself makes of them."""

import re
import shutil
from collections import Counter

from harness import ROOT_USER, Scenario, build, for_each, is_root, needs

WAYS = {
    "plain": [],
    "chains": ["-g"],
    "stack-copies": ["--call-graph", "dwarf"],
    "compressed": ["--call-graph", "dwarf", "-z"],
    "build-ids": ["--buildid-mmap"],
}


class PerfData(Scenario):
    def perf_record(
        self, *options: str, words: str = "thread 0 spin 60 faults 200", **more
    ) -> bytes:
        shutil.copy(build("kernel/work.c", flags=["-fno-omit-frame-pointer"]), self.folder)
        command = [
            "perf",
            "record",
            "-q",
            "--no-bpf-event",
            "-e",
            "cpu-clock:u",
            "-F",
            "1000",
            "-m",
            "64",
            "--all-user",
            "--user-callchains",
        ]
        command += options if "-o" in options else ["-o", "perf.data", *options]
        return self.execute(*command, "--", "./work", *words.split(), **more).raw_stdout

    def counts_of_perf(self, path: str = "perf.data") -> Counter[str]:
        options = "--stdio -q --no-children -g none --no-inline -F sample,sym --dsos work".split()
        text = self.execute("perf", "report", "-i", path, *options).stdout
        counts: Counter[str] = Counter()
        for count, name in re.findall(r"^ *(\d+) +\[\.\] (\w+) *$", text, re.M):
            counts[name] += int(count)
        self.assertGreater(counts["spin_inner"], 20)
        return counts

    def our_counts(self, *arguments: str, **options) -> Counter[str]:
        table = self.report(*arguments, **options)
        self.assertTrue(table.summary["complete"])
        counts = table.counts(object=str(self.folder / "work"))
        return Counter({name: n for name, n in counts.items() if re.fullmatch(r"\w+", name)})

    def assert_same(self, ours: Counter[str], theirs: Counter[str]) -> None:
        """perf names some PLT entries by their address, or after the symbol before them."""
        self.assertEqual(ours, Counter({name: theirs[name] for name in ours}))
        self.assertEqual(ours["spin_inner"], theirs["spin_inner"])

    @for_each(WAYS)
    def test_counts_by_symbol(self, options: list[str]) -> None:
        self.perf_record(*options)
        self.assert_same(self.our_counts("-i", "perf.data"), self.counts_of_perf())
        if "dwarf" in options:
            for event in self.trace("-i", "perf.data").where(symbol="spin_inner"):
                names = [frame["symbol"] for frame in event["stack"]]
                self.assertEqual(names[:3], ["spin_inner", "spin", "run"])
                self.assertNotIn("[truncated]", names)

    def test_a_call_chain(self) -> None:
        self.perf_record("-g", words="faults 50 spin 50")
        events = self.trace("-i", "perf.data").where(symbol="spin_inner")
        self.assertTrue(events)
        for event in events:
            self.assertIn("main", [frame["symbol"] for frame in event["stack"]])

    def test_a_call_chain_that_the_kernel_cut_is_marked(self) -> None:
        self.perf_record("--call-graph", "fp,2", words="spin 50")
        events = self.trace("-i", "perf.data").where(symbol="spin_inner")
        self.assertEqual({event["stack"][-1]["symbol"] for event in events}, {"[truncated]"})

    def test_a_pipe_and_a_file_through_a_pipe(self) -> None:
        piped = self.perf_record("-o", "-")
        (self.folder / "piped.data").write_bytes(piped)
        self.assert_same(self.our_counts("-i", "-", stdin=piped), self.counts_of_perf("piped.data"))
        self.perf_record()
        whole = (self.folder / "perf.data").read_bytes()
        self.assert_same(self.our_counts("-i", "-", stdin=whole), self.counts_of_perf())

    def test_the_program_is_found_in_perfs_cache_once_it_is_replaced(self) -> None:
        self.perf_record()
        before = self.our_counts("-i", "perf.data")
        (self.folder / "work").unlink()
        shutil.copy("/bin/true", self.folder / "work")
        self.assertEqual(self.our_counts("-i", "perf.data"), before)
        if is_root():
            warnings = self.report("-i", "perf.data", privileged=True).result.stderr
            self.assertIn("/elf is not used: it belongs to user", warnings)

    def test_a_cut_file_is_read_up_to_the_cut(self) -> None:
        self.perf_record()
        whole = (self.folder / "perf.data").read_bytes()
        start, size = (int.from_bytes(whole[at : at + 8], "little") for at in (40, 48))
        total = self.report("-i", "perf.data").summary["events"]
        (self.folder / "cut.data").write_bytes(whole[: start + size * 3 // 4 + 3])
        table = self.report("-i", "cut.data")
        self.assertFalse(table.summary["complete"])
        self.assertIn(table.summary["events"], range(1, total))
        self.assertIn("cut short", table.result.stderr)
        (self.folder / "cut.data").write_bytes(whole[:50])
        self.assertIn("header", self.sonde("report", "-i", "cut.data", status=1).stderr)

    def test_every_command_reads_it(self) -> None:
        self.perf_record("--call-graph", "dwarf")
        self.assertIn(
            "spin;spin_inner ",
            self.sonde("export", "--format", "folded", "-i", "perf.data", "-o", "-").stdout,
        )
        self.perf_record("-o", "other.data", words="tinies 100000000")
        self.assertIn("spin_inner", self.sonde("diff", "other.data", "perf.data").stdout)
        self.sonde("view", "-i", "perf.data", "-o", "page.html")
        self.assertGreater((self.folder / "page.html").stat().st_size, 10000)

    @for_each({"file": "perf.data", "pipe": "-"})
    @needs(ROOT_USER)
    def test_tracepoints(self, output: str) -> None:
        """perf mounts tracefs, so it gets a mount namespace of its own."""
        command = [
            "unshare",
            "--mount",
            "perf",
            "record",
            "-q",
            "--no-bpf-event",
            "-o",
            output,
        ]
        command += [
            "-e",
            "syscalls:sys_enter_read",
            "--",
            build("kernel/work.c"),
            "reads",
            7,
        ]
        piped = self.execute(*command, privileged=True).raw_stdout
        trace = self.trace("-i", output, stdin=piped, privileged=True)
        sizes = [event["fields"]["count"] for event in trace.where(event="syscalls:sys_enter_read")]
        self.assertEqual(sizes.count(4321), 7)
