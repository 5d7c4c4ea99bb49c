"""Has threads that sleep and one that runs, and prints Python's own stack for each."""

import json
import sys
import threading
import time
import traceback

never = threading.Lock()
never.acquire()
wanted = {}


def here():
    wanted[threading.get_native_id()] = [
        [frame.f_code.co_name, line] for frame, line in traceback.walk_stack(sys._getframe(1))
    ]


def wait_for_lock():
    here(), never.acquire()


def nap():
    yield here(), time.sleep(600)


def spin():
    here(), sum(iter(int, 1))


for target in wait_for_lock, lambda: next(nap()):
    threading.Thread(target=target, daemon=True).start()
while len(wanted) < 2:
    time.sleep(0.01)
time.sleep(0.2)
print(json.dumps(wanted), flush=True)
sys.stdin.readline()
spin()
