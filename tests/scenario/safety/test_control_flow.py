"""Frames that end without returning, or that return somewhere else."""

import re
import shutil

from exact import EVERYTHING, Exact, probes
from harness import COMPILERS, GCC, MATRIX, STATIC, build, for_each


class Exceptions(Exact):
    PATHS = {
        "rethrower": 6,
        "rethrower guarded": 6,
        "rethrower guarded thrower": 6,
        "rethrower guarded cleanup": 6,
        "rethrower note": 3,
        "recovered": 3,
    }
    ABANDONED = {"rethrower": 3, "guarded": 3, "thrower": 3}

    @for_each([*MATRIX, GCC.plus("-static-libstdc++", "-static-libgcc")])
    def test_throw_catch_and_rethrow(self, toolchain):
        paths = {"catcher": 6} | {f"catcher {path}": count for path, count in self.PATHS.items()}
        program = build("control/exceptions.cc", toolchain)
        self.assert_exact([program], paths, abandoned=self.ABANDONED)

    def test_frames_end_when_an_untraced_function_catches(self):
        self.assert_nested([build("control/exceptions.cc")], self.PATHS)

    def test_rust_panic_is_caught(self):
        catcher = "panics::catcher"
        guarded = f"{catcher} panics::guarded"
        self.assert_exact(
            [build("control/panics.rs")],
            {
                catcher: 6,
                guarded: 6,
                f"{guarded} panics::thrower": 6,
                f"{guarded} panics::cleanup": 6,
            },
            abandoned={"panics::guarded": 3, "panics::thrower": 3},
        )

    @for_each(COMPILERS)
    def test_thread_exit_and_cancellation_run_destructors(self, toolchain):
        self.assert_exact(
            [build("control/thread_exit.cc", toolchain)],
            {"guarded": 2, "guarded leave": 1, "guarded linger": 1, "guarded cleanup": 2},
            abandoned={"guarded": 2, "leave": 1, "linger": 1},
        )


class HandlersThatUnwind(Exact):
    ENTRIES = {
        "framed": 1,
        "begins_with_call": 1,
        "begins_with_indirect_call": 1,
        "branches": 1,
        "leaf": 3,
    }

    @staticmethod
    def program(toolchain=GCC):
        return build(["x86_64/stepped.cc", "x86_64/stepped.S"], toolchain)

    @for_each([GCC, STATIC])
    def test_take_whole_stacks_at_every_instruction(self, toolchain):
        self.assert_counted([self.program(toolchain), "return"], self.ENTRIES)

    def test_nest_and_leave_the_counts_exact(self):
        table = self.stat(*probes(self.ENTRIES), "--", self.program(), "nest")
        rounds = int(re.search(r"rounds=(\d+)", table.result.stderr)[1])
        self.assertEqual(table.counts(), {n: rounds * each for n, each in self.ENTRIES.items()})

    @for_each(["throw", "exit", "cancel"])
    def test_run_destructors_from_every_instruction_on(self, way):
        self.execute(self.program(), way)
        for suffix in ("", "%call"):
            table = self.stat(*probes(self.ENTRIES, suffix), "--", self.program(), way)
            self.assertEqual(set(table.counts()), set(self.ENTRIES))


class LongJumps(Exact):
    @staticmethod
    def paths(count):
        chain = "rounds descend recurse recurse recurse jumper".split()
        paths = {" ".join(chain[:depth]): count for depth in range(2, len(chain) + 1)}
        return paths | {"rounds": 1, "rounds landed": count, "settled": 1}

    @for_each([*MATRIX, STATIC, GCC.plus("-D_FORTIFY_SOURCE=2")])
    def test_out_of_five_frames(self, toolchain):
        self.assert_exact(
            [build("control/longjmp.c", toolchain), 20],
            self.paths(20),
            abandoned={"descend": 20, "recurse": 60, "jumper": 20},
        )

    def test_frames_end_though_the_next_call_is_deeper(self):
        self.assert_nested([build("control/longjmp.c"), 20, "from below"], self.paths(20))

    def test_depth_does_not_drift(self):
        names = ["rounds", "descend", "recurse", "jumper", "settled"]
        self.record(*probes(names, "%call"), "--", build("control/longjmp.c"), 100_000)
        self.assertEqual(
            self.report().counts(),
            {"rounds": 1, "descend": 100_000, "recurse": 300_000, "jumper": 100_000, "settled": 1},
        )
        shallow = self.trace("--depth", 2).counts(kind="enter")
        self.assertEqual(shallow, {"rounds": 1, "descend": 100_000, "settled": 1})


