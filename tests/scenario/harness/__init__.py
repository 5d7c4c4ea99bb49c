"""What scenario tests are written with. docs/testing.md has an example."""

from .output import Call, Json, Table, Trace
from .places import PROGRAMS, PYTHON, ROOT, is_root, sonde_path, stage
from .process import Background, Result, wait_until
from .scenario import Scenario, for_each, scaled, timeout
from .toolchain import (
    CLANG,
    COMPILERS,
    GCC,
    MATRIX,
    MUSL,
    STATIC,
    Toolchain,
    build,
    build_many_functions,
)

__all__ = [
    "Background",
    "CLANG",
    "COMPILERS",
    "Call",
    "GCC",
    "Json",
    "MATRIX",
    "MUSL",
    "PROGRAMS",
    "PYTHON",
    "ROOT",
    "Result",
    "STATIC",
    "Scenario",
    "Table",
    "Toolchain",
    "Trace",
    "build",
    "build_many_functions",
    "for_each",
    "is_root",
    "scaled",
    "sonde_path",
    "stage",
    "timeout",
    "wait_until",
]
