"""The flags of `sonde run`, the forms of a script's file, and the ways in which a run ends."""

import json
import os
import pty
import shutil
import signal
from pathlib import Path

from harness import PYTHON, build, for_each, sonde_path, wait_until
from scripting import ORDERS, Scripting, lines_of

SCRIPT = '// Adds.\n#define SUM 1 + \\\n 2\nBEGIN\n{\n\tprintf("%d\\n", SUM);\n\texit();\n}\n'
FILES = {
    "crlf": SCRIPT.replace("\n", "\r\n"),
    "cr": "#!/usr/bin/env bpftrace\r" + SCRIPT.replace("\n", "\r"),
    "byte_order_mark": "\ufeff" + SCRIPT,
    "interpreter": "#!/usr/bin/env bpftrace\n" + SCRIPT,
    "all_at_once": "\ufeff#!/usr/bin/env bpftrace\r\n" + SCRIPT.replace("\n", "\r\n").rstrip(),
}
HOSTILE = '\x1b[31m"%s\\ é'


class Files(Scripting):
    @for_each(FILES)
    def test_form(self, text):
        (self.folder / "script.bt").write_bytes(text.encode())
        self.assertEqual(lines_of(self.sonde("run", "-q", "script.bt").stdout), ["3"])

    def test_a_folder_or_a_program_does_not_hide_a_script_of_its_name(self):
        (self.folder / "io").mkdir()
        shutil.copy(build(ORDERS), self.folder / "execs")
        for name in ("io", "execs"):
            self.assertIn("Attaching", self.sonde("run", name, "--", "true").stdout)

    def test_a_command_that_never_starts_is_not_said_to_run(self):
        result = self.sonde("run", "-q", "-e", "BEGIN { exit(); }", "--", "echo", "ran")
        self.assertEqual((lines_of(result.stdout), result.stderr), ([], ""))

    def test_a_process_outlives_its_first_thread(self):
        code = """import ctypes, os, threading, time
threading.Thread(target=time.sleep, args=(60,)).start()
print(os.getpid(), flush=True)
ctypes.CDLL(None).pthread_exit(0)"""
        pid = self.start(PYTHON, "-c", code).read_line()
        wait_until(
            lambda: "zombie" in Path(f"/proc/{pid}/status").read_text(), "the first thread to end"
        )
        script = "interval:ms:20 { @n++; if (@n == 3) { exit(); } }"
        self.assertEqual(self.printed(script, "-p", pid), ["@n: 3"])

    def test_standard_input(self):
        self.assertEqual(lines_of(self.sonde("run", "-q", "-", stdin=SCRIPT).stdout), ["3"])

    def test_headers_from_the_command_line(self):
        (self.folder / "include").mkdir()
        (self.folder / "include/a.h").write_text("#define A 4\n")
        (self.folder / "b.h").write_text("enum { B = 5 };\n")
        script = "#include <a.h>\nBEGIN { print(A * B); exit(); }"
        self.assertEqual(self.printed(script, "-I", "include", "--include", "b.h"), ["20"])


class Flags(Scripting):
    @for_each(["line", "none", "full"])
    def test_buffering_loses_nothing(self, mode):
        lines = self.printed('at:"charge" { print(quantity); }', "-B", mode, "--", build(ORDERS))
        self.assertEqual(lines, ["2", "3", "4"])

    def test_verbose_names_the_probes(self):
        program = build(ORDERS)
        _, result = self.script(f"uprobe:{program}:pai* {{ }}", "-v", "--", program)
        self.assertEqual(
            result.stderr, f"sonde: attaching uprobe:{program}:paint, which runs in the program\n"
        )

    def test_list(self):
        shutil.copy(build(ORDERS), self.folder)
        listed = self.sonde("run", "-lv", "uprobe:./orders:lab*").stdout
        self.assertEqual(listed, "uprobe:./orders:label\n    const char * text\n")
        self.assertIn("no script", self.sonde("run", "-l", "-e", "END { }", status=1).stderr)

    def test_with_c_the_words_after_two_dashes_are_parameters(self):
        lines = self.printed("END { print((str($1), $2)); }", "-c", "true", "--", "-x", "-5")
        self.assertEqual(lines, ["(-x, -5)"])


class Endings(Scripting):
    def test_the_status_is_the_commands_unless_the_script_gives_one(self):
        self.script("END { }", "--", "sh", "-c", "exit 3", status=3)
        self.script("END { }", "--", "./missing", status=127)
        self.script("END { exit(4); }", "--", "sh", "-c", "exit 3", status=4)
        self.script("BEGIN { exit(5); }", status=5)

    @for_each({"interrupt": signal.SIGINT, "terminate": signal.SIGTERM})
    def test_a_signal_runs_end_and_prints_the_maps(self, number):
        run = self.start_sonde("run", "-e", 'BEGIN { @a = 1; } END { print("end"); }')
        self.assertEqual(run.read_line(), "Attaching 2 probes...")
        run.signal(number)
        self.assertEqual(lines_of(run.finish().stdout), ["end", "@a: 1"])

    def test_a_closed_pipe_ends_the_run_quietly(self):
        pipeline = '"$0" run -q -e "interval:ms:1 { print(7); }" | head -n 2'
        result = self.execute("sh", "-c", pipeline, sonde_path())
        self.assertEqual((result.stdout, result.stderr), ("7\n7\n", ""))

    def test_a_full_disk_is_an_error(self):
        result = self.sonde("run", "-o", "/dev/full", "-e", "BEGIN { exit(); }", status=1)
        self.assertIn("No space left on device", result.stderr)


class TextOfTheProgram(Scripting):
    SHOW = r'at:"label" { printf("%s\n", text); print((text, 1)); @[text] = text; }'

    def test_is_unchanged_in_a_file(self):
        lines = self.printed(self.SHOW, "--", build(ORDERS), HOSTILE)
        self.assertEqual(lines, [HOSTILE, f"({HOSTILE}, 1)", f"@[{HOSTILE}]: {HOSTILE}"])

    def test_is_quoted_in_json(self):
        lines = self.printed(self.SHOW, "-f", "json", "--", build(ORDERS), HOSTILE)
        expected = [HOSTILE + "\n", [HOSTILE, 1], {"@": {HOSTILE: HOSTILE}}]
        self.assertEqual([json.loads(line)["data"] for line in lines], expected)

    def test_cannot_steer_a_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        command = f'exec "$@" >&{terminal}', "bash", sonde_path(), "run", "-e", self.SHOW
        self.execute("bash", "-c", *command, "--", build(ORDERS), HOSTILE, pass_fds=[terminal])
        os.write(terminal, b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += os.read(screen, 4096)
        self.assertEqual((shown.count(b"[31m"), shown.count(b"\x1b")), (4, 0))
