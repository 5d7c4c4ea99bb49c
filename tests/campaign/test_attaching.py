"""A thousand attaches, and a thousand kills that an attach follows, with every object probed."""

import random
import signal
import time

from attach.subject import EVERYTHING, Attaching
from harness import for_each, timeout

ACTIVITIES = ["handler", "vdso", "event_loop", "nanosleep"]
ROUNDS = 1000 // len(ACTIVITIES)


class AThousand(Attaching):
    def start_busy(self, activity):
        return self.start_subject(activity, threads=2, wrapper=["nice", "-n", "19"])

    @timeout(7200)
    @for_each(ACTIVITIES)
    def test_attaches(self, activity):
        subject = self.start_busy(activity)
        for _ in range(ROUNDS):
            self.assert_counts_work(subject, EVERYTHING)
        self.assert_unharmed(subject)

    @timeout(7200)
    @for_each(ACTIVITIES)
    def test_kills(self, activity):
        chance = random.Random(activity)
        subject = self.start_busy(activity)
        arguments = ["stat", "-P", EVERYTHING, "-p", subject.pid, "--duration", 0.05]
        started = time.monotonic()
        self.sonde(*arguments)
        lifetime = time.monotonic() - started
        for _ in range(ROUNDS):
            run = self.start_sonde(*arguments)
            time.sleep(chance.uniform(0, lifetime))
            run.signal(signal.SIGKILL)
            self.assertIn(run.popen.wait(), (0, -signal.SIGKILL))
            run.close()
            self.assert_counts_work(subject, EVERYTHING)
        self.assert_unharmed(subject)
