"""The event fds, against /proc/PID/fd and valgrind."""

import re
from collections import Counter

from attach.subject import UNTIL_STDIN_ENDS
from harness import GCC, MUSL, STATIC, Scenario, Table, Toolchain, build, for_each

UNOPTIMISED = Toolchain("gcc", ("-O0",))


def program(toolchain=UNOPTIMISED):
    return build("resources/descriptors.c", toolchain, flags=["-pthread"])


def names(stack):
    return [frame["symbol"] for frame in stack]


def by_function(table, measure="leaked_count"):
    sums = Counter()
    for row in table.where(event="fds"):
        sums[row["stack"][0]["symbol"]] += row[measure]
    return +sums


def listed(output):
    """The descriptors that the program has found in /proc/self/fd."""
    return {int(fd) for fd in re.findall(r"(?m)^open (\d+)$", output)}


class Descriptors(Scenario):
    def test_what_is_left_open_is_what_proc_lists(self):
        trace = self.trace("-e", "fds", "--", program(), "all")
        left = {0, 1, 2}
        for fields in (event["fields"] for event in trace.events):
            self.assertEqual(fields["fd"] in left, fields["change"] <= 0, fields)
            left ^= {fields["fd"]} if fields["change"] else set()
        self.assertEqual(left, listed(trace.result.stdout))

    def test_each_leak_has_its_site_and_an_example(self):
        table = self.stat("-e", "fds", "--", program(), "all")
        expected = dict(leak_files=3, leak_zero=1, leak_pairs=3, leak_copies=3, leak_connection=1)
        expected |= dict(leak_others=5, leak_received=253, leak_pidfds=2, leak_terminal=2)
        self.assertEqual(by_function(table), expected | dict(close_in_a_range=2))
        self.assertEqual(by_function(table, "count")["leak_files"], 10)
        summary = table.summary["fds"]
        self.assertEqual(summary["leaked_count"], len(listed(table.result.stdout) - {1, 2}))
        self.assertEqual(table.of_type("heap_error"), [])
        examples = {row["stack"][0]["symbol"]: row.get("example") for row in table.rows[::-1]}
        self.assertEqual(examples["leak_files"], "/dev/zero")
        leaking = [row["example"] for row in table.rows if row["leaked_count"]]
        self.assertEqual(len([each for each in leaking if "->127.0.0.1:" in each]), 1)

    @for_each([GCC, STATIC])
    def test_leaks_are_valgrinds(self, toolchain):
        text = self.execute("valgrind", "--tool=none", "--track-fds=all", program(), "old").stderr
        expected = Counter(re.findall(r"Open [^\n]*\n(?:[^\n]*\n){1,3}?[^\n]*: (leak_\w+)", text))
        self.assertEqual(len(expected), 7, text)
        found = by_function(self.stat("-e", "fds", "--", program(toolchain), "old"))
        self.assertEqual({name.split(".")[0]: n for name, n in found.items()}, expected)

    def test_a_static_musl_program(self):
        table = self.stat("-e", "fds", "--", build("cookbook/tiles.c", MUSL))
        self.assertEqual(table.summary["fds"]["leaked_count"], 32 - 3)

    def test_closing_twice_is_an_error_but_closing_everything_is_not(self):
        table = self.stat("-e", "fds", "--", program(), "twice")
        double, invalid = table.of_type("heap_error")
        self.assertEqual((double["error"], double["fd"], double["count"]), ("double close", 3, 1))
        self.assertIn("close_again", names(double["stack"]))
        self.assertIn("close_first", names(double["first_close_stack"]))
        self.assertIn("open_twice_closed", names(double["allocation_stack"]))
        self.assertEqual((invalid["error"], invalid["fd"]), ("invalid close", 77))
        self.assertEqual(table.summary["fds"]["needless_closes"], 97)

    def test_an_exec_closes_only_what_is_marked(self):
        table = self.stat("-e", "fds", "--", program(), "exec")
        self.assertEqual(listed(table.result.stdout), {0, 1, 2, 3})
        (row,) = [row for row in table.rows if row["leaked_count"]]
        self.assertEqual((names(row["stack"])[0], row["example"]), ("open_for_exec", "/dev/zero"))

    def check_children(self, table, unseen):
        self.assertEqual(by_function(table), {"leak_files": 9})
        self.assertEqual(table.of_type("heap_error"), [])
        self.assertEqual(table.summary["fds"]["unseen_frees"], unseen)

    def test_children_are_not_charged_for_what_they_inherit(self):
        table = self.stat("-e", "fds", "--", program(), "fork")
        self.check_children(table, unseen=3)
        self.assertLess(table.summary["fds"]["peak_count"], 9)

    def test_what_was_open_before_an_attach_is_no_error(self):
        job = self.start(program(), "wait")
        job.read_line()
        options = "--json", "-o", "stat.json", "-e", "fds", "-p", job.pid
        run = self.start_sonde("stat", *options, *UNTIL_STDIN_ENDS)
        self.assertEqual(run.read_line(), "armed")
        job.finish()
        result = run.finish()
        self.check_children(Table((self.folder / "stat.json").read_text(), result), unseen=4)

    def test_numbers_that_pass_between_threads(self):
        table = self.stat("-e", "fds", "--", program(), "threads")
        self.assertEqual(by_function(table, "count")["churn"], 12_000)
        summary = table.summary["fds"]
        self.assertEqual((summary["leaked_count"], summary["unseen_frees"]), (0, 0))
        self.assertLessEqual(summary["peak_count"], 4)

    def test_running_out_is_said_and_nothing_is_in_bytes(self):
        text = self.sonde("stat", "-e", "fds", "--", program(), "exhaust").stderr
        self.assertIn("Peak 61 open", text)
        self.assertIn("1 call failed for lack of descriptors: too many open files", text)
        self.assertRegex(text, r"61 +100.0% +61 +exhaust .*\n +such as /dev/null")
        self.assertNotRegex(text, r"\d B\b|KiB|[Bb]ytes")
