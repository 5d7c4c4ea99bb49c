"""Arguments and results are found where the x86-64 psABI puts them."""

from harness import Scenario, Toolchain, build, for_each
from values.places import OPTIMIZED_OUT

# Without optimisation, DWARF says nothing of where a parameter is at the entry.
UNOPTIMIZED = [Toolchain(compiler, ("-O0", "-w")) for compiler in ("gcc", "clang")]

VECTOR = {"x": [3, 4, 5, 6]}
C_VALUES = {
    "float_and_int": {"x": 3, "y": 4},
    "three_floats": {"x": [3, 4, 5]},
    "double_and_long": {"x": 3, "y": 4},
    "bits": {"x": 3, "y": 4, "z": 5},
    "bits_across_words": {"x": 3, "y": 2**58},
    "unaligned": {"x": 3, "y": 4},
    "packed_on_the_stack": {"x": 3, "y": 4},
    "aligned_member": {"x": 3, "y": 4, "z": 5},
    "only_extended": {"x": 3},
    "only_vector": VECTOR,
    "complex_across_words": {"x": 3, "y": [4, 0]},
    "extended_or_int": {"x": 3},
    "extended_or_double": {"x": 3},
    "extended_or_longs": {"x": 3},
    "vector_or_long": VECTOR,
    "vector_or_doubles": VECTOR,
    "short_vector": [3, 4],
    "word_vector": [3, 4],
    "quad": 3,
    "complex_extended": [3, 4],
    "complex_int": [3, 4],
}
GCC_VALUES = {
    "half": 3.5,
    "complex_half": [3, 4],
    "complex_quad": [3, 4],
    "decimal": "0x31c0000000000003",
}
CLASSES = "plain defaulted destructor own_copy never_copied only_moved only_assigned"


def known_part(value, like):
    """Of a union, only the member that was set."""
    if isinstance(like, dict) and like.keys() <= value.keys():
        return {name: value[name] for name in like}
    return value


class Convention(Scenario):
    def check(self, program, values):
        others = "first after real value"
        probes = ["-P", f"roomy_*%return {others} $retval", "-P", f"crowded_* {others}"]
        seen = {e["symbol"]: e["fields"] for e in self.trace(*probes, "--", program).events}
        self.assertEqual(len(seen), 2 * len(values))
        wrong = []
        for symbol, fields in seen.items():
            value = values[symbol.split("_", 1)[1]]
            expected = {"first": 1, "after": 2, "real": 0.5, "value": value, "$retval": value}
            wrong += [
                (symbol, name, field)
                for name, field in fields.items()
                if known_part(field, expected[name]) != expected[name]
            ]
        self.assertEqual(wrong, [])

    @for_each(UNOPTIMIZED)
    def test_c(self, toolchain):
        program = build("values/convention.c", toolchain)
        self.check(program, C_VALUES | (GCC_VALUES if toolchain.compiler == "gcc" else {}))
        (event,) = self.trace("-P", "old_style%return $params $retval", "--", program).events
        self.assertEqual(list(event["fields"].values()), [1, 3, 2, 0.5, 3])

    @for_each(UNOPTIMIZED)
    def test_cpp(self, toolchain):
        program = build("values/convention.cc", toolchain.plus("-std=c++17"))
        self.check(program, dict.fromkeys(CLASSES.split(), {"x": 3}))
        trace = self.trace("-P", "ignores after", "-P", "ignores%return after", "--", program)
        at_entry, at_return = (event["fields"]["after"] for event in trace.events)
        self.assertEqual(at_entry, 2)
        self.assertIn(at_return, (2, OPTIMIZED_OUT))

    @for_each(["-O0", "-O2"])
    def test_another_convention_gives_no_wrong_value(self, level):
        program = build("values/ms_abi.c", Toolchain("gcc", (level,)))
        passed = {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "$arg1": 1}
        probes = ["sum $params $arg1", "sum%return $params $arg1 $retval", "twice%return $retval"]
        trace = self.trace(*(word for probe in probes for word in ("-P", probe)), "--", program)
        at_entry, at_return, pair = (event["fields"] for event in trace.events)
        self.assertEqual(at_entry, passed)
        self.assertEqual(at_return.pop("$retval"), 15)
        for name, value in passed.items():
            self.assertIn(at_return[name], (value, OPTIMIZED_OUT))
        self.assertEqual(pair, {"$retval": OPTIMIZED_OUT})
