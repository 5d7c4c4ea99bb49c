"""--span: which END closes which START, live and over recordings."""

from desk import JOB, TICKET, counts_by, desk, told
from harness import Scenario, for_each


def loose_ends(output):
    (counts,) = output.summary["spans"]
    return {key: count for key, count in counts.items() if key != "event" and count}


class InOneThread(Scenario):
    def test_a_span_has_the_fields_of_both_sides_and_the_row_of_a_call(self):
        table = self.stat(
            "--span", JOB, "-P", "step%call", "--by", "kind,status", *desk("jobs", 50)
        )
        self.assertEqual(counts_by(table, "kind", "job"), told(table)["jobs"])
        self.assertEqual(counts_by(table, "status", "job")[-1], told(table)["failed"])
        self.assertEqual({row["event"] for row in table.rows}, {"job", "step%call"})
        self.assertEqual(table.where(event="job")[0].keys(), table.row(symbol="step").keys())
        self.assertEqual(loose_ends(table), {})

    @for_each({"with_nothing_to_read": "job=begin .. end", "with_values": JOB})
    def test_what_threads_add_up_is_counted_and_timed_once(self, span):
        options = "--span", span, "-I", 1, "--hist", "duration", "--sum", "duration"
        table = self.stat(*options, *desk("jobs", 300_000))
        jobs = sum(told(table)["jobs"].values())
        self.assertEqual(sum(row["count"] for row in table.rows), jobs)
        timed = [row for row in table.rows if "hist" in row]
        self.assertEqual(sum(bar["count"] for row in timed for bar in row["hist"]), jobs)
        for row in timed:
            self.assertEqual(row["total_ns"], row["sum"]["duration"])
        self.assertEqual(loose_ends(table), {})

    def test_crossing_spans_change_nothing_in_the_rows_of_calls(self):
        self.record("-P", "*job%call", "-P", "begin kind id", "-P", "end status", *desk("jobs", 50))
        plain, crossed = self.report(), self.report("--span", JOB)
        calls = [row for row in plain.rows if "self_ns" in row]
        self.assertEqual(len(calls), 3)
        self.assertCountEqual([row for row in crossed.rows if row["event"] != "job"], calls)
        parents = {
            (call.enter["event"], call.parent and call.parent.symbol)
            for call in self.trace("--span", JOB).calls()
        }
        self.assertEqual(
            parents,
            {
                ("job", None),
                ("job%call", None),
                ("open_job%call", "job"),
                ("close_job%call", "job"),
            },
        )

    def test_spans_nest_and_recurse_as_calls_do(self):
        self.record("-P", "descend%call", *desk("nested", 1))
        table = self.report("--span", "down=descend .. descend%return")
        call, span = table.row(event="descend%call"), table.row(event="down")
        self.assertEqual(call["count"], 5)
        self.assertEqual({**span, "event": call["event"]}, call)

    def test_what_does_not_pair_up_is_counted_and_shown(self):
        run = "--span", JOB, *desk("nested", 3000)
        table = self.stat("--strict", *run)
        done, row = told(table), table.row(event="job")
        self.assertEqual((row["count"], row["unfinished"]), (done["ended"] + 1, 1))
        self.assertEqual(loose_ends(table), {"unmatched_ends": done["strays"], "unfinished": 1})
        said = f"job: {done['strays']} unmatched ends; 1 start never ended"
        self.assertIn(said, self.sonde("stat", *run).stderr)
        self.assertIn(said, self.sonde("trace", *run).stderr)
        self.record(*run)
        self.assertIn(said, self.sonde("report").stdout)
        twice = f"{2 * done['strays']} unmatched ends; 2 starts never ended"
        self.assertIn(twice, self.sonde("stat", "-r", 2, *run).stderr)

    def test_a_call_tree_has_a_span_under_its_own_name(self):
        tree = self.sonde(
            "stat", "--span", "work=begin .. end", "--tree", "-o", "-", *desk("jobs", 3)
        )
        self.assertRegex(tree.stdout, r"(?m) 6  work$")

    def test_one_place_can_end_a_span_and_begin_the_next(self):
        table = self.stat("--span", "lap=job id .. job id", "--by", "id,end.id", *desk("jobs", 4))
        laps = {(row["key"]["id"], row["key"].get("end.id")): row["count"] for row in table.rows}
        self.assertEqual(laps, {(0, 1): 2, (1, 2): 2, (2, 3): 2, (3, None): 2})

    def test_a_named_probe_can_be_a_side(self):
        run = desk("jobs", 30)
        self.sonde("probe", "-x", run[1], "-P", "opening=begin kind id")
        table = self.stat("--span", 'opening k=kind if kind != "read" .. end', "--by", "k", *run)
        jobs = told(table)["jobs"]
        self.assertEqual(loose_ends(table), {"unmatched_ends": jobs.pop("read")})
        self.assertEqual(counts_by(table, "k", "opening"), jobs)

    @for_each({"in_a_thread": "begin kind .. end", "keyed": "begin kind key=id .. end key=id"})
    def test_a_span_ends_with_its_thread_or_program_and_stays_out_of_a_fork(self, span):
        trace = self.trace("--span", span, *desk("lives"))
        calls = {call.enter["fields"]["kind"]: call for call in trace.calls()}
        unfinished = {kind for kind, call in calls.items() if call.exit.get("unfinished")}
        self.assertEqual(unfinished, {"thread", "exec"})
        self.assertEqual(loose_ends(trace), {"unmatched_ends": 2, "unfinished": 2})
        outlives_thread = calls["thread"].exit["time"] > calls["exec"].enter["time"]
        self.assertEqual(outlives_thread, "key" in span)

    @for_each({"in_a_thread": "begin .. end", "keyed": "begin key=id .. end key=id"})
    def test_starts_that_never_end_are_given_up_loudly(self, span):
        table = self.stat("--strict", "--span", span, *desk("flood", 140_000), status=125)
        row = table.row(event="begin")
        self.assertEqual((row["count"], row["unfinished"]), (140_000, 139_999))
        self.assertIn("too many spans were open", table.result.stderr)


