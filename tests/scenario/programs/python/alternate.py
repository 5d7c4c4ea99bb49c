"""Alternates between two callers far more often than it is sampled, in C and in Python itself."""

import ctypes
import sys
import threading
import time

library = ctypes.PyDLL(sys.argv[1])


def count(turns):
    total = 0
    for i in range(turns):
        total += i
    return total


def left():
    library.spin_for_left(20000)


def right():
    library.spin_for_right(20000)


def work(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        for _ in range(20):
            left()
            right()
            count(500)


thread = threading.Thread(target=work, args=(float(sys.argv[2]) / 2,))
thread.start()
work(float(sys.argv[2]) / 2)
thread.join()
