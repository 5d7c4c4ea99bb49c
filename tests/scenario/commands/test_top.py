"""`sonde top` and the tables, in a real terminal."""

import re
import shlex

from harness import Scenario, Table, build, wait_until
from shop import CALLS, shop


class InTerminal(Scenario):
    def setUp(self):
        self.program = self.start(shop())
        self.ask("nap 0")
        self.start("tmux", "-u", "-S", "socket", "-f", "/dev/null", "-D", env={"SHELL": "/bin/sh"})
        wait_until((self.folder / "socket").exists, "tmux listens")
        self.tmux("new-session", "-d", "-x", 80, "-y", 30, "PS1=ready: exec sh")
        self.see("ready:")

    def tmux(self, *arguments):
        return self.execute("tmux", "-u", "-S", "socket", *arguments).stdout

    def ask(self, line):
        self.program.send(line + "\n")
        self.program.read_line()

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def see(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.screen()), pattern, 30).string
        except AssertionError:
            self.fail(f"no {pattern!r} in\n{self.screen()}")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def run_sonde(self, *arguments):
        self.type(f"sonde {shlex.join(map(str, arguments))}; echo status $?", "Enter")

    def start_top(self, *sources):
        self.run_sonde("top", "-d", "0.1", *sources, "-p", self.program.pid)
        self.see("No events yet")

    def test_locks_show_waits_that_are_under_way(self):
        stuck = self.start(build("locks/scenes.c"), "deadlock", "stay")
        stuck.read_line()
        self.run_sonde("top", "-d", "0.1", "-e", "locks", "-p", stuck.pid)
        self.see(r"(?m)Waiting(?s:.*) 1 +1 .* left$")
        self.type("Enter")
        self.see(r"(?s)is waiting\n.*go_(left|right)")
        self.type("q")
        self.see(r"(?s)A deadlock.*status 0")

    def test_a_program_is_named_once(self):
        self.run_sonde("top", "-d", "0.1", "-e", "processes", "-p", self.program.pid)
        self.assertNotIn("shop in", self.see(r"Name\n.* shop"))

    def test_rows_sorting_search_and_details(self):
        self.start_top(*CALLS)
        self.ask("order 1234")
        self.ask("nap 50")
        self.see(" nap\n")
        self.type("Right", "Right", "Right")
        self.see(r"▾Calls .*\n.* 1,234 .* price\n.* 2 .* serve\n")
        self.type("/", "pri", "Enter")
        self.assertNotIn("serve", self.see(r'1 with "pri"(?s:.*)q quit'))
        self.type("Enter")
        self.see(r"(?s)Duration.*█.*Called from\n +100.0% +1,234  order")
        self.type("?")
        self.see("sort by another column")
        self.type("q")
        self.see(r"(?s)1,234 .* price\n.*status 0")
        self.ask("order 1")

    def test_a_spans_values_come_before_its_place_and_are_in_its_details(self):
        self.start_top("--span", "rest=nap ms .. nap%return", "--by", "ms")
        self.ask("nap 3")
        self.see(r" 1 .* rest ms=3")
        self.type("Enter")
        self.see(r"(?m)^ms=3$")

    def test_a_call_that_is_under_way_counts_up_to_now(self):
        self.start_top(*CALLS)
        self.program.send("nap 600000\n")
        self.see(r"100.0% +100.0% +0 +1 +nap")
        self.tmux("resize-window", "-x", 120)
        self.see(r" 1 +([\d.]+ m?s) +\1  nap")

    def test_the_open_calls_of_threads_with_one_name_add_up(self):
        other = self.start(shop())
        other.send("nap 0\n")
        other.read_line()
        self.start_top("-P", "nap%call", "--by", "comm", "-p", other.pid)
        for program in self.program, other:
            program.send("nap 600000\n")
        self.see(r"200.0% +200.0% +0 +2 ")

    def test_a_wait_that_is_under_way(self):
        self.start_top("--off-cpu")
        self.program.send("nap 600000\n")
        self.see("waits")
        self.type("Tab")
        self.see(r"Waiting .*\n +100.0% .* 1  ")

    def test_pause_resize_suspend_and_ctrl_c(self):
        self.start_top("-P", "price")
        self.ask("order 5")
        self.see(r" 5  price")
        self.type("Space")
        self.see("PAUSED")
        self.ask("order 6")
        self.ask("nap 300")
        self.tmux("resize-window", "-x", 50, "-y", 8)
        self.see(r" 5  price\n\n\n\nq quit.*…\n$")
        self.type("Space")
        self.see(r" 11  price")
        self.type("C-s", "C-z")
        self.see("wait for a suspended sonde")
        self.type("C-z")
        self.see("Stopped")
        self.type("clear; fg; echo status $?", "Enter")
        self.see(r" 11  price")
        self.type("C-c")
        self.see("status 0")

    def test_probes_are_added_and_removed(self):
        self.start_top("-P", "order")
        self.type("a", "prize", "Enter")
        self.see("Did you mean: price")
        self.type("a", "price", "Enter")
        self.see("Added price")
        self.ask("order 5")
        self.see(r" 5  price")
        self.type("/", "price", "Enter", "d")
        self.see("Removed price")
        self.type("Escape")
        self.see(" 1  order")
        self.ask("order 7")
        self.assertIn(" 5  price  (removed)", self.see(r" 2  order"))

    def test_the_heap_shows_live_bytes_by_site(self):
        self.start_top("-e", "heap")
        self.ask("keep 102400")
        self.see(r"100 KiB +1 .* keep ← serve ← main")

    def test_descriptors_and_mappings_have_sheets_of_their_own(self):
        job = self.start(
            build("resources/descriptors.c", flags=["-O0", "-pthread"]), "wait", "stay"
        )
        job.read_line()
        self.run_sonde("top", "-d", "0.1", "-e", "fds,mmap", "-p", job.pid)
        self.see("No events yet")
        job.send("\n")
        self.see(r"Opened at\n +9 +\S+ +30 +leak_files")
        self.type("Enter")
        self.see("9 open, such as /dev/zero, opened at")

    def test_samples_are_the_default(self):
        self.run_sonde("top", "-d", "0.1", "-p", self.program.pid)
        self.see("sonde top")
        self.ask("spin 100")
        self.see(r"% +\d+  spin\n")

    def test_a_probe_is_added_to_samples(self):
        self.run_sonde("top", "-d", "0.1", "-p", self.program.pid)
        self.see("sonde top")
        self.type("a", "prize", "Enter")
        self.see("Did you mean: price")
        self.type("a", "price%call if " + "item >= 0 && " * 8 + "item < 3")
        self.see("item < 3\n")
        self.type("Enter")
        self.see("Added price")
        self.ask("order 5")
        self.ask("spin 100")
        if "[calls" not in self.see(r"calls 1.*samples \d"):
            self.type("Tab")
        self.see(r" 3 .* price\n")
        self.type("Enter")
        self.see("To see callers")
        self.type("q")
        self.see("status 0")
        self.ask("order 1")

    def test_a_probe_is_added_to_a_command_that_is_sampled(self):
        self.execute("mkfifo", "lines")
        self.run_sonde("top", "-d", "0.1", "sh", "-c", f"exec {shop()} <lines >/dev/null")
        with open(self.folder / "lines", "w", buffering=1) as lines:
            lines.write("spin 100\n")
            self.see("  spin\n")
            self.type("a", "price", "Enter")
            self.see("Added price")
            lines.write("order 5\n")
            self.see(r"counts 1")
            lines.write("exit 7\n")
            self.see("status 7")

    def test_probes_are_added_to_a_go_program_that_it_started(self):
        self.execute("mkfifo", "lines")
        script = f"exec {build('attach/busy.go')} <lines >answers"
        self.run_sonde("top", "-d", "0.1", "-P", "busy!main.work", "sh", "-c", script)
        with open(self.folder / "lines", "w", buffering=1) as lines:
            lines.write("5\n")
            self.see(" 5  main.work")
            self.type("a", "busy!main.*%return", "Enter")
            self.see("Added busy")
            lines.write("6\n6\n6\n")
        self.see("status 0")
        self.assertEqual((self.folder / "answers").read_text(), "ready\n" + "done\n" * 4)

    def test_a_star_marks_a_call_that_was_cut(self):
        self.run_sonde("stat", "-P", "_start%call", "-o", "-", shop(), "order 1")
        self.see(r" _start \*\n\* has calls that began earlier, or are unfinished\n")

    def test_a_table_fits_and_has_colour(self):
        self.run_sonde("stat", "-P", "*!*%call", "--limit", 6, "-o", "-", shop(), "order 1")
        screen = self.see("status 0")
        rows = re.search(r"(?s)Calls .*?\n(.*?)… and", screen)[1]
        self.assertEqual(rows.count("\n"), 6, screen)
        self.assertIn("\033[36m", self.tmux("capture-pane", "-p", "-e"))


class WithoutTerminal(Scenario):
    def test_tables_come_at_intervals(self):
        run = ("-d", "0.1", "-P", "price%call", shop(), "order 3", "nap 400", "order 4")
        text = self.sonde("top", *run).stdout
        counts = [int(count) for count in re.findall(r"^ +(\d) .* price$", text, re.M)]
        self.assertTrue(len(counts) > 1 and sum(counts) == 7, text)
        self.assertNotIn("\033", text)
        result = self.sonde("top", "--json", *run)
        lines = "".join(line for line in result.stdout.splitlines(True) if line[0] == "{")
        self.assertEqual(Table(lines, result).counts(), {"price": 7})
