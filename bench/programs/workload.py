"""A mix of what Python programs do: calls, containers, strings, exceptions and the C modules."""

import json
import re
import sys


class Point:
    def __init__(self, x: float, y: float) -> None:
        self.x, self.y = x, y

    def moved(self, step: float) -> "Point":
        return Point(self.x + step, self.y * 0.5)


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def one_round() -> float:
    words = {f"word{i * 7919 % 5000}": i for i in range(5000)}
    text = json.dumps(sorted(words.items()))
    point = Point(0, 1)
    for _, number in json.loads(text):
        try:
            point = point.moved(1 / (number % 10))
        except ZeroDivisionError:
            pass
    return fibonacci(20) + len(re.findall(r"word\d*7\b", text)) + point.x


print(sum(one_round() for _ in range(int(sys.argv[1]))))
