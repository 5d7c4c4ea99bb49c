"""sonde diff --fail-above: 0 within the limits, 1 above them, and 2 if that cannot be told."""

import json

from harness import Scenario, build, for_each, sonde_path

SOURCES = ["-P", "price%call", "-P", "ext*", "-e", "heap"]
BY_KIND = ["-P", "price kind item", "--by", "kind", "--sum", "item"]

REWRITTEN = {
    "indented": "jq .",
    "sorted": "jq -S -c .",
    "a-list": "jq -s .",
    "escaped": "jq -a -c .",
    "rows-alone": "jq -c 'select(.type == \"row\") | {type, event, key, count}'",
    "crlf": r"jq . | sed 's/$/\r/'",
    "bom": r"{ printf '\357\273\277'; cat; }",
}
REFUSED = {
    "utf-16": ("iconv -f UTF-8 -t UTF-16", "is in UTF-16"),
    "utf-16be": ("iconv -f UTF-8 -t UTF-16BE", "is in UTF-16"),
    "empty": ("true", "is empty"),
    "blank": ("echo", "is empty"),
    "cut": ("head -c 50", "is cut short"),
    "conflict": ("sed '2i <<<<<<< HEAD'", "line 2 is not JSON.*\n.*merge conflict"),
    "mixed": ("sed '1i hello'", "line 1 is not JSON: hello"),
    "damaged": ("sed '2s/,/ /'", "line 2: the JSON is damaged"),
    "twice": ("tee copy && cat copy", "a second run"),
    "foreign": ("echo '{\"name\": 1}'", 'has no "type"'),
    "text-count": ("jq -c '.count |= tostring'", "is no amount"),
    "lossy": ("jq -c '.lost = 3'", "has lost 3 events"),
    "incomplete": ("jq -c '.complete = false'", "is incomplete"),
}


