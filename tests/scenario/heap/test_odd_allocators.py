"""Allocators that do not look like glibc's give right counts, or say that they cannot."""

from harness import GCC, STATIC, build, for_each
from heap.test_heap import HeapScenario, names, pick, under

SHIM = GCC.plus("-fno-builtin", "-rdynamic")
MANGLINGS = {"default": [], "v0": ["-Csymbol-mangling-version=v0"]}


class OddAllocators(HeapScenario):
    @for_each([GCC, STATIC])
    def test_an_operator_new_with_a_pool(self, toolchain):
        table = self.heap("--", build("heap/own_operators.cc", toolchain))
        self.assertEqual(pick(under(table, "fill")), (10, 40000, 9, 36000))

    def test_a_free_that_jumps_back_to_itself_frees_once(self):
        table = self.heap("--", build("heap/shim.c", SHIM))
        self.assertEqual(pick(under(table, "main")), (1000, 32000, 0, 0))

    def test_a_true_double_free_is_still_seen_there(self):
        table = self.stat("-e", "heap", "--", build("heap/shim.c", SHIM), "twice")
        self.assertEqual([error["count"] for error in table.of_type("heap_error")], [1])

    def test_a_jump_to_code_without_a_name_is_counted_as_lost(self):
        program = build("heap/shim.c", SHIM.plus("-fno-asynchronous-unwind-tables", "-g0", "-s"))
        table = self.heap("--", program)
        self.assertEqual(table.summary["lost"], 1000)

    @for_each(MANGLINGS)
    def test_rusts_sites_are_the_programs_own(self, flags):
        table = self.heap("--", build("heap/tables.rs", flags=["-O", *flags]))
        leaks = [row for row in table.where(event="heap") if row["leaked_bytes"] > 7000]
        sites = sorted(names(row["stack"])[0] for row in leaks)
        self.assertRegex(" ".join(sites), r"^(\S*(drip|fill)\S* ?){3}$")

    @for_each(MANGLINGS)
    def test_rusts_names_are_typed_alike(self, flags):
        program = build("heap/tables.rs", flags=["-O", *flags])
        for name, calls in {
            "tables::Index::fill": 1,
            "tables::drip": 2,
            "tables::[Id]*": 3,
        }.items():
            self.assertEqual(self.stat("-P", name, "--", program).summary["events"], calls, name)

    def test_gos_heap_is_said_to_be_unseen_if_its_allocator_is_not_found(self):
        program = self.folder / "results"
        strip = ["objcopy", "--strip-symbol=runtime.mallocgc", build("values/results.go"), program]
        self.execute(*strip)
        table = self.stat("-e", "heap", "--", program)
        self.assertIn("Go's own heap is not seen", table.result.stderr)
