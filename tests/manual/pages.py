"""The manual's pages, and the examples in them."""

import re
import textwrap
from typing import NamedTuple

from tests.parts import ROOT

PAGES = [*sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md")), "README.md"]
_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    text: str

    @property
    def examples(self):
        """Each command of a shell block, without its comment, or else the whole."""
        if self.language != "sh":
            return [self.text]
        lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in self.text.replace("\\\n", " ").splitlines())
        return list(filter(None, lines))


def blocks(page):
    return [Block(language, textwrap.dedent(text)) for language, text in _FENCE.findall((ROOT / page).read_text())]


def prose(page):
    return _FENCE.sub("", (ROOT / page).read_text())
