"""Each check passes on this tree, and finds the faults that are planted in a small one."""

import tempfile
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path

import layers
import links
import quotes
import reference

ROOT = Path(__file__).resolve().parents[2]

Check = Callable[[Path], Iterator[str]]


class Case(unittest.TestCase):
    maxDiff = None

    def expect_clean(self, check: Check) -> None:
        faults = list(check(ROOT))
        self.assertEqual(len(faults), 0, "\n" + "\n".join(faults))

    def expect_faults(self, check: Check, files: dict[str, str], expected: list[str]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder).resolve()
            for name, text in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(text, "utf-8")
            self.assertCountEqual(check(root), expected)


class Links(Case):
    def test_this_tree(self) -> None:
        self.expect_clean(links.faults)

    def test_planted_faults(self) -> None:
        files = {
            "README.md": "[a](docs/a.md#dot-on-gpus-1) `[b](c)`\n\n[d](docs/b.md) [e](https://example.com)",
            "docs/a.md": "# `dot`, on GPUs\n# Dot on GPUs\n[a](#dot-on-gpus) [b](#dot) ![c](c.svg) [d](..)",
            "build/other.md": "[a](gone.md)",
        }
        expected = [
            "README.md:3: there is no docs/b.md",
            "docs/a.md:3: a.md has no heading #dot",
            "docs/a.md:3: there is no c.svg",
        ]
        self.expect_faults(links.faults, files, expected)


class Quotes(Case):
    def test_this_tree(self) -> None:
        self.expect_clean(quotes.faults)

    def test_planted_faults(self) -> None:
        files = {
            "examples/01_a.cpp": "{\n  int a = 10;\n  int b = 2;\n}\n",
            "README.md": "```cpp\nint a = 10;\nint b = 2;\n```\n```cpp\nint a = 1\n```\n",
            "docs/tutorial.md": "```c++\nint c;\n```\n",
        }
        expected = [
            "README.md:5: this code is not, word for word, in examples/[0-9][0-9]_*.cpp",
            "docs/tutorial.md has no block marked cpp",
        ]
        self.expect_faults(quotes.faults, files, expected)


class Reference(Case):
    def test_this_tree(self) -> None:
        self.expect_clean(reference.faults)

    def test_planted_faults(self) -> None:
        files = {
            "ckw/include/ckw/a.h": "class A { int hidden(); public: int size(); int handle(); }; int f();",
            "ckw/include/ckw/all.h": '#include "ckw/a.h"',
            "prototype/include/ckw/b.h": "struct B {};",
            "docs/reference.md": "`ckw/all.h`, `ckw/b.h`, `handle()`\n\n"
            "|Header|Name|\n|-|-|\n|`a.h`|`A`|\n| |`f()`, `g()`|\n|`c.h`|`C`|\n",
        }
        expected = [
            "docs/reference.md lacks size, from ckw/a.h",
            "docs/reference.md lists g, which is not in ckw/a.h",
            "docs/reference.md does not cover ckw/b.h",
            "docs/reference.md: there is no ckw/c.h",
        ]
        self.expect_faults(reference.faults, files, expected)


class Layers(Case):
    def test_this_tree(self) -> None:
        self.expect_clean(layers.faults)

    def test_planted_faults(self) -> None:
        files = {
            "docs/architecture.md": "|Layer|Files|Public|Other|\n|-|-|-|-|\n|`low`|`low/*`, `ckw/*`|||\n"
            "|`high`|`high/*`, `ckw/high.h`|`low`|`low/a.h`|\n|`cli`|`cli/*`|`high`||\n",
            "ckw/include/ckw/low.h": "#include <ckw/high.h>",
            "ckw/include/ckw/high.h": '#include "ckw/low.h"\n#include "high/a.h"',
            "ckw/src/low/a.h": '#include <vector>\n#include "b.h"',
            "ckw/src/low/b.h": "",
            "ckw/src/high/a.h": '#include "low/a.h"\n#include "low/b.h"',
            "ckw/src/new/a.cpp": "",
            "cli/main.cpp": '#include "ckw/high.h"\n#include "../ckw/src/high/a.h"',
        }
        expected = [
            "ckw/include/ckw/low.h:1: docs/architecture.md does not let low include ckw/high.h",
            "ckw/include/ckw/high.h:2: a public header includes high/a.h, which is private",
            "ckw/src/high/a.h:2: docs/architecture.md does not let high include low/b.h",
            "ckw/src/new/a.cpp is in no layer of docs/architecture.md",
            "cli/main.cpp:2: docs/architecture.md does not let cli include high/a.h",
        ]
        self.expect_faults(layers.faults, files, expected)
