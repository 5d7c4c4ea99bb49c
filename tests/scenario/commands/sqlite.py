"""A program on the system's libsqlite3, which is stripped and optimised."""

from harness import build


def query(text):
    return [build("commands/query.c", flags=["-l:libsqlite3.so.0"]), text]
