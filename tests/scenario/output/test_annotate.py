"""sonde annotate and --by address, against perf annotate, objdump and addr2line."""

import os
import re
import shutil
from collections import Counter

from harness import PROGRAMS, PYTHON, Scenario, for_each
from harness.output import Table
from page import line_of

ROUNDS = 100_000
MIXED, INLINED, SELDOM, NEVER = (
    line_of(comment, "output/mill.c") for comment in ("mixed", "inlined", "seldom", "never")
)


def counts(lines, by):
    return +Counter({line[by]: line["count"] for line in lines})


class Annotate(Scenario):
    def compile(self, *flags, compiler="gcc"):
        if not (self.folder / "mill.c").exists():
            shutil.copyfile(PROGRAMS / "output/mill.c", self.folder / "mill.c")
        self.execute(compiler, "-g", "-O2", *flags, "mill.c", "-o", "mill")

    def sample(self, *sources, rounds=ROUNDS):
        self.record("-e", "cpu-clock:u", "-F", 4000, *sources, "--", "./mill", rounds)

    def annotate(self, *arguments):
        result = self.sonde("annotate", "--json", *arguments)
        return Table(result.stdout, result)

    def notes(self, *arguments):
        (function,) = self.annotate(*arguments).of_type("function")
        return " ".join(note["text"] for note in function["notes"])

    @for_each(["gcc", "clang"])
    def test_against_perf_and_binutils(self, compiler):
        self.compile(compiler=compiler)
        perf = "perf record -q --no-bpf-event -N -e cpu-clock:u -F 4000 -o perf.data ./mill"
        self.execute(*perf.split(), ROUNDS)
        ours = self.annotate("-i", "perf.data", "-M", "intel", "grind")
        instructions = ours.of_type("instruction")

        text = self.execute(*"perf annotate --stdio -n -i perf.data -s grind".split()).stdout
        rows = re.findall(r"(?m)^ +(\d+) +: +([0-9a-f]+):", text)
        theirs = +Counter({f"0x{address}": int(count) for count, address in rows})
        self.assertGreater(theirs.total(), 50)
        self.assertEqual(counts(instructions, "address"), theirs)
        by_address = self.report("-i", "perf.data", "--by", "address", "grind").rows
        self.assertEqual({row["key"]["address"]: row["count"] for row in by_address}, theirs)

        objdump = "objdump -M intel --no-show-raw-insn --disassemble=grind mill"
        listed = re.findall(r"(?m)^ +([0-9a-f]+):\t(.*)", self.execute(*objdump.split()).stdout)
        self.assertEqual([i["address"] for i in instructions], [f"0x{at}" for at, _ in listed])
        for instruction, (_, text) in zip(instructions, listed):
            if text.startswith(("div", "add", "xor", "push", "ret", "j", "call")):
                self.assertEqual(instruction["text"].split()[0], text.split()[0])
            for name in re.findall(r"<(?:\w+@plt|flour)>", text):
                self.assertIn(name, instruction["text"])

        outer: Counter[int] = Counter()
        inner: Counter[int] = Counter()
        for address, count in theirs.items():
            places = self.execute("llvm-addr2line", "-i", "-e", "mill", address).stdout
            lines = [int(line) for line in re.findall(r"mill\.c:(\d+)", places)]
            outer[lines[-1]] += count
            inner[lines[0]] += count * (len(lines) > 1)
        for kind, expected in ("line", outer), ("inlined_line", inner):
            found = [{"line": 0} | line for line in ours.of_type(kind)]
            self.assertEqual(counts(found, "line"), +expected)

    def test_a_large_program_reads_as_in_objdump(self):
        self.record("-e", "cpu-clock:u", "--", PYTHON, "-c", "for i in range(2_000_000): pass")
        listed = self.annotate("--no-source", "_PyEval_EvalFrameDefault")
        ours = {int(i["address"], 16): i["text"] for i in listed.of_type("instruction")}
        bounds = [f"--start-address={min(ours)}", f"--stop-address={max(ours) + 16}"]
        text = self.execute("objdump", "-d", "--no-show-raw-insn", *bounds, PYTHON).stdout
        theirs = {int(at, 16): rest for at, rest in re.findall(r"(?m)^ +([0-9a-f]+):\t(.*)", text)}
        self.assertGreater(len(ours), 1000)
        for address, text in ours.items():
            if re.match(r"j|call|set|cmov|movz|movs[bwl][wlq]|movq ", theirs[address]):
                self.assertEqual(text.split()[0], theirs[address].split()[0])
                self.assertEqual("*" in text, "*" in theirs[address])

    def test_an_inlined_function_and_the_hottest(self):
        self.compile()
        self.sample()
        grind, mix = self.annotate(), self.annotate("mix")
        self.assertEqual(grind.of_type("function")[0]["symbol"], "grind")
        self.assertEqual(
            counts(mix.of_type("line"), "line"), counts(grind.of_type("inlined_line"), "line")
        )
        self.assertEqual({i["host"] for i in mix.of_type("instruction")}, {"grind"})
        text = self.sonde("annotate", "grind").stdout
        self.assertRegex(text, rf"\d% +[\d,]+ +{INLINED} +sum \+= mix\(round\);")
        self.assertRegex(text, rf"\d% +[\d,]+ +mix +mill.c:{MIXED} +flour = ")
        self.assertRegex(text, r"call\w* 0x\w+ <rand@plt>")

    def test_exact_counts_of_lines(self):
        self.compile("-O0")
        for sources in ["-e", "cpu-clock:u"], []:
            self.record(*sources, "-P", "grind:*", "-P", f"mill.c:{SELDOM}", "--", "./mill", 20_000)
            times = {
                line["line"]: line.get("times") for line in self.annotate("grind").of_type("line")
            }
            self.assertEqual([times[INLINED], times[SELDOM], times[NEVER]], [20_000, 200, 0])

    def test_a_changed_or_missing_binary(self):
        self.compile()
        self.sample()
        before = counts(self.annotate("grind").of_type("instruction"), "address")
        self.compile("-O1")
        self.assertIn("is no longer the build that was recorded", self.notes("grind"))
        after = self.annotate("grind")
        self.assertEqual(counts(after.of_type("instruction"), "address"), before)
        self.assertFalse(any("text" in each for each in after.of_type("instruction")))
        self.assertIn(MIXED, counts(after.of_type("inlined_line"), "line"))
        (self.folder / "mill").unlink()
        self.assertIn("mill is gone", self.sonde("annotate", "grind").stdout)

    def test_a_binary_without_a_build_id_is_known_by_its_date(self):
        self.compile("-Wl,--build-id=none")
        self.sample()
        self.assertEqual(self.notes("grind"), "")
        os.utime(self.folder / "mill", (0, (self.folder / "sonde.data").stat().st_mtime + 5))
        self.assertIn("was written after the run", self.notes("grind"))

    def test_a_changed_or_missing_source(self):
        self.compile()
        self.sample()
        source = self.folder / "mill.c"
        os.utime(source, (0, (self.folder / "mill").stat().st_mtime + 5))
        self.assertIn("changed after the program was built", self.notes("grind"))
        moved = self.folder / "moved"
        moved.mkdir()
        text = source.read_bytes().replace(b"/* inlined */", b"/* \x1b[2J */")
        (moved / "mill.c").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
        source.unlink()
        self.assertIn("The file is not there", self.notes("grind"))
        lines = self.annotate("--source-dir", "moved", "grind").of_type("line")
        self.assertIn("        sum += mix(round); /* \x1b[2J */", [line["text"] for line in lines])
        self.assertNotIn("\x1b", self.sonde("annotate", "--source-dir", "moved").stdout)

    def test_code_without_symbols_or_lines(self):
        self.compile("-s")
        self.sample()
        table = self.annotate()
        (function,) = table.of_type("function")
        self.assertEqual(sum(i["count"] for i in table.of_type("instruction")), function["count"])
        self.assertIn("no source lines", self.notes(function["symbol"]))

    def test_messages(self):
        self.compile()
        self.sample("-g")
        for words, message in [
            (["grnd"], "Did you mean: grind"),
            (["_start"], "_start has no samples of its own"),
            (["-e", "cycles"], "no sampled event matches"),
            (["sonde.data"], "sonde annotate -i sonde.data"),
        ]:
            self.assertIn(message, self.sonde("annotate", *words, status=1).stderr)
        self.record("-P", "grind", "--", "./mill", 1)
        self.assertIn("has no samples", self.sonde("annotate", "grind", status=1).stderr)
