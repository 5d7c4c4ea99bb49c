"""What --unsafe allows changes the program exactly as the script says, and exactly once."""

from harness import GCC, MUSL, STATIC, build, for_each
from running import Scripted

UNSAFE = {"flags": ["--unsafe"]}


def results(toolchain=GCC):
    return build("scripts/results.c", toolchain)


def every_other(value, error=0):
    return [f"{value}:{error}" if i % 2 else f"{i}:0" for i in range(10)]


class Override(Scripted):
    def assert_results(self, outcome, expected):
        self.assertEqual(outcome.result.stdout.split("\n")[0].split(), expected)
        self.assertEqual(outcome.said("runs"), 5)

    @for_each(
        {
            "tail_called": ("plain", "onward", -7),
            "tail_calling": ("onward", "onward", -7),
            "double": ("real", "real", 2.5),
            "float": ("short_real", "short_real", 2.5),
            "double_from_an_integer": ("real", "real", -3),
        }
    )
    def test_of_a_function(self, case):
        probed, called, value = case
        text = f"uprobe:PROGRAM:{probed} /arg0 % 2/ {{ override({value}); }}"
        self.assert_results(self.calm_script(text, results(), called, **UNSAFE), every_other(value))

    def test_of_a_function_that_returns_a_struct_is_refused(self):
        text = f"uprobe:{results()}:both {{ override(1); }}"
        result = self.sonde("run", "--unsafe", "-e", text, "--", results(), "both", status=125)
        self.assertIn("returns struct pair", result.stderr)
        self.assertNotIn("runs=", result.stdout)

    def test_is_seen_once_by_each_probe_of_the_return(self):
        text = """uretprobe:PROGRAM:plain { @inner[(int32)retval] = count(); }
                  uprobe:PROGRAM:plain /arg0 % 2/ { override(-7); }
                  uprobe:PROGRAM:plain { @entries = count(); }
                  uretprobe:PROGRAM:onward { @outer[(int32)retval] = count(); }
                  at:"plain%call" { @calls[value] = retval; }"""
        outcome = self.calm_script(text, results(), "onward", **UNSAFE)
        self.assert_results(outcome, every_other(-7))
        seen = {"-7": 5} | {str(i): 1 for i in range(0, 10, 2)}
        calls = {str(i): -7 if i % 2 else i for i in range(10)}
        self.assertEqual(
            outcome.maps, {"@inner": seen, "@outer": seen, "@calls": calls, "@entries": 10}
        )

    def test_under_a_timer(self):
        text = """uprobe:PROGRAM:plain /rand % 2/ {
                      @chosen = count(); @lost = sum(arg0); override(0); }
                  uretprobe:PROGRAM:plain { @sum = sum(retval); }"""
        calls = 200_000
        outcome = self.calm_script(text, results(), "plain", calls, **UNSAFE)
        self.assertEqual(outcome.maps["@chosen"] + outcome.said("runs"), calls)
        self.assertEqual(outcome.maps["@sum"], outcome.said("sum"))
        self.assertEqual(outcome.maps["@lost"] + outcome.said("sum"), sum(range(calls)))

    @for_each([GCC, STATIC, MUSL, MUSL.plus("-static")])
    def test_with_errno(self, toolchain):
        text = "uprobe:PROGRAM:plain /arg0 % 2/ { set_errno(28); override(-1); }"
        outcome = self.calm_script(text, results(toolchain), "plain", **UNSAFE)
        self.assert_results(outcome, every_other(-1, 28))


class DelayAndSignal(Scripted):
    def test_signals_do_not_cut_a_delay_short(self):
        text = """uprobe:PROGRAM:plain { @calls = count(); delay(3ms); delay(2ms); }
                  uprobe:PROGRAM:in_handler { delay(1us); }"""
        outcome = self.calm_script(text, results(), "plain", 10, **UNSAFE)
        self.assertEqual((outcome.maps, outcome.said("runs")), ({"@calls": 10}, 10))
        self.assertGreater(outcome.said("ticks"), 0)
        self.assertGreaterEqual(outcome.said("quickest"), 4_990_000)

    def test_each_signal_comes_once_though_a_timer_interrupts(self):
        text = 'uprobe:PROGRAM:plain { signal("USR1"); if (arg0 % 2) { signal(12); } }'
        outcome = self.calm_script(text, results(), "plain", 3000, **UNSAFE)
        self.assertEqual((outcome.said("usr1"), outcome.said("usr2")), (3000, 1500))

    def test_a_signal_comes_though_the_program_may_not_send_one(self):
        text = 'uprobe:PROGRAM:work /arg0 == 5/ { signal("TERM"); }'
        command = [build("lifecycle/confined.c"), "only_write_and_exit", 10]
        self.assertEqual(self.script(text, *command, status=143, **UNSAFE).result.stdout, "")

    def test_a_number_that_no_signal_has_is_counted(self):
        outcome = self.script(
            "uprobe:PROGRAM:plain { signal(arg0 + 65); }", results(), "plain", **UNSAFE
        )
        self.assertEqual(outcome.troubles("no signal has that number"), 10)
