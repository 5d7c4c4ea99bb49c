"""The tools of bpftrace's package run as they are installed, with no target.

Each is checked against the facts of a workload. `make test` has a sample. The campaign has all, and
runs bpftrace at the same time, which must say the same. It is given the two headers that it needs.

The guest cannot trigger these as they are, since its kernel lacks a name that they use. The test
checks that neither tracer has an answer, and then runs a copy with another name in its place:

    biolatency, biosnoop, biostacks   __blk_account_io_start is inlined
    swapin, on the newest kernel      swap_readpage is now swap_read_folio
    runqlen, on the newest kernel     nr_running is now nr_queued
"""

import socket
import subprocess
import tarfile
from pathlib import Path
from typing import Mapping

from bpftrace_tools import TOOLS, Facts, Tool
from guest import GuestScenario, installed
from harness import build, for_each, scaled, timeout
from harness.places import cached
from images import KERNEL

QUICK = """bashreadline bitesize capable execsnoop gethostlatency killsnoop oomkill opensnoop
    setuids syncsnoop tcpaccept tcpdrop tcplife undump""".split()
IS_LONG = scaled(False, True)

DEVICES = """set -e
ldconfig
for i in 0 1 2; do truncate -s 300M /tmp/disk$i; losetup /dev/loop$i /tmp/disk$i; done
echo none > /sys/block/loop0/queue/scheduler
"""
FOR_CAMPAIGN = """
mkdir /xfs; mkfs.xfs -q /dev/loop1; mount -t xfs /dev/loop1 /xfs
echo 8M > /sys/block/zram0/disksize; mkswap /dev/zram0; swapon /dev/zram0
echo md0 > /sys/module/md_mod/parameters/new_array
cd /sys/block/md0/md
echo none > metadata_version; echo raid0 > level; echo 1 > raid_disks; echo 65536 > chunk_size
echo 7:2 > new_dev; echo 8192 > dev-loop2/size; echo 0 > dev-loop2/slot; echo active > array_state
mkdir -p /include/sys /include/linux
printf '#define AF_INET 2\\n#define AF_INET6 10\\n' > /include/sys/socket.h
echo '#define TASK_RUNNING 0' > /include/linux/sched.h
"""

# Both tracers hold back what a script prints until all of its probes are attached.
AROUND_WORKLOAD = """
forks() {{ awk '/^processes/ {{ print $2 }}' /proc/stat; }}
await() {{ while grep -q "^State:.[^$2Z]" /proc/$1/status 2> /dev/null; do sleep 0.2; done; }}
before=$(forks)
for tracer in {tracers}; do
    case $tracer in sonde) run="sonde run -q";; *) run="bpftrace -q -I /include";; esac
    $run $tracer.bt > $tracer.out 2> $tracer.err &
    eval $tracer=$!
    until test -s $tracer.out || ! kill -0 $! 2> /dev/null; do sleep 0.2; done
done
triggers {part} &
await $! T
sleep {linger}
for tracer in {tracers}; do
    eval pid=\\$$tracer
    await $pid S
    kill $pid 2> /dev/null
    # bpftrace misses a signal that comes between two of its waits.
    while test $tracer = bpftrace && sleep 0.5 && kill $pid 2> /dev/null; do :; done
    wait $pid
    echo $tracer $?
done
kill -CONT $! 2> /dev/null
wait $! || exit
echo all_forks $(($(forks) - before))
"""


# Those that the tools include, and that come with the C library. The kernel's own are never read.
HEADERS = "sys/socket.h linux/socket.h linux/sched.h linux/tcp.h linux/oom.h linux/fs.h".split()


def installed_headers() -> Path:
    """An archive of them, with all that they include."""
    source = "".join(f"#include <{name}>\n" for name in HEADERS).encode()
    words = subprocess.check_output(["gcc", "-M", "-xc", "-"], input=source).decode().split()
    paths = [Path(word) for word in words if word.startswith("/")]

    def fill(folder: Path) -> None:
        with tarfile.open(folder / "headers.tar", "w", dereference=True) as archive:
            for path in paths:
                archive.add(path)

    return cached("headers", map(Path.read_bytes, paths), fill) / "headers.tar"


