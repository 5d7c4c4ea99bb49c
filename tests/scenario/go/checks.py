"""What holds of a Go program, whichever `go` is first in PATH."""

import json
import re
from collections import Counter

from harness import PROGRAMS, Scenario, build, wait_until

STRIPPED = ["-ldflags=-s -w"]
BUILDS = {
    "whole": ([], []),
    "stripped": ([], STRIPPED),
    "stripped PIE": ([], ["-buildmode=pie", *STRIPPED]),
    "stripped cgo": (["go/with_c.go"], STRIPPED),
    "stripped cgo PIE by lld": (
        ["go/with_c.go"],
        ["-buildmode=pie", "-ldflags=-s -w -extldflags=-fuse-ld=lld"],
    ),
}
UNTIL_STDIN_ENDS = ["--", "sh", "-c", "echo armed; cat"]
# Wrappers, which the runtime leaves out of the stacks that it prints.
WRAPPER = re.compile(r"\.(gowrap|deferwrap)\d+$|^runtime\.(deferCallSave|runOpenDeferFrame)$")


def scenes(kind="stripped"):
    sources, flags = BUILDS[kind]
    return build(["go/scenes.go", *sources], flags=flags)


def line_of(source, comment):
    lines = (PROGRAMS / "go" / source).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def places(stack):
    return [(frame["symbol"], frame["file"], frame["line"]) for frame in stack]


def is_subsequence(wanted, found):
    rest = iter(found)
    return all(item in rest for item in wanted)


def parse_dump(text):
    """By id: what the runtime says that a goroutine does, its frames, and who created it."""
    goroutines = {}
    for part in text.split("\n\n"):
        title, *lines = part.splitlines()
        number, doing = re.match(r"goroutine (\d+) \[([^],]*)", title).groups()
        frames, creator = [], None
        for name, place in zip(lines[::2], lines[1::2]):
            file, line = re.match(r"\t(.*):(\d+)", place).groups()
            if name.startswith("created by "):
                creator = (name.split()[2], file, int(line))
            else:
                frames.append((name[: name.rindex("(")], file, int(line)))
        goroutines[int(number)] = (doing, frames, creator)
    return goroutines


