"""`sonde stack`, against gdb and against what the program says of its own threads."""

import json
import os
import re
import signal
from pathlib import Path

from harness import (
    CLANG,
    GCC,
    MATRIX,
    MUSL,
    ROOT_USER,
    STATIC,
    Scenario,
    Toolchain,
    build,
    for_each,
    needs,
    scaled,
    wait_until,
)

UNOPTIMISED = Toolchain("gcc", ("-O0",))
GDB_FRAMES = """
import gdb, json
def variables(frame):
    try:
        block = frame.block()
    except RuntimeError:
        return {}
    return {s.name: str(s.value(frame)) for s in block if s.is_variable or s.is_argument}
threads = {}
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frames, frame = threads.setdefault(thread.ptid[1], []), gdb.newest_frame()
    while frame:
        place = frame.find_sal()
        if frame.type() != gdb.TAILCALL_FRAME:
            frames.append({"symbol": frame.name(), "line": place.line,
                           "file": place.symtab.filename if place.symtab else "",
                           "inlined": frame.type() == gdb.INLINE_FRAME,
                           "locals": variables(frame) if frame.name() == "fill" else {}})
        frame = frame.older()
open("gdb.json", "w").write(json.dumps(threads))
"""


def states(pid):
    return {
        int(task.name): (task / "stat").read_text().rpartition(") ")[2][0]
        for task in Path(f"/proc/{pid}/task").iterdir()
    }


def switches(pid):
    return {
        task.name: re.findall(r"ctxt_switches:\s+(\d+)", (task / "status").read_text())
        for task in Path(f"/proc/{pid}/task").iterdir()
    }


def symbols(thread):
    return [frame["symbol"] for frame in thread["stack"]]


class StackScenario(Scenario):
    def hang(self, *how, toolchain=GCC, prefix=(), source="stuck.c", **options):
        """Starts a program, and waits until it has come to rest. Sets `self.tids`, by role."""
        program = build(f"hangs/{source}", toolchain, ["-pthread"])
        self.program = self.start(*prefix, program, *how, **options)
        self.tids = {"main": self.program.pid}
        while (line := self.program.read_line()) != "ready":
            role, tid = line.split()
            self.tids[role] = int(tid)
        self.await_rest(self.program.pid)
        return self.program.pid

    def await_rest(self, pid):
        def rests():
            before = switches(pid)
            busy = [tid for tid, state in states(pid).items() if state == "R"]
            return set(busy) <= {self.tids.get("spinner")} and (busy or before == switches(pid))

        wait_until(rests, "its threads have come to rest")

    def stack(self, *options, **run_options):
        """The threads by role. Sets `self.lines` and `self.deadlocks`."""
        self.lines = self.json("stack", "-p", self.program.pid, *options, **run_options)
        self.deadlocks = [set(line["tids"]) for line in self.lines if line["type"] == "deadlock"]
        threads = {line["tid"]: line for line in self.lines if line["type"] == "thread"}
        return {role: threads[tid] for role, tid in self.tids.items() if tid in threads}

    def ask_gdb(self):
        (self.folder / "frames.py").write_text(GDB_FRAMES)
        options = "-ex", "set backtrace past-main on", "-x", "frames.py"
        self.execute("gdb", "-batch", "-nx", "-p", self.program.pid, *options)
        found = json.loads((self.folder / "gdb.json").read_text())
        return {int(tid): frames for tid, frames in found.items()}


