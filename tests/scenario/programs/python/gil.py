"""One thread keeps the GIL through a call in C, while another wants it. Prints for how long."""

import ctypes
import threading
import time

libc = ctypes.PyDLL(None)
is_wanted = threading.Event()


def want():
    is_wanted.set()
    time.sleep(0.1)


def hog():
    libc.usleep(600000), time.sleep(0.01)


thread = threading.Thread(target=want)
start = time.monotonic_ns()
thread.start()
is_wanted.wait()
hog()
thread.join()
print(time.monotonic_ns() - start)
