"""Drives a headless Chromium through its DevTools pipe, with real mouse and keyboard input."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from typing import Any

from .keyboard import Key
from .output import Json
from .tab import BLANK, Point, Tab

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-prefers-reduced-motion",
]
MODIFIER_BITS = {"Alt": 1, "Control": 2, "Shift": 8}


def _modifier_bits(held: list[Key]) -> int:
    return sum(MODIFIER_BITS[key.name] for key in held)


class Browser(Tab):
    """One tab of Chromium. A dialog fails the test at once."""

    def __init__(self) -> None:
        super().__init__()
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "chromium is not installed; `make test` installs it"
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program]
            + [*FLAGS, f"--user-data-dir={self._profile.name}", BLANK],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "HOME": self._profile.name},
            start_new_session=True,
            bufsize=0,
        )
        self._unread = b""
        self._calls = 0
        self._arrivals: list[str] = []  # the kinds of the navigations that have just ended
        self._session: Json = {}
        target = self.call("Target.createTarget", url=BLANK)
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network", "Page"):
            self.call(f"{domain}.enable")
        # A headless tab may lack the focus, without which a page cannot use the clipboard.
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize()

    def close(self) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        with self._process:
            self._profile.cleanup()

    def _receive(self) -> Json:
        assert self._process.stdout
        while b"\0" not in self._unread:
            more = self._process.stdout.read(1 << 20)
            assert more, "the browser has exited"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return dict(json.loads(message))

    def _notice(self, event: Json) -> None:
        method = event.get("method")
        assert method != "Page.javascriptDialogOpening", f"the page opened a dialog: {event}"
        if method == "Network.requestWillBeSent":
            if event["params"]["request"]["url"] not in self._opened:
                self._complaints.append(event)
        elif method in ("Page.frameNavigated", "Page.navigatedWithinDocument"):
            self._arrivals.append(method)
        elif method in ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded"):
            self._complaints.append(event)

    def call(self, method: str, **parameters: Any) -> Json:
        assert self._process.stdin
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._calls:
            self._notice(message)
        assert "error" not in message, f"{method}: {message}"
        return dict(message["result"])

    def evaluate(self, script: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, f"{script}: {reply}"
        return reply["result"].get("value")

    def clipboard(self) -> str:
        """The text on the clipboard, which a headless Chromium shares with no other program."""
        # Granting some permissions denies all others, so the page's right to write is named too.
        permissions = ["clipboardReadWrite", "clipboardSanitizedWrite"]
        self.call("Browser.grantPermissions", permissions=permissions)
        return str(self.evaluate("navigator.clipboard.readText()"))

    def _collect_complaints(self) -> None:
        """Chromium sends them unasked, and `call` has noted those that came before its reply."""

    def _load(self, method: str, **parameters: Any) -> None:
        self._arrivals.clear()
        self.call(method, **parameters)
        while "Page.frameNavigated" not in self._arrivals:
            self._notice(self._receive())

    def _navigate(self, address: str) -> None:
        self._load("Page.navigate", url=address)

    def _reload(self) -> None:
        self._load("Page.reload")

    def _traverse_history(self, step: int) -> None:
        history = self.call("Page.getNavigationHistory")
        index = history["currentIndex"] + step
        assert 0 <= index < len(history["entries"]), f"the history ends here: {history}"
        self._arrivals.clear()
        self.call("Page.navigateToHistoryEntry", entryId=history["entries"][index]["id"])
        while not self._arrivals:
            self._notice(self._receive())

    def _set_viewport(self, width: int, height: int) -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def _set_colour_scheme(self, dark: bool) -> None:
        feature = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def _capture(self) -> str:
        return str(self.call("Page.captureScreenshot", format="png")["data"])

    def _mouse(self, kind: str, at: Point, held: list[Key], **more: Any) -> None:
        self.call(
            "Input.dispatchMouseEvent",
            type=kind,
            x=at[0],
            y=at[1],
            modifiers=_modifier_bits(held),
            **more,
        )

    def _move_mouse(self, at: Point) -> None:
        self._mouse("mouseMoved", at, [])

    def _drag_mouse(self, start: Point, end: Point, held: list[Key], clicks: int) -> None:
        self._mouse("mouseMoved", start, held)
        for count in range(1, clicks):
            self._mouse("mousePressed", start, held, button="left", clickCount=count)
            self._mouse("mouseReleased", start, held, button="left", clickCount=count)
        self._mouse("mousePressed", start, held, button="left", clickCount=clicks)
        if end != start:
            self._mouse("mouseMoved", end, held, button="left")
        self._mouse("mouseReleased", end, held, button="left", clickCount=clicks)

    def _turn_wheel(self, at: Point, distance: float, held: list[Key]) -> None:
        self._mouse("mouseWheel", at, held, deltaX=0, deltaY=distance)

    def _key(self, kind: str, key: Key, held: list[Key], text: str = "") -> None:
        self.call(
            "Input.dispatchKeyEvent",
            type=kind,
            key=key.name,
            code=key.code,
            windowsVirtualKeyCode=key.virtual_code,
            modifiers=_modifier_bits(held),
            text=text,
        )

    def _press_key(self, key: Key, held: list[Key]) -> None:
        for index, modifier in enumerate(held):
            self._key("keyDown", modifier, held[: index + 1])
        is_shortcut = any(modifier.name != "Shift" for modifier in held)
        self._key("keyDown", key, held, "" if is_shortcut else key.text)
        self._key("keyUp", key, held)
        for index, modifier in reversed(list(enumerate(held))):
            self._key("keyUp", modifier, held[:index])
