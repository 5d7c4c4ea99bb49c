"""The one question that these tests ask: does the program behave, and are the events exact?

A test states the calls that its program makes as paths: {"outer": 1, "outer inner": 2} says that
`outer` is called once, and `inner` twice from within it. Functions that no path names are ignored.
"""

from collections import Counter

from harness import Scenario

EVERYTHING = "*!*%call"


def entries_of(paths):
    entries = Counter()
    for path, count in paths.items():
        entries[path.split()[-1]] += count
    return entries


def paths_of(calls, names):
    """The paths of the calls in a trace, seen through the given functions alone."""
    path_of = {None: ""}
    paths = Counter()
    for call in calls:
        path_of[call] = path_of[call.parent]
        if call.symbol in names:
            path_of[call] = f"{path_of[call]} {call.symbol}".lstrip()
            paths[path_of[call]] += 1
    return paths


def probes(names, suffix="", where=""):
    return [word for name in names for word in ("-P", f"{where}{name}{suffix}")]


class Exact(Scenario):
    """Options of the assertions below:

    abandoned  how many calls of each function never return
    may_skip   functions that may be left out, with a reason, but never miscounted
    where      the OBJECT! before each name
    """

    def assert_exact(self, command, paths, **options):
        """Counts, returns and nesting; with the named functions probed, and with every function."""
        self.assert_counted(command, entries_of(paths), **options)
        options.pop("abandoned", None)
        self.assert_nested(command, paths, **options)

    def assert_counted(self, command, entries, abandoned=(), may_skip=(), where="", **options):
        plain = self.execute(*command, **options)
        entries = Counter(entries)
        for label, asked, expected in (
            ("entries", probes(entries, "", where), entries),
            ("returns", probes(entries, "%return", where), entries - Counter(abandoned)),
            ("calls", probes(entries, "%call", where), entries),
            ("everything", ["-P", EVERYTHING], entries),
        ):
            with self.subTest(label):
                table = self.stat(*asked, "--", *command, **options)
                armed = self.armed(table, plain, entries, may_skip)
                counts = table.counts()
                self.assertEqual({n: counts[n] for n in armed}, {n: expected[n] for n in armed})

    def assert_nested(self, command, paths, may_skip=(), where="", **options):
        plain = self.execute(*command, **options)
        names = entries_of(paths)
        for label, asked in (
            ("nesting", probes(names, "%call", where)),
            ("nesting of everything", ["-P", EVERYTHING]),
        ):
            with self.subTest(label):
                trace = self.recorded(*asked, "--", *command, **options)
                armed = self.armed(trace, plain, names, may_skip, self.report().skipped)
                calls = trace.calls()
                self.assertEqual([call.enter for call in calls if not call.exit], [])
                self.assertEqual(dict(paths_of(calls, armed)), self.seen_through(paths, armed))

    def recorded(self, *arguments, **options):
        result = self.record(*arguments, **options)
        trace = self.trace()
        trace.result = result
        return trace

    def armed(self, output, plain, names, may_skip, skipped=None):
        """Checks that the run was harmless and whole, and returns the names that were armed."""
        self.assertEqual(output.result.stdout, plain.stdout)
        self.assertEqual((output.summary["lost"], output.summary["complete"]), (0, True))
        skipped = [s for s in skipped or output.skipped if s.get("symbol") in names]
        self.assertEqual([s for s in skipped if s["symbol"] not in may_skip or not s["reason"]], [])
        left_out = {skip["symbol"] for skip in skipped}
        self.assertEqual(left_out & set(output.counts()), set(), "skipped, yet half armed")
        return set(names) - left_out

    @staticmethod
    def seen_through(paths, names):
        seen = Counter()
        for path, count in paths.items():
            if path.split()[-1] in names:
                seen[" ".join(name for name in path.split() if name in names)] += count
        return dict(+seen)
