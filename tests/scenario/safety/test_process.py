"""What a process does besides computing: signals, children, threads, libraries and dying."""


import re
import signal
import stat
from pathlib import Path

from exact import EVERYTHING, Exact, paths_of, probes
from harness import CLANG, COMPILERS, GCC, MUSL, STATIC, build, for_each, sonde_path, timeout

NESTED = {"outer": 10, "outer inner": 20}


def plugin(name, factor, toolchain=GCC):
    flags = ["-shared", f"-DNAME={name}", f"-DFACTOR={factor}"]
    return build("lifecycle/plugin.c", toolchain, flags, name=f"lib{name}.so")


class Timers(Exact):
    NAMES = ["outer", "inner", "on_tick"]

    @staticmethod
    def own_counts(result):
        ticks, rounds = map(int, re.search(r"ticks=(\d+) rounds=(\d+)", result.stderr).groups())
        return {"outer": rounds, "inner": rounds + ticks, "on_tick": ticks}

    @for_each({"entries": "*", "returns": "*%return", "calls": "*%call", "everything": EVERYTHING})
    def test_counts_are_exact_under_a_traced_handler(self, probe):
        command = [build("lifecycle/timer.c"), 2000, 20_000_000]
        self.execute(*command)
        table = self.stat("-P", probe, "--", *command)
        counts = table.counts()
        self.assertEqual({name: counts[name] for name in self.NAMES}, self.own_counts(table.result))

    def test_calls_nest_under_a_traced_handler(self):
        command = [build("lifecycle/timer.c"), 2000, 30_000]
        trace = self.recorded(*probes(self.NAMES, "%call"), "--", *command)
        counts = self.own_counts(trace.result)
        paths = paths_of(trace.calls(), self.NAMES)
        self.assertEqual((paths.pop("outer"), paths.pop("outer inner")), (counts["outer"],) * 2)
        for ending in ("on_tick", "on_tick inner"):
            places = [f"{below}{ending}" for below in ("", "outer ", "outer inner ")]
            self.assertEqual(sum(paths.pop(place, 0) for place in places), counts["on_tick"])
        self.assertEqual(paths, {})


class Children(Exact):
    @for_each("fork vfork posix_spawn raw_clone shared_memory_clone exec_from_thread".split())
    def test_are_followed_through(self, way):
        command = [build("lifecycle/offspring.c"), way]
        self.assert_exact(command, {"in_parent": 3, "in_child": 15})
        trace = self.trace("-P", "in_*", "--", *command)
        self.assertEqual(list(trace.counts("pid", symbol="in_child").values()), [5, 5, 5])
        self.assertEqual(len(trace.counts("pid")), 4)

    @for_each(["clone", "syscall"])
    def test_are_followed_though_they_ask_not_to_be_through(self, way):
        command = [build("lifecycle/untraced.c"), way]
        for probe in ["work%call", "work value if value >= 0"] + ["work"] * (way == "clone"):
            self.assertEqual(self.stat("-P", probe, "--", *command).counts(), {"work": 400_000})

    def test_one_that_is_not_followed_can_load_a_library(self):
        program = build("lifecycle/untraced.c", flags=["-DONLY_SYSCALL"])
        table = self.stat("-P", "main", "--", program, "syscall")
        self.assertEqual(table.counts(), {"main": 1})

    @for_each(["fork", "vfork", "posix_spawn"])
    def test_are_left_out_on_request(self, way):
        table = self.stat("--no-inherit", "-P", "in_*", "--", build("lifecycle/offspring.c"), way)
        self.assertEqual(table.counts(), {"in_parent": 3})

    @for_each({"entries": "work", "calls": "work%call", "everything": EVERYTHING})
    def test_a_daemon_outlives_the_run_with_its_code_restored(self, probe):
        program = build("lifecycle/daemon.c")
        own_code = self.execute(program).stdout
        run = self.start_sonde("record", "-P", probe, "--", program)
        self.assertEqual(run.popen.wait(), 0)
        self.assertEqual(run.finish().stdout, own_code)
        self.assertEqual(self.report().counts()["work"], 10)


class Threads(Exact):
    @timeout(300)
    @for_each({"ten-thousand-short": (2500, 4), "a-thousand-at-once": (2, 1000)})
    def test_are_counted_and_their_memory_reused(self, shape):
        command = [build("lifecycle/threads.c"), *shape]
        total = shape[0] * shape[1]
        self.execute(*command)
        counts = self.stat("-P", "*!*", "--", *command).counts()
        self.assertEqual((counts["thread_main"], counts["meet"]), (total, total))
        names = ["thread_main", "meet"]
        calls = self.recorded(*probes(names, "%call"), "--", *command).calls()
        self.assertEqual(paths_of(calls, names), {"thread_main": total, "thread_main meet": total})


