"""How often each function was entered, by callgrind's count of its first instruction."""

from bisect import bisect_right
from collections import Counter
from pathlib import Path

COMMAND = """valgrind -q --tool=callgrind --callgrind-out-file=callgrind.out --dump-instr=yes
    --dump-line=no --collect-jumps=yes --compress-pos=no --compress-strings=no
    --skip-plt=no""".split()


def entries(profile, object_path, starts):
    """For each address in `starts`, its executions less the jumps to it from its own function."""
    starts = sorted(starts)
    counts = Counter()
    in_object = False
    lines = iter(Path(profile).read_text().splitlines())
    for line in lines:
        if line.startswith("ob="):
            in_object = Path(line[3:]).resolve() == Path(object_path).resolve()
        elif line.startswith("calls="):
            next(lines)  # the callee's cost
        elif line.startswith(("jump=", "jcnd=")):
            taken, target = line[5:].split()
            source = int(next(lines).split()[0], 16)
            if in_object and starts[bisect_right(starts, source) - 1] == int(target, 16):
                counts[int(target, 16)] -= int(taken.partition("/")[0])
        elif in_object and line.startswith("0x"):
            address, *cost = line.split()
            counts[int(address, 16)] += int(cost[0]) if cost else 0
    return {start: counts[start] for start in starts}
