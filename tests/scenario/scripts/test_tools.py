"""The scripts of tools/, by their names, against the program's own answers, strace and valgrind."""

import errno
import json
import os
import re
import signal
from collections import Counter

from harness import ROOT, Scenario, build, for_each

TOOLS = sorted((ROOT / "tools").glob("*.bt"))


def frames(key):
    """The functions of the stack in a map's key, innermost first."""
    return re.findall(r"^\s+(\S+)\+\d+$", key, re.M)


def by_frame(entries, depth):
    """Adds up a map whose keys have stacks, by the function at one depth."""
    totals = Counter()
    for key, value in entries.items():
        totals[frames(key)[depth]] += value
    return totals


def count_of(bars):
    return sum(bar["count"] for bar in bars)


class Output:
    """What a script has printed as JSON, and what its program has printed."""

    def __init__(self, text, result):
        lines = [json.loads(line) for line in text.splitlines() if line]
        self.printed = [line["data"] for line in lines if isinstance(line["data"], dict)]
        self.maps = {name: value for data in self.printed for name, value in data.items()}
        self.text = "".join(
            line["data"] + "\n" * (line["type"] == "join")
            for line in lines
            if isinstance(line["data"], str)
        )
        self.program = result.stdout
        self.numbers = [int(word) for word in result.stdout.split() if word.isdigit()]


