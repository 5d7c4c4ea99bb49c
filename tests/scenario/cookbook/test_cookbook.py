"""Every command of docs/cookbook.md runs, and shows what its recipe is after."""

import re
import shutil

from harness import PROGRAMS, ROOT, Scenario, build, for_each, wait_until
from harness.servers import start_nginx, start_postgres

# For each heading, what the output of its commands must have.
EXPECTED = {
    "A slow request": [r'"/report"', r"\b4\b.*load_from_disk"],
    "What is different about the slow ones?": [
        r"clock_nanosleep \[system call\]",
        r"load_from_disk",
        r'path = "/report"',
    ],
    "Which lines are hot?": [r"% +\d+ +\d+ +for \(volatile int parsed", r"cmp"],
    "Why does it not start?": [r'openat\(.*"settings.conf".* = -1 ENOENT.*\n\t\w*open'],
    "strace": [
        r"close\(fd=3</.*libc.so",
        r"(?m)^ +\d+ +1 .* access$",
        r"clock_nanosleep\(.*tv_nsec",
    ],
    "A leak": [r"copy_path", r"\b10\b.*404|404.*\b10\b"],
    "Too many open files": [r"\b29 .*read_style.*\n +such as /dev/null", r"EMFILE"],
    "It grows, but the heap does not": [r"grew by .* -e mmap", r"50.0 MiB .* 100 +render_tile"],
    "A printf without a rebuild": [r"int\s+status", r'id ?[=:] ?187\b.*"/missing".*status ?= ?404'],
    "A process that is already running": [r"/missing"],
    "Why does it hang?": [
        r"waits for mutex accounts\[1\].lock, held by thread",
        r"Deadlock of 2 threads",
        r"transfer \(stuck.c:\d+\)\n +from = ",
    ],
    "Where does the time go, waiting included?": [
        r"handle_request(?s:.*)load_from_disk",
        r'"blocked" +"clock_nanosleep"',
    ],
    "A program that hangs or idles": [
        r"(?m)^waits ",
        r"clock_nanosleep\+0\s+nanosleep(?s:.*)load_from_disk",
    ],
    "Who makes whom wait?": [r"accounts\[1\]\.lock: .*\n  Holder caused(?s:.*)\n    audit "],
    "What ran before the crash?": [r'line="depth"(?s:.*)crash: signal=SIGSEGV.*\n\tread_setting'],
    "What does my build spend its time on?": [r"(?m)^ +2 .* cc1$", r'cc1\(argv=.*"settings.c"'],
    "Which library calls does it make?": [
        r"(?m)^ +4 .* usleep@plt",
        r"usleep@plt\(\$arg1=8000\) = 0\n\tload_from_disk",
    ],
    "What if this call fails?": [
        r"@calls: 200",
        r"handle_request(?s:.*)\]: 50\b",
        r"@\[503\]: 4\b",
    ],
    "The queries of PostgreSQL": [r"try --by 'shape\(q\)'", r'\b100 .*"END;" +pwrite64'],
    "The connections of nginx": [r"(?m)^ +20 .* connection\b"],
    "Did the change help?": [r"handle_request"],
    "A regression test for CI": [r"Within the limits: [1-9]\d* rows checked"],
    "Which lines ran?": [r"SF:.*server.c", r"DA:\d+,190\b"],
    "perf": [r"task-clock", r"\b200\b.*lookup"],
    "uftrace": [r"load_from_disk", r'lookup.*"/report"'],
    "bpftrace": [r"@\[/report\]: 4", r"/missing", r"load_from_disk", r"\b10\b.*lookup"],
    "heaptrack": [r"copy_path"],
}


def recipes():
    """The commands under each heading: whole lines, and code in tables."""
    found = {}
    for section in re.split(r"^#+ ", (ROOT / "docs/cookbook.md").read_text(), flags=re.M)[1:]:
        title, _, text = section.partition("\n")
        commands = re.findall(r"^sonde .*|(?<=`)sonde [^`]*", text, re.M)
        if commands:
            found[title] = (title, commands)
    return found


class Cookbook(Scenario):
    def start_servers(self, script):
        """Those that the commands name. Returns the variables that lead to them."""
        env = {}
        if "$POSTGRES" in script:
            postgres = start_postgres(self)
            env |= {"POSTGRES": str(postgres.process.pid), **postgres.env}
        if "$NGINX" in script:
            nginx = start_nginx(self)
            env |= {"NGINX": str(nginx.process.pid), "URL": "http://%s:%d/" % nginx.address}
        if "$HUNG" in script:
            hung = self.start(build("hangs/stuck.c", flags=["-pthread"]), "deadlock")
            while hung.read_line() != "ready":
                continue
            wait_until(lambda: "Deadlock" in self.sonde("stack", hung.pid).stdout, "it hangs")
            env |= {"HUNG": str(hung.pid)}
        return env

    @for_each(recipes())
    def test_recipe(self, recipe):
        title, commands = recipe
        server = shutil.copy(build("cookbook/server.c"), self.folder)
        running = self.start(server, "for ever")
        script = "\n".join(commands)
        for name in "bank", "settings", "tiles":
            if f"./{name}" in script:
                shutil.copy(build(f"cookbook/{name}.c"), self.folder)
        crashes = "./settings" in script
        for name in ("cookbook/bank.c", "cookbook/settings.c", "check.h"):
            shutil.copy(PROGRAMS / name, self.folder)
        env = {"PID": str(running.pid), **self.start_servers(script)}
        result = self.execute("sh", "-exc", script, env=env, status=139 if crashes else 0)
        self.assertIsNone(running.popen.poll())
        printed = result.stdout + re.sub(r"(?m)^\+ .*", "", result.stderr)
        for path in self.folder.glob("*.info"):
            printed += path.read_text()
        for pattern in EXPECTED[title]:
            self.assertRegex(printed, pattern)
