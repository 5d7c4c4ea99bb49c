"""The guest's kernels and disks. What is downloaded is kept in the user's cache folder."""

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
# "usual" is the kernel of this machine's release. "newest" is the highest version in NEWER_SUITES,
# and comes without debug files.
KERNEL = os.environ.get("SONDE_KERNEL") or "usual"
NEWER_SUITES = ["sid", "trixie-backports"]
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# The first three are for the disks and the way in; the last is one to probe.
MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "loop"]
HERE = Path(__file__).resolve().parent
BUSYBOX = Path("/bin/busybox")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonde/guest"


@dataclass
class Kernel:
    image: Path
    modules: Path  # a folder with all of them
    debug_disk: Path  # what belongs in /usr/lib/debug


def _run(*command: str | Path, folder: Path | None = None) -> str:
    environment = dict(os.environ, LC_ALL="C", PATH=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _download(folder: Path, options: list[str], with_debug_files: bool) -> str:
    """Fetches the highest version that apt knows with these options, and returns the release."""

    def dependencies(package: str) -> str:
        described = _run("apt-cache", *options, "show", package)
        return str(re.findall(r"^Depends: (.*)", described, re.M)[0])

    release = re.findall(r"linux-image-([^\s,]+)", dependencies(KERNEL_PACKAGE))[0]
    # Newer releases keep the kernel and its modules in packages of their own.
    image = f"linux-image-{release}"
    packages = re.findall(r"linux-(?:binary|modules)-[^\s,]+", dependencies(image)) or [image]
    if with_debug_files:
        packages.append(f"{image}-dbg")
    _run("apt-get", *options, "download", *packages, folder=folder)
    return str(release)


def _download_usual(folder: Path) -> str:
    options = ["-oAPT::Cache::AllVersions=false"]
    try:
        return _download(folder, options, with_debug_files=True)
    except (RuntimeError, IndexError):
        if os.geteuid() != 0:
            raise
    _run("apt-get", "update")
    return _download(folder, options, with_debug_files=True)


def _download_newest(folder: Path) -> str:
    """With lists of its own, so that the machine's are left as they are."""
    debian = "Origin: Debian", "Label: Debian"
    mirrors = _run("apt-get", "indextargets", "--format", "$(REPO_URI)", *debian).split()
    mirror = mirrors[0] if mirrors else "http://deb.debian.org/debian"
    state = folder / "apt"
    (state / "lists/partial").mkdir(parents=True)
    (state / "status").touch()
    (state / "sources.list").write_text(
        "".join(f"deb [signed-by={KEYRING}] {mirror} {suite} main\n" for suite in NEWER_SUITES)
    )
    settings = {
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Acquire::Languages": "none",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    _run("apt-get", *options, "update")
    return _download(folder, options, with_debug_files=False)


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


def _unpack_debug_files(release: str, work: Path) -> None:
    _unpack(
        next(work.glob("*-dbg_*.deb")),
        work / "debug",
        ["*/vmlinux*", f"*/{MODULES[-1]}.ko"],
    )
    # Releases differ in which of its names is the file, and which are links to it.
    vmlinux = work / f"debug/usr/lib/debug/boot/vmlinux-{release}"
    vmlinux.resolve().rename(vmlinux)


def _prepare(kernel: Kernel, work: Path) -> None:
    debug_files = work / "debug/usr/lib/debug"
    debug_files.mkdir(parents=True)
    if KERNEL == "newest":
        release = _download_newest(work)
    else:
        release = _download_usual(work)
        _unpack_debug_files(release, work)
    for package in work.glob(f"*{release}_*.deb"):
        _unpack(package, work / "kernel", ["*"])
    shutil.rmtree(kernel.modules, ignore_errors=True)
    next(work.glob(f"kernel/**/modules/{release}/kernel")).rename(kernel.modules)
    kernel.debug_disk.unlink(missing_ok=True)
    make_disk(debug_files, kernel.debug_disk)
    # Last, since it stands for the whole.
    next(path for path in work.glob("kernel/**/vmlinuz*") if not path.is_symlink()).rename(
        kernel.image
    )


def cached_kernel() -> Kernel:
    if KERNEL not in ("usual", "newest"):
        raise ValueError(f"SONDE_KERNEL is '{KERNEL}', but must be 'usual' or 'newest'")
    folder = CACHE / KERNEL
    kernel = Kernel(folder / "vmlinuz", folder / "modules", folder / "debug.ext4")
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kernel.image.exists():
            with tempfile.TemporaryDirectory(dir=folder) as work:
                _prepare(kernel, Path(work))
    return kernel


def run_on_debug_file(path: str, *command: str) -> str:
    """Runs here, with a copy of a file of the guest's /usr/lib/debug as the last word."""
    with tempfile.NamedTemporaryFile(dir=CACHE) as copy:
        _run("debugfs", "-R", f"dump {path} {copy.name}", cached_kernel().debug_disk)
        return _run(*command, copy.name)


def make_initramfs(kernel: Kernel, more_modules: Iterable[str], work: Path) -> Path:
    folder, archive = work / "initramfs", work / "initramfs.cpio"
    (folder / "modules").mkdir(parents=True)
    _copy_modules(kernel.modules, [*MODULES, *more_modules], folder / "modules")
    shutil.copy(BUSYBOX, folder)
    for script in ("init", "serve"):
        shutil.copy(HERE / script, folder)
    names = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    with archive.open("wb") as output:
        command = [str(BUSYBOX), "cpio", "-o", "-H", "newc"]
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
