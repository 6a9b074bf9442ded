"""Reads the examples out of a page of the manual. CONTRIBUTING.md says how to write them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted(
    str(page.relative_to(ROOT)) for each in ("README.md", "docs/*.md", "examples/*.md") for page in ROOT.glob(each)
)

NOTES = r"(?P<notes>(?:^<!-- .* -->\n)*)"
FENCED = r"^```(?P<language>.*)\n(?P<code>(?s:.*?))^```\n(?:\n```text\n(?P<output>(?s:.*?))^```\n)?"
TABLE = r"(?P<table>(?:^\|.*\n)+)"
PART = re.compile(f"{NOTES}(?:{FENCED}|{TABLE})", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    line: int
    language: str  # the fence's, or "table"
    code: str
    output: str | None  # a block of text right after it
    notes: dict[str, str]  # from the comments right before it


def examples_of(page: Path) -> list[Example]:
    text = page.read_text()
    found = []
    for part in PART.finditer(text):
        notes = dict(re.findall(r"<!-- ([\w ]+): (.+) -->", part["notes"]))
        line = text.count("\n", 0, part.end("notes")) + 1
        if part["table"] is None:
            found.append(Example(line, part["language"], part["code"], part["output"], notes))
        elif "evaluate" in notes:
            found.append(Example(line, "table", part["table"], None, notes))
    return found


def prose_of(page: Path) -> str:
    """The page without its fenced blocks."""
    return re.sub(FENCED, "", page.read_text(), flags=re.MULTILINE)


def rows_of(table: str) -> list[dict[str, str]]:
    """Each row's cells, by their columns' headings."""
    lines = [[cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)] for line in table.splitlines()]
    return [dict(zip(lines[0], cells, strict=True)) for cells in lines[2:]]
