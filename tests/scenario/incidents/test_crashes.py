"""The event `crash`: its fields, its stack against gdb's, and its place in every output."""

import json
import os
import re
import signal

from harness import CLANG, GCC, MUSL, PROGRAMS, STATIC, Scenario, Trace, build, for_each

SOURCE = "incidents/dies.c"
MULTIARCH = f"/usr/include/{os.uname().machine}-linux-gnu"
SEGV = 128 + signal.SIGSEGV
FAULT_LINE = 1 + next(
    i for i, line in enumerate((PROGRAMS / SOURCE).read_text().split("\n")) if "the fault" in line
)
# For each way to die: the signal, its address, and the program's own frames above `work`.
WAYS = {
    "load": ("SIGSEGV", "0x8", ["load", "die"]),
    "abort": ("SIGABRT", None, ["die"]),
    "jump": ("SIGSEGV", "0x1230", ["die"]),
    "raises-again": ("SIGSEGV", "0x8", ["load", "die"]),
    "raises-inside": ("SIGSEGV", "0x8", ["handler", "load", "die"]),
    "handler-aborts": ("SIGABRT", None, ["handler", "load", "die"]),
    "undumpable": ("SIGSEGV", "0x8", ["load", "die"]),
    "seccomp": ("SIGSYS", None, ["die"]),
}


def own_frames(stack):
    frames = [f for f in stack if f.get("file", "").endswith("dies.c")]
    return [(frame["symbol"], frame["line"]) for frame in frames]


def own_names(stack):
    return [name for name, _ in own_frames(stack)]


