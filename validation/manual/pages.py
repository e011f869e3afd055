"""Markdown pages as the trees that cmark-gfm, GitHub's parser, makes of them."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


def parse(page: Path) -> Element:
    command = ["cmark-gfm", "--extension", "table", "--to", "xml", "--sourcepos", str(page)]
    tree = ElementTree.fromstring(subprocess.check_output(command))
    for node in tree.iter():
        node.tag = node.tag.rpartition("}")[2]
    return tree


def line_of(node: Element) -> str:
    return node.attrib["sourcepos"].partition(":")[0]


def text_of(node: Element) -> str:
    return "".join(part.text or "" for part in node.iter() if part.tag in ("text", "code"))


def code_in(node: Element) -> list[str]:
    return [span.text or "" for span in node.iter("code")]


def anchors(tree: Element) -> set[str]:
    """Those that GitHub gives the headings. It numbers a repeated one from 1."""
    counts = Counter(
        re.sub(r"[^\w\- ]", "", text_of(heading).lower()).replace(" ", "-")
        for heading in tree.iter("heading")
    )
    return {f"{slug}-{i}" if i else slug for slug, count in counts.items() for i in range(count)}
