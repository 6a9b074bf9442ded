#!/usr/bin/env python3
"""Runs fuzz targets, one after another, from seeds that are made of the conformance cases.

What a run learns stays in build/fuzz/corpus for the next. An input that finds a fault is left in build/fuzz/findings,
and the target repeats the fault if it is given that file. Once that is fixed, the input belongs in tests/fuzz/inputs.
"""

import argparse
import hashlib
import io
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Case = dict[str, Any]

HERE = Path(__file__).resolve().parent
SERRATE = HERE.parents[1] / "build" / "serrate"
BUILD = HERE.parents[1] / "build" / "fuzz"


def tensors_of(case: Case) -> list[dict[str, Any]]:
    return [value for value in case["args"].values() if isinstance(value, dict) and "shape" in value]


def small_cases(cases: list[Case], step: int) -> list[Case]:
    return [case for case in cases if len(json.dumps(case["args"])) < 1500][::step]


def type_of(value: Any, size_text: Callable[[int], str]) -> str:
    if not isinstance(value, dict) or "shape" not in value:
        return type(value).__name__ if isinstance(value, bool | int | float) else "float32[3]"
    return f"{value['dtype']}[{', '.join('*' if size is None else size_text(size) for size in value['shape'])}]"


def signature_of(case: Case, size_text: Callable[[int], str] = str) -> str:
    return f"({', '.join(f'{name}={type_of(value, size_text)}' for name, value in case['args'].items())})"


def language_seeds(cases: list[Case]) -> Iterator[bytes]:
    for case in {case["source"]: case for case in cases}.values():
        yield f"# {signature_of(case)}\n{case['source']}".encode()


def signature_seeds(cases: list[Case]) -> Iterator[bytes]:
    for case in cases[::10]:
        yield signature_of(case).encode()
        yield f"f{signature_of(case, lambda size: f'n{size}').replace('float32', '{float16, float32}')}".encode()


def json_seeds(cases: list[Case]) -> Iterator[bytes]:
    for case in small_cases(cases, 20):
        yield f"#0\n{json.dumps({'serrate_format': 1, 'results': tensors_of(case)})}".encode()
        for tensor in tensors_of(case):
            dtype, data = tensor["dtype"], tensor["data"]
            rows = data if isinstance(data, list) else [data]
            records = "\n".join(json.dumps({"a": {"b": row}}) for row in rows)
            yield f"\n{json.dumps(tensor)}".encode()
            yield f"{dtype}\n{json.dumps(data)}".encode()
            yield f"{dtype}[n{',*' * (len(tensor['shape']) - 1)}]\n{json.dumps(data)}".encode()
            yield f"{dtype}#a.b\n{records}".encode()
            yield f"\n{json.dumps({'dtype': dtype, 'values': rows, 'offsets': [[0, 2], [0, 0, len(rows)]]})}".encode()


def numpy_seeds(cases: list[Case]) -> Iterator[bytes]:
    for case in small_cases(cases, 40):
        with tempfile.TemporaryDirectory() as folder:
            source, args, saved = (Path(folder, name) for name in ("kernel.py", "args.json", "results.npz"))
            source.write_text(case["source"], encoding="utf-8")
            args.write_text(json.dumps(case["args"]), encoding="utf-8")
            if subprocess.run([SERRATE, "run", source, "--args", args, "-o", saved], capture_output=True).returncode:
                continue
            with zipfile.ZipFile(saved) as archive:
                members = {name: archive.read(name) for name in archive.namelist()}
        compressed = io.BytesIO()
        with zipfile.ZipFile(compressed, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        listed = b"".join(b"\n--%s\n%s" % (name.encode(), content) for name, content in members.items())
        yield from (b"#0\n" + compressed.getvalue(), b"#0\n" + listed, b"int8#values,offsets\n" + listed)
        if values := members.get("values.npy"):
            yield b"\n" + values
            yield b"float16\n" + values.replace(b"'<", b"'>").replace(b"False", b"True ")


SEEDS: dict[str, Callable[[list[Case]], Iterator[bytes]]] = {
    "language": language_seeds,
    "signature": signature_seeds,
    "json": json_seeds,
    "numpy": numpy_seeds,
    "cache": lambda cases: iter(()),
}


def fuzz(target: str, seconds: int) -> bool:
    files = sorted((HERE.parent / "conformance").glob("*.jsonl"))
    cases = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    corpus, findings = BUILD / "corpus" / target, BUILD / "findings"
    findings.mkdir(exist_ok=True)
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for seed in SEEDS[target](cases):
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    options = [f"-max_total_time={seconds}", "-timeout=20", "-max_len=4096", f"-artifact_prefix={findings}/{target}-"]
    command: list[str | Path] = [
        BUILD / "tests" / "fuzz" / f"fuzz_{target}",
        *options,
        corpus,
        HERE / "inputs" / target,
    ]
    return subprocess.run(command).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev fuzz", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=int, default=600, help="how long each target runs (default: 600)")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(SEEDS)} (default: all)")
    settings = parser.parse_args()
    if unknown := set(settings.targets) - set(SEEDS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    failed = [target for target in settings.targets or SEEDS if not fuzz(target, settings.seconds)]
    print(f"Targets that found a fault: {', '.join(failed) or 'none'}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
