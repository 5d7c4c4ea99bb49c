"""Code that leaves little room for a jump, or that is not what it seems."""

import shutil
import subprocess

from exact import EVERYTHING, Exact
from harness import COMPILERS, GCC, MATRIX, STATIC, build, for_each

NO_PIE = GCC.plus("-fno-pie", "-no-pie")
NESTED = {"outer": 10, "outer inner": 20}


def assembled(name, toolchain=GCC, driver="c"):
    return build([f"x86_64/{name}.{driver}", f"x86_64/{name}.S"], toolchain)


def addresses(program):
    lines = subprocess.check_output(["nm", "--defined-only", program], text=True).splitlines()
    return {name: hex(int(address, 16)) for address, _, name in map(str.split, lines)}


class BranchTargets(Exact):
    @for_each([GCC, NO_PIE])
    def test_inside_the_first_five_bytes(self, toolchain):
        names = """from_loop loop_at_entry from_jump_table from_label_table from_label_address
                   from_stored_label from_label_in_data from_label_differences over_lock_prefix"""
        self.assert_exact(
            [assembled("branch_targets", toolchain, "cc")],
            dict.fromkeys(names.split(), 10) | {"from_landing_pad": 2},
            abandoned={"from_landing_pad": 1},
        )

    def test_from_another_function(self):
        program = assembled("branch_targets", driver="cc")
        self.assert_exact([program], {"shared_body": 10, "from_elsewhere": 10})

    def test_from_a_function_that_is_not_probed_and_has_data_before_the_jump(self):
        program = assembled("branch_targets", driver="cc")
        self.assert_counted([program], {"shared_unseen": 10})

    @for_each(["past_zero", "past_rubbish", "called_inside", "jumped_inside"])
    def test_through_a_table_with_a_hole_or_from_behind_data(self, name):
        for suffix in ("", "%call"):
            table = self.stat("-P", name + suffix, "--", assembled("hidden_ways"))
            self.assertEqual(table.counts(), {name: 10})

    @for_each(MATRIX)
    def test_compiled_loops_switches_and_computed_gotos(self, toolchain):
        program = build("control/compiled_branches.c", toolchain)
        paths = dict.fromkeys(["drain", "last", "choose", "interpret"], 8)
        # A table may lead straight to a `ret`, with no padding near it.
        self.assert_exact([program], paths, may_skip=["choose", "interpret"])

    def test_an_exit_that_only_a_nonlocal_goto_reaches(self):
        program = assembled("branch_targets", driver="cc")
        self.assert_counted([program], {"from_callee": 10}, may_skip=["from_callee"])


class TightCode(Exact):
    @for_each([GCC, NO_PIE])
    def test_tiny_functions_without_padding(self, toolchain):
        roomy = ["marked", "ret_is_target", "three_bytes", "after_the_bytes", "padded_byte"]
        single_bytes = ["one_byte", "another_byte"]
        paths = dict.fromkeys(roomy + single_bytes, 10)
        self.assert_exact(
            [assembled("tight", toolchain)], paths, may_skip=single_bytes + ["three_bytes"]
        )

    @for_each(COMPILERS)
    def test_an_empty_function_at_the_end_of_the_text(self, toolchain):
        self.assert_exact([build("control/empty.c", toolchain)], {"empty": 10})


class WhatAFunctionIs(Exact):
    def test_a_cold_part_belongs_to_its_parent(self):
        program = build("control/cold.c")
        self.assertIn("split.cold", addresses(program))
        self.assert_exact([program], {"split": 12, "split complain": 6})
        self.assertNotIn("split.cold", self.stat("--all", "-P", "*", "--", program).counts())

    def test_a_cold_part_is_recognised_without_symbols(self):
        program = shutil.copy(build("control/cold.c"), self.folder)
        address = addresses(program)
        subprocess.check_call(["strip", program])
        for probe in ("*", "*%return", "*%call"):
            counts = self.stat("--all", "-P", probe, "--", program).counts("address")
            self.assertEqual((counts[address["split"]], counts[address["complain"]]), (12, 6))
            self.assertNotIn(address["split.cold"], counts)

    def test_aliases_and_folded_functions_count_once(self):
        folding = ["-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"]
        program = build("control/twins.c", flags=folding)
        address = addresses(program)
        self.execute(program)
        for probe in ("*twin*", "*twin*%return", "*twin*%call"):
            table = self.stat("-P", probe, "--", program)
            self.assertEqual(
                [(row["address"], row["count"]) for row in table.rows],
                [(address["twin_named"], 3), (address["twin_left"], 2)],
            )
            self.assertEqual(table.rows[0]["symbol"], "twin_named")
            self.assertEqual([row.get("approximate") for row in table.rows], [None, True])
        self.assertEqual(self.stat("-P", "_twin_weak", "--", program).counts(), {"_twin_weak": 3})

    @for_each([*COMPILERS, STATIC])
    def test_an_indirect_function_is_its_implementation(self, toolchain):
        program = build("control/ifunc.c", toolchain)
        self.execute(program, 100)
        for suffix in ("", "%return", "%call"):
            asked = ["-P", f"own=scale{suffix}", "-P", f"libc=memmove{suffix}", "--", program]
            few, many = (self.stat(*asked, rounds).counts("event") for rounds in (100, 300))
            self.assertEqual((few["own"], many["own"]), (100, 300))
            self.assertEqual(many["libc"] - few["libc"], 200)

    def test_memmove_is_marked_since_it_is_memcpy_too(self):
        table = self.stat("-P", "libc!memmove", "--", build("control/ifunc.c"), 100)
        self.assertTrue(table.rows[0]["approximate"])