class Keyed(Scenario):
    def assert_tickets(self, table, done):
        row = table.row(event="ticket")
        self.assertEqual(row["count"] - row["unfinished"], done.pop("ended"))
        self.assertEqual(loose_ends(table), done)

    @for_each(
        {
            "without_debug_information": (TICKET, ["-g0"]),
            "with_it": (TICKET, []),
            "of_two_widths": (TICKET.replace("$retval", "$retval:u32") + ":s32", []),
        }
    )
    def test_keys_pair_across_threads_in_any_order(self, case):
        table = self.stat("--span", case[0], *desk("tickets", 100, case[1]))
        self.assert_tickets(table, told(table))

    def test_a_key_that_cannot_be_read_is_warned_of(self):
        span = "begin key=*(int*)0 .. end key=id"
        table = self.stat("--strict", "--span", span, *desk("jobs", 3), status=125)
        self.assertIn("the key of begin was unavailable in 6 events", table.result.stderr)
        self.assertEqual(loose_ends(table), {"unmatched_ends": 6})

    def test_a_null_pointer_is_a_failure_and_begins_no_span(self):
        span = "file=libc!fopen%return key=$retval:x64 path=$arg1:string .. libc!fclose key=$arg1"
        (self.folder / "there").touch()
        table = self.stat(
            "--span", span, "--by", "path", "sed", "-n", "p", "missing", "there", status=2
        )
        paths = counts_by(table, "path", "file")
        self.assertEqual((paths["there"], paths["missing"]), (1, 0))
        self.assertGreaterEqual(loose_ends(table)["failed_starts"], 1)

    def test_each_span_of_a_recording_runs_from_its_start_to_its_end(self):
        start, end = TICKET.split(" .. ")
        events = self.trace("-P", start, "-P", end, *desk("tickets", 100))
        self.record("-P", start, "-P", end, *desk("tickets", 100))
        for span in TICKET, "ticket .. give_back":
            self.assert_tickets(self.report("--span", span), told(events))
        times = {(e["event"], e["fields"]["key"]): e["time"] for e in self.trace().events}
        spans = [c for c in self.trace("--span", TICKET).calls() if "unfinished" not in c.exit]
        self.assertEqual(len(spans), 100)
        for span in spans:
            key = span.exit["fields"]["key"]
            self.assertEqual(span.enter["time"], times["ticket", key])
            self.assertEqual(span.exit["duration"], times["give_back", key] - span.enter["time"])


