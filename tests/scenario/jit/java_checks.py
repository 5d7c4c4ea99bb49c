"""Checks of Java's frames, for any JDK. Each takes the folder that has `java` and `jstack`."""

import re
import signal
import subprocess
from collections import Counter

from harness import PROGRAMS, Scenario, Trace, wait_until
from harness.places import cached

UNNAMED = "[unnamed Java code]"
EXACT = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")
MODES = {
    "default": (),
    "interpreted": ("-Xint",),
    "first-compiler": ("-XX:TieredStopAtLevel=1",),
    "no-inlining": ("-XX:-Inline",),
}


def classes():
    sources = sorted((PROGRAMS / "jit").glob("*.java"))

    def fill(folder):
        subprocess.run(["javac", "-nowarn", "-d", folder, *sources], check=True)

    return cached("java", [source.read_bytes() for source in sources], fill)


def java(jdk, *arguments):
    return (jdk / "java", "-Xbatch", "-cp", classes(), *arguments)


def java_frames(stack):
    return [frame for frame in stack if frame.get("language") == "java"]


def places(stack):
    return [(f["symbol"], f.get("file"), f.get("line")) for f in java_frames(stack)]


def parse_jstack(text):
    """By the name of a thread, its frames. jstack gives a native method no file."""
    threads = {}
    for block in text.split("\n\n"):
        if name := re.match(r'"(main|t-[a-z]+)"', block):
            threads[name[1]] = [
                (symbol, int(line) if line else None)
                for symbol, line in re.findall(r"\tat (\S+)\(.*?(?::(\d+))?\)", block)
            ]
    return threads


class JavaTest(Scenario):
    def check_stacks_equal_jstacks(self, jdk, *flags):
        program = self.start(*java(jdk, *flags, "Parked"))
        self.assertEqual(program.read_line(), "ready")

        def dump():
            return parse_jstack(self.execute(jdk / "jstack", program.pid).stdout)

        def is_reading():
            nonlocal expected
            expected = dump()
            return "FileInputStream.read" in expected["main"][0][0]

        expected = {}
        wait_until(is_reading, "main reads")
        self.assertEqual(len(expected), 8)
        threads = [t for t in self.json("stack", "-p", program.pid) if t["type"] == "thread"]
        self.record("-e", "wall", "-p", program.pid, "--duration", "0.3")
        for source in (threads, self.trace().events):
            seen = {}
            for item in source:
                frames = [(symbol, line) for symbol, _, line in places(item.get("stack", []))]
                name = "main" if frames and frames[-1][0] == "Parked.main" else item["comm"]
                if name in expected:
                    seen[name] = frames
                    self.assertNotEqual(item["stack"][-1]["symbol"], "[truncated]")
            self.assertEqual(seen, expected)
        compiled = next(t for t in threads if t["comm"] == "t-compiled")
        frame = next(f for f in compiled["stack"] if f["symbol"] == "Parked.middle")
        self.assertEqual(frame["file"], "Parked.java")
        program.finish()

    def trace_until(self, text, *arguments):
        """The events of a program that is kept alive until sonde has read that far."""
        path = self.folder / "live.json"
        path.unlink(missing_ok=True)
        sonde = self.start_sonde("trace", "--json", "-g", "-o", path.name, *arguments)
        wait_until(lambda: path.exists() and text in path.read_text(), f"sonde shows {text}")
        result = sonde.finish(stdin="\n")
        return Trace(path.read_text(), result).events

    def check_samples(self, jdk, *flags):
        command = java(jdk, *EXACT, "-XX:+SegmentedCodeCache", *flags, "Busy", "500", "linger")
        events = self.trace_until("Busy.linger", "-e", "cpu-clock", "--", *command)
        events = [event for event in events if event["comm"] == "worker"]
        stacks = [event["stack"] for event in events]
        calls = Counter(tuple(f["symbol"] for f in java_frames(stack)) for stack in stacks)
        allowed = ((), ("left",), ("right",), ("ping", "left"), ("pong", "right"))
        whole = Counter()
        for symbols, count in calls.items():
            own = tuple(s.removeprefix("Busy.") for s in symbols if s.startswith("Busy."))
            if symbols[-1:] == ("java.lang.Thread.run",) and own:
                self.assertEqual(own[-1], "work", symbols)
                self.assertIn(own[:-1], allowed, symbols)
                whole[own[:-1]] += count
        self.assertGreater(whole.total(), 0.97 * len(stacks), calls)
        self.assertGreater(whole["ping", "left"], 0.1 * len(stacks), calls)
        lines = {p[2] for stack in stacks for p in places(stack) if p[0] == "Busy.ping"}
        self.assertLessEqual(lines - {None}, {7, 8, 9})
        self.assertIn("Busy.ping", {event["symbol"] for event in events})

    def check_freed_code(self, jdk, *flags):
        """sonde is stopped while code and classes are replaced, so it reads their heirs."""
        program = self.start(*java(jdk, "-XX:+UseSerialGC", *flags, "Churn", classes()))

        def churn():
            program.send("\n")
            self.assertEqual(program.read_line(), "done")

        churn()
        sonde = self.start_sonde("record", "-F", "250", "--stack-size", "4096", "-p", program.pid)
        wait_until(lambda: (self.folder / "sonde.data").exists(), "sonde records")
        for is_stopped in (False, True, False, True, False):
            sonde.signal(signal.SIGSTOP if is_stopped else signal.SIGCONT)
            churn()
        sonde.signal(signal.SIGINT)
        sonde.finish(None)
        program.finish()
        trace = self.trace()
        found = Counter(
            (event["comm"], frame["symbol"].partition(".")[0])
            for event in trace.events
            if event["comm"] in ("Even", "Oddd")
            for frame in java_frames(event["stack"])
        )
        self.assertEqual((found["Even", "Churn$Oddd"], found["Oddd", "Churn$Even"]), (0, 0))
        self.assertTrue(found["Even", "Churn$Even"] + found["Oddd", "Churn$Oddd"], found)
        self.assertTrue(found["Even", UNNAMED] + found["Oddd", UNNAMED], found)
        self.assertIn(UNNAMED, str(trace.summary["warnings"]))

    def check_hooks(self, jdk):
        def stack_of_write(*flags):
            native = "Java_java_io_FileOutputStream"
            command = java(jdk, *flags, "Busy", "1", "linger")
            events = self.trace_until(native, "-P", "libc!write", "--", *command)
            return next(event["stack"] for event in events if native in str(event["stack"]))

        self.assertEqual(java_frames(stack_of_write())[0]["symbol"], "[interpreted Java]")
        stack = stack_of_write(
            "-Xcomp",
            "-XX:CompileCommand=quiet",
            "-XX:CompileCommand=compileonly,java.io.FileOutputStream::*",
        )
        self.assertEqual(
            [frame["symbol"] for frame in stack[-3:]],
            [f"java.io.FileOutputStream.{name}" for name in ("writeBytes", "write")]
            + ["[truncated]"],
        )
