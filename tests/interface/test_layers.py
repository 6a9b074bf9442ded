"""Includes go only downwards, through the layers that docs/architecture.md lists."""

import re

import pytest

from built import ROOT

LAYERS = ["runtime/", "ir/", "codegen/", "frontend/"]

# The command and the extension are clients of the public interface, but for headers that bring no code with them.
CLIENTS = ["frontend/cli/", "frontend/python/"]
HEADERS_ONLY = ["runtime/arrow.h", "runtime/dlpack.h", "runtime/half.h", "runtime/util.h"]

# Libraries that not every folder has: the folders that may use each.
USERS = {
    "llvm": ["codegen/"],
    "xxhash.h": ["ir/", "codegen/"],
    "json": ["frontend/cli/"],
    "zip.h": ["frontend/cli/"],
    "Python.h": ["frontend/python/"],
    "serrate/serrate.h": ["codegen/", "frontend/"],
    "serrate/build.h": ["frontend/"],
}


def may_include(path, header):
    if not (ROOT / header).exists():
        return all(path.startswith(tuple(folders)) for library, folders in USERS.items() if header.startswith(library))
    if client := next(filter(path.startswith, CLIENTS), None):
        return header.startswith(client) or header in HEADERS_ONLY
    below = LAYERS[: LAYERS.index(path.partition("/")[0] + "/") + 1]
    return header.startswith(tuple(below)) and not header.startswith(tuple(CLIENTS)) and ".." not in header


def includes_of(folder):
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".c", ".h", ".def"):
            for bracket, header in re.findall(r'^\s*#\s*include\s*([<"])(.*?)[>"]', path.read_text(), re.MULTILINE):
                assert bracket == "<" or (ROOT / header).exists(), f"{path}: write {header} from the top folder"
                yield str(path.relative_to(ROOT)), header


@pytest.mark.parametrize("layer", LAYERS)
def test_layer(layer):
    includes = list(includes_of(layer))
    assert includes and [each for each in includes if not may_include(*each)] == []


def test_public_headers_need_only_each_other():
    headers = {header for _, header in includes_of("include")}
    assert {header for header in headers if not header.startswith("serrate/")} == {"stdbool.h", "stddef.h", "stdint.h"}


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("runtime/plan.c", "ir/arena.h"),
        ("runtime/plan.c", "serrate/serrate.h"),
        ("ir/fuse.c", "llvm-c/Core.h"),
        ("codegen/jit.c", "frontend/kernel.h"),
        ("frontend/kernel.c", "frontend/cli/npy.h"),
        ("frontend/kernel.c", "tests/support/testing.h"),
        ("frontend/cli/main.c", "runtime/tensor.h"),
    ],
)
def test_a_wrong_include_is_caught(path, header):
    assert not may_include(path, header)