class Backtraces(StackScenario):
    def assert_equal_to_gdb(self, threads):
        def places(frames):
            """gdb has other aliases for the C library's functions, so those go by their lines."""
            return [
                (
                    name := Path(frame.get("file", "")).name,
                    frame.get("line", 0),
                    frame.get("inlined", False),
                    frame["symbol"] if name == "stuck.c" else None,
                )
                for frame in frames
            ]

        expected = self.ask_gdb()
        for role, thread in threads.items():
            self.assertEqual(places(thread["stack"]), places(expected[thread["tid"]]), role)

    @for_each([*scaled(MATRIX[:2] + MATRIX[3:5], MATRIX), GCC.plus("-fno-omit-frame-pointer")])
    def test_recursion_alloca_and_a_handler_on_its_own_stack(self, toolchain):
        self.hang("shapes", 20, toolchain=toolchain)
        threads = self.stack()
        self.assertEqual(len(threads), 5)
        self.assertEqual(threads["poller"]["syscall"], "epoll_wait")
        self.assert_equal_to_gdb(threads)

    @for_each([GCC, CLANG])
    def test_alloca_in_a_call_that_may_be_stopped(self, toolchain):
        self.hang(source="rooms.c", toolchain=toolchain)
        self.assert_equal_to_gdb(self.stack())
        self.assertEqual(self.lines[-1]["warnings"], [])

    @for_each([GCC, CLANG, UNOPTIMISED])
    def test_finished_calls_in_the_room_of_alloca_are_not_taken_for_callers(self, toolchain):
        pid = self.hang("timeout", source="rooms.c", toolchain=toolchain)
        threads = self.stack()
        self.assertRegex(self.lines[-1]["warnings"][0], "threads .* alloca are inferred")
        trace = self.trace("-e", "wall", "-p", pid, "--", "sleep", 0.2)
        self.assertRegex(trace.summary["warnings"][0], "alloca, whose callers are inferred")
        for thread in threads.values():
            for sample in trace.where(tid=thread["tid"]):
                self.assertEqual(symbols(sample), symbols(thread))
        # Recursion that has ended leaves just what recursion that goes on would.
        self.assertEqual(symbols(threads.pop("returner")), ["syscall", "descend", "[truncated]"])
        # So may a finished call through a pointer.
        if symbols(threads["by_pointer"]) == ["syscall", "wait_with_room", "[truncated]"]:
            del threads["by_pointer"]
        self.assert_equal_to_gdb(threads)

    @for_each([GCC, UNOPTIMISED])
    def test_inlined_frames(self, toolchain):
        self.hang("deadlock", toolchain=toolchain)
        threads = self.stack()
        self.assertIn("take", [f["symbol"] for f in threads["first"]["stack"] if "inlined" in f])
        self.assert_equal_to_gdb(threads)

    def test_the_descriptor_that_a_call_waits_on(self):
        name = "a\x1b[2Jpipe"
        os.mkfifo(self.folder / name)
        (self.folder / name).chmod(0o666)
        self.program = self.start("sh", "-c", 'exec cat <>"$0"', name)
        self.tids = {"cat": self.program.pid}
        wait_until(lambda: self.stack()["cat"].get("fd") == 0, "it reads")
        self.assertEqual(self.stack()["cat"]["file"], os.readlink(f"/proc/{self.program.pid}/fd/0"))
        text = self.sonde("stack", "-p", self.program.pid).stdout
        self.assertRegex(text, r"blocked in read\n  on descriptor 0, /[^\x1b]*pipe\n")

    def test_go_whose_innermost_functions_make_no_frame(self):
        self.program = self.start(build("hangs/sleepy.go"))
        self.tids = {"main": int(self.program.read_line())}
        wait_until(lambda: self.stack()["main"].get("syscall") == "read", "it reads")
        names = symbols(self.stack()["main"])
        gdb = [frame["symbol"] for frame in self.ask_gdb()[self.tids["main"]]]
        self.assertIn("main.listen", names)
        self.assertEqual(names[1:], gdb[1 : len(names)])

    def test_a_stack_of_megabytes_is_whole_and_its_recursion_is_folded(self):
        pid = self.hang("shapes", 20000)
        names = symbols(self.stack()["deep"])
        self.assertEqual(names.count("recurse"), 20001)
        self.assertIn("deep", names)
        text = self.sonde("stack", "-p", pid).stdout
        self.assertRegex(text, r"recurse \(stuck.c:\d+\) \[20,00[01] times\]")

    def test_equal_stacks_are_grouped_and_a_running_thread_has_one(self):
        pid = self.hang("crowd", 30)
        spinner = self.stack()["spinner"]
        self.assertEqual((spinner["state"], symbols(spinner)[0]), ("running", "spin"))
        self.assertNotIn("syscall", spinner)
        self.assertEqual(self.lines[-1]["threads"], 32)
        text = self.sonde("stack", "-p", pid).stdout
        self.assertRegex(text, r"(?m)^30 threads, blocked in read: .* and 22 more$")
        self.assertEqual(text.count("idle (stuck.c:"), 1)

    @for_each([UNOPTIMISED, GCC, CLANG])
    def test_locals(self, toolchain):
        pid = self.hang("shapes", 21, toolchain=toolchain)
        (ours,) = [f for f in self.stack("--locals")["clerk"]["stack"] if f["symbol"] == "fill"]
        text = self.sonde("stack", "-p", pid, "--locals").stdout
        expected = {
            "customer": "Ada\033[2J",
            "amount": 21,
            "doubled": 42,
            "order": {"id": 7, "price": 2.5, "sizes": [1, 2, 3]},
        }
        (theirs,) = [f for f in self.ask_gdb()[self.tids["clerk"]] if f["symbol"] == "fill"]
        # clang may place a parameter in a register that the call has overwritten. gdb shows junk.
        for name, right in ("customer", "Ada"), ("amount", "21"):
            if not re.search(rf"\b{right}\b", theirs["locals"][name]):
                expected[name] = {"unavailable": "optimized out"}
        self.assertEqual(ours["locals"], expected)
        self.assertIn("doubled = 42\n", text)
        self.assertNotIn("\033", text)


