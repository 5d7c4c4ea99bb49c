"""A script prints the same as eBPF as it does in the program, where bpftrace vouches for it.

With -a, the probes of each script of the corpus become the kernel's uprobes.
"""

import base64
import re
import shlex

from guest import GuestScenario
from harness import Scenario, build, for_each, scaled, timeout
from harness.script_corpus import BUILDS, read_corpus

# What the kernel cannot do. A script that asks for it must be refused in these words.
REFUSALS = "has no real numbers|is not supported in (a clause that runs in )?the kernel"
# Their answers depend on the machine, on its headers, or on probing only one process.
NOT_COMPARABLE = re.compile(r"#include <|\b(username|uid|gid|cgroup|cgroupid|system)\b")


def comparable():
    scripts = {
        name: script
        for name, script in read_corpus().items()
        if script.status == "0" and not NOT_COMPARABLE.search(script.text)
    }
    return dict(list(scripts.items())[:: scaled(9, 1)])


@timeout(scaled(300, 3000))
class BackEnd(GuestScenario, Scenario):
    @classmethod
    def programs(cls):
        return {f"subject-{name}": build("scripts/subject.c", way) for name, way in BUILDS.items()}

    def setUp(self):
        Scenario.setUp(self)

    def in_program(self, script):
        arguments = "sonde", "run", *script.command_line("text")
        result = Scenario.execute(self, *arguments, env=script.environment)
        return result.stdout.replace(str(self.folder), "/tmp/test")

    def in_kernel(self, script, files):
        lines = ["rm -rf /tmp/test; mkdir /tmp/test; cd /tmp/test"]
        lines += [f"cp /bin/subject-{script.build} subject"]
        for file in files:
            if file.name != "subject":
                lines += [
                    f"echo {base64.b64encode(file.read_bytes()).decode()} | base64 -d >{file.name}"
                ]
        settings = [f"{name}={value}" for name, value in script.environment.items()]
        lines += [
            shlex.join(["env", *settings, "sonde", "run", "-a", *script.command_line("text")])
        ]
        return self.guest.shell("\n".join(lines))

    @for_each(comparable())
    def test_script(self, script):
        result = self.in_kernel(script, script.fill(self.folder))
        if result.status:
            self.assertRegex(result.stderr, REFUSALS)
        else:
            self.assertEqual(self.in_program(script), result.stdout, script.text + result.stderr)
