"""A server under load: exact counts, and no failed request."""

from harness import for_each, timeout, wait_until
from subject import Attaching, changed_files

REQUESTS = 20_000


class Redis(Attaching):
    def client(self, *arguments, program="redis-cli"):
        return self.execute(program, "-s", "socket", *arguments).stdout

    @timeout(200)
    @for_each({"one-function": "setCommand%call", "everything": "*!*%call"})
    def test_under_its_benchmark(self, probe):
        server = self.start("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "")
        wait_until((self.folder / "socket").exists, "redis listens")
        reads = self.start("redis-benchmark", "-s", "socket", "-t", "get", "-c", 4, "-l", "-q")
        with self.counting("-P", probe, "-p", server.pid) as outcome:
            self.client("-t", "set", "-n", REQUESTS, "-q", program="redis-benchmark")
        self.assertIsNone(reads.popen.poll())
        self.assertEqual(outcome.table.counts()["setCommand"], REQUESTS)
        statistics = self.client("info", "commandstats")
        self.assertRegex(statistics, f"cmdstat_set:calls={REQUESTS},.*,failed_calls=0")
        self.assertNotIn("errorstat", self.client("info", "errorstats"))
        self.assertEqual(changed_files(server.pid), set())
        self.client("shutdown")
        server.finish()
