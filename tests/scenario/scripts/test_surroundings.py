"""Scripts in processes that were running already, that are confined, or that outlive sonde."""

import random
import signal
import time
from pathlib import Path

from attach.subject import Attaching, changed_files, footprint
from harness import ROOT_USER, USER_NAMESPACES, build, for_each, needs, scaled, timeout
from running import JSON_IN_FILE, Scripted

# It uses a cache, a pinned entry, a lock, a note of a call and the ring.
COUNT_WORK = """
    at:"work" { @added = count(); @own[tid] = @own[tid] + 1; @shared = @shared + 1; }
    at:"work%call" /value == 1/ { printf("%d", value); }
"""
KEEP_BUSY = """
    at:"spun%call" { @last = value; @times = hist(duration); if (value == 0) { printf("."); } }
    interval:ms:1 { clear(@last); }
"""


class Surroundings(Attaching, Scripted):
    def assert_counts(self, outcome, calls):
        totals = [outcome.total(name) for name in ("@added", "@own", "@shared")]
        self.assertEqual(totals, [calls] * 3, outcome.result)
        self.assertIn("1", outcome.printed)

    def assert_script_counts(self, subject, more="", pid=None, **options):
        with self.attached(COUNT_WORK + more, "-p", pid or subject.pid, **options) as run:
            self.work(subject, 1234)
        self.assert_counts(run.outcome, 1234)
        return run.outcome


class Attached(Surroundings):
    @timeout(scaled(120, 1800))
    def test_again_and_again_without_growth(self):
        subject = self.start_subject("spin", threads=3, wrapper=["nice", "-n", "19"])
        sizes = []
        for _ in range(scaled(10, 500)):
            self.assert_script_counts(subject, KEEP_BUSY)
            self.assertEqual(changed_files(subject.pid), set())
            sizes.append(footprint(subject.pid))
        self.assertLessEqual(max(sizes[3:]), max(sizes[:3]), sizes)
        self.assert_unharmed(subject)

    @for_each(["handler", "fork", "dlopen", "spawn"])
    def test_during(self, activity):
        subject = self.start_subject(activity, threads=2)
        for _ in range(scaled(2, 50)):
            self.assert_script_counts(subject, KEEP_BUSY)
        self.assert_unharmed(subject)

    def test_with_descendants(self):
        server = self.start(build("lifecycle/server.c"))
        server.send("\n")
        server.read_line()
        text = 'at:"work" { @added[pid] = count(); @shared = @shared + 1; }'
        for _ in range(scaled(3, 100)):
            with self.attached(text, "-p", server.pid, "--descendants") as run:
                server.send("\n")
                server.read_line()
            self.assertEqual(list(run.outcome.maps["@added"].values()), [100] * 3)
            self.assertEqual(run.outcome.maps["@shared"], 300)
        server.finish()

    @timeout(scaled(200, 3600))
    @for_each(["spin", "handler", "fork"])
    def test_sonde_is_killed_at_any_moment_during(self, activity):
        chance = random.Random(activity)
        subject = self.start_subject(activity, threads=2, wrapper=["nice", "-n", "19"])
        arguments = ["run", *JSON_IN_FILE, "-e", COUNT_WORK + KEEP_BUSY, "-p", subject.pid]
        started = time.monotonic()
        self.sonde(*arguments, "--duration", 0.02)
        lifetime = time.monotonic() - started
        for _ in range(scaled(6, 300)):
            run = self.start_sonde(*arguments, "--duration", 0.02)
            time.sleep(chance.uniform(0, lifetime))
            run.signal(signal.SIGKILL)
            self.assertIn(run.popen.wait(), (0, -signal.SIGKILL), run.stderr)
            run.close()
            self.work(subject, 100_000)
        self.assert_script_counts(subject)
        self.assertNotIn(
            "memfd", self.execute("ls", "-l", f"/proc/{subject.pid}/fd", status=None).stdout
        )
        self.assert_unharmed(subject)

    def test_while_sonde_is_stopped_each_hit_is_counted_or_told_to_be_lost(self):
        subject = self.start_subject()
        text = 'at:"work" { @m[value] = count(); } END { @keys = len(@m); clear(@m); }'
        with self.attached(text, "-p", subject.pid) as run:
            run.process.signal(signal.SIGSTOP)
            self.work(subject, 100_000)
            run.process.signal(signal.SIGCONT)
        self.assertGreater(run.outcome.lost_hits(), 0)
        self.assertEqual(run.outcome.maps["@keys"] + run.outcome.lost_hits(), 100_000)
        self.assert_unharmed(subject)

    def test_a_delay_ends_with_sonde(self):
        subject = self.start_subject()
        text = 'at:"work" { printf("held\\n"); delay(3600s); }'
        for number in (signal.SIGINT, signal.SIGKILL):
            run = self.start_sonde("run", "--unsafe", "-e", text, "-p", subject.pid)
            self.assertIn("Attaching", run.read_line())
            subject.send("1\n")
            self.assertEqual(run.read_line(), "held")
            run.signal(number)
            self.assertEqual(subject.read_line(), "done")
            run.finish(status=None)
        subject.finish()

    def test_to_a_sonde_that_runs_a_script(self):
        """Its own file of maps is not taken for one that a killed run has left."""
        subject = self.start_subject()
        text = 'at:"main" { @shared = @shared + 1; }'
        first = self.start_sonde("run", "-e", text, "-p", subject.pid)
        self.assertIn("Attaching", first.read_line())
        for _ in range(2):
            with self.attached(text, "-p", first.pid):
                pass
        self.assertIn("sonde maps", self.execute("ls", "-l", f"/proc/{first.pid}/fd").stdout)
        subject.finish()
        first.finish()

    @needs(ROOT_USER)
    def test_as_root_to_another_users_process(self):
        subject = self.start_subject("nanosleep", threads=1)
        self.assert_script_counts(subject, privileged=True)
        self.assert_unharmed(subject)

    @needs(USER_NAMESPACES)
    def test_in_other_mount_and_pid_namespaces(self):
        unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
        subject = self.start_subject("nanosleep", threads=1, wrapper=unshare)
        pid = int(Path(f"/proc/{subject.pid}/task/{subject.pid}/children").read_text())
        outcome = self.assert_script_counts(subject, pid=pid)
        self.assertEqual(list(outcome.maps["@own"]), [str(pid)])
        self.assert_unharmed(subject, pid)


