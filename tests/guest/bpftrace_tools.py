"""For each tool of bpftrace's package: what triggers it, and what it must then say."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Callable, Mapping

Facts = Mapping[str, str]  # what the workload has printed
Reader = Callable[[str, Facts], list[str]]
CLOCK = r"\d\d:\d\d:\d\d"


@dataclass
class Outdated:
    """A name in a tool that a kernel may lack, and how to make the tool do without."""

    name: str
    is_there: str  # a command
    edits: Mapping[str, str]


def can_probe(name: str) -> str:
    events = "/sys/kernel/tracing/kprobe_events"
    return f"echo p:trial {name} >> {events} && echo -:trial >> {events}"


@dataclass
class Tool:
    part: str  # of the workload
    read: Reader  # takes from the output what must be the same in any tracer, blanks included
    expected: list[str]  # with single blanks, and {facts}
    reports_each_second: bool = False
    outdated: Outdated | None = None
    edits_for_bpftrace: Mapping[str, str] = field(default_factory=dict)


def lines(pattern: str) -> Reader:
    """The groups of each match, which starts a line. PID stands for the workload's."""

    def read(text: str, facts: Facts) -> list[str]:
        matches = re.finditer("^" + pattern.replace("PID", rf"\b{facts['pid']}\b"), text, re.M)
        return [" ".join(match.groups()) for match in matches]

    return read


def distinct(reader: Reader) -> Reader:
    return lambda text, facts: sorted(set(reader(text, facts)))


def sums(pattern: str) -> Reader:
    """The counts under each key that matches, added up over all reports."""

    def read(text: str, facts: Facts) -> list[str]:
        totals: Counter[str] = Counter()
        for line in lines(rf"(@{pattern}): (\d+)$")(text, facts):
            key, count = line.rsplit(" ", 1)
            totals[key] += int(count)
        return sorted(f"{key} {count}" for key, count in totals.items())

    return read


def histograms(text: str) -> dict[str, Counter[str]]:
    found = re.findall(r"(@\w*(?:\[[^\]]*\])?): *\n((?:[\[(].*\|\n)+)", text)
    row = re.compile(r"^(\S.*?) +(\d+) \|", re.M)
    return {name: Counter({r: int(n) for r, n in row.findall(rows)}) for name, rows in found}


def buckets(name: str) -> Reader:
    return lambda text, _: [f"{row} {n}" for row, n in histograms(text)[name].items() if n]


def totals(text: str, _: Facts) -> list[str]:
    return sorted(f"{name} {rows.total()}" for name, rows in histograms(text).items())


def at_least(least: int, name: str) -> Reader:
    """For a histogram to which the rest of the system adds as well."""
    return lambda text, _: [str(min(least, histograms(text)[name].total()))]


def fullest_bucket(name: str, but: str = "") -> Reader:
    return lambda text, _: [r for r, _ in histograms(text)[name].most_common() if r != but][:1]


def forks(text: str, facts: Facts) -> list[str]:
    """The shell's forks are among them, so the kernel's own count is the upper limit."""
    count = sum(map(int, re.findall(r"PIDs/sec: @: (\d+)", text)))
    return ["100 and the shell's" if 100 < count <= int(facts["all_forks"]) else str(count)]


def loads(text: str, facts: Facts) -> list[str]:
    shown = lines(CLOCK + r" load averages: (.*)")(text, facts)
    return ["as sysinfo has them"] if set(shown) & set(facts.values()) else shown


def writes_by_stack(text: str, _: Facts) -> list[str]:
    direct = [rows for stack, rows in histograms(text).items() if "blkdev_write_iter+" in stack]
    return [str(sum(rows.total() for rows in direct))]


BLOCK = Outdated(
    "__blk_account_io_",
    can_probe("__blk_account_io_start"),
    {
        "kprobe:blk_mq_start_request": "kprobe:blk_update_request",
        "kprobe:__blk_account_io_start": "kprobe:blk_mq_start_request",
        "kprobe:__blk_account_io_done": "kprobe:blk_update_request",
    },
)
RUN_QUEUE = Outdated(
    "nr_running", "! grep -q h_nr_queued /sys/kernel/btf/vmlinux", {">nr_running": ">nr_queued"}
)
SWAP = Outdated("swap_readpage", can_probe("swap_readpage"), {":swap_readpage": ":swap_read_folio"})
SYNCS = "sync", "syncfs", "fsync", "fdatasync", "sync_file_range", "msync"
OF_WORKLOAD = lines(CLOCK + r"( +PID .*)")

