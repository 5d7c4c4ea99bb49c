"""Reads each export back, with the tool that it is meant for wherever Debian has one."""

import ast
import json
import re
from collections import Counter, defaultdict
from decimal import Decimal

from harness import stage

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"


class Slices:
    """Adds up a timeline as a report does, and checks that it nests."""

    def __init__(self):
        self.counts, self.self_ns, self.instants = Counter(), Counter(), Counter()
        self.arguments = defaultdict(list)
        self.thread_names, self.counters, self.stacks = set(), [], Counter()
        self.open = defaultdict(list)

    def begin(self, track, name, time):
        self.counts[name] += 1
        self.open[track].append((name, time))

    def end(self, track, time):
        name, start = self.open[track].pop()
        assert time >= start
        self.self_ns[name] += time - start
        if self.open[track]:
            self.self_ns[self.open[track][-1][0]] -= time - start

    def finished(self):
        assert not any(self.open.values()), "a slice never ends"
        return self


def read_chrome(test, *options):
    text = test.sonde("export", "--format", "chrome", *options).stdout
    trace, slices = json.loads(text, parse_float=Decimal), Slices()
    for event in trace["traceEvents"]:
        track, name, time = event["tid"], event["name"], int(event.get("ts", 0) * 1000)
        if event["ph"] == "B":
            slices.begin(track, name, time)
            slices.arguments[name].append(event.get("args"))
        elif event["ph"] == "E":
            slices.end(track, time)
        elif event["ph"] == "X":
            slices.begin(None, name, time)
            slices.end(None, time + int(event["dur"] * 1000))
        elif event["ph"] == "i":
            slices.instants[name] += 1
        elif event["ph"] == "C":
            slices.counters.append(event["args"]["value"])
        elif name == "thread_name":
            slices.thread_names.add(event["args"]["name"])
        if event.get("cat") == "sample":
            frame, names = {"parent": str(event["sf"])}, []
            while "parent" in frame:
                frame = trace["stackFrames"][frame["parent"]]
                names.insert(0, frame["name"])
            slices.stacks[tuple(names)] += 1
    return slices.finished()


def _parse_protoc(lines):
    message = defaultdict(list)
    for line in map(str.strip, lines):
        if line == "}":
            break
        key, _, value = line.partition(" ")
        assert not key[0].isdigit(), f"a field that is not in the schema: {line}"
        if value == "{":
            message[key].append(_parse_protoc(lines))
        elif value.startswith('"'):
            message[key[:-1]].append(ast.literal_eval("b" + value).decode())
        else:
            message[key[:-1]].append(int(value) if value.lstrip("-").isdigit() else value)
    return message


def _add_track_event(slices, event, time, interned):
    def text(table, message, key):
        return interned[table][message[key][0]]["text"][0]

    kind, track = event["type"][0], event["track_uuid"][0]
    if kind == "SLICE_END":
        slices.end(track, time)
    elif kind == "COUNTER":
        slices.counters += event["counter_value"]
    elif kind == "INSTANT":
        slices.instants[text("event_names", event, "name_iid")] += 1
    else:
        name = text("event_names", event, "name_iid")
        slices.begin(track, name, time)
        slices.arguments[name].append(
            {
                text("debug_annotation_names", each, "name_iid"): list(each.values())[1][0]
                for each in event["debug_annotations"]
            }
        )


def read_perfetto(test, *options):
    trace = test.sonde("export", "--format", "perfetto", *options).raw_stdout
    schema = stage("output/perfetto.proto")
    text = test.execute("protoc", "--decode=Trace", f"-I{schema.parent}", schema, stdin=trace)
    slices, interned, tracks = Slices(), defaultdict(dict), set()
    for index, packet in enumerate(_parse_protoc(iter(text.stdout.splitlines()))["packet"]):
        assert packet["sequence_flags"] == [2 if index else 1]
        for data in packet["interned_data"]:
            for table, items in data.items():
                for item in items:
                    assert interned[table].setdefault(item["iid"][0], item) is item
        for track in packet["track_descriptor"]:
            assert tracks.issuperset(track["parent_uuid"])
            tracks.update(track["uuid"])
            slices.thread_names.update(thread["thread_name"][0] for thread in track["thread"])
        for event in packet["track_event"]:
            assert tracks.issuperset(event["track_uuid"])
            _add_track_event(slices, event, packet["timestamp"][0], interned)
        for sample in packet["perf_sample"]:
            frames = interned["callstacks"][sample["callstack_iid"][0]]["frame_ids"]
            names = [interned["frames"][frame]["function_name_id"][0] for frame in frames]
            slices.stacks[tuple(interned["function_names"][n]["text"][0] for n in names)] += 1
    return slices.finished()


def read_pprof(test, measure, unit=""):
    """The flat and the cumulative weight of each function, by `go tool pprof`."""
    test.sonde("export", "--format", "pprof", "-o", "profile.pb.gz")
    options = ["-top", "-noinlines", "-nodefraction=0", "-nodecount=0", f"-sample_index={measure}"]
    options += [f"-unit={unit}"] if unit else []
    result = test.execute("go", "tool", "pprof", *options, "profile.pb.gz")
    row = rf"^ *(\d+)(?:{unit})? +\S+% +\S+% +(\d+)(?:{unit})? +\S+%  (.*)$"
    flat, cumulative = Counter(), Counter()
    for own, total, name in re.findall(row, result.stdout, re.M):
        flat[name] += int(own)
        cumulative[name] += int(total)
    return +flat, +cumulative


def read_callgrind(test, measure, inclusive=False):
    """The weight of each function, by callgrind_annotate."""
    test.sonde("export", "--format", "callgrind", "-o", "callgrind.out")
    options = [f"--show={measure}", f"--sort={measure}", "--threshold=100", "--show-percs=no"]
    options += ["--auto=no", f"--inclusive={'yes' if inclusive else 'no'}"]
    result = test.execute("callgrind_annotate", *options, "callgrind.out")
    assert not result.stderr, result
    weights = Counter()
    for weight, name in re.findall(
        r"^ *([\d,]+) +[^\s:]+:(.*?)(?: \[\S+\])?$", result.stdout, re.M
    ):
        weights[name] += int(weight.replace(",", ""))
    return +weights


def read_folded(test, *options):
    """The weight of each path. flamegraph.pl must accept every line, and agree on the sum."""
    text = test.sonde("export", "--format", "folded", *options).stdout
    paths = Counter()
    for line in text.split("\n")[:-1]:
        path, weight = line.rsplit(" ", 1)
        paths[tuple(path.split(";"))] += int(weight)
    drawn = test.execute("perl", FLAMEGRAPH, stdin=text)
    assert not drawn.stderr and f"all ({paths.total():,} samples" in drawn.stdout, drawn
    return paths


def by_leaf(paths):
    leaves = Counter()
    for path, weight in paths.items():
        leaves[path[-1]] += weight
    return leaves
