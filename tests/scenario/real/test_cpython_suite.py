"""CPython's own regression tests pass with every function of every object traced."""

from harness import PYTHON, Scenario, for_each, timeout

SUITES = """test_json test_re test_exceptions test_generators test_thread test_fork1 test_ctypes
    test_struct test_select""".split()


class CPythonSuite(Scenario):
    @timeout(600)
    @for_each(SUITES)
    def test_passes(self, suite):
        table = self.stat("-P", "*!*%call", "--", PYTHON, "-m", "test", suite)
        self.assertRegex(table.result.stdout, "[Rr]esult: SUCCESS")
        self.assertEqual(table.summary["lost"], 0)
        self.assertGreater(table.counts()["_PyEval_EvalFrameDefault"], 1000)
