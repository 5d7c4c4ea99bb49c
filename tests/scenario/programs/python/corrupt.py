"""Breaks a word of its own frames or code for the length of each mark, and counts the marks."""

import ctypes
import sys

library = ctypes.PyDLL(sys.argv[1])
library.mark_with.argtypes = ctypes.c_int, ctypes.c_void_p, ctypes.c_long
layout = {name: int(value) for name, value in (word.split("=") for word in sys.argv[2:])}
marks = 0


def word_at(address):
    return ctypes.c_long.from_address(address).value


def victim():
    global marks
    code = victim.__code__
    frame = id(sys._getframe())
    if "frame_owner" in layout:
        frame = word_at(frame + 24)  # the frame object's f_frame
    words = [frame + layout[name] for name in ("frame_previous", "frame_code")]
    words += [id(code) + 8] + [id(code) + layout[f"code_{x}"] for x in ("name", "file", "lines")]
    for word in words:
        for value in 8, 0x7FFF00000001, -8, 1 << 46:
            library.mark_with(marks, word, value)
            marks += 1
    library.mark_with(marks, words[0], frame)  # a frame that is its own caller
    library.mark(-1)
    print(marks + 1)


victim()
