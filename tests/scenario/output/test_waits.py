"""Waits that reach beyond a range, or beyond the recording."""

import os
import signal

from harness import ROOT_USER, build, needs
from page import PageTest, line_of


def deadlock():
    return build("output/deadlock.c", flags=["-pthread"])


@needs(ROOT_USER)
class Deadlock(PageTest):
    def record_until_stuck(self):
        sonde = self.start_sonde("record", "--off-cpu", "--", deadlock(), privileged=True)
        self.assertEqual(sonde.read_line(), "stuck")
        sonde.popen.terminate()
        sonde.popen.wait()
        sonde.finish(None)
        (self.folder / "sonde.data").chmod(0o644)

    def stuck(self, key, *options):
        return sum(
            wait.get(key, 0)
            for wait in self.report(*options).of_type("off_cpu")
            if "unfinished" in wait and any(each["symbol"] == "transfer" for each in wait["stack"])
        )

    def test_it_lasts_to_the_end(self):
        self.record_until_stuck()
        self.assertEqual(self.stuck("unfinished"), 2)
        self.assertGreater(self.stuck("total_ns"), 2 * 100e6)
        self.assertRegex(self.sonde("report").stdout, "threads were still waiting .* teller")

        last = self.trace().events[-1]["time"]
        part = "--time", f"{last / 1e9 - 0.02:.3f},{last / 1e9 - 0.01:.3f}"
        self.assertEqual(self.stuck("began_earlier", *part), 2)
        self.assertEqual(self.stuck("total_ns", *part), 20_000_000)

    def test_it_began_before_the_attach(self):
        program = self.start(deadlock(), privileged=True)
        self.assertEqual(program.read_line(), "stuck")
        self.record_as_root("--off-cpu", "--duration", 0.3, "-p", program.pid)
        self.assertEqual(self.stuck("began_earlier"), 2)
        self.assertGreater(self.stuck("total_ns"), 2 * 250e6)
        self.assertEqual(self.report().where(event="switches"), [])
        program.finish()

    def test_it_outlasts_the_gaps_of_a_flight_recording(self):
        """And a thread that woke and ended in a gap is not taken to wait on."""
        script = 'sleep 1000 | "$0" & "$1" "nap 300" "clerk 1"; exec "$1"'
        sources = "--flight", "64K", "--off-cpu", "-P", "shop!price%call"
        shop = build("commands/shop.c", flags=["-O0", "-pthread"])
        sonde = self.start_sonde(
            "record", *sources, "--", "sh", "-c", script, deadlock(), shop, privileged=True
        )
        self.addCleanup(os.killpg, sonde.pid, signal.SIGKILL)
        for _ in range(3):
            sonde.read_line()
        for snapshot in range(2):
            sonde.send("order 300000\n")
            sonde.read_line()
            sonde.signal(signal.SIGTERM if snapshot else signal.SIGUSR2)
            sonde.send("nap 600\n")
            sonde.read_line()
        sonde.popen.wait()
        (self.folder / "sonde.data").chmod(0o644)
        table = self.report()
        self.assertRegex(table.summary["warnings"][-1], "overwrote|let go")
        note = next(each["text"] for each in table.summary["notes"] if "waiting" in each["text"])
        # sleep, the deadlock's three threads, and perhaps the shop.
        self.assertRegex(note, "^[45] threads were still waiting.* teller")
        self.assertLessEqual(self.stuck("total_ns"), 2 * table.summary["elapsed_ns"])
        self.assertGreater(self.stuck("total_ns"), 2 * 600e6)

    def test_the_page_leads_to_its_line(self):
        self.record_until_stuck()
        self.view()
        self.browser.keys("3")
        self.assertIn("transfer", self.names())
        self.browser.keys("2")
        self.assertRegex(self.browser.text(".banner"), "threads were still waiting .* teller")
        stuck = f"deadlock.c:{line_of('stuck', 'output/deadlock.c')}"
        self.assertLessEqual({"still waiting", f"in transfer {stuck}"}, self.written())
        self.browser.choose("Thread", "teller")
        self.browser.click(self.row(0.8, 0))
        self.assertRegex(self.browser.text(".status"), r"At least .*\(unfinished\)")
        self.assert_shows(".stack", f"transfer {stuck}")
        self.assertNotIn("schedule", self.browser.text(".stack"))
        self.browser.press_button(stuck)
        self.assert_shows(".line[aria-current]", "/* stuck */")
