"""Whatever interrupts a hit, all its effects happen once, and nobody waits for the dead."""

from harness import build, for_each, scaled, timeout
from running import Scripted

# Each adds 1 to both @a and @b. Between them they use every place where a map can live.
CLAUSES = {
    "added": "@a = count(); @b[arg0 % 7] = sum(1);",
    "by_tid": "@a[tid] = @a[tid] + 1; @b[tid] = @b[tid] + 1;",
    "shared": "@a = @a + 1; @b[arg0 % 7] = @b[arg0 % 7] + 1;",
    "printed": '@a = count(); @b = @b + 1; if (@b % 64 == 0) { printf("%d", @b); }',
}
WAYS = {
    "timer": scaled(300, 20_000),
    "longjmp": scaled(200, 20_000),
    "cancel": scaled(20, 2000),
    "kill": scaled(15, 2000),
    "stop": scaled(20, 2000),
    "fork": scaled(5, 200),
    "crowd": scaled(200, 20_000),
    "brief": scaled(1000, 20_000),
    "four": scaled(100_000, 10_000_000),
}


def updates():
    return build("scripts/updates.c")


class Interrupted(Scripted):
    def assert_calls(self, outcome, hits):
        self.assertGreaterEqual(hits, outcome.said("ended"))
        self.assertLessEqual(hits, outcome.said("begun"))

    @timeout(scaled(120, 1800))
    @for_each({f"{way}-{kind}": (way, kind) for way in WAYS for kind in CLAUSES})
    def test_every_effect_happens_once(self, case):
        way, kind = case
        text = f"uprobe:PROGRAM:work {{ {CLAUSES[kind]} }}"
        outcome = self.calm_script(text, updates(), way, WAYS[way])
        hits = outcome.total("@a")
        self.assert_calls(outcome, hits)
        self.assertEqual(outcome.total("@b"), hits)
        if kind == "printed":
            self.assertEqual(list(map(int, outcome.printed)), list(range(64, hits + 1, 64)))

    @timeout(200)
    @for_each(list(CLAUSES))
    def test_a_timer_that_is_faster_than_a_stop(self, kind):
        text = f"uprobe:PROGRAM:work, uprobe:PROGRAM:count_tick {{ {CLAUSES[kind]} }}"
        outcome = self.calm_script(text, build("lifecycle/fast_timer.c"), "itimer", 25, 5000, 0)
        hits = 5000 + outcome.said("ticks")
        self.assertEqual((outcome.total("@a"), outcome.total("@b")), (hits, hits))

    @timeout(scaled(120, 1800))
    @for_each(["added", "by_tid", "shared"])
    def test_printing_and_clearing_at_intervals_loses_nothing(self, kind):
        text = f"""uprobe:PROGRAM:work {{ {CLAUSES[kind]} }}
                   interval:ms:1 {{ print(@a); clear(@a); print(@b); zero(@b); }}"""
        outcome = self.calm_script(text, updates(), "four", scaled(1_000_000, 20_000_000))
        calls = outcome.said("ended")
        self.assertEqual((outcome.total("@a"), outcome.total("@b")), (calls, calls))

    @for_each(["added", "by_tid", "shared"])
    def test_printing_and_clearing_in_a_probe_loses_nothing(self, kind):
        text = f"""uprobe:PROGRAM:work {{
                       {CLAUSES[kind]} if (arg0 % 5000 == 0) {{ print(@a); clear(@a); }} }}"""
        outcome = self.script(text, updates(), "four", 50_000)
        self.assertEqual(outcome.total("@a"), outcome.said("ended"))

    def test_an_interval_gets_a_lock_that_is_hardly_ever_free(self):
        text = """uprobe:PROGRAM:work { @a = @a + 1; $i = 0; while ($i < 20000) { $i++; } }
                  interval:ms:5 { print(@a); clear(@a); }"""
        outcome = self.calm_script(text, updates(), "four", 150)
        self.assertEqual(outcome.total("@a"), outcome.said("ended"))

    def test_no_hit_comes_after_the_one_that_calls_exit(self):
        text = "uprobe:PROGRAM:work { @a = @a + 1; @b = count(); if (@a == 50000) { exit(); } }"
        outcome = self.script(text, updates(), "four", 10_000_000, status=None)
        self.assertEqual(outcome.maps, {"@a": 50_000, "@b": 50_000})

    def test_an_entry_by_tid_starts_afresh_once_it_is_deleted(self):
        text = """uprobe:PROGRAM:work { @a[tid]++; if (@a[tid] == 3) { delete(@a[tid]); @b++; } }
                  uretprobe:PROGRAM:work /retval == 30/ { @a[tid] += 2; }"""
        outcome = self.calm_script(text, updates(), "alone", 30)
        self.assertEqual((outcome.total("@a"), outcome.total("@b")), (2, 10))

    @for_each("fork vfork posix_spawn raw_clone shared_memory_clone exec_from_thread".split())
    def test_each_child_has_entries_of_its_own_after(self, way):
        text = """uprobe:PROGRAM:in_child { @own[tid] = @own[tid] + 1; @added[pid] = count(); }
                  at:"in_child%call" { @steps[retval - value] = count(); }"""
        maps = self.calm_script(text, build("lifecycle/offspring.c"), way).maps
        self.assertEqual(list(maps["@own"].values()), [5] * 3)
        self.assertEqual((maps["@added"], maps["@steps"]), (maps["@own"], {"3": 15}))

    def test_a_thread_that_is_interrupted_while_a_map_is_cleared_for_it_is_told_of(self):
        text = """uprobe:PROGRAM:work { @a = count(); if (arg0 == 0) { print(@a); clear(@a); } }"""
        outcome = self.script(text, updates(), "timer", 300)
        self.assertEqual(outcome.total("@a"), outcome.said("ended"))
        self.assertGreater(outcome.troubles("went on before this was done"), 0)
