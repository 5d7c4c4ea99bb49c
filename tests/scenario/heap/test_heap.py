"""The heap event and its report, against valgrind and against what the programs do."""

import re
import signal
from collections import Counter
from ctypes.util import find_library
from pathlib import Path
from typing import Any

from commands.sqlite import query
from harness import COMPILERS, GCC, MUSL, PYTHON, STATIC, Scenario, Table, Toolchain
from harness import build, for_each, timeout

MEASURES = ("count", "bytes", "leaked_count", "leaked_bytes", "peak_bytes", "temporary")
MIMALLOC = find_library("mimalloc")
ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", MIMALLOC]


def names(stack: list[dict[str, Any]]) -> list[str]:
    return [frame["symbol"] for frame in stack]


def under(table: Table, function: str) -> Counter[str]:
    """The sums of the rows whose stacks pass through a function."""
    sums: Counter[str] = Counter()
    for row in table.where(event="heap"):
        if function in names(row["stack"]):
            sums.update({measure: row[measure] for measure in MEASURES})
    return sums


def pick(sums: Counter[str], *measures: str) -> tuple[int, ...]:
    return tuple(sums[measure] for measure in measures or MEASURES[:4])


class HeapScenario(Scenario):
    def heap(self, *arguments: Any, **options: Any) -> Table:
        table = self.stat("-e", "heap", *arguments, **options)
        self.assertEqual(table.skipped, [])
        if not options.get("status"):
            self.assertEqual(table.of_type("heap_error"), [])
        return table


