"""Real servers under load, with a clause at every function of theirs and at every return."""

import socket

from attach.subject import changed_files
from harness import timeout, wait_until
from harness.servers import start_nginx, start_postgres
from running import Scripted

REQUESTS = 500


def everywhere(pattern):
    """@entries and @returns, by function. `func` at a return is the function that returns."""
    return f"""uprobe:{pattern} {{ @entries[func] = count(); @depth[tid]++; }}
               uretprobe:{pattern} {{ @returns[func] = count(); @times = hist(duration);
                                      if (@depth[tid]) {{ @depth[tid]--; }} }}"""


@timeout(200)
class Servers(Scripted):
    def assert_calls(self, outcome, function, count):
        found = [outcome.maps[name].get(function) for name in ("@entries", "@returns")]
        self.assertEqual(found, [count, count], outcome.result)
        self.assertEqual(outcome.lost_hits(), 0)

    def test_redis(self):
        server = self.start("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "")
        wait_until((self.folder / "socket").exists, "redis listens")
        with self.attached(everywhere(f"/proc/{server.pid}/exe:*"), "-p", server.pid) as run:
            self.execute("redis-benchmark", "-s", "socket", "-t", "set", "-n", REQUESTS, "-q")
        self.assert_calls(run.outcome, "setCommand", REQUESTS)
        statistics = self.execute("redis-cli", "-s", "socket", "info", "commandstats").stdout
        self.assertRegex(statistics, f"cmdstat_set:calls={REQUESTS},.*,failed_calls=0")
        self.assertEqual(changed_files(server.pid), set())

    def test_nginx(self):
        server = start_nginx(self)
        pid = server.process.pid
        with self.attached(everywhere(f"/proc/{pid}/exe:ngx_*"), "-p", pid, "--descendants") as run:
            for _ in range(REQUESTS):
                with socket.create_connection(server.address) as client:
                    client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                    with client.makefile("rb") as answer:
                        self.assertIn(b"200 OK", answer.read())
        self.assert_calls(run.outcome, "ngx_http_create_request", REQUESTS)
        self.assertEqual(changed_files(pid), set())

    def test_postgres_with_queries_that_fail(self):
        server = start_postgres(self)
        pid = server.process.pid
        queries = "select random() / 0; select 7;\n" * 20
        with self.attached(everywhere(f"/proc/{pid}/exe:P*"), "-p", pid, "--descendants") as run:
            answers = self.execute("psql", "--no-psqlrc", "-qAt", stdin=queries, env=server.env)
        self.assertEqual(answers.stdout, "7\n" * 20)
        maps = run.outcome.maps
        self.assertEqual((maps["@entries"]["PortalRun"], maps["@returns"]["PortalRun"]), (40, 20))
        self.assertEqual(changed_files(pid), set())
