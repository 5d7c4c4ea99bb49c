"""Keeps small objects, and drops others. It can print what tracemalloc or the allocator says."""

import ctypes
import json
import os
import sys
import tracemalloc

kept = [None] * 40000


class Item:
    __slots__ = ("name",)


def keep():
    for i in range(5000):
        at = 4 * i
        kept[at] = bytes(i % 200 + 2)
        kept[at + 1] = "item " * (i % 20 + 2)
        kept[at + 2] = Item()
        kept[at + 3] = bytearray(b"x" * 700)[:30]


def print_tables():
    table = (ctypes.c_void_p * 5)()
    [bytes(50) for _ in range(1000)], bytearray(100000)
    ctypes.pythonapi.PyMem_GetAllocator(2, table)
    print(list(table), flush=True)


if "tables" in sys.argv:
    print_tables()
    for _ in sys.stdin:
        print_tables()
    sys.exit()
if "tracemalloc" in sys.argv:
    tracemalloc.start()
keep()
if "tracemalloc" in sys.argv:
    by_line = tracemalloc.take_snapshot().statistics("lineno")
    lines = {s.traceback[0].lineno: [s.count, s.size] for s in by_line if s.count >= 5000}
    assert len(lines) == 4, lines
    print(json.dumps(lines), flush=True)
os._exit(0)
