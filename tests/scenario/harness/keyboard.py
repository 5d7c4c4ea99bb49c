"""A US keyboard, whose keys are named as a page sees them in `KeyboardEvent.key`."""

import string
from dataclasses import dataclass


@dataclass(frozen=True)
class Key:
    name: str  # "a", "A" or "Enter"
    code: str  # the physical key, as in `KeyboardEvent.code`
    virtual_code: int  # Windows' number for the key, by which Chromium edits and moves the focus
    webdriver_value: str  # WebDriver has a private character for each key that is no character
    text: str = ""  # what the key types
    needs_shift: bool = False


_NAMED_KEYS = [
    Key("Backspace", "Backspace", 8, "\ue003"),
    Key("Tab", "Tab", 9, "\ue004"),
    Key("Enter", "Enter", 13, "\ue006", text="\r"),
    Key("Shift", "ShiftLeft", 16, "\ue008"),
    Key("Control", "ControlLeft", 17, "\ue009"),
    Key("Alt", "AltLeft", 18, "\ue00a"),
    Key("Escape", "Escape", 27, "\ue00c"),
    Key("PageUp", "PageUp", 33, "\ue00e"),
    Key("PageDown", "PageDown", 34, "\ue00f"),
    Key("End", "End", 35, "\ue010"),
    Key("Home", "Home", 36, "\ue011"),
    Key("ArrowLeft", "ArrowLeft", 37, "\ue012"),
    Key("ArrowUp", "ArrowUp", 38, "\ue013"),
    Key("ArrowRight", "ArrowRight", 39, "\ue014"),
    Key("ArrowDown", "ArrowDown", 40, "\ue015"),
    Key("Delete", "Delete", 46, "\ue017"),
]
# Each has the character that the key types alone, the one with Shift, and the key's two codes.
_CHARACTER_KEYS = [
    *((c.lower(), c, f"Key{c}", ord(c)) for c in string.ascii_uppercase),
    *((c, shifted, f"Digit{c}", ord(c)) for c, shifted in zip(string.digits, ")!@#$%^&*(")),
    (" ", " ", "Space", 32),
    (";", ":", "Semicolon", 186),
    ("=", "+", "Equal", 187),
    (",", "<", "Comma", 188),
    ("-", "_", "Minus", 189),
    (".", ">", "Period", 190),
    ("/", "?", "Slash", 191),
    ("`", "~", "Backquote", 192),
    ("[", "{", "BracketLeft", 219),
    ("\\", "|", "Backslash", 220),
    ("]", "}", "BracketRight", 221),
    ("'", '"', "Quote", 222),
]
_KEYS = {key.name: key for key in _NAMED_KEYS} | {
    character: Key(character, code, number, character, character, character != plain)
    for plain, shifted, code, number in _CHARACTER_KEYS
    for character in (plain, shifted)
}
_MODIFIERS = {"shift": _KEYS["Shift"], "ctrl": _KEYS["Control"], "alt": _KEYS["Alt"]}


def key_named(name: str) -> Key:
    """A character that this keyboard lacks is still typed, but by no physical key."""
    if name in _KEYS:
        return _KEYS[name]
    assert len(name) == 1, f"the keyboard has no key named {name}"
    return Key(name, "", 0, name, text=name)


def modifier_keys(held: str) -> list[Key]:
    """The keys that a string such as "", "shift" or "ctrl+shift" stands for, each of them once."""
    return [_MODIFIERS[name] for name in dict.fromkeys(held.split("+")) if name]
