"""Programs that are started again and again, whose plans are kept."""

from collections import Counter

from harness import Scenario, build, for_each
from shop import fib_calls, shop


class Again(Scenario):
    def run_in_turn(self, rounds):
        """Two programs by turns, so that neither may be given the plan of the other."""
        script = "".join(f'"$0" "fib {n}" "order {n}"; "$1" 1;' for n in range(rounds))
        return "--", "sh", "-c", script, shop(), build("output/bakery.c", flags=["-pthread"])

    @for_each(["*!*", "*!*%call", "*!*%return"])
    def test_each_run_is_counted(self, probe):
        counts = self.stat("-P", probe, *self.run_in_turn(6)).counts()
        self.assertEqual(
            {name: counts[name] for name in ("fib", "price", "bake", "pthread_join")},
            {"fib": sum(map(fib_calls, range(6))), "price": 15, "bake": 18, "pthread_join": 18},
        )

    def test_a_kept_plan_can_be_added_to(self):
        """An IFUNC is armed once its resolver returns, which is after its library's plan."""
        probes = "-P", "*!*%call", "-P", "libc*!strlen"
        runs = ["--", "sh", "-c", 'for n in 1 2 3 4 5; do "$0" "fib 3"; done', shop()]
        trace = self.trace(*probes, *runs)
        by_process = trace.counts("pid", symbol="strlen")
        counts = [by_process[pid] for pid in trace.counts("pid", symbol="fib")]
        self.assertGreater(counts[0], 0)
        self.assertEqual(counts, [counts[0]] * 5)

    def test_calls_nest_in_a_late_run_as_in_the_first(self):
        calls = self.trace("-P", "*!*%call", *self.run_in_turn(5)).calls(inherited=True)
        paths = Counter(
            tuple(each.symbol for each in call.callers())
            for call in calls
            if call.symbol == "order"
        )
        self.assertEqual(list(paths.values()), [5], paths)
        self.assertEqual(next(iter(paths))[:3], ("serve", "main", "__libc_start_call_main"))

    def test_short_threads_have_their_last_names(self):
        self.record("-P", "work", "--", build("lifecycle/names.c", flags=["-pthread"]))
        self.assertEqual(self.trace().counts("comm"), {f"thread-{n}": 1 for n in range(100)})
