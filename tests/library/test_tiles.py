"""Tiled products and attention in libraries, which is the only way that they reach NEON and SVE."""

import json
import sys

import pytest
import torch
import torch.nn.functional as F

from conftest import COMMAND, ROOT, Machine, is_full_run, run

# With 128-bit vectors a panel has 16 columns, or 8 of float64. These sizes leave tails of each width and height.
CASES = [
    ("F.relu(F.linear(a, b, c))", torch.float32, (50, 21), (29, 21), (29,)),
    ("F.linear(a, b)", torch.float32, (3, 70), (19, 70)),
    ("a @ b", torch.float32, (3, 19), (19, 37)),
    ("a.T @ b", torch.float64, (1030, 7), (1030, 11)),
    ("(a @ b.T).amax(0)", torch.float32, (67, 9), (27, 9)),
    ("F.scaled_dot_product_attention(a, b, c, is_causal=True)", torch.float32, (2, 75, 9), (2, 75, 9), (2, 75, 13)),
]


def described(tensor):
    return {"dtype": str(tensor.dtype).removeprefix("torch."), "shape": list(tensor.shape), "data": tensor.tolist()}


def conformance_case(expression, dtype, *shapes):
    generator = torch.Generator().manual_seed(0)
    args = {
        name: torch.randn(shape, generator=generator, dtype=dtype) for name, shape in zip("abc", shapes, strict=False)
    }
    return {
        "name": expression,
        "source": f"def f({', '.join(args)}):\n    return {expression}\n",
        "args": {name: described(tensor) for name, tensor in args.items()},
        "results": [described(eval(expression, {"F": F}, args))],
        "rtol": 1e-5,
        "atol": 1e-5,
    }


@pytest.mark.parametrize("features", ["", ":+sve256"] if is_full_run() else [""])
def test_tiles_on_aarch64(features, tmp_path):
    machine = Machine("aarch64")
    cases = tmp_path / "tiles.jsonl"
    cases.write_text("".join(json.dumps(conformance_case(*case)) + "\n" for case in CASES))
    runner = [*machine.runner, "-cpu", "max,sve256=on"] if machine.runner else pytest.skip("it needs QEMU")
    options = ["--target", machine.target + features, "--cc", machine.cc, "--cflags=-O0", "--runner", " ".join(runner)]
    assert f"{len(CASES)} passed, 0 failed" in run(
        sys.executable, ROOT / "tests/conformance/check_library.py", COMMAND, cases, *options
    )
