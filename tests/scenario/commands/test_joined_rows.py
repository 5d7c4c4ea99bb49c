"""Rows that join several points, and probes that share a place."""

import re

from harness import Scenario, build

PROGRAM = "commands/requests.c"


class JoinedRows(Scenario):
    def test_per_counts_only_the_functions_that_are_named(self):
        self.record("-P", "*", "--", build(PROGRAM))
        for name, calls in {"handle": 10, "parse": 20}.items():
            self.assertEqual(self.report("--per", "comm", name).row()["count"], calls)

    def test_per_line_finds_the_lines_of_a_function(self):
        self.record("-P", "requests.c:*", "--", build(PROGRAM))
        for name in "handle", "parse":
            by, per = (
                {row["key"]["line"]: row["count"] for row in self.report(flag, "line", name).rows}
                for flag in ("--by", "--per")
            )
            self.assertTrue(per)
            self.assertEqual(per, by)

    def test_per_names_each_row_after_its_probe(self):
        probes = ["handle", "pars*", "handle if id >= 7"]
        self.record(*(word for probe in probes for word in ("-P", probe)), "--", build(PROGRAM))
        self.assertEqual(
            self.report("--per", "comm").counts("event"),
            {"handle": 10, "pars*": 20, "handle [if id >= 7]": 3},
        )


class SharedPlaces(Scenario):
    def tree(self, *probes):
        self.record(*(word for probe in probes for word in ("-P", probe)), "--", build(PROGRAM))
        return sorted(re.findall(r"handle.*", self.sonde("report", "--tree").stdout))

    def test_the_tree_tells_two_probes_of_a_function_apart(self):
        self.assertEqual(self.tree("a=handle%call", "b=handle%call"), ["handle [a]", "handle [b]"])
        self.assertEqual(self.tree("handle%call", "handle%call"), ["handle", "handle [#2]"])
        self.assertEqual(self.tree("handle%call id", "h*%call"), ["handle", "handle [id]"])
        self.assertEqual(self.tree("a=handle%call", "parse%call"), ["handle"])

    def test_json_keeps_the_event_and_adds_a_label(self):
        table = self.stat("-P", "handle", "-P", "handle if id >= 7", "--", build(PROGRAM))
        self.assertEqual(
            [(row["event"], row.get("label"), row["count"]) for row in table.rows],
            [("handle", None, 10), ("handle", "if id >= 7", 3)],
        )

    def test_an_export_does_not_take_them_for_recursion(self):
        self.tree("a=handle%call", "b=handle%call")
        folded = self.sonde("export", "--format", "folded", "--measure", "calls").stdout
        self.assertRegex(folded, r"handle \[[ab]\];handle \[[ab]\] 10")
