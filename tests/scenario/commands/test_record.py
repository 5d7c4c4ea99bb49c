"""`sonde record`, and the file that it writes."""

import json
import os
import re
import signal
from pathlib import Path

from harness import Scenario, Table, for_each, stage, wait_until
from shop import CALLS, shop


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def catches_sigint(pid):
    mask = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(mask, 16) >> (signal.SIGINT - 1) & 1


class Files(Scenario):
    def test_it_ends_with_the_size_the_losses_and_the_next_command(self):
        result = self.record("-o", "a b", "-P", "price%call", shop(), "order 600")
        self.assertRegex(result.stderr, r"1,200 events to a b \(.*B\).*none skipped; nothing lost")
        self.assertIn("sonde report -i 'a b'", result.stderr)
        self.assertEqual((self.folder / "a b").stat().st_mode & 0o777, 0o600)

    def test_the_earlier_recording_is_kept(self):
        for size in (1, 2):
            self.record("-P", "price", shop(), f"order {size}")
        self.assertEqual(self.report("-i", "sonde.data.old").counts(), {"price": 1})
        self.assertEqual(self.report().counts(), {"price": 2})

    def test_a_run_that_fails_to_start_touches_nothing(self):
        for name in ("sonde.data", "sonde.data.old"):
            self.execute("sh", "-c", f"echo {name} > {name}")
        self.record("-P", "prize", shop(), status=125)
        self.record("-P", "price%cal", shop(), status=125)
        self.record("-P", "price", "./missing", status=127)
        self.assertEqual(
            {path.name: path.read_text() for path in self.folder.iterdir()},
            {"sonde.data": "sonde.data\n", "sonde.data.old": "sonde.data.old\n"},
        )

    @for_each({"no-folder": "nowhere/x", "read-only": "/x", "a-folder": ".", "full": "/dev/full"})
    def test_an_unwritable_output_is_found_before_the_command_runs(self, path):
        result = self.record("-o", path, "-P", "price", shop(), "order 1", status=125)
        self.assertEqual(result.stdout, "")
        self.assertIn(f"cannot write {path}", result.stderr)

    def test_through_a_pipe(self):
        line = f"sonde record -o - -P price%call {shop()} 'order 9' | sonde report --json -i -"
        result = self.execute("sh", "-c", line)
        self.assertEqual(Table(result.stdout, result).counts(), {"price": 9})
        self.assertIn("done order", result.stderr)

    def test_ctrl_c_on_a_pipeline_still_gives_the_report(self):
        line = f"sonde record -o - -P price {shop()} | sonde report -i -"
        shell = self.start("bash", "-c", f"trap : INT; {line}")
        shell.send("order 9\n")
        wait_until(lambda: "done order" in shell.stderr, "the program has answered")
        wait_until(lambda: all(map(catches_sigint, children_of(shell.pid))), "both have started")
        os.killpg(shell.pid, signal.SIGINT)
        self.assertRegex(shell.finish().stdout, r"9 +price")

    def test_a_closed_stderr_does_not_harm_it(self):
        self.execute("sh", "-c", f"sonde record -P price -P 'none*!f' {shop()} 'order 9' 2>&-")
        self.assertTrue(self.report().summary["complete"])

    def test_it_opens_after_the_program_is_gone(self):
        self.execute("cp", shop(), "copy")
        self.record("-P", "price", "./copy", "order 3")
        (self.folder / "copy").unlink()
        self.assertEqual(self.report().counts(), {"price": 3})

    def test_version_1_stays_readable(self):
        expected = stage("commands/version1.jsonl").read_text().splitlines()
        recording = stage("commands/version1.data")
        lines = self.json("trace", "-i", recording) + self.json("report", "-i", recording)
        self.assertEqual(len(lines), len(expected))
        for line, text in zip(lines, expected):
            then = json.loads(text)
            self.assertEqual({key: line.get(key) for key in then}, then)


