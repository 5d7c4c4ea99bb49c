"""-e processes."""

import json
import re
import shutil
from collections import Counter

from harness import GCC, Scenario, Trace, build

MAKEFILE = """\
all: a.o b.o c.o d.o
\t-@sh -c 'exit 3'
%.o:
\techo 'int $*;' | cc -xc -c -o $@ -
"""


def ends(trace):
    return [call.exit for call in trace.calls() if call.enter["event"] == "processes"]


class Processes(Scenario):
    def test_a_parallel_build_has_the_programs_of_strace(self):
        (self.folder / "Makefile").write_text(MAKEFILE)
        make = ["make", "-rs", "-B", "-j4"]
        self.execute("strace", "-ff", "-qq", "-z", "-o", "log", "-e", "trace=execve", *make)
        log = "".join(path.read_text() for path in self.folder.glob("log.*"))
        expected = Counter(re.findall(r'^execve\("[^"]*/([^"/]*)"', log, re.M))
        self.assertEqual(expected["cc1"], 4)
        self.record("-e", "processes", "--", *make)
        self.assertEqual(self.report().counts(), expected)
        self.assertEqual(self.stat("-e", "processes", "--", *make).counts(), expected)
        self.assertRegex(self.sonde("report").stdout, r"(?m)^ +4 .* cc1$")

        exits = ends(self.trace())
        pids = {end["pid"] for end in exits}
        failed = [end["fields"] for end in exits if end["fields"].get("status")]
        self.assertEqual([(f["argv"], f["status"]) for f in failed], [(["sh", "-c", "exit 3"], 3)])
        self.assertEqual(
            [e["symbol"] for e in exits if e["fields"]["parent"] not in pids], ["make"]
        )
        chrome = json.loads(self.sonde("export", "--format", "chrome", "-o", "-").stdout)
        slices = [event for event in chrome["traceEvents"] if event["ph"] in "BX"]
        self.assertEqual(Counter(event["name"] for event in slices), expected)

    def test_how_each_one_ends(self):
        long = self.folder / "a-name-of-more-than-15-bytes"
        shutil.copy("/bin/true", long)
        shell = f"sh -c 'kill $$'; (exit 5); env {long} '\x1b<b>' ''"
        trace = self.trace(
            "-e", "processes", "--", build("incidents/thread_execs.c"), "sh", "-c", shell
        )
        found = [(e["symbol"], *list(e["fields"].items())[3:]) for e in ends(trace)]
        self.assertEqual(
            found,
            [
                ("thread_execs", ("replaced_by", "sh")),
                ("sh", ("status", 0)),
                ("sh", ("status", 143), ("signal", "SIGTERM")),
                ("env", ("replaced_by", long.name)),
                (long.name, ("status", 0)),
            ],
        )
        self.assertEqual(ends(trace)[-1]["fields"]["argv"], [str(long), "\x1b<b>", ""])

    def test_cpu_time_is_each_program_s_own(self):
        script = "import time\nwhile time.process_time() < 0.1: pass\nprint(time.process_time_ns())"
        shell = f"/usr/bin/python3 -c '{script}'; sleep 0.2; :"
        table = self.stat("-e", "processes", "--sum", "cpu_ns", "--", "sh", "-c", shell)
        cpu = {row["symbol"]: row["sum"]["cpu_ns"] for row in table.rows}
        self.assertAlmostEqual(cpu["python3"] / int(table.result.stdout), 1, delta=0.5)
        self.assertLess(cpu["sh"] + cpu["sleep"], cpu["python3"])

    def test_long_arguments_are_cut_and_marked(self):
        (end,) = ends(self.trace("-e", "processes", "--", "true", "x" * 20000, "more"))
        self.assertEqual(end["fields"]["argv"], ["true", "x" * (16384 - len("true") - 1) + "…"])

    def test_probed_calls_nest_in_it_and_it_can_be_within(self):
        shell = f"{build('incidents/dies.c')} not thread; {build('incidents/signalled.c')}"
        sources = ["-e", "processes", "-P", "work%call", "-P", "quiet%call"]
        self.record(*sources, "--", "sh", "-c", shell)
        (quiet,) = [call for call in self.trace().calls() if call.symbol == "quiet"]
        self.assertEqual(quiet.parent.symbol, "signalled")
        self.assertEqual(
            self.report("--within", "dies").counts(), {"dies": 1, "work": 1, "quiet": 0}
        )

    def test_system_calls_nest_in_it_across_an_exec(self):
        trace = self.trace("-e", "processes,syscalls", "--", "sh", "-c", "env true; exec true")
        programs = [
            call for call in trace.calls() if not call.depth and "argv" in call.enter["fields"]
        ]
        self.assertEqual(
            [call.symbol for call in programs if call.symbol != "execve"],
            ["sh", "env", "true", "true"],
        )
        ends = [call.parent.symbol for call in trace.calls() if call.symbol == "exit_group"]
        self.assertEqual(ends, ["true", "true"])

    def test_nothing_is_mapped_into_them(self):
        def mappings(*tracer):
            return len(self.execute(*tracer, "cat", "/proc/self/maps").stdout.split("\n"))

        self.assertEqual(mappings("sonde", "stat", "-e", "processes", "--"), mappings())

    def test_a_leak_checker_still_works(self):
        program = build("incidents/dies.c", GCC.plus("-fsanitize=address"))
        self.assertEqual(self.stat("-e", "processes", "--", program, "not").counts(), {"dies": 1})

    def test_attached(self):
        subject = self.start("sh", "-c", "echo ready; read x; /bin/echo done; read x")
        self.assertEqual(subject.read_line(), "ready")
        bound = ["--", "sh", "-c", "echo armed; exec cat"]
        run = self.start_sonde(
            "trace", "--json", "-o", "out", "-e", "processes", "-p", subject.pid, *bound
        )
        self.assertEqual(run.read_line(), "armed")
        subject.send("\n")
        self.assertEqual(subject.read_line(), "done")
        result = run.finish()
        shell, echo = ends(Trace((self.folder / "out").read_text(), result))
        self.assertTrue(shell["began_earlier"] and shell["unfinished"])
        self.assertNotIn("status", shell["fields"])
        self.assertEqual(echo["fields"]["argv"], ["/bin/echo", "done"])
        subject.finish(stdin="\n")

    def test_an_orphan_has_the_parent_that_started_it(self):
        shell = "echo $$; (while kill -0 $$ 2>/dev/null; do :; done; exec /bin/true) &"
        trace = self.trace("-e", "processes", "--", "sh", "-c", f"sh -c '{shell}' | cat >pid")
        (orphan,) = [end for end in ends(trace) if end["symbol"] == "true"]
        self.assertEqual(orphan["fields"]["parent"], int((self.folder / "pid").read_text()))

    def test_the_padding_after_a_title_is_no_arguments(self):
        program = self.start(build("incidents/titled.c"), "x" * 100)
        program.read_line()
        (end,) = ends(self.trace("-e", "processes", "-p", program.pid, "--", "true"))
        self.assertEqual(end["fields"]["argv"], ["titled: idle"])

    def test_scripts_take_them(self):
        script = 'event:"processes" { printf("%s %d\\n", args.argv[0], args.status); }'
        result = self.sonde("run", "-q", "-e", script, "--", "sh", "-c", "/bin/false; exit 0")
        self.assertEqual(result.stdout.strip(), "/bin/false 1\nsh 0")
