"""-e locks, against what the programs count and time themselves."""

import json

from harness import GCC, MUSL, STATIC, Toolchain, build, for_each
from locking import CLOCK_ERROR, LockTest, functions, printed, scenes

LIBRARIES = {"glibc": GCC, "static": STATIC, "musl": MUSL, "static-musl": MUSL.plus("-static")}

# For each lock of kinds.c: how often it is taken, its holder, and its waiter.
KINDS = {
    "plain": (1002, "hold_mutex", "wait_for_mutex"),
    "recursive": (4002, "hold_mutex", "wait_for_mutex"),
    "checking": (2002, "hold_mutex", "wait_for_mutex"),
    "robust": (1002, "hold_mutex", "wait_for_mutex"),
    "accounts[2].lock": (1002, "hold_mutex", "wait_for_mutex"),
    "timed": (1002, "hold_timed", "wait_for_timed"),
    "written": (1002, "hold_writing", "wait_for_reading"),
    "being_read": (1002, "hold_reading", "wait_for_writing"),
    "semaphore": (1002, "hold_semaphore", "wait_for_semaphore"),
    "standard": (1002, "hold_standard", "wait_for_standard"),
    "impatient": (1, "outlast", "give_up"),
    "guard": (3, "signal_and_hold", "await_signal"),
}


class Kinds(LockTest):
    def check_kinds(self, table, output):
        duels = [json.loads(line) for line in output.splitlines()]
        self.assertEqual([duel["name"] for duel in duels], list(KINDS))
        self.assertEqual((table.skipped, table.summary["lost"]), ([], 0))
        # Neither a part of those waits nor an idle thread is a wait for a futex.
        for lock in table.of_type("lock"):
            for share in lock["waiters"] if lock["kind"] == "futex" else []:
                self.assertNotRegex(str(functions(share)), "wait_for_|await_signal|join")
        for duel in duels:
            lock = self.lock(table, duel["name"])
            count, holder, waiter = KINDS[duel["name"]]
            self.assertEqual((lock["address"], lock["count"]), (duel["address"], count), duel)
            self.assertEqual(lock.get("failed", 0), duel["name"] == "impatient")
            self.assertNotIn("still_held", lock)
            self.assert_one_wait(lock, duel, holder, waiter)

    @for_each(LIBRARIES)
    def test_stat(self, toolchain):
        table = self.stat("-e", "locks", "--strict", "--", build("locks/kinds.c", toolchain))
        self.check_kinds(table, table.result.stdout)

    def test_recording(self):
        output = self.record("-e", "locks", "--", build("locks/kinds.c")).stdout
        self.check_kinds(self.report(), output)

    def test_glibc_without_its_debug_symbols(self):
        program = build("locks/kinds.c")
        libc = self.execute("gcc", "-print-file-name=libc.so.6").stdout.strip()
        self.execute(
            "objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", libc, "libc.so.6"
        )
        preload = f"LD_PRELOAD={self.folder}/libc.so.6"
        table = self.stat("-e", "locks", "--strict", "--", "env", preload, program)
        self.assertNotIn("start_thread", functions(self.lock(table, "plain")["waiters"][0]))
        self.check_kinds(table, table.result.stdout)

    @for_each([Toolchain("gcc", ("-O0",)), Toolchain("clang", ("-O2",))])
    def test_cxx(self, toolchain):
        program = build("locks/library.cc", toolchain, ["-std=c++17"])
        table = self.stat("-e", "locks", "--", program)
        for duel, waiter in zip(printed(table), ("add_item", "look_up"), strict=True):
            self.assert_one_wait(self.lock(table, duel["name"]), duel, "rebuild", waiter)


