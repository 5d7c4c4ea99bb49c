"""Drives a headless Firefox through Marionette, with real mouse and keyboard input."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .keyboard import Key
from .output import Json
from .process import wait_until
from .tab import Point, Tab

LOOPBACK = "127.0.0.1"
# The values of Firefox's preference for the colour scheme that pages are told of.
SCHEME_PREFERENCE, DARK, LIGHT = "layout.css.prefers-color-scheme.content-override", 0, 1
PREFERENCES = {
    # Firefox chooses a free port, and writes its number to a file in the profile.
    "marionette.port": 0,
    # These make pages look and move the same on every machine.
    "ui.prefersReducedMotion": 1,
    "general.smoothScroll": False,
    "layout.css.devPixelsPerPx": "1",
    SCHEME_PREFERENCE: LIGHT,
    # Firefox would otherwise open a search bar of its own when a page leaves "/" or "'" alone.
    "accessibility.typeaheadfind.manual": False,
    # Going back to a file loads it again, as in Chromium, and does not revive the old document.
    "browser.sessionhistory.max_total_viewers": 0,
    # These save the time and memory of pages that no test looks at.
    "browser.startup.page": 0,
    "browser.newtabpage.enabled": False,
    "browser.shell.checkDefaultBrowser": False,
    "dom.ipc.processPrelaunch.enabled": False,
    # The rest turn off whatever would use the network unasked.
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.blockedURIs.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.search.update": False,
    "browser.topsites.contile.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.blocklist.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}
ENVIRONMENT = {
    "MOZ_CRASHREPORTER_DISABLE": "1",
    # A release of Firefox ignores the preference for the server of remote settings without this.
    "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",
}
# Takes the console's messages about pages. It runs in the page's process, with Firefox's rights.
TAKE_CONSOLE = """
const storage = Cc["@mozilla.org/consoleAPI-storage;1"].getService(Ci.nsIConsoleAPIStorage);
const calls = storage.getEvents()
    .filter((each) => !each.chromeContext)
    .map((each) => ({ console: each.level, text: Array.from(each.arguments, String).join(" ") }));
const errors = Services.console.getMessageArray()
    .filter((each) => each instanceof Ci.nsIScriptError)
    .filter((each) => each.innerWindowID && !each.isFromChromeContext)
    .filter((each) => !(each.flags & (each.warningFlag | each.infoFlag)))
    .map((each) => ({ error: each.errorMessage, source: each.sourceName, line: each.lineNumber }));
