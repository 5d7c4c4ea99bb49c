"""What scenario tests are written with. docs/testing.md has an example."""

from .machine import (
    MICROMAMBA,
    ROOT_USER,
    TWO_CPUS,
    USER_NAMESPACES,
    Need,
    cpu_flag,
    needs,
    skip_as_expected,
)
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
    "MICROMAMBA",
    "MUSL",
    "Need",
    "PROGRAMS",
    "PYTHON",
    "ROOT",
    "ROOT_USER",
    "Result",
    "STATIC",
    "Scenario",
    "TWO_CPUS",
    "Table",
    "Toolchain",
    "Trace",
    "USER_NAMESPACES",
    "build",
    "build_many_functions",
    "cpu_flag",
    "for_each",
    "is_root",
    "needs",
    "scaled",
    "skip_as_expected",
    "sonde_path",
    "stage",
    "timeout",
    "wait_until",
]