class Exactness(HeapScenario):
    def valgrind(self, program: Path) -> dict[str, int]:
        flags = ["--run-libc-freeres=no", "--run-cxx-freeres=no", "--undef-value-errors=no"]
        text = self.execute("valgrind", *flags, program).stderr.replace(",", "")
        found = re.search(r"exit: (\d+) bytes in (\d+) .*\n.*: (\d+) allocs \d+ frees (\d+)", text)
        assert found, text
        keys = ("leaked_bytes", "leaked_count", "allocations", "bytes")
        return dict(zip(keys, map(int, found.groups())))

    def check_forms(self, table: Table) -> None:
        per_thread = sum(
            1 + turn % 300 + 3 * (1 + turn % 500) + 128 + 40 + 10 + 8 + 1 + turn % 2000 + 5 + 700
            for turn in range(2000)
        )
        self.assertEqual(pick(under(table, "use_c")), (8 * 2000 * 9, 8 * per_thread, 0, 0))
        self.assertEqual(pick(under(table, "use_cxx")), (8 * 2000 * 5, 8 * 2000 * 145, 0, 0))
        self.assertEqual(pick(under(table, "leak")), (16, 8 * 1234, 16, 8 * 1234))

    @for_each(COMPILERS)
    def test_totals_are_valgrinds(self, toolchain: Toolchain) -> None:
        program = build("heap/forms.cc", toolchain, flags=["-std=c++17"])
        self.record("-e", "heap", "--", program)
        table = self.report()
        self.check_forms(table)
        self.assertEqual(table.of_type("heap_error"), [])
        expected = self.valgrind(program)
        self.assertEqual({key: table.summary["heap"][key] for key in expected}, expected)

    def test_static_glibc(self) -> None:
        self.check_forms(self.heap("--", build("heap/forms.cc", STATIC)))

    @for_each(ALLOCATORS)
    def test_other_allocators(self, library: str) -> None:
        self.check_forms(self.heap("--", build("heap/forms.cc", flags=[f"-l:{library}"])))

    @for_each(ALLOCATORS)
    def test_their_copies_of_text(self, library: str) -> None:
        program = build("heap/copies.c", flags=["-Wl,--no-as-needed", f"-l:{library}"])
        sums = under(self.heap("--", program), "copy")
        self.assertEqual(pick(sums, "count", "bytes", "leaked_bytes"), (200, 1500, 300))

    def test_a_free_never_comes_before_another_threads_allocation(self) -> None:
        program = build("heap/handover.c", flags=["-pthread", f"-l:{MIMALLOC}"])
        sums = under(self.heap("--", program, 2_000_000), "hand_over")
        self.assertEqual(pick(sums, "count", "leaked_count"), (4_000_000, 0))

    def test_jemallocs_own_functions(self) -> None:
        table = self.heap("--", build("heap/extended.c", flags=["-l:libjemalloc.so.2"]))
        self.assertEqual(pick(under(table, "use")), (5, 100 + 10 + 5000 + 97 + 99, 1, 99))

    @for_each([GCC, STATIC, MUSL, MUSL.plus("-static")])
    def test_each_measure(self, toolchain: Toolchain) -> None:
        table = self.heap("--", build("heap/sites.c", toolchain))
        self.assertEqual(pick(under(table, "before_main")), (1, 77, 1, 77))
        self.assertEqual(pick(under(table, "make_peak"), *MEASURES), (4, 8 << 20, 0, 0, 8 << 20, 1))
        self.assertEqual(pick(under(table, "churn"), *MEASURES), (1000, 2550000, 0, 0, 0, 1000))
        self.assertEqual(pick(under(table, "leak")), (10, 10000, 10, 10000))
        self.assertEqual(pick(under(table, "fail_and_shrink"), "bytes", "leaked_count"), (50, 0))
        self.assertEqual(table.summary["heap"]["failed"], 2)
        self.assertEqual(under(table, "[truncated]"), Counter())

    def test_each_stack_is_the_one_that_its_size_spells(self) -> None:
        functions = ["narrow", "twin", "wide", "elastic"]
        events = self.trace("-g", "-e", "heap", "--", build("heap/paths.c")).events
        allocations = [event for event in events if event["fields"]["op"] == "malloc"]
        self.assertEqual(len(allocations), 3000)
        for event in allocations:
            path = 1
            for name in reversed(names(event["stack"])):
                if name in functions:
                    path = path << 2 | functions.index(name)
            self.assertEqual(path, event["fields"]["size"])
            self.assertEqual(names(event["stack"])[-1], "_start")

    def test_the_stack_of_a_fiber_that_has_gone_is_not_read(self) -> None:
        table = self.heap("--", build("x86_64/stack_gone.c"))
        self.assertEqual((under(table, "fiber")["count"], under(table, "deep")["count"]), (6, 3))

    def test_children_have_heaps_of_their_own(self) -> None:
        table = self.heap("--", build("heap/family.c"))
        self.assertEqual(pick(under(table, "in_child")), (3, 3 << 20, 3, 3 << 20))
        self.assertEqual(table.summary["heap"]["peak_bytes"], (1 << 20) + 100)
        self.assertEqual(table.summary["heap"]["unseen_frees"], 3)

    def test_signals_cost_no_event_and_repeat_none(self) -> None:
        table = self.heap("--", build("heap/ticking.c"), stdin="x")
        rounds = int(table.result.stdout.split()[-1])
        self.assertEqual(pick(under(table, "churn")), (2 * rounds, 110 * rounds, 0, 0))

    def test_attaching_to_a_process_that_has_blocks(self) -> None:
        program = self.start(build("heap/ticking.c"))
        program.read_line()
        armed = ("sh", "-c", "echo armed; read line")
        sonde = self.start_sonde("record", "-e", "heap", "-p", str(program.pid), "--", *armed)
        sonde.read_line()
        program.send("x")
        rounds = int(program.read_line())
        sonde.finish(None)
        table = self.report()
        self.assertEqual(pick(under(table, "churn")), (2 * rounds, 110 * rounds, 0, 0))
        self.assertEqual(table.summary["heap"]["unseen_frees"], 1)
        self.assertEqual(table.of_type("heap_error"), [])

    def test_rust(self) -> None:
        table = self.heap("--", build("heap/boxes.rs"))
        self.assertEqual(names(table.row(leaked_bytes=123456)["stack"])[0], "boxes::fill")

    def test_a_killed_program_has_its_report(self) -> None:
        table = self.heap("--", build("heap/sites.c"), "kill", status=128 + signal.SIGKILL)
        self.assertEqual(pick(under(table, "leak")), (10, 10000, 10, 10000))

    @for_each({"twice": "double free", "stranger": "invalid free"}.items())
    def test_a_bad_free_has_its_stack(self, case: tuple[str, str]) -> None:
        way, kind = case
        self.record("-e", "heap", "--", build("heap/sites.c"), way, status=128 + signal.SIGABRT)
        (error,) = self.report().of_type("heap_error")
        self.assertEqual(
            (error["error"], names(error["stack"])[:2]), (kind, [f"free_{way}", "main"])
        )
        self.assertRegex(self.sonde("report").stdout, rf"{kind}.*\n +free_{way} \(sites\.c:\d+\)")


