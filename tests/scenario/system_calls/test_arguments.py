"""What is shown of a system call, and how each command takes it."""

import json
import re
from collections import Counter

from harness import GCC, build, for_each

from system_calls.strace import BesideStrace, calls_of

NAME = 'a\x1b[31m\n"'


def program():
    return build("system_calls/arguments.c")


class Arguments(BesideStrace):
    def last(self, trace, name):
        return self.exits(trace, name)[-1]

    def assert_has(self, fields, **wanted):
        self.assertEqual({key: fields.get(key) for key in wanted}, wanted)

    # In the second, the tracer itself reads the bad pointers.
    @for_each({"by hooks": [], "at stops": ["x86_64/unhooked_syscall.c"]})
    def test_files(self, more):
        trace = self.traced(build(["system_calls/arguments.c", *more], GCC))
        self.assert_has(
            self.last(trace, "mkdir"), pathname="folder", mode="0750", ret=0, error=None
        )
        opened = self.last(trace, "openat")
        self.assert_has(opened, dirfd="AT_FDCWD", flags="O_RDWR|O_CREAT|O_CLOEXEC", mode="0640")
        self.assertTrue(opened["pathname"].startswith(NAME))
        path = f"{self.folder}/folder/{opened['pathname']}"
        self.assert_has(self.last(trace, "writev"), fd=3, fd_path=path, iov="abc\0d", ret=5)
        self.assert_has(self.last(trace, "preadv"), iov="bc\0d", offset=1)
        (large,) = [fields for fields in self.exits(trace, "write") if fields["fd"] == 20]
        self.assert_has(large, fd_path=path, buf="x" * 64 + "…", count=100000)
        lock = dict(l_type="F_WRLCK", l_whence="SEEK_SET", l_start=3, l_len=4)
        taking, asking = self.exits(trace, "fcntl")
        self.assert_has(taking, cmd="F_SETLK", arg=lock, conflict=None)
        held = dict(l_type="F_WRLCK", l_start=3, l_len=4, l_pid=trace.events[0]["pid"])
        self.assertEqual((asking["arg"]["l_type"], asking["conflict"]), ("F_RDLCK", held))
        self.assert_has(self.last(trace, "fsync"), fd_path=None, ret=-1, error="EBADF")

        paths = [fields["pathname"] for fields in self.exits(trace, "rmdir")]
        self.assertEqual(paths, [None, {"unavailable": "fault"}, "ppp…", "p" * 4096 + "…", "pp"])
        self.assert_has(self.last(trace, "syscall_1000"), arg1="0x1", arg2="0x2", error="ENOSYS")

    def test_sockets(self):
        trace = self.traced(program())
        server, client = (f"127.0.0.1:{port}" for port in trace.result.stdout.split())
        self.assert_has(self.last(trace, "socket"), domain="AF_INET", type="SOCK_STREAM")
        self.assert_has(self.last(trace, "setsockopt"), optname="SO_REUSEADDR", optval=1)
        self.assert_has(self.last(trace, "connect"), addr=server, sockfd_path="TCP")
        self.assert_has(self.last(trace, "accept4"), addr=client, sockfd_path=f"TCP:{server}")
        self.assert_has(self.last(trace, "sendto"), buf="hi", sockfd_path=f"TCP->{server}")
        self.assert_has(self.last(trace, "pselect6"), readfds=[3, 5], readable=[5], writefds=None)
        ready = [dict(events="EPOLLIN", data="0x77")]
        self.assert_has(self.last(trace, "epoll_wait"), events=ready, maxevents=4)
        self.assert_has(self.last(trace, "shutdown"), sockfd_path=f"TCP:{server}->{client}")
        in_vain, waited = self.exits(trace, "wait4")
        self.assert_has(in_vain, ret=0, wstatus=None, rusage=None)
        self.assert_has(waited, wstatus="exited with 7")

    def test_text_is_one_safe_line_a_call(self):
        self.record("-e", "syscalls", "--", program())
        text = self.sonde("trace").stdout
        self.assertNotIn("\x1b", text)
        self.assertEqual(
            len(re.findall(r"(?m)^.*\) (?:= .*|\{)$", text)), len(self.trace().calls())
        )
        self.assertRegex(
            text, r'writev\(fd=3</.*/folder/a\\x1b.*>, iov="abc\\x00d", iovcnt=3\) = 5\n'
        )
        self.assertIn("fsync(fd=20) = -1 EBADF (Bad file descriptor)\n", text)

    def test_buffers_are_cut_where_asked(self):
        trace = self.traced(program(), flags=["--buffer-size", "16K"])
        self.assertIn("x" * 16384 + "…", [fields["buf"] for fields in self.exits(trace, "write")])
        refusal = self.sonde("trace", "-e", "syscalls", "--buffer-size", "17K", "true", status=125)
        self.assertIn("at most 16384", refusal.stderr)