class Locks(StackScenario):
    def assert_waits(self, thread, kind, lock, owner):
        found = thread["waits_for"]
        self.assertEqual(thread["syscall"], "futex")
        self.assertEqual((found["kind"], found["owner"]), (kind, self.tids.get(owner)))
        self.assertRegex(found["lock"], f"^{re.escape(lock)}$" if lock else "^0x[0-9a-f]+$")

    @for_each([GCC, STATIC, MUSL, STATIC.plus("-s"), MUSL.plus("-static", "-s")])
    def test_deadlock(self, toolchain):
        pid = self.hang("deadlock", toolchain=toolchain)
        threads = self.stack()
        named = "-s" not in toolchain.flags
        self.assert_waits(threads["first"], "mutex", named and "accounts[1].lock", "second")
        self.assert_waits(threads["second"], "mutex", named and "accounts[0].lock", "first")
        self.assert_waits(threads["main"], "thread", None, "first")
        self.assertEqual(self.deadlocks, [{self.tids["first"], self.tids["second"]}])
        self.assertIn("Deadlock of 2 threads", self.sonde("stack", "-p", pid).stdout)
        self.stack("--locals")
        self.assertEqual(len(self.deadlocks), 1)

    def test_each_kind_in_glibc_and_a_timeout_is_no_deadlock(self):
        self.hang("locks")
        for _ in "before", "and after a stop has turned the timed wait into restart_syscall":
            threads = self.stack("--locals")
            self.assert_waits(threads["locker"], "mutex", "plain", "main")
            self.assert_waits(threads["reader"], "rwlock", "table_lock", "main")
            self.assert_waits(threads["table_writer"], "rwlock", "table_lock", "main")
            self.assert_waits(threads["index_writer"], "rwlock", "index_lock", None)
            self.assertEqual(threads["index_writer"]["waits_for"]["readers"], 1)
            self.assert_waits(threads["worker"], "condition", "work_arrived", None)
            self.assert_waits(threads["robust"], "mutex", "special[0]", "main")
            self.assert_waits(threads["inheriting"], "mutex", "special[1]", "main")
            self.assert_waits(threads["patient"], "mutex", "plain", "main")
            self.assert_waits(threads["main"], "mutex", "accounts[0].lock", "patient")
            self.assertEqual(self.deadlocks, [])
            self.await_rest(self.program.pid)

    def test_musl_records_no_owner_in_plain_mutexes_and_rwlocks(self):
        pid = self.hang("locks", toolchain=MUSL)
        threads = self.stack()
        self.assert_waits(threads["locker"], "mutex", "plain", None)
        self.assert_waits(threads["reader"], "rwlock", "table_lock", None)
        self.assert_waits(threads["robust"], "mutex", "special[0]", "main")
        self.assert_waits(threads["inheriting"], "mutex", "special[1]", "main")
        self.assertEqual(threads["index_writer"]["waits_for"]["readers"], 1)
        text = self.sonde("stack", "-p", pid).stdout
        self.assertIn("waits for mutex plain, whose owner is unknown", text)

    def test_a_thread_that_locks_twice(self):
        pid = self.hang("twice")
        self.assert_waits(self.stack()["main"], "mutex", "plain", "main")
        self.assertEqual(self.deadlocks, [{pid}])

    def test_an_owner_that_has_exited(self):
        pid = self.hang("abandoned")
        self.assert_waits(self.stack()["main"], "mutex", "accounts[1].lock", "leaver")
        self.assertIn("which has exited", self.sonde("stack", "-p", pid).stdout)

    def test_a_deadlock_between_processes(self):
        pid = self.hang("processes")
        self.await_rest(self.tids["child"])
        wait_until(lambda: "waits_for" in self.stack()["main"], "the parent waits")
        self.assertIn("--descendants", self.lines[-1]["warnings"][0])
        self.assertEqual(self.deadlocks, [])
        self.stack("--descendants")
        self.assertEqual(self.deadlocks, [{pid, self.tids["child"]}])

    @needs(ROOT_USER)
    def test_owners_in_another_pid_namespace(self):
        pid = self.hang("deadlock", prefix=("unshare", "--pid", "--fork"), privileged=True)
        inner = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        self.await_rest(inner)
        self.stack("--descendants", privileged=True)
        self.assertEqual(self.deadlocks, [set(states(inner)) - {inner}])


