"""Every command that writes, on a small file system of its own that has no room left."""

from harness import USER_NAMESPACES, Scenario, for_each
from harness.output import parse_lines
from shop import shop

UNSHARE = ["unshare", "--map-root-user", "--mount"]
FILL = "cat /dev/zero >disk/filler 2>/dev/null"
NO_SPACE = "No space left on device"


class FullDisk(Scenario):
    def on_disk(self, script, **options):
        """Runs a script that has a file system of 64 KiB at ./disk, and the program in $shop."""
        USER_NAMESPACES.require()
        self.execute("mkdir", "disk")
        script = f"mount -t tmpfs -o size=64k none disk || exit\n{script}"
        return self.execute(*UNSHARE, "sh", "-c", script, env={"shop": str(shop())}, **options)

    def test_a_recording_reads_up_to_where_it_filled_and_the_program_goes_on(self):
        result = self.on_disk(
            """sonde record -o disk/a -P 'price%call item' $shop
            echo status $?; cp disk/a sonde.data""",
            stdin="order 3000000\n",
        )
        self.assertIn(f"cannot write disk/a: {NO_SPACE}", result.stderr)
        self.assertCountEqual(result.stdout.splitlines(), ["done order", "status 125"])
        *events, summary = parse_lines(self.sonde("trace", "--json").stdout)
        self.assertFalse(summary["complete"])
        items = [event["fields"]["item"] for event in events if event["kind"] == "enter"]
        self.assertTrue(0 < len(items) < 3000000)
        self.assertEqual(items, list(range(len(items))))

    @for_each(
        {
            "record": ("record -P price -o disk/out $shop", 125),
            "view": ("view -o disk/out", 1),
            "export": ("export --format pprof -o disk/out", 1),
        }
    )
    def test_a_file_that_was_there_is_kept(self, case):
        command, status = case
        self.record("-P", "price", shop(), "order 3")
        script = f"""echo earlier >disk/out; {FILL}; sonde {command}
            echo $? $(ls -A disk) $(cat disk/out)"""
        result = self.on_disk(script, stdin="order 1\n")
        self.assertEqual(result.stdout, f"{status} filler out earlier\n")
        self.assertIn(f"cannot write disk/out: {NO_SPACE}", result.stderr)

    def test_named_probes_are_kept(self):
        result = self.on_disk(
            f"""export HOME=$PWD/disk; sonde probe -x $shop -P price >/dev/null 2>&1; {FILL}
            sonde probe -x $shop -P order >/dev/null; echo $?; sonde probe -l"""
        )
        self.assertRegex(result.stdout, r"\A1\n.*!price\n\Z")
        self.assertIn(NO_SPACE, result.stderr)

    def test_whatever_prints_fails_with_one_message(self):
        self.record("-P", "price", shop(), "order 3")
        live = ["stat", "stat -r 2", "stat -I 1", "trace"]
        commands = {f"{words} -P price -o disk/out $shop 'order 9'": 125 for words in live}
        commands |= {f"{words} -o disk/out": 1 for words in ("report", "trace")}
        commands["diff sonde.data sonde.data -o disk/out"] = 1
        commands["top -P price $shop </dev/null >disk/out"] = 125
        others = ["list", "doctor", "help", "--version", "probe -x $shop -F", "view -o -"]
        commands |= {f"{words} >disk/out": 1 for words in [*others, "export --format chrome"]}
        lines = [
            f"(sonde {command}) >/dev/null 2>{number}.errors; echo $?"
            for number, command in enumerate(commands)
        ]
        statuses = self.on_disk("\n".join([FILL, *lines])).stdout.split()
        self.assertEqual(dict(zip(commands, map(int, statuses))), commands)
        for number, command in enumerate(commands):
            errors = (self.folder / f"{number}.errors").read_text()
            self.assertEqual((errors.count("sonde: "), errors.count(NO_SPACE)), (1, 1), errors)
            self.assertEqual("disk/out" in errors, "-o disk/out" in command, errors)
