"""The text of `trace`, against what `perf script` prints for the same file."""

import re

from harness import PYTHON, ROOT_USER, Scenario, build, needs

# perf mounts tracefs and leaves it, so it gets a mount namespace of its own.
PERF = ["unshare", "--mount", "perf"]
TRACEPOINTS = """
    sched:sched_switch sched:sched_wakeup_new sched:sched_process_fork sched:sched_process_exec
    sched:sched_stat_runtime signal:signal_generate signal:signal_deliver task:task_newtask
    raw_syscalls:sys_enter raw_syscalls:sys_exit syscalls:sys_enter_read syscalls:sys_exit_openat
    syscalls:sys_enter_newfstatat exceptions:page_fault_user kmem:kmalloc timer:hrtimer_cancel
    sock:inet_sock_set_state net:net_dev_xmit skb:kfree_skb tcp:tcp_destroy_sock
""".split()
BUSY = """
import os, signal, socket, subprocess, time
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
signal.signal(signal.SIGUSR1, lambda *_: None)
os.kill(os.getpid(), signal.SIGUSR1)
subprocess.run("true"), time.sleep(0.01)
"""
NAMES_OF_SYSTEM_CALLS = r" syscall=\w+| error=E\w+"


def words(text: str) -> list[list[str]]:
    return [line.split() for line in text.split("\n")]


class ScriptText(Scenario):
    @needs(ROOT_USER)
    def test_tracepoints(self) -> None:
        record = [
            *"record -q --no-bpf-event -m 1024 -o perf.data -e".split(),
            ",".join(TRACEPOINTS),
        ]
        self.execute(*PERF, *record, "--", PYTHON, "-S", "-c", BUSY, privileged=True)
        theirs = self.execute(*PERF, "script", "-i", "perf.data", privileged=True).stdout
        ours = self.sonde("trace", "-i", "perf.data", privileged=True).stdout
        self.assertIn(" = -2 syscall=openat error=ENOENT\n", ours)
        self.assertIn("saddr=127.0.0.1 ", ours)
        self.assertGreater(sum(f" {name}: " in ours for name in TRACEPOINTS), 15)
        ours = re.sub(NAMES_OF_SYSTEM_CALLS, "", ours)
        for our_line, their_line in zip(words(ours), words(theirs), strict=True):
            self.assertEqual(our_line, their_line)

    @needs(ROOT_USER)
    def test_a_recording_keeps_the_format(self) -> None:
        event = ["-e", "syscalls:sys_enter_read", "--filter", "count == 4321"]
        self.record(*event, "--", build("kernel/work.c"), "reads", 1, privileged=True)
        text = self.sonde("trace", privileged=True).stdout
        self.assertRegex(text, r"sys_enter_read: fd: 0x00000003, buf: 0x\w+, count: 0x000010e1\n$")

    def compare_samples(self, *options: str) -> None:
        """Without PIE, perf's addresses are those in the file, as ours always are."""
        program = build("kernel/work.c", flags=["-no-pie", "-fno-omit-frame-pointer"])
        record = "record -q --no-bpf-event -o perf.data -m 64 -e cpu-clock:u --all-user".split()
        self.execute("perf", *record, *options, "--", program, "spin", 30)
        columns = "comm,tid,time,period,event,ip,sym,dso"
        theirs = self.execute("perf", "script", "-i", "perf.data", "-F", columns).stdout
        ours = self.sonde("trace", "-i", "perf.data").stdout
        between = "\n\n" if options else "\n"
        compared = 0
        for our_one, their_one in zip(ours.split(between), theirs.split(between), strict=True):
            if "spin_inner" not in their_one:
                continue
            # In a call chain perf prints offsets in the file; beyond main it has other names.
            our_lines, their_lines = (
                words(re.sub(r"\t *\w+ ", "", one))[:4] for one in (our_one, their_one)
            )
            self.assertEqual(our_lines, their_lines)
            compared += 1
        self.assertGreater(compared, 20)

    def test_samples(self) -> None:
        self.compare_samples()

    def test_samples_with_stacks(self) -> None:
        self.compare_samples("-g", "--user-callchains")
