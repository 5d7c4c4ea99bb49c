"""Scripts in the kernel. What they count is what programs/kernel/work.c is told to do."""

import re
import subprocess

from guest import GuestScenario
from harness import GCC, build, timeout
from harness.output import parse_lines

FIXED = GCC.plus("-fno-pie", "-no-pie", "-fno-omit-frame-pointer", "-O0")
IS_WORK = '/comm == "work"/'
OUR_READ = '/comm == "work" && arg2 == 4321/'
GETPPID = f"tracepoint:syscalls:sys_enter_getppid {IS_WORK}"
COUNT_PROGRAMS = "grep -c 'bpf_prog_.*_sonde' /proc/kallsyms"


@timeout(300)
class Scripts(GuestScenario):
    @classmethod
    def programs(cls):
        return {"work": build("kernel/work.c", FIXED)}

    def run_script(self, text, work="", *flags, **options):
        """Gives the maps as they were printed last. All else is left in `self`."""
        command = ["--", "work", *work.split()] if work else []
        result = self.sonde("run", "-f", "json", *flags, "-e", text, *command, **options)
        self.lines, self.warnings = parse_lines(result.stdout), result.stderr
        self.printed = [line["data"] for line in self.lines if line["type"] in ("printf", "join")]
        self.printed_maps = [
            line["data"] for line in self.lines if line["type"] in ("map", "hist", "stats")
        ]
        return {name: value for each in self.printed_maps for name, value in each.items()}

    def troubles(self, words):
        found = re.findall(rf"(?:once|([\d,]+) times), [^\n]*{words}", self.warnings)
        return sum(int(count.replace(",", "") or 1) for count in found)

    def refusal(self, text, **options):
        return self.sonde("run", "-e", text, "--", "true", status=None, **options).stderr

    def test_hits_that_the_kernel_skips_are_counted(self):
        """The first clause makes a hit of the second while its CPU is still in the first."""
        maps = self.run_script(
            f"""{GETPPID} {{ signal("SIGURG"); }}
            tracepoint:signal:signal_generate /args.sig == 23/ {{ @ = count(); }}""",
            "calls 25",
            "--unsafe",
        )
        self.assertEqual(maps["@"] + self.troubles("this clause did not run"), 25)

    def test_a_kprobe_in_interrupts_warns_where_the_kernel_does_not_count_its_skips(self):
        release = [int(part) for part in self.shell("uname -r").stdout.split(".")[:2]]
        for function, warns in ("hrtimer_interrupt", release < [6, 7]), ("vfs_read", False):
            self.run_script(f"kprobe:{function} {{ @ = count(); }}", "spin 100")
            self.assertEqual("may have missed hits" in self.warnings, warns, function)

    def test_doctor_and_list_know_the_graph_tracer_and_the_strings_of_calls(self):
        self.assertRegex(self.sonde("doctor", status=None).stdout, r"ok +function-graph")
        self.assertIn("__filename_val", self.sonde("list", "-v", "*:sys_enter_chdir").stdout)

    def test_each_kind_of_probe(self):
        maps = self.run_script(
            f"""
            kprobe:vfs_read {OUR_READ} {{ @kprobe[func] = count(); }}
            kretprobe:vfs_read /comm == "work" && retval == 4321/ {{ @kretprobe = count(); }}
            fentry:vfs_read /args.count == 4321/ {{
                @fentry[str(args.file->f_path.dentry->d_name.name)] = count();
            }}
            kretfunc:vfs_read /args->count == 4321/ {{ @fexit = sum(retval); }}
            t:syscalls:sys_enter_read /args.count == 4321/ {{ @tracepoint[probe] = count(); }}
            rawtracepoint:sys_enter /comm == "work" && arg1 == 110/ {{ @raw = count(); }}
            """,
            "thread 0 reads 15 calls 4",
        )
        self.assertEqual(
            maps,
            {
                "@kprobe": {"vfs_read": 30},
                "@kretprobe": 30,
                "@fentry": {"zero": 30},
                "@fexit": 30 * 4321,
                "@tracepoint": {"tracepoint:syscalls:sys_enter_read": 30},
                "@raw": 8,
            },
        )
        self.assertEqual(self.warnings, "")

    def test_counters_and_samples_follow_the_target(self):
        symbols = subprocess.check_output(["nm", build("kernel/work.c", FIXED)], text=True)
        watched = re.search(r"(\w+) B watched", symbols)[1]
        maps = self.run_script(
            f"""
            watchpoint:0x{watched}:8:w {{ @writes[usym(reg("ip"))] = count(); }}
            software:faults:1 {{ @faults[func] = count(); }}
            profile:hz:199 {{ @samples[curtask->comm] = count(); }}
            """,
            "writes 12 faults 300 spin 200",
        )
        self.assertEqual(maps["@writes"]["writes"], 12)
        self.assertEqual(maps["@faults"]["faults"], 300)
        self.assertLessEqual(set(maps["@samples"]), {"work", "sonde"})
        self.assertIn("work", maps["@samples"])

    def test_stacks_and_symbols(self):
        maps = self.run_script(
            f"""kprobe:vfs_read {OUR_READ} {{ @kernel[kstack] = count(); }}
            END {{ @symbol = ksym(kaddr("vfs_write")); }}
            uprobe:/bin/work:read_once {{ @user[ustack(1)] = count(); }}""",
            "reads 9 sleeps 100",
            "-a",
        )
        [(stack, count)] = maps["@kernel"].items()
        self.assertRegex(stack, r"^\s+vfs_read\+\d+\s+ksys_read\+\d+\s[^$]*entry_SYSCALL_64")
        self.assertEqual((count, maps["@symbol"]), (9, "vfs_write"))
        self.assertEqual({key.strip(): n for key, n in maps["@user"].items()}, {"read_once+0": 9})

    def test_both_ways_to_number_a_stack_agree(self):
        """Only stacks of the usual depth go into the kernel's table, where they may collide."""
        maps = self.run_script(
            f"t:kmem:* {IS_WORK} {{ @table[kstack] = count(); @own[kstack(126)] = count(); }}",
            "child 0 faults 20 fails 5 thread 0 reads 3",
        )
        self.assertGreater(len(maps["@own"]), 100)
        self.assertEqual(maps["@table"], maps["@own"])

    def test_types_and_constants_need_no_headers(self):
        self.run_script(
            """#include <linux/sched.h>
            #include <net/sock.h>
            struct pair { u8 first; struct list_head second; };
            BEGIN {
                $task = (struct task_struct *)curtask;
                printf("%d %s %d %d %d %d %d", $task->tgid == pid, $task->comm,
                       TASK_UNINTERRUPTIBLE, AF_INET6, TCP_LISTEN, ENOENT,
                       offsetof(struct pair, second));
                exit();
            }"""
        )
        self.assertEqual(self.printed, ["1 sonde 2 10 10 2 8"])

    def test_strings_of_a_tracepoint(self):
        self.sonde(
            "run", "-o", "out", "-q", "-e",
            r"""t:syscalls:sys_enter_execve /str(args.argv[1]) == "one"/ { join(args.argv, "|"); }
            t:sched:sched_process_exec /pid == cpid/ { printf("%s\n", str(args.filename)); }""",
            "--", "/bin/sh", "-c", "/bin/work one 'two words' || true",
        )  # fmt: skip
        self.assertEqual(
            self.shell("cat out").stdout.split("\n")[:2], ["/bin/sh", "/bin/work|one|two words"]
        )

    def test_printing_and_clearing_lose_nothing(self):
        self.run_script(
            f"""{GETPPID} {{ @all = count(); @by[tid % 1] = count(); }}
            interval:ms:20 {{ print(@all); clear(@all); print(@by); clear(@by); }}""",
            "child 0 thread 0 calls 15000",
        )
        self.assertEqual(sum(each.get("@all", 0) for each in self.printed_maps), 60000)
        self.assertEqual(sum(each.get("@by", {}).get("0", 0) for each in self.printed_maps), 60000)

    def test_maps_that_sonde_and_the_kernel_both_use(self):
        maps = self.run_script(
            f"""BEGIN {{ @names[0] = "a"; @names[1] = "a name of several words"; @n = 5; }}
            BEGIN {{ @names[2] = "gone"; }}
            {GETPPID} {{ @seen[@names[@n % 2]] = count(); @n++; delete(@names[2]); }}
            END {{ @n *= 10; @left = len(@names); clear(@names); }}""",
            "calls 7",
        )
        self.assertEqual(
            maps, {"@seen": {"a": 3, "a name of several words": 4}, "@n": 120, "@left": 2}
        )

    def test_probes_in_the_program_stay_there_unless_they_share_entries(self):
        maps = self.run_script(
            f"""uprobe:/bin/work:take_note {{ @both = count(); }}
            {GETPPID} {{ @both = count(); }}
            at:"read_once" {{ @in[tid] = fd; }}
            at:"read_once%call" {{
                @calls[fd == @in[tid], duration > 0] = count();
                delete(@in[tid]);
            }}
            kprobe:vfs_read /@in[tid]/ {{ @inside[arg2] = count(); }}""",
            "notes 3 calls 4 reads 5",
            "-v",
        )
        self.assertEqual(maps, {"@both": 7, "@calls": {"1,1": 5}, "@inside": {"4321": 5}})
        self.assertEqual(
            dict(re.findall(r"attaching (\S+), which runs in the (\w+)", self.warnings)),
            {
                "uprobe:/bin/work:take_note": "program",
                "tracepoint:syscalls:sys_enter_getppid": "kernel",
                "at:read_once": "kernel",
                "at:read_once%call": "kernel",
                "kprobe:vfs_read": "kernel",
            },
        )

    def test_lines_of_both_sides_are_in_order(self):
        self.run_script(
            f"""uprobe:/bin/work:read_once {{ printf("user"); }}
            kprobe:vfs_read {OUR_READ} {{ printf("kernel"); }}""",
            "reads 20",
        )
        self.assertEqual(self.printed, ["user", "kernel"] * 20)

    def test_what_goes_wrong_is_counted(self):
        maps = self.run_script(
            f"""config = {{ max_map_keys = 10 }}
            {GETPPID} {{
                @n++;
                @assigned[@n] = 1;
                @added[@n] = count();
                @bad = sum(((struct task_struct *)0)->real_parent->pid);
                @cut[str(curtask->comm, 2)] = sum(1 / (@n % 5));
            }}""",
            "calls 25",
        )
        self.assertEqual((len(maps["@assigned"]), len(maps["@added"])), (10, 10))
        self.assertEqual(self.troubles("the map was full"), 30)
        self.assertEqual(self.troubles("could not be read"), 25)
        self.assertEqual(self.troubles("divided by zero"), 5)
        self.assertEqual(maps["@cut"], {"wo": 5})

    def test_many_new_keys_while_interrupts_are_off(self):
        maps = self.run_script(
            """tracepoint:sched:sched_switch {
                $i = 0; while ($i < 500) { @[$i] = sum($i); $i++; } @hits = count(); }""",
            "spin 100",
            "-a",
        )
        self.assertEqual(maps["@"], {str(i): i * maps["@hits"] for i in range(500)})
        self.assertEqual(self.warnings, "")

    def test_lost_lines_are_counted(self):
        script = f'config = {{ max_strlen = 1024 }} {GETPPID} {{ printf("x%s\\n", str(0)); }}'
        work = "kill -STOP $PPID; work calls 6000; kill -CONT $PPID"
        result = self.sonde("run", "-o", "out", "-e", script, "--", "sh", "-c", work)
        self.warnings = result.stderr
        printed = int(self.shell("grep -c ^x out").stdout)
        self.assertLess(printed, 6000)
        self.assertEqual(printed + self.troubles("was dropped"), 6000)

    def test_loops_end(self):
        maps = self.run_script(
            f"""{GETPPID} {{ $i = 0; while ($i < 100) {{ @sum = sum($i); $i++; }} }}
            {GETPPID} {{ while (pid) {{ }} }}""",
            "calls 3",
        )
        self.assertEqual(maps, {"@sum": 3 * sum(range(100))})
        self.assertEqual(self.troubles("more turns than"), 3)

    def test_exit_in_the_kernel(self):
        maps = self.run_script(
            f"{GETPPID} {{ @n++; if (@n == 4) {{ exit(7); }} }}", "calls 50", status=7
        )
        self.assertEqual(maps, {"@n": 4})

    def test_refusals_name_the_cause(self):
        huge = "unroll (100) { unroll (20) { @[comm, pid] = hist(nsecs); } }"
        for script, words in {
            f"kprobe:vfs_read {{ {huge} }}": "too large for the kernel",
            "kprobe:vfs_raed { }": "no such function",
            "tracepoint:sched:sched_swich { }": "Did you mean: sched:sched_switch",
            "tracepoint:sched:sched_switch { @ = args.next; }": "Its arguments: prev_comm",
            "kprobe:vfs_read { @ = curtask->pdi; }": "struct task_struct has no member pdi",
            "kprobe:vfs_read { @ = sum(arg2 * 0.5); }": "has no real numbers",
            "kprobe:none_* { }": "nothing in the kernel matches",
        }.items():
            with self.subTest(script):
                self.assertIn(words, self.refusal(script))
        self.assertIn("CAP_BPF and CAP_PERFMON", self.refusal("kprobe:vfs_read { }", nobody=True))

    def test_without_btf(self):
        self.change("mount -t tmpfs none /sys/kernel/btf", "umount /sys/kernel/btf")
        self.assertIn("has no BTF", self.refusal("kprobe:vfs_read { @ = curtask->pid; }"))
        self.assertIn("CONFIG_DEBUG_INFO_BTF", self.refusal("fentry:vfs_read { }"))
        maps = self.run_script("kretprobe:vfs_read /retval == 4321/ { @ = count(); }", "reads 6")
        self.assertEqual(maps, {"@": 6})
        self.assertIn("may miss returns", self.warnings)

    def test_nothing_stays_after_a_kill(self):
        self.set_sysctl("net.core.bpf_jit_kallsyms", 1)
        script = "kprobe:vfs_read, fentry:vfs_write, tracepoint:sched:sched_switch { @ = count(); }"
        none_left = f"for i in $(seq 100); do {COUNT_PROGRAMS} >/dev/null || break; sleep 0.1; done"
        result = self.shell(
            f"""{none_left}
            sonde run -e '{script}' -- sh -c "{COUNT_PROGRAMS}; kill -KILL \\$PPID" | tail -1
            {none_left}
            {COUNT_PROGRAMS}""",
            status=1,
        )
        self.assertEqual(result.stdout.split(), ["3", "0"])

    def test_listing_and_doctor(self):
        self.assertIn("kprobe:vfs_readlink\n", self.sonde("run", "-l", "kprobe:vfs_read*").stdout)
        listed = self.sonde("run", "-lv", "tracepoint:sched:sched_wakeup").stdout
        self.assertIn("\n    char comm[16]\n    pid_t pid\n", listed)
        self.assertIn(" count\n", self.sonde("run", "-lv", "fentry:vfs_read").stdout)
        for nobody in (False, True):
            checks = {check["name"]: check for check in self.json("doctor", nobody=nobody)}
            self.assertEqual(checks["bpf"]["ok"], not nobody)
