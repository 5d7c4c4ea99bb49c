"""What a test can do with a browser's tab, whichever browser it belongs to."""

import base64
import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from .keyboard import Key, key_named, modifier_keys
from .output import Json
from .process import wait_until

WIDTH, HEIGHT = 1280, 800
BLANK = "about:blank"
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"

Point = tuple[float, float]


class Tab(ABC):
    """One tab of a headless browser, with real mouse and keyboard input.

    Each action returns once the page has had time to draw its result. `held` names the modifier
    keys that are down meanwhile: "shift", "ctrl", "alt", or several joined by "+".
    """

    def __init__(self) -> None:
        self._complaints: list[Json] = []
        self._opened: set[str] = set()  # the addresses of files, without fragments
        self._ready = ""  # the selector that was last given to `open`

    @abstractmethod
    def close(self) -> None:
        """Ends the browser and removes its profile."""

    @abstractmethod
    def evaluate(self, script: str) -> Any:
        """The value of a script's last statement. A promise is waited for."""

    @abstractmethod
    def _collect_complaints(self) -> None:
        """Adds to `_complaints` what the page has done wrong since the last time."""

    @abstractmethod
    def _navigate(self, address: str) -> None:
        """Returns once the new document has taken the place of the old one."""

    @abstractmethod
    def _reload(self) -> None:
        """Returns once the new document has taken the place of the old one."""

    @abstractmethod
    def _traverse_history(self, step: int) -> None:
        """Goes back for -1 and forward for 1, and returns once that entry is the current one."""

    @abstractmethod
    def _set_viewport(self, width: int, height: int) -> None:
        """The page may learn of its new size only later."""

    @abstractmethod
    def _set_colour_scheme(self, dark: bool) -> None:
        """The page may learn of the new preference only later."""

    @abstractmethod
    def _capture(self) -> str:
        """A PNG of the viewport, in base64."""

    @abstractmethod
    def _move_mouse(self, at: Point) -> None:
        """Moves the mouse with no button down."""

    @abstractmethod
    def _drag_mouse(self, start: Point, end: Point, held: list[Key], clicks: int) -> None:
        """Presses the left button `clicks` times at `start`, and last releases it at `end`."""

    @abstractmethod
    def _turn_wheel(self, at: Point, distance: float, held: list[Key]) -> None:
        """Scrolls down by a distance in pixels, or up if that is negative."""

    @abstractmethod
    def _press_key(self, key: Key, held: list[Key]) -> None:
        """Presses the held keys and then `key`, and releases them all."""

    @property
    def complaints(self) -> list[Json]:
        """The page's console output, uncaught exceptions and requests. Assign [] to forget them."""
        self._collect_complaints()
        return self._complaints

    @complaints.setter
    def complaints(self, complaints: list[Json]) -> None:
        self._complaints = complaints

    def _wait_for(self, condition: str, what: str) -> None:
        wait_until(lambda: bool(self.evaluate(condition)), what)
        self.evaluate(TWO_FRAMES)

    def _wait_until_shown(self) -> None:
        found = (
            f"location.href === {json.dumps(BLANK)}"
            f" || !!document.querySelector({json.dumps(self._ready)})"
        )
        wait_until(lambda: self.evaluate(found) or self.complaints, f"{self._ready} is shown")
        assert not self.complaints, self.complaints
        self.evaluate(TWO_FRAMES)

    def open(self, path: Path, ready: str = "main > *", fragment: str = "") -> None:
        """Loads a file afresh, and waits until it has an element that matches `ready`.

        The fragment is put after the "#" as it is, so the caller encodes it.
        """
        # A browser keeps the document if only the fragment changes, so leave that document first.
        if self.address() != BLANK:
            self._navigate(BLANK)
        self._opened.add(path.as_uri())
        self._ready = ready
        self._navigate(path.as_uri() + (f"#{fragment}" if fragment else ""))
        self._wait_until_shown()

    def reload(self) -> None:
        self._reload()
        self._wait_until_shown()

    def back(self) -> None:
        """The entry before the one that `open` made is a blank page."""
        self._traverse_history(-1)
        self._wait_until_shown()

    def forward(self) -> None:
        self._traverse_history(1)
        self._wait_until_shown()

    def address(self) -> str:
        return str(self.evaluate("location.href"))

    def resize(self, width: int = WIDTH, height: int = HEIGHT) -> None:
        """Sets the size of the viewport, which later pages keep."""
        self._set_viewport(width, height)
        self._wait_for(f"innerWidth === {width} && innerHeight === {height}", "the size changes")

    def prefer_dark(self, dark: bool) -> None:
        """Sets what the system tells pages about the user's taste, which is light at first."""
        self._set_colour_scheme(dark)
        query = f"(prefers-color-scheme: {'dark' if dark else 'light'})"
        self._wait_for(f"matchMedia({json.dumps(query)}).matches", f"{query} holds")

    def screenshot(self, path: Path | str) -> None:
        """Writes a PNG of the viewport."""
        Path(path).write_bytes(base64.b64decode(self._capture()))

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

    def hover(self, at: Point) -> None:
        self._move_mouse(at)
        self.evaluate(TWO_FRAMES)

    def drag(self, start: Point, end: Point, held: str = "", clicks: int = 1) -> None:
        self._drag_mouse(start, end, modifier_keys(held), clicks)
        self.evaluate(TWO_FRAMES)

    def click(self, at: Point, clicks: int = 1, held: str = "") -> None:
        self.drag(at, at, held, clicks)

    def press_button(self, text: str) -> None:
        self.click(self.point("button", text=text))

    def wheel(self, at: Point, distance: float, held: str = "") -> None:
        self._turn_wheel(at, distance, modifier_keys(held))
        self.evaluate(TWO_FRAMES)

    def keys(self, *keys: str, held: str = "") -> None:
        """Presses each key in turn. Shift is held for the characters that need it, such as "W"."""
        for key in map(key_named, keys):
            self._press_key(key, modifier_keys(f"{held}+shift" if key.needs_shift else held))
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