class HandWrittenCode(Exact):
    def test_data_among_instructions_is_left_alone(self):
        names = ["table_inside", "table_after", "string_inside"]
        self.assert_exact([assembled("handwritten")], dict.fromkeys(names, 4), may_skip=names)

    def test_odd_calling_conventions(self):
        callees = ["is_odd", "pops_argument", "returns_by_jump"]
        paths = {"odd_conventions": 4} | {f"odd_conventions {name}": 4 for name in callees}
        # Popping the return address and jumping to it is what longjmp does, and is seen as that.
        self.assert_exact([assembled("handwritten")], paths, abandoned={"returns_by_jump": 4})

    def test_openssl_computes_the_same(self):
        key = ["-K", "0f" * 32, "-iv", "a5" * 16]
        script = " | ".join(
            [f"openssl enc -{cipher} {' '.join(key)}" for cipher in ("aes-256-cbc", "chacha20")]
            + ["openssl dgst -sha512"]
        )
        data = bytes(range(256)) * 400
        table = self.stat("-P", EVERYTHING, "--", "sh", "-c", script, stdin=data)
        self.assertEqual(table.result.stdout, self.execute("sh", "-c", script, stdin=data).stdout)
        self.assertGreaterEqual(table.counts()["EVP_CipherUpdate"], 2)


class DisplacedInstructions(Exact):
    @for_each([GCC, NO_PIE])
    def test_keep_their_meaning(self, toolchain):
        leaves = """relative_load relative_store relative_vector relative_address short_branch
                    with_loop with_jrcxz system_call""".split()
        callers = ["direct_call", "register_call", "memory_call", "stack_call"]
        paths = dict.fromkeys(leaves + callers + [f"{c} return_address" for c in callers], 4)
        # A call through the stack cannot be moved, and only one byte comes before it.
        self.assert_exact([assembled("displaced", toolchain)], paths, may_skip=["stack_call"])

    @for_each([GCC, NO_PIE, GCC.plus("-fuse-ld=lld")])
    def test_a_restartable_sequence_stays_in_place(self, toolchain):
        program = assembled("restartable", toolchain)
        self.assert_exact([program], {"commit": 6, "commit_apart": 6})

    @for_each([GCC, NO_PIE])
    def test_a_restartable_sequence_that_is_described_elsewhere_is_left_out(self, toolchain):
        program = assembled("restartable", toolchain.plus("-DDESCRIPTORS=.data"))
        table = self.stat("-P", EVERYTHING, "--", program)
        left_out = {skip.get("symbol") for skip in table.skipped}
        self.assertLessEqual({"commit", "commit_apart"}, left_out)
        self.assertEqual(table.counts()["main"], 1)

    def test_fault_is_mended_and_retried(self):
        self.assert_exact([assembled("faults"), "mend"], {"load_first": 3, "load_last": 3})

    def test_fault_is_skipped_by_the_handler(self):
        names = ["load_first", "load_last", "divide", "illegal"]
        self.assert_exact([assembled("faults"), "skip"], dict.fromkeys(names, 3))

    def test_fault_is_diverted_by_the_handler(self):
        entries = dict.fromkeys(["load_first", "load_last", "divide", "illegal"], 3)
        command = [assembled("faults"), "divert"]
        self.execute(*command)
        for probe in ("*", "*%call", EVERYTHING):
            counts = self.stat("-P", probe, "--", *command).counts()
            self.assertEqual({name: counts[name] for name in entries}, entries)
            self.assertEqual(counts["recovery"], 12)
        calls = self.recorded("-P", "*%call", "--", *command).calls()
        self.assertEqual({c.parent.symbol for c in calls if c.symbol in entries}, {"main"})


class Layouts(Exact):
    @for_each(
        {
            "bfd": GCC.plus("-fuse-ld=bfd", "-Wl,-z,noseparate-code"),
            "gold": GCC.plus("-fuse-ld=gold"),
            "lld": GCC.plus("-fuse-ld=lld"),
            "mold": GCC.plus("-fuse-ld=mold"),
            "mold-no-pie": NO_PIE.plus("-fuse-ld=mold"),
            "lld-no-pie": NO_PIE.plus("-fuse-ld=lld"),
            "huge-pages": GCC.plus("-Wl,-z,max-page-size=0x200000"),
            "low-address": NO_PIE.plus("-Wl,-Ttext-segment=0x10000"),
            "no-unwind-tables": GCC.plus("-fno-asynchronous-unwind-tables"),
            "unaligned": GCC.plus("-fno-align-functions", "-fcf-protection"),
        }
    )
    def test_linked_as(self, toolchain):
        self.assert_exact([build("control/nested.c", toolchain)], NESTED)

    def test_no_free_memory_within_reach(self):
        crowded = NO_PIE.plus(
            "-Wl,-Ttext-segment=0x10000", "-mcmodel=medium", "-DBALLAST=0x84000000"
        )
        program = build("control/nested.c", crowded)
        self.assert_exact([program], NESTED, may_skip=["outer", "inner"])
        (skipped,) = self.stat("-P", "outer", "--", program, status=None).skipped
        self.assertIn("within reach", skipped["reason"])
