"""Nearly every function of large real programs gets its entry and all its exits."""

import functools
import shutil
import subprocess
from pathlib import Path

from harness import PYTHON, Scenario, for_each, timeout

SOURCE = "int sum(int *p, int n) { int s = 0; while (n--) s += *p++; return s; }"
COMPILE = ["-O2", "-S", "-o-", "-xc", "-"]
NODE = Path(shutil.which("node") or "node").resolve()

# Some distributions keep node's code in a library.
PROGRAMS = {
    "python": (PYTHON.name, [PYTHON, "-S", "-c", "print(sum(range(1000)))"]),
    "libc": ("libc", ["sort"]),
    "libsqlite3": ("libsqlite3*", [PYTHON, "-c", "import sqlite3; sqlite3.connect(':memory:')"]),
    "cc1": ("cc1", ["gcc", *COMPILE]),
    "libLLVM": ("libLLVM*", ["clang", *COMPILE]),
    "node": ("*node*", [NODE, "-p", "JSON.stringify([3, 1, 2].sort())"]),
}


def exported_functions(path):
    lines = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True).splitlines()
    return {hex(int(words[0], 16)) for words in map(str.split, lines) if words[1] == "T"}


@functools.cache
def segments(path):
    text = subprocess.check_output(["readelf", "-lW", path], text=True)
    rows = [line.split() for line in text.splitlines() if line.startswith("  LOAD")]
    return [(int(row[2], 16), int(row[1], 16)) for row in rows]


def is_one_byte(skip):
    address = int(skip["address"], 16)
    start, offset = max(each for each in segments(skip["object"]) if each[0] <= address)
    with open(skip["object"], "rb") as file:
        file.seek(address - start + offset)
        return file.read(1) == b"\xc3"


class Coverage(Scenario):
    @timeout(300)
    @for_each(PROGRAMS)
    def test_at_least_99_percent_are_armed_in(self, case):
        pattern, command = case
        table = self.stat("--all", "-P", f"{pattern}!*%call", "--", *command, stdin=SOURCE)
        self.assertEqual(table.result.stdout, self.execute(*command, stdin=SOURCE).stdout)
        # A compiler that packs cold functions leaves runs of lone `ret`s, which no jump fits.
        points = table.summary["points"] - sum(map(is_one_byte, table.skipped))
        self.assertGreaterEqual(table.summary["armed"], 0.99 * points)
        self.assertGreater(table.summary["events"], 0)

        self.assertEqual(len(table.skipped), table.summary["skipped"])
        self.assertTrue(all(skip["reason"] for skip in table.skipped))
        path = table.rows[0]["object"]
        known = {line["address"] for line in table.rows + table.skipped if line["object"] == path}
        exported = exported_functions(path)
        self.assertLessEqual(len(exported - known), len(exported) / 100, "functions went unnoticed")
