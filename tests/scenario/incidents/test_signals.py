"""-e signals."""

import os
import re
import signal

from harness import Scenario, Trace, build, for_each

SOURCE = "incidents/signalled.c"


class Signals(Scenario):
    def test_they_are_those_of_strace(self):
        command = ["sh", "-c", f"{build(SOURCE)}; trap '' TERM; kill $$"]
        strace = self.execute("strace", "-f", "-qq", "-e", "trace=none", *command).stderr
        expected = re.findall(r"si_signo=(\w+), si_code=(\w+)", strace)
        self.assertEqual(len(expected), 11)
        trace = self.trace("-e", "signals", "--", *command)
        fields = [event["fields"] for event in trace.events]
        self.assertEqual([(each["signal"], each["code"]) for each in fields], expected)
        pid, page = trace.result.stdout.split()
        self.assertEqual({each["sender"] for each in fields[:8]}, {int(pid)})
        self.assertEqual(fields[8], {"signal": "SIGSEGV", "code": "SEGV_ACCERR", "addr": page})

    @for_each({"bare": [], "probed": ["-P", "*%call"]})
    def test_stacks_lead_to_where_they_came(self, probes):
        trace = self.trace("-e", "signals", "-g", *probes, "--", build(SOURCE))
        stacks = [event["stack"] for event in trace.where(event="signals")]
        own = [[f["symbol"] for f in each if "signalled.c" in f.get("file", "")] for each in stacks]
        self.assertEqual(
            own, [[name, "main"] for name in ["quiet"] * 3 + ["noisy"] * 5 + ["touch"]]
        )

    def test_each_comes_just_before_its_handler(self):
        trace = self.trace("-e", "signals", "-P", "handler", "--", build(SOURCE))
        self.assertEqual([event["event"] for event in trace.events], ["signals", "handler"] * 9)

    def test_grouped_within_a_call_and_in_a_script(self):
        command = ["--", build(SOURCE)]
        table = self.stat("-e", "signals", "--by", "signal", *command)
        counts = {row["key"]["signal"]: row["count"] for row in table.rows}
        self.assertEqual(counts, {"SIGUSR1": 8, "SIGSEGV": 1})
        table = self.stat("-e", "signals", "-P", "noisy%call", "--within", "noisy", *command)
        self.assertEqual(table.row(event="signals")["count"], 5)
        script = 'event:"signals" { @[args.signal] = count(); }'
        self.assertIn("@[SIGUSR1]: 8\n", self.sonde("run", "-e", script, *command).stdout)
        self.assertEqual(
            self.stat("-e", "signals", "--", "true").counts(by="event"), {"signals": 0}
        )

    def test_a_timer_that_is_faster_than_a_stop_does_not_starve_the_program(self):
        command = [build("lifecycle/fast_timer.c"), "itimer", 5, 200_000, 0]
        self.assertGreater(self.stat("-e", "signals", "--", *command).row()["count"], 0)

    def test_attached_with_nothing_mapped(self):
        subject = self.start(
            "sh", "-c", "trap 'echo got' USR1; echo ready; while :; do read x; done"
        )
        self.assertEqual(subject.read_line(), "ready")
        maps = open(f"/proc/{subject.pid}/maps").read()
        bound = ["--", "sh", "-c", "echo armed; exec cat"]
        run = self.start_sonde(
            "trace", "--json", "-o", "out", "-e", "signals", "-p", subject.pid, *bound
        )
        self.assertEqual(run.read_line(), "armed")
        self.assertEqual(open(f"/proc/{subject.pid}/maps").read(), maps)
        os.kill(subject.pid, signal.SIGUSR1)
        self.assertEqual(subject.read_line(), "got")
        result = run.finish()
        (event,) = Trace((self.folder / "out").read_text(), result).events
        self.assertEqual(event["fields"]["sender"], os.getpid())
        os.kill(subject.pid, signal.SIGUSR1)
        self.assertEqual(subject.read_line(), "got")