class Crashes(Scenario):
    def crash(self, *arguments, name="SIGSEGV"):
        trace = self.trace(*arguments, status=128 + signal.Signals[name])
        (crash,) = trace.where(event="crash")
        self.assertEqual((crash["kind"], crash["fields"]["signal"]), ("point", name))
        self.assertEqual(crash["tid"], int(trace.result.stdout))
        trace.calls()
        return crash

    @for_each(list(WAYS))
    def test_each_way_to_die_in_any_thread(self, way):
        name, address, callees = WAYS[way]
        for sources, where in ((["-P", "*%call"], "main"), (["-P", "*"], "thread")):
            crash = self.crash(*sources, "--", build(SOURCE), way, where, name=name)
            callers = ["work", "main"] if where == "main" else ["work"]
            self.assertEqual(own_names(crash["stack"]), callees + callers)
            self.assertEqual(crash["fields"].get("addr"), address)
            self.assertNotIn("[truncated]", [frame["symbol"] for frame in crash["stack"]])
            was_sent = "raises" in way or "abort" in way
            self.assertEqual(crash["fields"].get("sender"), crash["pid"] if was_sent else None)

    @for_each({"gcc": GCC, "clang": CLANG, "static": STATIC, "musl": MUSL})
    def test_a_displaced_fault_has_the_lines_of_gdb(self, toolchain):
        program = build(SOURCE, toolchain, ["-idirafter", "/usr/include", "-idirafter", MULTIARCH])
        gdb = self.execute("gdb", "-batch", "-ex", "run", "-ex", "bt", "--args", program, "load")
        frames = re.findall(r"^#\d+ +(?:\w+ in )?(\w+) .*dies.c:(\d+)$", gdb.stdout, re.M)
        self.assertEqual(len(frames), 4, gdb)
        crash = self.crash("-P", "*%call", "--", program, "load")
        self.assertEqual(own_frames(crash["stack"]), [(name, int(line)) for name, line in frames])

    def test_a_fault_that_is_sent_on_to_another_thread(self):
        crash = self.crash("-P", "step", "--", build(SOURCE), "kills-again", "thread")
        self.assertEqual(own_names(crash["stack"]), ["handler", "load", "die", "work"])
        self.assertEqual(crash["fields"]["addr"], "0x8")

    @for_each(["step", "recurse if $arg1 == 1234567"])
    def test_an_overflow_shows_both_ends_of_the_stack(self, probe):
        crash = self.crash("-P", probe, "--", build(SOURCE), "overflow")
        names = [frame["symbol"] for frame in crash["stack"]]
        self.assertEqual(names[:901], ["recurse"] * 900 + ["[truncated]"])
        self.assertEqual(own_names(crash["stack"])[-4:], ["recurse", "die", "work", "main"])
        self.assertGreater(crash["fields"]["frames"], 10000)
        text = self.sonde("stat", "-P", probe, "--", build(SOURCE), "overflow", status=SEGV).stderr
        self.assertRegex(text, r"\[the last frame, 89\d more times]\n +\[truncated]")

    @for_each(["heap", "locks", "syscalls", "processes", "crash"])
    def test_any_source_of_the_engine_gives_it(self, source):
        crash = self.crash("-e", source, "--", build(SOURCE), "divide", name="SIGFPE")
        self.assertEqual(own_names(crash["stack"]), ["divide", "die", "work", "main"])
        self.assertEqual(crash["fields"]["code"], "FPE_INTDIV")

    @for_each({"probes": ["-P", "step"], "bare": ["-e", "crash"]})
    def test_attached(self, source):
        for name in ("SIGSEGV", "SIGTERM", "SIGKILL"):
            subject = self.start(build(SOURCE), "load", "wait")
            self.assertEqual(subject.read_line(), "ready")
            bound = ["--", "sh", "-c", "echo armed; exec cat"]
            run = self.start_sonde(
                "trace", "--json", "-o", name, *source, "-p", subject.pid, *bound
            )
            self.assertEqual(run.read_line(), "armed")
            if name == "SIGSEGV":
                subject.send("\n")
            else:
                os.kill(subject.pid, signal.Signals[name])
            self.assertEqual(subject.popen.wait(), -signal.Signals[name])
            result = run.finish(None)
            (crash,) = Trace((self.folder / name).read_text(), result).where(event="crash")
            self.assertEqual(crash["fields"]["signal"], name)
            self.assertEqual(crash["fields"].get("sender"), {"SIGTERM": os.getpid()}.get(name))
            self.assertEqual(own_names(crash["stack"])[-1], "main")

    def test_an_exit_is_none(self):
        trace = self.trace("-P", "step", "--", build(SOURCE), "not", "thread")
        self.assertEqual(trace.counts(by="event"), {"step": 10})
        self.assertNotIn("crashes", trace.summary)

    def test_it_is_in_no_count_unless_asked_for(self):
        command = ["--", build(SOURCE), "load"]
        self.record("-P", "step", *command, status=SEGV)
        for table in (self.stat("-P", "step", *command, status=SEGV), self.report()):
            self.assertEqual(table.counts(by="event"), {"step": 10})
            summary = table.summary
            self.assertEqual((summary["events"], summary["points"], summary["crashes"]), (10, 1, 1))
            (crash,) = table.of_type("crash")
            self.assertEqual(own_frames(crash["stack"])[0], ("load", FAULT_LINE))
            self.assertEqual([note["kind"] for note in summary["notes"]], ["crash"])
        asked = self.stat("-e", "crash", *command, status=SEGV)
        self.assertEqual((asked.counts(by="event"), asked.summary["events"]), ({"crash": 1}, 1))

    def test_every_output_shows_it(self):
        command = ["-P", "step%call", "--", build(SOURCE), "load"]
        place = rf"load \(dies.c:{FAULT_LINE}\)"
        note = rf"dies \(process \d+\) was killed by SIGSEGV at address 0x8, in {place}"
        self.assertIn("1 process was killed by a signal", self.record(*command, status=SEGV).stderr)
        self.assertRegex(self.sonde("trace").stdout, rf"crash: signal=SIGSEGV .*\n\t{place}\n\tdie")
        self.assertRegex(self.sonde("report").stdout, rf"{place}\n +die (?s:.*){note}")
        self.assertRegex(self.sonde("top", *command, status=SEGV).stdout, note)
        for options in (["-x,"], ["-r", 2]):
            self.assertRegex(self.sonde("stat", *options, *command, status=SEGV).stderr, note)
        script = ["-e", 'at:"step" { @ = count(); }', *command[2:]]
        self.assertRegex(self.sonde("run", *script, status=None).stderr, note)
        self.sonde("view", "-o", "page.html")
        self.assertRegex((self.folder / "page.html").read_text(), note)
        chrome = json.loads(self.sonde("export", "--format", "chrome", "-o", "-").stdout)
        (mark,) = [event for event in chrome["traceEvents"] if event.get("name") == "crash"]
        self.assertEqual(mark["args"]["signal"], "SIGSEGV")
        folded = self.sonde("export", "--format", "folded", "-o", "-")
        self.assertEqual(re.findall(r"(?m)^(.*) \d+$", folded.stdout), ["step"])
        self.assertRegex(folded.stderr, note)

    def test_the_flight_recorder_keeps_it(self):
        self.record("--flight", "1M", "-P", "*%call", "--", build(SOURCE), "load", status=SEGV)
        (crash,) = self.trace().where(event="crash")
        self.assertEqual(own_frames(crash["stack"])[0], ("load", FAULT_LINE))

    def test_no_filter_hides_it(self):
        self.record("-P", "*%call", "--", build(SOURCE), "load", status=SEGV)
        for options in (["--within", "step"], ["-D", "1"], ["--min-duration", "1000s"]):
            self.assertEqual(len(self.trace(*options).where(event="crash")), 1, options)

    def test_scripts_take_it(self):
        script = 'event:"crash" { printf("%s %lx %s\\n", args.signal, args.addr, ustack(2)); }'
        result = self.sonde("run", "-q", "-e", script, "--", build(SOURCE), "load", status=None)
        self.assertRegex(result.stdout, r"SIGSEGV 8 \s+load\+0\s+die\+")


