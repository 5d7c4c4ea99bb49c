"""The clauses that sonde runs itself: for events and samples, live and over recordings."""

import re
from collections import Counter

from harness import PYTHON, build, for_each, wait_until
from harness.servers import start_postgres
from scripting import ORDERS, PRICED, PRINT_ORDER, Scripting, lines_of

SPAN = "--span", "sale=charge quantity .. paint colour"
SPIN = PYTHON, "-S", "-c", "import time\nwhile time.process_time() < 0.2: pass"


def entries(lines):
    """The counts that a script has printed, by what precedes each."""
    return {key: int(count) for key, count in (line.rsplit(": ", 1) for line in lines)}


class Live(Scripting):
    def test_the_heap_is_what_a_trace_shows(self):
        program = build(ORDERS)
        sizes = Counter()
        for event in self.trace("-e", "heap", "--", program).where(event="heap"):
            sizes[f"@[{event['fields']['op']}]"] += event["fields"].get("size", 0)
        lines = self.printed('event:"heap" { @[args.op] = sum(args.size); }', "--", program)
        self.assertEqual(entries(lines), sizes)
        self.assertGreater(sizes["@[malloc]"], 0)

    def test_each_rate_of_profile_has_its_own_samples(self):
        script = """profile:ms:1 { @fast[args.period] = count(); }
            profile:hz:100 { @slow[args.period] = count(); }"""
        counts = entries(self.script(script, "--", *SPIN)[0])
        self.assertEqual(set(counts), {"@fast[1000000]", "@slow[10000000]"})

    @for_each(
        {
            "terms": ("page-faults/period=1/u", {"page-faults"}),
            "renamed": ("page-faults/period=1,name=touches/u", {"touches"}),
            "list": ("page-faults:u,minor-faults:u", {"page-faults", "minor-faults"}),
            "group": ("{page-faults,minor-faults}:u", {"page-faults", "minor-faults"}),
        }
    )
    def test_counters_are_named_as_after_e(self, case):
        names, expected = case
        lines = self.printed(f'event:"{names}" {{ @[probe] = count(); }}', "--", build(ORDERS))
        self.assertEqual({re.split(r"[]:]", line)[1] for line in lines}, expected)

    @for_each(["sale", "probe_orders:sale"])
    def test_a_named_probe(self, name):
        program = build(ORDERS)
        self.sonde("probe", "-x", program, "--add", "sale=charge quantity")
        lines = self.printed(f'event:"{name}" {{ print(args.quantity); }}', "--", program)
        self.assertEqual(lines, ["2", "3", "4"])

    def test_a_span_has_the_fields_of_both_sides(self):
        script = """event:"sale" /duration > 0/ { print((args.quantity, colour, comm)); }
            at:"main" { @mains = count(); }"""
        expected = ["(2, RED, orders)", "(3, BLUE, orders)", "(4, RED, orders)", "@mains: 1"]
        self.assertEqual(self.printed(script, *SPAN, "--", build(ORDERS)), expected)

    def test_an_event_within_a_span_is_lent_its_fields(self):
        # The first printf() allocates the buffer of stdout.
        script = 'event:"heap" { print((args.op, args.quantity)); }'
        lines = self.printed(script, *SPAN, "--within", "sale", "--", build(ORDERS))
        self.assertEqual(lines, ["(malloc, 2)"])

    def test_intervals_tick_until_exit(self):
        script = "interval:ms:1 { @ticks++; print(@ticks * 2); if (@ticks == 3) { exit(); } }"
        self.assertEqual(self.printed(script), ["2", "4", "6", "@ticks: 3"])


