"""Every figure of the page is that of `sonde report --json`, for any range and thread."""

import random
import re
from collections import Counter, defaultdict
from itertools import dropwhile

from harness import ROOT_USER, needs, scaled
from page import PageTest, bakery, number

SCOPES = scaled(8, 50)
ROUNDS = 25
# The page leaves these frames out; every wait ends in some of them.
SCHEDULER = re.compile("schedule|resched|task_switch")
IDENTITY = "symbol", "object", "inlined"

READ_FUNCTIONS = """{
    const titles = [...document.querySelectorAll("th")].map((each) => each.innerText);
    [...document.querySelectorAll("tbody tr")].map((row) => [row.cells[0].title,
        ...%r.map((title) => row.cells[titles.indexOf(title)].title)]);
}"""
READ_PARTS = """[...document.querySelectorAll(".%s button")].map(
    (part) => [part.title, part.children[1].innerText, part.children[2].title])"""
READ_LINES = """[...document.querySelectorAll("[data-line]")].map(
    (line) => [Number(line.dataset.line), line.children[0].title])"""


def without_zeros(figures):
    return {key: value for key, value in figures.items() if value}


class Agreement(PageTest):
    def setUp(self):
        super().setUp()
        # Wide enough for every column, and so high that every row and line exists.
        self.browser.resize(1600, 2400)

    def record_bakery(self, *sources):
        self.record(*sources, "--", bakery(), ROUNDS)
        self.sonde("view")

    def scopes(self, seed, with_threads=True):
        """Yields the options of report and the address of the page, which mean the same."""
        events = self.trace().events
        origin = events[-1]["time"] - self.time_in_page(events[-1]["time"])
        # A range often ends exactly at an event, since a call can be chosen as one.
        moments = [event["time"] - origin for event in events]
        tids = sorted({event["tid"] for event in events})
        chance = random.Random(seed)
        yield [], ""
        for turn in range(SCOPES):
            ends = [
                chance.choice([chance.choice(moments), chance.randint(moments[0], moments[-1])])
                for _ in range(2)
            ]
            start = min(ends)
            end = start + 1 + (max(ends) - start) // chance.choice([1, 1, 1, 50, 5000])
            options = ["--time", f"{start / 1e9:.9f},{end / 1e9:.9f}"]
            address = f"&range={start},{end}"
            if with_threads and turn % 2:
                tid = chance.choice(tids)
                keeps_range = turn % 8 != 1
                options = options * keeps_range + ["-t", tid]
                address = address * keeps_range + f"&thread={tid}"
            print(*options)
            yield options, address

    def time_in_page(self, time):
        """The page counts from the recording's start, which is what `report` leaves after it."""
        whole = self.report().summary["elapsed_ns"]
        rest = self.report("--time", f"{time // 10**9}.{time % 10**9:09},").summary["elapsed_ns"]
        return whole - rest

    def functions(self, measure, address, *titles, keep=lambda row: True):
        self.open(f"functions&measure={measure}{address}")
        sums = defaultdict(lambda: [0] * len(titles))
        for row in filter(keep, self.browser.evaluate(READ_FUNCTIONS % list(titles))):
            sums[row[0]] = [a + number(b) for a, b in zip(sums[row[0]], row[1:])]
        return {name: figures for name, figures in sums.items() if any(figures)}

    def parts(self, kind):
        found = self.browser.evaluate(READ_PARTS % kind)
        return {name: (number(calls.rstrip("×")), number(total)) for name, calls, total in found}

    def lines(self, measure, address):
        """The weight of each line of the bakery's own file."""
        self.open(f"source&measure={measure}&file={bakery().parent}/bakery.c&top=1{address}")
        found = self.browser.evaluate(READ_LINES)
        return without_zeros({line: number(weight) for line, weight in found})

    def test_calls(self):
        self.record_bakery("-P", "*%call")
        titles = ["Calls", "Self", "Total", "p50", "p99", "max"]
        keys = ["count", "self_ns", "total_ns", "p50_ns", "p99_ns", "max_ns"]
        for options, address in self.scopes(1):
            rows = [row for row in self.report(*options).rows if row["count"]]
            self.assertEqual(
                self.functions("time", address, *titles),
                {row["symbol"]: [row[key] for key in keys] for row in rows},
            )
            self.assertEqual(
                len(self.browser.texts("td .tag")),
                sum("began_earlier" in row or "unfinished" in row for row in rows),
            )
            for name in {"fold", "rise"} & {row["symbol"] for row in rows}:
                self.open(f"functions&function={name}{address}")
                for kind, own, other in (
                    ("callers", "callee", "caller"),
                    ("callees", "caller", "callee"),
                ):
                    edges = self.report(f"--{kind}", *options, name).of_type("edge")
                    expected = {
                        edge[other]["symbol"]: (edge["count"], edge["total_ns"])
                        for edge in edges
                        if edge[own]["symbol"] == name
                    }
                    self.assertEqual(self.parts(kind), expected)

    def test_samples(self):
        self.record_bakery("-e", "cpu-clock", "-F", 9000, "-g")
        for options, address in self.scopes(2):
            expected = defaultdict(lambda: [0, 0])
            for row in self.report(*options).where(event="cpu-clock"):
                expected[row["symbol"]][0] += row["count"]
                expected[row["symbol"]][1] += row["inclusive"]
            # The page also has a row with a blank Self for a function's inlined copies.
            shown = self.functions(
                "cpu-clock_samples", address, "Self", "Total", keep=lambda row: row[1] != ""
            )
            # The report leaves out a function that has no samples of its own.
            self.assertEqual(
                {name: each for name, each in shown.items() if each[0] or name in expected},
                {name: each for name, each in expected.items() if any(each)},
            )
            by_line = {
                int(row["key"]["line"].split(":")[1]): row["period"]
                for row in self.report("--per", "line", *options).rows
                if row["key"].get("line", "").startswith("bakery.c:")
            }
            self.assertEqual(self.lines("cpu-clock", address), by_line)

    @needs(ROOT_USER)
    def test_waits(self):
        self.record_as_root("--off-cpu", "--", bakery(), ROUNDS)
        self.sonde("view")
        for options, address in self.scopes(3):
            waits = self.report(*options).of_type("off_cpu")
            for measure, key in ("off_cpu", "total_ns"), ("waits", "count"):
                expected = Counter()
                for wait in waits:
                    frames = dropwhile(lambda each: SCHEDULER.search(each["symbol"]), wait["stack"])
                    for name, *_ in {tuple(map(each.get, IDENTITY)) for each in frames}:
                        expected[name] += wait[key]
                shown = self.functions(measure, address, "Self", "Total")
                self.assertEqual(
                    sum(own for own, _ in shown.values()), sum(wait[key] for wait in waits)
                )
                totals = {name: total for name, (_, total) in shown.items()}
                totals.pop("[off CPU]", None)
                self.assertEqual(totals, without_zeros(expected))

    def test_the_heap(self):
        self.record_bakery("-e", "heap")
        whole = self.report().rows
        for options, address in self.scopes(4, with_threads=False):
            rows = self.report(*options).rows
            for measure, key, in_scope in (
                ("alloc_space", "bytes", rows),
                ("alloc_objects", "count", rows),
                ("peak_space", "peak_bytes", whole),
                ("inuse_space", "leaked_bytes", whole),
            ):
                by_site = Counter()
                for row in in_scope:
                    site = next(each for each in row["stack"] if each["object"] == str(bakery()))
                    by_site[site["line"]] += row[key]
                self.assertEqual(self.lines(measure, address), without_zeros(by_site))
                shown = self.functions(measure, address, "Self")
                self.assertEqual(sum(each for (each,) in shown.values()), sum(by_site.values()))
                is_whole = bool(address) and in_scope is whole
                self.assertEqual("whole recording" in self.browser.text(".scope"), is_whole)