class Conditions(Scenario):
    def test_a_condition_on_the_duration_chooses_spans(self):
        self.record("-P", "begin kind id", "-P", "end status", *desk("jobs", 200))
        exits = self.trace("--span", JOB).where(kind="exit")
        limit = sorted(event["duration"] for event in exits)[len(exits) // 2]
        chosen = self.trace("--span", f'{JOB} if duration > {limit}ns || kind == "erase"')
        self.assertEqual(
            [call.exit["time"] for call in sorted(chosen.calls(), key=lambda c: c.exit["time"])],
            [e["time"] for e in exits if e["duration"] > limit or e["fields"]["kind"] == "erase"],
        )
        self.assertEqual(loose_ends(chosen), {})

    def test_the_same_works_live(self):
        table = self.stat("--span", f"{JOB} if duration > 1000s || status < 0", *desk("jobs", 50))
        self.assertEqual(table.counts("event"), {"job": told(table)["failed"]})

    def test_with_the_duration_all_of_a_condition_chooses_spans(self):
        table = self.stat("--span", f"{JOB} if duration >= 0 && status < 0", *desk("jobs", 50))
        self.assertEqual(table.counts("event"), {"job": told(table)["failed"]})
        self.assertEqual(loose_ends(table), {})

    def test_it_names_the_fields_as_the_span_does(self):
        span = "lap=job id .. job id if duration >= 0 && id == 1 && end.id == 2"
        table = self.stat("--span", span, "--by", "id", *desk("jobs", 4))
        self.assertEqual(counts_by(table, "id", "lap"), {1: 2})

    def test_without_the_duration_a_condition_chooses_ends(self):
        table = self.stat("--span", f"{JOB} if id % 5 != 0", *desk("jobs", 50))
        self.assertEqual(loose_ends(table), {"unfinished": told(table)["failed"]})

    def test_a_span_can_ask_the_flight_recorder_for_a_snapshot(self):
        trigger = "begin id .. end if duration >= 0 && id == 50000"
        self.record(
            "--flight", "64K", "--snapshot-on", trigger, "-P", "step", *desk("jobs", 150_000)
        )
        self.assertEqual(
            self.trace().where(event="snapshot", kind="exit")[0]["fields"], {"id": 50000}
        )


class Recordings(Scenario):
    def test_recorded_spans_need_no_option_and_do_not_mind_it(self):
        self.record("--span", JOB, *desk("jobs", 30))
        self.assertEqual(self.report().counts("event"), {"job": 60})
        self.assertEqual(self.report("--span", JOB).rows, self.report().rows)
        self.assertEqual(self.report("--all").rows, self.report().rows)

    def test_they_are_not_made_again_of_sides_that_were_recorded_too(self):
        self.record("--span", JOB, "-P", "begin kind id", "-P", "end status", *desk("jobs", 30))
        self.assertEqual(
            self.report("--span", JOB).counts("event"), {"job": 60, "begin": 60, "end": 60}
        )
        other = self.report("--span", "other=begin .. end")
        self.assertEqual(other.counts("event"), {"job": 60, "other": 60})

    def test_the_sides_of_recorded_spans_are_gone(self):
        self.record("--span", JOB, "-P", "step", *desk("jobs", 3))
        said = self.sonde("report", "--span", "step .. end", status=1).stderr
        self.assertIn("It has: step.", said)
        self.assertIn("record the sides with -P", said)

    def test_a_range_cuts_a_span_that_began_before_it(self):
        self.record(
            "-P", "take_ticket%return $retval", "-P", "give_back $arg1", *desk("tickets", 30)
        )
        times = [event["time"] for event in self.trace().where(event="give_back")]
        between = f"{times[9] / 1e9:.9f},{times[19] / 1e9:.9f}"
        table = self.report("--span", TICKET, "--time", between)
        row = table.row(event="ticket")
        self.assertEqual((row["count"], row["began_earlier"], row["unfinished"]), (20, 20, 9))
        self.assertEqual(loose_ends(table), {})

    def test_diff_makes_the_spans_of_both(self):
        for amount in 10, 25:
            self.record("-P", "begin kind id", "-P", "end status", *desk("jobs", amount))
        (change,) = [line for line in self.json("diff", "--span", JOB) if line["type"] == "change"]
        self.assertEqual((change["event"], change["delta"]["count"]), ("job", 30))


class Mistakes(Scenario):
    def test_in_a_run(self):
        for options, message in [
            (["--span", "begin..end"], "with a space on each side"),
            (["--span", "begin .. end .. step"], "is not a span"),
            (["--span", "job%call .. end"], "is one moment"),
            (["--span", "begin .. ned"], "ned"),
            (["--span", "begin .. end if duration > size"], "none is called size"),
            (["--span", "begin .. end if duration > 1 && status"], "none is called status"),
            (["-P", "step", "--within", "job"], "-P 'job%call'"),
        ]:
            result = self.sonde("stat", *options, *desk("jobs", 1), status=125)
            self.assertIn(message, result.stderr)
            self.assertEqual(result.stdout, "")

    def test_over_a_recording(self):
        self.record("-P", "begin kind", "-P", "end", *desk("jobs", 1))
        for options, message in [
            (["--span", "begin .. step"], "It has: begin, end."),
            (["--span", "begin key=id .. end"], "Its fields are: kind."),
            (["--span", "begin if id > 3 .. end"], "none is called id"),
            (["--by", "shape(comm)"], "shape() takes an argument"),
            (["--within", "begin"], "no span or %call named 'begin'"),
        ]:
            self.assertIn(message, self.sonde("report", *options, status=1).stderr)


class Shapes(Scenario):
    QUERY = "query=sdt_desk:query__start q=$arg1:string .. sdt_desk:query__done"

    def test_texts_are_grouped_without_their_literals(self):
        table = self.stat("--span", self.QUERY, "--by", "shape(q)", *desk("queries", 20_000))
        self.assertEqual(counts_by(table, "shape(q)", "query"), told(table))

    def test_it_is_suggested_and_works_on_a_recording(self):
        self.record("--span", self.QUERY, *desk("queries", 400))
        self.assertIn("400 values of q are 2", self.sonde("report", "--by", "q").stdout)
        self.assertNotIn("try --by", self.sonde("report", "--by", "shape(q)").stdout)
        self.assertEqual([row["count"] for row in self.report("--by", "shape(q)").rows], [300, 100])