storage.clearEvents();
Services.console.reset();
return JSON.stringify([...calls, ...errors]);
"""
# A window cannot be as narrow as a phone, so the element that holds the page gets the size.
SET_VIEWPORT = """
const [width, height] = arguments;
for (const limit of ["min", "max"]) {
    gBrowser.selectedBrowser.style.setProperty(`${limit}-width`, `${width}px`);
    gBrowser.selectedBrowser.style.setProperty(`${limit}-height`, `${height}px`);
}
"""
ROOM_FOR_TOOLBARS = 200
PRESS, RELEASE = {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}


def _proxy_preferences(port: int) -> Json:
    """Sends every request to one port, and lets none go directly when that port refuses it."""
    preferences: Json = {
        "network.proxy.type": 1,
        "network.proxy.allow_bypass": False,
        "network.proxy.allow_hijacking_localhost": True,
        "network.proxy.failover_direct": False,
    }
    for scheme in ("http", "ssl", "socks"):
        preferences |= {f"network.proxy.{scheme}": LOOPBACK, f"network.proxy.{scheme}_port": port}
    return preferences


def _move_to(at: Point) -> Json:
    return {"type": "pointerMove", "x": at[0], "y": at[1], "duration": 0}


def _keystrokes(kind: str, keys: list[Key]) -> list[Json]:
    return [{"type": kind, "value": key.webdriver_value} for key in keys]


class Firefox(Tab):
    """One tab of Firefox. A dialog fails the test at once.

    Its complaints leave out Firefox's warnings, and have a request only if that logged an error.
    """

    def __init__(self) -> None:
        super().__init__()
        self._calls = 0
        with ExitStack() as self._resources:
            connection = socket.create_connection((LOOPBACK, self._launch()))
            self._connection = self._resources.enter_context(connection)
            self._replies = self._resources.enter_context(connection.makefile("rb"))
            self._receive()  # Marionette speaks first, to say which protocol it has.
            self.call("WebDriver:NewSession")
            self.resize()
            self._resources = self._resources.pop_all()

    def _launch(self) -> int:
        """Starts Firefox with a new profile, and returns the port at which Marionette listens."""
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        assert program, "firefox is not installed; `make test` installs it"
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        profile = Path(self._resources.enter_context(folder))
        # A port that is bound but not listened at refuses connections, and nobody else can take it.
        dead_proxy = self._resources.enter_context(socket.socket())
        dead_proxy.bind((LOOPBACK, 0))
        preferences = PREFERENCES | _proxy_preferences(dead_proxy.getsockname()[1])
        (profile / "user.js").write_text(
            "".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in preferences.items())
        )

        log, port = profile / "output.log", profile / "MarionetteActivePort"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [program, "--headless", "--no-remote", "--profile", str(profile), "--marionette"]
                # Reading the console and sizing the viewport take scripts with Firefox's rights.
                + ["--remote-allow-system-access"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={"PATH": os.environ["PATH"], "HOME": folder.name, "TMPDIR": folder.name}
                | ENVIRONMENT,
                # It stays in the test's session, so that the runner ends it if the test is killed.
                preexec_fn=os.setpgrp,
            )

        def end() -> None:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

        def written_port() -> str:
            assert process.poll() is None, f"Firefox has exited:\n{log.read_text()}"
            return port.read_text() if port.exists() else ""

        self._resources.callback(end)
        return int(wait_until(written_port, "Firefox listens"))

    def close(self) -> None:
        self._resources.close()

    def _receive(self) -> Any:
        """A message is its length in decimal, a colon, and that many bytes of JSON."""
        length = b""
        while (byte := self._replies.read(1)) != b":":
            assert byte, "the browser has exited"
            length += byte
        return json.loads(self._replies.read(int(length)))

    def call(self, command: str, **parameters: Any) -> Any:
        self._calls += 1
        request = json.dumps([0, self._calls, command, parameters]).encode()
        self._connection.sendall(b"%d:%b" % (len(request), request))
        _, number, error, result = self._receive()
        assert number == self._calls and not error, f"{command} {parameters}: {error}"
        return result

    def _execute(self, body: str, *arguments: Any, **options: Any) -> Any:
        return self.call("WebDriver:ExecuteScript", script=body, args=arguments, **options)["value"]

    def _execute_in_window(self, body: str, *arguments: Any) -> None:
        """Runs a function's body in Firefox's own window, which is around the page."""
        self.call("Marionette:SetContext", value="chrome")
        try:
            self._execute(body, *arguments)
        finally:
            self.call("Marionette:SetContext", value="content")

    def evaluate(self, script: str) -> Any:
        # Marionette runs the body of a function, which has no value without a return statement.
        return self._execute("return eval(arguments[0]);", script)

    def _collect_complaints(self) -> None:
        self._complaints += json.loads(self._execute(TAKE_CONSOLE, sandbox="system"))

    def _leave_page(self, command: str, **parameters: Any) -> None:
        # The console forgets a page's messages when the page goes.
        self._collect_complaints()
        self.call(command, **parameters)

    def _navigate(self, address: str) -> None:
        self._leave_page("WebDriver:Navigate", url=address)

    def _reload(self) -> None:
        self._leave_page("WebDriver:Refresh")

    def _traverse_history(self, step: int) -> None:
        self._leave_page("WebDriver:Back" if step < 0 else "WebDriver:Forward")

    def _set_viewport(self, width: int, height: int) -> None:
        self.call("WebDriver:SetWindowRect", width=width, height=height + ROOM_FOR_TOOLBARS)
        self._execute_in_window(SET_VIEWPORT, width, height)

    def _set_colour_scheme(self, dark: bool) -> None:
        self._execute_in_window(
            "Services.prefs.setIntPref(...arguments);", SCHEME_PREFERENCE, DARK if dark else LIGHT
        )

    def _capture(self) -> str:
        return str(self.call("WebDriver:TakeScreenshot", full=False, hash=False)["value"])

    def _perform(self, device: str, actions: list[Json], held: list[Key]) -> None:
        """Has the "pointer", the "wheel" or a "key" act while some keys are held."""
        for kind, steps in (("key", _keystrokes("keyDown", held)), (device, actions)):
            if steps:
                source = {"type": kind, "id": kind, "actions": steps}
                self.call("WebDriver:PerformActions", actions=[source])
        # This lets go of the held keys, and keeps the next click from counting as a double click.
        self.call("WebDriver:ReleaseActions")

    def _move_mouse(self, at: Point) -> None:
        self._perform("pointer", [_move_to(at)], [])

    def _drag_mouse(self, start: Point, end: Point, held: list[Key], clicks: int) -> None:
        presses = [PRESS, RELEASE] * (clicks - 1) + [PRESS]
        moves = [_move_to(end)] if end != start else []
        self._perform("pointer", [_move_to(start), *presses, *moves, RELEASE], held)

    def _turn_wheel(self, at: Point, distance: float, held: list[Key]) -> None:
        # WebDriver takes only whole numbers for the wheel.
        place = {"x": round(at[0]), "y": round(at[1])}
        turn = {"type": "scroll", "deltaX": 0, "deltaY": round(distance), **place}
        self._perform("wheel", [turn], held)

    def _press_key(self, key: Key, held: list[Key]) -> None:
        self._perform("key", _keystrokes("keyDown", [key]) + _keystrokes("keyUp", [key]), held)
