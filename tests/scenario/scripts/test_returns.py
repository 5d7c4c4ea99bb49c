"""A clause at a return runs once for each call that returns, with that call's own parameters."""

import re

from harness import COMPILERS, GCC, PYTHON, build, for_each
from running import Scripted


def returns_of(*names):
    points = ", ".join(f"uretprobe:PROGRAM:{name}" for name in names)
    return points + " { @[func] = count(); }"


class Abandoned(Scripted):
    @for_each(COMPILERS)
    def test_by_exceptions(self, toolchain):
        text = returns_of("thrower", "guarded", "rethrower", "catcher")
        text += 'at:"rethrower%call" { @results[(int32)arg0] = retval; }'
        outcome = self.script(text, build("control/exceptions.cc", toolchain))
        self.assertEqual(
            outcome.maps["@"], {"thrower": 3, "guarded": 3, "rethrower": 3, "catcher": 6}
        )
        self.assertEqual(outcome.maps["@results"], {"0": 2, "2": 4, "4": 6})
        self.assertGreater(outcome.troubles("no return of its own"), 0)

    def test_by_longjmp(self):
        text = returns_of("descend", "recurse", "jumper", "landed")
        text += 'at:"recurse%call" { @depths[depth] = count(); } at:"rounds%call" { @n = count; }'
        outcome = self.script(text, build("control/longjmp.c"), 10_000, "from below")
        self.assertEqual(outcome.maps, {"@": {"landed": 10_000}, "@n": 10_000})

    def test_by_a_panic_in_rust(self):
        text = """uretprobe:PROGRAM:"panics::guarded" { @guarded[(uint32)retval] = count(); }
                  uretprobe:PROGRAM:"panics::catcher" { @caught = count(); }"""
        outcome = self.script(text, build("control/panics.rs"))
        self.assertEqual(outcome.maps, {"@guarded": {"1": 1, "5": 1, "9": 1}, "@caught": 6})


class Stacks(Scripted):
    def test_of_goroutines_that_grow(self):
        text = """at:"main.descend%call" { @depths[depth] = count(); }
                  at:"main.descend%call" /depth == 3000/ { @results[(int64)retval] = count(); }
                  uprobe:PROGRAM:main.descend { @entries = count(); }
                  uretprobe:PROGRAM:main.fail { @failed = count(); }
                  uretprobe:PROGRAM:main.survive { @survived = sum((int64)retval); }"""
        outcome = self.calm_script(text, build("control/goroutines.go"), 8, 3000, 5000)
        result = int(outcome.result.stdout.split()[0]) + 1
        self.assertEqual(
            outcome.maps,
            {
                "@depths": {str(depth): 8 for depth in range(1, 3001)},
                "@results": {str(result): 8},
                "@entries": 8 * 3000,
                "@failed": 0,
                "@survived": -8,
            },
        )

    @for_each({"one_thread": [], "two_threads": ["migrate"]})
    def test_of_fibers_on(self, arguments):
        text = """at:"step%call" { @steps[fiber - &fibers[0], fiber->steps] = count(); }
                  at:"fiber_main%call" { @ended[index] = count(); }"""
        outcome = self.calm_script(text, build("control/fibers.c"), *arguments)
        steps = {f"{fiber},{step}": 1 for fiber in (0, 1) for step in range(4)}
        self.assertEqual(outcome.maps, {"@steps": steps, "@ended": {"0": 1, "1": 1}})

    def test_that_are_deeper_than_the_notes_that_can_be_pinned(self):
        text = 'at:"recurse%call" { @[retval == depth] = count(); }'
        command = [build("control/recursion.c"), 200_000]
        self.assertEqual(self.calm_script(text, *command).maps, {"@": {"1": 200_000}})


class TailCalls(Scripted):
    @staticmethod
    def program(toolchain=GCC):
        answer = build("control/answer.c", flags=["-shared"])
        return build(["x86_64/tail_calls.c", "x86_64/tail_calls.S"], toolchain, [answer])

    @for_each([GCC.plus("-Wl,-z,lazy"), GCC.plus("-fno-pie", "-no-pie"), GCC.plus("-Wl,-z,now")])
    def test_return_what_their_targets_do(self, toolchain):
        sums = {
            "direct": sum(i + 11 for i in range(10)),
            "conditional": sum(i + 1 for i in range(1, 10, 2)),
            "indirect": sum(i + 1 for i in range(10)),
            "through_plt": 420,
            "through_got": 420,
        }
        text = returns_of(*sums).replace("}", "@sums[func] = sum((int32)retval); }")
        outcome = self.calm_script(text, self.program(toolchain))
        self.assertEqual(outcome.maps, {"@": dict.fromkeys(sums, 10), "@sums": sums})

    def test_through_a_slot_that_is_bound_at_the_first_call(self):
        source = self.folder / "lazy.c"
        source.write_text(
            "int answer(void); __attribute__((noipa)) int onward(void) { return answer(); }\n"
            "int main(void) { return onward() + onward() + answer() - 126; }\n"
        )
        program = build(source, flags=[build("control/answer.c", flags=["-shared"]), "-Wl,-z,lazy"])
        outcome = self.calm_script("uretprobe:PROGRAM:onward { @[retval] = count(); }", program)
        self.assertEqual(outcome.maps, {"@": {"42": 2}})

    def test_that_begin_a_function_again_are_counted_or_told(self):
        outcome = self.script(returns_of("ping"), self.program(), 1000)
        self.assertEqual(outcome.total("@") + outcome.troubles("began it again"), 500)

    def test_into_libraries_that_come_and_go(self):
        libraries = [
            build("lifecycle/plugin.c", GCC, ["-shared", f"-DNAME={name}", f"-DFACTOR={factor}"])
            for name, factor in (("twice", 2), ("thrice", 3))
        ]
        text = "uretprobe:PROGRAM:onward { @calls = count(); @sum = sum((int32)retval); }"
        outcome = self.calm_script(text, build("scripts/jumps.c"), *libraries)
        self.assertEqual(
            outcome.maps, {"@calls": outcome.said("calls"), "@sum": outcome.said("sum")}
        )


class TheCLibrary(Scripted):
    def test_an_indirect_function(self):
        text = """uprobe:libc:strlen /35 == *(uint8 *)arg0/ { @marked[tid] = 1; }
                  uretprobe:libc:strlen /@marked[tid]/ {
                      delete(@marked[tid]); @[retval] = count(); }"""
        outcome = self.calm_script(text, build("scripts/lengths.c"))
        self.assertEqual(outcome.maps, {"@": {str(length): 1 for length in range(1, 200)}})

    def test_every_function(self):
        text = "uprobe:libc:* { @entries[func]++; } uretprobe:libc:* { @returns[func]++; }"
        program = (
            "import os, time; [(os.getppid(), time.gmtime(0)) for _ in range(321)]; print(6 * 7)"
        )
        outcome = self.script(text, PYTHON, "-c", program)
        self.assertEqual(outcome.result.stdout, "42\n")
        entries, returns = outcome.maps["@entries"], outcome.maps["@returns"]
        self.assertEqual((returns["getppid"], returns["gmtime_r"]), (321, 321))
        unpaired = {name for name in entries | returns if entries.get(name) != returns.get(name)}
        self.assertEqual({n for n in unpaired if not re.search("[Ee]xit|libc_start", n)}, set())
