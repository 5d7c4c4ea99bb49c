"""Whatever passes of CPython's regression tests passes with every call of every object traced."""

import ctypes
import re
import subprocess

from harness import PYTHON, Scenario, for_each, skip_as_expected, timeout

CLONE_NEWNET = 0x40000000


def suites(names):
    return [f"test_{name}" for name in names.split()]


# Signals, threads, children, mappings and limits: what a tracer has a hand in.
DELICATE = suites(
    """signal threadsignals eintr file_eintr faulthandler thread threading threading_local fork1
    wait3 wait4 popen pty openpty os posix mmap resource ctypes fcntl ioctl epoll poll select
    selectors time gc sys _xxsubinterpreters interpreters crashers atexit subprocess"""
)
# Much computing, or hundreds of programs started.
SLOW = suites(
    """asyncio concurrent_futures multiprocessing_fork multiprocessing_forkserver
    multiprocessing_spawn multiprocessing_main_handling socket io cmd_line cmd_line_script
    compileall regrtest venv tools lib2to3 peg_generator cppext distutils gdb tokenize unparse
    unicodedata decimal pickle tarfile zipfile statistics weakref pydoc email c_locale_coercion
    source_encoding unittest urllib ssl"""
)
# These may look up names or open sockets, even with regrtest's "network" resource off.
NETWORKED = """asyncio asyncore asynchat cppext distutils email ensurepip ftp http imap logging
    mailbox multiprocessing nis nntp pop pydoc robot smtp socket ssl support telnet timeout urllib
    uuid venv wsgi xmlrpc""".split()
# It would write to the machine's log.
LEFT_OUT = suites("syslog")


def ordinary_suites():
    listed = subprocess.check_output([PYTHON, "-m", "test", "--list-tests"], text=True).split()
    return sorted(set(listed) - {*DELICATE, *SLOW, *LEFT_OUT})


def failures_of(result):
    failed = re.findall(r"^(?:FAIL|ERROR): \S+ \S+", result.stdout + result.stderr, re.M)
    return {result.status, *failed}


@timeout(3600)
class CPython(Scenario):
    """Tests run in the order of their names, so the likeliest failures come first."""

    def keep_to_loopback(self):
        """Gives this test's process a network of its own, if it may have one."""
        if ctypes.CDLL(None).unshare(CLONE_NEWNET):
            return False
        self.execute("ip", "link", "set", "lo", "up", privileged=True)
        return True

    def check(self, suite):
        if not self.keep_to_loopback() and any(word in suite for word in NETWORKED):
            skip_as_expected("only root can keep it from reaching other hosts")
        command = [PYTHON, "-m", "test", "--verbose3", suite]
        table = self.stat("-P", "*!*%call", "--", *command, status=None)
        if table.result.status and (plain := self.execute(*command, status=None)).status:
            self.assertLessEqual(failures_of(table.result), failures_of(plain), table.result)
            skip_as_expected("it fails untraced too")
        table.result.expect(0)
        self.assertEqual(table.summary["lost"], 0)
        if f"{suite} skipped" in table.result.stdout:
            skip_as_expected("it skips itself here")

    @for_each(DELICATE)
    def test_delicate(self, suite):
        self.check(suite)

    @for_each(ordinary_suites())
    def test_ordinary(self, suite):
        self.check(suite)

    @for_each(SLOW)
    def test_slow(self, suite):
        self.check(suite)
