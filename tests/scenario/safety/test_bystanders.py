"""While sonde arms one process, the others go on."""

import re
import shutil

from harness import Scenario, build, for_each, timeout


class Bystanders(Scenario):
    @timeout(200)
    @for_each(["exec", "dlopen"])
    def test_signals_threads_and_forks_are_served_during_a_long(self, way):
        libraries = self.execute("ldd", shutil.which("clang")).stdout
        library = re.search(r"libLLVM\S* => (\S+)", libraries)[1]
        what = ["clang", "--version"] if way == "exec" else [library]
        program = build("lifecycle/bystander.c", flags=["-pthread"])
        table = self.stat("-P", "libLLVM*!*%call", "-P", "step", "--", program, way, *what)
        rounds, within_one_stop = map(int, table.result.stdout.split()[:2])
        self.assertEqual(table.counts()["step"], 3 * rounds)
        self.assertGreater(table.summary["armed"], 10_000)
        # Were stops served one at a time, the child's turn would come within six rounds.
        self.assertGreaterEqual(within_one_stop, 12)
