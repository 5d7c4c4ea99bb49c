"""Rust's values with conda-forge's newest compiler, since its library's insides keep changing."""

import subprocess
import time

from harness.machine import MICROMAMBA
from harness.places import cached
from values import test_rust


def install(folder):
    subprocess.run(
        ["micromamba", "create", "--yes", "--quiet", "--prefix", folder / "rust"]
        + ["--override-channels", "--channel", "conda-forge", "rust"],
        check=True,
    )


class NewestRust(test_rust.Rust):
    def compiler(self):
        MICROMAMBA.require()
        month = time.strftime("%Y-%m").encode()
        return str(cached("newest-rust", [month], install) / "rust/bin/rustc")