class Recorded(Scripting):
    def test_a_line_gives_what_the_program_printed(self):
        probe = (
            f"orders.c:{PRICED} order->id order->item order->code quantity amount left total_items"
        )
        printed = self.record("-P", probe, "--", build(ORDERS)).stdout
        lines = self.printed(f'at:"orders.c:{PRICED}" {{ {PRINT_ORDER} }}', "-i", "sonde.data")
        self.assertEqual(lines, lines_of(printed))

    def test_a_script_for_bpftrace_gives_what_it_does_live(self):
        program = build("scripts/subject.c")
        script = f"""uprobe:{program}:number {{ @sizes = hist(arg0); @large = sum(arg0 > 1000); }}
            uprobe:{program}:word {{ @words[str(arg0)] = count(); @[ustack(2)] = count(); }}
            uretprobe:{program}:fibonacci {{ @results[func] = stats(retval); }}
            usdt:{program}:shop:request__done {{ @statuses[arg1] = count(); }}"""
        probes = (
            "number $arg1",
            "word $arg1:string",
            "fibonacci%call $retval",
            "sdt_shop:request__done $arg2",
        )
        self.record("-g", *(word for probe in probes for word in ("-P", probe)), "--", program)
        live = self.printed(script, "--", program)
        self.assertEqual(self.printed(script, "-i", "sonde.data"), live)
        self.assertIn("@words[apple]: 4", live)

    def test_times_are_those_of_the_recording(self):
        self.record("-P", "charge%call", "--", build(ORDERS))
        calls = [event["duration"] for event in self.trace().events if "duration" in event]
        script = """at:"charge" { @start = nsecs; }
            at:"charge%return" { print((nsecs - @start, duration)); delete(@start); }"""
        self.assertEqual(self.printed(script, "-i", "sonde.data"), [f"({d}, {d})" for d in calls])

    def test_a_part_of_a_recording(self):
        self.record("-P", "charge quantity", "--", build(ORDERS))
        second = self.trace().events[1]["time"]
        start = f"{second // 10**9}.{second % 10**9:09},"
        lines = self.printed(
            'at:"charge" { print(quantity); }', "-i", "sonde.data", "--time", start
        )
        self.assertEqual(lines, ["3", "4"])

    def test_a_span_is_made_afterwards(self):
        self.record("-P", "charge quantity", "-P", "paint colour", "--", build(ORDERS))
        script = 'event:"sale" /colour == RED/ { print(quantity); }'
        lines = self.printed(script, "-i", "sonde.data", "--span", "sale=charge .. paint")
        self.assertEqual(lines, ["2", "4"])

    def test_perf_data_has_the_samples_that_perf_shows(self):
        self.execute(
            "perf", "record", "-q", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "--", *SPIN
        )
        names = Counter(
            self.execute("perf", "script", "-i", "perf.data", "-F", "comm").stdout.split()
        )
        lines = self.printed("profile:hz:99 { @[comm] = count(); }", "-i", "perf.data")
        self.assertEqual(entries(lines), {f"@[{name}]": count for name, count in names.items()})
        self.assertTrue(names)

    def test_stacks_that_come_late_in_a_long_recording(self):
        self.record("-g", "-e", "heap", "--", PYTHON, "-c", "import asyncio, decimal, unittest")
        script = """event:"heap" { @[ustack(1)] = count(); @all = count(); }
            END { $n = 0; for ($each : @) { $n += $each.1; } print($n); clear(@); }"""
        plain = self.printed('event:"heap" { @all = count(); }', "-i", "sonde.data")
        self.assertEqual(self.printed(script, "-i", "sonde.data"), [plain[0].split()[1], *plain])

    def test_what_was_not_recorded_is_said(self):
        self.record("-P", "charge *order", "--", build(ORDERS))
        _, result = self.script('at:"paint" { print(1); }', "-i", "sonde.data")
        self.assertIn("the recording has no events for at:paint", result.stderr)
        for name in ("quantity", "order->prize"):
            _, result = self.script(
                f'at:"charge" {{ print({name}); }}', "-i", "sonde.data", status=1
            )
            self.assertIn(f"these events have no field {name}", result.stderr)


class Servers(Scripting):
    def test_redis_as_it_runs(self):
        server = self.start("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "")
        wait_until((self.folder / "socket").exists, "redis listens")
        script = "uprobe::setCommand, uprobe::getCommand { @[func] = count(); }"
        tracer = self.start_sonde("run", "-e", script, "-p", server.pid)
        self.assertEqual(tracer.read_line(), "Attaching 2 probes...")
        for command, count in ("set", 300), ("get", 500):
            self.execute("redis-benchmark", "-s", "socket", "-t", command, "-n", count, "-c", 1)
        self.execute("redis-cli", "-s", "socket", "shutdown")
        server.finish()
        expected = ["@[setCommand]: 300", "@[getCommand]: 500"]
        self.assertEqual(lines_of(tracer.finish().stdout), expected)

    def test_the_queries_of_postgresql_by_their_shape(self):
        server = start_postgres(self)
        script = """usdt::postgresql:query__start { @[shape(str(arg0))] = count(); }
            usdt::postgresql:query__done /str(arg0) == "select now()"/ { exit(); }"""
        tracer = self.start_sonde("run", "-e", script, "-p", server.process.pid, "--descendants")
        self.assertRegex(tracer.read_line(), "^Attaching")
        queries = [f"select {number}" for number in range(20)] + ["select now()"]
        self.execute("psql", *(f"--command={query}" for query in queries), env=server.env)
        self.assertEqual(
            lines_of(tracer.finish().stdout), ["@[select now()]: 1", "@[select ?]: 20"]
        )
