"""The address of the page holds its view."""

import shlex

from harness.firefox import Firefox
from page import PageTest
from story import record_story

MENUS = '[...document.querySelectorAll("select:not([hidden])")].map((menu) => menu.value)'
STATE = ['[aria-selected="true"]', ".chip", ".summary", ".status", ".found"]


class Address(PageTest):
    def state(self):
        search = self.browser.evaluate("document.querySelector('input').value")
        menus = self.browser.evaluate(MENUS)
        return [self.browser.texts(selector) for selector in STATE], search, menus

    def test_reload_and_a_copied_link_keep_every_choice(self):
        self.view_story()
        self.browser.press_button("Timeline")
        self.browser.choose("Thread", "server")
        self.browser.drag(*(self.browser.point(".overview", x, 40) for x in (0.25, 0.5)))
        self.browser.keys(*"/reply", "Enter", "n", "w")
        self.assert_shows(".status", "reply story Duration 400 µs At 6.400 ms")
        self.assert_shows(".summary", "3.33 ms shown")
        self.wait_for_choice("shown")
        state = self.state()
        self.browser.press_button("Copy link")
        link = self.browser.clipboard()
        self.assertTrue(link.startswith((self.folder / "sonde.html").as_uri() + "#timeline&"))
        self.browser.reload()
        self.assertEqual(self.state(), state)
        self.open(link.partition("#")[2])
        self.assertEqual(self.state(), state)

    def test_a_zoomed_flame_graph_comes_back(self):
        self.view_story()
        self.browser.click(self.frame(0.5, 3))
        self.browser.reload()
        self.assertIn("parse", self.tooltip(self.frame(0.95, 3)))
        self.assert_shows(".status", "parse story Total 4.00 ms")

    def test_back_undoes_each_step(self):
        self.view_story()
        states = [self.state()]
        for step in (
            lambda: self.browser.click(self.frame(0.5, 3)),
            lambda: self.browser.press_button("Callers and callees"),
            lambda: self.browser.press_button("Slowest call"),
            lambda: self.browser.keys(*"/handle", "Enter"),
        ):
            step()
            self.assertNotIn(self.state(), states)
            states.append(self.state())
        for state in reversed(states[:-1]):
            self.browser.back()
            self.assertEqual(self.state(), state)
        self.browser.forward()
        self.assertEqual(self.state(), states[1])

    def test_an_address_that_means_nothing_here_opens_the_usual_view(self):
        self.view_story()
        usual = self.state()
        self.open("nowhere&range=9,x&thread=7&span=99999&zoom=9,9,9&function=%ff&file=x&line=-1")
        self.assertEqual(self.state(), usual)
        self.assert_shows(".banner", "does not have the link's range or thread")

    def test_the_theme_follows_the_system_until_one_is_chosen(self):
        scheme = "getComputedStyle(document.body).colorScheme"
        self.browser.prefer_dark(True)
        self.view_story()
        self.assertEqual(self.browser.evaluate(scheme), "dark")
        self.browser.keys("t")
        self.browser.reload()
        self.assertEqual(self.browser.evaluate(scheme), "light")

    def test_the_command_for_a_range_runs_as_it_is_copied(self):
        record_story(self, output="it's mine.data")
        self.view("-i", "it's mine.data", at="timeline&range=4000000,4800000")
        self.browser.press_button("Copy command")
        program, *arguments = shlex.split(self.browser.clipboard())
        self.assertEqual(program, "sonde")
        (self.folder / "sonde.html").unlink()
        self.view(*arguments[1:], at="timeline")
        self.assert_shows(".summary", "800 µs shown")
        self.assertRegex(self.tooltip(self.call(0.5, 1)), "^handle .* id=4 ")


class InFirefox(PageTest):
    make_browser = Firefox

    def test_from_the_flame_graph_to_a_call_and_a_line(self):
        self.view_story()
        self.assertIn("parse story Total 4.00 ms", self.tooltip(self.frame(0.5, 3)))
        self.browser.click(self.frame(0.5, 3))
        self.browser.press_button("Callers and callees")
        self.assertEqual(self.browser.texts(".callers button"), ["handle 20× 4.00 ms 100.0%"])
        self.browser.keys("2", *"/id=7", "Enter", "N", "Enter")
        self.assert_shows(".chip", "800 µs from 7.000 ms")
        self.browser.reload()
        self.assert_shows(".status", "handle story Duration 800 µs At 7.000 ms")
        self.browser.back()
        self.assertEqual(self.browser.text(".chip"), "")
        self.browser.keys("T", "4")
        self.browser.choose("Measure", "Times run")
        self.assert_shows('[data-line="5"]', "20 5 *")
        self.browser.reload()
        self.assertEqual(self.browser.evaluate("document.documentElement.dataset.theme"), "dark")
