"""Calls mark(N) of a library from all kinds of frames, and prints Python's own stack for each N."""

import asyncio
import ctypes
import json
import os
import sys
import threading
import traceback

library = ctypes.CDLL(sys.argv[1])
mark = library.mark
stacks = []
noting = threading.Lock()


def here():
    """A number for the stack of the caller, which passes it to mark on the same line."""
    stack = [
        [getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_code.co_filename, line]
        for frame, line in traceback.walk_stack(sys._getframe(1))
    ]
    with noting:
        stacks.append(stack)
        return len(stacks) - 1


def plain():
    mark(here())
    for _ in range(3):
        mark(here())


def recurse(depth):
    if depth:
        return recurse(depth - 1)
    mark(here())


class Shop:
    def __init__(self):
        mark(here())

    @property
    def stock(self):
        def nested():
            mark(here())

        return nested()

    def __getitem__(self, key):
        mark(here())


def numbers():
    mark(here())
    try:
        yield 1
        mark(here())
        yield 2
    except KeyError:
        mark(here())
        yield 3


def relay():
    yield from numbers()


def generators():
    for _ in relay():
        mark(here())
    thrown_into = relay()
    next(thrown_into)
    thrown_into.throw(KeyError())
    sum(mark(here()) * 0 for _ in range(2))
    [mark(here()) for _ in range(2)]


async def leaf():
    mark(here())
    await asyncio.sleep(0)
    mark(here())


async def branch():
    await leaf()


async def tasks():
    await asyncio.gather(branch(), leaf())


def called_back():
    mark(here())


def through_c():
    library.call_back(ctypes.CFUNCTYPE(None)(called_back))
    sorted([1, 2], key=lambda _: mark(here()) * 0)


def größe_面积():
    mark(here())


def handling():
    try:
        raise ValueError
    except ValueError:
        mark(here())
    finally:
        mark(here())


def generated():
    """Each piece of code is freed, and the next is made at its address."""
    for i in range(10, 40):
        scope = {"mark": mark, "here": here}
        source = "\n" * (i % 3 + 4) + f"def made{i}():\n" + "\n" * (i % 2) + " mark(here())"
        exec(compile(source + f"\nmade{i}()", f"<made {i}>", "exec"), scope)
        scope.clear()
    long = "def long():\n" + " x = len('a')\n\n" * 700 + "\n" * 300 + " mark(here())\nlong()"
    exec(compile(long, "<long \U0001f40d>", "exec"), {"mark": mark, "here": here})


def in_threads():
    threads = [threading.Thread(target=f) for f in (plain, generators, through_c, plain)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def main():
    if "wait" in sys.argv:
        print("ready", flush=True)
        sys.stdin.readline()
    for _ in range(12):  # often enough for the interpreter to specialise the calls
        plain()
        shop = Shop()
        shop.stock, shop[0]
        generators()
    recurse(900)
    asyncio.run(tasks())
    through_c()
    größe_面积()
    handling()
    generated()
    in_threads()
    if not os.fork():
        mark(here())
        print(json.dumps(stacks), flush=True)
        os._exit(0)
    os.wait()


main()
