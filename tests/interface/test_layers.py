"""Includes go only downwards, through the layers that docs/architecture.md lists."""

import ast
import graphlib
import re
from collections import Counter

import pytest

from built import ROOT

# Each layer's folders in order. A file may include from its own folder and from those listed before it.
STEPS = {
    "runtime": "core device tensor exchange plan sort cpu gpu run aot freestanding selftest",
    "ir": "support graph fuse loops schedule tile plan",
    "codegen": "llvm math scalar cpu gpu c compile jit",
    "frontend": "text shapes views symbols calls functions trace kernel language inspect aot cli python",
}
FOLDERS = [f"{layer}/{step}/" for layer, steps in STEPS.items() for step in steps.split()]
MOST_SOURCES = 24  # in one folder

# The command and the extension are clients of the public interface, but for headers that bring no code with them.
CLIENTS = ["frontend/cli/", "frontend/python/"]
HEADERS_ONLY = ["runtime/exchange/arrow.h", "runtime/exchange/dlpack.h", "runtime/core/half.h", "runtime/core/util.h"]
HEADERS_ONLY += ["runtime/core/dtypes.def"]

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


def folder_of(path):
    folder = "/".join(path.split("/")[:2]) + "/"
    assert folder in FOLDERS, f"{path} is in none of the folders of STEPS"
    return folder


def may_include(path, header):
    if not (ROOT / header).exists():
        return all(path.startswith(tuple(folders)) for library, folders in USERS.items() if header.startswith(library))
    if client := next(filter(path.startswith, CLIENTS), None):
        return header.startswith(client) or header in HEADERS_ONLY
    below = FOLDERS[: FOLDERS.index(folder_of(path)) + 1]
    return header.startswith(tuple(below)) and ".." not in header


def includes_of(folder):
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".c", ".h", ".def"):
            for bracket, header in re.findall(r'^\s*#\s*include\s*([<"])(.*?)[>"]', path.read_text(), re.MULTILINE):
                assert bracket == "<" or (ROOT / header).exists(), f"{path}: write {header} from the top folder"
                yield str(path.relative_to(ROOT)), header


@pytest.mark.parametrize("layer", STEPS)
def test_layer(layer):
    includes = list(includes_of(layer))
    assert includes and [each for each in includes if not may_include(*each)] == []


def test_no_folder_is_crowded():
    sources = Counter(path.parent for layer in STEPS for path in (ROOT / layer).rglob("*.c"))
    assert {folder: count for folder, count in sources.items() if count > MOST_SOURCES} == {}


def test_the_python_package_imports_one_way():
    """Imports for annotations alone do not count."""
    imports = {}
    for path in (ROOT / "frontend/python/serrate").glob("*.py"):
        tree = ast.parse(path.read_text())
        tree.body = [
            node for node in tree.body if "TYPE_CHECKING" not in ast.unparse(getattr(node, "test", ast.Pass()))
        ]
        own = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level == 1]
        imports[path.stem] = {node.module or alias.name for node in own for alias in node.names}
    assert "_tensor" in imports["_traced"]
    graphlib.TopologicalSorter(imports).prepare()


def test_the_extension_takes_a_reference_to_each_singleton():
    """Python 3.12's Py_RETURN_NONE takes none, which is unsafe when the same module runs on 3.11."""
    assert [path.name for path in (ROOT / "frontend/python").glob("*.c") if "Py_RETURN_" in path.read_text()] == []


def test_public_headers_need_only_each_other():
    headers = {header for _, header in includes_of("include")}
    assert {header for header in headers if not header.startswith("serrate/")} == {"stdbool.h", "stddef.h", "stdint.h"}


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("runtime/run/run.c", "ir/support/arena.h"),
        ("runtime/run/run.c", "serrate/serrate.h"),
        ("ir/graph/graph.c", "ir/fuse/fusion.h"),
        ("ir/fuse/fuse.c", "llvm-c/Core.h"),
        ("codegen/jit/jit.c", "frontend/kernel/kernel.h"),
        ("frontend/kernel/kernel.c", "frontend/cli/npy.h"),
        ("frontend/kernel/kernel.c", "tests/support/testing.h"),
        ("frontend/cli/main.c", "runtime/tensor/tensor.h"),
    ],
)
def test_a_wrong_include_is_caught(path, header):
    assert not may_include(path, header)


def test_the_manual_lists_the_folders_in_order():
    assert re.findall(r"^\| `(\w+/\w+/)` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE) == FOLDERS
