"""Values of every kind, in C, C++, Rust and Fortran."""


from harness import (
    COMPILERS,
    GCC,
    MUSL,
    STATIC,
    Scenario,
    Toolchain,
    build,
    cpu_flag,
    for_each,
    needs,
)
from values.places import FAULT, LEVELS, OPTIMIZED_OUT, line_of, probes

INSPECT = line_of("kinds.c", "inspect")


class Values(Scenario):
    def check(self, program, place, expected, *arguments):
        """`expected` has each argument as it is typed, with its value at the first hit."""
        named = " ".join(f"v{i}={text}" for i, text in enumerate(expected))
        fields = self.trace("-P", f"{place} {named}", "--", program, *arguments).events[0]["fields"]
        self.assertEqual(dict(zip(expected, fields.values())), expected)

    @for_each(LEVELS + [STATIC, MUSL])
    def test_c(self, toolchain):
        program = build("values/kinds.c", toolchain)
        # Newer versions of clang give an optimised array of variable length no location.
        gdb = self.execute("gdb", "-nx", "-batch", "-ex", f"info scope {INSPECT}", program).stdout
        self.check(
            program,
            INSPECT,
            {
                "node->next->id": 2,
                "(*node).weight": 2.5,
                "node->colour": "BLUE",
                "node->next->colour": 9,
                "node->name": "first \033[31m\udcff",
                "node->next->name": None,
                "node->next->next": "0x0",
                "node->next->next->id": FAULT,
                "*node->next->next": FAULT,
                "node->flags": {
                    "low": 5,
                    "middle": -3,
                    "wide": 0x123456789A,
                    "on": True,
                },
                "node->grid": [[1, 2, 3], [4, 5, -6]],
                "node->grid[1][from]": -6,
                "node->tag": "tag",
                "node->bytes": [1, 2, 3, 4],
                "values[3]": 9,
                "values[from..to]": [6, 9, 12],
                "values[to..from]": [],
                "values[0..to*1000]": [3 * i for i in range(256)] + ["…"],
                "*(values+from)": 6,
                "&values[to]-values": 4,
                "sized": OPTIMIZED_OUT if "sized is optimized out" in gdb else [0, 1, 4, 9],
                "calls": 1,
                "global": -7,
                "file_static@kinds.c": 0xFFFFFFF0,
                "per_thread": 11,
                "huge": -(2**100),
                "long_text": "x" * 1024 + "…",
                "((struct node *)raw)->id": 2,
                "*(int*)raw": 2,
                "(char)node->whole": 1,
                "(float)to/8": 0.5,
                "global/2": -3,
                "to/(from-2)": FAULT,
                "node->colour==BLUE": True,
                'node->tag=="tag"': True,
                'node->name=="first"': False,
                "$comm": "kinds",
                '$comm=="kinds"': True,
            },
        )

    def test_types_after_a_colon(self):
        self.check(
            build("values/kinds.c"),
            "inspect",
            {
                "global:u8": 249,
                "global:x16": "0xfff9",
                "node->weight:x64": "0x4004000000000000",
                "node->weight:f32": 2.5,
                "node->whole:b8@8/32": 2,
                "values:s32[3]": [0, 3, 6],
                "node->name[0..4]:string": "first",
                "&table[1]:symbol": "table+0x4",
                "%ip:symbol": "inspect",
            },
        )

    def test_without_debug_information(self):
        self.check(
            build("values/kinds.c", flags=["-g0"]),
            "inspect",
            {
                "$arg3:s32": 2,
                "arg4:s32": 4,
                "%dx:s32": 2,
                "cx:s32": 4,
                "%edx": 2,
                "+0($arg1):s32": 1,
                "+0(+8(%di)):string": "first \033[31m\udcff",
                "+24(%di):f64": 2.5,
                "+4($arg2):u32[2]": [3, 6],
                "@global": -7,
                "@per_thread": 11,
                "$stack0==+0($stack)": True,
                "-8(0)": FAULT,
            },
        )

    @for_each(LEVELS)
    def test_sets_of_variables(self, toolchain):
        definitions = probes(f"{INSPECT} $vars", "reals $params")
        at_line, at_entry = self.trace(
            *definitions, "--", build("values/kinds.c", toolchain)
        ).events
        self.assertEqual(
            set(at_line["fields"]),
            {"node", "values", "from", "to", "raw", "calls", "sized"},
        )
        self.assertEqual(
            at_entry["fields"],
            {"single": 0.1, "twice": -1.5, "extended": 3.25, "odd": "nan"},
        )

    def test_strings_cannot_control_the_terminal(self):
        text = self.sonde("trace", "-P", "inspect node->name", "--", build("values/kinds.c")).stdout
        self.assertIn("first", text)
        self.assertNotIn("\033", text)

    @for_each(LEVELS)
    def test_cpp(self, toolchain):
        program = build("values/classes.cc", toolchain, ["-std=c++17"])
        self.check(
            program,
            "shop::Item::weigh",
            {
                "this->name": "a name that is too long to be stored in place",
                "count": 3,
                "this->shared": 77,
                "size": "large",
                "size==Size::large": True,
                "label": "nul\0inside",
                "total": 10,
                "copy": "short",
                'copy=="short"': True,
                'label=="nul"': False,
                "after": 8,
                "visits": 4,
                "shop::Item::made": 12,
            },
        )
        definitions = probes(
            "shop::largest values tag",
            '"shop::Item::operator*" factor',
            "shop::greet%return $retval times",
        )
        self.assertEqual(
            [event["fields"] for event in self.trace(*definitions, "--", program).events],
            [
                {"factor": 2},
                {"values": [1, 2, 3], "tag": "ints"},
                {"values": [0.5], "tag": "reals"},
                {"$retval": "hhh", "times": 3},
            ],
        )

    @for_each(LEVELS)
    def test_a_lambdas_lines_are_its_own(self, toolchain):
        program = build("values/classes.cc", toolchain, ["-std=c++17"])
        definitions = probes(f"in={line_of('classes.cc', 'lambda')} step")
        if toolchain.compiler == "gcc":
            definitions += probes(f"at={line_of('classes.cc', 'caller')} count")
        trace = self.trace(*definitions, "--", program)
        self.assertEqual(
            [event["fields"] for event in trace.where(event="in")], [{"step": 5}, {"step": 6}]
        )
        self.assertEqual(trace.counts("event")["at"], 2 if toolchain.compiler == "gcc" else 0)

    def test_rust(self):
        self.check(
            build("values/strings.rs", flags=["-Copt-level=0"]),
            "strings::describe",
            {
                "name": "borrowed",
                "owned": "héllo",
                'name=="borrowed"': True,
                "part": [1, -2],
                "missing": "None",
                "order.tags[1]": 5,
                "*order": {"id": 7, "note": {"Some": {"__0": 2}}, "tags": [4, 5]},
            },
        )

    def test_fortran(self):
        program = build("values/bounds.f90", Toolchain("gfortran", ("-O0",)))
        line = f"{line_of('bounds.f90', 'shown')} plain shifted grid sized"
        at_line, at_return = self.trace(*probes(line, "work_%return count"), "--", program).events
        self.assertEqual(
            list(at_line["fields"].values()),
            [[1, 2, 3, 4], [7, 8, 9], [[1, 2], [3, 4], [5, 6]], [5, 6]],
        )
        self.assertIn(at_return["fields"]["count"], (2, OPTIMIZED_OUT))

    @needs(cpu_flag("avx"))
    def test_a_ymm_register(self):
        program = build("values/vectors.c", flags=["-mavx"])
        (event,) = self.trace("-P", "twice value %ymm1:f32[8]", "--", program).events
        self.assertEqual(list(event["fields"].values()), [[1, 2, 3, 4, 5, 6, 7, 8]] * 2)

    @for_each(["plain", "blocked", "seccomp"])
    def test_bad_pointers(self, setting):
        trace = self.trace("-P", "take step text", "--", build("values/pointers.c"), setting)
        self.assertEqual(trace.summary["events"], 2007)
        self.assertEqual(
            {event["fields"]["step"]: event["fields"]["text"] for event in trace.events},
            {
                1: None,
                2: FAULT,
                3: FAULT,
                4: "xxxx",
                5: FAULT,
                6: "x" * 1024 + "…",
                7: "xxx",
                8: FAULT,
            },
        )

    @for_each(
        {
            "entry": ("take if *text == 'x'", 2003, 4),
            "guarded": ("take if step > 1 && step < 8 && *text == 'x'", 2003, 2),
            "call": ("take%call if *text == 'x'", 2003, 4),
            "exit": ("take%return if text[%sp - %sp] == 'x'", 2003, 4),
            "with_duration": ("take%call if *text == 'x' || duration < 0", 2003, 4),
            "division": ("take if 1 / (step - 7) < 9", 7, 2000),
            "never": ("take if step == 7", 2000, 0),
        }
    )
    def test_a_condition_that_faults_is_counted(self, case):
        probe, holds, faults = case
        command = ("-P", probe, "--", build("values/pointers.c"), "plain")
        self.record("-g", *command)
        for table in (self.stat(*command), self.report()):
            self.assertEqual(table.counts(), {"take": holds})
            self.assertEqual((table.summary["undecided"], table.summary["lost"]), (faults, 0))
            self.assertEqual(f": {faults:,} of take" in str(table.summary["warnings"]), faults > 0)

    @for_each(LEVELS)
    def test_conditions_hold_when_c_says(self, toolchain):
        program = build("values/conditions.c", toolchain, ["-w"])
        lines = [line.split(" ", 1) for line in self.execute(program).stdout.splitlines()]
        for place in ("judge", line_of("conditions.c", "judge")):
            definitions = probes(*(f"c{i}={place} if {text}" for i, (_, text) in enumerate(lines)))
            counts = self.stat(*definitions, "--", program).counts("event")
            self.assertEqual(
                {text: counts[f"c{i}"] for i, (_, text) in enumerate(lines)},
                {text: int(count) for count, text in lines},
            )

    @for_each(COMPILERS + [GCC.plus("-O0")])
    def test_markers(self, toolchain):
        program = build("values/markers.c", toolchain)
        trace = self.trace(
            *probes(
                "sdt_shop:sale $arg1 $arg2:string $arg3 $arg4 index",
                "sdt_shop:all-done",
            ),
            "--",
            program,
        )
        self.assertEqual(
            [(event["event"], *event["fields"].values()) for event in trace.events],
            [
                ("sdt_shop:sale", -1, "tea", 20, 5, 1),
                ("sdt_shop:sale", -2, "tea", 30, 5, 2),
                ("sdt_shop:all__done", 40),
            ],
        )
        self.assertEqual(trace.result.stdout, "1\n")
