"""`sonde report` and `sonde diff`."""

import re

from harness import Scenario, build, for_each
from shop import CALLS, fib_calls, shop


class Calls(Scenario):
    def setUp(self):
        self.record(*CALLS, "--", shop(), "order 500", "clerk 30", "fib 10", "nap 20")

    def test_sorting_selecting_and_limiting(self):
        for key, column in {"count": "count", "self": "self_ns", "max": "max_ns"}.items():
            numbers = [row[column] for row in self.report("--sort", key).rows]
            self.assertEqual(numbers, sorted(numbers, reverse=True))
        names = [row["symbol"] for row in self.report("--sort", "name", "--limit", "2").rows]
        self.assertEqual(names, ["fib", "nap"])
        self.assertEqual(set(self.report("*r*e", "nap").counts()), {"serve", "price", "nap"})

    def test_a_function_that_is_not_there_is_named(self):
        warnings = self.report("price", "prize").summary["warnings"]
        self.assertEqual(warnings, ["no function or event matches 'prize'"])

    def test_a_grouping_is_shown_beside_the_tree(self):
        text = self.sonde("report", "--tree", "--by", "comm").stdout
        self.assertRegex(text, r"(?s)Call tree.*\n +30 .* clerk +price\n")

    def test_the_tree(self):
        paths = {}
        counts = {}
        for node in self.report("--tree").of_type("node"):
            paths[node["id"]] = paths.get(node.get("parent"), "") + "/" + node["symbol"]
            counts[paths[node["id"]]] = node["count"]
        self.assertEqual(
            counts,
            {
                "/serve": 4,
                "/serve/order": 1,
                "/serve/order/price": 500,
                "/serve/nap": 1,
                "/serve/fib": 1,
                "/serve/fib/fib": fib_calls(10) - 1,
                "/order": 1,
                "/order/price": 30,
            },
        )
        text = self.sonde("report", "--tree", "serve").stdout
        self.assertRegex(text, r"1  [├└] order\n.* 500  [│ ] └ price\n")
        self.assertIn("↻ fib", text)
        self.assertNotIn("price", self.sonde("report", "--tree", "--depth", "2", "serve").stdout)

    def test_callers_and_callees(self):
        edges = self.report("--callers", "fib").of_type("edge")
        self.assertEqual(
            {edge["caller"]["symbol"]: edge["count"] for edge in edges},
            {"serve": 1, "fib": fib_calls(10) - 1},
        )
        self.assertRegex(self.sonde("report", "--callers", "price").stdout, r"530 +← order")
        callees = re.findall(r"→ (\w+)\n", self.sonde("report", "--callees", "serve").stdout)
        self.assertEqual(set(callees), {"callees", "order", "fib", "nap"})

    def test_one_thread(self):
        tid = next(event["tid"] for event in self.trace().events if event["tid"] != event["pid"])
        self.assertEqual(self.report("--tid", tid).counts(), {"order": 1, "price": 30})

    def test_a_range_of_time(self):
        start = self.trace().where(symbol="fib")[0]["time"]
        table = self.report("--time", f"{start // 10**9}.{start % 10**9:09},")
        self.assertEqual(table.counts(), {"fib": fib_calls(10), "serve": 2, "nap": 1})
        self.assertEqual(table.row(symbol="serve")["began_earlier"], 1)


