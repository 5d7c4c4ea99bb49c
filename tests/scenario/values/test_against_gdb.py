"""Values are those that gdb shows at the same instruction."""

import json
import re
from collections import Counter, defaultdict

from harness import (
    PROGRAMS,
    PYTHON,
    Scenario,
    Toolchain,
    build,
    for_each,
    scaled,
    stage,
    timeout,
)

TOOLCHAINS = [
    Toolchain(compiler, (level, f"-gdwarf-{version}"))
    for compiler in ("gcc", "clang")
    for level in ("-O0", "-O2")
    for version in (4, 5)
]


def leaves(theirs, again, ours, path):
    """What gdb read alike in two runs, so that it is no address and no garbage, beside ours."""
    if isinstance(theirs, dict) and isinstance(again, dict):
        for name in theirs.keys() & again.keys():
            part = ours.get(name, ours) if isinstance(ours, dict) else ours
            yield from leaves(theirs[name], again[name], part, f"{path}.{name}")
    elif isinstance(theirs, list) and isinstance(again, list):
        for i, (first, second) in enumerate(zip(theirs, again)):
            part = ours[i] if isinstance(ours, list) else ours
            yield from leaves(first, second, part, f"{path}[{i}]")
    elif theirs is not None and theirs == again:
        yield path, theirs, ours


def agrees(theirs, ours):
    if theirs in ("null", "pointer"):
        return (ours in (None, "0x0")) == (theirs == "null")
    if isinstance(theirs, str) and theirs.startswith("text "):
        return isinstance(ours, str) and "text " + ours[:40] == theirs
    if isinstance(theirs, float):
        return abs(ours - theirs) <= abs(theirs) * 1e-7
    return ours == theirs


def in_body(found):
    """Before the prologue gdb reads slots that are yet to be filled, and sonde the registers."""
    source = (PROGRAMS / "values/optimized.c").read_text().split("\n")
    return [item for item in found if source[int(item[0]) - 1] != "{"]


class AgainstGdb(Scenario):
    def ask_gdb(self, command, env):
        """Twice, at different addresses."""
        script = stage(PROGRAMS / "values/gdb_values.py")
        runs = [
            self.start(
                "gdb",
                "-nx",
                "-batch",
                "-ex",
                f"set disable-randomization {setting}",
                "-x",
                script,
                "--args",
                *command,
                env=env,
            )
            for setting in ("on", "off")
        ]
        return [json.loads(run.finish().stdout.split("\nvariables ")[1]) for run in runs]

    def compare(self, command, places, env=None):
        """Gives the pairs of a line and a variable that both read, and the share that we read."""
        probes = [word for place in places for word in ("-P", f"{place} $vars")]
        points = self.json("probe", "-x", command[0], "-D", *probes)
        # The hits of a line that two functions have could not be matched.
        copies = Counter(point["line"] for point in points)
        alone = [point for point in points if copies[point["line"]] == 1]
        (self.folder / "sites.json").write_text(json.dumps(alone))
        first, second = self.ask_gdb(command, env)
        line_of = {point["event"]: str(point["line"]) for point in points}
        hits = defaultdict(list)
        for event in self.trace(*probes, "--", *command, env=env).events:
            hits[line_of[event["event"]]].append(event["fields"])

        pairs, read, missed, wrong = set(), 0, [], []
        for line, theirs in first.items():
            self.assertGreaterEqual(len(hits[line]), len(theirs), f"line {line}")
            for one, two, ours in zip(theirs, second[line], hits[line]):
                for name in one.keys() & two.keys():
                    own = ours.get(name, {"unavailable": "not listed"})
                    for path, expected, actual in leaves(one[name], two[name], own, name):
                        if isinstance(actual, dict):
                            missed.append((line, path, expected))
                        elif agrees(expected, actual):
                            pairs.add((line, name))
                            read += 1
                        else:
                            wrong.append((line, path, expected, actual))
        return pairs, read, missed, wrong

    @for_each(TOOLCHAINS)
    def test_own_program(self, toolchain):
        program = build("values/optimized.c", toolchain)
        places = [
            f"{name}:*"
            for name in (
                "clamp",
                "scale",
                "only_at_entry",
                "in_pieces",
                "loops",
                "states",
            )
        ]
        pairs, read, missed, wrong = self.compare([program], places)
        self.assertEqual(in_body(wrong), [])
        self.assertGreater(len(pairs), 60)
        self.assertLessEqual(len(in_body(missed)), read // 50, missed)

    @timeout(240)
    def test_optimized_python(self):
        names = ["insertdict", "new_keys_object", "insert_to_emptydict", "dictresize"]
        names += scaled(
            [],
            [
                "dict_merge",
                "PyDict_SetDefault",
                "_PyDict_Next",
                "dict_dealloc",
            ],
        )
        pairs, read, missed, wrong = self.compare(
            [PYTHON, "-S", "-c", "pass"],
            [f"{name}:*" for name in names],
            {"PYTHONHASHSEED": "0"},
        )
        self.assertEqual(wrong, [])
        self.assertGreaterEqual(len(pairs), 200)
        self.assertLessEqual(len(missed), read // 50, missed)

    @timeout(240)
    def test_nearly_every_line_of_dictobject_can_be_probed(self):
        table = self.stat("--all", "-P", "dictobject.c:*", "--", PYTHON, "-V")
        notes = self.execute("readelf", "-n", PYTHON).stdout
        first, rest = re.findall(r"Build ID: (..)(\w+)", notes)[0]
        debug_file = f"/usr/lib/debug/.build-id/{first}/{rest}.debug"
        rows = self.execute(
            "sh",
            "-c",
            f"readelf -WwL {debug_file} | grep '^dictobject.c .* x$'",
        ).stdout
        statements = {int(row.split()[1]) for row in rows.splitlines()}
        skipped = {line["address"] for line in table.skipped}
        armed = {row["line"] for row in table.rows if row["address"] not in skipped}
        self.assertGreater(len(statements), 1500)
        self.assertLessEqual(len(statements - armed), 0.005 * len(statements), statements - armed)
