"""Recordings of the made-up server in programs/output/story.c, whose totals are all known."""

import shutil

from harness import PROGRAMS, Scenario
from harness.library import build_with_library

HOSTILE = "</script><img src=x onerror=alert(1)>;\"q'\n<!--\\,\udcff"


def record_story(test: Scenario, requests=20, parse_us=200, output="sonde.data"):
    shutil.copyfile(PROGRAMS / "output/story.c", test.folder / "story.c")
    test.execute(build_with_library("output/story.c"), output, requests, parse_us)
