"""Where things are, and a cache that an unprivileged user can read wherever the checkout is."""

import fcntl
import functools
import hashlib
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterable

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = ROOT / "tests/scenario/programs"
BUILD = Path(os.environ.get("SONDE_BUILD", ROOT / "build"))
# The distribution's own build, which is stripped and optimised; PATH may lead to another.
PYTHON = Path("/usr/bin/python3").resolve()

NOBODY = 65534
UNUSED_SECONDS = 3 * 24 * 3600


def is_root() -> bool:
    return os.geteuid() == 0


@functools.cache
def cache_folder() -> Path:
    folder = Path(tempfile.gettempdir()).resolve() / f"sonde-test-cache-{os.geteuid()}"
    folder.mkdir(exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
        raise RuntimeError(f"{folder} belongs to someone else; set TMPDIR to another place")
    folder.chmod(0o755)
    return folder


def cached(name: str, inputs: Iterable[bytes], fill: Callable[[Path], object]) -> Path:
    """A folder that `fill` fills once for these inputs, however many processes ask."""
    digest = hashlib.sha256(b"\0".join(inputs)).hexdigest()[:12]
    folder = cache_folder() / f"{name}-{digest}"
    with open(f"{folder}.done", "a") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        if os.fstat(marker.fileno()).st_size == 0 or not folder.is_dir():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            marker.write("done\n")
        os.utime(marker.fileno())
    return folder


def forget_unused() -> None:
    for marker in cache_folder().glob("*.done"):
        if marker.stat().st_mtime < time.time() - UNUSED_SECONDS:
            marker.unlink(missing_ok=True)
            shutil.rmtree(marker.with_suffix(""), ignore_errors=True)


def stage(path: Path | str) -> Path:
    """A copy of a file that the unprivileged user can read. Relative paths start at PROGRAMS."""
    source = PROGRAMS / path

    def fill(folder: Path) -> None:
        Path(shutil.copyfile(source, folder / source.name)).chmod(0o755)

    return cached(source.name, [source.read_bytes()], fill) / source.name


@functools.cache
def sonde_path() -> Path:
    """The command under test: a copy, so that a rebuild meanwhile changes nothing."""
    return stage(BUILD / "sonde")
