"""What must hold of every Python, for the tests of one version and for the campaign over all."""

import json
import re
import signal
from collections import Counter

from harness import PROGRAMS, ROOT, Scenario, build, stage, wait_until

FIRST = 700000  # the size of the block of mark(0), and its descriptor


def marks():
    return build("python/marks.c", flags=("-shared", "-fPIC"))


def program(name):
    return stage(f"python/{name}.py")


def python_frames(stack):
    return [[f["symbol"], f["file"], f.get("line")] for f in stack if f.get("language") == "python"]


def symbols(stack):
    return [frame["symbol"] for frame in stack]


def layout_in_table(minor):
    table = (ROOT / "src/languages/python/layouts.c").read_text()
    rows = [dict(re.findall(r"\.(\w+) = (\d+)", row)) for row in table.split("},")]
    return next(row for row in rows if row.get("minor") == str(minor))


class PythonTest(Scenario):
    def minor_version(self, python):
        return int(self.execute(python, "-c", "import sys; print(sys.version_info[1])").stdout)

    def check_layout(self, python):
        ask = "import sysconfig; print(sysconfig.get_path('include'))"
        headers = self.execute(python, "-c", ask).stdout.strip()
        flags = (f"-I{headers}", f"-I{headers}/internal", "-w")
        printed = self.execute(build(PROGRAMS / "python/layout.c", flags=flags)).stdout
        in_headers = dict(re.findall(r"\.(\w+) = (\d+)", printed))
        in_table = layout_in_table(in_headers["minor"])
        if "described_next" in in_table:  # sonde reads these from the interpreter itself
            for layout in in_headers, in_table:
                first = int(layout.pop("runtime_interpreters"))
                layout["runtime_main_thread"] = int(layout["runtime_main_thread"]) - first
                del layout["interpreter_next"], layout["interpreter_threads"]
        self.assertEqual(in_table, in_headers)

    def assert_stacks(self, numbered_stacks, printed):
        expected, seen = json.loads(printed), dict(numbered_stacks)
        self.assertEqual(sorted(seen), list(range(len(expected))))
        for number, stack in seen.items():
            self.assertEqual(python_frames(stack), expected[number], number)
            # Up to 3.10, the deepest has more native frames than a stack can hold.
            self.assertNotIn("[truncated]", symbols(stack)[: -1 if len(stack) > 1800 else None])
            names = [s for s in symbols(stack) if s in ("called_back", "call_back", "through_c")]
            if "called_back" in names:
                self.assertEqual(names, ["called_back", "call_back", "through_c"])

    def check_probes(self, python):
        command = (python, program("scenes"), marks())
        trace = self.trace("-g", "-P", "libmarks.so!mark number", "--", *command)
        stacks = [(event["fields"]["number"], event["stack"]) for event in trace.events]
        self.assert_stacks(stacks, trace.result.stdout)

    def check_heap(self, python):
        table = self.stat(
            "-e",
            "heap",
            "--filter",
            f"size >= {FIRST} && size < {FIRST + 9999}",
            "--",
            python,
            program("scenes"),
            marks(),
        )
        seen = Counter()
        for row in table.rows:
            if row["stack"][0]["symbol"] == "mark":
                seen[json.dumps(python_frames(row["stack"]))] += row["count"]
        self.assertEqual(seen, Counter(map(json.dumps, json.loads(table.result.stdout))))

    def check_own_allocator(self, python):
        """Against tracemalloc, which is told of every block by the allocator itself."""
        wanted = json.loads(self.execute(python, program("objects"), "tracemalloc").stdout)
        table = self.stat("-e", "heap", "--", python, program("objects"))
        counts, sizes = Counter(), Counter()
        for row in table.rows:
            frames = python_frames(row["stack"])
            if frames and frames[0][0] == "keep":
                counts[str(frames[0][2])] += row["leaked_count"]
                sizes[str(frames[0][2])] += row["leaked_bytes"]
        self.assertEqual({line: [counts[line], sizes[line]] for line in wanted}, wanted)
        self.assertEqual((table.of_type("heap_error"), table.skipped), ([], []))

    def check_attached_system_calls(self, python):
        target = self.start(python, program("scenes"), marks(), "wait")
        self.assertEqual(target.read_line(), "ready")
        sonde = self.start_sonde(
            "record",
            "-g",
            "-e",
            "syscalls",
            "-p",
            target.pid,
            "--",
            "sh",
            "-c",
            "echo armed; read line",
        )
        self.assertEqual(sonde.read_line(), "armed")
        printed = target.finish(stdin="\n").stdout.splitlines()[-1]
        sonde.finish(None, stdin="\n")
        calls = [
            (int(str(e["fields"]["fd"]).partition("<")[0]) - FIRST, e)
            for e in self.trace().where(kind="enter", symbol="lseek")
        ]
        self.assert_stacks([(number, e["stack"]) for number, e in calls if number >= 0], printed)

    def check_samples(self, python, seconds):
        self.record("--", python, program("alternate"), marks(), seconds)
        callers = Counter()
        for event in self.trace().events:
            if event["symbol"].startswith("spin_for_"):
                names = [frame[0] for frame in python_frames(event["stack"])]
                callers[names[:2] == [event["symbol"].removeprefix("spin_for_"), "work"]] += 1
        self.assertGreater(callers[True], 100, callers)
        self.assertGreaterEqual(callers[True], 0.99 * callers.total(), callers)

    def check_stack(self, python):
        target = self.start(python, program("stuck"))
        expected = {int(tid): stack for tid, stack in json.loads(target.read_line()).items()}

        def stacks():
            return {
                thread["tid"]: [
                    [name.split(".")[-1], line] for name, _, line in python_frames(thread["stack"])
                ]
                for thread in self.json("stack", "-p", target.pid)
                if thread["type"] == "thread"
            }

        wait_until(lambda: expected.items() <= stacks().items(), "the sleepers")
        target.send("\n")
        wait_until(
            lambda: [name for name, _ in stacks()[target.pid]] == ["spin", "<module>"], "spin"
        )
        return target, expected

    def check_crash(self, python):
        source = f"import ctypes\ndef doomed():\n ctypes.CDLL('{marks()}').crash()\ndoomed()"
        trace = self.trace("-e", "crash", "--", python, "-c", source, status=128 + signal.SIGSEGV)
        stack = trace.events[0]["stack"]
        self.assertEqual(stack[0]["symbol"], "crash")
        self.assertEqual(
            python_frames(stack), [["doomed", "<string>", 3], ["<module>", "<string>", 4]]
        )

    def check_corruption(self, python):
        layout = [f"{k}={v}" for k, v in layout_in_table(self.minor_version(python)).items()]
        command = (python, program("corrupt"), marks(), *layout)
        trace = self.trace("-g", "-P", "libmarks.so!mark", "--", *command)
        *broken, sound = trace.events
        self.assertEqual(len(broken), int(trace.result.stdout))
        for number, event in enumerate(broken):
            self.assertIn("[truncated]", symbols(event["stack"]), number)
        self.assertEqual([f[0] for f in python_frames(sound["stack"])], ["victim", "<module>"])

    def check_gil(self, python):
        table = self.stat("-e", "locks", "--", python, program("gil"))
        [gil] = [lock for lock in table.of_type("lock") if lock.get("name") == "GIL"]
        waits = {
            python_frames(w["stack"])[0][0]: w
            for w in reversed(gil["waiters"])
            if python_frames(w["stack"])
        }
        holders = {
            python_frames(h["stack"])[0][0] for h in gil["holders"] if python_frames(h["stack"])
        }
        self.assertIn("want", waits)
        self.assertIn("hog", holders)
        self.assertLess(waits["want"]["total_ns"], int(table.result.stdout))
        self.assertGreater(gil["count"], gil["contended"])
