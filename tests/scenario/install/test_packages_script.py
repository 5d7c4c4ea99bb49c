"""The script that installs missing packages, against stand-ins for apt, dpkg and sudo."""

import shutil

from harness import ROOT, Scenario

GROUP = """
# a comment
present
absent
too-new | older  # only the second exists in this release
command:sed | sed-package
command:missing-program | its-package
"""

STAND_INS = {
    "dpkg-query": "printf 'installed present\\nconfig-files absent\\n'",
    "apt-cache": 'case $2 in too-new) ;; *) echo "  Candidate: 1.0" ;; esac',
    "apt-get": 'echo "$*" >>calls',
    "sudo": 'echo sudo >>calls; exec "$@"',
}


class InstallPackages(Scenario):
    def run_script(self, *arguments, without=(), group=GROUP, **options):
        tools = self.folder / "bin"
        tools.mkdir()
        for name in "bash sed awk dirname xargs fold env echo".split():
            (tools / name).symlink_to(shutil.which(name))
        for name in STAND_INS.keys() - set(without):
            (tools / name).write_text(f"#!/bin/sh\n{STAND_INS[name]}\n")
            (tools / name).chmod(0o755)
        (self.folder / "packages").mkdir()
        (self.folder / "packages/group.txt").write_text(group)
        script = shutil.copy(ROOT / "scripts/install-packages", self.folder)
        return self.execute("env", f"PATH={tools}", script, *arguments, "group", **options)

    def calls(self):
        path = self.folder / "calls"
        return path.read_text().splitlines() if path.exists() else []

    def test_installs_what_is_missing_through_sudo_and_says_so(self):
        self.assertIn("Installing missing packages through sudo: absent", self.run_script().stdout)
        self.assertEqual(self.calls()[-2], "sudo")
        self.assertRegex(self.calls()[-1], "--no-install-recommends absent older its-package$")

    def test_is_silent_when_nothing_is_missing(self):
        self.assertEqual((self.run_script(group="present\n").stdout, self.calls()), ("", []))

    def test_without_sudo_gives_the_command_for_root(self):
        result = self.run_script(without=["sudo"], status=1)
        self.assertIn("As root, run: apt-get install absent", result.stderr)

    def test_names_the_packages_on_other_distributions(self):
        result = self.run_script(without=["apt-get"])
        self.assertIn("present absent too-new sed-package its-package", result.stdout)
        self.assertEqual(self.calls(), [])
