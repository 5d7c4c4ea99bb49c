"""The types of libstdc++ and libc++, against what the program prints through their interfaces."""

from harness import CLANG, GCC, Toolchain, build, for_each, scaled
from values.places import FAULT
from values.printed import Printed, printed

GNU = Toolchain("gcc", ("-O0",))
LLVM = Toolchain("clang", ("-O0", "-stdlib=libc++"))
LIBRARIES = [GNU, LLVM]
BUILDS = LIBRARIES + scaled(
    [Toolchain("clang", ("-O0",))],
    [GCC, CLANG, CLANG.plus("-stdlib=libc++"), GNU.plus("-D_GLIBCXX_DEBUG")],
)
NO_ELEMENT = {"unavailable": "no such element"}
TOO_LONG = {"unavailable": "search too long"}


def containers(toolchain):
    return build("values/containers.cc", toolchain, ["-std=c++20"])


class Cpp(Printed):
    def check(self, place, expected, *command):
        hits, _ = self.traced(place, list(expected), *command)
        self.assertEqual(hits[0], expected)

    @for_each(BUILDS)
    def test_values_are_those_that_the_program_prints(self, toolchain):
        self.check_probe(containers(toolchain))

    @for_each(LIBRARIES)
    def test_a_script(self, toolchain):
        self.check_script(containers(toolchain))

    @for_each(LIBRARIES)
    def test_the_locals_of_a_stack(self, toolchain):
        program = self.start(containers(toolchain), "wait")
        text = "".join(line + "\n" for line in iter(lambda: program.read_line().strip(), "waiting"))
        (thread,) = [
            line
            for line in self.json("stack", "--locals", "-p", str(program.pid))
            if line["type"] == "thread"
        ]
        (frame,) = [frame for frame in thread["stack"] if frame["symbol"] == "main"]
        found = {f"r.{name}": value for name, value in frame["locals"]["r"].items()}
        del found["r.derived"], found["r.block"], found["r.again"]
        self.assertEqual(found, {name: printed(text)[name] for name in found})

    @for_each(LIBRARIES)
    def test_what_is_not_there(self, toolchain):
        missing = "r.items[3] r.items[-1] r.list[3] r.queue[140] r.bits[70] r.names[61] *r.never"
        missing += ' r.headers["hosts"] r.no_names[0] r.no_squares[0] r.users["cy"]'
        expected = dict.fromkeys(missing.split() + ["r.no_items.back()"], NO_ELEMENT)
        expected |= {
            "r.nobody->id": FAULT,
            "r.word.0": {"unavailable": "other variant"},
            "r.items[1..9]": [20, 30],
        }
        self.check("inspect", expected, containers(toolchain))

    @for_each(LIBRARIES)
    def test_conditions(self, toolchain):
        counts = {
            'r.headers["host"] == 1 && r.user->name == "alice"': 1,
            "r.items.size() > 3": 0,
            "r.zero && r.user && !r.nobody": 1,
            "r.never": 0,
            "r.squares.contains(two + 1)": 1,
        }
        definitions = [f"-Pp{i}=inspect if {condition}" for i, condition in enumerate(counts)]
        table = self.stat(*definitions, "--", containers(toolchain))
        found = table.counts("event")
        self.assertEqual({text: found[f"p{i}"] for i, text in enumerate(counts)}, counts)
        self.assertEqual(table.summary["undecided"], 0)

    @for_each(LIBRARIES)
    def test_an_optional_in_a_register(self, toolchain):
        hits, _ = self.traced("half%return", ["$retval"], containers(toolchain))
        self.assertEqual(hits, [{"$retval": 4}, {"$retval": None}])

    def test_each_name_that_is_shown_can_be_typed(self):
        shown = {"Base::level": 1, "Base::level_2": 2, "level": 3}
        expected = {f"r.derived.{name}": value for name, value in shown.items()}
        self.check("inspect", expected | {"r.derived": shown}, containers(GNU))

    @for_each(LIBRARIES)
    def test_large_containers_are_cut_and_searched(self, toolchain):
        named = sorted(f"key {i}" for i in range(20000))[:256]
        expected = {
            "large.tree": [[i, -i] for i in range(256)] + ["…"],
            "large.named": {key: int(key[4:]) for key in named} | {"…": "…"},
            "large.list": [*range(256), "…"],
            "large.tree[19999]": -19999,
            'large.named["key 9999"]': 9999,
            "large.table.size()": 20000,
            "large.list[5000]": 5000,
            "large.list[19999]": TOO_LONG,
            "large.table[-1]": TOO_LONG,
        }
        self.check("measure", expected, containers(toolchain), "large")

    @for_each(LIBRARIES)
    def test_broken_containers(self, toolchain):
        broken = [f"broken.{name}" for name in ("circle", "torn", "tree", "table", "backwards")]
        searches = ['junk.headers["a"]', "junk.squares[1]", "junk.list[2]", 'junk.deep["a"][1]']
        hits, _ = self.traced(
            "survive", [*broken, "broken.sound", "junk", *searches], containers(toolchain), "broken"
        )
        self.assertEqual(len(hits), 50)
        for hit in hits:
            self.assertEqual([hit[name] for name in broken], [FAULT] * len(broken))
            self.assertEqual(hit["broken.sound"], [1, 2])

    def test_a_search_that_outlasts_a_timer(self):
        self.check("measure", {"large.list[5999]": 5999}, containers(GNU), "timer")

    def test_mistakes(self):
        for text, message in {
            "r.items.capacity()": "cannot work out capacity()",
            'r.items["a"]': "an index must be an integer",
            "r.headers[1]": "cannot be compared with an integer",
            "r.tuple[3]": "a constant from 0 to 2",
            "r.user->nmae": "User has no member nmae",
        }.items():
            result = self.sonde("trace", "-P", f"inspect {text}", "--", containers(GNU), status=125)
            self.assertIn(message, result.stderr)
