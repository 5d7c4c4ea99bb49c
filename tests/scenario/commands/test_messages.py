"""Mistakes: each gets one message that names the cause, and the documented exit status."""

import shlex

from harness import Scenario, build, for_each
from shop import shop

MISTAKES = {
    "command": ("stst", 1, "Did you mean: stat"),
    "option": ("report --tre", 1, "Did you mean: --tree"),
    "abbreviation": ("stat --js -- SHOP", 125, "no option --js"),
    "letter": ("stat -Z -- SHOP", 125, "no option -Z"),
    "no-value": ("stat -P", 1, "-P needs a value"),
    "unwanted-value": ("report --json=yes", 1, "takes no value"),
    "number": ("trace --depth deep", 1, "'deep' is not a whole number"),
    "time": ("stat --duration -1 SHOP", 125, "'-1' is not a time"),
    "pid": ("stat -P main -p 12,x", 1, "not a process or thread id"),
    "range": ("trace --time 2,1", 1, "ends before it starts"),
    "sort": ("stat --sort speed SHOP", 125, "Sort by count"),
    "filter": ("stat --filter 'a > 1' SHOP", 125, "must follow the -e"),
    "no-target": ("stat -P main", 1, "nothing to trace"),
    "both-inputs": ("trace -i x -P main SHOP", 125, "cannot go with"),
    "definition": ("stat -P price%cal SHOP", 125, "^"),
    "function": ("stat -P prize SHOP", 125, "price"),
    "field": ("stat -P price --by itme SHOP", 125, "no probe has a field 'itme'"),
    "duration": ("stat -P price --hist duration SHOP", 125, "%call"),
    "program": ("stat -P main ./missing", 127, "missing"),
    "not-executable": ("stat -P main ./text", 126, "text"),
    "output": ("stat -o no/out -P main SHOP", 125, "cannot write no/out"),
    "no-recording": ("report", 1, "`sonde record` makes"),
    "not-a-recording": ("report -i text", 1, "text is not a recording"),
    "empty": ("trace -i /dev/null", 1, "empty"),
    "a-folder": ("report -i .", 1, "directory"),
    "newer": ("report -i newer.data", 1, "version 9"),
    "without-i": ("report newer.data", 1, "-i newer.data"),
    "one-recording": ("diff text", 1, "two recordings"),
}


class Mistakes(Scenario):
    @for_each(MISTAKES)
    def test_message(self, mistake):
        line, status, expected = mistake
        (self.folder / "text").write_text("Not a program, and not a recording.\n")
        (self.folder / "newer.data").write_bytes(b"\x89SONDE\r\n\x09\0\0\0")
        words = shlex.split(line.replace("SHOP", f"{shop()} 'order 1'"))
        result = self.sonde(*words, status=status)
        self.assertEqual(result.stdout, "")
        self.assertEqual(result.stderr.count("sonde: "), 1, result)
        self.assertIn(expected, result.stderr)

    def test_a_file_that_is_not_elf(self):
        (self.folder / "junk").write_bytes(b"\0\1\2\3" * 100)
        (self.folder / "junk").chmod(0o755)
        result = self.sonde("stat", "-P", "main", "./junk", status=126)
        self.assertEqual(result.stderr.count("sonde: "), 1, result)
        self.assertIn("junk", result.stderr)

    def test_ptrace_is_forbidden(self):
        command = ("sonde", "stat", "-P", "main", shop(), "order 1")
        result = self.execute(build("commands/forbid_ptrace.c"), *command, status=125)
        self.assertEqual((result.stdout, result.stderr.count("sonde: ")), ("", 1), result)
        self.assertIn("ptrace", result.stderr)

    def test_a_recordings_fields_are_listed_and_it_is_not_overwritten(self):
        self.record("-P", "price item", shop(), "order 1")
        self.assertIn("item, pid", self.sonde("report", "--by", "itme", status=1).stderr)
        self.assertIn("overwrite", self.sonde("report", "-o", "sonde.data", status=1).stderr)
        self.assertEqual(self.report().counts(), {"price": 1})


class Help(Scenario):
    def test_every_command_has_help_with_examples(self):
        overview = self.sonde("--help").stdout
        for command in self.json("help"):
            self.assertIn(command["summary"], overview)
            text = self.sonde(command["name"], "--help").stdout
            self.assertIn(f"Examples:\n  # {command['examples'][0]['purpose']}", text)
            options = [option for group in command["groups"] for option in group["options"]]
            for key in ("letter", "name"):
                spellings = [option[key] for option in options if option[key]]
                self.assertCountEqual(spellings, set(spellings), command["name"])
