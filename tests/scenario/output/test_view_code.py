"""The page's instructions and slow calls, against sonde annotate and sonde report --slow."""

from harness import build
from page import PageTest, line_of

READ_ROWS = """[...document.querySelectorAll(%r)].map(
    (row) => [...row.children].map((cell) => cell.textContent))"""


class Code(PageTest):
    def rows(self, selector):
        return self.browser.evaluate(READ_ROWS % selector)

    def test_instructions_under_the_source(self):
        self.record("-e", "cpu-clock:u", "-F", 4000, "--", build("output/mill.c"), 100_000)
        listed = [each for each in self.json("annotate", "grind") if each["type"] == "instruction"]
        self.view(at="source")
        shown = {row[2]: (row[1], row[3]) for row in self.rows(".instruction[data-index]")}
        for each in listed:
            if each["count"]:
                self.assertEqual(shown[each["address"][2:]], (f"{each['count']:,}", each["text"]))
        mixed = line_of("mixed", "output/mill.c")
        self.assertEqual(
            [row[2] for row in self.rows(".of-line")],
            [each["address"][2:] for each in listed if each.get("line") == mixed],
        )
        of_loop = next(at for at, each in enumerate(listed) if each.get("line") == mixed - 1)
        row = f'.instruction[data-index="{of_loop}"]'
        self.browser.evaluate(f"document.querySelector('{row}').scrollIntoView()")
        self.browser.click(self.browser.point(row, 0.1))
        self.assertEqual({row[4] for row in self.rows(".of-line")}, {f"mill.c:{mixed - 1}"})
        self.browser.keys("i")
        self.assertTrue(self.browser.evaluate("document.querySelector('.instructions').hidden"))

        self.open("functions&function=grind")
        most = max(each["count"] for each in listed)
        hottest = [[each["address"][2:], each["text"]] for each in listed if each["count"] == most]
        self.assertIn(self.rows(".hottest .finding")[0][:2], hottest)
        self.view("--no-source", at="functions&function=grind")
        self.assertEqual(self.rows(".hottest .finding"), [])

    def test_slow_calls_in_the_details(self):
        probes = ["-P", "serve%call *order", "-P", "rest%call", "-P", "pack%call", "-e", "heap"]
        self.record(*probes, "--", build("output/counter.c"))
        self.view(at="functions&measure=time&function=serve")
        self.assert_shows(".slow", "3 of 300 calls")
        self.assert_shows(".slow", "With only 3 slow calls")
        names = [row[0] for row in self.rows(".slow .finding")]
        self.assertEqual(names[0], "rest")
        self.assertIn("malloc in pack", names)
        self.assertTrue(any(name.startswith('*order.size = "<large>') for name in names), names)
