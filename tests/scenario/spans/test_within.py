"""--within: which events are inside a span or a call, and what they are lent."""

import json

from desk import JOB, TICKET, counts_by, desk, told
from harness import Scenario, for_each


class Within(Scenario):
    @for_each({"hits": "step", "calls": "step%call"})
    def test_only_what_is_inside_a_span_is_kept_with_its_fields(self, probe):
        options = "--span", JOB, "--within", "job", "--by", "kind", "--sum", "size"
        live = self.stat("-P", f"{probe} size", *options, *desk("jobs", 5000))
        self.record(
            "-P", f"{probe} size", "-P", "begin kind id", "-P", "end status", *desk("jobs", 5000)
        )
        for table in live, self.report(*options):
            self.assertEqual(counts_by(table, "kind", probe), told(live)["steps"])
            for row in table.where(event=probe):
                self.assertEqual(row["sum"]["size"], 10 * row["count"])
            self.assertIn("filtered", [note["kind"] for note in table.summary["notes"]])

    def test_a_call_lends_its_arguments_and_a_taken_name_gets_a_prefix(self):
        sources = "-P", "open_job%call id", "-P", "begin id=id+100", "-P", "step"
        self.record(*sources, "--within", "open_job", *desk("jobs", 3))
        fields = [event["fields"] for event in self.trace().where(kind="point")]
        self.assertCountEqual(fields, [{"id": 100 + id, "within.id": id} for id in range(3)] * 2)

    def test_a_call_goes_with_its_entry(self):
        trace = self.trace("-P", "*job%call", "--span", JOB, "--within", "job", *desk("jobs", 3))
        # `job` names the span and a function, and close_job is inside both.
        self.assertEqual(len(trace.calls()), 4 * 6)
        span = JOB.replace("job=", "work=")
        trace = self.trace("-P", "*job%call", "--span", span, "--within", "work", *desk("jobs", 3))
        calls = [call for call in trace.calls() if call.enter["event"] != "work"]
        self.assertEqual([call.symbol for call in calls], ["close_job"] * 6)
        self.assertTrue(all(call.exit["fields"]["kind"] for call in calls))

    def test_only_the_spans_that_a_condition_keeps_have_an_inside(self):
        span = f'{JOB} if duration < 0 || kind == "write"'
        table = self.stat("-P", "step", "--span", span, "--within", "job", *desk("jobs", 30))
        self.assertEqual(table.row(event="step")["count"], told(table)["steps"]["write"])

    def test_a_key_says_which_of_several_spans_and_without_one_none_is_guessed(self):
        sources = "-P", "serve_ticket key=ticket", "-P", "step", "--span", TICKET
        trace = self.trace(*sources, "--within", "ticket", *desk("tickets", 30))
        served = [event["fields"] for event in trace.where(event="serve_ticket")]
        tickets = [number for number in range(-20, 10) if number != -1]
        self.assertCountEqual(served, [{"key": key, "within.key": key} for key in tickets])
        self.assertEqual([event["fields"] for event in trace.where(event="step")], [{}])
        self.assertIn("1 event was inside several spans", trace.result.stderr)

    def test_a_block_that_is_freed_outside_is_no_leak(self):
        table = self.stat("-e", "heap", "--span", JOB, "--within", "job", *desk("blocks"))
        heap = [row for row in table.rows if "leaked_bytes" in row]
        self.assertCountEqual(
            [(r["bytes"], r["leaked_bytes"]) for r in heap], [(200, 0), (300, 300)]
        )
        self.assertEqual(table.of_type("heap_error"), [])

    def test_top_shows_the_same(self):
        options = "-P", "step", "--span", JOB, "--within", "job", "--by", "kind"
        printed = self.sonde("top", "--json", *options, *desk("jobs", 30)).stdout
        rows = [json.loads(line) for line in printed.splitlines() if '"event":"step"' in line]
        self.assertEqual(sum(row["count"] for row in rows if row["key"]["kind"] == "erase"), 60)
