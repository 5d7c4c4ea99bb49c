"""Runs inside gdb: stops at the sites in sites.json, and prints their variables as JSON."""

import json

import gdb  # type: ignore[import]

HITS = 2


def is_char(kind):
    return kind.strip_typedefs().name == "char"


def plain(value):
    """As sonde's JSON would have it, with None for what gdb cannot read."""
    kind = value.type.strip_typedefs()
    try:
        if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            return {field.name: plain(value[field]) for field in kind.fields() if field.name}
        if kind.code == gdb.TYPE_CODE_ARRAY and not is_char(kind.target()):
            return [plain(value[i]) for i in range(min(kind.range()[1] + 1, 8))]
        if "synthetic" in str(value) or value.is_optimized_out or kind.code == gdb.TYPE_CODE_ARRAY:
            return None
        if kind.code == gdb.TYPE_CODE_FLT:
            return float(value)
        if kind.code == gdb.TYPE_CODE_ENUM:
            return str(value) if str(value).isidentifier() else int(value)
        if kind.code != gdb.TYPE_CODE_PTR:
            return int(value)
        if is_char(kind.target()) and int(value):
            return "text " + value.string("utf-8", "surrogateescape")[:40]
        return "pointer" if int(value) else "null"
    except gdb.error:
        return None


def value_of(name, frame):
    try:
        return plain(name.value(frame))
    except gdb.error:
        return None


def name_of(frame):
    """Without the suffix of a clone."""
    return (frame.name() or "").split(".")[0]


def variables(symbol, line):
    frame = gdb.newest_frame()
    while name_of(frame) != symbol and frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
    found = {}
    block = frame.block() if name_of(frame) == symbol else None
    while block:
        for name in block:
            if name.is_argument or (name.is_variable and name.line < line):
                found.setdefault(name.name, value_of(name, frame))
        block = None if block.function else block.superblock
    return found


class Site(gdb.Breakpoint):
    def __init__(self, address, point):
        super().__init__(f"*{address}", internal=True)
        self.point = point

    def stop(self):
        hits = self.point["hits"]
        if len(hits) < HITS:
            hits.append(variables(self.point["symbol"].split(".")[0], self.point["line"]))
        return len(hits) >= HITS


def main():
    with open("sites.json", encoding="utf-8") as file:
        points = json.load(file)
    gdb.execute("set breakpoint always-inserted on")
    gdb.execute("set startup-with-shell off")
    gdb.execute("unset environment LINES")
    gdb.execute("unset environment COLUMNS")
    gdb.execute("starti", to_string=True)
    entry = gdb.execute("info auxv", to_string=True).split("AT_ENTRY")[1].split("\n")[0].split()[-1]
    with open(gdb.current_progspace().filename, "rb") as file:
        bias = int(entry, 16) - int.from_bytes(file.read(32)[24:], "little")
    sites = []
    for point in points:
        point["hits"] = []
        sites += [Site(int(site["address"], 16) + bias, point) for site in point["sites"]]
    while gdb.selected_inferior().pid:
        gdb.execute("continue", to_string=True)
        for site in sites:
            if len(site.point["hits"]) >= HITS:
                site.delete()
        sites = [site for site in sites if site.is_valid()]
    print("\nvariables", json.dumps({point["line"]: point["hits"] for point in points}))


main()
