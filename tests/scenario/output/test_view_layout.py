"""The page in small windows, and from the keyboard."""

from harness import for_each
from page import PageTest, bakery

# Those of some elements whose text does not fit them, or which leave the window.
CLIPPED = """[...document.querySelectorAll(%r)].filter((each) => each.checkVisibility()).filter(
    (each) => each.scrollWidth > each.clientWidth + 1
        || each.getBoundingClientRect().right > innerWidth).map((each) => each.innerText)"""
# The same for the names in a table, which their cells cut.
CLIPPED_NAMES = """[...document.querySelectorAll("td.name > .code")].filter(
    (each) => each.getBoundingClientRect().right > each.parentNode.getBoundingClientRect().right
).map((each) => each.innerText)"""
GAPS = """[...document.querySelectorAll(".figures strong")].map((each) => {
    const text = document.createRange();
    text.selectNodeContents(each);
    return text.getBoundingClientRect();
}).map((box, at, all) => at ? box.left - all[at - 1].right : 99)"""


class Layout(PageTest):
    @for_each([700, 900, 1024, 1600])
    def test_names_come_first(self, width):
        self.browser.resize(width, 700)
        self.view("-P", "*%call", "-e", "heap", "--", bakery(), 3)
        for view in "12345":
            self.browser.keys(view)
            selector = "header button, header select, header input, th, td.number, .tools button"
            self.assertEqual(self.browser.evaluate(CLIPPED % selector), [])
            self.assertEqual(self.browser.evaluate(CLIPPED_NAMES), [])
        self.browser.keys("3")
        self.assertIn("deregister_tm_clones", self.names())
        self.assertGreaterEqual(min(self.browser.evaluate(GAPS)), 6)

    def test_the_thread_menu_shows_the_whole_tid(self):
        self.browser.resize(700, 700)
        self.view_story("flame&thread=101")
        options = self.browser.texts('select[aria-label="Thread"]')[0]
        self.assertTrue(options.endswith("… 101"), options)
        self.assertEqual(self.browser.evaluate(CLIPPED % "select"), [])


class Keyboard(PageTest):
    def test_w_zooms_about_the_selection(self):
        self.view_story("timeline")
        self.browser.click(self.call(17.5 / 20, 1))
        self.browser.hover(self.call(0.1, 1))
        self.browser.keys(*"WWWWWW")
        start, end = map(int, self.wait_for_choice("shown").split(","))
        self.assertTrue(start < 17_400_000 < end, (start, end))
        self.assert_shows(".summary", "1.76 ms shown")

    def test_keys_work_after_the_thread_menu(self):
        self.view_story("timeline")
        self.browser.evaluate("document.querySelector('select[aria-label=Thread]').focus()")
        self.browser.keys("ArrowDown", "W")
        self.assertEqual(self.choices()["thread"], "100")
        self.assert_shows(".summary", "13.3 ms shown")
        self.browser.keys("3")
        self.assertEqual(self.choices()[""], "functions")

    def test_a_changed_thread_clears_the_selection(self):
        self.view_story("timeline")
        self.browser.click(self.call(0.52, 1))
        self.assert_shows(".status", "handle")
        self.browser.choose("Thread", "</script>")
        self.assertNotIn("handle", self.browser.text(".status"))

    def test_a_canvas_shows_that_it_has_the_focus(self):
        outline = "getComputedStyle(document.querySelector('.flame canvas')).outlineStyle"
        self.view_story()
        self.browser.keys("/")
        self.assertEqual(self.browser.evaluate(outline), "none")
        self.browser.keys("Enter")
        self.assertEqual(self.browser.evaluate(outline), "solid")
