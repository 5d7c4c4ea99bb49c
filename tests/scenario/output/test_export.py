"""Every export, read back by another reader, has the totals of `sonde report`."""

import os
import pty
import re
import resource
import signal
from collections import Counter

from harness import Scenario, Toolchain, build, for_each, wait_until
from readers import by_leaf, read_callgrind, read_chrome, read_folded, read_perfetto, read_pprof
from story import HOSTILE, record_story

FORMATS = ["perfetto", "chrome", "pprof", "folded", "callgrind", "lcov"]
TIMELINES = {"perfetto": read_perfetto, "chrome": read_chrome}
UNOPTIMISED = Toolchain("gcc", ("-O0",))
# The hostile name as each kind of format can hold it.
IN_UTF8 = HOSTILE.replace("\udcff", "\\xff")
ON_A_LINE = IN_UTF8.replace("\n", "\\n")


def column(table, key):
    totals = Counter()
    for row in table.rows:
        totals[row["symbol"]] += row[key]
    return +totals


def without_clones(counts):
    """A report has rows such as `f.part.0`, which a stack calls `f`."""
    joined = Counter()
    for name, count in counts.items():
        joined[re.sub(r"\.(part|isra|constprop|cold|lto_priv).*", "", name)] += count
    return joined


class Calls(Scenario):
    def setUp(self):
        self.record("-P", "shop::*%call", "--", build("output/shop.cc", UNOPTIMISED))
        report = self.report()
        self.counts, self.self_ns = report.counts(), column(report, "self_ns")
        self.total_ns = column(report, "total_ns")
        self.assertEqual(self.counts["shop::fibonacci"], 3 * 5 * 67)

    @for_each(TIMELINES)
    def test_timeline(self, read):
        slices = read(self)
        self.assertEqual(slices.counts, self.counts)
        self.assertEqual(+slices.self_ns, self.self_ns)

    def test_pprof(self):
        self.assertEqual(read_pprof(self, "time", "ns"), (self.self_ns, self.total_ns))
        self.assertEqual(read_pprof(self, "calls")[0], self.counts)

    def test_callgrind(self):
        self.assertEqual(read_callgrind(self, "time"), self.self_ns)
        self.assertEqual(read_callgrind(self, "calls"), self.counts)
        inclusive = read_callgrind(self, "time", inclusive=True)
        self.assertEqual(inclusive["shop::serve"], self.total_ns["shop::serve"])

    def test_folded(self):
        self.assertEqual(by_leaf(read_folded(self)), self.self_ns)
        calls = read_folded(self, "--measure", "calls")
        self.assertEqual(by_leaf(calls), self.counts)
        self.assertEqual(calls["shop::serve", "shop::fibonacci", "shop::fibonacci"], 3 * 5 * 2)


class OtherSources(Scenario):
    def test_samples(self):
        self.record("-e", "cpu-clock", "-g", "--", build("output/shop.cc"), 5_000_000)
        counts = without_clones(self.report().counts())
        self.assertIn("shop::price", counts)
        self.assertEqual(without_clones(read_pprof(self, "cpu-clock_samples")[0]), counts)
        self.assertEqual(without_clones(read_callgrind(self, "cpu_clock_samples")), counts)
        paths = read_folded(self)
        self.assertEqual(paths.total(), counts.total())
        self.assertEqual(paths.most_common(1)[0][0][-2:], ("shop::price", "shop::spin"))
        for read in TIMELINES.values():
            slices = read(self)
            self.assertEqual(slices.instants, {"cpu-clock": counts.total()})
            self.assertEqual(by_leaf(slices.stacks)["shop::spin"], by_leaf(paths)["shop::spin"])

    def test_heap(self):
        self.record("-e", "heap", "--", build("output/shop.cc", UNOPTIMISED))
        heap = self.report().summary["heap"]
        for measure, key, unit in (
            ("alloc_objects", "allocations", ""),
            ("alloc_space", "bytes", "B"),
            ("inuse_objects", "leaked_count", ""),
            ("inuse_space", "leaked_bytes", "B"),
            ("peak_space", "peak_bytes", "B"),
        ):
            self.assertEqual(read_pprof(self, measure, unit)[0].total(), heap[key], measure)
        self.assertEqual(read_callgrind(self, "alloc_space").total(), heap["bytes"])
        self.assertEqual(
            by_leaf(read_folded(self, "--measure", "inuse_space"))["shop::leak"], 15000
        )
        for read in TIMELINES.values():
            self.assertEqual(max(read(self).counters), heap["peak_bytes"])

    def test_line_coverage(self):
        program = build("output/shop.cc", UNOPTIMISED)
        self.record("-P", "shop.cc:*", "-P", "shop::*", "--", program)
        self.sonde("export", "--format", "lcov", "-o", "shop.info")
        info = (self.folder / "shop.info").read_text()
        lines = {int(line): int(count) for line, count in re.findall(r"DA:(\d+),(\d+)\n", info)}
        rows = [row for row in self.report("--all").rows if row["event"].startswith("shop.cc:")]
        self.assertEqual(lines, {row["line"]: row["count"] for row in rows})
        source = (program.parent / "shop.cc").read_text().split("\n")
        self.assertEqual(lines[source.index("        leak();") + 1], 15)
        self.assertEqual(lines[source.index("            refund();") + 1], 0)

        summary = self.execute("genhtml", "--demangle-cpp", "-o", "html", "shop.info").stdout
        self.assertIn(f"({sum(map(bool, lines.values()))} of {len(lines)} lines)", summary)
        self.assertIn("(5 of 6 functions)", summary)

    def test_a_live_run_needs_no_recording(self):
        program = build("output/shop.cc", UNOPTIMISED)
        paths = read_folded(self, "-P", "shop::leak", "-P", "shop::serve", "--", program)
        self.assertEqual(paths, {("shop::leak",): 15, ("shop::serve",): 3})