class StackSwitches(Exact):
    FIBERS = {
        "resume": 10,
        "fiber_main": 2,
        "fiber_main step": 8,
        "fiber_main step yield": 8,
        "fiber_main step tally": 8,
    }

    @for_each(COMPILERS)
    def test_fibers_yield_inside_calls(self, toolchain):
        self.assert_exact([build("control/fibers.c", toolchain)], self.FIBERS)

    def test_fiber_resumes_on_another_thread(self):
        self.assert_exact([build("control/fibers.c"), "migrate"], self.FIBERS)

    def test_goroutines_count_once_though_their_stacks_move(self):
        self.assert_counted(
            [build("control/goroutines.go"), 8, 5000, 50_000],
            {"main.descend": 8 * 5000, "main.leaf": 8 * 50_000, "main.survive": 8, "main.fail": 8},
            abandoned={"main.fail": 8},
        )

    def test_goroutines_nest_though_their_stacks_move(self):
        paths = {" ".join(["main.descend"] * depth): 3 for depth in range(1, 101)}
        paths[" ".join(["main.descend"] * 100 + ["main.leaf"])] = 3 * 20
        paths |= {"main.survive": 3, "main.survive main.fail": 3}
        self.assert_nested([build("control/goroutines.go"), 3, 100, 20], paths)


class ReturnAddresses(Exact):
    @for_each(COMPILERS)
    def test_functions_that_look_at_their_caller(self, toolchain):
        answer = build("control/answer.c", toolchain, ["-shared"])
        runpath = ["-shared", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"]
        library = build("control/caller_aware_library.c", toolchain, runpath, name="libaware.so")
        (self.folder / "plugins").mkdir()
        shutil.copy(answer, self.folder / "plugins/libneighbour.so")
        shutil.copy(library, self.folder)
        linking = ["-Wl,--no-as-needed", f"-L{library.parent}", "-laware", answer]
        self.assert_exact(
            [build("control/caller_aware.c", toolchain, linking)],
            {"load_neighbour": 1, "next_answer": 1, "between": 1, "between look_back": 1},
            env={"LD_LIBRARY_PATH": str(self.folder)},
        )


class Depth(Exact):
    @for_each(MATRIX)
    def test_function_that_cannot_return(self, toolchain):
        self.assert_exact(
            [build("control/recursion.c", toolchain), 2],
            {"recurse": 1, "recurse recurse": 1, "conclude": 1, "conclude finish": 1},
            abandoned={"conclude": 1, "finish": 1},
        )

    def test_very_deep_recursion(self):
        command = [build("control/recursion.c"), 100_000]
        self.assert_counted(command, {"recurse": 100_000})
        calls = self.recorded(*probes(["recurse", "conclude"], "%call"), "--", *command).calls()
        self.assertEqual([call.depth for call in calls], [*range(100_000), 0])


class TailCalls(Exact):
    @staticmethod
    def program(toolchain=GCC):
        answer = build("control/answer.c", flags=["-shared"])
        return build(["x86_64/tail_calls.c", "x86_64/tail_calls.S"], toolchain, [answer])

    @for_each([GCC, GCC.plus("-fno-pie", "-no-pie"), GCC.plus("-Wl,-z,now,-z,ibtplt")])
    def test_each_kind_counts_once(self, toolchain):
        kinds = ["direct", "conditional", "indirect", "through_plt", "through_got"]
        entries = dict.fromkeys(kinds, 10) | {"target": 35, "answer": 20, "itself": 30}
        self.assert_counted([self.program(toolchain)], entries)

    def test_returns_count_once_when_the_callee_is_not_probed(self):
        kinds = ["direct", "conditional", "indirect", "through_plt", "through_got"]
        self.assert_counted([self.program()], dict.fromkeys(kinds, 10))

    def test_a_call_includes_what_it_tail_calls(self):
        for asked in (probes(["*", "answer"], "%call"), ["-P", EVERYTHING]):
            calls = self.recorded(*asked, "--", self.program()).calls()
            for caller, callee, count in (
                ("direct", "target", 10),
                ("conditional", "target", 5),
                ("through_plt", "answer", 10),
            ):
                inside = [c for c in calls if c.symbol == callee and c.parent.symbol == caller]
                self.assertEqual(len(inside), count, caller)
            for call, following in zip(calls, calls[1:]):
                if call.symbol in ("indirect", "through_got"):
                    self.assertNotEqual(following.parent is call, call.exit.get("tail", False))
                if call.symbol == "settled":
                    self.assertEqual(call.parent.symbol, "main")

    def test_a_million_in_a_chain(self):
        self.assert_counted([self.program(), 1_000_000], {"ping": 500_000, "pong": 500_000})
        self.record(*probes(["p?ng", "settled"], "%call"), "--", self.program(), 1_000_000)
        self.assertEqual(self.trace("--depth", 1).counts(kind="enter")["settled"], 1)
