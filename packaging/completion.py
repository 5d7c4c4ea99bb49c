"""Completion for bash and zsh."""

import re
import shlex

from commands import Command, Option, fill

# What to offer, by the first word of an argument's name in the help.
KINDS = {
    "FILE": "files",
    "FOLDER": "files",
    "OBJECT": "files",
    "VMLINUX": "files",
    "PID": "pids",
    "TID": "pids",
    "EVENT": "events",
    "PROBE": "functions",
}
ZSH_ACTIONS = {
    "files": "_files",
    "pids": "_pids",
    "events": "_sonde_events",
    "functions": "_sonde_functions",
}
ZSH_OPERANDS = {
    "program": ["(-)1:program:_command_names -e", "*::argument:_default"],
    "commands": [":command:_sonde_commands"],
    "scripts": ["1:script:_sonde_scripts", "*:parameter: "],
    "files": ["*:file:_files"],
}


def kind_of(option: Option) -> str:
    return KINDS.get((option.argument or "").partition(",")[0], "")


def choices_of(option: Option) -> list[str]:
    """The values of an option whose argument is "a|b", or whose help says "by a, b or c"."""
    if re.fullmatch(r"[a-z]+(\|[a-z]+)+", option.argument or ""):
        return str(option.argument).split("|")
    listed = re.search(r"(?:[\w-]+, )+[\w-]+ or [\w-]+", option.help)
    return re.split(", | or ", listed[0]) if listed else []


def bash_case(command: Command) -> str:
    options = " ".join(spelling for option in command.options for spelling in option.spellings)
    values = " ".join(
        f"[{spelling}]={shlex.quote(kind_of(option) or ' '.join(['words', *choices_of(option)]))}"
        for option in command.options
        if option.argument
        for spelling in option.spellings
    )
    return (
        f"    {' | '.join(command.names)})\n"
        f"        options='{options} --help' operands={command.operands}\n"
        f"        values=({values})\n"
        f"        ;;"
    )


def bash(commands: list[Command]) -> str:
    names = " ".join(name for command in commands for name in command.names)
    return fill("sonde.bash.in", COMMANDS=names, CASES="\n".join(map(bash_case, commands)))


def zsh_specs(option: Option) -> list[str]:
    rest = "[" + re.sub(r"([][:\\])", r"\\\1", option.help) + "]"
    if option.argument:
        choices = choices_of(option)
        action = ZSH_ACTIONS.get(kind_of(option), f"({' '.join(choices)})" if choices else " ")
        rest += ":" + option.argument.replace(":", r"\:") + f":{action}"
    joined = {False: "+", True: "="} if option.argument else {}
    return [f"*{s}{joined.get(s.startswith('--'), '')}{rest}" for s in option.spellings]


def zsh_case(command: Command) -> str:
    specs = [spec for option in command.options for spec in zsh_specs(option)]
    specs.append("--help[show the options and examples]")
    specs += ZSH_OPERANDS[command.operands]
    arguments = " \\\n        ".join(map(shlex.quote, specs))
    return f"({'|'.join(command.names)})\n    _arguments -s -S \\\n        {arguments}\n    ;;"


def zsh(commands: list[Command]) -> str:
    described = (shlex.quote(f"{name}:{c.summary}") for c in commands for name in c.names)
    cases = "\n".join(map(zsh_case, commands))
    return fill("sonde.zsh.in", COMMANDS="\n        ".join(described), CASES=cases)
