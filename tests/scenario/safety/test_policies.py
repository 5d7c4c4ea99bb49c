"""Under a security policy the program is not harmed, and sonde names the true cause."""

import subprocess

from attach.subject import Attaching
from harness import ROOT_USER, build, for_each, needs, sonde_path


def confined(action, call=None):
    number = call and subprocess.getoutput(f"echo SYS_{call} | cpp -P -include sys/syscall.h")
    return [build("lifecycle/confine.c"), action + (number.split()[-1] if call else "")]


class Policies(Attaching):
    def count_under(self, wrapper):
        command = [sonde_path(), "stat", "-P", "price%call", build("commands/shop.c"), "order 5"]
        return self.execute(*wrapper, *command, status=None)

    def test_no_executable_memory(self):
        result = self.count_under(confined("code"))
        self.assertEqual(result.status, 125)
        self.assertIn("forbids the process executable memory", result.stderr)

    @for_each(["memfd_create", "shmat"])
    def test_a_filter_that_sonde_shares_and_that_kills(self, call):
        result = self.count_under(["prlimit", "--fsize=100000", *confined("k", call)])
        self.assertIn(result.status, (0, 125))
        self.assertRegex(result.stderr, "seccomp|ulimit -f" if result.status else "price")

    def test_another_filter_is_not_taken_for_sondes_own(self):
        subject = self.start_subject(wrapper=confined("k", "memfd_create"))
        attach = [sonde_path(), "stat", "-P", "work", "-p", subject.pid, "--duration", "0.01"]
        result = self.execute(*confined("e", "acct"), *attach, status=1)
        self.assertIn("seccomp filter", result.stderr)
        self.assert_unharmed(subject)

    @needs(ROOT_USER)
    def test_root_is_not_told_to_be_root(self):
        wrapper = confined("e", "perf_event_open")
        result = self.execute(*wrapper, sonde_path(), "doctor", privileged=True, status=None)
        self.assertIn("security policy", result.stdout)
        self.assertNotIn("as root", result.stdout)

    @needs(ROOT_USER)
    def test_a_shadow_stack_is_refused(self):
        """Few machines have them, so /proc is made to say that this one does."""
        subject = self.start_subject()
        status = f"/proc/{subject.pid}/status"
        script = (
            f"(grep -v x86_Thread {status}; printf 'x86_Thread_features:\\tshstk\\n') > status; "
            f"mount --bind status {status}; sonde stat -P work -p {subject.pid} --duration 0.01"
        )
        result = self.execute("unshare", "--mount", "sh", "-c", script, privileged=True, status=1)
        self.assertIn("shadow stack", result.stderr)
        self.assert_unharmed(subject)


class FalseAlarms(Attaching):
    def test_data_that_looks_like_a_use_of_the_thread_register(self):
        source = self.folder / "data.c"
        source.write_text(
            "__attribute__((naked)) void die(void (*how)(void)) {\n"
            '__asm__("push %rax; call *%rdi; .byte 0x65, 0, 0, 0xc3"); }\n'
            "int main(void) { return 0; }\n"
        )
        self.assertEqual(self.stat("-P", "main", "--", build(source)).counts(), {"main": 1})