TOOLS = {
    "bashreadline": Tool("readline", OF_WORKLOAD, ["{pid} true 'two words'", "{pid} exit"]),
    "biolatency": Tool("block", at_least(50, "@usecs"), ["50"], outdated=BLOCK),
    "biosnoop": Tool(
        "block",
        lines(r"\d+ +(loop0 .* PID) +\d+$"),
        ["loop0 triggers {pid}"] * 50,
        outdated=BLOCK,
    ),
    "biostacks": Tool("block", writes_by_stack, ["50"], outdated=BLOCK),
    "bitesize": Tool("block", buckets("@[triggers]"), ["[4K, 8K) 30", "[64K, 128K) 20"]),
    "capable": Tool(
        "capabilities",
        lines(CLOCK + r"( +0 +PID .*CAP_SYS_(?:CHROOT|ADMIN) +0)$"),
        ["0 {pid} triggers 18 CAP_SYS_CHROOT 0", "0 {pid} triggers 21 CAP_SYS_ADMIN 0"],
    ),
    "cpuwalk": Tool("crowd", fullest_bucket("@cpu"), ["[1, 2)"]),
    "dcsnoop": Tool(
        "files",
        distinct(lines(r"\d+ +(PID .* R own-.*)")),
        [f"{{pid}} triggers R own-{name}" for name in ("file", "file/below", "missing")],
    ),
    "execsnoop": Tool(
        "exec", lines(r"\d+ +(PID .*)"), ["{pid} triggers exec", "{pid} true two words -x"]
    ),
    "gethostlatency": Tool(
        "lookups",
        lines(CLOCK + r"( +PID +\w+) +\d+( .*)"),
        [f"{{pid}} triggers {host}" for host in ("127.0.0.7", "127.0.0.8", "::1")],
    ),
    "killsnoop": Tool(
        "kill", OF_WORKLOAD, ["{pid} triggers 28 {pid} 0", "{pid} triggers 10 999999 -3"]
    ),
    "loads": Tool("loads", loads, ["as sysinfo has them"]),
    "mdflush": Tool("md", OF_WORKLOAD, ["{pid} triggers md0"] * 3),
    "naptime": Tool(
        "sleeps",
        lines(CLOCK + r"( +\d+ +\w+ +PID .*)"),
        ["{parent} sh {pid} triggers 0.025", "{parent} sh {pid} triggers 1.002"],
    ),
    "oomkill": Tool(
        "oom",
        lines(CLOCK + r"( Triggered .* loadavg:) \d+\.\d\d .* \d+/\d+ \d+$"),
        [
            'Triggered by PID {child} ("triggers"), OOM kill of PID {child} ("triggers"), '
            "1024 pages, loadavg:"
        ],
    ),
    "opensnoop": Tool(
        "files",
        lines(r"(PID .* own-.*)"),
        ["{pid} triggers {fd} 0 own-file", "{pid} triggers -1 2 own-missing"],
    ),
    "pidpersec": Tool("forks", forks, ["100 and the shell's"], reports_each_second=True),
    "runqlat": Tool("wakeups", at_least(1000, "@usecs"), ["1000"]),
    "runqlen": Tool(
        "crowd",
        fullest_bucket("@runqlen", but="[0, 1)"),
        ["[3, 4)"],
        outdated=RUN_QUEUE,
        # In 32 bits, bpftrace 0.17 loses the subtraction in `$len > 0 ? $len - 1 : 0`.
        edits_for_bpftrace={"= $my_q->": "= (int64)$my_q->"},
    ),
    "setuids": Tool(
        "setuid",
        OF_WORKLOAD,
        [
            "{pid} triggers 0 setfsuid uid=11 (prevuid=0)",
            "{pid} triggers 0 setresuid ruid=12 euid=0 suid=13 (0)",
            "{pid} triggers 12 setuid uid=14 (0)",
            "{pid} triggers 14 setuid uid=0 (-1)",
        ],
    ),
    "ssllatency": Tool(
        "tls",
        distinct(lines(r"(@statF?\[SSL_\w+\]: count \d+),")),
        [f"@stat[SSL_{call}]: count 2" for call in ("do_handshake", "read", "write")],
    ),
    "sslsnoop": Tool(
        "tls",
        lines(r"\d+ +(PID +\w+) +\d+ ( +\d+ SSL_.*)"),
        [f"{{pid}} triggers {c}" for c in ("1 SSL_do_handshake", "5 SSL_read", "3 SSL_write")],
    ),
    "statsnoop": Tool(
        "files",
        lines(r"(PID .* own-.*)"),
        [
            f"{{pid}} triggers {result}"
            for result in ("0 own-file", "2 own-missing", "20 own-file/below", "0 own-file")
        ],
    ),
    "swapin": Tool(
        "swap",
        sums(r"\[triggers, PID\]"),
        ["@[triggers, {pid}] {faults}"],
        reports_each_second=True,
        outdated=SWAP,
    ),
    "syncsnoop": Tool(
        "syncs",
        OF_WORKLOAD,
        [f"{{pid}} triggers tracepoint:syscalls:sys_enter_{call}" for call in SYNCS],
    ),
    "syscount": Tool("syscalls", sums(r"syscall\[124\]"), ["@syscall[124] 20000"]),
    "tcpaccept": Tool(
        "tcp",
        OF_WORKLOAD,
        [
            "{pid} triggers 127.0.0.2 7001 127.0.0.1 7000 0/9",
            "{pid} triggers ::1 7001 ::1 7000 0/9",
        ],
    ),
    "tcpconnect": Tool(
        "tcp",
        OF_WORKLOAD,
        ["{pid} triggers 127.0.0.2 7001 127.0.0.1 7000", "{pid} triggers ::1 7001 ::1 7000"],
    ),
    "tcpdrop": Tool(
        "drop",
        lines(CLOCK + r"( +PID .*:7000 .*)\n\n(?:.+\n)*?(\s+tcp_connect)\+\d+\n"),
        ["{pid} triggers 127.0.0.2:7001 127.0.0.1:7000 SYN_SENT tcp_connect"],
    ),
    "tcplife": Tool(
        "tcp",
        distinct(lines(r"(PID .* 700[01] .* 700[01] .*) \d+$")),
        [
            "{pid} triggers 127.0.0.1 7000 127.0.0.2 7001 3 8",
            "{pid} triggers 127.0.0.2 7001 127.0.0.1 7000 8 3",
            "{pid} triggers ::1 7000 ::1 7001 3 8",
            "{pid} triggers ::1 7001 ::1 7000 8 3",
        ],
    ),
    "tcpretrans": Tool(
        "backlog",
        distinct(lines(CLOCK + r" +\d+ +(.*:7003 .*)")),
        ["127.0.0.2:7003 127.0.0.1:7000 SYN_SENT"],
    ),
    "tcpsynbl": Tool("backlog", buckets("@backlog[1]"), ["[0] 2", "[1] 1"]),
    "threadsnoop": Tool(
        "threads",
        lines(r"\d+ +(PID .*)"),
        ["{pid} triggers run_job"] * 2,
        edits_for_bpftrace={":libpthread:": ":libc:"},  # where glibc has had it since 2.34
    ),
    "undump": Tool(
        "unix", lines(CLOCK + r"( +triggers +PID .*)"), [r"triggers {pid} 7 hello\x01\xff"]
    ),
    "vfscount": Tool("files", sums(r"\[vfs_create\]"), ["@[vfs_create] 7"]),
    "vfsstat": Tool(
        "files", sums(r"\[vfs_create\]"), ["@[vfs_create] 7"], reports_each_second=True
    ),
    "writeback": Tool(
        "syncs", distinct(lines(CLOCK + r" +(\d+:0) +\d+ +(sync) +\d+\.\d+$")), ["{major}:0 sync"]
    ),
    "xfsdist": Tool(
        "xfs",
        totals,
        [f"@us[xfs_file_{c}" for c in ("fsync] 2", "open] 1", "read_iter] 3", "write_iter] 5")],
    ),
}
