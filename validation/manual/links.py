"""Every relative link in the Markdown files leads to a file, and to a heading if it names one."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pages import anchors, line_of, parse


def markdown_files(root: Path) -> list[Path]:
    """Build folders hold other projects' pages."""
    folders = [path for path in root.iterdir() if not path.name.startswith((".", "build"))]
    return sorted([*root.glob("*.md"), *(page for folder in folders for page in folder.rglob("*.md"))])


def faults(root: Path) -> Iterator[str]:
    tree_of = cache(parse)
    for page in markdown_files(root):
        for link in (node for node in tree_of(page).iter() if node.tag in ("link", "image")):
            address = urlsplit(link.attrib["destination"])
            if address.scheme:
                continue
            place = f"{page.relative_to(root)}:{line_of(link)}"
            target = (page.parent / unquote(address.path)).resolve() if address.path else page
            anchor = unquote(address.fragment)
            if not target.exists():
                yield f"{place}: there is no {address.path}"
            elif anchor and target.suffix == ".md" and anchor not in anchors(tree_of(target)):
                yield f"{place}: {target.name} has no heading #{anchor}"