class Scenes(LockTest):
    def play(self, scene, *options):
        return self.stat("-e", "locks", *options, "--", scenes(), scene)

    def test_holders_rank_by_the_waiting_that_they_caused(self):
        table = self.play("ranking")
        lock = self.lock(table, "left")
        self.assertEqual((lock["count"], lock["contended"]), (100_009, 4))
        holders = {functions(share)[0]: share for share in lock["holders"]}
        self.assertEqual(set(holders), {"hold_long", "hold_briefly"})
        for duel, count in zip(printed(table), (1, 3), strict=True):
            self.assertEqual(holders[duel["name"]]["count"], count)
            self.assert_within_duel(holders[duel["name"]]["total_ns"], duel)
        totals = [share["total_ns"] for share in lock["holders"]]
        self.assertEqual(totals, sorted(totals, reverse=True))

    def test_a_crowd(self):
        table = self.play("crowd")
        lock, (own,) = self.lock(table, "left"), printed(table)
        self.assertEqual(lock["count"], 80_000)
        self.assertGreater(lock["contended"], 0)
        self.assertLessEqual(lock["wait_ns"], own["wait_ns"] * (1 + CLOCK_ERROR))
        self.assertGreaterEqual(lock["hold_ns"], own["hold_ns"] * (1 - CLOCK_ERROR))
        caused = sum(share["total_ns"] for share in lock["holders"])
        self.assertEqual(caused + lock["unknown_holder_ns"], lock["wait_ns"])
        self.assertEqual(sum(share["total_ns"] for share in lock["waiters"]), lock["wait_ns"])

    def test_a_lock_that_two_processes_map_at_different_addresses(self):
        table = self.play("shared")
        lock = self.lock(table, True, "shared")
        self.assertEqual(lock["count"], 2)
        self.assert_one_wait(lock, printed(table)[0], "shared", "pass")
        own = [each["count"] for each in table.of_type("lock") if each.get("name") == "left"]
        self.assertEqual(own, [7, 1])

    def test_an_address_that_is_used_again(self):
        table = self.play("reuse")
        (address,) = printed(table)
        lives = {e["lock"]: e["count"] for e in table.of_type("lock") if e["address"] == address}
        self.assertEqual(lives, {address: 10_000, f"{address}#2": 20_000, f"{address}#3": 30_000})

    def test_named_semaphores_that_follow_each_other_at_one_address(self):
        table = self.play("named")
        first, second = printed(table)
        self.assertEqual(first, second)
        counts = [lock["count"] for lock in table.of_type("lock") if lock["address"] == first]
        self.assertEqual(counts, [2, 1])

    def test_more_locks_than_a_thread_has_slots(self):
        locks = self.play("many").of_type("lock")
        counts = {e["name"]: e["count"] for e in locks if e.get("name", "").startswith("locks")}
        self.assertEqual(len(counts), 3000)
        self.assertEqual({counts.get(f"locks[{i}]") for i in range(3000)}, {30})

    def test_counts_are_exact_under_a_timer_whose_handler_posts(self):
        table = self.play("pestered")
        for name, count in printed(table)[0].items():
            lock = self.lock(table, name)
            self.assertEqual((lock["count"], lock["contended"]), (count, 0))

    def test_a_dead_owner_and_a_cancelled_waiter(self):
        table = self.play("mishaps")
        robust, semaphore = self.lock(table, "right"), self.lock(table, "tickets")
        self.assertEqual((robust["count"], robust["still_held"]), (2, 1))
        self.assertEqual((semaphore["count"], semaphore["contended"]), (0, 1))

    def check_deadlock(self, table, tids):
        sides = {"left": ("go_right", "go_left"), "right": ("go_left", "go_right")}
        for name, (holder, waiter) in sides.items():
            lock = self.lock(table, name)
            self.assertEqual((lock["contended"], lock["unfinished"]), (1, 1))
            self.assertGreater(lock["wait_ns"], 45_000_000)
            self.assertIn(holder, functions(lock["holders"][0]))
            self.assertIn(waiter, functions(lock["waiters"][0]))
        (deadlock,) = table.of_type("deadlock")
        self.assertEqual(sorted(deadlock["tids"]), sorted(tids))
        self.assertIn("A deadlock", str(table.summary["notes"]))

    def test_a_deadlock(self):
        table = self.play("deadlock")
        self.check_deadlock(table, printed(table)[0])

    def test_a_deadlock_from_before_the_attach(self):
        program = self.start(scenes(), "deadlock", "stay")
        tids = json.loads(program.read_line())
        for _ in range(2):
            table = self.stat("-e", "locks", "-p", program.pid, "--duration", "0.1")
            self.check_deadlock(table, tids)
        program.finish()

    @for_each({"glibc": GCC, "static-musl": MUSL.plus("-static")})
    def test_locks_that_are_held_and_waited_for_at_the_attach(self, toolchain):
        program = self.start(build("locks/scenes.c", toolchain), "held")
        program.read_line()
        table = self.attach_and_release(program)
        wanted = {
            "left": {"want_mutex"},
            "table": {"want_to_read", "want_to_write"},
            "tickets": {"want_ticket"},
        }
        locks = [lock for lock in table.of_type("lock") if lock["kind"] != "futex"]
        awaited = {lock["name"]: lock for lock in locks if lock["contended"]}
        self.assertEqual(set(awaited), set(wanted))
        for name, waiters in wanted.items():
            lock = awaited[name]
            self.assertEqual((lock["count"], lock["began_earlier"]), (len(waiters),) * 2)
            self.assertNotIn("unfinished", lock)
            self.assertLessEqual(waiters, {f for each in lock["waiters"] for f in functions(each)})
            self.assertIn("held", [f for each in lock["holders"] for f in functions(each)])


