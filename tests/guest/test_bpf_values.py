"""What a script in the kernel is given: a tracepoint's fields, builtins, and whose hits."""

import re

from guest import GuestScenario
from harness import GCC, build, timeout
from harness.output import parse_lines

FRAMED = GCC.plus("-fno-omit-frame-pointer", "-O0")
GETPPID = 'tracepoint:syscalls:sys_enter_getppid /comm == "work"/'
GROUP = "/sys/fs/cgroup/outer"


@timeout(300)
class Values(GuestScenario):
    @classmethod
    def programs(cls):
        return {"work": build("kernel/work.c", FRAMED)}

    def maps(self, text, command, *flags, under=()):
        words = ["sonde", "run", "-f", "json", *flags, "-e", text, "--", "sh", "-c", command]
        result = self.execute(*under, *words)
        self.warnings = result.stderr
        printed = [line["data"] for line in parse_lines(result.stdout) if line["type"] == "map"]
        return {name: value for each in printed for name, value in each.items()}

    def test_fields_of_tracepoints(self):
        maps = self.maps(
            f"""
            t:sched:sched_process_exec /args.filename == "/bin/work"/ {{
                @keys[args.filename, str(args.filename), str(args.filename + 5, 2)] = count();
            }}
            {GETPPID} {{ @numbers[args.__syscall_nr, *(int32 *)(ctx + 8)] = count(); }}
            """,
            "/bin/work calls 3",
        )
        self.assertEqual(maps, {"@keys": {"/bin/work,/bin/work,wo": 1}, "@numbers": {"110,110": 3}})

    def test_a_field_that_is_printed_in_hex_keeps_its_sign(self):
        self.change("mkdir tracing; mount -t tracefs none tracing", "umount tracing")
        described = self.shell("cat tracing/events/power/pm_qos_update_flags/format").stdout
        self.assertRegex(described, r"(?s)curr_value;[^\n]*signed:1;.* curr_value=0x%")
        maps = self.maps(
            "t:power:pm_qos_update_flags { @ = args.curr_value; } END { @ = -1; @less = @ < 0; }",
            "true",
        )
        self.assertEqual(maps, {"@": -1, "@less": 1})

    def test_a_list_has_only_the_fields_that_the_kernel_gives(self):
        listed = self.sonde("run", "-lv", "t:syscalls:sys_exit_read").stdout
        self.assertEqual(re.findall(r"^ .* (\w+)$", listed, re.M), ["__syscall_nr", "ret"])

    def test_lists_of_probes_and_types(self):
        listed = self.sonde("run", "-l", "*getppid").stdout.split()
        self.assertTrue(any(re.fullmatch(r"kprobe:\w*_sys_getppid", each) for each in listed))
        self.assertIn("tracepoint:syscalls:sys_enter_getppid", listed)
        self.assertEqual(
            self.sonde("run", "-lv", "struct path").stdout,
            "struct path {\n    struct vfsmount * mnt;\n    struct dentry * dentry;\n};\n",
        )

    def test_ctx_and_jiffies(self):
        maps = self.maps(
            """kprobe:vfs_read /comm == "work" && ctx->dx == 4321/ {
                $before = *kaddr("jiffies");
                $now = jiffies;
                @[$before <= $now && $now <= *kaddr("jiffies")] = count();
            }""",
            "work reads 5",
        )
        self.assertEqual(maps, {"@": {"1": 5}})

    def test_one_string_that_was_read_is_found_in_another(self):
        maps = self.maps(
            """t:syscalls:sys_enter_openat /str(args.filename) == "/no/such/file"/ {
                $whole = str(args.filename);
                @[strcontains($whole, str(args.filename + 3, 9)),
                  strcontains(str(args.filename, 12), $whole)] = count();
            }""",
            "work fails 2",
        )
        self.assertEqual(maps, {"@": {"1,0": 2}})

    def test_a_stack_does_not_start_in_the_probe_itself(self):
        maps = self.maps(
            """fentry:vfs_read /args.count == 4321/ { @entry[kstack(2)] = count(); }
            rawtracepoint:sys_enter /comm == "work" && arg1 == 0/ { @raw[kstack(1)] = count(); }
            kprobe:vfs_read /arg2 == 4321/ { @kprobe[kstack(2)] = count(); }""",
            "work reads 1",
        )
        names = {name: re.findall(r"([\w.]+)\+", *stacks) for name, stacks in maps.items()}
        self.assertEqual(names["@entry"], names["@kprobe"])
        self.assertEqual(names["@entry"][0], "vfs_read")
        self.assertRegex(*maps["@raw"], "syscall")

    def test_some_cpus(self):
        both = "taskset 1 work calls 10; taskset 2 work calls 7"
        self.assertEqual(
            self.maps(f"{GETPPID} {{ @[cpu] = count(); }}", both, "-C", "1"), {"@": {"1": 7}}
        )

    def test_a_control_group_and_those_below_it(self):
        self.change(f"mkdir -p {GROUP}/inner", f"rmdir {GROUP}/inner {GROUP}")
        maps = self.maps(
            f"{GETPPID} {{ @[cgroup_path(cgroup)] = count(); }}",
            f"work calls 10; echo $$ > {GROUP}/cgroup.procs; work calls 7;"
            f"echo $$ > {GROUP}/inner/cgroup.procs; exec work calls 2",
            "-G",
            "outer",
        )
        self.assertEqual(maps, {"@": {"cgroup:/outer": 7, "cgroup:/outer/inner": 2}})

    def test_in_a_namespace_of_pids(self):
        maps = self.maps(
            """t:syscalls:sys_enter_getppid /comm == "work" && pid == cpid/ { @calls = count(); }
            uprobe:/bin/work:read_once { @stacks[ustack(1)] = count(); }""",
            "work calls 10; exec work calls 7 reads 3 sleeps 100",
            "-a",
            under=["unshare", "-p", "-f", "-m", "--mount-proc"],
        )
        self.assertEqual(maps["@calls"], 7)
        self.assertEqual([stack.split() for stack in maps["@stacks"]], [["read_once+0"]])
        self.assertIn("PID namespace", self.warnings)
