"""Calls that are interrupted, return twice or never, or come from code without room for hooks."""

import signal
from collections import Counter

from harness import GCC, MUSL, Trace, build, for_each

from system_calls.strace import BesideStrace, calls_of

# In the last, the program is stopped at each call.
BUILDS = {"glibc": GCC, "musl": MUSL.plus("-static"), "stopped": GCC.plus("-DWITHOUT_ROOM")}


def awkward(toolchain=GCC):
    return build("x86_64/awkward_calls.c", toolchain)


def readers_calls(threads):
    """From the read in which the second thread sleeps, to its mark after that."""
    calls = list(threads.values())[1]
    names = [name for name, _ in calls]
    return calls[names.index("read") : len(names) - names[::-1].index("chdir")]


def second_threads_calls(threads):
    """Whether it has to wait for its creator is a race."""
    return [call for call in list(threads.values())[1] if call[0] != "futex"]


class Awkward(BesideStrace):
    @for_each(BUILDS)
    def test_a_call_is_made_again_after_a_handler(self, toolchain):
        found = readers_calls(calls_of(self.traced(awkward(toolchain), "restart")))
        expected = readers_calls(self.strace(awkward(toolchain), "restart"))
        self.assertEqual(found, expected)
        self.assertEqual(found[0], ("read", "ERESTARTSYS"))

    @for_each(BUILDS)
    def test_an_interrupted_call_fails_as_the_program_sees_it(self, toolchain):
        found = readers_calls(calls_of(self.traced(awkward(toolchain), "interrupt")))
        expected = readers_calls(self.strace(awkward(toolchain), "interrupt"))
        self.assertEqual(found, [("read", "EINTR"), *expected[1:]])

    @for_each(BUILDS)
    def test_a_handler_jumps_out_of_a_call(self, toolchain):
        trace = self.traced(awkward(toolchain), "longjmp")
        found = readers_calls(calls_of(trace))
        expected = readers_calls(self.strace(awkward(toolchain), "longjmp"))
        self.assertEqual(found, [("read", None), *expected[1:]])

    @for_each(BUILDS)
    def test_cancellation(self, toolchain):
        found = second_threads_calls(calls_of(self.traced(awkward(toolchain), "cancel")))
        expected = second_threads_calls(self.strace(awkward(toolchain), "cancel"))
        self.assertEqual([name for name, _ in found], [name for name, _ in expected])

    @for_each({"glibc": GCC, "musl": BUILDS["musl"], "stripped": BUILDS["musl"].plus("-s")})
    def test_no_cancellation_is_missed(self, toolchain):
        table = self.stat("-e", "syscalls", "--", awkward(toolchain), "cancel_many")
        self.assertEqual(table.counts()["exit"], 300)

    @for_each(BUILDS)
    def test_a_thread_that_frees_its_own_stack(self, toolchain):
        found = second_threads_calls(calls_of(self.traced(awkward(toolchain), "detach")))
        self.assertEqual(found, second_threads_calls(self.strace(awkward(toolchain), "detach")))

    @for_each(BUILDS)
    def test_children_and_exec(self, toolchain):
        found = list(calls_of(self.traced(awkward(toolchain), "children")).values())
        self.assertEqual(found, list(self.strace(awkward(toolchain), "children").values()))

    def test_exec_from_a_second_thread(self):
        trace = self.traced(awkward(), "thread_exec")
        trace.calls()
        execs = self.exits(trace, "execve")
        self.assertEqual(
            [(e["argv"][1], e["ret"]) for e in execs], [("thread_exec", 0), ("nothing", 0)]
        )

    def test_every_way_to_an_instruction(self):
        trace = self.traced(awkward(), "loop")
        self.assert_hooked(trace)
        self.assertEqual(
            list(calls_of(trace).values()), list(self.strace(awkward(), "loop").values())
        )
        self.assertEqual(len(self.exits(trace, "getegid")), 3)

    def test_an_instruction_without_room(self):
        program = awkward(BUILDS["stopped"])
        trace = self.traced(program, flags=["-g"])
        self.assertRegex(trace.result.stderr, r"without room for a hook \(awkward_calls\+0x")
        self.assertEqual(list(calls_of(trace).values()), list(self.strace(program).values()))
        (call,) = trace.where(symbol="geteuid", kind="enter")
        self.assertEqual(call["stack"][0]["symbol"], "only_a_call")

    def test_data_is_not_taken_for_a_function_of_stripped_musl(self):
        program = build("x86_64/table_in_text.c", BUILDS["musl"])
        self.execute("strip", "-o", "stripped", program)
        trace = self.traced("./stripped", flags=["-P", "*%call"])
        self.assert_hooked(trace)
        self.assertEqual(trace.result.stdout, self.execute(program).stdout)

    def assert_sees_generated_code(self, trace):
        self.assertIn("runs code that is in no file", trace.result.stderr)
        self.assertEqual(len(trace.counts("tid", symbol="getegid", kind="exit")), 2)

    def test_generated_code(self):
        self.assert_sees_generated_code(self.traced(awkward(), "generate"))

    def test_code_that_was_generated_before_the_attach(self):
        job = self.start(awkward(), "generate")
        job.read_line()
        run = self.attach("trace", "--json", "-o", "trace.json", "-e", "syscalls", "-p", job.pid)
        job.finish()
        result = run.finish()
        self.assert_sees_generated_code(Trace((self.folder / "trace.json").read_text(), result))

    def test_signals_between_any_two_instructions(self):
        table = self.stat("-e", "syscalls", "--", awkward(), "storm")
        calls, ticks = map(int, table.result.stdout.split())
        counts = Counter({name: table.counts()[name] for name in ("geteuid", "getegid")})
        self.assertEqual(counts, Counter(geteuid=calls, getegid=ticks))
        self.assertEqual(table.row(symbol="geteuid").get("unfinished", 0), 0)


class Unharmed(BesideStrace):
    @for_each(["spin", "epoll_wait", "nanosleep", "handler", "dlopen", "spawn", "vdso"])
    def test_attaching_and_being_killed(self, activity):
        subject = self.start_subject(activity, 4)
        for kills in False, True, False:
            run = self.attach("record", "-e", "syscalls", "-g", "-p", subject.pid)
            self.work(subject, 100)
            if kills:
                run.signal(signal.SIGKILL)
            run.finish(None if kills else 0)
        self.assertEqual(self.report().row(symbol="write")["count"], 1)
        self.assert_unharmed(subject)
