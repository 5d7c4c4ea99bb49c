"""What the tests of -e locks share."""

import json

from harness import Scenario, Table, build

# sonde's clock is the CPU's, fitted to the one that the programs read.
CLOCK_ERROR = 0.002


def scenes():
    return build("locks/scenes.c")


def printed(output):
    """The JSON lines of the program behind a table."""
    return [json.loads(line) for line in output.result.stdout.splitlines()]


def functions(share):
    return [frame.get("symbol") for frame in share["stack"]]


class LockTest(Scenario):
    def lock(self, table, name, key="name"):
        found = [lock for lock in table.of_type("lock") if lock.get(key) == name]
        self.assertEqual(len(found), 1, f"{name} in {[e['lock'] for e in table.of_type('lock')]}")
        return found[0]

    def attach_and_release(self, program, events="locks"):
        """For a program that holds its locks until it reads a line, and then ends."""
        sonde = self.start_sonde(
            *("stat", "--json", "-o", "out.json", "-e", events, "-p", program.pid),
            *("--", "sh", "-c", "echo armed; cat"),
        )
        sonde.read_line()
        program.finish(stdin="\n")
        result = sonde.finish()
        return Table((self.folder / "out.json").read_text(), result)

    def assert_within_duel(self, ns, duel):
        """Between the two times that programs/locks/duel.h takes."""
        self.assertGreaterEqual(ns, duel["least_ns"] * (1 - CLOCK_ERROR), duel)
        self.assertLessEqual(ns, duel["most_ns"] * (1 + CLOCK_ERROR), duel)

    def assert_one_wait(self, lock, duel, holder, waiter):
        self.assertEqual(lock["contended"], 1, lock)
        self.assert_within_duel(lock["wait_ns"], duel)
        self.assertGreaterEqual(lock["hold_ns"], duel["least_ns"] * (1 - CLOCK_ERROR))
        for side, function in (("holders", holder), ("waiters", waiter)):
            (share,) = lock[side]
            self.assertIn(function, functions(share), lock["lock"])
            self.assertEqual((share["count"], share["total_ns"]), (1, lock["wait_ns"]))
