"""A pytest plug-in: `-p sampling --every N` runs only every Nth case of each parametrized test."""

from collections import Counter

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--every", type=int, default=1, metavar="N", help="only every Nth case of each test")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    seen: Counter[str] = Counter()
    sample: list[pytest.Item] = []
    others: list[pytest.Item] = []
    for item in items:
        function = item.nodeid.partition("[")[0]
        (others if seen[function] % config.getoption("every") else sample).append(item)
        seen[function] += 1
    config.hook.pytest_deselected(items=others)
    items[:] = sample
