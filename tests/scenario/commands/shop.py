"""The program that the tests of the commands trace."""

from pathlib import Path

from harness import build

CALLS = [word for name in "serve order price nap fib".split() for word in ("-P", f"{name}%call")]


def shop() -> Path:
    return build("commands/shop.c", flags=["-O0", "-pthread"])


def fib_calls(n: int) -> int:
    return 1 if n < 2 else 1 + fib_calls(n - 1) + fib_calls(n - 2)
