"""No code hides from test_examples.py, and every link leads somewhere."""

import re

import pytest

from pages import PAGES, ROOT, prose_of


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_all_code_is_fenced(name):
    assert re.findall(r"\n\n    .*|\n *```.*", prose_of(ROOT / name)) == []


@pytest.mark.parametrize("name", [*PAGES, "CONTRIBUTING.md"])
def test_links(name):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([^)]+))?\)", re.sub("`[^`]*`", "", prose_of(ROOT / name))):
        target = (ROOT / name).parent / path if path else ROOT / name
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)
