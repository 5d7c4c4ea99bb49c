"""Large real programs do the same with every function of every object traced."""

import glob
import shutil
import subprocess
from pathlib import Path

from harness import PROGRAMS, ROOT, Scenario, for_each, timeout, wait_until

EVERYTHING = ["-P", "*!*%call"]

NODE_WORKERS = """
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
if (isMainThread) {
  const start = (n) => new Worker(__filename, { workerData: n });
  const ask = (n) => new Promise((done) => start(n).on("message", done));
  Promise.all([27, 28, 29, 30].map(ask)).then(console.log);
} else {
  const garbage = Array.from({ length: 200000 }, (_, i) => ({ text: `${i}`.replace(/1+/g, "x") }));
  const digest = require("crypto").createHash("sha256").update(JSON.stringify(garbage));
  parentPort.postMessage([fibonacci(workerData), digest.digest("hex")]);
}
"""

JAVA = """
import java.util.stream.IntStream;
public class Main {
    static int length(String text) { return text.length(); }
    static int work(int i) {
        try {
            return length(i % 1000 == 999 ? null : Integer.toString(i)) / (i % 5000);
        } catch (NullPointerException | ArithmeticException expected) {
            return -1;
        }
    }
    public static void main(String[] arguments) {
        System.out.println(IntStream.range(0, 3000000).parallel().map(Main::work).sum());
        System.gc();
    }
}
"""

C_SHARP = """
using System;
using System.Threading.Tasks;
class Program {
    static int Work(int i) {
        try { return (i % 1000 == 999 ? null : i.ToString()).Length / (i % 5000); }
        catch (SystemException) { return -1; }
    }
    static void Main() {
        var sums = new long[4];
        Parallel.For(0, 4, n => { for (int i = 0; i < 200000; i++) sums[n] += Work(i); });
        GC.Collect();
        Console.WriteLine(string.Join(" ", sums));
    }
}
"""

LUA = """
local numbers = coroutine.wrap(function()
  for i = 1, 2e5 do coroutine.yield(i * 7919 % 1000) end
end)
local words, failures = {}, 0
for number in numbers do
  words[#words + 1] = string.format("%x", number)
  if not pcall(assert, number % 7 > 0) then failures = failures + 1 end
end
table.sort(words)
print(failures, #table.concat(words), require("ffi").sizeof("long"))
"""

RUBY = """
squares = Enumerator.new { |out| 20000.times { |i| out << i * i } }
threads = 3.times.map do |n|
  Thread.new { (1..50000).sum { |i| Integer("#{i}x"[0..-1 - i % 2]) rescue n } }
end
puts 10000.times.sum { squares.next }, threads.map(&:value).inspect
GC.start
"""

PAGE = """<p id="sum"></p><script>
sum.textContent = Array.from({ length: 1e5 }, (_, i) => i * i % 7).reduce((a, b) => a + b);
</script>"""

MAKEFILE = """
objects := $(patsubst %.c,%.o,$(wildcard *.c))
all: $(objects)
\t@cat $^ | cksum
%.o: %.c
\t@gcc -O2 -D_GNU_SOURCE -c -o $@ $<
"""