class GoTest(Scenario):
    def check_stacks(self, program):
        trace = self.trace("-g", "-P", "main.mark", "--", program, "stacks")
        printed = [json.loads(line) for line in trace.result.stdout.splitlines()]
        self.assertEqual((len(trace.events), len(printed)), (3, 3))
        for event, expected in zip(trace.events, printed):
            found = [place for place in places(event["stack"][1:]) if not WRAPPER.search(place[0])]
            named = [(name.removesuffix(".abi0"), file, line) for name, file, line in found]
            self.assertEqual(named, places(expected))
        inlined = [frame["symbol"] for frame in trace.events[0]["stack"] if "inlined" in frame]
        self.assertEqual(inlined, ["main.inner", "main.(*box).outer"])
        table = self.stat("-P", "main.(*box).outer", "--", program, "stacks")
        self.assertEqual(table.counts(), {"main.(*box).outer": 2})

    def check_calls(self, program):
        probes = ["-P", "main.nest%call", "-P", "main.leaf%call"]
        calls = self.trace(*probes, "--", program, "calls").calls()
        depths = Counter(len(list(call.callers())) for call in calls if call.symbol == "main.leaf")
        self.assertEqual((len(calls), depths), (40 * 22, {21: 40}))
        line = f"scenes.go:{line_of('scenes.go', 'bottom')}"
        self.assertEqual(self.stat("-P", line, "--", program, "calls").summary["events"], 40)

    def check_attach(self, program):
        subject = self.start(program, "serve")
        self.assertEqual(subject.read_line(), "ready")
        arguments = ["--json", "-o", "out.json", "-P", "*%return", "-p", subject.pid]
        run = self.start_sonde("stat", *arguments, *UNTIL_STDIN_ENDS)
        self.assertEqual(run.read_line(), "armed")
        subject.send("go\n")
        self.assertEqual(subject.read_line(), "done")
        run.finish()
        *rows, summary = map(json.loads, (self.folder / "out.json").read_text().splitlines())
        counts = {row.get("symbol"): row.get("count") for row in rows}
        self.assertEqual((counts["main.nest"], counts["main.leaf"]), (40 * 21, 40))
        # Far more would have no room if the places of preempted goroutines were not known.
        self.assertLess(summary["skipped"], summary["points"] / 10)
        self.assertEqual(subject.finish(stdin="go\n").stdout.split()[-1], "done")

    def check_samples(self, program):
        trace = self.trace("-e", "cpu-clock", "-g", "--", program, "busy")
        stacks = [[frame["symbol"] for frame in event["stack"]] for event in trace.events]
        callers = Counter(stack[1] for stack in stacks if stack[0] == "main.churn")
        self.assertEqual(list(callers), ["main.busy"])

    def check_heap(self, program):
        table = self.stat("-e", "heap", "--", program, "allocate")
        sites = {}
        for row in table.rows:
            own = next((f for f in row["stack"] if f.get("symbol") == "main.allocate"), None)
            if own:
                sites.setdefault(own["line"], Counter()).update(
                    count=row["count"], bytes=row["bytes"]
                )
        expected = {"slices": sum(range(100, 1100)), "nodes": 24_000, "tiny": 2_000}
        for comment, size in expected.items():
            self.assertEqual(sites[line_of("scenes.go", comment)], {"count": 1000, "bytes": size})
        self.assertGreater(table.summary["heap"]["collected"], 3000)
        self.assertEqual(table.summary["heap"]["leaked_bytes"], 0)
        text = self.sonde("stat", "-e", "heap", "--", program, "allocate")
        self.assertIn("Frees are not seen", text.stdout + text.stderr)
        self.assertNotRegex(text.stdout + text.stderr, "[Nn]ot freed|Peak")

    def goroutines(self, pid, *options):
        lines = self.json("stack", "-p", pid, *options)
        return {line["id"]: line for line in lines if line["type"] == "goroutine"}

    def check_goroutines(self, program):
        subject = self.start(program, "hang")

        def settled():
            subject.send("dump\n")
            dump = parse_dump(json.loads(subject.read_line()))
            del dump[1]
            moving = [doing for doing, _, _ in dump.values() if doing in ("runnable", "running")]
            return None if moving or len(dump) < 10 else dump

        dump = wait_until(settled, "all goroutines wait")
        wait_until(lambda: self.goroutines(subject.pid)[1]["state"] == "syscall", "main reads")
        found = self.goroutines(subject.pid)
        main = found.pop(1)
        self.assertIn("main.hang", [frame["symbol"] for frame in main["stack"]])
        self.assertEqual({number for number in found if "system" not in found[number]}, set(dump))
        for number, (doing, frames, creator) in dump.items():
            own = found[number]
            self.assertEqual((own["state"], own["wait_reason"]), ("waiting", doing))
            self.assertEqual(places([own["created_by"]]), [creator])
            self.assertTrue(is_subsequence(frames, places(own["stack"])), (frames, own["stack"]))
            hidden = [name for name, _, _ in set(places(own["stack"])) - set(frames)]
            self.assertEqual(
                [n for n in hidden if not re.match(r"runtime\.|main\.hang\.(func|gowrap)", n)], []
            )
        text = self.sonde("stack", "-p", subject.pid).stdout
        self.assertRegex(text, r"3 goroutines, chan receive: \d+, \d+, \d+\n")
        return subject

    def printed(self, probe, function, flags=()):
        """The fields of each of a probe's events, and what the program says of each call."""
        trace = self.trace("-P", probe, "--", build("go/values.go", flags=flags))
        lines = map(json.loads, trace.result.stdout.splitlines())
        self.stderr = trace.result.stderr
        said = [line["values"] for line in lines if line["function"] == function]
        self.assertTrue(said)
        return [event["fields"] for event in trace.events], said

    def check_results(self):
        found, said = self.printed("main.lookup%return id key value=$ret1 err=$ret2", "lookup")
        self.assertEqual(found, said)
        found, _ = self.printed("main.lookup%return all=$retval if $ret2 != nil", "lookup")
        self.assertEqual(found, [{"all": [c["value"], c["err"]]} for c in said if c["err"]])
        for condition, wanted in {
            '$ret2.message == "not found"': [1],
            '$ret2.type == "*main.failure"': [3],
            '!$ret2 && key == ""': [0],
        }.items():
            found, _ = self.printed(f"main.lookup%return id if {condition}", "lookup")
            self.assertEqual([fields["id"] for fields in found], wanted, condition)
        self.assertEqual(*self.printed("main.mixed%return $params all=$retval", "mixed"))
        self.assertEqual(*self.printed("main.deferring%return double err", "deferring"))
        self.assertEqual(*self.printed("main.divide%return all=$retval", "divide"))
        self.assertEqual(*self.printed("main.anything value", "anything"))

    def check_without_dwarf(self):
        probe = "main.lookup%return id=$arg1 key=$arg2:string value=$ret1 err=$ret2 if $ret2 != nil"
        found, said = self.printed(probe, "lookup", STRIPPED)
        self.assertEqual(found, [call for call in said if call["err"]])
        self.assertIn("Nth integer register", self.stderr)
        program = build("go/values.go", flags=STRIPPED)
        refusal = self.sonde("trace", "-P", "main.lookup key", "--", program, status=125).stderr
        self.assertIn("no variables or types", refusal)

    def check_maps(self):
        found, said = self.printed("main.named m n=m.len()", "named")
        self.assertEqual(found, [{**call, "m": call["m"] or {}} for call in said])
        found, _ = self.printed('main.named n=m["key100"] if m.contains("key100")', "named")
        self.assertEqual(found, [{"n": 100} for call in said if "key100" in (call["m"] or {})])
        self.assertEqual(len(self.printed("main.named if m == nil", "named")[0]), 1)
        self.assertEqual(*self.printed("main.nested $params", "nested"))
        (large, sparse), (said,) = self.printed("main.numbered m last=m[700]", "numbered")
        self.assertEqual(sorted(sparse["m"]), said["m"])
        self.assertEqual((large["last"], sparse["last"]), ("1400", "1400"))
        *shown, cut = large["m"]
        self.assertEqual(len({key for key, _ in shown}), 256)
        self.assertEqual(shown, [[key, str(key + 700)] for key, _ in shown])
        self.assertEqual(cut, "…")

    def check_locals(self):
        place = f"values.go:{line_of('values.go', 'locals')}"
        flags = ["-gcflags=-N -l"]
        self.assertEqual(*self.printed(f"{place} $vars", "compute", flags))
        found, _ = self.printed(f"{place} n=main.Served", "compute", flags)
        self.assertEqual(found, [{"n": 41}])

    def check_corrupt_values(self):
        trace = self.trace("-P", "main.take m err", "--", build("go/corrupt.go"))
        self.assertEqual((trace.result.stdout, len(trace.events)), ("unharmed\n", 4))
        for event in trace.events:
            self.assertRegex(json.dumps(event["fields"]["m"], ensure_ascii=False), "…|unavailable")
            self.assertIn("unavailable", json.dumps(event["fields"]["err"]))
