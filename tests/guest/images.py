"""The guest's kernel and disks. What is downloaded is kept in the user's cache folder."""

import fcntl
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Mapping

KERNEL_PACKAGE = "linux-image-cloud-amd64"
# The first three are for the disks and the way in; the last is one to probe.
MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "loop"]
HERE = Path(__file__).resolve().parent
BUSYBOX = Path("/bin/busybox")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonde/guest"


@dataclass
class Kernel:
    image: Path
    modules: Path  # a folder, in the order of loading
    debug_disk: Path  # what belongs in /usr/lib/debug


def _run(*command: str | Path, folder: Path | None = None) -> str:
    environment = dict(os.environ, LC_ALL="C", PATH=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _download(folder: Path) -> str:
    """Fetches the kernel and its debug package, and returns the release."""
    dependencies = _run("apt-cache", "depends", KERNEL_PACKAGE)
    release = re.findall(r"Depends: linux-image-(\S+)", dependencies)[0]
    # Newer releases keep the kernel and its modules in packages of their own.
    image = f"linux-image-{release}"
    parts = re.findall(
        r"Depends: (linux-(?:binary|modules)-\S+)", _run("apt-cache", "depends", image)
    )
    _run("apt-get", "download", *(parts or [image]), f"{image}-dbg", folder=folder)
    return str(release)


def _download_with_fresh_lists(folder: Path) -> str:
    try:
        return _download(folder)
    except (RuntimeError, IndexError):
        if os.geteuid() != 0:
            raise
    _run("apt-get", "update")
    return _download(folder)


def _unpack(package: Path, folder: Path, patterns: list[str]) -> None:
    folder.mkdir(exist_ok=True)
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as tar:
        command = ["tar", "-x", "--no-same-owner", "--wildcards", *patterns]
        subprocess.run(command, stdin=tar.stdout, cwd=folder, check=True)


def _copy_modules(root: Path, names: Iterable[str], to: Path) -> None:
    """Each after those that it depends on. One that is built in has no file."""
    for name in names:
        pattern = name.replace("_", "[-_]") + ".ko*"
        for path in [] if any(to.glob(f"*-{pattern}")) else root.rglob(pattern):
            code = path.read_bytes()
            if path.suffix == ".xz":
                code = lzma.decompress(code)
            needed = re.findall(rb"\0depends=([^\0]*)", code)[0].decode().split(",")
            _copy_modules(root, filter(None, needed), to)
            (to / f"{len(list(to.iterdir())):02}-{name}.ko").write_bytes(code)


def make_disk(folder: Path, disk: Path) -> None:
    size = sum(path.lstat().st_size for path in folder.rglob("*"))
    megabytes = size // 2**20 * 11 // 10 + 32
    _run(
        "mke2fs",
        "-q",
        "-t",
        "ext4",
        "-O",
        "^has_journal",
        "-d",
        folder,
        disk,
        f"{megabytes}M",
    )


def _prepare(kernel: Kernel, work: Path) -> None:
    release = _download_with_fresh_lists(work)
    for package in work.glob(f"*{release}_*.deb"):
        _unpack(package, work / "kernel", ["*"])
    _unpack(
        next(work.glob("*-dbg_*.deb")),
        work / "debug",
        ["*/vmlinux*", f"*/{MODULES[-1]}.ko"],
    )
    # Releases differ in which of its names is the file, and which are links to it.
    vmlinux = work / f"debug/usr/lib/debug/boot/vmlinux-{release}"
    vmlinux.resolve().rename(vmlinux)
    shutil.rmtree(kernel.modules, ignore_errors=True)
    kernel.modules.mkdir()
    _copy_modules(work / "kernel", MODULES, kernel.modules)
    kernel.debug_disk.unlink(missing_ok=True)
    make_disk(work / "debug/usr/lib/debug", kernel.debug_disk)
    # Last, since it stands for the whole.
    next(path for path in work.glob("kernel/**/vmlinuz*") if not path.is_symlink()).rename(
        kernel.image
    )


def cached_kernel() -> Kernel:
    kernel = Kernel(CACHE / "vmlinuz", CACHE / "modules", CACHE / "debug.ext4")
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kernel.image.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                _prepare(kernel, Path(work))
    return kernel


def run_on_debug_file(path: str, *command: str) -> str:
    """Runs here, with a copy of a file of the guest's /usr/lib/debug as the last word."""
    with tempfile.NamedTemporaryFile(dir=CACHE) as copy:
        _run("debugfs", "-R", f"dump {path} {copy.name}", cached_kernel().debug_disk)
        return _run(*command, copy.name)


def make_initramfs(kernel: Kernel, work: Path) -> Path:
    folder, archive = work / "initramfs", work / "initramfs.cpio"
    shutil.copytree(kernel.modules, folder / "modules")
    shutil.copy(BUSYBOX, folder)
    for script in ("init", "serve"):
        shutil.copy(HERE / script, folder)
    names = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    with archive.open("wb") as output:
        command = [BUSYBOX, "cpio", "-o", "-H", "newc"]
        subprocess.run(command, cwd=folder, input=names.encode(), stdout=output, check=True)
    return archive


def make_root_disk(programs: Mapping[str, Path], work: Path) -> Path:
    """Each program is in /bin under its key, with the libraries that it needs here."""
    root, disk = work / "root", work / "root.ext4"
    (root / "bin").mkdir(parents=True)
    for name, program in programs.items():
        shutil.copy(program, root / "bin" / name)
        listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        for library in re.findall(r"(/\S+) \(0x", listing):
            copy = root / library.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.exists():
                shutil.copy(library, copy)
    make_disk(root, disk)
    return disk
