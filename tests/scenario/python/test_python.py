"""The frames of the system's Python, against its own tracebacks. The campaign has the others."""

import json
import shutil
import signal
from collections import Counter

from frames import PythonTest, marks, program, python_frames, symbols
from harness import PYTHON, scaled


class SystemPython(PythonTest):
    def test_the_layout_is_that_of_its_headers(self):
        self.check_layout(PYTHON)

    def test_probes(self):
        self.check_probes(PYTHON)

    def test_heap(self):
        self.check_heap(PYTHON)

    def test_own_allocator(self):
        self.check_own_allocator(PYTHON)

    def test_the_allocator_is_left_as_it_was_and_outlives_a_killed_sonde(self):
        target = self.start(PYTHON, program("objects"), "tables")
        untraced = target.read_line()

        def tables():
            target.send("\n")
            return target.read_line()

        for is_killed in True, False:
            hold = ("sh", "-c", "echo armed; read line")
            sonde = self.start_sonde("record", "-e", "heap", "-p", target.pid, "--", *hold)
            self.assertEqual(sonde.read_line(), "armed")
            self.assertNotEqual(tables(), untraced)
            if is_killed:
                sonde.signal(signal.SIGKILL)
            sonde.finish(None, stdin="\n")
            self.assertEqual(tables() == untraced, not is_killed)
        target.finish()

    def test_system_calls_after_an_attach(self):
        self.check_attached_system_calls(PYTHON)

    def test_stacks_that_threads_add_up(self):
        command = (PYTHON, program("scenes"), marks())
        table = self.stat("-P", "libmarks.so!mark", "--by", "stack", "--", *command)
        seen = Counter()
        for row in table.rows:
            seen[json.dumps(python_frames(row["key"]["stack"]))] += row["count"]
        self.assertEqual(seen, Counter(map(json.dumps, json.loads(table.result.stdout))))

    def test_samples(self):
        self.check_samples(PYTHON, scaled(1.5, 10))
        self.assertEqual(self.report().row(symbol="count")["language"], "python")
        self.assertRegex(self.sonde("report", "--per", "line").stdout, r"alternate\.py:14\b")
        folded = self.sonde("export", "--format", "folded").stdout
        self.assertRegex(folded, r";<module>;work;count \d")
        native = self.sonde("export", "--format", "folded", "--native").stdout
        self.assertIn("_PyEval_EvalFrameDefault", native)
        self.assertNotIn("<module>", native)

    def test_stack_and_wall(self):
        target, expected = self.check_stack(PYTHON)
        text = self.sonde("stack", "-p", target.pid).stdout
        self.assertRegex(text, r"wait_for_lock \(stuck\.py:\d+\)\n +Thread\.run ")
        self.assertNotIn("stuck.py", self.sonde("stack", "-p", target.pid, "--native").stdout)
        events = self.trace("-e", "wall", "-p", target.pid, "--duration", 0.5).events
        seen = {(event["tid"], python_frames(event["stack"])[0][0]) for event in events}
        wanted = {(tid, stack[0][0]) for tid, stack in expected.items()}
        self.assertEqual(seen - {(target.pid, "spin")}, wanted)

    def test_crash(self):
        self.check_crash(PYTHON)

    def test_corrupt_frames_are_marked(self):
        self.check_corruption(PYTHON)

    def test_gil(self):
        self.check_gil(PYTHON)

    def test_text_folds_the_interpreter_away_and_json_keeps_it(self):
        source = f"import ctypes\ndef f():\n ctypes.CDLL('{marks()}').mark(1)\nf()"
        self.record("-g", "-P", "libmarks.so!mark", "--", PYTHON, "-c", source)
        text = self.sonde("trace").stdout
        self.assertRegex(text, r"f \(<string>:3\)\n\s+<module> \(<string>:4\)")
        self.assertNotIn("_PyEval_EvalFrameDefault", text)
        whole = self.trace().events[0]["stack"]
        native = self.trace("--native").events[0]["stack"]
        self.assertIn("_PyEval_EvalFrameDefault", symbols(native))
        self.assertEqual([frame for frame in whole if "language" not in frame], native)

    def test_an_unknown_version_has_native_frames_and_says_so(self):
        version = int(self.execute(PYTHON, "-c", "import sys; print(sys.hexversion)").stdout)
        copy = self.folder / "python3"
        shutil.copy(PYTHON, copy)
        listed = self.execute("objdump", "-DF", "--disassemble=Py_Version", "-j", ".rodata", copy)
        offset = int(listed.stdout.split("File Offset: ")[1].split(")")[0], 16)
        with copy.open("r+b") as file:
            file.seek(offset)
            self.assertEqual(file.read(4), version.to_bytes(4, "little"))
            file.seek(offset + 2)
            file.write(bytes([99]))
        source = f"import ctypes; ctypes.CDLL('{marks()}').mark(1)"
        trace = self.trace("-g", "-P", "libmarks.so!mark", "--", copy, "-c", source)
        self.assertEqual(python_frames(trace.events[0]["stack"]), [])
        self.assertRegex(str(trace.summary["warnings"]), "only native frames: its version is not")