class Last(Scenario):
    def test_it_is_the_end_of_the_whole_trace(self):
        self.record("-P", "*%call", "-P", "step number", "--", build(SOURCE), "load", status=SEGV)
        whole = self.trace().events
        for count in (12, 20, len(whole), 10**15):
            last = self.trace("--last", count)
            self.assertEqual(last.events, whole[-count:])
            self.assertEqual(last.summary["left_out"], max(len(whole) - count, 0))
        note, *lines = self.sonde("trace", "--last", 12).stdout.split("\n")
        self.assertEqual(note, f"# {len(whole) - 12} events left out")
        self.assertEqual(lines[1:], self.sonde("trace").stdout.split("\n")[1 - len(lines) :])

    def test_an_exit_without_its_entry_shows_the_arguments(self):
        text = self.sonde("trace", "-e", "syscalls", "--last", 1, "--", "false", status=1).stdout
        self.assertRegex(text, r"} exit_group status=1\b")
        probe = "main%call code=7 $retval"
        text = self.sonde("trace", "-P", probe, "--last", 1, "--", build(SOURCE), "not").stdout
        self.assertIn("} main code=7 = 0\n", text)

    def test_an_overflow_does_not_push_out_its_crash(self):
        trace = self.trace(
            "-P", "*%call", "--last", 10, "--", build(SOURCE), "overflow", status=SEGV
        )
        kinds = [event["kind"] for event in trace.events]
        self.assertEqual(kinds, ["enter"] * 4 + ["point"] + ["exit"] * 5)
        self.assertEqual(trace.summary["left_out"] + 10, trace.summary["events"] + 1)
        self.assertGreater(trace.events[0]["depth"], 10000)

    def test_a_crash_that_is_left_out_is_named(self):
        shell = f"{build(SOURCE)} load; {build(SOURCE)} not"
        result = self.sonde("trace", "-P", "step", "--last", 3, "--", "sh", "-c", shell)
        self.assertIn("# 18 events left out, with 1 crash\n", result.stdout)
