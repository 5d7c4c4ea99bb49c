"""Arguments at the entry of a call, and results at its exit."""

from harness import GCC, Scenario, build, for_each
from values.places import LEVELS, OPTIMIZED_OUT, probes


class Calls(Scenario):
    def events(self, *definitions, toolchain=GCC):
        trace = self.trace(*probes(*definitions), "--", build("values/calls.c", toolchain))
        trace.calls()
        return trace.events

    @for_each(LEVELS)
    def test_the_calling_convention(self, toolchain):
        events = self.events("pass_*%return $params $retval", toolchain=toolchain)
        fields = {event["symbol"]: event["fields"] for event in events}
        fields["pass_mixed"].pop("nothing")
        expected = {
            "pass_mixed": {
                "mixed": {"number": 7, "ratio": 0.5, "mean": -2.25},
                "letter": 65,
                "$retval": {"number": 8, "ratio": 0.5, "mean": -2.25},
            },
            "pass_doubles": {
                "first": 1.5,
                "both": {"x": 3, "y": 4},
                "$retval": {"x": 5.5, "y": 3},
            },
            "pass_large": {
                "before": 1,
                "large": {"words": [9, 8, 7, 6, 5]},
                "after": 2,
                "$retval": {"words": [3, 8, 7, 6, 5]},
            },
            "pass_many": {
                "a": 1,
                "b": 2,
                "c": 3,
                "d": 4,
                "e": 5,
                "wide": 2**70,
                "last": -6,
                "extended": 1.25,
                "$retval": 2.5,
            },
            "pass_complex": {"value": [1, 2], "$retval": [2, 4]},
        }
        if toolchain.compiler == "clang":
            # Its __int128 is not passed as the ABI says, and it describes only what it uses.
            for name in ("wide", "last", "extended"):
                self.assertIn(
                    fields["pass_many"].pop(name),
                    (OPTIMIZED_OUT, expected["pass_many"].pop(name)),
                )
            if "-O2" in toolchain.flags:
                del fields["pass_complex"]["value"], expected["pass_complex"]["value"]
                del (
                    fields["pass_mixed"]["mixed"]["ratio"],
                    expected["pass_mixed"]["mixed"]["ratio"],
                )
        self.assertEqual(fields, expected)

    @for_each(LEVELS)
    def test_an_exit_repeats_its_own_entry(self, toolchain):
        events = self.events("factorial%call n $retval each=$retval/n", toolchain=toolchain)
        self.assertEqual(
            [event["fields"] for event in events[:5]],
            [{"n": n} for n in (5, 4, 3, 2, 1)],
        )
        self.assertEqual(
            [list(event["fields"].values()) for event in events[5:]],
            [[1, 1, 1], [2, 2, 1], [3, 6, 2], [4, 24, 6], [5, 120, 24]],
        )

    def test_what_a_call_wrote_can_be_read_at_its_return(self):
        (event,) = self.events("r:filled fill buffer wanted buffer[0..$rv]:string sink")
        self.assertEqual(list(event["fields"].values()), ["", 4, "abcd", 3])

    def test_conditions_at_either_end(self):
        events = self.events(
            "early=factorial%call n if n % 2 == 0",
            "late=factorial%call n if $retval > 5 && n < 5",
            "back=factorial%return n if $retval == n",
        )
        self.assertEqual(
            [(event["event"], event["kind"], event["fields"]["n"]) for event in events],
            [
                ("early", "enter", 4),
                ("late", "enter", 4),
                ("late", "enter", 3),
                ("early", "enter", 2),
                ("back", "point", 1),
                ("back", "point", 2),
                ("early", "exit", 2),
                ("late", "exit", 3),
                ("late", "exit", 4),
                ("early", "exit", 4),
            ],
        )

    def test_duration_in_a_condition(self):
        events = self.events(
            "waits%call milliseconds ms=duration/1000000 if duration >= 150000000 && milliseconds",
            "twice value if value == 150",
        )
        enter, inside, leave = events
        self.assertEqual(
            (enter["kind"], inside["symbol"], leave["kind"]), ("enter", "twice", "exit")
        )
        self.assertEqual(leave["duration"], leave["time"] - enter["time"])
        self.assertEqual(leave["fields"], {"milliseconds": 150, "ms": leave["duration"] // 1000000})
        self.assertEqual(self.events("waits%call if duration > 3600000000000 || $retval < 0"), [])

    def test_a_numbered_argument_has_the_width_of_its_parameter(self):
        program = build("values/conditions.c", flags=["-w"])
        first = self.trace("-P", "judge $arg1 $arg2 raw=$arg1:x32", "--", program).events[0]
        self.assertEqual(first["fields"], {"$arg1": -300, "$arg2": 124, "raw": "0xfffffed4"})

    def test_a_glob_has_no_result_for_a_void_function(self):
        trace = self.trace("-P", "us?%return $retval", "--", build("values/kinds.c"))
        self.assertEqual([event["fields"] for event in trace.events], [{}] * 4)

    def test_tail_calls_and_longjmp(self):
        events = self.events("jumps_*%call value $retval", "leaves%call value $retval")
        self.assertEqual(
            [event["fields"] for event in events if event["kind"] == "exit"],
            [
                {"value": 10, "$retval": 22},
                {"value": 3, "$retval": {"unavailable": "tail call"}},
                {"value": 1},
                {"value": 0, "$retval": 0},
            ],
        )

    def test_a_result_that_was_not_seen_decides_nothing(self):
        table = self.stat("-P", "jumps_*%call if $retval > 99", "--", build("values/calls.c"))
        self.assertEqual((table.rows, table.summary["undecided"]), ([], 1))

    def test_values_survive_a_recording_and_group(self):
        program = build("values/calls.c")
        self.record("-P", "factorial%call n $retval", "--", program)
        self.assertEqual(self.trace().events[-1]["fields"], {"n": 5, "$retval": 120})
        table = self.stat("-P", "factorial odd=n&1 n", "--by", "odd", "--sum", "n", "--", program)
        self.assertEqual({row["key"]["odd"]: row["sum"]["n"] for row in table.rows}, {0: 6, 1: 9})
