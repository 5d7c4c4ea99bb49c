"""What a script in the kernel costs, beside bpftrace in the same QEMU guest; and `stat` there."""

import contextlib
import json
import shlex
from typing import Iterator

from guest import Guest, installed
from harness import build
from measure import Bench, Figure, benchmark

Costs = dict[str, float]

TRACERS = "sonde run -q", "bpftrace -q"
ENTRY = "tracepoint:syscalls:sys_enter_access"
SCRIPTS = {
    "a count by comm": f"{ENTRY} {{ @[comm] = count(); }}",
    "a count by a string argument": f"{ENTRY} {{ @[str(args->filename)] = count(); }}",
    "a count by kstack": "kprobe:do_faccessat { @[kstack] = count(); }",
    "a count by func, at a wildcard": "kprobe:do_faccess* { @[func] = count(); }",
    "a sum of a task's field": "kprobe:do_faccessat { @ = sum(curtask->real_parent->pid); }",
    "a latency histogram": """kprobe:do_faccessat { @start[tid] = nsecs; }
        kretprobe:do_faccessat /@start[tid]/ {
            @ = hist(nsecs - @start[tid]); delete(@start[tid]); }""",
}

STATS = {
    "a tracepoint by a field": "-e raw_syscalls:sys_enter --by syscall",
    "a probe with a condition": "-P 'kernel!vfs_read count if count > 100' --hist count",
    "a call": "-P 'kernel!vfs_read%call'",
    "a span": "--span 'syscalls:sys_enter_read .. syscalls:sys_exit_read' --by fd",
}


@contextlib.contextmanager
def booted(bench: Bench, counts_instructions: bool) -> Iterator[Guest]:
    programs = {
        "sonde": bench.sonde,
        "bpftrace": installed("bpftrace"),
        "work": build("kernel/work.c"),
        "under_tracer": bench.build("under_tracer.c"),
    }
    with contextlib.closing(Guest(programs, counts_instructions=counts_instructions)) as guest:
        guest.wait_until_ready()
        guest.shell("mount -t tracefs nodev /sys/kernel/tracing").expect(0)
        yield guest


def best_of_each(guest: Guest, script: str, repeats: int) -> list[Costs]:
    quoted = shlex.quote(f'BEGIN {{ printf("ready\\n"); }} {script}')

    def once(tracer: str) -> Costs:
        return dict(json.loads(guest.shell(f"under_tracer {tracer} -e {quoted}").expect(0).stdout))

    rounds = [[once(tracer) for tracer in TRACERS] for _ in range(repeats)]
    return [{name: min(run[name] for run in runs) for name in runs[0]} for runs in zip(*rounds)]


def added(both: list[Costs]) -> list[float]:
    plain = min(each["plain_ns"] for each in both)
    return [each["traced_ns"] - plain for each in both]


def beside(label: str, values: list[float], unit: str, at_most: float) -> Figure:
    return Figure(label, values[0], unit, "bpftrace", values[1], at_most=at_most)


@benchmark
def instructions(bench: Bench) -> Iterator[Figure]:
    """In a guest whose clock counts instructions, of the kernel's helpers and traps as well."""
    with booted(bench, counts_instructions=True) as guest:
        for label, script in SCRIPTS.items():
            both = best_of_each(guest, script, 2)  # the first run also waits for the disk
            yield beside(label, added(both), "instructions", 1)
            start = [each["start_ns"] / 1e6 for each in both]
            yield beside("  start-up, at one instruction a nanosecond", start, "ms", 1 / 10)


@benchmark
def time_and_memory(bench: Bench) -> Iterator[Figure]:
    """In an emulated guest, so only the ratios of the times mean anything."""
    with booted(bench, counts_instructions=False) as guest:
        for label, script in SCRIPTS.items():
            both = best_of_each(guest, script, max(bench.repeats, 2))
            yield beside(label, added(both), "ns", 1)
            yield beside("  start-up", [each["start_ns"] / 1e6 for each in both], "ms", 1 / 10)
            memory = [(each["resident"] + each["in_kernel"]) / 2**20 for each in both]
            yield beside("  memory, with maps and programs", memory, "MB", 1 / 5)


@benchmark
def adding_up(bench: Bench) -> Iterator[Figure]:
    """The instructions that `stat` adds to a read, with its own, beside copying each hit out."""
    few, many = 1000, 21000
    with booted(bench, counts_instructions=True) as guest:
        guest.shell("mount -t tmpfs none /usr/lib/debug").expect(0)

        def a_read(flags: str) -> float:
            def elapsed(reads: int) -> int:
                script = f"sonde stat --json -o /tmp/out {flags} -- work reads {reads}"
                summary = json.loads(guest.shell(f"{script} && tail -n1 /tmp/out").expect(0).stdout)
                assert not summary["lost"], summary
                return int(summary["elapsed_ns"])

            return (elapsed(many) - elapsed(few)) / (many - few)

        plain = a_read("-e task-clock")
        for label, flags in STATS.items():
            added, copied = (a_read(f"{way} {flags}") - plain for way in ("", "--no-bpf"))
            yield Figure(label, added, "instructions", "--no-bpf", copied, at_most=1)
