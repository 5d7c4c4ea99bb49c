"""The examples of docs/scripts.md print what the page shows, and its lists are whole."""

import re
import shutil

from harness import ROOT, Scenario, build, for_each

PAGE = (ROOT / "docs/scripts.md").read_text()

# A command goes on to the end of its quotes, or of its here-document.
COMMAND = re.compile(r"^\$ (.*<<'EOF'\n(?s:.*?)\nEOF|(?:[^'\n]|'[^']*')*)\n", re.M)

# What differs from run to run, or from compiler to compiler.
VARYING = [
    r"(?<=\w\+)\d+$",
    r"^[\d:.]+ server \d+",
    r"(?<=took )[\d.]+",
    r"(?<=average )\d+, total \d+",
]


def examples():
    """Under each heading, the commands and what follows each."""
    found = {}
    for section in re.split(r"^#+ ", PAGE, flags=re.M)[1:]:
        for block in re.findall(r"^```console\n(.*?)^```", section, re.M | re.S):
            _, *parts = COMMAND.split(block)
            found.setdefault(section.partition("\n")[0], []).extend(zip(parts[::2], parts[1::2]))
    return found


def steady(output):
    """Its lines, less the empty ones and what varies."""
    lines = [line.rstrip() for line in output.splitlines() if line.strip()]
    return [re.sub("|".join(VARYING), "N", line) for line in lines]


class Manual(Scenario):
    @for_each(examples())
    def test_example(self, steps):
        shutil.copy(build("cookbook/server.c"), self.folder)
        for command, shown in steps:
            printed, expected = steady(
                self.execute("sh", "-c", f"exec 2>&1\n{command}").stdout
            ), steady(shown)
            if expected[-1:] == ["..."]:
                expected.pop()
                del printed[len(expected) :]
            self.assertEqual(printed, expected, command)

    def test_it_lists_every_script(self):
        table = PAGE.split("| Script |")[1].split("\n\n")[0]
        listed = re.findall(r"^\w+", self.sonde("run", "-l").stdout, re.M)
        self.assertCountEqual(re.findall(r"^\| `(\w+)", table, re.M), listed)

    @for_each({"builtins": "builtins.c", "functions": "compile/functions.c"})
    def test_it_names_all_the(self, source):
        names = re.findall(r'^    \{"(\w+)",', (ROOT / "src/script" / source).read_text(), re.M)
        self.assertGreater(len(names), 20)
        self.assertEqual([name for name in names if not re.search(rf"[` ]{name}[`(]", PAGE)], [])
