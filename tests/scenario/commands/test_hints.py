"""A spelling that does not work gets the one that does."""

import re
import shlex

from harness import GCC, Scenario, build, for_each


def marked():
    return build("commands/marked.c", GCC.plus("-g0"))


class Hints(Scenario):
    @for_each(
        {
            "bare": ("-P", "order__start"),
            "provider": ("-P", "shop:order__start"),
            "usdt": ("-P", "usdt:shop:order__start"),
            "usdt_with_path": ("-P", "usdt:marked:shop:order__start"),
            "as_event": ("-e", "sdt_shop:order__start"),
            "uprobe": ("-P", "uprobe:marked:main"),
            "uretprobe": ("-P", "uretprobe:marked:main"),
        }
    )
    def test_the_hint_works(self, asked):
        message = self.sonde("stat", *asked, "--", marked(), status=125).stderr
        (probe,) = shlex.split(re.search(r"(?:write:?|that is: -P) (\S+)$", message, re.M)[1])
        self.assertEqual(self.stat("-P", probe, "--", marked()).row()["count"], 1)

    def test_kernel_places(self):
        for theirs, ours in {
            "kretprobe:vfs_read": "-P 'kernel!vfs_read%return'",
            "tracepoint:sched:sched_switch": "-e 'sched:sched_switch'",
        }.items():
            self.assertIn(ours, self.sonde("stat", "-P", theirs, "true", status=125).stderr)

    def test_a_function_of_a_library_that_comes_later(self):
        command = ["--", "perl", "-MPOSIX", "-e", "1"]
        message = self.sonde("stat", "-P", "boot_POSIX", *command, status=125).stderr
        probe = re.search(r"loaded later.* write '(.*)'", message)[1]
        self.assertEqual(self.stat("-P", probe, *command).counts(), {"boot_POSIX": 1})

    def test_a_markers_arguments_are_listed_without_debug_information(self):
        lines = self.json("probe", "-x", marked(), "-V", "sdt_shop:order__start")
        self.assertEqual(
            [(line["name"], line["available"]) for line in lines],
            [("$arg1", True), ("$arg2", True)],
        )

    def test_a_skipped_call_says_what_still_works(self):
        source = self.folder / "computed.c"
        source.write_text(
            "__attribute__((naked, noinline)) void computed(void) {\n"
            '__asm__("lea 1f(%rip), %rax; xor %ecx, %ecx; add %rcx, %rax; jmp *%rax; 1: ret"); }\n'
            "int main(void) { computed(); }\n"
        )
        (skipped,) = self.stat("-P", "computed%call", "--", build(source)).skipped
        self.assertIn("entry can still be counted, without %call", skipped["reason"])
        self.assertEqual(self.stat("-P", "computed", "--", build(source)).row()["count"], 1)

    def test_the_kernels_share_is_mentioned_once(self):
        recorded = self.record("--", marked()).stderr.count("kernel's own share")
        is_left_out = int(open("/proc/sys/kernel/perf_event_paranoid").read()) > 1
        self.assertEqual(recorded, is_left_out)
        table = self.report()
        self.assertNotIn("own share", table.result.stderr)
        self.assertEqual("own share" in str(table.summary["warnings"]), is_left_out)
