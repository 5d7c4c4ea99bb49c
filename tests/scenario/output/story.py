"""Recordings of the made-up server in programs/output/story.c, whose totals are all known."""

import shutil

from harness import ROOT, Scenario, build, stage
from harness.places import BUILD, PROGRAMS

HOSTILE = "</script><img src=x onerror=alert(1)>;\"q'\n<!--\\,\udcff"


def build_with_library(source):
    library = stage(BUILD / "libsonde.so.0")
    return build(source, flags=[f"-I{ROOT}/include", library, f"-Wl,-rpath,{library.parent}"])


def record_story(test: Scenario, requests=20, parse_us=200, output="sonde.data"):
    shutil.copyfile(PROGRAMS / "output/story.c", test.folder / "story.c")
    test.execute(build_with_library("output/story.c"), output, requests, parse_us)