class Gate(Scenario):
    def save(self, name, counts, sources=SOURCES):
        command = ["stat", "--json"] if name.endswith(".json") else ["record"]
        self.sonde(*command, "-o", name, *sources, "--", build("output/orders.c"), *counts.split())

    def gate(self, limits, *words, status):
        return self.sonde("diff", "--fail-above", limits, *words, status=status)

    def regressions(self, limits, *words, status=1):
        lines = self.json("diff", "--fail-above", limits, *words, status=status)
        self.assertEqual(lines[-1]["gate"]["verdict"], ["passed", "failed"][status])
        return [
            (r.get("symbol") or r["stack"][0]["symbol"], r["measure"], r["old"], r["new"])
            for r in lines
            if r["type"] == "regression"
        ]

    def rewrite(self, command, old, new):
        self.execute("sh", "-c", f"({command}) < {old} > {new}")

    @for_each(["data data", "json json", "json data", "data json"])
    def test_a_limit_is_exact(self, kinds):
        old, new = (f"{side}.{kind}" for side, kind in zip(("old", "new"), kinds.split()))
        self.save(old, "100 2 0")
        self.save(new, "105 3 0")
        self.assertEqual(self.regressions("count=5%+1,leaked_bytes=24", old, new, status=0), [])
        self.assertEqual(self.regressions("count=5%", old, new), [("leak", "count", 2, 3)])
        self.assertEqual(
            self.regressions("count=4,leaked=23", old, new),
            [("price", "count", 100, 105), ("leak", "leaked_bytes", 48, 72)],
        )
        result = self.gate("count=4.9%,leaked_bytes=0", old, new, status=1)
        self.assertRegex(result.stdout, r"count=4.9% +100 +105 +\+5 +\+5.0% +price%call")
        self.assertRegex(result.stderr, "2 rows grew by more than allowed: count of price%call")
        self.assertIn("Within the limits", self.gate("count=0", new, old, status=0).stdout)

    def test_new_rows_grow_from_nothing_and_gone_ones_are_named(self):
        self.save("old.json", "10 0 0")
        self.save("new.json", "10 1 7")
        self.assertEqual(
            self.regressions("count=1000%", "old.json", "new.json"),
            [("extra", "count", 0, 7), ("leak", "count", 0, 1)],
        )
        self.gate("count=7", "old.json", "new.json", status=0)
        passed = self.gate("count=0", "new.json", "old.json", status=0)
        self.assertRegex(passed.stdout, "2 rows are gone: .*extra")

    def test_a_report_equals_its_recording(self):
        self.save("run.data", "50 2 3", [*SOURCES, "-e", "page-faults", "-c", "1"])
        self.sonde("report", "-i", "run.data", "--json", "-o", "run.json")
        limits = "count=0,total=0,p99_ns=0,period=0,peak_bytes=0"
        for sides in (["run.json", "run.data"], ["run.data", "run.json"]):
            self.assertIn("Nothing grew or shrank", self.gate(limits, *sides, status=0).stdout)

    def test_json_gives_the_changes_that_recordings_give(self):
        for side, counts in ("old", "10 1 0"), ("new", "30 4 2"):
            self.save(f"{side}.data", counts)
            self.sonde("report", "-i", f"{side}.data", "--json", "-o", f"{side}.json")

        def changes(*sides):
            *lines, _ = self.json("diff", *sides)
            return sorted(json.dumps([c["event"], c["old"], c["new"]]) for c in lines)

        self.assertEqual(changes("old.json", "new.json"), changes("old.data", "new.data"))

    @for_each(REWRITTEN)
    def test_a_rewritten_baseline_reads_the_same(self, command):
        self.save("clean.json", "10 0 0", BY_KIND)
        self.save("new.json", "11 0 0", BY_KIND)
        self.rewrite(command, "clean.json", "old.json")
        self.assertEqual(
            self.regressions("count=0", "old.json", "new.json"), [("price", "count", 5, 6)]
        )

    def test_bad_files_are_refused_with_their_cause(self):
        self.save("clean.json", "10 1 1")
        for name, (command, message) in REFUSED.items():
            self.rewrite(command, "clean.json", name)
            for sides in ([name, "clean.json"], ["clean.json", name]):
                self.assertRegex(self.gate("count=0", *sides, status=2).stderr, message)

    def test_sides_come_through_pipes(self):
        self.save("old.json", "10 0 0")
        self.save("new.data", "12 0 0")
        for sides in "<(cat old.json) <(cat new.data)", "- new.data < <(cat old.json)":
            command = f"{sonde_path()} diff --fail-above count=1 {sides}"
            self.assertIn("count of price", self.execute("bash", "-c", command, status=1).stderr)

    def test_sums_and_groups(self):
        self.save("old.json", "4 0 0", BY_KIND)
        self.save("new.data", "5 0 0", BY_KIND[:2])
        self.assertEqual(
            self.regressions("sum=3", *BY_KIND[2:], "old.json", "new.data"),
            [("price", "sum", 0 + 2, 0 + 2 + 4)],
        )
        self.assertIn("rows by kind", self.gate("count=9", "old.json", "new.data", status=2).stderr)

    def test_locks(self):
        for name, words in ("old.json", []), ("new.json", ["lock"]):
            counter = build("output/counter.c")
            self.sonde("stat", "--json", "-o", name, "-e", "locks", "--", counter, *words)
        result = self.gate("contended=2", "old.json", "new.json", status=1)
        self.assertRegex(result.stdout, r"contended=2 +0 +3 +\+3 +new +store")

    def test_a_run_that_crashed_does_not_pass(self):
        self.save("old.json", "10 1 1")
        crash = ["stat", "--json", "-o", "new.json", *SOURCES, "--", build("output/orders.c")]
        self.sonde(*crash, "5", "0", "-1", status=None)
        self.assertIn(
            "crashed", self.gate("leaked_bytes=0", "old.json", "new.json", status=2).stderr
        )

    def test_nothing_passes_unseen(self):
        self.save("old.json", "10 1 1")
        self.save("no-heap.json", "10 1 1", SOURCES[:4])
        self.save("idle.json", "0 0 0", SOURCES[:2])
        self.save("limited.json", "10 1 1", [*SOURCES, "--limit", "1"])
        self.save("filtered.json", "10 1 1", [*SOURCES, "--min-duration", "1s"])
        self.rewrite("sed '$d'", "old.json", "cut.json")
        skip = 'if .symbol == "extra" then {type: "skipped", event, reason: "no room"} else . end'
        self.rewrite(f"jq -c '{skip}'", "old.json", "skipped.json")
        for limits, new, message in [
            ("cuont=1", "old.json", "no measure 'cuont'"),
            ("count", "old.json", "not MEASURE=LIMIT"),
            ("", "old.json", "a name is missing"),
            ("count=-1", "old.json", "the limit of count"),
            ("count=5ms", "old.json", "the limit of count"),
            ("count=", "old.json", "the limit of count"),
            ("period=0", "old.json", "no row of old.json or old.json has period"),
            ("count=0", "missing.json", "No such file"),
            ("leaked_bytes=0", "no-heap.json", "no row of no-heap.json has leaked_bytes"),
            ("count=0", "no-heap.json", "did not measure heap"),
            ("count=0", "idle.json", "no events at all"),
            ("count=0", "limited.json", "--limit 1"),
            ("count=0", "filtered.json", "is filtered"),
            ("count=0", "cut.json", "may be cut short"),
            ("count=0", "skipped.json", "extra was skipped in skipped.json: no room"),
        ]:
            self.assertIn(message, self.gate(limits, "old.json", new, status=2).stderr)
        partly = self.gate("count=0,period=0", "old.json", "old.json", status=0)
        self.assertIn("Neither side has period", partly.stdout)
        self.gate("count=0,period=0", "--strict", "old.json", "old.json", status=2)

    def test_a_cut_recording_is_not_judged(self):
        self.save("old.data", "5000 1 1")
        self.rewrite("head -c -40", "old.data", "new.data")
        self.assertIn("incomplete", self.gate("count=0", "old.data", "new.data", status=2).stderr)