class Commands(BesideStrace):
    def expected(self):
        calls = [call for calls in self.strace(program()).values() for call in calls]
        self.execute("rm", "-r", "folder")
        return [(name.replace("0x3e8", "1000"), result) for name, result in calls]

    def test_stat_has_calls_and_errors(self):
        expected = self.expected()
        rows = self.stat("-e", "syscalls", "--", program()).rows
        for row in rows:
            results = [result for name, result in expected if name == row["symbol"]]
            errors = [result for result in results if str(result).startswith("E")]
            self.assertEqual((row["count"], row["errors"]), (len(results), len(errors)), row)
        self.assertEqual(sum(row["count"] for row in rows), len(expected))

    def test_failed(self):
        expected = [call for call in self.expected() if str(call[1]).startswith("E")]
        (found,) = calls_of(self.traced(program(), flags=["--failed"])).values()
        self.assertEqual(found, expected)

    @for_each(
        {
            "names": ("syscalls/mkdir,*sync/", None, ["mkdir", "fsync"]),
            "names taken away": ("syscalls/*dir,!rm*/", None, ["mkdir", "chdir"]),
            "a number": ("syscalls", "fd == 20 && count > 5", ["write"]),
            "a constant": ("syscalls/open*/", "flags & O_CREAT", ["openat"]),
            "an error": ("syscalls", "error == EBADF", ["fsync"]),
            "an error as text": ("syscalls", 'error == "EBADF"', ["fsync"]),
            "either field": ("syscalls", 'oldfd == 3 || pathname == "folder"', ["mkdir", "dup2"]),
            "a descriptor": (
                "syscalls",
                'sockfd_path == "TCP" && ret == 0',
                ["setsockopt", "bind", "connect"],
            ),
        }
    )
    def test_choosing(self, case):
        event, condition, expected = case
        trace = self.trace(
            "-e", event, *(["--filter", condition] if condition else []), "--", program()
        )
        self.assertEqual([call.symbol for call in trace.calls()], expected)

    @for_each(
        {
            "a call": (["-e", "syscalls/opent/"], "Did you mean.*openat"),
            "a field": (["-e", "syscalls", "--filter", "pathnam == 1"], "Did you mean.*pathname"),
            "no event": (["-P", "main", "--failed"], "add -e syscalls"),
        }
    )
    def test_mistakes(self, case):
        self.assertRegex(self.sonde("trace", *case[0], "--", program(), status=125).stderr, case[1])

    def test_they_nest_under_calls_and_have_stacks(self):
        self.record("-e", "syscalls", "-P", "use_*%call", "-g", "--", program())
        calls = {call.symbol: call for call in self.trace().calls()}
        for name, caller in ("writev", "use_files"), ("bind", "use_sockets"):
            self.assertEqual(calls[name].parent.symbol, caller)
            self.assertIn(caller, [frame["symbol"] for frame in calls[name].enter["stack"]])
        within = self.report("--within", "use_bad_pointers").counts()
        self.assertEqual((within["rmdir"], within["bind"]), (5, 0))
        self.assertRegex(self.sonde("report", "--tree", "use_sockets").stdout, r"2  ├ socket\n")
        exported = json.loads(self.sonde("export", "--format", "chrome").stdout)["traceEvents"]
        self.assertEqual(sum(e.get("name") == "rmdir" and e["ph"] == "B" for e in exported), 5)

    def test_pid_is_the_callers(self):
        table = self.stat("-e", "syscalls", "--per", "pid", "--", program())
        self.assertEqual([row["event"] for row in table.rows], ["syscalls"] * 2)

    def test_a_script(self):
        script = 'event:"syscalls" /args.error == "EBADF"/ { printf("%s %d\\n", func, args.fd); }'
        self.assertIn("fsync 20\n", self.sonde("run", "-e", script, "--", program()).stdout)

    def test_a_map_counts_every_call_whatever_its_key(self):
        """The first calls lack these, and some are a name in one call and a number in another."""
        fields = "fd fd_path dirfd flags mode error ret addr offset statbuf.st_size".split()
        counts = "".join(f"@m{i}[args.{field}] = count(); " for i, field in enumerate(fields))
        script = f'event:"syscalls" {{ {counts} @all = count(); }}'
        result = self.sonde("run", "-e", script, "--", program())
        self.assertNotIn("warning", result.stderr)
        sums = Counter()
        for name, count in re.findall(r"(?ms)^@(\w+).*?: (\d+)$", result.stdout):
            sums[name] += int(count)
        self.assertEqual(list(sums.values()), [sums["all"]] * (len(fields) + 1))

    def test_a_script_has_the_constants(self):
        script = 'event:"syscalls" /func == "openat" && args.flags & O_CREAT/ { print(args.mode); }'
        self.assertIn("\n0640\n", self.sonde("run", "-e", script, "--", program()).stdout)
