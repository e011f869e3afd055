"""docs/reference.md has rows for each public header, which name all that the header declares."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from pages import code_in, parse

PAGE = "docs/reference.md"
PRIVATE_SCOPE = re.compile(r"::(detail|backend)\b")


def identifiers(texts: list[str]) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", " ".join(texts)))


def declared(headers: list[Path]) -> dict[Path, set[str]]:
    """The public types, functions, methods and constants, without operators, fields and enumerators."""
    options = ["--language-force=C++", "--kinds-C++=cfgpstv", "--fields=+a", "--output-format=json"]
    output = subprocess.check_output(["ctags-universal", "--quiet", "--options=NONE", *options, *headers])
    names = defaultdict(set)
    for tag in map(json.loads, output.splitlines()):
        is_public = tag.get("access", "public") == "public" and not PRIVATE_SCOPE.search(tag.get("scope", ""))
        if is_public and tag["name"].isidentifier():
            names[Path(tag["path"])].add(tag["name"])
    return names


def rows_by_header(page: Element) -> dict[str, list[Element]]:
    """A row whose first cell is empty belongs to the header of the row above."""
    rows = defaultdict(list)
    header = ""
    for row in page.iter("table_row"):
        header = "".join(code_in(row[0])) or header
        rows[f"ckw/{header}"].append(row)
    return rows


def faults(root: Path) -> Iterator[str]:
    headers = {
        path.relative_to(folder).as_posix(): path
        for folder in (root / "ckw/include", root / "prototype/include")
        for path in sorted(folder.rglob("*.h"))
    }
    names = declared(list(headers.values()))
    page = parse(root / PAGE)
    rows = rows_by_header(page)
    prose = [span for paragraph in page.iter("paragraph") for span in code_in(paragraph)]
    # The page says once which accessors are not for users, as in `handle()`.
    internal = identifiers([span for span in prose if span.endswith("()")])

    for header in sorted(rows.keys() - headers.keys()):
        yield f"{PAGE}: there is no {header}"
    for header, path in headers.items():
        if header not in rows:
            # One that only includes others needs no row.
            if names[path] or header not in prose:
                yield f"{PAGE} does not cover {header}"
            continue
        mentioned = identifiers([span for row in rows[header] for span in code_in(row)])
        for name in sorted(names[path] - mentioned - internal):
            yield f"{PAGE} lacks {name}, from {header}"
        listed = identifiers([span for row in rows[header] for span in code_in(row[1])])
        for name in sorted(listed - identifiers([path.read_text("utf-8")])):
            yield f"{PAGE} lists {name}, which is not in {header}"
