#!/usr/bin/env python3
"""Runs conformance cases through ahead-of-time code: all in one library, whose selftest then runs too.

The cases take turns at four ways of calling: with sizes of one written in the signature or passed for a name, and with
packed tensors or strided ones that have int32 offsets from an odd start. library_driver.c reads the arguments and
writes the outcomes, as int64s and as blocks of bytes that each follow their size.
"""

import argparse
import ast
import io
import itertools
import json
import math
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from check import Case, refusal_fault, results_fault, rounded

# In the order of serrate_dtype, with their codes for `struct`. A bfloat16 is the upper half of a float32.
CODES = {"bool": "?", "uint8": "B", "int8": "b", "int16": "h", "int32": "i", "int64": "q", "float16": "e"}
CODES |= {"bfloat16": "f", "float32": "f", "float64": "d", "uint16": "H", "uint32": "I", "uint64": "Q"}
DTYPES = list(CODES)
NUMBER_KINDS = {bool: (1, "q"), int: (2, "q"), float: (3, "d")}
TENSOR_KIND = 4
RAGGED = -1


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}q", *values)


def block(contents: bytes) -> bytes:
    return words(len(contents)) + contents


def pack_element(value: Any, dtype: str) -> bytes:
    packed = struct.pack("<" + CODES[dtype], rounded(value, dtype) if "float" in dtype else value)
    return packed[2:] if dtype == "bfloat16" else packed


def unpack_elements(data: bytes, dtype: str) -> list[Any]:
    if dtype == "bfloat16":
        data = b"".join(b"\0\0" + data[at : at + 2] for at in range(0, len(data), 2))
    return [value for (value,) in struct.iter_unpack("<" + CODES[dtype], data)]


def pack_tensor(tensor: dict[str, Any], is_awkward: bool) -> bytes:
    dtype, shape = tensor["dtype"], tensor["shape"]
    last_ragged = max((dim for dim, size in enumerate(shape) if size is None), default=0)
    item_size = math.prod(shape[last_ragged + 1 :])
    skipped = 3 if is_awkward and last_ragged else 0
    offset_dtype = "int32" if is_awkward else "int64"
    items, levels = [tensor["data"]], []
    for dim, size in enumerate(shape):
        if size is None:
            offsets = list(itertools.accumulate(map(len, items), initial=skipped if dim == last_ragged else 0))
            packed = b"".join(pack_element(offset, offset_dtype) for offset in offsets)
            levels.append(words(DTYPES.index(offset_dtype), len(offsets)) + block(packed))
        items = [item for row in items for item in row]
    gap = 2 if is_awkward else 1
    data = b"".join(
        pack_element(item, dtype) + pack_element(1, dtype) * (gap - 1) for item in [1] * skipped * item_size + items
    )
    sizes = [RAGGED if size is None else size for size in shape]
    strides = [gap * abs(math.prod(sizes[dim + 1 :])) for dim in range(len(shape))]
    item_count = offsets[-1] if levels else 0
    head = words(DTYPES.index(dtype), len(shape)) + block(words(*sizes)) + block(words(*strides))
    return head + words(len(levels)) + b"".join(levels) + words(item_count) + block(data)


def pack_arguments(case: Case, is_awkward: bool) -> Iterator[bytes]:
    yield words(len(case["args"]))
    for name, value in case["args"].items():
        yield block(name.encode() + b"\0")
        if isinstance(value, dict):
            yield words(TENSOR_KIND) + pack_tensor(value, is_awkward)
        else:
            kind, code = NUMBER_KINDS[type(value)]
            yield words(kind) + block(struct.pack("<" + code, value))


class Outcomes(io.BytesIO):
    def word(self) -> int:
        return int.from_bytes(self.read(8), "little", signed=True)

    def block(self) -> bytes:
        return self.read(self.word())

    def tensor(self) -> dict[str, Any]:
        dtype = DTYPES[self.word()]
        sizes = unpack_elements(self.block(), "int64")
        levels, count = [], 1
        for size in sizes:
            offsets = unpack_elements(self.block(), "int64") if size == RAGGED else [size * i for i in range(count + 1)]
            levels.append(offsets)
            count = offsets[-1]
        data = unpack_elements(self.block(), dtype)
        for offsets in reversed(levels):
            data = [data[begin:end] for begin, end in itertools.pairwise(offsets)]
        return {"dtype": dtype, "shape": [None if size == RAGGED else size for size in sizes], "data": data[0]}

    def fault(self, case: Case) -> str | None:
        message = self.block().decode(errors="replace")
        results = [self.tensor() for _ in range(self.word())]
        if "error" in case:
            return refusal_fault(1 if message else 0, message, case)
        return message or results_fault(json.dumps({"results": results}), case)


def type_text(name: str, value: Any, case: Case, names_ones: bool) -> str:
    if not isinstance(value, dict):
        return repr(value) if re.search(rf"\*,.*\b{name}\b", case["source"]) else type(value).__name__
    # The rank that squeeze() gives depends on which sizes are one, so the signature has to say.
    names_ones = names_ones and not re.search(r"\bsqueeze", case["source"])
    # Likewise the number of pieces that a tensor is cut into.
    is_cut = re.search(r"\b(unbind|split|chunk)\(", case["source"])
    sizes = [
        "*" if size is None else str(size) if is_cut or (size == 1 and not names_ones) else f"{name}{dim}"
        for dim, size in enumerate(value["shape"])
    ]
    return f"{value['dtype']}[{', '.join(sizes)}]"


