"""sonde dies by SIGKILL. The process carries on, and the next attach clears up."""

import random
import re
import shutil
import signal
import time
from pathlib import Path

from harness import GCC, PYTHON, build, for_each, scaled, timeout
from subject import EVERYTHING, Attaching, changed_files, footprint

# 200 kills for each activity, at full length.
SOURCES = [
    (["-P", "*%call"], scaled(4, 70)),
    (["-P", EVERYTHING], scaled(4, 80)),
    (["-e", "heap", "-g", "-P", "work"], scaled(2, 50)),
]


class Killed(Attaching):
    """At a seeded moment: attaching, arming, recording or detaching."""

    def kill_at_random(self, chance, arguments, lifetime):
        run = self.start_sonde(*arguments)
        time.sleep(chance.uniform(0, lifetime))
        run.signal(signal.SIGKILL)
        self.assertIn(run.popen.wait(), (0, -signal.SIGKILL), run.stderr)
        return run

    @timeout(scaled(200, 3600))
    @for_each(["spin", "event_loop", "malloc", "handler", "fork", "vdso"])
    def test_the_process_carries_on_and_the_next_run_restores_it(self, activity):
        chance = random.Random(activity)
        subject = self.start_subject(activity, threads=2, wrapper=["nice", "-n", "19"])
        for sources, kills in SOURCES:
            arguments = ["record", *sources, "-p", subject.pid, "--duration", 0.01]
            started = time.monotonic()
            self.sonde(*arguments)
            lifetime = time.monotonic() - started
            for _ in range(kills):
                self.kill_at_random(chance, arguments, lifetime).close()
                self.work(subject, 100_000)
                self.churn(subject, 100)
                if chance.random() < 0.3:
                    self.assert_counts_work(subject, "work")
                    self.assertEqual(changed_files(subject.pid), set())
        self.assert_counts_work(subject, "work%call")
        self.assertNotIn(
            "memfd", self.execute("ls", "-l", f"/proc/{subject.pid}/fd", status=None).stdout
        )
        self.assert_unharmed(subject)

    @for_each(["spin", "dlopen", "fork"])
    def test_a_program_that_it_started_carries_on(self, activity):
        command = [build("attach/subject.c"), activity, 2]
        run = self.start_sonde("record", "-P", EVERYTHING, "--", *command)
        self.assertEqual(run.read_line(), "ready")
        run.signal(signal.SIGKILL)
        run.popen.wait()
        self.work(run, 5_000_000)
        self.assertEqual(run.finish(status=None).stderr, "")

    @timeout(scaled(120, 1800))
    def test_every_program_of_a_crowd_hears_of_it(self):
        """At full length, more than the kernel tells on behalf of one thread."""
        script = """if True:
            import subprocess, sys
            first = subprocess.Popen(sys.argv[2:], stdout=subprocess.PIPE)
            first.stdout.readline()
            crowd = [subprocess.Popen(["sleep", "inf"]) for _ in range(int(sys.argv[1]))]
            print("ready", flush=True)
            print(first.stdout.readline().decode(), end="", flush=True)
            for process in crowd:
                process.kill()
        """
        command = [PYTHON, "-c", script, scaled(3, 2060), build("attach/subject.c"), "spin", 0]
        run = self.start_sonde("record", "-P", "subject!work", "--", *command)
        self.assertEqual(run.read_line(1500), "ready")
        run.signal(signal.SIGKILL)
        run.popen.wait()
        self.work(run, 5_000_000)


class Leftovers(Attaching):
    def kill_when_armed(self, *arguments):
        run = self.attach("record", *arguments)
        run.signal(signal.SIGKILL)
        run.popen.wait()

    def start_with_library(self):
        flags = ["-shared", "-DNAME=twice", "-DFACTOR=2"]
        library = Path(shutil.copy(build("lifecycle/plugin.c", GCC, flags), self.folder / "lib.so"))
        return self.start_subject(env={"LD_PRELOAD": str(library)}), library

    @for_each(["churn", "gettimeofday%call"])
    def test_jumps_in_the_vdso_are_removed_by_a_run_with(self, probe):
        subject = self.start_subject("vdso", threads=1)
        self.kill_when_armed("-P", "gettimeofday", "-p", subject.pid)
        self.assertIn("[vdso]", changed_files(subject.pid))
        self.assertEqual(self.assert_counts_work(subject, "work", probe).skipped, [])
        self.assert_unharmed(subject)

    def test_jumps_in_a_library_that_has_been_deleted_are_not_orphaned(self):
        subject, library = self.start_with_library()
        self.kill_when_armed("-P", "lib.so!twice", "-p", subject.pid)
        library.unlink()
        before = footprint(subject.pid)
        result = self.sonde("stat", "-P", "work", "-p", subject.pid, "--duration", 0.01, status=1)
        self.assertRegex(result.stderr, "(?s)killed.*lib.so.*sudo")
        self.assertEqual(footprint(subject.pid), before)
        subject.finish(stdin="10\n")

    def test_a_deleted_library_is_no_obstacle_after_a_run_that_ended_well(self):
        subject, library = self.start_with_library()
        self.attach("record", "-P", "lib.so!twice", "-p", subject.pid).finish()
        library.unlink()
        self.assert_counts_work(subject, "work")
        self.assert_unharmed(subject)

    def test_forged_ones_do_not_hurt_sonde(self):
        """A library that is never called is filled with branches into an arena, which overlap."""
        subject = self.start_subject(env={"LD_PRELOAD": "libz.so.1"})
        for seed in range(scaled(2, 100)):
            self.kill_when_armed("-P", "work", "-P", "libz*!crc32", "-p", subject.pid)
            maps = Path(f"/proc/{subject.pid}/maps").read_text()
            start, end = (int(x, 16) for x in re.search(r"(\w+)-(\w+) r-xp.*libz", maps).groups())
            arenas = [int(x, 16) for x in re.findall(r"(\w+)-\w+ r-xp 0+ 00:00 0 *\n", maps)]
            arena = min(arenas, key=lambda address: abs(address - start))
            chance = random.Random(seed)
            with open(f"/proc/{subject.pid}/mem", "r+b", buffering=0) as memory:
                for _ in range(5000):
                    at = chance.randrange(end - 0x3000, end - 8)
                    opcode = chance.choice([b"\xe9", b"\x0f\x84", b"\x2e\x0f\x85"])
                    distance = (arena + 64 - at).to_bytes(4, "little", signed=True)
                    memory.seek(at)
                    memory.write(chance.choice([opcode + distance, b"\xeb" + chance.randbytes(1)]))
            self.assert_counts_work(subject, "work")

    @timeout(200)
    def test_jumps_in_v8s_copy_of_its_builtins_are_removed(self):
        script = "process.stdin.on('data', () => console.log(JSON.stringify('done').slice(1, -1)))"
        node = self.start("node", "-e", script)
        self.work(node, 1)
        self.kill_when_armed("-P", "*node*!Builtins_JsonStringify", "-p", node.pid)
        with self.counting(
            "-P", "*node*!Builtins_Json*", "-P", "*node*!uv_run", "-p", node.pid
        ) as run:
            self.work(node, 1)
        self.assertEqual(run.table.skipped, [])
        self.assert_unharmed(node)