class Damage(Scenario):
    def assert_reads_in_part(self, most):
        table = self.report()
        self.assertFalse(table.summary["complete"])
        self.assertIn("incomplete", table.result.stderr)
        self.assertTrue(0 < table.row(symbol="price")["count"] < most, table.rows)

    @for_each(["cut", "flipped"])
    def test_a_recording_reads_as_far_as_it_is_good(self, harm):
        self.record("-P", "price%call", shop(), "order 20000")
        data = bytearray((self.folder / "sonde.data").read_bytes())
        at = len(data) * 2 // 3
        data[at:] = b"" if harm == "cut" else bytes([data[at] ^ 4]) + data[at + 1 :]
        (self.folder / "sonde.data").write_bytes(data)
        self.assert_reads_in_part(20000)

    def test_when_there_is_no_more_room_the_program_goes_on(self):
        self.record("-P", "price%call", shop(), "order 1000000")
        room = (self.folder / "sonde.data").stat().st_size * 3 // 2
        sonde = self.start_sonde("record", "-P", "price%call", shop())
        sonde.send("nap 0\n")
        sonde.read_line()
        self.execute("prlimit", f"--pid={sonde.pid}", f"--fsize={room}")
        result = sonde.finish(125, "order 20000000\n")
        self.assertIn("cannot write sonde.data", result.stderr)
        self.assertEqual(result.stdout, "done order\n")
        self.assert_reads_in_part(20000000)

    def test_a_killed_recorder_leaves_what_it_had_written(self):
        sonde = self.start_sonde("record", "-P", "price", shop())
        sonde.send("order 5\n")
        sonde.read_line()
        wait_until(lambda: (self.folder / "sonde.data").exists(), "there is a recording")
        wait_until(lambda: self.report().rows, "the events are written")
        sonde.signal(signal.SIGKILL)
        sonde.finish(128 + signal.SIGKILL)
        self.assert_reads_in_part(6)


class Flight(Scenario):
    def test_the_end_is_kept_with_the_calls_that_were_open(self):
        result = self.record("--flight", "64K", *CALLS, shop(), "fib 3", "order 500000", "nap 1")
        self.assertRegex(result.stderr, r"overwrote [\d,]+ events")
        calls = self.trace().calls()
        self.assertEqual([call.symbol for call in calls[:3]], ["serve", "order", "price"])
        self.assertEqual(calls[-1].symbol, "nap")
        self.assertTrue(5000 < len(calls) < 20000, len(calls))
        self.assertEqual(calls[1].exit["time"] - calls[1].enter["time"], calls[1].exit["duration"])

    def test_a_probe_asks_for_a_snapshot(self):
        lines = ["order 200000", "fib 1", "nap 1", "order 200000", "fib 2", "nap 2", "order 200000"]
        self.record("--flight", "64K", "--snapshot-on", "nap if ms == 2", *CALLS, shop(), *lines)
        trace = self.trace()
        self.assertEqual(len(trace.where(event="snapshot")), 1)
        self.assertEqual(sum(call.symbol == "fib" for call in trace.calls()), 3)

    def test_a_childs_crash_asks_for_a_snapshot(self):
        script = '"$0" "fib 4" "abort 0"; "$0" "order 200000"'
        self.record("--flight", "64K", "-P", "shop!*%call", "--", "sh", "-c", script, shop())
        self.assertEqual(self.report().counts()["fib"], 9)

    def test_nothing_is_written_until_the_signal_and_then_the_file_is_whole(self):
        sonde = self.start_sonde("record", "--flight", "1M", "-P", "price", shop())
        sonde.send("order 7\nnap 400\n")
        sonde.read_line()
        sonde.read_line()
        self.assertEqual(self.report().rows, [])
        sonde.signal(signal.SIGUSR2)
        wait_until(lambda: self.report().summary["complete"], "the snapshot is written")
        self.assertEqual(self.report().counts(), {"price": 7})
        sonde.finish(stdin="order 2\n")
        table = self.report()
        self.assertEqual((table.counts(), table.summary["complete"]), ({"price": 9}, True))
