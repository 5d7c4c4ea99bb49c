"""A copy installed from a fresh clone works for an ordinary user, with the clone gone."""

import os
import pty
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, Scenario, build, for_each

BASH_COMPLETE = """
source /usr/share/bash-completion/bash_completion && source "$0" || exit
compopt() { :; }
COMP_CWORD=$1 COMP_WORDS=("${@:2}") COMP_LINE="${*:2}"
typed=${COMP_WORDS[*]:0:COMP_CWORD+1}
COMP_POINT=${#typed}
_sonde
printf '%s\\n' "${COMPREPLY[@]}"
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"


class Installed(Scenario):
    timeout_seconds = 600

    @classmethod
    def setUpClass(cls):
        place = Path(tempfile.mkdtemp(prefix="sonde-install-"))
        place.chmod(0o755)
        cls.addClassCleanup(shutil.rmtree, place)
        clone, cls.prefix, cls.unpacked = place / "clone", place / "prefix", place / "deb/usr"
        if (ROOT / ".git").exists():
            run("git", "clone", "--depth=1", f"file://{ROOT}", clone)
        else:
            shutil.copytree(
                ROOT, clone, ignore=shutil.ignore_patterns("build", "build-*", "node_modules")
            )
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "BUILD"))}
        run("make", "install", f"PREFIX={cls.prefix}", cwd=clone, env=environment)
        run("make", "deb", cwd=clone, env=environment)
        (package,) = clone.glob("build/sonde_*.deb")
        cls.control = subprocess.check_output(["dpkg-deb", "--field", package], text=True)
        run("dpkg-deb", "--extract", package, cls.unpacked.parent)
        shutil.rmtree(clone)

    def commands(self):
        return self.json("help")

    @for_each(["prefix", "unpacked"])
    def test_records_and_reports_from(self, tree):
        sonde = getattr(self, tree) / "bin/sonde"
        self.execute(sonde, "record", "-P", "*%call", "--", build("control/nested.c"))
        self.assertRegex(self.execute(sonde, "report").stdout, r"\b20\b.* inner")
        self.execute(sonde, "view", "-o", "page.html")
        self.assertIn("</script>", (self.folder / "page.html").read_text())

    def test_the_package_depends_on_its_libraries(self):
        self.assertRegex(self.control, r"Depends: .*libdw.*libzydis")

    def test_each_command_has_a_manual_page_with_every_option(self):
        def formatted(name):
            page = self.prefix / f"share/man/man1/{name}.1"
            result = self.execute("groff", "-man", "-ww", "-Tutf8", "-P-cbou", page)
            self.assertEqual(result.stderr, "")
            return result.stdout

        overview = formatted("sonde")
        for command in self.commands():
            self.assertIn(f"sonde-{command['name']}(1)", overview)
            page = formatted(f"sonde-{command['name']}")
            usage = self.sonde(command["name"], "--help").stdout
            for option in re.findall(r"^  (?:-\w, |    )(--[\w-]+)", usage, re.M):
                self.assertIn(option, page)

    def test_the_manual_of_scripts_is_a_manual_page(self):
        page = self.prefix / "share/man/man7/sonde-scripts.7"
        result = self.execute("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=400n", page)
        self.assertEqual(result.stderr, "")
        source = (ROOT / "docs/scripts.md").read_text()
        examples = "".join(re.findall(r"^```console\n(.*?)^```", source, re.M | re.S))
        for code in examples.splitlines() + re.findall(r"(?<!`)`([^`\n]+)`", source):
            self.assertIn(code, result.stdout)

    @for_each(["prefix", "unpacked"])
    def test_the_scripts_run_by_themselves_from(self, tree):
        root = getattr(self, tree)
        tools = root / "share/sonde/tools"
        self.assertCountEqual(os.listdir(tools), [path.name for path in ROOT.glob("tools/*.bt")])
        command = [tools / "rate.bt", "inner", "--", build("control/nested.c")]
        result = self.execute(*command, env={"PATH": f"{root}/bin:/usr/bin"})
        self.assertIn("@calls[inner]: 20\n", result.stdout)

    def complete_in_bash(self, line):
        """What is offered for the word that ends in ^."""
        words = line.split()
        index = next(i for i, word in enumerate(words) if word.endswith("^"))
        words[index] = words[index][:-1]
        script = self.prefix / "share/bash-completion/completions/sonde"
        return self.execute("bash", "-c", BASH_COMPLETE, script, index, *words).stdout.split()

    def test_bash_completes(self):
        (self.folder / "older.data").touch()
        (self.folder / "own.bt").touch()
        for line, expected in {
            "sonde rec^": ["record"],
            "sonde stat --no-inh^": ["--no-inherit"],
            "sonde report -i old^": ["older.data"],
            "sonde export --format p^": ["perfetto", "pprof"],
            "sonde stat -e task-c^": ["task-clock"],
            f"sonde stat -P oute^ -- {build('control/nested.c')}": ["outer"],
            "sonde record -P main -- redis-ben^": ["redis-benchmark"],
            "sonde run lat^": ["latency"],
            "sonde run -q ow^": ["own.bt"],
            "sonde run -f j^": ["json"],
            "sonde run latency main -- redis-ben^": ["redis-benchmark"],
        }.items():
            self.assertEqual(sorted(set(self.complete_in_bash(line))), expected, line)

    def test_zsh_completes(self):
        (self.folder / ".zshrc").write_text(
            f"fpath=({self.prefix}/share/zsh/site-functions $fpath)\n"
            "autoload compinit; compinit -u\n"
            'note() { print -r -- "$BUFFER" >>lines; BUFFER= }\n'
            'zle -N note; bindkey "^N" note\n'
        )
        lines = {
            "sonde rec": "sonde record ",
            "sonde stat --no-inh": "sonde stat --no-inherit ",
            "sonde export --format pp": "sonde export --format pprof ",
            "sonde stat -e task-c": "sonde stat -e task-clock ",
            "sonde record -P main -- redis-ben": "sonde record -P main -- redis-benchmark ",
            "sonde run lat": "sonde run latency ",
            "sonde run -f j": "sonde run -f json ",
            "sonde run latency main -- redis-ben": "sonde run latency main -- redis-benchmark ",
        }
        keyboard, terminal = pty.openpty()
        options = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        shell = self.start("setsid", "-w", "zsh", "-di", env={"TERM": "dumb"}, **options)
        os.close(terminal)
        with open(keyboard, "r+b", buffering=0) as keys:
            keys.write("".join(f"{line}\t\x0e" for line in lines).encode() + b"exit\n")
            shell.popen.wait()
        self.assertEqual((self.folder / "lines").read_text().splitlines(), list(lines.values()))