class Confined(Surroundings):
    @for_each(
        "closed_files undumpable small_address_space no_new_memory_files no_restarts "
        "only_write_and_exit strict_seccomp".split()
    )
    def test_by_itself_with(self, way):
        asks = 'at:"work" { @facts[comm, uid, nsecs > 0, *(int8 *)(value + 4096)] = count(); }'
        outcome = self.script(COUNT_WORK + asks, build("lifecycle/confined.c"), way, 300)
        self.assertEqual(outcome.result.stdout, "done\n")
        self.assert_counts(outcome, 300)
        self.assertEqual((outcome.total("@facts"), outcome.troubles("not be read")), (300, 300))

    @for_each(["--as=400000000", "--fsize=1000000", "--nofile=32"])
    def test_by_a_limit_that_sonde_shares(self, limit):
        command = [build("scripts/updates.c"), "four", 1000]
        outcome = self.calm_script(COUNT_WORK, *command, wrapper=["prlimit", limit])
        self.assert_counts(outcome, 4000)

    def test_by_a_limit_on_files_that_leaves_no_room_for_maps(self):
        command = ["sonde", "run", "-e", COUNT_WORK, "--", build("scripts/updates.c"), "alone", 1]
        self.assertIn(
            "ulimit -f", self.execute("prlimit", "--fsize=4096", *command, status=125).stderr
        )

    def test_by_a_limit_on_addresses_that_only_a_descendant_has(self):
        program = build("scripts/updates.c")
        text = f"uprobe:{program}:work {{ @m[arg0] = 1; }} END {{ @keys = len(@m); clear(@m); }}"
        outcome = self.script(text, "prlimit", "--as=100000000", program, "alone", 300_000)
        self.assertEqual(outcome.maps["@keys"] + outcome.troubles("the map was full"), 300_000)

    @for_each({"now_and_later": [], "twice": ["twice"]})
    def test_with_locked_memory(self, arguments):
        command = [build("lifecycle/locked.c"), *arguments]
        status = self.execute(*command, status=None).status
        text = 'at:"main", at:"work" { @shared = @shared + 1; }'
        outcome = self.calm_script(text, *command, status=status)
        self.assertEqual(outcome.maps, {"@shared": 1 if status or arguments else 21})


class Misbehaving(Scripted):
    @timeout(scaled(120, 1800))
    def test_a_program_that_scribbles_on_the_maps_does_not_take_sonde_with_it(self):
        text = """
            at:"work%call" { @texts[str(text), ustack(3)] = hist(depth); @last[depth] = str(text);
                             @own[tid] = depth; @sum[depth] = sum(@own[tid]);
                             printf("%s", @last[1]); }
            interval:ms:2 { print(@last); print(@texts);
                            for ($each : @last) { @copy[$each.0] = $each.1; } }
            END { printf("end"); }"""
        for seed in range(scaled(2, 200)):
            command = ["--", build("lifecycle/scribble.c"), seed]
            run = self.start_sonde("run", *JSON_IN_FILE, "-e", text, *command)
            result = run.finish(status=None)
            self.assertGreaterEqual(run.popen.returncode, 0, f"sonde died:\n{result}")
            self.assertEqual(self.outcome_of(result).printed[-1], "end")

    def test_comm_is_right_straight_after_a_thread_is_renamed(self):
        text = "uprobe:PROGRAM:work { @[comm == str(arg0)] = count(); }"
        self.assertEqual(
            self.calm_script(text, build("scripts/renames.c")).maps, {"@": {"1": 30_000}}
        )
