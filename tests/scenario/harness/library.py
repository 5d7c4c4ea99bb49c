"""Test programs that use libsonde."""

from pathlib import Path

from .places import BUILD, ROOT, stage
from .toolchain import build


def library_path() -> Path:
    return stage(BUILD / "libsonde.so.0")


def build_with_library(source: str | Path) -> Path:
    library = library_path()
    return build(source, flags=[f"-I{ROOT}/include", library, f"-Wl,-rpath,{library.parent}"])
