"""Layers include one another only as the first table of docs/architecture.md allows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from pages import code_in, parse

PAGE = "docs/architecture.md"
FOLDERS = ("ckw/include", "ckw/src", "prototype/include", "prototype/src", "cli", "examples")
INCLUDE = re.compile(r'\s*#\s*include\s*[<"](.+?)[>"]')


@dataclass
class Layer:
    name: str
    #: Patterns for its files' names, which count from one of FOLDERS or from the root.
    files: list[str]
    #: Layers whose public headers it may include, and patterns for any other headers.
    allowed: list[str]


@dataclass
class File:
    #: As an #include spells it.
    name: str
    public: bool
    layer: Layer | None


def read_layers(root: Path) -> list[Layer]:
    rows = next(parse(root / PAGE).iter("table")).iter("table_row")
    return [Layer(code_in(row[0])[0], code_in(row[1]), code_in(row[2]) + code_in(row[3])) for row in rows]


def owner(layers: list[Layer], names: list[str]) -> Layer | None:
    """The last that claims it, so that the first layer can have all that is left."""
    claims = [layer for layer in layers if any(fnmatch(name, own) for name in names for own in layer.files)]
    return claims[-1] if claims else None


def read_files(root: Path) -> dict[Path, File]:
    layers = read_layers(root)
    files = {}
    for folder in FOLDERS:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix in (".h", ".cpp"):
                name = path.relative_to(root / folder).as_posix()
                full_name = path.relative_to(root).as_posix()
                layer = owner(layers, [name if folder.startswith("ckw/") else full_name])
                files[path] = File(name, folder.endswith("include"), layer)
    return files


def objection(user: File, header: File) -> str | None:
    if user.public and not header.public:
        return f"a public header includes {header.name}, which is private"
    if user.layer is None or header.layer is None or user.layer is header.layer:
        return None
    if header.public and header.layer.name in user.layer.allowed:
        return None
    if any(fnmatch(header.name, pattern) for pattern in user.layer.allowed):
        return None
    return f"{PAGE} does not let {user.layer.name} include {header.name}"


def faults(root: Path) -> Iterator[str]:
    files = read_files(root)
    for path, file in files.items():
        if file.layer is None:
            yield f"{path.relative_to(root)} is in no layer of {PAGE}"
        folders = [path.parent, *(root / folder for folder in FOLDERS), root]
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            if match := INCLUDE.match(line):
                places = ((folder / match[1]).resolve() for folder in folders)
                header = next((files[place] for place in places if place in files), None)
                if header and (fault := objection(file, header)):
                    yield f"{path.relative_to(root)}:{number}: {fault}"