class Futexes(LockTest):
    def test_a_lock_of_the_program_and_one_inside_glibc(self):
        table = self.stat("-e", "locks", "--", scenes(), "futexes")
        for duel in printed(table):
            lock = self.lock(table, duel["address"], "address")
            self.assertEqual((lock["kind"], lock["contended"], lock["holders"]), ("futex", 1, []))
            self.assert_within_duel(lock["wait_ns"], duel)
            self.assertIn(duel["name"], functions(lock["waiters"][0]))
        self.assertEqual(self.lock(table, "handmade")["kind"], "futex")

    @for_each({"alone": "locks", "with-syscalls": "locks,syscalls"})
    def test_a_sleep_from_before_the_attach(self, events):
        program = self.start(scenes(), "futexes", "stay")
        program.read_line()
        lock = self.lock(self.attach_and_release(program, events), "handmade")
        self.assertEqual((lock["contended"], lock["began_earlier"]), (1, 1))
        self.assertFalse({"unfinished", "failed"} & set(lock))

    def test_the_system_call_lies_inside_its_wait(self):
        calls = self.trace("-e", "locks,syscalls", "--", scenes(), "futexes").calls()
        (wait,) = [c for c in calls if c.enter["fields"].get("lock") == "handmade"]
        self.assertEqual([c.symbol for c in calls if c.parent is wait], ["futex"])

    def test_rust(self):
        table = self.stat("-e", "locks", "--", build("locks/threads.rs"))
        (duel,) = printed(table)
        waits = [lock for lock in table.of_type("lock") if lock["contended"]]
        (lock,) = [lock for lock in waits if "TOTAL" in lock["lock"]]
        self.assert_within_duel(lock["wait_ns"], duel)
        for share in (share for lock in waits for share in lock["waiters"]):
            self.assertNotRegex(str(functions(share)), "Condvar|park|join")

    def test_javas_own_locks_are_said_to_be_unseen(self):
        table = self.stat("-e", "locks", "--", "java", "-Xint", "-version")
        self.assertRegex(table.result.stderr, "Java's monitors .* are not seen in .*libjvm.so")

    def test_a_latch_and_a_barrier_are_no_locks(self):
        program = build("locks/idlers.cc", GCC, ["-std=c++20"])
        table = self.stat("-e", "locks,syscalls", "--", program)
        self.assertGreaterEqual(table.counts()["futex"], 4)
        for lock in table.of_type("lock"):
            self.assertNotRegex(str([functions(share) for share in lock["waiters"]]), "wait_at_")

    def test_a_stripped_static_musl_program(self):
        self.execute("strip", "-o", "scenes", build("locks/scenes.c", LIBRARIES["static-musl"]))
        table = self.stat("-e", "locks", "--", "./scenes", "futexes")
        self.assertNotIn("without room", table.result.stderr)
        (duel,) = printed(table)
        self.assert_within_duel(self.lock(table, duel["address"], "address")["wait_ns"], duel)
