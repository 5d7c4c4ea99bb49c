"""The user-space tools of the bpftrace package run as they are installed, without privileges."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

from harness import PYTHON, Scenario, build, wait_until

FOLDERS = "/usr/sbin:/usr/bin:/usr/share/bpftrace/tools"

# A client and a server in one thread, joined by memory. Each call of a method is one of libssl's.
TLS = """
import ssl
up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
serving.load_cert_chain("cert.pem", "key.pem")
server = serving.wrap_bio(up, down, server_side=True)
client = ssl.create_default_context(cafile="cert.pem").wrap_bio(down, up, False, "localhost")
for side in client, server, client, server:
    try:
        side.do_handshake()
        print("returned 1")
    except ssl.SSLWantReadError:
        print("returned -1")
"""


class ToolsOfBpftrace(Scenario):
    def tool(self, name, *command, **options):
        """What the tool prints, line by line, and what the command prints."""
        path = shutil.which(f"{name}.bt", path=FOLDERS)
        self.assertTrue(path, "bpftrace is not installed; `make test` installs it")
        result = self.sonde("run", "-o", "out", path, "--", *command, **options)
        return (self.folder / "out").read_text(), result.stdout

    def test_bashreadline(self):
        typed = ["echo $$", "true 'two words'", "exit"]
        text, printed = self.tool("bashreadline", "bash", "--norc", "-i", stdin="\n".join(typed))
        lines = re.findall(r"^\d\d:\d\d:\d\d +(\d+) +(.*)", text, re.M)
        self.assertEqual(lines, [(printed.strip(), line) for line in typed])

    def test_gethostlatency(self):
        text, printed = self.tool("gethostlatency", build("scripts/workloads.c"), "lookups")
        lines = re.findall(r"^\d\d:\d\d:\d\d +(\d+) +workloads +\d+ (.*)", text, re.M)
        hosts = ["localhost", "localhost", "127.0.0.1"]
        self.assertEqual(lines, [(printed.strip(), host) for host in hosts])
        self.assertNotIn("@", text)

    def test_threadsnoop(self):
        text, printed = self.tool("threadsnoop", build("scripts/workloads.c"), "threads")
        lines = re.findall(r"^\d+ +(\d+) +workloads +(.*)", text, re.M)
        self.assertEqual(lines, [(printed.strip(), "run_job")] * 2)

    def make_certificate(self):
        self.execute(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"),
            *("-keyout", "key.pem", "-out", "cert.pem"),
        )

    def over_tls(self, name):
        """The tool's output, and what each handshake returned. Python loads libssl with dlopen."""
        self.make_certificate()
        text, printed = self.tool(name, PYTHON, "-c", TLS)
        results = re.findall(r"returned (.*)", printed)
        self.assertEqual(set(results), {"1", "-1"})
        return text, results

    def test_sslsnoop(self):
        text, results = self.over_tls("sslsnoop")
        self.assertEqual(
            re.findall(r"python\S* +\d+ +(\S+) SSL_do_handshake$", text, re.M), results
        )

    def test_sslsnoop_sees_reads_writes_and_signatures(self):
        self.make_certificate()
        path = f"tls-{os.getpid()}"  # s_server fails with a long one
        files = ["-cert", "cert.pem", "-key", "key.pem"]
        self.start("openssl", "s_server", "-unix", path, "-rev", *files)
        listening = re.compile(rf" 00010000 .* {re.escape(path)}$", re.M)
        wait_until(lambda: listening.search(Path("/proc/net/unix").read_text()), "it listens")
        client = ["openssl", "s_client", "-unix", path, "-quiet", "-CAfile", "cert.pem"]
        sent = "stressed\nCLOSE\n"
        text, printed = self.tool("sslsnoop", *client, "-check_ss_sig", stdin=sent)
        self.assertEqual(printed, "desserts\n")
        calls = re.findall(r"openssl +\d+ +([1-9]\d*) (\w+)$", text, re.M)
        self.assertEqual(
            calls[-2:], [(str(len(sent)), "SSL_write"), (str(len(printed)), "SSL_read")]
        )
        self.assertIn(("1", "RSA_verify"), calls)

    def test_ssllatency(self):
        text, results = self.over_tls("ssllatency")
        counts = re.findall(r"^@stat(F?)\[SSL_do_handshake\]: count (\d+)", text, re.M)
        self.assertEqual({"-1" if f else "1": int(n) for f, n in counts}, Counter(results))
        self.assertRegex(text, r"@hist\[SSL_do_handshake\]: *\n\[.*\|@+")
