"""Reads the manual: its pages, their fenced blocks, headings and links."""

import re
from typing import NamedTuple

from conftest import ROOT

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str
    place: str

    @property
    def file(self):
        """The name that a comment in the first line gives it, or None."""
        named = re.match(r"(?:--|#|/\*) ([\w/-]+\.\w+)(?::| \*/|\n)", self.text)
        return named and named[1]


def blocks(page, language=None):
    text = (ROOT / page).read_text()
    found = [
        Block(fence[2], fence[3], f"{page}:{len(text[: fence.start()].splitlines()) + 1}")
        for fence in FENCE.finditer(text)
    ]
    assert len(re.findall(r"^\s*(?:```|~~~)", text, re.MULTILINE)) == 2 * len(found), f"{page} has an odd fence"
    return [block for block in found if language in (None, block.language)]


def files(page):
    """The blocks that name a file, by that name."""
    return {block.file: block.text for block in blocks(page) if block.file}


def prose(page):
    return FENCE.sub("", (ROOT / page).read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    names = [
        re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    ]
    return {name + (f"-{count}" if (count := names[:i].count(name)) else "") for i, name in enumerate(names)}


def links(text):
    """The targets within the project."""
    return [target for target in re.findall(r"\]\(([^)]+)\)", re.sub("`[^`]*`", "", text)) if "://" not in target]