class Choices(HeapScenario):
    def test_a_programs_own_allocator(self) -> None:
        own = ("--allocator", "pool_get(_,size),pool_put(_,ptr)")
        table = self.heap(*own, "--", build("heap/pool.c"))
        self.assertEqual(pick(under(table, "use")), (200, 31000, 10, 100))
        self.assertEqual(table.summary["heap"]["leaked_bytes"], 100)

    def test_mistakes_in_an_allocator_are_named(self) -> None:
        result = self.sonde("stat", "-e", "heap", "--allocator", "get", "--", "true", status=125)
        self.assertIn("pool_get(_,size)", result.stderr)
        self.assertIn("no_alloc", self.heap("--allocator", "no_alloc", "--", "true").result.stderr)

    def test_samples_estimate_the_totals(self) -> None:
        table = self.heap("--heap-sample", "4K", "--", build("heap/many.c"))
        self.assertEqual(pick(under(table, "large")), (100, 100 << 20, 10, 10 << 20))
        # With about 15,600 samples, and 1,560 left, these bounds are six standard deviations.
        small = under(table, "small")
        self.assertAlmostEqual(small["count"] / 1000000, 1, delta=0.05)
        self.assertAlmostEqual(small["leaked_bytes"] / 6400000, 1, delta=0.15)
        self.assertLess(table.summary["events"], 50000)

    def test_a_filter_picks_events(self) -> None:
        program = build("heap/sites.c")
        trace = self.trace("-e", "heap", "--filter", "size > 1<<20 && ptr", "-g", "--", program)
        self.assertEqual(
            [(e["fields"]["op"], e["fields"]["size"], names(e["stack"])[1]) for e in trace.events],
            [("malloc", 2 << 20, "make_peak")] * 4,
        )
        trace = self.trace("-e", "heap", "--filter", 'op == "calloc"', "--", program)
        self.assertEqual(len(trace.events), 1000)

    def test_a_filtered_report_keeps_the_frees_of_its_blocks(self) -> None:
        table = self.heap(
            "--filter", "size >= 1000 && size % 1000 == 0", "--", build("heap/sites.c")
        )
        self.assertEqual(pick(under(table, "main")), (110, 310000, 10, 10000))

    def test_a_bad_filter_is_refused(self) -> None:
        result = self.sonde("stat", "-e", "heap", "--filter", "sise > 1", "--", "true", status=125)
        self.assertIn("size, ptr and old_ptr", result.stderr)


