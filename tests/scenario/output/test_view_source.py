"""The way from a figure of the page to its line, and the Source view."""

import os
import re
import shutil
from collections import Counter

from harness import PROGRAMS, build
from page import PageTest, bakery, line_of, number


class Source(PageTest):
    def current(self):
        return self.browser.evaluate(
            "Number(document.querySelector('.line[aria-current]').dataset.line)"
        )

    def weight(self, line):
        return self.browser.evaluate(f"document.querySelector('[data-line=\"{line}\"] span').title")

    def compile(self, source, *flags):
        self.execute("gcc", "-g", "-O0", "-pthread", *flags, source, "-o", "program")

    def own_bakery(self):
        shutil.copyfile(PROGRAMS / "output/bakery.c", self.folder / "bakery.c")
        self.compile("bakery.c")

    def test_a_leak_leads_to_its_line(self):
        self.view("-e", "heap", "--", bakery(), 10)
        self.browser.press_button("Unfreed bytes")
        spilt = line_of("spilt")
        site = next(row for row in self.table("Sites") if "spill" in row["Site"])
        # Three bakers spill 13 bytes in two of their ten rounds.
        self.assertEqual(
            site, {"Site": f"bakery.c:{spilt} spill", "Bytes": "78 bytes", "Blocks": "6"}
        )
        self.browser.press_button(f"bakery.c:{spilt}")
        self.assertEqual((self.current(), self.weight(spilt)), (spilt, "78 bytes"))
        self.browser.choose("Measure", "Bytes allocated")
        loaves = 3 * sum(1000 + 37 * order for order in range(10))
        self.assertEqual(number(self.weight(line_of("shaped"))), loaves)
        self.browser.choose("Measure", "Bytes at the peak")
        self.assertGreaterEqual(number(self.weight(line_of("shaped"))), 1000)

    def test_samples_and_calls_open_at_the_chosen_function(self):
        self.view("-P", "*%call", "-e", "cpu-clock", "-F", 9000, "-g", "--", bakery(), 20)
        self.open("functions&measure=time&function=rise")
        self.browser.press_button("Source")
        symbols = self.execute("nm", "-l", bakery()).stdout
        declared = int(re.search(r" rise\t.*:(\d+)", symbols)[1])
        self.assertIn(self.current() - declared, (0, 1))
        self.open("functions&measure=cpu-clock&function=press")
        self.browser.keys("4")
        self.assertIn(line_of("pressed") - self.current(), (0, 1))

    def test_calls_that_nest_on_one_line_count_once(self):
        self.record("-P", "descend*%call", "--", build("output/nested.cc", flags=["-O0"]))
        self.view(at="source")
        total = self.browser.evaluate("document.querySelector('[aria-current] .total').title")
        self.assertEqual(number(total), self.report().row(symbol="descend<3>")["total_ns"])

    def test_search_and_the_place_is_kept(self):
        self.view("-P", "bakery.c:*", "--", bakery(), 1)
        text = (PROGRAMS / "output/bakery.c").read_text().splitlines()
        lines = [at for at, line in enumerate(text, 1) if "pthread_mutex_" in line.lower()]
        self.browser.press_button("Source")
        self.browser.keys(*"/pthread_mutex_", "Enter")
        visited = []
        for _ in lines:
            visited.append(self.current())
            self.browser.keys("n")
        self.assertCountEqual(visited, lines)
        self.assert_shows(".stepper", f"of {len(lines)} lines found")
        self.browser.wheel(self.browser.point(".listing", 0.5, 100), -190)
        top = "Math.floor(document.querySelector('.listing').scrollTop / 19)"
        place = self.browser.evaluate(top), self.current()
        self.browser.press_button("About")
        self.browser.press_button("Source")
        self.assertEqual((self.browser.evaluate(top), self.current()), place)
        self.browser.reload()
        self.assertEqual((self.browser.evaluate(top), self.current()), place)

    def test_lines_that_never_ran_are_those_of_gcov(self):
        self.own_bakery()
        self.view("-P", "bakery.c:*", "--", "./program", 0, at="source")
        self.execute("gcc", "--coverage", "-pthread", "bakery.c", "-o", "covered")
        self.execute("./covered", 0)
        marks = [
            line.split(":")
            for line in self.execute("gcov", "-t", "covered-bakery").stdout.split("\n")
        ]
        by_gcov = {
            int(mark[1]): "#" in mark[0] for mark in marks if mark[1:] and "-" not in mark[0]
        }
        count = number(self.browser.text(".stepper").split()[0])
        self.assert_shows(".stepper", "lines never ran")
        visited = set()
        for _ in range(count):
            self.browser.keys("u")
            visited.add(self.current())
        self.assertEqual(len(visited), count)
        self.assertIn(line_of("never"), visited)
        # gcov counts a function at its name, and sonde at its brace.
        text = (self.folder / "bakery.c").read_text().splitlines()
        statements = {line for line in by_gcov if text[line - 1].startswith(" ")}
        self.assertEqual(visited & statements, {line for line in statements if by_gcov[line]})

    def test_thirty_thousand_lines_are_not_all_drawn(self):
        body = "".join(f"    if (n > {i % 2 * 9}) sum += {i};\n" for i in range(30_000))
        (self.folder / "long.c").write_text(f"int sum;\nint main(int n) {{\n{body}}}\n")
        self.compile("long.c")
        self.view("-P", "long.c:*", "--", "./program", at="source")
        self.browser.keys(*"/+= 29998;", "Enter")
        self.assertEqual((self.current(), self.weight(30_001)), (30_001, "1"))
        self.assertLess(self.browser.evaluate("document.querySelectorAll('.line').length"), 500)

    def test_a_line_that_could_not_be_armed_is_not_called_unreached(self):
        program = build("output/unarmed.c", flags=["-O0"])
        stat = self.stat("-P", "unarmed.c:*", "--", program)
        lines = Counter(point["line"] for point in stat.skipped)
        self.assertTrue(lines)
        self.view("-P", "unarmed.c:*", "--", program, at="source")
        self.assert_shows(".stepper", f"{len(lines)} could not be armed")
        for line in lines:
            self.assertIn("could not be armed: ", self.weight(line))
        self.assertEqual(self.browser.texts(".unreached"), [])

    def test_a_file_that_was_edited_since_the_build(self):
        self.own_bakery()
        self.record("-P", "bakery.c:*", "--", "./program", 1)
        path = self.folder / "bakery.c"
        path.write_text("\n\n" + path.read_text())
        os.utime(path, (path.stat().st_mtime + 60,) * 2)
        self.view(at="source")
        self.assert_shows(".problem", "changed after the program was built")

    def test_a_cut_recording_does_not_say_that_a_line_never_ran(self):
        self.record("-P", "bakery.c:*", "--", bakery(), 2)
        path = self.folder / "sonde.data"
        os.truncate(path, path.stat().st_size // 2)
        self.view(at="source", status=None)
        self.assert_shows(".stepper", "had no events, but may have run")
        self.assertNotIn("never ran", self.browser.text("main"))

    def test_a_comparison_shows_only_the_lines_of_the_new_build(self):
        self.own_bakery()
        self.record("-P", "bakery.c:*", "--", "./program", 1)
        path = self.folder / "bakery.c"
        path.write_text("\n" * 500 + path.read_text())
        self.compile("bakery.c")
        self.record("-P", "bakery.c:*", "--", "./program", 2)
        self.view(at="source")
        alone = self.browser.text(".stepper")
        self.view("--diff", "sonde.data.old", at="source")
        self.assertEqual(self.browser.text(".stepper"), alone)
        self.assert_shows(".titles", "Times Change")
        self.assert_shows(".problem", "lines are paired by their numbers")
