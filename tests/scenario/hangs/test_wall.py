"""`-e wall`, and `--off-cpu` without privileges, against a program that times itself."""

import re
from collections import Counter

from harness import GCC, PYTHON, Scenario, Toolchain, build, for_each, scaled

UNOPTIMISED = Toolchain("gcc", ("-O0",))
TURNS = 12
STATUS = 7


def shift(toolchain=GCC):
    return build("hangs/shift.c", toolchain, ["-pthread"])


def symbols(event):
    return [frame["symbol"] for frame in event.get("stack", [])]


def own_times(result):
    return {name: int(ns) for name, ns in re.findall(r"(?m)^(compute|nap) (\d+)$", result.stdout)}


def time_by_function(events):
    totals = Counter()
    for event in events:
        for symbol in set(symbols(event)):
            totals[symbol] += event["period"]
    return totals


class Wall(Scenario):
    def assert_samples_are_right(self, samples):
        self.assertEqual([s for s in samples if "[truncated]" in symbols(s)], [])
        for function, state in ("compute", "running"), ("nap", "blocked"):
            states = Counter(s["fields"]["state"] for s in samples if function in symbols(s))
            self.assertEqual(states.most_common(1)[0][0], state)
        listening = [s for s in samples if "listen_for_ever" in symbols(s)]
        self.assertEqual(listening[-1]["fields"], {"state": "blocked", "syscall": "pause"})

    @for_each([GCC, UNOPTIMISED])
    def test_times_agree_with_the_program(self, toolchain):
        arguments = "-e", "wall", "-F", 500, "--", shift(toolchain), TURNS
        own = own_times(self.record(*arguments, status=STATUS))
        samples = self.trace().events
        self.assert_samples_are_right(samples)
        found, total = time_by_function(samples), sum(own.values())
        # A sampler that is kept from its CPU sees less often, so only the sums are close.
        self.assertAlmostEqual((found["compute"] + found["nap"]) / total, 1, delta=0.25)
        self.assertAlmostEqual(found["listen_for_ever"] / total, 1, delta=0.25)
        self.assertAlmostEqual(found["nap"] / total, own["nap"] / total, delta=0.25)

    @for_each(
        {
            "alone": (),
            "beside calls with values": ("-P", "step%call state if state == 1", "-g"),
            "beside the kernel's samples": ("-e", "cpu-clock"),
            "beside system calls, locks and signals": ("-e", "syscalls,locks,signals"),
        }
    )
    def test_attached(self, others):
        program = self.start(shift())
        program.read_line()
        self.record("-e", "wall", "-F", 300, *others, "-p", program.pid, "--duration", 0.6)
        self.assert_samples_are_right(self.trace().where(event="wall"))
        program.finish(STATUS)

    def test_launched_beside_probes_whose_counts_stay_exact(self):
        probes = "-P", "nap%call", "-P", "step%call state if state == 1"
        self.record("-e", "wall", "-F", 1000, *probes, "--", shift(), TURNS, status=STATUS)
        trace = self.trace()
        self.assertEqual(Counter(call.symbol for call in trace.calls())["nap"], TURNS)
        first, last = trace.calls()[0].enter["time"], trace.calls()[-1].enter["time"]
        samples = [s for s in trace.where(event="wall") if first < s["time"] < last]
        self.assert_samples_are_right(samples)
        self.assertIn("step", time_by_function(samples))

    def test_a_blocked_thread_is_never_woken(self):
        program = self.start("sh", "-c", "echo; exec sleep 1000")
        program.read_line()
        status = f"/proc/{program.pid}/status"
        count = f"sleep 0.2; grep ctxt {status} >a; sleep 0.3; grep ctxt {status} >b; cmp a b"
        self.record("-e", "wall", "-p", program.pid, "--", "sh", "-c", count)
        self.assertEqual(self.trace().events[-1]["fields"]["syscall"], "clock_nanosleep")

    @for_each({"alone": (), "beside probes": ("-P", "work%call")})
    def test_calls_are_neither_broken_nor_shortened(self, others):
        program = self.start(build("hangs/touchy.c", GCC, ["-pthread"]))
        program.read_line()
        options = "-F", 3000, *others, "--duration", scaled(0.7, 60)
        self.record("-e", "wall", *options, "-p", program.pid)
        self.assertEqual(program.finish().stdout, "ok\n")

    def test_children_and_execs_are_followed(self):
        script = f"sleep 0.2; exec {shift()} 4"
        self.record("-e", "wall", "--", "sh", "-c", script, status=STATUS)
        seen = {(s["comm"], s["fields"].get("syscall")) for s in self.trace().events}
        self.assertLessEqual({("sh", "wait4"), ("sleep", "clock_nanosleep")}, seen)
        self.assertIn("nap", time_by_function(self.trace().events))
        self.record("-e", "wall", "--no-inherit", "--", "sh", "-c", script, status=STATUS)
        self.assertNotIn("sleep", self.trace().counts("comm"))

    def test_threads_that_exec_and_exit_all_the_time(self):
        script = (
            "import os, sys, threading\n"
            "def spin():\n    while True: os.stat('/')\n"
            "def again():\n"
            "    left = int(sys.argv[1])\n"
            "    left or os._exit(5)\n"
            "    os.execv(sys.executable, [sys.executable, '-S', 'again.py', str(left - 1)])\n"
            "for run in spin, spin, again: threading.Thread(target=run).start()\n"
        )
        (self.folder / "again.py").write_text(script)
        command = PYTHON, "-S", "again.py", scaled(10, 2000)
        self.stat("-e", "wall", "-F", 5000, "--", *command, status=5)

    def test_every_command_takes_it(self):
        command = "--", shift(), 4
        table = self.stat("-e", "wall", "--by", "state", *command, status=STATUS)
        self.assertIn("blocked", str(table.rows))
        script = 'event:"wall" { @[args.state] = count(); }'
        printed = self.sonde("run", "-e", script, *command, status=None).stdout
        self.assertRegex(printed, r"@\[blocked\]: \d+")
        for path in "old.data", "sonde.data":
            self.record("-e", "wall", "-o", path, *command, status=STATUS)
        self.assertIn("listen_for_ever", self.sonde("report", "--tree").stdout)
        self.assertIn("wall", self.sonde("diff", "old.data", "sonde.data").stdout)
        self.assertIn(";main;nap;", self.sonde("export", "--format", "folded").stdout)
        for name in "perfetto", "pprof":
            self.assertTrue(self.sonde("export", "--format", name, "-o", "-").raw_stdout)
        self.sonde("view", "-o", "page.html")

    def test_the_whole_system_is_refused(self):
        result = self.sonde("stat", "-e", "wall", "-G", "none", status=1)
        self.assertIn("wall cannot be sampled", result.stderr)


