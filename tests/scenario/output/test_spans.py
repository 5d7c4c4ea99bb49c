"""Spans in the exports and on the page, where keyed ones overlap without nesting."""

from harness import Scenario, build, for_each
from page import PageTest
from readers import read_chrome, read_folded, read_perfetto

TICKET = "ticket=take_ticket%return key=$retval .. give_back key=$arg1"
TICKETS = 30


def record_tickets(test):
    program = build("spans/desk.c", flags=["-pthread"])
    test.record("--span", TICKET, "-P", "*_ticket%call", "--", program, "tickets", TICKETS)
    return {row["event"].removesuffix("%call"): row for row in test.report().rows}


class Exports(Scenario):
    @for_each({"chrome": read_chrome, "perfetto": read_perfetto})
    def test_a_timeline_has_the_counts_and_times_of_the_report(self, read):
        rows, slices = record_tickets(self), read(self)
        self.assertEqual(slices.counts, {name: row["count"] for name, row in rows.items()})
        self.assertEqual(slices.self_ns, {name: row["self_ns"] for name, row in rows.items()})
        keys = [*range(-20, -1), *range(TICKETS - 20), 5000, 5000]
        self.assertEqual([each["key"] for each in slices.arguments["ticket"]], keys)

    def test_a_profile_has_spans_beside_the_calls(self):
        rows = record_tickets(self)
        self.assertEqual(read_folded(self), {(name,): row["self_ns"] for name, row in rows.items()})


class Page(PageTest):
    def test_the_timeline_has_every_span_under_its_thread(self):
        record_tickets(self)
        self.view(at="timeline")
        written = self.written()
        self.assertLessEqual({"spans", "calls"}, written)
        self.assertFalse([text for text in written if "fiber" in text])
        self.browser.keys("/", *"key=5000", "Enter")
        self.assertEqual(self.browser.text(".found"), "1 of 2 found")
        self.assert_shows(".status", "ticket")
