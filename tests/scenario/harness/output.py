"""sonde's JSON Lines, parsed and checked for what must hold of any run."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Iterator

from .process import Result

Json = dict[str, Any]


def parse_lines(text: str) -> list[Json]:
    return [json.loads(line) for line in text.split("\n") if line]


class Output:
    def __init__(self, text: str, result: Result) -> None:
        self.result = result  # of the run that traced the program, where there was one
        self.lines = parse_lines(text)
        assert self.lines and self.lines[-1]["type"] == "summary", f"no summary:\n{result}"
        self.summary = self.lines[-1]
        assert self.summary["points"] == self.summary["armed"] + self.summary["skipped"]
        self.skipped = self.of_type("skipped")

    def of_type(self, kind: str) -> list[Json]:
        return [line for line in self.lines if line["type"] == kind]


class Table(Output):
    """From `stat` and `report`."""

    @cached_property
    def rows(self) -> list[Json]:
        return self.of_type("row")

    def counts(self, by: str = "symbol", **where: Any) -> Counter[Any]:
        """The counts of the rows that have the given values, added up by one key."""
        totals: Counter[Any] = Counter()
        for row in self.where(**where):
            totals[row.get(by)] += row["count"]
        return totals

    def where(self, **wanted: Any) -> list[Json]:
        return [row for row in self.rows if wanted.items() <= row.items()]

    def row(self, **wanted: Any) -> Json:
        """The only row that has the given values."""
        rows = self.where(**wanted)
        assert len(rows) == 1, f"{len(rows)} rows have {wanted}, of {self.rows[:20]}"
        return rows[0]


@dataclass(eq=False)
class Call:
    enter: Json
    parent: "Call | None" = field(repr=False)
    depth: int  # 0 for an outermost call
    exit: Json | None = None  # None if it was still open at the end

    @property
    def symbol(self) -> str:
        return str(self.enter["symbol"])

    def callers(self) -> Iterator["Call"]:
        """Innermost first."""
        call = self.parent
        while call:
            yield call
            call = call.parent


class Trace(Output):
    """From `trace`."""

    @cached_property
    def events(self) -> list[Json]:
        return self.of_type("event")

    def where(self, **wanted: Any) -> list[Json]:
        return [event for event in self.events if wanted.items() <= event.items()]

    def counts(self, by: str = "symbol", **where: Any) -> Counter[Any]:
        return Counter(event.get(by) for event in self.where(**where))

    def calls(self, inherited: bool = False) -> list[Call]:
        """The calls in order of entry, after checking that time runs forwards and that they nest.

        With `inherited`, an exit may lack its entry where no call is open, as after an attach.
        """
        calls: list[Call] = []
        innermost: dict[object, Call | None] = {}
        now = 0
        for event in self.events:
            assert event["time"] >= now, f"time runs backwards at {event}"
            now = event["time"]
            context = (event["pid"], event.get("fiber"), None if "fiber" in event else event["tid"])
            context = event.get("track", context)
            top = innermost.get(context)
            if event["kind"] == "enter":
                calls.append(Call(event, top, top.depth + 1 if top else 0))
                innermost[context] = calls[-1]
            elif event["kind"] == "exit" and (top or not inherited):
                assert top, f"an exit without an entry: {event}"
                assert top.enter["event"] == event["event"], f"{event} closes {top.enter}"
                top.exit = event
                innermost[context] = top.parent
        return calls
