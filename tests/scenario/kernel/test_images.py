"""The files of a kernel that is not running, found by -r and -m. The guest has a real one's."""

import shutil

from harness import Scenario, build

RELEASE = "0.1-made-up"
UNLINKED = ["-c", "-fno-toplevel-reorder"]
LINKED = ["-nostdlib", "-static", "-no-pie", "-Wl,-e,_text", "-fno-toplevel-reorder"]


class Images(Scenario):
    def install(self, place: str, function: str, flags: list[str]) -> str:
        path = self.folder / "debug" / place
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build("kernel/image.c", flags=[*flags, f"-DSERVE={function}"]), path)
        return str(path)

    def probe(self, *arguments: str, status: int = 0) -> str:
        env = {"SONDE_DEBUG_PATH": str(self.folder / "debug")}
        result = self.sonde("probe", *arguments, env=env, status=status)
        return result.stdout + result.stderr

    def test_a_vmlinux_is_found_by_its_release(self) -> None:
        path = self.install(f"boot/vmlinux-{RELEASE}", "serve", LINKED)
        listing = [line.split() for line in self.execute("nm", path).stdout.splitlines()]
        at = {name: int(address, 16) for address, _, name in listing}
        self.assertIn(
            f"p:kprobes/serve _text+{at['serve'] - at['_text']} request=%di:s64 "
            f"served=@_text+{at['served'] - at['_text']}:s64\n",
            self.probe("-r", RELEASE, "-D", "serve request served"),
        )
        self.assertIn("served += request", self.probe("-r", RELEASE, "-L", "serve"))
        self.assertIn("linux-image-0.2-dbg", self.probe("-r", "0.2", "-L", "serve", status=1))

    def test_a_module_is_found_by_its_name(self) -> None:
        place = f"lib/modules/{RELEASE}/kernel/drivers/made-up.ko"
        path = self.install(place, "serve_module", UNLINKED)
        for choice in (["-r", RELEASE, "-m", "made_up"], ["-m", path]):
            self.assertIn(
                " made_up:serve_module+0 request=%di:s64 served=@served+0:s64\n",
                self.probe(*choice, "-D", "serve_module request served"),
            )
        self.assertEqual(self.probe("-m", path, "-F", "serve*"), "serve_module\n")
        self.assertIn("module other", self.probe("-r", RELEASE, "-m", "other", "-F", status=1))