@timeout(1800)
class RealPrograms(Scenario):
    def copy(self, *patterns):
        for pattern in patterns:
            for path in PROGRAMS.glob(pattern):
                shutil.copy(path, self.folder)

    def assert_same(self, *command, **options):
        plain = self.execute(*command, **options)
        self.assertTrue(plain.raw_stdout)
        counted = self.stat("-P", "*!*", "--", *command, **options)
        recorded = self.record(*EVERYTHING, "--", *command, **options)
        for result, table in ((counted.result, counted), (recorded, self.report())):
            self.assertEqual(result.raw_stdout, plain.raw_stdout)
            self.assertEqual(table.summary["lost"], 0)
            self.assertTrue(table.summary["complete"])
            self.assertGreater(table.summary["events"], 10_000)

    @for_each(["g++", "clang++"])
    def test_compiler(self, compiler):
        self.copy("check.h", "control/exceptions.cc")
        self.assert_same(compiler, "-O2", "-g", "-S", "-o-", "exceptions.cc")

    def test_rustc(self):
        self.copy("control/panics.rs")
        root = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
        # rustup keeps its toolchains in a home folder, which only its owner may be able to read.
        if self.execute("test", "-x", f"{root}/bin/rustc", status=None).status:
            root = shutil.copytree(
                root, self.folder / "rust", ignore=shutil.ignore_patterns("share")
            )
        script = f"{root}/bin/rustc --edition=2021 -O --emit=asm panics.rs && cat panics.s"
        self.assert_same("sh", "-c", script)

    def test_node_with_workers(self):
        (self.folder / "workers.js").write_text(NODE_WORKERS)
        self.assert_same(shutil.which("node"), "workers.js")

    def test_jvm(self):
        (self.folder / "Main.java").write_text(JAVA)
        self.assert_same(Path(shutil.which("java")).resolve(), "Main.java")

    def test_pandoc(self):
        shutil.copy(ROOT / "docs/probes.md", self.folder)
        self.assert_same("pandoc", "--to=latex", "probes.md")

    def test_mono(self):
        (self.folder / "Program.cs").write_text(C_SHARP)
        self.execute("mcs", "Program.cs")
        self.assert_same("mono", "Program.exe")

    def test_luajit(self):
        self.assert_same("luajit", "-e", LUA)

    def test_ruby(self):
        self.assert_same("ruby", "-e", RUBY)

    def test_chromium_on_a_local_file(self):
        (self.folder / "page.html").write_text(PAGE)
        flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
        command = ["chromium", *flags.split(), "--host-resolver-rules=MAP * ~NOTFOUND", "page.html"]
        self.assert_same(*command)
        heap = self.stat("-e", "heap", "--", *command)
        self.assertEqual(heap.of_type("heap_error"), [])

    def test_parallel_make(self):
        self.copy("check.h", "lifecycle/t*.c", "control/[ln]*.c")
        (self.folder / "Makefile").write_text(MAKEFILE)
        self.assert_same("make", "-j2", "-B")

    def test_go_toolchain(self):
        self.copy("control/goroutines.go")
        script = "rm -rf .cache goroutines; go build goroutines.go; cksum goroutines"
        self.assert_same("sh", "-ec", f"{script}; ./goroutines 4 2000 1000")

    def test_redis_under_its_benchmark(self):
        command = ["redis-server", "--port", 0, "--unixsocket", "socket", "--io-threads", 2]
        server = self.start_sonde("record", *EVERYTHING, "--", *command)
        wait_until((self.folder / "socket").exists, "redis listens")
        self.execute("redis-benchmark", "-s", "socket", "-n", 5000, "-q")
        for request in (["bgsave"], ["eval", "return redis.call('dbsize')", 0]):
            self.execute("redis-cli", "-e", "-s", "socket", *request)
        calls = self.execute("redis-cli", "-s", "socket", "info", "commandstats").stdout
        self.execute("redis-cli", "-s", "socket", "shutdown", "nosave")
        server.finish()
        counts = self.report().counts()
        for name in ("set", "get", "incr", "lpush", "hset"):
            self.assertIn(f"cmdstat_{name}:calls={counts[f'{name}Command']},", calls)

    def test_postgresql_under_pgbench(self):
        tools = Path(max(glob.glob("/usr/lib/postgresql/*/bin/postgres"))).parent
        env = {"PGHOST": str(self.folder), "PGDATA": "data", "PGDATABASE": "postgres"}
        self.execute(tools / "initdb", "--no-sync", "-U", "tester", env=env)
        env["PGUSER"] = "tester"
        command = [tools / "postgres", "-F", "-h", "", "-k", self.folder]
        server = self.start_sonde("record", *EVERYTHING, "--", *command, env=env)
        wait_until(lambda: "ready to accept" in server.stderr, "PostgreSQL is ready", 300)
        self.execute(tools / "pgbench", "-i", env=env)
        result = self.execute(tools / "pgbench", "-c", 4, "-t", 500, env=env)
        self.assertIn("processed: 2000/2000", result.stdout)
        self.execute(tools / "pg_ctl", "stop", env=env)
        server.finish()
        self.assertEqual(self.report().counts()["EndTransactionBlock"], 2000 + 1)
