"""What threads add up by themselves for `stat` is what `report` makes of every single event."""

import json
from collections import Counter

from harness import GCC, Scenario, build, for_each, scaled, timeout

ENTRIES = scaled(30_000, 500_000)
POST = "post account amount serial memo:string"
FIELDS = "post branch=entry->branch kind=entry->kind late=entry->is_late grade=entry->grade"

GROUPINGS = {
    "an_integer": (POST, "--by account"),
    "sums_beyond_64_bits": (POST, "--by account --sum amount,serial"),
    "a_histogram_and_its_sum": (POST, "--hist amount --sum amount"),
    "an_unsigned_histogram": (POST, "--hist serial"),
    "a_key_that_is_summed_too": (POST, "--by account --sum account --hist account"),
    "strings": (POST, "--by memo,account --sum amount --hist amount"),
    "fields_through_a_pointer": (FIELDS, "--by branch,kind,late,grade"),
    "sums_through_a_pointer": (FIELDS, "--sum branch,kind,late,grade --hist branch"),
    "a_struct": ("post whole=*entry", "--by whole"),
    "reals": ("post rate=entry->rate", "--by rate --hist rate"),
    "a_division_by_zero": ("post part=1000/account", "--by part --sum part"),
    "more_sums_than_fit": (
        "post a=account b=account*2 c=amount d=serial e=account-1 f=amount/3",
        "--sum a,b,c,d,e,f",
    ),
    "a_condition": (POST + " if account > 2 && entry->is_late", "--by account --sum amount"),
    "a_condition_alone": ("post if account == -3", ""),
    "stacks": (POST, "--by stack,account"),
    "joined_points": ("[pf]o*", "--per object"),
    "names": ("post", "--by comm"),
    "returns": ("forward%return", "--by comm"),
    "calls": ("post%call account amount memo:string", "--by memo --sum account"),
    "calls_with_a_condition": ("forward%call desks if desks != 1", "--by desks"),
    "calls_by_stack": ("forward%call", "--by stack"),
}


def without_times(table):
    """In no order, since rows of calls are sorted by their times."""
    rows = ({k: v for k, v in row.items() if not k.endswith("_ns")} for row in table.rows)
    return Counter(json.dumps(row, sort_keys=True) for row in rows)


class Values(Scenario):
    def compare(self, program, probe, grouping):
        stacks = ["-g"] * ("stack" in grouping)
        run = ["-P", probe, "--", program, ENTRIES]
        table = self.stat(*grouping.split(), *run)
        self.record(*stacks, *run)
        expected = self.report(*grouping.split())
        self.assertTrue(expected.rows)
        self.assertEqual(without_times(table), without_times(expected))
        for key in "events", "lost", "undecided":
            self.assertEqual(table.summary.get(key), expected.summary.get(key))

    @timeout(scaled(120, 600))
    @for_each(GROUPINGS)
    def test_grouped_by(self, case):
        self.compare(build("folding/bank.c", GCC, ["-pthread"]), *case)

    def test_values_that_lie_on_the_stack(self):
        program = build("folding/bank.c", GCC, ["-pthread", "-O0"])
        self.compare(program, "post account amount", "--by account --sum amount")

    def test_each_thread_and_process_has_its_own_rows(self):
        program = build("folding/bank.c", GCC, ["-pthread"])
        table = self.stat("-P", "post", "--by", "pid,tid", "--", program, ENTRIES)
        self.assertEqual(sorted(row["count"] for row in table.rows), [ENTRIES] * 4 + [2 * ENTRIES])


MAZE = "explore take_round step branch ping pong choose measure fall descend linger wander enter_*"
CALLS = [word for name in MAZE.split() for word in ("-P", f"{name}%call")]
ROUNDS = scaled(20_000, 300_000)


def added_up(table, key):
    sums = Counter()
    for row in table.rows:
        sums[row["symbol"]] += row.get(key, 0)
    return sums


class Calls(Scenario):
    """Times differ from run to run, but in each they must fit together to the nanosecond."""

    @for_each({"at_the_end": [], "at_intervals": ["-I", "1"]})
    def test_every_nanosecond_is_counted_once(self, options):
        run = [*CALLS, "--", build("folding/maze.c"), ROUNDS]
        table = self.stat(*options, "--hist", "duration", "--sum", "duration", *run)
        self.record(*run)
        counts, total, own = (added_up(table, key) for key in ("count", "total_ns", "self_ns"))
        self.assertEqual(counts, self.report().counts())
        self.assertEqual(sum(own.values()), total["explore"])
        for caller, callee in ("enter_branches", "branch"), ("enter_descent", "descend"):
            self.assertEqual(total[callee], total[caller] - own[caller])
        bars = sum(bar["count"] for row in table.rows for bar in row.get("hist", []))
        self.assertEqual(bars, sum(counts.values()))
        # An interval in which a call begins and none ends has no duration to add up.
        steps = sum(row.get("sum", {}).get("duration", 0) for row in table.where(symbol="step"))
        self.assertEqual((steps, own["step"]), (total["step"], total["step"]))

    def test_the_extremes_and_quantiles_lie_in_their_bars(self):
        table = self.stat("--hist", "duration", *CALLS, "--", build("folding/maze.c"), ROUNDS)
        for row in table.rows:
            bars = [bar for bar in row["hist"] if bar["count"]]
            self.assertTrue(bars[0]["low"] <= row["min_ns"] < bars[0]["high"], row)
            self.assertTrue(bars[-1]["low"] <= row["max_ns"] < bars[-1]["high"], row)
            self.assertTrue(row["min_ns"] <= row["p50_ns"] <= row["p99_ns"] <= row["max_ns"], row)
        self.assertGreaterEqual(table.row(symbol="linger")["min_ns"], 1_500_000)

    def test_a_call_on_a_fiber_is_inside_none_of_its_threads(self):
        run = [*CALLS, "--", build("folding/maze.c"), ROUNDS, "fibers"]
        table = self.stat(*run)
        self.record(*run)
        total, own = added_up(table, "total_ns"), added_up(table, "self_ns")
        self.assertEqual(table.counts(), self.report().counts())
        self.assertEqual(sum(own.values()), total["explore"] + total["wander"])
        self.assertEqual(total["branch"], total["enter_branches"] - own["enter_branches"])

    def test_callers(self):
        def edges(table):
            pairs = table.of_type("edge")
            return {(e["caller"]["symbol"], e["callee"]["symbol"]): e for e in pairs}

        run = [*CALLS, "--", build("folding/maze.c"), ROUNDS]
        table = self.stat("--callers", *run)
        self.record(*run)
        found, expected = edges(table), edges(self.report("--callers"))
        self.assertEqual(
            {pair: edge["count"] for pair, edge in found.items()},
            {pair: edge["count"] for pair, edge in expected.items()},
        )
        total = {pair: edge["total_ns"] for pair, edge in found.items()}
        for caller, callee in ("enter_branches", "branch"), ("enter_descent", "descend"):
            self.assertEqual(total[caller, callee], table.row(symbol=callee)["total_ns"])
            self.assertLess(total[callee, callee], total[caller, callee])