class Tools(Scenario):
    def workload(self, mode):
        return ["--", build("scripts/workloads.c"), mode]

    def tool(self, *arguments, maps=()):
        """Runs it, and checks that it warns of nothing and leaves only those maps."""
        result = self.sonde("run", "-q", "--json", "-o", "out.json", *arguments)
        output = Output((self.folder / "out.json").read_text(), result)
        self.assertEqual(result.stderr, "")
        self.assertEqual(set(output.maps), set(maps))
        return output

    def strace(self, calls, mode):
        """The name, arguments, result and error of each such system call after the loader's."""
        self.execute("strace", "-ff", "-o", "strace", "-s", 200, *self.workload(mode))
        found = []
        for path in self.folder.glob("strace.*"):
            text = re.sub(r"(?s)^execve.*PR_SET_PTRACER", "", path.read_text())
            found += re.findall(rf"^({calls})\((.*)\) += (-?\d+)(?: (E\w+))?", text, re.M)
        self.assertTrue(found)
        return found

    def test_each_is_listed_with_its_summary(self):
        listed = [line.split(None, 1) for line in self.sonde("run", "-l").stdout.splitlines()]
        self.assertEqual(listed, [[p.stem, p.read_text().splitlines()[1][3:]] for p in TOOLS])

    def test_each_shows_its_usage(self):
        for path in TOOLS:
            text = self.sonde("run", "-l", "-v", path.stem).stdout
            self.assertRegex(text, rf"\n//     sonde run (--unsafe )?{path.stem} ")

    def test_latency(self):
        out = self.tool("latency", "descend", *self.workload("calls"), maps=["@ns", "@longest_ns"])
        bars = out.maps["@ns"]["descend"]
        self.assertEqual([count_of(bars)], out.numbers)
        self.assertIn(
            out.maps["@longest_ns"]["descend"], range(bars[-1]["min"], bars[-1]["max"] + 1)
        )

    def test_slow(self):
        out = self.tool("slow", "nap", *self.workload("calls"))
        calls = re.findall(
            r"workloads (\d+): nap took ([\d.]+) ms\s+nap\+0\s+recurse_and", out.text
        )
        self.assertEqual((len(calls), len(dict(calls))), (4, 4))
        self.assertGreaterEqual(min(float(ms) for _, ms in calls), 3)
        self.assertEqual(self.tool("slow", "nap", 10**9, *self.workload("calls")).text, "")

    def test_callers(self):
        out = self.tool("callers", "descend", *self.workload("calls"), maps=["@calls"])
        (total,) = out.numbers
        expected = {"recurse_and_nap": total / 4, "descend": total * 3 / 4}
        self.assertEqual(by_frame(out.maps["@calls"], 1), expected)

    def test_rate_of_a_running_process(self):
        program = self.start(*self.workload("on_request")[1:])
        program.read_line()
        sonde = self.start_sonde("run", "rate", "descend", "-p", program.pid)
        self.assertEqual(sonde.read_line(), "Attaching 2 probes...")
        program.send("x" * 30)
        seen = 0
        while seen < 30:
            seen += sum(map(int, re.findall(r"^@calls\[descend\]: (\d+)", sonde.read_line())))
        total = int(program.finish(stdin="x" * 12).stdout)
        later = re.findall(r"@calls\[descend\]: (\d+)", sonde.finish().stdout)
        self.assertEqual((seen, seen + sum(map(int, later))), (30, total))

    def test_allocs(self):
        out = self.tool("allocs", 300, *self.workload("heap"), maps=["@sizes"])
        sizes = Counter()
        for key, bars in out.maps["@sizes"].items():
            if "pthread_create" not in key:
                sizes.update({(frames(key)[0], bar["min"]): bar["count"] for bar in bars})
        expected = {("lose", 256): 6, ("borrow", 4096): 2, ("grow_and_lose", 262144): 2}
        self.assertEqual(+sizes, expected)

    def test_leaks(self):
        out = self.tool("leaks", *self.workload("heap"), maps=["@blocks", "@bytes"])
        memcheck = self.execute(
            *("valgrind", "--leak-check=full", "--show-leak-kinds=all"),
            *("--child-silent-after-fork=yes", *self.workload("heap")[1:]),
        )
        sizes, blocks = Counter(), Counter()
        record = r"([\d,]+) bytes in (\d+) blocks are .*\n.* at .*\n.* by \w+: (\w+) \(workloads"
        for size, count, function in re.findall(record, memcheck.stderr):
            sizes[function] += int(size.replace(",", ""))
            blocks[function] += int(count)
        self.assertEqual(set(sizes), {"lose", "grow_and_lose"})
        for name, expected in ("@bytes", sizes), ("@blocks", blocks):
            # glibc keeps a block for a thread's stack, which valgrind has it free at the end.
            own = {key: n for key, n in out.maps[name].items() if "pthread_create" not in key}
            self.assertEqual(by_frame(own, 0), expected)

    def test_leaks_leaves_young_blocks_out(self):
        self.record("-e", "heap", *self.workload("heap"))
        out = self.tool("leaks", "-i", "sonde.data", maps=["@blocks", "@bytes"])
        self.assertEqual(by_frame(out.maps["@blocks"], 0)["lose"], 11)
        self.tool("leaks", 3600, "-i", "sonde.data", maps=[])

    @for_each({"all": "", "some": "missing"})
    def test_opens(self, text):
        out = self.tool("opens", *text.split(), *self.workload("files"))
        expected = [
            arguments.split('"')[1] + (f": {os.strerror(getattr(errno, error))}" if error else "")
            for _, arguments, _, error in self.strace("openat", "files")
            if text in arguments
        ]
        self.assertCountEqual(
            [line.split(None, 3)[3] for line in out.text.splitlines()[1:]], expected
        )

    def test_errors(self):
        out = self.tool("errors", *self.workload("files"), maps=["@failures"])
        found = Counter()
        for key, count in out.maps["@failures"].items():
            _, function, error = key.split(",")
            found["openat" if "open" in function else function, error] += count
        expected = Counter(
            (call, os.strerror(getattr(errno, error)))
            for call, _, _, error in self.strace(r"(?!futex)\w+", "files")
            if error
        )
        self.assertEqual(found, expected)

    def test_errors_of_one_kind(self):
        out = self.tool("errors", errno.EEXIST, *self.workload("files"), maps=["@callers"])
        self.assertEqual({key.split(",")[0] for key in out.maps["@callers"]}, {"mkdir"})
        self.assertEqual(by_frame(out.maps["@callers"], 0), {"use_files": 4})

    def test_io(self):
        out = self.tool("io", *self.workload("files"), maps=["@bytes", "@ns", "@sizes"])
        sizes, counts = Counter(), Counter()
        for call, _, result, error in self.strace("read|write|pwrite64", "files"):
            if not error:
                sizes[call.removesuffix("64")] += int(result)
                counts[call.removesuffix("64")] += 1
        found = Counter()
        for key, stats in out.maps["@bytes"].items():
            found[key.split(",")[2]] += stats["total"]
            self.assertEqual(out.maps["@ns"][key]["count"], stats["count"])
        self.assertEqual(found, sizes)
        self.assertEqual({call: count_of(b) for call, b in out.maps["@sizes"].items()}, counts)

    def test_io_of_one_descriptor(self):
        command = ["--", "dd", "if=/dev/zero", "of=/dev/null", "bs=300", "count=5", "status=none"]
        out = self.tool("io", 1, *command, maps=["@bytes", "@ns", "@sizes"])
        ((key, stats),) = out.maps["@bytes"].items()
        self.assertRegex(key, r"^\d+,1,write$")
        self.assertEqual(stats, {"count": 5, "average": 300, "total": 1500})

    def test_locks(self):
        out = self.tool("locks", 3000, *self.workload("contend"), maps=["@waited_us"])
        ((key, stats),) = [item for item in out.maps["@waited_us"].items() if "take_" in item[0]]
        self.assertRegex(key, r"^table_lock,\s+take_table\+")
        self.assertEqual([stats["count"]], out.numbers)

    def test_waits(self):
        out = self.tool("waits", *self.workload("contend"), maps=["@waited_us"])
        slept_us = 3000 * out.numbers[0]
        self.assertGreaterEqual(by_frame(out.maps["@waited_us"], 0)["clock_nanosleep"], slept_us)
        self.assertGreaterEqual(by_frame(out.maps["@waited_us"], 1)["take_table"], slept_us)
        self.assertEqual(out.text, "")

    def test_waits_names_a_thread_that_is_stuck(self):
        sonde = self.start_sonde("run", "-q", "waits", *self.workload("hang"))
        self.assertEqual(sonde.read_line(), "stuck")
        os.killpg(sonde.pid, signal.SIGINT)
        text = sonde.finish(status=None).stdout
        stuck = re.findall(r"Thread \d+ is still waiting after \d+ ms\s+(\w+)\+0\s+(\w+)", text)
        self.assertEqual(stuck, [("pthread_mutex_lock", "take_table")])
        self.assertNotIn("@waiting", text)

    def test_connects(self):
        out = self.tool("connects", *self.workload("connections"))
        lines = [line.split(None, 3)[3] for line in out.text.splitlines()[1:]]
        self.assertGreaterEqual(len(lines), 4)
        self.assertEqual(lines, out.program.splitlines())

    def test_execs(self):
        out = self.tool("execs", *self.workload("programs"))
        expected = []
        for _, arguments, _, error in self.strace("execve", "programs"):
            path, *words = re.findall(r'"(.*?)"', arguments)
            expected.append(f"{path}: {' '.join(words)}")
            expected += [f"failed: {os.strerror(getattr(errno, error))}"] if error else []
        lines = [line.split(None, 3) for line in out.text.splitlines()[1:]]
        self.assertCountEqual([line[3] for line in lines], expected)
        self.assertEqual(len({line[1] for line in lines}), 3)

    def test_throws(self):
        out = self.tool("throws", "--", build("scripts/throws.cc"), maps=["@throws"])
        found = {key.split(",")[0]: count for key, count in out.maps["@throws"].items()}
        types = ["typeinfo for parse_error", "typeinfo for std::out_of_range"]
        self.assertEqual(found, dict(zip(types, out.numbers)))

    def test_fail(self):
        arguments = ["--unsafe", "fail", "pwrite", errno.ENOSPC, 10, *self.workload("writes")]
        out = self.tool(*arguments, maps=["@calls", "@failed"])
        calls, failures = out.numbers
        self.assertEqual((out.maps["@calls"], failures), (calls, calls / 10))
        self.assertEqual(by_frame(out.maps["@failed"], 1), {"write_often": failures})

    def test_fail_with_a_value(self):
        arguments = ["--unsafe", "fail", "descend", errno.EIO, 2, 7, *self.workload("timed")]
        self.assertEqual(self.tool(*arguments, maps=["@calls", "@failed"]).numbers, [0, 7, 0, 7])

    def test_stall(self):
        arguments = ["--unsafe", "stall", "descend", 20, 2, *self.workload("timed")]
        out = self.tool(*arguments, maps=["@calls", "@stalled"])
        self.assertEqual(out.maps, {"@calls": 4, "@stalled": {"descend": 2}})
        for line in out.program.splitlines()[1::2]:
            self.assertGreaterEqual(float(line.split()[1]), 20)

    @for_each(["fail", "stall"])
    def test_nothing_is_changed_by_mistake_with(self, name):
        result = self.sonde("run", name, "descend", 5, *self.workload("timed"), status=125)
        self.assertIn("needs --unsafe", result.stderr)
        result = self.sonde(
            "run", "-q", "--unsafe", name, "descend", *self.workload("timed"), status=1
        )
        self.assertRegex(result.stdout, r"^The parameters are FUNCTION .*\s*$")
