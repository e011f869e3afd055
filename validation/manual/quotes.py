"""The code in the README and the tutorial is quoted from files that other tests run or compare."""

from collections.abc import Iterator
from pathlib import Path

from pages import line_of, parse

PAGES = ("README.md", "docs/tutorial.md")
#: By a block's language.
SOURCES = {"cpp": "examples/[0-9][0-9]_*.cpp", "c": "validation/golden/*"}


def words(text: str) -> str:
    return f" {' '.join(text.split())} "


def faults(root: Path) -> Iterator[str]:
    for page in PAGES:
        blocks = list(parse(root / page).iter("code_block"))
        if not any(block.get("info") == "cpp" for block in blocks):
            yield f"{page} has no block marked cpp"
        for block in blocks:
            if sources := SOURCES.get(block.get("info", "")):
                quote = words(block.text or "")
                if not any(quote in words(path.read_text("utf-8")) for path in root.glob(sources)):
                    yield f"{page}:{line_of(block)}: this code is not, word for word, in {sources}"