class Confinement(Exact):
    @for_each(
        """closed_files undumpable small_address_space no_new_memory_files only_write_and_exit
        no_restarts strict_seccomp""".split()
    )
    def test_the_program_chooses(self, way):
        rounds = 1000 if way == "strict_seccomp" else 3_000_000
        self.assert_counted([build("lifecycle/confined.c"), way, rounds], {"work": rounds})

    def test_a_small_address_space_from_the_start(self):
        command = ["prlimit", f"--as={128 << 20}", build("control/nested.c")]
        self.assert_exact(command, NESTED, where="nested!")

    @for_each(
        {
            "an-empty-environment": ["env", "-i"],
            "ignored-signals": ["env", "--ignore-signal=INT,PIPE,CHLD,TRAP,HUP"],
            "blocked-signals": ["env", "--block-signal=INT,CHLD,TRAP,SEGV,USR1"],
            "a-low-file-limit": ["prlimit", "--nofile=200:"],
        }
    )
    def test_the_program_inherits(self, wrapper):
        program = build("lifecycle/inheritance.c")
        traced = self.execute(*wrapper, sonde_path(), "record", "-P", EVERYTHING, "--", program)
        self.assertEqual(traced.stdout, self.execute(*wrapper, program).stdout)
        self.assertEqual(self.report().counts()["describe"], 1)


class Libraries(Exact):
    def test_constructors_and_destructors(self):
        program = build("lifecycle/constructors.c", flags=[plugin("twice", 2)])
        names = "earliest plugin_start before_main twice after_main plugin_stop".split()
        self.assert_exact([program], dict.fromkeys(names, 1))
        order = self.trace(*probes(names), "--", program).events
        self.assertEqual([event["symbol"] for event in order], names)

    def test_the_loader_is_traced_from_its_first_function(self):
        self.assert_exact(
            [build("control/nested.c")],
            {"_dl_start": 1, "_dl_start dl_main": 1, "_dl_init": 1},
            where="ld-linux*!",
        )

    def test_a_program_run_through_the_loader(self):
        command = ["/lib64/ld-linux-x86-64.so.2", build("control/nested.c")]
        self.assert_exact(command, NESTED, where="nested!")

    @for_each(COMPILERS)
    def test_another_library_takes_the_same_address(self, toolchain):
        libraries = [plugin("twice", 2, toolchain), plugin("thrice", 3, toolchain)]
        command = [build("lifecycle/reload.c", toolchain), *libraries]
        self.assertEqual(self.execute(*command).stdout, "an address was reused\n")
        paths = {"plugin_start": 6, "twice": 6, "thrice": 9, "plugin_stop": 6}
        self.assert_exact(command, paths, where="libt*!")


class KindsOfProgram(Exact):
    @for_each(
        [
            STATIC,
            GCC.plus("-static-pie"),
            MUSL,
            MUSL.plus("-static"),
            GCC.plus("-fsanitize=address"),
            CLANG.plus("-fsanitize=address"),
        ]
    )
    def test_built_with(self, toolchain):
        self.assert_exact([build("control/nested.c", toolchain)], NESTED)

    def test_musl_loads_a_library(self):
        libraries = [plugin("twice", 2, MUSL), plugin("thrice", 3, MUSL)]
        command = [build("lifecycle/reload.c", MUSL), *libraries]
        self.assert_exact(command, {"plugin_start": 2, "twice": 6, "thrice": 9}, where="libt*!")

    def test_a_script(self):
        script = self.folder / "script"
        script.write_text(f"#!{build('control/nested.c')} 10\n")
        script.chmod(0o755)
        self.assert_exact([script], NESTED)

    def assert_left_out(self, child, words):
        command = ["sh", "-c", f"{child} && {build('control/nested.c')}"]
        plain = self.execute(*command)
        table = self.stat("-P", EVERYTHING, "--", *command)
        self.assertEqual(table.result.stdout, plain.stdout)
        self.assertEqual(table.counts()["outer"], 10)
        self.assertRegex(table.result.stderr, words)

    def test_a_32_bit_child_is_left_out_and_named(self):
        flags = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]
        self.assert_left_out(build("control/nested.c", GCC, flags, name="narrow"), "narrow.*32-bit")

    def test_a_child_under_valgrind_is_left_out_and_named(self):
        self.assert_left_out("valgrind -q --tool=none /bin/true", "none-.*-linux.*emulat")

    def test_a_child_that_needs_our_register_is_left_out_and_named(self):
        self.assert_left_out(build("x86_64/own_segment.c"), "own_segment.*%gs")

    def test_a_setuid_child_is_named(self):
        self.assertTrue(Path("/usr/bin/mount").stat().st_mode & stat.S_ISUID)
        self.assert_left_out("/usr/bin/mount --version", "mount.*set-?uid")


class Death(Exact):
    STATUS = {
        "_exit": 3,
        "abort": 128 + signal.SIGABRT,
        "segfault": 128 + signal.SIGSEGV,
        "SIGKILL": 128 + signal.SIGKILL,
    }

    @for_each(list(STATUS))
    def test_the_last_call_is_kept_after(self, way):
        self.assert_exact(
            [build("lifecycle/death.c"), way],
            {"work": 100, "last_words": 1},
            abandoned={"last_words": 1},
            status=self.STATUS[way],
        )