class Harmless(StackScenario):
    def test_sleeping_threads_are_not_even_woken(self):
        pid = self.hang("locks", toolchain=UNOPTIMISED)
        before = switches(pid)
        self.assertIn("main", symbols(self.stack()["main"]))
        self.assertEqual(switches(pid), before)

    def test_calls_are_neither_broken_nor_shortened(self):
        program = self.start(build("hangs/touchy.c", GCC, ["-pthread"]))
        program.read_line()
        for turn in range(scaled(6, 300)):
            self.sonde("stack", "-p", program.pid, *["--locals"] * (turn % 2))
        self.assertEqual(program.finish().stdout, "ok\n")

    def test_a_stopped_process_stays_stopped(self):
        pid = self.hang("crowd", 2)
        self.program.signal(signal.SIGSTOP)
        wait_until(lambda: set(states(pid).values()) == {"T"}, "it has stopped")
        for options in (), ("--locals",):
            spinner = self.stack(*options)["spinner"]
            self.assertEqual((spinner["state"], symbols(spinner)[0]), ("stopped", "spin"))
            wait_until(lambda: set(states(pid).values()) == {"T"}, "it is still stopped")
        self.program.signal(signal.SIGCONT)
        wait_until(lambda: "T" not in states(pid).values(), "it goes on")

    def test_an_uninterruptible_sleep(self):
        pid = self.hang("vfork")
        wait_until(lambda: "D" in states(pid).values(), "it waits for its child")
        spawner = self.stack("--locals")["spawner"]
        self.assertEqual((spawner["syscall"], spawner["uninterruptible"]), ("vfork", True))
        self.assertIn("spawn_slowly", symbols(spawner))

    def test_a_process_that_sonde_traces_already(self):
        pid = self.hang("crowd", 2)
        tracer = self.start_sonde("stat", "-P", "recurse", "-p", pid, "--", "sh", "-c", "echo; cat")
        tracer.read_line()
        self.await_rest(pid)
        threads = self.stack()
        self.assertIn("idle", symbols(threads["idle"]))
        self.assertEqual(threads["spinner"]["stack"], [])
        self.assertIn(f"traced, by sonde (process {tracer.pid})", self.lines[-1]["warnings"][0])
        tracer.finish()

    def test_mistakes(self):
        self.assertIn("-p PID", self.sonde("stack", status=1).stderr)
        self.assertIn("no process 4194999", self.sonde("stack", "-p", 4194999, status=1).stderr)

    @needs(ROOT_USER)
    def test_another_users_process(self):
        pid = self.hang("twice", privileged=True)
        self.assertIn("belongs to another user", self.sonde("stack", "-p", pid, status=1).stderr)
