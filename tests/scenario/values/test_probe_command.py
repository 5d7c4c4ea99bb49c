"""sonde probe, and what a mistake in a definition teaches."""

import os
import re
import shutil

from harness import ROOT_USER, Scenario, Toolchain, build, for_each, needs
from values.places import line_of, probes

INSPECT = line_of("kinds.c", "inspect")

MISTAKES = {
    "function": ("inpsect", "Did you mean: inspect"),
    "file": ("kidns.c:3", "Did you mean: kinds.c"),
    "variable": (f"{INSPECT} nodes", "In scope here: node, values, from, to, raw"),
    "member": ("inspect node->weigth", "Its members: id, name, next, weight"),
    "type": ("inspect (struct nod*)raw", "Did you mean: node"),
    "line": ("kinds.c:2", "The nearest that has: kinds.c:"),
    "relative line": ("inspect:99", r"The nearest that has: inspect:\d+ \(line"),
    "pattern": ("inspect;absent", "no line with code matches"),
    "offset": ("inspect+99999", "past the end"),
    "address": ("0x1", "as nm or objdump prints it"),
    "marker": ("sdt_a:b", "no marker"),
    "void pointer": ("inspect *raw", "Cast it"),
    "early result": ("inspect $retval", "FUNCTION%return"),
    "no result": ("use%return $retval", "returns nothing"),
    "local at return": ("inspect%return sized", "is gone when the function returns"),
    "duration": ("inspect%return if duration > 1", "Only FUNCTION%call"),
    "register": ("inspect %zz", "no register zz"),
    "slice": ("inspect values[0..256]", "at most 256 elements"),
    "string": ('inspect if from == "x"', "cannot be compared with a string"),
}


