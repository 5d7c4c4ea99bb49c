"""Meson's install script for the manual pages and the shells' completion."""

import os
import sys
from pathlib import Path

import completion
import manual
import markdown
from commands import read_commands


def install(relative: str, text: str) -> None:
    path = Path(os.environ["MESON_INSTALL_DESTDIR_PREFIX"], relative)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def main(sonde: str, version: str, manuals: str, data: str) -> None:
    os.umask(0o022)
    commands = read_commands(sonde)
    install(f"{manuals}/man1/sonde.1", manual.overview_page(commands, version))
    for command in commands:
        install(f"{manuals}/man1/sonde-{command.name}.1", manual.command_page(command, version))
    scripts = (Path(__file__).parent.parent / "docs/scripts.md").read_text(encoding="utf-8")
    install(
        f"{manuals}/man7/sonde-scripts.7",
        markdown.page("sonde-scripts", "the language of sonde run, by examples", scripts, version),
    )
    install(f"{data}/bash-completion/completions/sonde", completion.bash(commands))
    install(f"{data}/zsh/site-functions/_sonde", completion.zsh(commands))


if __name__ == "__main__":
    main(*sys.argv[1:])
