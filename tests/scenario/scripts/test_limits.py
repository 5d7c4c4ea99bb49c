"""A script that asks too much, or for what cannot be had, harms nobody, and that is counted."""

import re
import signal

from harness import build, for_each, scaled, timeout, wait_until
from running import Outcome, Scripted

FULL = "the map was full"
ONE_FOR_EACH_KEY = {"added": "@m[arg0] = count();", "shared": "@m[arg0] = 1;"}
SUM_AT_END = "END { $n = 0; for ($each : @m) { $n += $each.1; } @total = $n; clear(@m); }"


def alone(calls):
    return build("scripts/updates.c"), "alone", calls


class Keys(Scripted):
    @timeout(scaled(120, 1200))
    @for_each(ONE_FOR_EACH_KEY)
    def test_very_many(self, statement):
        keys = scaled(300_000, 10_000_000)
        text = f"config = {{ max_map_bytes = {1 << 30} }} uprobe:PROGRAM:work {{ {statement} }}"
        self.assertEqual(self.calm_script(text + SUM_AT_END, *alone(keys)).maps, {"@total": keys})

    @for_each(ONE_FOR_EACH_KEY)
    def test_more_than_max_map_keys(self, statement):
        text = f"config = {{ max_map_keys = 1000 }} uprobe:PROGRAM:work {{ {statement} }}"
        outcome = self.script(text, *alone(30_000))
        self.assertEqual((outcome.total("@m"), outcome.troubles(FULL)), (1000, 29_000))

    def test_more_than_max_map_bytes(self):
        text = "config = { max_map_bytes = 100000 } uprobe:PROGRAM:work { @m[arg0] = 1; }"
        outcome = self.script(text, *alone(30_000))
        self.assertGreater(outcome.troubles(FULL), 0)
        self.assertEqual(outcome.total("@m") + outcome.troubles(FULL), 30_000)

    def test_deleted_ones_give_their_memory_back(self):
        text = """config = { max_map_bytes = 400000 }
                  uprobe:PROGRAM:work { @m[arg0] = 1; delete(@m[arg0 - 100]);
                                        @most = max(len(@m)); }"""
        outcome = self.calm_script(text, *alone(100_000))
        self.assertEqual((outcome.total("@m"), outcome.maps["@most"]), (100, 100))

    @for_each({"added": "= count()", "shared": "= 1"})
    def test_long_strings(self, assignment):
        text = f"""config = {{ max_strlen = 1024 }}
                   uprobe:PROGRAM:work {{ @m[str(*(uint64 *)environ), arg0] {assignment}; }}"""
        value = "x" * 2000
        outcome = self.script(
            text.replace("PROGRAM", str(alone(0)[0])), "env", "-i", f"A={value}", *alone(1500)
        )
        kept = f"A={value}"[:1023]
        self.assertEqual(outcome.maps["@m"], {f"{kept},{i}": 1 for i in range(1500)})
        self.assertEqual(outcome.troubles("cut short"), 1500)


class Mistakes(Scripted):
    @for_each({"idle": "", "storing": "@m[$i] = 1;", "adding": "@m[$i] = count();"})
    def test_an_endless_loop_switches_off_only_its_clause(self, body):
        text = f"""uprobe:PROGRAM:work {{ @ran = count();
                                          $i = 0; while (arg0 == 10) {{ $i++; {body} }} }}
                   uprobe:PROGRAM:work {{ @other = count(); }}"""
        outcome = self.script(text, *alone(100))
        self.assertEqual(outcome.maps, {"@ran": 10, "@other": 100})
        self.assertIn("too much in one hit", outcome.result.stderr)
        self.assertEqual(outcome.troubles("had been switched off"), 89)

    def test_division_by_zero_and_of_the_least_number(self):
        text = """uprobe:PROGRAM:work {
                      $by = (int64)(arg0 % 3) - 1;
                      @[$by, 6 / $by, ((int64)1 << 63) / ($by | 1)] = count(); }"""
        outcome = self.script(text, *alone(3000))
        least = -(1 << 63)
        expected = {f"{by},{6 * by},{least}": 1000 for by in (-1, 0, 1)}
        self.assertEqual((outcome.maps["@"], outcome.troubles("divided by zero")), (expected, 1000))

    @for_each(["bad", "blocked", "vanishing", "racing"])
    def test_pointers_that_are(self, way):
        calls = 400 if way in ("bad", "blocked") else 500_000
        text = "uprobe:PROGRAM:work { @calls = count(); @[*(int64 *)arg0] = count(); }"
        outcome = self.script(text, build("scripts/pointers.c"), way, calls)
        bad = outcome.troubles("could not be read")
        if way != "racing":
            self.assertEqual(bad, outcome.said("bad"))
        expected = {key: count for key, count in (("0", bad), ("7", calls - bad)) if count}
        self.assertEqual(outcome.maps, {"@calls": calls, "@": expected})


class Output(Scripted):
    def start_printing(self, calls):
        text = f'uprobe:{alone(0)[0]}:work {{ @calls = count(); printf("%0100d\\n", arg0); }}'
        script = '"$@"; touch ended'
        command = ["sh", "-c", script, "sh", *alone(calls)]
        return self.start_sonde("run", "-f", "json", "-e", text, "--", *command)

    @timeout(120)
    def test_that_nobody_reads_holds_the_program_up_only_for_a_while(self):
        run = self.start_printing(400_000)
        wait_until((self.folder / "ended").exists, "the program ends")
        result = run.finish()
        outcome = Outcome(result.stdout, result)
        dropped = outcome.troubles("did not keep up")
        self.assertGreater(dropped, 0)
        self.assertEqual((outcome.maps["@calls"], len(outcome.printed) + dropped), (400_000,) * 2)

    def test_that_is_closed_ends_the_run(self):
        subject = self.start(build("attach/subject.c"), "spin", 1)
        self.assertEqual(subject.read_line(), "ready")
        text = f'uprobe:{subject.command[0]}:spun {{ printf("%d\\n", arg0); }}'
        run = self.start_sonde("run", "-q", "-e", text, "-p", subject.pid)
        self.assertTrue(re.fullmatch(r"\d+", run.read_line()))
        run.popen.stdout.close()
        self.assertIn(run.popen.wait(), (0, 128 + signal.SIGPIPE, -signal.SIGPIPE), run.stderr)
        subject.finish(stdin="1000\n")
