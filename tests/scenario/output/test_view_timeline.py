"""The timeline of the page: its search, its times, and what it merges or cuts."""

import re

from harness import build
from page import PageTest, number
from story import record_story


class Timeline(PageTest):
    def search(self, text):
        self.browser.keys("/", *text, "Enter")
        return self.browser.text(".found")

    def test_search_counts_names_and_finds_values(self):
        self.view_story("timeline")
        self.assertEqual(self.search("reply"), "1 of 20 found")
        self.browser.keys("n", "n", "p")
        self.assertEqual(self.browser.text(".found"), "2 of 20 found")
        self.assertEqual(self.search("nothing"), "0 found")
        self.assertEqual(self.search("id = 1"), "1 of 1 found")
        self.assertIn("0 found · search for one name", self.search("id>1"))
        self.assertEqual(self.search("id=13"), "1 of 1 found")
        self.assert_shows(".status", "handle story Duration 800 µs At 13.000 ms")

    def test_lanes_have_labels(self):
        self.view_story("timeline")
        self.assertLessEqual({"syscalls", "calls", "samples", "events"}, self.written())

    def test_times_match_those_of_trace(self):
        self.view_story("timeline")
        line = next(line for line in self.sonde("trace").stdout.split("\n") if "id=12," in line)
        time = re.search(r"\d+\.\d{6}", line)[0]
        self.assertIn(f"In trace {time}", self.tooltip(self.call(12.5 / 20, 1)))
        self.search(time)
        self.browser.keys("Enter")
        self.browser.press_button("As in trace")
        self.assert_shows(".chip", f"from {time}")
        self.assertTrue(any(text.startswith(time[:8]) for text in self.written()))

    def test_a_call_that_a_range_cuts_is_marked(self):
        self.view_story("functions&range=4100000,4500000&function=handle")
        self.assert_shows(".details", "timed only in part: 1 began earlier, 1 unfinished")
        self.view("--time", "0.0041,0.0049", at="timeline")
        self.assertRegex(
            self.tooltip(self.call(0.5, 1)), r"^handle story At least 700 µs .*\(began earlier\)"
        )

    def test_merged_calls_keep_their_sum_and_the_slowest_stays_whole(self):
        program = build("commands/shop.c", flags=["-O0", "-pthread"])
        orders = ["order 20000", "nap 0", "order 7", "nap 30", "order 20000", "nap 0"]
        self.record("-P", "price%call item", "-P", "nap%call", "--", program, *orders)
        price = self.report().row(symbol="price")
        self.view("--detail", 100, at="functions&function=price")
        self.browser.press_button("Slowest call")
        self.assertEqual(
            self.browser.evaluate("document.querySelector('.status dl div').title"),
            f"{price['max_ns']:,} ns",
        )
        self.open("timeline")
        found = re.fullmatch(r"([\d,]+) found · ([\d,]+) more were merged", self.search("price"))
        self.assertEqual(sum(map(number, found.groups())), price["count"])
        self.assertIn("merged calls and events cannot be searched", self.search("item=1337"))

    def test_a_merged_span_gives_the_sum_of_its_members(self):
        record_story(self, requests=20_000)
        self.view("--detail", 2000, at="timeline")
        found = re.search(
            r"^handle story Merged ([\d,]+) calls In all .*? ([\d,]+ ns) Over",
            self.tooltip(self.call(0.5, 1)),
        )
        self.assertEqual(number(found[2]), number(found[1]) * 800_000)
        self.assertRegex(self.tooltip(self.call(0.5, 2)), "^Various calls Merged")

    def test_sleep_between_samples_is_a_gap(self):
        result = self.record("-e", "cpu-clock", "-F", 4000, "-g", "--", build("output/bursts.c"))
        self.view(at="timeline&search=crunch")
        drawn = 0
        for _ in range(number(self.browser.text(".found").split()[0])):
            self.browser.keys("n")
            drawn += number(self.browser.evaluate("document.querySelector('.status dl div').title"))
        # It sleeps for five times as long as it runs.
        self.assertLess(drawn, 2 * int(result.stdout))
        self.assertGreater(drawn, int(result.stdout) / 2)
