"""Spans in PostgreSQL and nginx, held to what the servers themselves say that they did."""

import random
import re
import socket
from collections import Counter

from harness import timeout
from harness.servers import NGINX_WORKERS, start_nginx, start_postgres
from subject import Attaching

QUERY = "query=sdt_postgresql:query__start q=$arg1:string .. sdt_postgresql:query__done"
CONNECTION = "connection=accept4%return key=$retval .. close key=$arg1"
CLIENTS, TRANSACTIONS, QUERIES_PER_TRANSACTION = 4, 1000, 7
CONNECTIONS, ROUNDS = 60, 3


def counts_by(table, field, event):
    totals = Counter()
    for row in table.where(event=event):
        totals[row["key"].get(field)] += row["count"]
    return totals


@timeout(200)
class PostgreSQL(Attaching):
    def setUp(self):
        self.server = start_postgres(self)
        self.target = "-p", self.server.process.pid, "--descendants"
        self.old_log = len(self.server.process.stderr)

    def pgbench(self):
        load = "--no-vacuum", "-c", CLIENTS, "-j", 2, "-t", TRANSACTIONS
        said = self.execute("pgbench", *load, env=self.server.env).stdout
        self.assertIn(f"actually processed: {CLIENTS * TRANSACTIONS}/", said)

    def logged(self):
        log = self.server.process.stderr[self.old_log :]
        return Counter(re.findall(r"(?m)^LOG:  statement: (.*)$", log))

    def test_each_query_is_counted_as_often_as_the_log_has_it(self):
        with self.counting("--strict", "--span", QUERY, "--by", "q", *self.target) as outcome:
            self.pgbench()
        counts = counts_by(outcome.table, "q", "query")
        self.assertEqual(counts, self.logged())
        self.assertEqual(counts["BEGIN;"], CLIENTS * TRANSACTIONS)
        summary = outcome.table.summary
        self.assertEqual((summary["unmatched_ends"], summary["unfinished_spans"]), (0, 0))

    def test_shapes_are_the_statements_of_the_script(self):
        with self.counting("--span", QUERY, "--by", "shape(q)", *self.target) as outcome:
            self.pgbench()
        counts = counts_by(outcome.table, "shape(q)", "query")
        # Before it begins, pgbench asks a few questions of its own.
        repeated = [count for count in counts.values() if count > 1]
        self.assertEqual(repeated, [CLIENTS * TRANSACTIONS] * QUERIES_PER_TRANSACTION)
        self.assertIn("SELECT abalance FROM pgbench_accounts WHERE aid = ?;", counts)
        self.assertEqual(counts.total(), self.logged().total())

    def test_a_session_that_was_open_already_and_a_query_that_fails(self):
        session = self.start("psql", "--no-psqlrc", "-qAt", env=self.server.env)
        session.send("select 1;\n")
        self.assertEqual(session.read_line(), "1")
        with self.counting("--span", QUERY, "--by", "q", *self.target) as outcome:
            session.send("select 1/0;\nselect 2;\n")
            self.assertEqual(session.read_line(), "2")
        rows = {row["key"]["q"]: row.get("unfinished", 0) for row in outcome.table.rows}
        self.assertEqual(rows, {"select 1/0;": 1, "select 2;": 0})

    def test_allocations_are_lent_the_query(self):
        options = "-e", "heap", "--span", QUERY, "--within", "query", "--by", "q"
        query = "select length(repeat('x', 5000000))"
        with self.counting("--strict", *options, "--sum", "size", *self.target) as outcome:
            self.execute("psql", "-c", query, env=self.server.env)
        rows = [row for row in outcome.table.where(symbol="malloc") if row["key"] == {"q": query}]
        self.assertGreater(rows[0]["sum"]["size"], 5_000_000)


class Nginx(Attaching):
    def setUp(self):
        self.server = start_nginx(self)
        self.target = "-p", self.server.process.pid, "--descendants"

    def ask(self):
        """How many connections each worker served. They overlap, and descriptors are used again."""
        served = Counter()
        for seed in range(ROUNDS):
            clients = [socket.create_connection(self.server.address) for _ in range(CONNECTIONS)]
            random.Random(seed).shuffle(clients)
            for client in clients:
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                with client, client.makefile("rb") as answer:
                    served[int(answer.read().split()[-1])] += 1
        self.assertEqual(len(served), NGINX_WORKERS)
        return served

    def test_each_worker_has_a_span_for_each_of_its_connections(self):
        with self.counting(
            "--strict", "--span", CONNECTION, "--by", "pid", *self.target
        ) as outcome:
            served = self.ask()
        self.assertEqual(counts_by(outcome.table, "pid", "connection"), served)
        (spans,) = outcome.table.summary["spans"]
        self.assertEqual((spans["unfinished"], spans["reused_keys"]), (0, 0))

    def test_each_answer_is_written_within_the_span_of_its_connection(self):
        run = self.attach("record", "--span", CONNECTION, "-P", "writev key=$arg1", *self.target)
        served = self.ask()
        run.finish()
        table = self.report("--within", "connection", "--by", "pid,key,within.key")
        self.assertEqual(counts_by(table, "pid", "writev"), served)
        for row in table.where(event="writev"):
            self.assertEqual(row["key"]["key"], row["key"]["within.key"])