class Report(HeapScenario):
    def test_each_list_starts_with_the_programs_own_code(self) -> None:
        self.record("-e", "heap", "--", build("heap/sites.c"))
        text = self.sonde("report", "--wrapper", "grab").stdout
        for title, site in [
            ("At the peak", "make_peak"),
            ("Not freed", "leak"),
            ("Allocations", "churn"),
            ("Temporary", "churn"),
        ]:
            self.assertRegex(text, rf"\n *{title} .*\n.*  {site} \(sites\.c:\d+\)")
        self.assertIn("Heap size over time", text)
        self.assertRegex(self.sonde("report", "--no-fold").stdout, r"At the peak.*\n.*  xmalloc ")

    def test_exports_fold_the_wrappers_that_are_named(self) -> None:
        self.record("-e", "heap", "--", build("heap/sites.c"))
        for options, folded in [
            ((), {"xmalloc"}),
            (("--wrapper", "grab"), {"xmalloc", "grab"}),
            (("--no-fold",), set()),
        ]:
            text = self.sonde("export", "--format", "folded", *options).stdout
            self.assertEqual({"xmalloc", "grab"} - set(re.findall(r"\w+", text)), folded)

    def test_a_stripped_librarys_allocator_is_folded_with_its_helpers(self) -> None:
        table = self.heap("--", *query("create table t(x)"))
        in_library = [row for row in table.rows if "libsqlite3" in row["stack"][0]["object"]]
        self.assertGreater(len(in_library), 10)
        for row in in_library:
            self.assertNotIn("sqlite3Malloc", names(row["stack"])[:2])

    def test_one_process_of_several(self) -> None:
        program = build("commands/shop.c", flags=["-O0", "-pthread"])
        script = f"{program} 'keep 700000' & echo $! >pid; wait; {program} 'keep 900000'; true"
        self.record("-e", "heap", "--", "sh", "-c", script)
        table = self.report("--pid", (self.folder / "pid").read_text().strip())
        self.assertEqual(under(table, "keep")["leaked_bytes"], 700000)

    def test_a_sample_is_temporary_only_if_nothing_was_allocated_after_it(self) -> None:
        table = self.heap("--heap-sample", 4096, "--", build("heap/outlived.c"))
        self.assertEqual(under(table, "outlived")["temporary"], 0)
        fleeting = under(table, "fleeting")
        self.assertEqual(fleeting["temporary"], fleeting["count"])
        self.assertGreater(min(fleeting["count"], under(table, "outlived")["count"]), 0)

    def test_allocations_make_a_tree(self) -> None:
        self.record("-e", "heap", "--", build("heap/sites.c"))
        self.assertRegex(self.sonde("report", "--tree").stdout, r"1,000 .*churn")

    def test_events_can_be_grouped_like_any_others(self) -> None:
        table = self.heap("--by", "op", "--sum", "size", "--", build("heap/sites.c"))
        row = table.row(key={"op": "calloc"})
        self.assertEqual((row["count"], row["sum"]["size"]), (1000, 2550000))


class RealPrograms(HeapScenario):
    def assert_rooted(self, table: Table) -> None:
        allocations = table.summary["heap"]["allocations"]
        self.assertGreater(allocations, 5000)
        self.assertLess(under(table, "[truncated]")["count"], allocations / 1000)

    @timeout(120)
    def test_python(self) -> None:
        self.assert_rooted(self.heap("--", PYTHON, "-Sc", "pass", env={"PYTHONMALLOC": "malloc"}))

    def test_pythons_own_allocator(self) -> None:
        own = "PyObject_Malloc,PyObject_Calloc,PyObject_Realloc,PyObject_Free"
        command = ("--limit", "1", "--", PYTHON, "-Sc", "x = [bytes(9) for _ in range(50000)]")
        self.assertLess(self.heap("--native", *command).summary["heap"]["allocations"], 50000)
        summary = self.heap("--allocator", own, *command).summary
        self.assertGreater(summary["heap"]["allocations"], 50000)
        self.assertEqual(summary["lost"], 0)

    def test_redis(self) -> None:
        command = ("redis-server", "--port", "0", "--unixsocket", "socket", "--save", "")
        server = self.start_sonde("record", "-e", "heap", "--", *command)
        while "ready to accept" not in server.read_line().lower():
            pass
        self.execute("redis-benchmark", "-s", "socket", "-n", "1000", "-t", "set,lpush", "-q")
        self.execute("redis-cli", "-s", "socket", "shutdown", "nosave")
        server.finish()
        table = self.report()
        self.assert_rooted(table)
        self.assertEqual(table.of_type("heap_error"), [])
