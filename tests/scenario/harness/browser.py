"""Drives a headless Chromium through its DevTools pipe, with real mouse and keyboard input."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .output import Json
from .process import wait_until

WIDTH, HEIGHT = 1280, 800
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
MODIFIERS = {"": 0, "ctrl": 2, "shift": 8}
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"

Point = tuple[float, float]


class Browser:
    """One tab. `complaints` gathers console output, exceptions, dialogs and requests."""

    def __init__(self) -> None:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "chromium is not installed; `make test` installs it"
        self.complaints: list[Json] = []
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program]
            + [*FLAGS, f"--user-data-dir={self._profile.name}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "HOME": self._profile.name},
            start_new_session=True,
            bufsize=0,
        )
        self._unread = b""
        self._calls = 0
        self._address = ""
        self._session: Json = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=WIDTH,
            height=HEIGHT,
            deviceScaleFactor=1,
            mobile=False,
        )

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
            if event["params"]["request"]["url"] != self._address:
                self.complaints.append(event)
        elif method in ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded"):
            self.complaints.append(event)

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

    def open(self, path: Path, ready: str = "main > *") -> None:
        """Loads a file, and waits until it has an element that matches `ready`."""
        self._address = path.as_uri()
        self.evaluate("window.replaced = true")
        self.call("Page.navigate", url=self._address)
        found = f"!window.replaced && !!document.querySelector({json.dumps(ready)})"
        wait_until(lambda: self.complaints or self.evaluate(found), f"{path} is shown")
        assert not self.complaints, self.complaints
        self.evaluate(TWO_FRAMES)

    def texts(self, selector: str) -> list[str]:
        """The text of each visible match, with single spaces for white space."""
        found = self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            ".filter((each) => each.checkVisibility()).map((each) => each.innerText)"
        )
        return [" ".join(text.split()) for text in found]

    def text(self, selector: str) -> str:
        return " ".join(self.texts(selector))

    def point(self, selector: str, across: float = 0.5, down: float = 10, text: str = "") -> Point:
        """A share of the way across the first match that starts with `text`, some pixels down."""
        box = self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".find((each) => each.innerText.startsWith({json.dumps(text)}))"
            ".getBoundingClientRect().toJSON()"
        )
        return box["x"] + across * box["width"], box["y"] + down

    def _mouse(self, kind: str, at: Point, held: str = "", **more: Any) -> None:
        self.call(
            "Input.dispatchMouseEvent",
            type=kind,
            x=at[0],
            y=at[1],
            modifiers=MODIFIERS[held],
            **more,
        )

    def hover(self, at: Point) -> None:
        self._mouse("mouseMoved", at)
        self.evaluate(TWO_FRAMES)

    def drag(self, start: Point, end: Point, held: str = "", clicks: int = 1) -> None:
        self._mouse("mouseMoved", start, held)
        self._mouse("mousePressed", start, held, button="left", clickCount=clicks)
        if end != start:
            self._mouse("mouseMoved", end, held, button="left")
        self._mouse("mouseReleased", end, held, button="left", clickCount=clicks)
        self.evaluate(TWO_FRAMES)

    def click(self, at: Point, clicks: int = 1) -> None:
        self.drag(at, at, clicks=clicks)

    def press_button(self, text: str) -> None:
        self.click(self.point("button", text=text))

    def wheel(self, at: Point, distance: float, held: str = "") -> None:
        self._mouse("mouseWheel", at, held, deltaX=0, deltaY=distance)
        self.evaluate(TWO_FRAMES)

    def keys(self, *keys: str) -> None:
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key * (len(key) == 1))
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.evaluate(TWO_FRAMES)

    def choose(self, label: str, option: str) -> None:
        """Picks from a menu, whose pop-up a headless browser does not show."""
        self.evaluate(
            f"""{{
            const menu = document.querySelector({json.dumps(f'select[aria-label="{label}"]')});
            menu.selectedIndex = [...menu.options].findIndex(
                (each) => each.text.startsWith({json.dumps(option)}));
            menu.dispatchEvent(new Event("change"));
            }}"""
        )
        self.evaluate(TWO_FRAMES)

    def colour(self, at: Point) -> list[int]:
        """The red, green and blue of the canvas under a point."""
        return list(
            self.evaluate(
                f"""{{
                const canvas = document.elementFromPoint({at[0]}, {at[1]});
                const box = canvas.getBoundingClientRect();
                const copy = new OffscreenCanvas(1, 1).getContext("2d");
                copy.drawImage(canvas, Math.round(box.x - {at[0]}), Math.round(box.y - {at[1]}));
                [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
                }}"""
            )
        )
