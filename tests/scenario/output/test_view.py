"""The page of `sonde view`, in a real browser."""

import os
import pty

from harness import Scenario, Toolchain, build, wait_until
from page import PageTest, bakery, line_of
from story import HOSTILE, record_story


class Page(PageTest):
    def test_flame_graph_zooms_by_mouse_and_by_key(self):
        self.view_story()
        self.assertEqual(
            self.tooltip(self.frame(0.5, 3)),
            "parse story Total 4.00 ms (20.0%) 4,000,000 ns"
            " Self 4.00 ms (20.0%) 4,000,000 ns Calls 20",
        )
        self.assertEqual(self.tooltip(self.frame(0.95, 3)), "")
        self.browser.click(self.frame(0.5, 3))
        self.assertIn("parse", self.tooltip(self.frame(0.95, 3)))
        self.browser.keys("Escape")
        self.assertEqual(self.tooltip(self.frame(0.95, 3)), "")

        self.browser.keys("ArrowDown", "ArrowDown", "ArrowDown", "Enter")
        self.assert_shows(".status", "reply story Total 8.00 ms (40.0%)")
        self.assertIn("reply", self.tooltip(self.frame(0.95, 3)))
        self.browser.keys("Escape")
        self.browser.wheel(self.frame(0.01, 3), -100, held="ctrl")
        self.assertIn("reply", self.tooltip(self.frame(0.6, 3)))

        self.browser.press_button("Inverted")
        path = [self.tooltip(self.frame(0.2, depth)).split()[0] for depth in (1, 2, 3)]
        self.assertEqual(path, ["reply", "handle", "serve"])

    def test_search_marks_and_adds_up(self):
        self.view_story()
        parse, reply = self.frame(0.55, 3), self.frame(0.35, 3)
        before = self.browser.colour(parse)
        self.browser.keys(*"/PARS")
        self.assert_shows(".summary", "4.00 ms found (20.0%)")
        self.assertNotIn(self.browser.colour(parse), (before, self.browser.colour(reply)))
        self.browser.keys("Escape", "/", *"/^(handle|reply)$/", "Enter")
        self.assert_shows(".summary", "16.0 ms found (80.0%)")
        self.browser.keys("3")
        self.assertEqual(self.names(), ["reply", "handle"])

    def test_timeline_shows_values_and_chooses_a_range(self):
        self.view_story()
        self.browser.press_button("Timeline")
        self.assertIn("write Duration 200 µs", self.tooltip(self.call(3.6 / 20, -1)))
        self.browser.click(self.call(3.5 / 20, 1))
        self.assert_shows(".status", "handle story Duration 800 µs At 3.000 ms")
        self.browser.keys("ArrowRight")
        self.assert_shows(".status", "id=4 path=")
        self.browser.keys("Enter")
        self.assert_shows(".chip", "800 µs from 4.000 ms")
        self.assert_shows(".summary", "800 µs shown")
        self.browser.keys("w")
        self.assert_shows(".summary", "533 µs shown")

        self.browser.keys("3")
        self.assertEqual(
            self.browser.texts("tbody tr")[:2],
            ["reply story 400 µs 400 µs 1 400 µs 400 µs 400 µs"]
            + ["parse story 200 µs 200 µs 1 200 µs 200 µs 200 µs"],
        )
        self.browser.keys("Escape", "2", *"/reply", "Enter", "n")
        self.assert_shows(".status", "reply story Duration 400 µs At 5.400 ms")

    def test_a_range_and_a_thread_narrow_every_view(self):
        self.view_story()
        self.browser.drag(*(self.browser.point(".overview", x, 40) for x in (0.25, 0.5)))
        self.assert_shows(".summary", "5.00 ms in all")
        self.browser.choose("Measure", "cpu-clock samples")
        self.assertEqual(self.browser.text(".summary"), "5 in all")
        self.browser.press_button("Source")
        self.assert_shows('[data-line="5"]', "5 5 *")
        self.assert_shows('[data-line="2"]', "Records a made-up server")
        self.browser.press_button("Flame graph")
        self.browser.choose("Thread", "server")
        self.assertEqual(self.browser.text(".summary"), "0 in all")

    def test_functions_sort_and_lead_to_their_neighbours(self):
        self.view_story()
        self.browser.keys("3")
        self.assertEqual(self.names()[0], "reply")
        self.browser.press_button("Total")
        self.assertEqual(self.names()[:3], ["serve", "handle", "reply"])
        self.browser.click(self.browser.point("td.name", text="handle"))
        self.assert_shows(".histogram", "524 µs – 1.05 ms 20")
        self.assertEqual(self.browser.texts(".callers button"), ["serve 20× 16.0 ms 100.0%"])
        self.assertEqual(self.browser.texts(".callees button")[0], "reply 20× 8.00 ms 50.0%")
        self.browser.press_button("parse")
        self.assertEqual(self.browser.text(".details h2"), "parse")
        self.browser.press_button("Slowest call")
        self.assert_shows(".status", "parse story Duration 200 µs")

    def test_hostile_names_stay_text(self):
        self.view_story()
        name = " ".join(HOSTILE.split())[:-1]
        self.assertIn(name, self.tooltip(self.frame(0.65, 3)))
        for view in "2345":
            self.browser.keys(view)
            self.assertEqual(self.browser.evaluate("document.images.length"), 0)
        self.browser.keys("3")
        self.assert_shows("td.name", name)
        self.assertNotIn(b"<img", (self.folder / "sonde.html").read_bytes())

    def test_dark_theme_reaches_the_canvas(self):
        self.view_story()
        light = self.browser.colour(self.frame(0.9, 1))
        self.browser.keys("t")
        self.assertEqual(
            self.browser.evaluate("getComputedStyle(document.body).colorScheme"), "dark"
        )
        self.assertLess(sum(self.browser.colour(self.frame(0.9, 1))), sum(light) - 50)

    def test_comparison(self):
        record_story(self, parse_us=100, output="old.data")
        record_story(self)
        self.view("--diff", "old.data")
        rows = self.browser.texts("tbody tr")
        self.assertCountEqual(
            rows[:2],
            ["parse story 2.00 ms 4.00 ms +2.00 ms +100.0% +2.00 ms ="]
            + ["handle story 4.00 ms 2.00 ms −2.00 ms −50.0% = ="],
        )
        self.assertEqual(self.browser.text(".banner"), "")
        self.browser.keys("1")
        self.assertRegex(self.tooltip(self.frame(0.5, 3)), r"Before 2.00 ms .* Change \+2.00 ms")
        red, _, blue = self.browser.colour(self.frame(0.58, 3))
        self.assertGreater(red, blue + 50)

    def test_a_comparison_has_one_scope_and_states_it(self):
        record_story(self)
        self.view("--diff", "sonde.data", "--time", "0.0041,0.0105")
        self.assertEqual({row["Change"] for row in self.table("Functions")}, {"0 ns"})
        self.view("--diff", "sonde.data")
        whole = self.table("Functions")
        self.open("functions&range=4100000,10500000&thread=100")
        self.assertEqual(self.table("Functions"), whole)
        self.assert_shows(".scope", "For the whole recording and all threads, not the range")

    def test_a_comparison_does_not_blame_one_of_two_overloads(self):
        for _ in "old", "new":
            self.record("-P", "pick%call", "--", build("output/nested.cc", flags=["-O0"]))
        self.view("--diff", "sonde.data.old")
        self.assertEqual(self.browser.texts("td.name"), ["pick nested.cc · nested"])

    def test_a_comparison_of_different_things_warns(self):
        self.record("-e", "heap", "--", bakery(), 1)
        self.record("-P", "bake%call", "--", bakery(), 1)
        self.view("--diff", "sonde.data.old")
        self.assert_shows(".banner.serious", "measure different things")

    def test_comparison_by_share_discounts_the_length_of_a_run(self):
        record_story(self, requests=10, output="old.data")
        record_story(self)
        self.view("--diff", "old.data", at="flame")
        self.assertGreater(len(set(self.browser.colour(self.frame(0.58, 3)))), 1)
        self.browser.press_button("By share")
        self.assertEqual(len(set(self.browser.colour(self.frame(0.58, 3)))), 1)

    def test_merging_keeps_totals_and_says_so(self):
        record_story(self, requests=20_000)
        self.assertIn("--time", self.view("--detail", 2000).stderr)
        self.assertLess((self.folder / "sonde.html").stat().st_size, 250_000)
        self.assertIn("4,000,000,000 ns Calls 20,000", self.tooltip(self.frame(0.5, 3)))
        self.browser.drag(*(self.browser.point(".overview", x, 40) for x in (0.25, 0.75)))
        self.assertRegex(self.tooltip(self.frame(0.5, 3)), r"^parse .* Self ~(1.9\d|2.0\d) s")
        self.browser.keys("2")
        self.assert_shows(".summary", "are merged")
        self.assertIn("Merged", self.tooltip(self.call(0.5, 1)))

        self.assertNotIn("merged", self.view("--detail", 2000, "--time", "7.0005,7.0105").stderr)
        self.browser.keys("2")
        self.assertIn("serve", self.tooltip(self.call(0.5, 0)))
        self.assertRegex(self.tooltip(self.call(0.5, 1)), "At 7.005000 s .* id=7005")

    def test_heap_of_a_real_program(self):
        self.view("-e", "heap", "--", build("output/shop.cc", Toolchain("gcc", ("-O0",))))
        self.assertEqual(self.browser.text('[aria-selected="true"]'), "Heap")
        self.assertIn("Live at", self.tooltip(self.browser.point(".heap", 0.5, 60)))
        self.browser.press_button("Unfreed blocks")
        self.browser.keys(*"/shop::leak")
        self.assert_shows(".summary", "· 15 found")

    def test_a_recording_with_no_events(self):
        self.view("-P", "shop::refund", "--", build("output/shop.cc"))
        self.assert_shows(".about", "Events 0")
        self.assertRegex(
            self.browser.text(".empty"), "^Nothing happened .* no event of: shop::refund"
        )

    def test_a_sampled_heap_is_shown_as_an_estimate(self):
        self.record("-e", "heap", "--heap-sample", 4096, "--", bakery(), 20)
        self.view()
        self.assert_notes_of_report(".banner")
        self.assertTrue(all(row["Bytes"].startswith("~") for row in self.table("Sites")))

    def test_a_filtered_heap_says_so(self):
        self.record("-e", "heap", "--filter", "size > 100", "--", bakery(), 2)
        self.view()
        self.assert_notes_of_report(".banner")

    def test_a_part_of_a_heap_says_so(self):
        self.record("-e", "heap", "--", bakery(), 20)
        part = "--time", f"{self.trace().events[50]['time'] / 1e9:.6f},"
        self.view(*part)
        self.assert_notes_of_report(".banner", *part)

    def test_a_double_free_is_shown_with_its_lines(self):
        self.record("-e", "heap", "--", build("output/free_twice.c", flags=["-O0"]), status=None)
        self.view()
        self.assert_notes_of_report(".banner")
        freed, allocated = (line_of(each, "output/free_twice.c") for each in ("again", "made"))
        self.assertRegex(
            self.browser.text(".errors"),
            rf"^Double free .* main free_twice.c:{freed} .* main free_twice.c:{allocated} ",
        )

    def assert_notes_of_report(self, selector, *options):
        notes = self.report(*options).summary["notes"]
        self.assertTrue(notes)
        for note in notes:
            self.assert_shows(selector, note["text"])


class Command(Scenario):
    def setUp(self):
        record_story(self)

    def test_the_browser_opens_only_from_a_terminal(self):
        browser, log = self.folder / "browser", self.folder / "opened"
        browser.write_text('#!/bin/sh\necho "$1" >> opened\n')
        browser.chmod(0o755)
        descriptors = pty.openpty()
        for descriptor in descriptors:
            self.addCleanup(os.close, descriptor)
        env = {"BROWSER": str(browser)}
        self.assertIn("open it in", self.sonde("view", "-o", "piped.html", env=env).stderr)
        self.assertIn("open it in", self.sonde("view", stdout=descriptors[1]).stderr)
        self.sonde("view", "--no-open", "-o", "unwanted.html", env=env, stdout=descriptors[1])
        self.sonde("view", env=env, stdout=descriptors[1])
        opened = wait_until(lambda: log.exists() and log.read_text(), "the browser starts")
        self.assertEqual(opened, f"{self.folder}/sonde.html\n")

    def test_source_can_be_left_out(self):
        self.assertIn("made-up server", self.sonde("view", "-o", "-").stdout)
        self.assertNotIn("made-up server", self.sonde("view", "-o", "-", "--no-source").stdout)
