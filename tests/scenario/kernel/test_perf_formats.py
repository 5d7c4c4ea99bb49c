"""What perf writes on machines other than this one, put together from perf_event_open(2)."""

import struct

from harness import ROOT_USER, Scenario, needs

MMAP, SAMPLE, DEFERRED_CHAIN = 1, 9, 22
KERNEL, USER = 1, 2
IP_TID_TIME, CHAIN, PERIOD, BRANCHES, USER_REGISTERS = 0x7, 0x20, 0x100, 0x800, 0x1000
IN_KERNEL, IN_USER, COMES_LATER = (2**64 - number for number in (128, 512, 640))
TEXT, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def record(kind, mode, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, mode, 8 + len(body)) + body


def mapping(start, size, name):
    return record(MMAP, KERNEL, words(2**32 - 1, start, size, 0) + name + b"\0")


def sample(mode, address, time, rest=b""):
    return record(SAMPLE, mode, words(address, 5 << 32 | 5, time, 1000) + rest)


class Formats(Scenario):
    def write(self, records, parts=0, branch_parts=0, registers=0):
        attr = bytearray(112)
        struct.pack_into("<IIQQQ", attr, 0, 1, len(attr), 0, 1000, IP_TID_TIME | PERIOD | parts)
        struct.pack_into("<QQ", attr, 72, branch_parts, registers)
        attr += bytes(16)
        data = b"".join(records)
        header = b"PERFILE2" + words(104, len(attr), 104, len(attr), 104 + len(attr), len(data))
        (self.folder / "perf.data").write_bytes(header.ljust(104, b"\0") + attr + data)
        return "-i", "perf.data"

    def test_samples_in_a_module(self):
        records = [
            mapping(TEXT, 1 << 24, b"[kernel.kallsyms]_text"),
            mapping(MODULE, 1 << 16, b"/lib/modules/1.0/kernel/made-up.ko.xz"),
            *(sample(KERNEL, (MODULE if i < 7 else TEXT) + 64, 1000 + i) for i in range(10)),
        ]
        table = self.report("--per", "object", *self.write(records))
        self.assertEqual(
            {row["key"]["object"]: row["count"] for row in table.rows},
            {"[made_up]": 7, "[kernel.kallsyms]": 3},
        )
        self.assertIn("does not say which kernel", table.result.stderr)

    def test_a_user_stack_that_comes_later(self):
        def deferring(time, number):
            chain = words(IN_KERNEL, TEXT, IN_USER, COMES_LATER, number)
            return sample(KERNEL, TEXT, time, words(5) + chain)

        later = record(DEFERRED_CHAIN, USER, words(77, 2, 0x401000, 0x402000))
        file = self.write(
            [deferring(1000, 77), deferring(1001, 77), later, deferring(1002, 78)], CHAIN
        )
        first, second, never = (event["stack"] for event in self.trace(*file).events)
        self.assertEqual([frame["address"] for frame in first[1:]], ["0x401000", "0x402000"])
        self.assertEqual(first, second)
        self.assertEqual(never[-1]["symbol"], "[truncated]")

    def test_counters_after_branches(self):
        branches = words(1, 0x10, 0x20, 0) + words(2)
        only_the_pc = words(2, 0x401234)
        file = self.write(
            [sample(USER, 0x401234, 1000, branches + only_the_pc + words(8, 0, 8))],
            BRANCHES | USER_REGISTERS | 0x2000,
            branch_parts=1 << 19,
            registers=1 << 8,
        )
        trace = self.trace(*file)
        self.assertTrue(trace.summary["complete"])
        self.assertEqual(trace.events[0]["stack"][0]["address"], "0x401234")

    @needs(ROOT_USER)
    def test_the_counts_of_perf_stat_are_named_as_such(self):
        command = "perf stat record -o perf.data -e task-clock true"
        self.execute(*command.split(), privileged=True)
        for command in "report", "view":
            result = self.sonde(command, "-i", "perf.data", status=1, privileged=True)
            self.assertIn("perf stat report", result.stderr)