class Story(Scenario):
    def setUp(self):
        record_story(self)

    @for_each({"perfetto": (read_perfetto, IN_UTF8), "chrome": (read_chrome, HOSTILE)})
    def test_timeline_keeps_names_and_values(self, case):
        read, name = case
        slices = read(self)
        self.assertEqual(slices.self_ns[name], 20 * 100_000)
        self.assertEqual(slices.self_ns["write"], 20 * 200_000)
        self.assertEqual(slices.arguments["handle"], [{"id": n, "path": name} for n in range(20)])
        self.assertEqual(slices.thread_names, {"server", name})
        self.assertEqual(slices.stacks, {("work", name): 5, ("work", "compress"): 15})

    def test_profiles_keep_names(self):
        self.assertEqual(read_callgrind(self, "time")[ON_A_LINE], 20 * 100_000)
        self.assertEqual(read_pprof(self, "calls")[0][IN_UTF8.split("\n")[0]], 20)
        path = ("serve", "handle", ON_A_LINE.replace(";", "；"))
        self.assertEqual(read_folded(self)[path], 20 * 100_000)

    def test_coverage_keeps_names(self):
        self.sonde("export", "--format", "lcov", "-o", "story.info")
        name = ON_A_LINE.replace(",", "，")
        self.assertIn(f"\nFNDA:20,{name}\n", (self.folder / "story.info").read_text())
        self.assertIn(
            "(1 of 1 function)", self.execute("genhtml", "-o", "html", "story.info").stdout
        )

    def test_folded_says_what_it_leaves_out(self):
        self.assertIn("cpu-clock_samples", self.sonde("export", "--format", "folded").stderr)
        self.assertEqual(read_folded(self, "--measure", "syscall_time"), {("write",): 4_000_000})

    def test_a_range_cuts_the_calls_that_cross_it(self):
        expected = {"serve": 200_000, "handle": 0, "parse": 100_000, "reply": 50_000}
        for read in TIMELINES.values():
            self.assertEqual(read(self, "--time", "0.00275,0.0031").self_ns, expected)
        self.assertEqual(by_leaf(read_folded(self, "--time", "0.00275,0.0031")), +Counter(expected))

    def test_a_cut_recording_is_exported_with_a_warning(self):
        record_story(self, requests=100_000)
        os.truncate(self.folder / "sonde.data", (self.folder / "sonde.data").stat().st_size - 20)
        result = self.sonde("export", "--format", "folded", "--measure", "calls")
        self.assertIn("warning", result.stderr)
        count = self.report().counts()["handle"]
        self.assertIn(f"serve;handle {count}\n", result.stdout)


class Failures(Scenario):
    def setUp(self):
        record_story(self)
        (self.folder / "out").write_text("before")
        os.chown(self.folder / "out", self.folder.stat().st_uid, -1)
        self.files = sorted(self.folder.iterdir())

    def assert_nothing_changed(self):
        self.assertEqual(sorted(self.folder.iterdir()), self.files)
        self.assertEqual((self.folder / "out").read_text(), "before")

    @for_each({**{name: ("export", "--format", name) for name in FORMATS}, "view": ("view",)})
    def test_a_full_disk_leaves_the_old_file(self, command):
        def limit():
            os.setpgrp()
            resource.setrlimit(resource.RLIMIT_FSIZE, (30, 30))

        self.sonde(*command, "-o", "out", status=1, preexec_fn=limit)
        self.assert_nothing_changed()

    def test_an_interruption_leaves_the_old_file(self):
        recording = (self.folder / "sonde.data").read_bytes()
        os.mkfifo(self.folder / "pipe")
        self.files = sorted(self.folder.iterdir())
        export = self.start_sonde("export", "--format", "chrome", "-i", "pipe", "-o", "out")
        with open(self.folder / "pipe", "wb", buffering=0) as pipe:
            pipe.write(recording[:-1])
            wait_until(lambda: sorted(self.folder.iterdir()) != self.files, "writing has begun")
            export.signal(signal.SIGINT)
        self.assertIn("interrupted", export.finish(status=1).stderr)
        self.assert_nothing_changed()

    @for_each(
        {
            "no format": ((), "perfetto, chrome"),
            "unknown format": (("--format", "xml"), "no format 'xml'"),
            "unknown measure": (("--format", "pprof", "--measure", "x"), "time, calls"),
            "needless measure": (("--format", "lcov", "--measure", "time"), "goes with folded"),
            "late range": (("--format", "chrome", "--time", "1,2"), "ends before"),
            "onto the recording": (("--format", "lcov", "-o", "sonde.data"), "overwrite"),
        }
    )
    def test_refusal(self, case):
        options, words = case
        self.assertIn(words, self.sonde("export", "-o", "out", *options, status=1).stderr)
        self.assert_nothing_changed()

    def test_binary_formats_stay_off_a_terminal(self):
        descriptors = pty.openpty()
        for descriptor in descriptors:
            self.addCleanup(os.close, descriptor)
        result = self.sonde("export", "--format", "pprof", status=1, stdout=descriptors[1])
        self.assertIn("-o", result.stderr)
