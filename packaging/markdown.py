"""A page of docs/ as a manual page. It knows only as much Markdown as those pages use."""

import re

from manual import literal, prose


def inline(text: str) -> str:
    """A link to another page names its file, which is installed beside the manual."""
    text = re.sub(r"\[([^]]*)\]\((\w+\.md)[^)]*\)", r"\1 (\2)", text)
    return prose(re.sub(r"\[([^]]*)\]\(\.\./[^)]*\)", r"\1", text))


def table(lines: list[str]) -> list[str]:
    """A list, with the first cell of a row as its tag. Middle cells follow, with their titles."""
    titles, _, *rows = (re.split(r" \| ", line.strip("| ")) for line in lines)
    entries = []
    for tag, *middle, last in rows:
        entries += [".TP", inline(tag), inline(last)]
        for title, cell in zip(titles[1:], middle):
            entries += [".br", inline(f"{title}: {cell}")]
    return entries


def block(text: str) -> list[str]:
    lines = text.splitlines()
    if text.startswith("```"):
        return [".IP", ".EX", *map(literal, lines[1:-1]), ".EE"]
    if text.startswith("## "):
        return [f".SH {literal(text[3:].strip().upper())}"]
    if text.startswith("### "):
        return [f".SS {literal(text[4:].strip())}"]
    if text.startswith("|"):
        return table(lines)
    if text.startswith("- "):
        return [f".IP \\(bu 2\n{inline(line[2:])}" for line in lines]
    return [".PP", *map(inline, lines)]


def page(name: str, summary: str, markdown: str, version: str) -> str:
    """A page of section 7. The summary takes the place of the title."""
    lines = [f'.TH {literal(name.upper())} 7 "" "sonde {version}" "Sonde Manual"', ".nh", ".ad l"]
    lines += [".SH NAME", rf"{literal(name)} \- {literal(summary)}", ".SH DESCRIPTION"]
    for text in re.findall(r"^```(?s:.*?)^```\n|(?:^.+\n)+", markdown, re.M)[1:]:
        lines += block(text)
    lines += [".SH SEE ALSO", r"\fBsonde\fR(1). The other pages are in \fIshare/doc/sonde/docs\fR."]
    return "\n".join(lines) + "\n"