def renamed_source(case: Case, number: int) -> str:
    names = [node.name for node in ast.parse(case["source"]).body if isinstance(node, ast.FunctionDef)]
    return re.sub(rf"(?<![.\w])({'|'.join(names)})\b", rf"\g<1>{number}", case["source"])


def is_about_a_call(serrate: str, case: Case, folder: Path) -> bool:
    """Other cases test the forms that the command reads, or text that no library could be built from."""
    if not all(isinstance(value, int | float) or "data" in value for value in case["args"].values()):
        return False
    if "error" not in case:
        return True
    (folder / "alone.py").write_text(case["source"], encoding="utf-8")
    command = [serrate, "build", "alone.py", "--name", "alone", "--sig", "f()", "--keep-refusals", "-o", "alone"]
    return subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode == 0


def build_driver(settings: argparse.Namespace, cases: list[Case], folder: Path) -> None:
    signatures = []
    for number, case in enumerate(cases):
        names_ones = (number + settings.turn) % 2 == 1
        types = [f"{name}={type_text(name, value, case, names_ones)}" for name, value in case["args"].items()]
        signatures.append(f"f{number}({', '.join(types)})\n")
    (folder / "signatures.txt").write_text("".join(signatures))
    (folder / "cases.py").write_text("\n".join(map(renamed_source, cases, itertools.count())), encoding="utf-8")
    functions = "".join(f"cases_f{number}, " for number in range(len(cases)))
    (folder / "table.c").write_text(
        f"#include <cases.h>\nserrate_library_fn *const case_functions[] = {{{functions}0}};\n"
    )
    build = [settings.serrate, "build", "cases.py", "--name", "cases", "--sig-file", "signatures.txt", "-o", "project"]
    driver = Path(__file__).with_name("library_driver.c").resolve()
    freestanding = ["--freestanding"] if settings.freestanding else []
    flags = settings.cflags.split()
    own_flags = [f"-DCMAKE_C_FLAGS={settings.cflags}", "-DCMAKE_BUILD_TYPE=None"] if flags else []
    for command in (
        [*build, "--keep-refusals", "--target", settings.target, *freestanding],
        ["cmake", "-S", "project", "-B", ".", "-G", "Ninja", f"-DCMAKE_C_COMPILER={settings.cc}", *own_flags],
        ["cmake", "--build", "."],
        [
            settings.cc,
            *flags,
            f"-DFREESTANDING={len(freestanding)}",
            driver,
            "table.c",
            "-Iproject/include",
            "libcases.a",
            "-lm",
            "-pthread",
            "-o",
            "driver",
        ],
    ):
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if run.returncode:
            sys.exit(f"{command} failed:\n{run.stdout[-3000:]}{run.stderr[-3000:]}")


def check(settings: argparse.Namespace, folder: Path) -> int:
    cases = [json.loads(line) for file in settings.files for line in file.read_bytes().splitlines() if line]
    errors = [case for case in cases if "error" in case][:: settings.every_error]
    cases = [case for number, case in enumerate(cases) if number % settings.every == 0 or case in errors]
    cases = [case for case in cases if is_about_a_call(settings.serrate, case, folder)]
    if settings.device:  # only a tensor says where to run
        cases = [case for case in cases if any(isinstance(value, dict) for value in case["args"].values())]
    build_driver(settings, cases, folder)

    calls = [pack_arguments(case, (number + settings.turn) % 4 >= 2) for number, case in enumerate(cases)]
    request = b"".join(itertools.chain(*calls))
    runner = settings.runner.split()
    device = [settings.device] if settings.device else []
    outcomes = Outcomes(subprocess.check_output([*runner, "./driver", *device], input=request, cwd=folder))
    failures = [f"{case['name']}: {fault}" for case in cases if (fault := outcomes.fault(case))]
    error_count = sum("error" in case for case in cases)
    print(
        *failures, f"{len(cases) - len(failures)} passed, {len(failures)} failed; {error_count} expect errors", sep="\n"
    )
    print("selftest:", flush=True)
    selftest = subprocess.run([*runner, "./selftest", "--device", settings.device or "cpu"], cwd=folder, check=False)
    return 1 if failures or not cases or selftest.returncode else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("serrate", type=lambda path: str(Path(path).resolve()), help="the command to test")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.jsonl")
    parser.add_argument("--every", default=1, type=int, metavar="N", help="only every Nth case, and every error")
    parser.add_argument("--every-error", default=1, type=int, metavar="N", help="of the errors, only every Nth")
    parser.add_argument("--turn", default=0, type=int, metavar="N", help="which way of calling comes first, 0 to 3")
    parser.add_argument("--target", default="host")
    parser.add_argument("--freestanding", action="store_true", help="each call gets the workspace that it asks for")
    parser.add_argument("--device", help="where to put the arguments, if the target is a GPU")
    parser.add_argument("--cc", default="cc", help="the target's C compiler")
    parser.add_argument("--cflags", default="", help="its options, in place of -O2")
    parser.add_argument("--runner", default="", metavar="COMMAND", help="what runs the target's programs")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this folder, and leave it")
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = settings.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        return check(settings, folder)


if __name__ == "__main__":
    sys.exit(main())
