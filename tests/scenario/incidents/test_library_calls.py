"""FUNCTION@plt."""

import re
from collections import Counter

from harness import CLANG, GCC, MATRIX, MUSL, STATIC, Scenario, Table, build, for_each

SOURCE = "incidents/library_calls.c"
PLAIN = ["-fno-builtin", "-U_FORTIFY_SOURCE"]
CALLS = {"strlen": 12, "strtol": 12, "srand": 3, "getppid": 6, "qsort": 1, "getuid": 1}
CALLS |= {"_setjmp": 1, "_longjmp": 1, "snprintf": 1, "puts": 1, "exit": 1}
LINKINGS = [
    GCC.plus("-Wl,-z,lazy"),
    GCC.plus("-Wl,-z,now", "-s"),
    GCC.plus("-fcf-protection", "-Wl,-z,ibtplt"),
    GCC.plus("-fno-plt"),
    GCC.plus("-fuse-ld=mold"),
    CLANG.plus("-fuse-ld=lld"),
    MUSL,
]


def chosen(counts):
    return {name: counts[f"{name}@plt"] for name in CALLS}


class LibraryCalls(Scenario):
    @for_each(MATRIX + LINKINGS)
    def test_counts_calls_and_results(self, toolchain):
        command = ["--", build(SOURCE, toolchain, PLAIN)]
        for probe in ("*@plt", "*@plt%call"):
            table = self.stat("-P", probe, *command)
            self.assertEqual((chosen(table.counts()), table.skipped), (CALLS, []))
            self.assertEqual(table.result.stdout, "1234455\n")
        trace = self.trace("-P", "*@plt%call first=$arg1 result=$retval", *command)
        calls = {call.symbol.removesuffix("@plt"): call for call in trace.calls()}
        self.assertEqual(chosen(trace.counts(kind="exit")), CALLS)

        def values(name, field):
            return [e["fields"][field] for e in trace.where(symbol=f"{name}@plt", kind="exit")]

        self.assertEqual(values("strlen", "result"), [0, 1, 4] * 4)
        self.assertEqual(values("strtol", "result"), [255] * 12)
        self.assertEqual([seed & 0xFFFFFFFF for seed in values("srand", "first")], [0, 4, 8])
        self.assertEqual(calls["getuid"].parent, calls["qsort"])
        self.assertTrue(calls["_longjmp"].exit["unwound"])
        self.assertTrue(calls["exit"].exit["unfinished"])
        self.assertEqual(calls["puts"].depth, calls["strlen"].depth)

    def test_a_real_program_has_the_counts_of_ltrace(self):
        command = ["sort", "--parallel=1", "/etc/passwd"]
        self.execute("ltrace", "-o", "log", *command)
        log = (self.folder / "log").read_text()
        expected = Counter(name + "@plt" for name in re.findall(r"^(\w+)\(", log, re.M))
        self.assertGreater(len(expected), 15)
        counts = self.stat("-P", "*@plt", "--", *command).counts()
        # ltrace does not see .plt.got, or a call through the GOT.
        slots = self.execute("readelf", "-rW", "/usr/bin/sort").stdout
        through_plt = {name + "@plt" for name in re.findall(r"JUMP_SLOT +\w+ (\w+)", slots)}
        self.assertEqual({name: counts[name] for name in through_plt & set(counts)}, dict(expected))

    def test_arguments_returns_and_conditions(self):
        probes = [
            "snprintf@plt%return text=$arg1:string a=$arg7:s32 b=$arg8:s32",
            "strlen@plt%return $arg1:string if $retval > 1",
            "getppid@plt%return",
            "_longjmp@plt%return",
        ]
        asked = [word for probe in probes for word in ("-P", probe)]
        trace = self.trace(*asked, "--", build(SOURCE, GCC, PLAIN))
        expected = {"snprintf@plt%return": 1, "strlen@plt%return": 4, "getppid@plt%return": 6}
        self.assertEqual(trace.counts(by="event"), expected)
        fields = trace.where(symbol="snprintf@plt")[0]["fields"]
        self.assertEqual((fields["a"], fields["b"]), (44, 55))
        self.assertEqual(trace.where(symbol="strlen@plt")[0]["fields"], {"$arg1": "four"})

    def test_they_nest_among_functions_and_have_stacks(self):
        command = ["--", build(SOURCE, GCC, PLAIN)]
        self.record("-g", "-P", "*%call", "-P", "*@plt%call", "-P", "libc!qsort%call", *command)
        calls = {call.symbol: call for call in self.trace().calls()}
        callers = [call.symbol for call in calls["getuid@plt"].callers()]
        self.assertEqual(callers[:4], ["compare", "qsort", "qsort@plt", "main"])
        self.assertEqual(calls["strtol@plt"].parent.symbol, "by_tail_call")
        stack = [frame["symbol"] for frame in calls["getppid@plt"].enter["stack"]]
        self.assertEqual(stack[:2], ["around", "main"])
        self.assertEqual(self.report("--within", "qsort@plt").counts()["getuid@plt"], 1)

    def test_an_exception_ends_them(self):
        trace = self.trace("-P", "*@plt%call", "--", build("incidents/library_throws.cc"))
        throws = [call for call in trace.calls() if "throw_out_of_range" in call.symbol]
        self.assertEqual([call.exit.get("unwound") for call in throws], [True] * 5)
        depths = {call.depth for call in trace.calls() if call.symbol == "getppid@plt"}
        self.assertEqual(depths, {throws[0].depth})

    @for_each([GCC, GCC.plus("-fno-pie", "-no-pie")])
    def test_calls_through_a_pointer_are_said_to_be_unseen(self, toolchain):
        table = self.stat("-P", "*@plt", "--", build(SOURCE, toolchain, PLAIN))
        marked = [(row["symbol"], row["count"]) for row in table.where(approximate=True)]
        self.assertEqual(marked, [("close@plt", 1)])
        (warning,) = table.summary["warnings"]
        self.assertIn("may also call close through a pointer", warning)

    def test_in_scripts(self):
        script = """
            at:"srand@plt" { @seeds = sum((int32)arg0); }
            at:"getppid@plt%return" { @parents = count(); }
            at:"str*@plt%return" { @results = sum(retval); }"""
        for toolchain in (GCC, CLANG.plus("-Os")):
            output = self.sonde("run", "-e", script, "--", build(SOURCE, toolchain, PLAIN)).stdout
            found = dict(re.findall(r"@(\w+): (\d+)", output))
            self.assertEqual(found, {"seeds": "12", "parents": "6", "results": str(20 + 12 * 255)})
        script = 'at:"puts@plt" { override(1); }'
        command = ["--", build(SOURCE, GCC, PLAIN)]
        refusal = self.sonde("run", "--unsafe", "-e", script, *command, status=125)
        self.assertIn("override is not for @plt", refusal.stderr)

    def test_attached_inside_one(self):
        subject = self.start("cat")
        subject.send("ready\n")
        self.assertEqual(subject.read_line(), "ready")
        sources = ["-P", "*@plt%call", "-p", subject.pid, "--", "sh", "-c", "echo armed; exec cat"]
        run = self.start_sonde("stat", "--json", "-o", "out", *sources)
        self.assertEqual(run.read_line(), "armed")
        for _ in range(3):
            subject.send("line\n")
            self.assertEqual(subject.read_line(), "line")
        result = run.finish()
        self.assertEqual(Table((self.folder / "out").read_text(), result).counts()["write@plt"], 3)
        subject.finish()

    def test_mistakes(self):
        program = build(SOURCE, GCC, PLAIN)
        for probe, target, message in (
            ("strlem@plt", program, r"does not call strlem in a library(?s:.*)strlen"),
            ("strlen@plt", build(SOURCE, STATIC, PLAIN), "linked statically"),
            ("strlen@plt+4", program, "takes a whole function"),
        ):
            self.assertRegex(
                self.sonde("stat", "-P", probe, "--", target, status=125).stderr, message
            )
        self.assertIn("qsort@plt", self.sonde("probe", "-x", program, "-F", "*@plt").stdout)