class ProbeCommand(Scenario):
    def probe(self, *arguments, **options):
        return self.sonde("probe", "-x", build("values/kinds.c"), *arguments, **options)

    @for_each(MISTAKES)
    def test_a_mistake_teaches(self, mistake):
        definition, lesson = mistake
        complaint = self.probe("-D", definition, status=1).stderr
        self.assertRegex(complaint, lesson)
        self.assertRegex(complaint, rf"{re.escape(definition)}\n +\^")

    @for_each(
        {
            "no-break space": (b"insp*\xc2\xa0from", "special kind of space"),
            "curly quotes": ("inspect if node->name == “a”".encode(), "curly quote"),
            "dash": ("inspect node–>name".encode(), "a dash"),
            "colours": (b"\x1b[1minspect\x1b[0m", "colour code"),
            "latin-1": (b'inspect if node->name == "caf\xe9"', "not UTF-8"),
        }
    )
    def test_pasted_text_is_refused_with_its_cause(self, case):
        line, cause = case
        (self.folder / "mine").write_bytes('use if $comm == "“–” "\n'.encode() + line)
        self.assertRegex(
            self.probe("-D", "--probes", "mine", status=1).stderr, f"mine:2: .*{cause}"
        )

    def test_a_mistake_stops_a_run_before_the_program_starts(self):
        result = self.sonde(
            "trace", "-P", "main nothing", "--", build("values/lines.c"), status=125
        )
        self.assertEqual(result.stdout, "")
        self.assertIn("no variable nothing", result.stderr)

    def test_a_method_is_offered_with_its_class(self):
        program = build("values/classes.cc", flags=["-std=c++17"])
        complaint = self.sonde("probe", "-x", program, "-D", "weigh", status=1).stderr
        self.assertIn("Did you mean: shop::Item::weigh?", complaint)

    def test_a_glob_skips_the_functions_without_the_variable(self):
        table = self.stat("-P", "*e* single", "--", build("values/kinds.c"))
        self.assertEqual(table.counts(), {"reals": 1})
        self.assertIn(
            {"inspect": "there is no variable single here"},
            [{line["symbol"]: line["reason"]} for line in table.skipped],
        )

    def test_functions_are_those_of_nm(self):
        program = build("values/classes.cc", flags=["-std=c++17"])
        theirs = re.findall(r"^\w+ [tTW] (\S+)$", self.execute("nm", program).stdout, re.M)
        ours = self.sonde("probe", "-x", program, "-F", "--no-demangle").stdout.split()
        self.assertEqual(
            set(ours), {name for name in theirs if ".cold" not in name} - {"data_start"}
        )
        self.assertEqual(
            self.sonde("probe", "-x", program, "-F", "shop::l*").stdout,
            "shop::largest<double>\nshop::largest<int>\n",
        )

    def test_lines_with_and_without_the_source(self):
        number = int(INSPECT.split(":")[1])
        self.assertRegex(self.probe("-L", "inspect").stdout, rf"\n +8 +{number} +use\(&calls\);")
        self.assertRegex(
            self.probe("-L", f"{INSPECT}+1").stdout,
            rf"kinds.c\n +{number} +use\(&calls\);.*\n$",
        )
        moved = build("values/kinds.c", flags=["-fdebug-prefix-map=/=/nowhere/"])
        self.assertRegex(
            self.sonde("probe", "-x", moved, "-L", "inspect:8-8").stdout,
            rf"8 +{number} +inspect\+0x",
        )
        self.assertIn(
            "use(&calls)",
            self.sonde("probe", "-x", moved, "-s", moved.parent, "-L", "inspect").stdout,
        )

    def test_every_listed_line_can_be_probed(self):
        program = build("values/kinds.c")
        lines = self.json("probe", "-x", program, "-L", "inspect")
        table = self.stat(
            *probes(*(f"inspect:{line['offset']}" for line in lines[1:])),
            "--all",
            "--",
            program,
        )
        self.assertEqual({row["line"] for row in table.rows}, {line["line"] for line in lines[1:]})

    def test_variables_say_what_is_available(self):
        program = build("values/optimized.c", Toolchain("gcc", ("-O2",)))
        found = {
            line["name"]: (line["data_type"], line["available"])
            for line in self.json("probe", "-x", program, "-V", "only_at_entry")
        }
        self.assertEqual(
            found,
            {
                "number": ("int", True),
                "real": ("double", True),
                "text": ("const char *", True),
                "kept": ("long int", False),
            },
        )
        self.assertRegex(self.probe("-V", INSPECT).stdout, r"struct node \* +node ")

    def test_definitions_go_from_stdin_to_stdout_and_back(self):
        untidy = (
            b"\xef\xbb\xbf# two\r\n\r\n\tp:app/at\t"
            + INSPECT.encode()
            + b"  from # why\r\nr:back inspect $rv"
        )
        printed = self.probe("-D", "-", stdin=untidy).stdout
        trace = self.trace("--probes", "-", "--", build("values/kinds.c"), stdin=printed)
        self.assertEqual(
            [(event["event"], event["fields"]) for event in trace.events],
            [("at", {"from": 2}), ("back", {"$rv": 11})],
        )

    @needs(ROOT_USER)
    def test_another_users_named_probes_are_refused(self):
        self.sonde("probe", "-x", build("values/kinds.c"), "-a", "at=use")
        owner = str((self.folder / ".config/sonde/probes").stat().st_uid)
        refused = self.sonde("probe", "-l", privileged=True, status=1)
        self.assertIn(f"belongs to user {owner}", refused.stderr)
        through_sudo = self.sonde("probe", "-l", privileged=True, env={"SUDO_UID": owner})
        self.assertIn("probe_kinds:at", through_sudo.stdout)

    @needs(ROOT_USER)
    def test_another_users_vmlinux_is_refused(self):
        self.execute("mkdir", "boot")
        self.execute("cp", build("values/kinds.c"), "boot/vmlinux-0")
        env = {"SONDE_DEBUG_PATH": str(self.folder)}
        refused = self.sonde("probe", "-r", "0", "-L", "use", privileged=True, env=env, status=1)
        self.assertIn("vmlinux-0 is not used: it belongs to user", refused.stderr)

    def test_named_probes(self):
        os.mkdir(self.folder / "odd place")
        program = shutil.copy(build("values/kinds.c"), self.folder / "odd place")
        added = self.sonde(
            "probe", "-x", program, *probes(f"at={INSPECT} to", "reals%return $retval")
        ).stdout
        self.assertIn("Adding new event: probe_kinds:reals__return", added)
        self.assertIn("probe_kinds:at", self.sonde("list", "probe_kinds").stdout)
        self.assertEqual(self.trace("-e", "at", "--", program).events[0]["fields"], {"to": 4})
        self.assertEqual(
            self.stat("-e", "probe_kinds:*", "--", program).counts(),
            {"inspect": 1, "reals": 1},
        )

        self.assertIn("-f", self.sonde("probe", "-x", program, "-a", "at=use", status=1).stderr)
        self.sonde("probe", "-x", program, "-f", "-a", "at=use")
        self.sonde("probe", "-x", program, "-a", "fine=use", "-a", "wrong=absent", status=1)
        self.sonde("probe", "-d", "reals*")
        self.assertEqual(self.sonde("probe", "-l").stdout, f'probe_kinds:at="{program}"!use\n')
        self.assertIn(
            "no probe named absent",
            self.sonde("probe", "-d", "absent", status=1).stderr,
        )

        (self.folder / ".config/sonde/probes").write_text("# sonde probes, version 2\n")
        self.assertIn("version 2", self.sonde("probe", "-l", status=1).stderr)