class OffCpu(Scenario):
    def waits_in(self, function):
        return [wait for wait in self.report().of_type("off_cpu") if function in symbols(wait)]

    @for_each([GCC, UNOPTIMISED])
    def test_waits_have_stacks(self, toolchain):
        own = own_times(self.record("--off-cpu", "--", shift(toolchain), TURNS, status=STATUS))
        naps = self.waits_in("nap")
        self.assertTrue(all("main" in symbols(wait) for wait in naps))
        self.assertIn(sum(wait["count"] for wait in naps), range(TURNS // 2, TURNS + 1))
        self.assertLessEqual(sum(wait["total_ns"] for wait in naps), own["nap"])
        self.assertEqual(self.waits_in("compute"), [])
        self.assertTrue(self.waits_in("listen_for_ever"))

    def test_a_thread_that_is_blocked_all_along(self):
        program = self.start(shift(UNOPTIMISED))
        program.read_line()
        self.record("--off-cpu", "-p", program.pid, "--duration", 0.3)
        (wait,) = self.waits_in("listen_for_ever")
        self.assertNotIn("[truncated]", symbols(wait))
        self.assertGreater(wait["total_ns"], 0.25e9)

    def test_callers_that_are_inferred_are_said_to_be(self):
        program = self.start(build("hangs/rooms.c", GCC, ["-pthread"]))
        while program.read_line() != "ready":
            pass
        self.record("--off-cpu", "-p", program.pid, "--duration", 0.3)
        self.assertIn("alloca, whose callers are inferred", str(self.report().summary["warnings"]))
        self.assertIn("wait_with_room", symbols(self.waits_in("by_name")[-1]))
