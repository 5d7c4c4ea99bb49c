"""What the tests of the page of `sonde view` have in common."""

import re
from urllib.parse import parse_qsl, urldefrag

from harness import PROGRAMS, Scenario, build, timeout, wait_until
from harness.browser import Browser
from story import record_story

FLAME_ROW = 20
# In a timeline, the ruler and a heading come before a thread's rows.
FIRST_ROW, ROW = 44, 18

READ_TABLE = """{
    const table = document.querySelector(%r);
    const titles = [...table.querySelectorAll("th")].map((each) => each.innerText);
    [...table.querySelectorAll("tbody tr")].map((row) => Object.fromEntries([...row.cells].map(
        (cell, at) => [titles[at], at ? cell.title || cell.innerText : cell.innerText])));
}"""
# What a canvas is asked to write, from now on.
SPY_ON_TEXT = """{
    window.written = new Set();
    const original = CanvasRenderingContext2D.prototype.fillText;
    CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
        written.add(text);
        original.call(this, text, ...rest);
    };
}"""


def bakery():
    return build("output/bakery.c", flags=["-pthread"])


def line_of(comment, source="output/bakery.c"):
    """The number of the line that ends with a comment."""
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(at for at, line in enumerate(lines, 1) if line.endswith(f"/* {comment} */"))


def number(text):
    """An exact figure of the page, as in "1,234 ns". A blank is 0; an estimate is refused."""
    found = re.fullmatch(r"([−+]?[\d,]*)( ns| bytes)?", text)
    assert found, f"{text!r} is no exact figure"
    return int(found[1].replace(",", "").replace("−", "-") or 0)


@timeout(180)
class PageTest(Scenario):
    make_browser = Browser

    @classmethod
    def setUpClass(cls):
        cls.browser = cls.make_browser()
        cls.addClassCleanup(cls.browser.close)

    def setUp(self):
        self.browser.resize()
        self.browser.prefer_dark(False)

    def tearDown(self):
        self.browser.evaluate("location.protocol === 'file:' && localStorage.clear()")
        complaints, self.browser.complaints = self.browser.complaints, []
        self.assertEqual(complaints, [])

    def record_as_root(self, *arguments):
        """The kernel gives only root the stacks of waits."""
        self.record(*arguments, privileged=True)
        (self.folder / "sonde.data").chmod(0o644)

    def view(self, *options, at="", **others):
        result = self.sonde("view", *options, **others)
        self.open(at)
        return result

    def open(self, fragment=""):
        self.browser.open(self.folder / "sonde.html", fragment=fragment)

    def view_story(self, at=""):
        record_story(self)
        self.view(at=at)

    def frame(self, across, depth):
        return self.browser.point(".flame", across, (depth + 0.5) * FLAME_ROW)

    def row(self, across, index):
        """A point in a row of the timeline's first thread."""
        return self.browser.point(".timeline", across, FIRST_ROW + (index + 0.5) * ROW)

    def call(self, across, depth):
        """In the story, whose system calls come before its calls."""
        return self.row(across, depth + 1)

    def tooltip(self, at):
        self.browser.hover(at)
        return self.browser.text(".tooltip")

    def written(self):
        self.browser.evaluate(SPY_ON_TEXT)
        self.browser.keys("t", "t")
        return set(self.browser.evaluate("[...written]"))

    def table(self, label):
        """The rows of a table by their columns' titles, with the figures that a hover shows."""
        return self.browser.evaluate(READ_TABLE % f'.table[aria-label="{label}"]')

    def names(self):
        return self.browser.texts("td.name > .code")

    def choices(self):
        """What the address says. The tab is under ""."""
        view, _, rest = urldefrag(self.browser.address()).fragment.partition("&")
        return {"": view, **dict(parse_qsl(rest))}

    def wait_for_choice(self, key):
        """The address follows small changes after a pause."""
        return wait_until(lambda: self.choices().get(key), f"the address has {key}")

    def assert_shows(self, selector, text):
        self.assertIn(text, self.browser.text(selector))