class Samples(Scenario):
    def test_self_and_inclusive_shares(self):
        self.record("--", shop(), "spin 200")
        table = self.report()
        self.assertEqual(table.rows[0]["symbol"], "spin")
        shares = re.findall(r"([\d.]+)% +([\d.]+)% +[\d,]+  (\S+)", self.sonde("report").stdout)
        shares = {name: (float(own), float(inclusive)) for own, inclusive, name in shares}
        self.assertAlmostEqual(
            shares["spin"][0], 100 * table.rows[0]["count"] / table.summary["events"], delta=10
        )
        self.assertEqual(shares["main"][0], 0)
        self.assertGreaterEqual(shares["main"][1], shares["spin"][1])

        self.assertRegex(self.sonde("report", "--callers", "spin").stdout, r"← serve\n")
        self.assertEqual(self.report("--sort", "dso").rows[0]["key"], {"object": str(shop())})
        self.assertRegex(self.report("--per", "line").rows[0]["key"]["line"], r"^shop\.c:\d+$")

    def test_time_off_the_cpu(self):
        self.record("--off-cpu", "--", shop(), "nap 100")
        waits = self.report().of_type("off_cpu")
        self.assertGreaterEqual(sum(wait["total_ns"] for wait in waits), 90e6)
        self.assertIn("Off CPU", self.sonde("report").stdout)


class LongNames(Scenario):
    @for_each(["report", "trace"])
    def test_template_arguments_are_shortened_in_text_alone(self, command):
        program = build("commands/templates.cc")
        self.record("-P", "measure*", "--", program)
        short, long = sorted((row["symbol"] for row in self.report().rows), key=len)
        self.assertEqual(short, "measure<std::pair<int, int> >")
        self.assertIn(long, self.execute("nm", "-C", program).stdout)
        text = self.sonde(command).stdout
        self.assertIn(short, text)
        self.assertNotIn(long, text)
        self.assertIn("measure<std::map<…>", text)
        self.assertIn(long, self.sonde(command, "--full-names").stdout)
        self.assertEqual(self.report("measure<std::map<…> >").counts(), {long: 1})


class Diff(Scenario):
    def test_recordings_of_different_things(self):
        self.record(*CALLS, "--", shop(), "order 10")
        self.record("-e", "heap", "--", shop(), "keep 10")
        notes = self.json("diff")[-1]["notes"]
        self.assertIn("unlike", [note["kind"] for note in notes])

    def test_what_grew_shrank_came_and_went_in_another_build(self):
        self.execute("cp", shop(), "other")
        probes = [word.removesuffix("%call") for word in CALLS]
        self.record(*probes, "--", shop(), "order 10", "nap 0")
        self.record(*probes, "--", "./other", "order 40", "fib 1")
        *changes, summary = self.json("diff", "sonde.data.old", "sonde.data")
        self.assertEqual(changes[0]["symbol"], "price")
        self.assertEqual(
            {c["symbol"]: [c[side]["count"] for side in ("old", "new", "delta")] for c in changes},
            {"price": [10, 40, 30], "nap": [1, 0, -1], "fib": [0, 1, 1]},
        )
        self.assertEqual((summary["old"]["events"], summary["new"]["events"]), (14, 44))
        text = self.sonde("diff").stdout
        for line in (r"10 +40 +\+30 +\+300\.0% +price", r"gone +nap", r"new +fib"):
            self.assertRegex(text, line)
        self.assertIn("Nothing grew", self.sonde("diff", "sonde.data", "sonde.data").stdout)

    def test_the_heap(self):
        for size in (1000, 500000):
            self.record("-e", "heap", "--", shop(), f"keep {size}")
        change = self.json("diff", "--sort", "leaked")[0]
        self.assertEqual(change["stack"][0]["symbol"], "keep")
        self.assertEqual(change["delta"]["leaked_bytes"], 499000)

    def test_time_off_the_cpu(self):
        for nap in ("nap 0", "nap 100"):
            self.record("-g", "-e", "switches", "--", shop(), nap)
        waits = [change for change in self.json("diff") if change.get("event") == "off_cpu"]
        for side, path in (("old", "sonde.data.old"), ("new", "sonde.data")):
            reported = self.report("-i", path).of_type("off_cpu")
            self.assertEqual(
                sum(wait[side]["total_ns"] for wait in waits),
                sum(wait["total_ns"] for wait in reported),
            )
        self.assertGreaterEqual(sum(wait["new"]["total_ns"] for wait in waits), 90e6)
        self.assertIn("[off CPU]", self.sonde("export", "--format", "folded").stdout)
