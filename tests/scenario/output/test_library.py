"""The public C API, and the examples as built against an installed copy."""

import re
import subprocess

from harness import ROOT, Scenario, Toolchain, build
from harness.library import build_with_library
from harness.places import BUILD, cached
from story import record_story


def installed():
    """The folder that an installed library is in, and the root that it is installed under."""

    def install(folder):
        command = ["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder]
        subprocess.run(command, check=True, capture_output=True)

    inputs = [BUILD / "libsonde.so", *sorted(ROOT.glob("include/sonde/*.h"))]
    root = cached("installed", [path.read_bytes() for path in inputs], install)
    return next(root.rglob("libsonde.so")).parent, root


class Installed(Scenario):
    def flags(self):
        libraries, root = installed()
        env = {"PKG_CONFIG_PATH": f"{libraries}/pkgconfig", "PKG_CONFIG_SYSROOT_DIR": str(root)}
        flags = self.execute("pkg-config", "--cflags", "--libs", "sonde", env=env).stdout.split()
        return [*flags, f"-Wl,-rpath,{libraries}", "-Wall", "-Wextra", "-Werror"]

    def example(self, name):
        return build(ROOT / "examples" / f"{name}.c", flags=self.flags())

    def test_slow_calls(self):
        example = self.example("slow_calls")
        printed = self.execute(example, "nanosleep", 10, "sleep", 0.02).stdout
        self.assertRegex(printed, r"^\w*nanosleep took [\d.]+ ms in thread \d+ and returned 0\n$")
        self.assertEqual(self.execute(example, "nanosleep", 1e6, "sleep", 0.02).stdout, "")

    def test_count_own_calls(self):
        printed = self.execute(self.example("count_own_calls")).stdout
        self.assertRegex(printed, r"^sonde counted ([1-9]\d{3,}) comparisons, and the program \1\n")

    def test_ninja_log(self):
        log = "# ninja log v5\n0\t30\t0\ta.o\tf\n10\t50\t0\tb.o\tf\n50\t55\t0\tapp\tf\n"
        self.execute(self.example("ninja_log"), stdin=log)
        durations = {row["event"]: row["total_ns"] / 1e6 for row in self.report().rows}
        self.assertEqual(durations, {"a.o": 30, "b.o": 40, "app": 5})
        self.assertEqual([call.enter["tid"] for call in self.trace().calls()], [1, 2, 1])

    def test_it_exports_just_what_the_headers_declare(self):
        library = installed()[0] / "libsonde.so"
        self.assertIn("soname: [libsonde.so.0]", self.execute("readelf", "-d", library).stdout)
        symbols = self.execute("nm", "-D", "--defined-only", library).stdout
        headers = "".join(path.read_text() for path in ROOT.glob("include/sonde/*.h"))
        declared = re.findall(r"^SONDE_API [^(]*?(\w+)\(", headers, re.M)
        added = "annotate compare place_language report_start_run stack stream_keep_names_whole"
        later = {f"sonde_{name}": "0.2" for name in added.split()}
        later |= {name: "0.2" for name in declared if name.startswith("sonde_script_")}
        self.assertEqual(
            sorted(re.findall(r" [^A] (\S+)", symbols)),
            sorted(f"{name}@@SONDE_{later.get(name, '0.1')}" for name in declared),
        )

    def test_the_header_is_strict_c_and_cxx(self):
        for language, standard in (("c", "c11"), ("c++", "c++11")):
            command = ["gcc", "-fsyntax-only", "-pedantic", f"-std={standard}", "-x", language, "-"]
            self.execute(*command, *self.flags(), stdin="#include <sonde/sonde.h>\n")


class Interface(Scenario):
    def run_case(self, *arguments):
        return self.execute(build_with_library("output/library.c"), *arguments).stdout

    def test_a_reader_gives_all_that_a_source_takes(self):
        record_story(self)
        self.run_case("copy", "sonde.data", "copy.data")
        self.assertEqual(len(self.trace().events), 20 * 12 + 2)
        self.assertEqual(self.trace("-i", "copy.data").events, self.trace().events)

    def test_an_own_source_is_merged_with_probes(self):
        program = build("output/shop.cc", Toolchain("gcc", ("-O0",)))
        ticks = int(self.run_case("beside", "shop::leak%call", program))
        trace = self.trace()
        self.assertEqual(len(trace.calls()), 15)
        self.assertEqual(len(trace.where(event="tick")), ticks)

    def test_mistakes_of_a_source_are_named(self):
        self.assertRegex(
            self.run_case("misbehave"),
            "`size`.*\n.*a name\n.*open enter.*\naccepted\n.*more fields.*\n.*\naccepted\naccepted",
        )
        report = self.report()
        self.assertEqual(report.counts(by="event"), {"left open": 1, "late": 1, "counted": 7})
        self.assertIn("too late", report.result.stderr)

    def test_a_program_traces_itself(self):
        printed = self.run_case("self", 2_000_000)
        self.assertRegex(printed, r"(?s)wrok.*\bwork\b")
        self.assertIn("children: -1", printed)
        self.assertEqual(self.report().counts(), {"work": 2_000_000})


class Structs(Scenario):
    def lines(self):
        script = "exec 2>/dev/null; . /none"
        probes = ["-P", "libc!*%call", "-e", "page-faults:u", "-c", "10"]
        self.record(*probes, "--", "sh", "-c", script, status=None)
        return self.execute(build_with_library("output/sizes.c"), "sonde.data").stdout.splitlines()

    def test_a_wrong_size_is_named(self):
        answers = dict(line.split(": ", 1) for line in self.lines() if ": " in line)
        self.assertIn("does not know", answers["newer, set"])
        self.assertIn("`size` is 0", answers["run, 0"])
        self.assertIn("`size` is 0", answers["export, 0"])
        self.assertEqual((answers["report, 0"], answers["newer, unset"]), ("fine", "fine"))

    def test_events_have_the_marks_of_the_json(self):
        lines = [line for line in self.lines() if re.fullmatch(r"[-\d ]+", line)]
        marks = ("tail", "unwound", "unfinished")
        events = self.trace().events
        self.assertTrue(all(any(event.get(key) for event in events) for key in marks[1:]))
        self.assertEqual(
            [[int(word) for word in line.split()] for line in lines],
            [[event.get("cpu", -1), *(event.get(key, 0) for key in marks)] for event in events],
        )