@timeout(scaled(400, 4000))
class ToolsOfBpftraceInTheKernel(GuestScenario):
    modules = scaled([], ["crc32c_intel", "xfs", "raid0", "lzo_rle", "zram"])
    # This bpftrace cannot read the BTF of a much newer kernel.
    tracers = ["bpftrace", "sonde"] if IS_LONG and KERNEL == "usual" else ["sonde"]

    @classmethod
    def programs(cls) -> dict[str, Path]:
        sources = [f"kernel/triggers/{name}.c" for name in ("triggers", "storage", "network")]
        names = ["bash", "ldconfig", *scaled([], ["bpftrace", "mkfs.xfs"])]
        names += [f"{tool}.bt" for tool in TOOLS]
        workload = build(sources, flags=["-lssl"])
        own = {"triggers": workload, "headers.tar": installed_headers()}
        return own | {name: installed(name) for name in names}

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.guest.shell("mount -t tracefs nodev /sys/kernel/tracing").expect(0)
        cls.guest.shell(DEVICES + scaled("", FOR_CAMPAIGN)).expect(0)

    def test_every_tool_of_the_package_is_known(self) -> None:
        folder = installed("opensnoop.bt").parent
        self.assertEqual({path.stem for path in folder.glob("*.bt")}, set(TOOLS))

    def output(self, name: str) -> str:
        return self.shell(f"cat {name}").stdout

    def run_workload(self, tool: Tool, edits: Mapping[str, str]) -> Facts:
        """Each tracer leaves its two outputs in files, and its exit status among the facts."""
        for tracer, own in ("sonde", {}), ("bpftrace", tool.edits_for_bpftrace):
            program = "; ".join(f"s/{old}/{new}/" for old, new in {**edits, **own}.items())
            self.shell(f"rm -f {tracer}.out; sed '{program}' tool.bt > {tracer}.bt")
        printed = self.shell(
            AROUND_WORKLOAD.format(
                tracers=" ".join(self.tracers),
                part=tool.part,
                linger=2 if tool.reports_each_second else 0,
            )
        ).stdout
        return dict(line.split(" ", 1) for line in printed.splitlines())

    def assert_no_answer(self, tool: Tool, lacking: str) -> None:
        self.run_workload(tool, {})
        for tracer in self.tracers:
            self.assertIn(lacking, self.output(f"{tracer}.err"))
            self.assertNotRegex(self.output(f"{tracer}.out"), "@|triggers")

    @for_each(scaled(QUICK, list(TOOLS)))
    def test_tool(self, name: str) -> None:
        self.check_tool(name)

    @for_each(scaled(["tcplife"], ["oomkill", "tcpaccept", "tcplife", "undump"]))
    def test_tool_where_headers_are_installed(self, name: str) -> None:
        """A macro then comes from its header, and a struct of the kernel still from BTF."""
        self.change("tar xf /bin/headers.tar -C /", "rm -r /usr/include /usr/lib/gcc")
        script = "#include <linux/tcp.h>\nkprobe:do_exit { @ = TCP_NOTSENT_LOWAT; }"
        result = self.sonde("run", "-q", "-e", script, "--", "true")
        self.assertIn(f"@: {socket.TCP_NOTSENT_LOWAT}\n", result.stdout)
        self.check_tool(name)

    def check_tool(self, name: str) -> None:
        tool, edits = TOOLS[name], {}
        self.shell(f"cp /bin/{name}.bt tool.bt")
        if tool.outdated and self.shell(tool.outdated.is_there, None).status != 0:
            self.assert_no_answer(tool, tool.outdated.name)
            edits = tool.outdated.edits
        facts = self.run_workload(tool, edits)
        self.assertEqual(facts["sonde"], "0", self.output("sonde.err"))
        text = self.output("sonde.out")
        ours = tool.read(text, facts)
        self.assertEqual(
            [" ".join(line.split()) for line in ours],
            [line.format(**facts) for line in tool.expected],
            self.output("sonde.err") + text[-2000:],
        )
        if "bpftrace" in facts:
            self.assertEqual(facts["bpftrace"], "0", self.output("bpftrace.err"))
            self.assertEqual(ours, tool.read(self.output("bpftrace.out"), facts))
