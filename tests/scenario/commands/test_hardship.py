"""sonde gives its results, or the true reason for none, whatever its command does to it."""

from harness import Scenario, build, for_each, sonde_path


class Hardship(Scenario):
    @for_each(["USR1", "USR2", "QUIT", "ALRM", "ABRT", "SEGV", "PROF", "40"])
    def test_the_command_signals_its_own_group(self, name):
        script = f'trap "" {name}; kill -{name} 0; sleep 0.4; kill -{name} 0; exit 7'
        table = self.stat("-P", "libc!kill", "sh", "-c", script, status=7, start_new_session=True)
        self.assertEqual(table.counts(), {"kill": 2})

    def test_another_command_of_the_script_signals_sonde(self):
        script = f"""mkfifo started
            {sonde_path()} stat -P libc!kill -- sh -c 'echo >started; exec sleep 99 >&- 2>&-' &
            read <started; (kill -ALRM $!; sleep 1); wait $!"""
        self.execute("bash", "-c", script, start_new_session=True)

    @for_each({"probes": ["-P", "price"], "samples": [], "heap": ["-e", "heap"]})
    def test_a_small_stack(self, sources):
        limited = ["prlimit", "--stack=131072", sonde_path()]
        self.execute(*limited, "record", "-g", *sources, "--", build("commands/shop.c"), "fib 30")
        self.execute(*limited, "report")

    @for_each([str(megabytes) for megabytes in (30, 50, 54, 58, 61, 80, 120)])
    def test_little_address_space(self, megabytes):
        result = self.execute(
            *("prlimit", f"--as={megabytes}000000", sonde_path(), "stat", "-e", "heap", "--"),
            *(build("commands/shop.c"), "order 5"),
            status=None,
        )
        self.assertIn(result.status, (0, 125))
        self.assertRegex(result.stderr, "memory" if result.status else "Heap: [1-9]")
