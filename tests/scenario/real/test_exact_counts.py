"""On the distribution's own stripped binaries, every count is callgrind's."""

import re

import callgrind
from commands.sqlite import query
from harness import PYTHON, Scenario, timeout

# callgrind sees only .text; and CPython has tables that are keyed by address.
EXCUSED = (
    r"^_init$|^_fini$|^long_compare|(?i:richcompare|dict.*(lookup|empty_slot)|lookdict|hashtable)"
)

QUERY = """
create table t(a integer primary key, b text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 2000)
    insert into t select i, printf('%x', i * 7919 % 1000) from n;
create index by_b on t(b);
select count(*), max(b), sum(length(b)) from t where b like '%a%' group by a % 3 order by 1;
select json_group_array(a) from t where a < 5;
"""

SCRIPT = """
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
def squares(n):
    for i in range(n):
        try:
            yield 1 / (i % 7) + i * i
        except ZeroDivisionError:
            pass
words = {str(i * 7919 % 1000): i for i in range(3000)}
print(fibonacci(16), sum(squares(2000)), sorted(words)[:3], "-".join(words).count("9"), 7 ** 90)
"""


class AgainstCallgrind(Scenario):
    def counts(self, probe, command):
        table = self.stat("--all", "-P", probe, "--", *command)
        return {int(row["address"], 16): row["count"] for row in table.rows}, table

    def counts_of_gdb(self, names, variables, command):
        """Under valgrind, a program has small addresses and fewer signals, and may act on that."""
        if not names:
            return {}
        script = ["set startup-with-shell off", "unset environment"]
        script += [f"set environment {each}" for each in variables]
        for number, name in enumerate(names, 1):
            script += [f"break *'{name}'", f"ignore {number} 100000000"]
        script += ["run", "python print('hits', *(b.hit_count for b in gdb.breakpoints()))"]
        (self.folder / "script").write_text("\n".join(script))
        output = self.execute("gdb", "-nx", "-batch", "-x", "script", "--args", *command).stdout
        return dict(zip(names, map(int, output.split("\nhits ")[1].split())))

    def assert_same_counts(self, pattern, command, at_least, env=None):
        # valgrind adds to the environment, which the program may well walk.
        added = self.execute(*callgrind.COMMAND, "env", "-0", env=env).stdout.split("\0")[:-1]
        traced = ["setarch", "--addr-no-randomize", "env", "-i", *added, *command]
        counted, table = self.counts(f"{pattern}!*", traced)
        timed, timed_table = self.counts(f"{pattern}!*%call", traced)

        # A count that moves with the address space is no one's mistake.
        answers = []
        for lowest in ("0x4000000", "0x5321000"):
            result = self.execute(
                *callgrind.COMMAND, f"--aspace-minaddr={lowest}", *command, env=env
            )
            self.assertEqual(table.result.stdout, result.stdout)
            profile = self.folder / "callgrind.out"
            answers.append(callgrind.entries(profile, table.rows[0]["object"], counted))
        steady = {start: n for start, n in answers[0].items() if n == answers[1][start]}
        self.assertGreater(len(steady), 0.99 * len(counted))
        self.assertGreater(sum(map(bool, steady.values())), at_least)

        names = {int(row["address"], 16): row["symbol"] for row in table.rows}
        skipped = {int(skip["address"], 16) for skip in table.skipped + timed_table.skipped}
        self.assertEqual(timed.keys() | skipped, counted.keys() | skipped)
        self.assertLess(len(skipped), 0.005 * len(counted))
        for ours in (counted, timed):
            disputed = [a for a, n in steady.items() if ours.get(a, n) != n]
            disputed = {names[a]: ours[a] for a in disputed if not re.search(EXCUSED, names[a])}
            self.assertLess(len(disputed), 20, disputed)
            self.assertEqual(disputed, self.counts_of_gdb(disputed, added, command))

    @timeout(300)
    def test_sqlite(self):
        self.assert_same_counts("libsqlite3*", query(QUERY), at_least=500)

    @timeout(300)
    def test_cpython(self):
        (self.folder / "work.py").write_text(SCRIPT)
        command = [PYTHON, "-S", "-P", "work.py"]
        env = {"PYTHONHASHSEED": "0", "PYTHONMALLOC": "malloc"}
        self.assert_same_counts(PYTHON.name, command, at_least=900, env=env)
