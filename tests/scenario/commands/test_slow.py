"""sonde report --slow, against what the program is known to do and against its trace."""

from statistics import mean

from harness import Scenario, build

SERVE = ["-P", "serve%call *order items till", "-P", "weigh%call", "-P", "pack%call"]
REST = ["-P", "rest%call"]
ABOVE = ["--above", "140ms"]
REST_NS = 150_000_000


def named(slow, name):
    (part,) = [part for part in slow["parts"] if part["name"] == name]
    return part


class Slow(Scenario):
    def run_counter(self, *sources, words=()):
        self.record(*sources, "--", build("output/counter.c"), *words)

    def slow(self, *options):
        (slow,) = self.report("--slow", *options).of_type("slow")
        explained = sum(part.get("extra_ns", 0) for part in slow["parts"])
        self.assertAlmostEqual(
            explained + slow["unexplained_ns"] + slow["rest_ns"],
            slow["extra_ns"],
            delta=len(slow["parts"]) + 2,
        )
        return slow

    def test_figures_equal_those_of_the_trace(self):
        self.run_counter(*SERVE, *REST)
        calls = self.trace().calls()
        durations = sorted(c.exit["duration"] for c in calls if c.symbol == "serve")
        slow = self.slow("serve", "--all")
        self.assertEqual((slow["slow"]["count"], slow["usual"]["count"]), (3, 297))
        self.assertAlmostEqual(slow["slow"]["mean_ns"], mean(durations[-3:]), delta=1)
        self.assertAlmostEqual(slow["usual"]["mean_ns"], mean(durations[:-3]), delta=1)
        self.assertEqual([c["duration"] for c in slow["slowest"]], durations[:-4:-1])

        rests = mean(c.exit["duration"] for c in calls if c.symbol == "rest")
        self.assertEqual(slow["parts"][0]["name"], "rest")
        self.assertAlmostEqual(slow["parts"][0]["extra_ns"], rests, delta=1)
        self.assertGreater(named(slow, "pack")["slow"]["total_ns"], rests)
        weigh = named(slow, "weigh")
        self.assertEqual((weigh["slow"]["count"], weigh["usual"]["count"]), (40, 2))
        self.assertEqual(
            weigh["slow"]["total_ns"], weigh["slow"]["self_ns"], "recursion counts once"
        )

        for line in durations[150], durations[-2]:
            above = self.slow("serve", "--above", line)["slow"]["count"]
            self.assertEqual(above, sum(duration > line for duration in durations))

    def test_arguments_that_matter_and_no_others(self):
        self.run_counter(*SERVE)
        slow = self.slow("serve", *ABOVE)
        self.assertEqual(
            [(v["field"], v["value"], v["slow"], v["usual"]) for v in slow["values"]],
            [("*order.size", "<large>\x1b", 3, 0)],
        )
        self.assertEqual(
            [(n["field"], n["slow"], n["usual"]["mean"]) for n in slow["numbers"]],
            [("items", {"min": 39, "mean": 40, "max": 41}, 2)],
        )
        text = self.sonde("report", "--slow", "serve", *ABOVE).stdout
        self.assertRegex(text, r'3 of 3 +0 of 297 +\*order.size = "<large>')
        self.assertNotIn("\x1b", text)
        self.assertIn("With only 3 slow calls", text)

    def test_the_caller_is_compared_too(self):
        self.run_counter(
            "-P", "libc!clock_nanosleep%call", *REST, "-P", "main%call", words=["naps"]
        )
        (caller,) = self.slow("clock_nanosleep", *ABOVE)["values"]
        self.assertEqual(
            (caller["field"], caller["value"], caller["slow"], caller["usual"]),
            ("[caller]", "rest", 3, 0),
        )

    def test_waits_and_allocations(self):
        self.run_counter(*SERVE, *REST, "--off-cpu", "-e", "heap")
        slow = self.slow("serve", *ABOVE)
        self.assertRegex(slow["parts"][0]["name"], "^off CPU in rest")
        self.assertGreater(slow["parts"][0]["slow"]["self_ns"], 0.9 * REST_NS)
        heap = named(slow, "malloc in pack")
        self.assertEqual((heap["slow"]["bytes"], heap["usual"]["bytes"]), (4000, 200))

    def test_what_is_acquired_has_the_site_of_the_program_and_its_own_unit(self):
        sources = "-P", "serve%call", "-e", "heap,fds,mmap"
        self.record(*sources, "--", build("output/hoarder.cc"))
        slow = self.slow("serve", "--above", "140ms", "--all")
        self.assertEqual(named(slow, "operator new in hoard")["kind"], "allocation")
        self.assertGreaterEqual(named(slow, "mmap in hoard")["slow"]["bytes"], 1 << 20)
        opened = named(slow, "openat in hoard")
        self.assertEqual((opened["kind"], "bytes" in opened["slow"]), ("event", False))

    def test_system_calls(self):
        self.run_counter(*SERVE, *REST, "-e", "syscalls")
        slow = self.slow("serve", *ABOVE)
        first = slow["parts"][0]
        self.assertEqual((first["kind"], first["name"]), ("system_call", "clock_nanosleep"))
        self.assertEqual((first["slow"]["count"], first["usual"]["count"]), (1, 0))
        self.assertGreater(first["extra_ns"], 0.9 * REST_NS)

    def test_wall_samples_see_into_time_that_no_probe_does(self):
        self.run_counter(*SERVE, "-e", "wall", words=["inside"])
        samples = [p for p in self.slow("serve", *ABOVE)["parts"] if p["kind"] == "sample"]
        self.assertEqual(samples[0]["name"], "wall in clock_nanosleep")
        self.assertGreater(samples[0]["slow"]["total_ns"], samples[0]["usual"]["total_ns"])

    def test_a_wait_for_a_lock(self):
        self.run_counter(*SERVE, *REST, "-e", "locks", words=["lock"])
        first = self.slow("serve", *ABOVE)["parts"][0]
        self.assertEqual((first["kind"], first["name"]), ("lock", "waiting for store"))
        self.assertGreater(first["extra_ns"], REST_NS)

    def test_time_that_nothing_explains_is_said(self):
        self.run_counter(*SERVE, *REST, words=["inside"])
        slow = self.slow("serve", *ABOVE)
        self.assertGreater(slow["unexplained_ns"], 0.9 * REST_NS)
        self.assertIn("No call or wait that was recorded explains", slow["notes"][0]["text"])

    def test_spans_that_cross_calls(self):
        self.run_counter(*SERVE, *REST, "-P", "opened id", "-P", "closed id")
        slow = self.slow("order", "--span", "order=opened .. closed", *ABOVE)
        self.assertEqual((slow["slow"]["count"], slow["parts"][0]["name"]), (3, "rest"))
        self.assertEqual({call["fields"]["id"] for call in slow["slowest"]}, {50, 150, 250})

        self.run_counter(*REST, "--span", "half=pack .. closed", *SERVE)
        slow = self.slow("half", "--all", *ABOVE)
        self.assertEqual(slow["parts"][0]["name"], "rest")
        self.assertNotIn("serve", [part["name"] for part in slow["parts"]], "it began earlier")

    def test_cut_calls_are_left_out_and_counted(self):
        self.run_counter(*SERVE, *REST)
        first_rest = next(c for c in self.trace().calls() if c.symbol == "rest")
        start = (first_rest.enter["time"] + 1_000_000) / 1e9
        slow = self.slow("serve", "--time", f"{start:.6f},", *ABOVE)
        self.assertEqual((slow["slow"]["count"], slow["usual"]["count"]), (2, 248))
        self.assertIn("Left out: 1 call that began earlier", slow["notes"][-1]["text"])

    def test_when_there_is_nothing_to_compare(self):
        self.run_counter(*SERVE, "-P", "main%call", "-P", "opened")
        for options, message in [
            (["serve", "--above", "1h"], "None is above"),
            (["serve", "--above", "1"], "All are above"),
            (["main"], "None stands out"),
        ]:
            self.assertIn(message, self.sonde("report", "--slow", *options).stdout)
        for options, message in [
            (["--slow", "serv"], "Did you mean: serve"),
            (["--slow", "opened"], "no span or %call named 'opened'"),
            (["--above", "1ms"], "needs --slow"),
            (["--slow", "serve", "--tree"], "a report of its own"),
        ]:
            self.assertIn(message, self.sonde("report", *options, status=1).stderr)
