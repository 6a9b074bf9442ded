"""Sums of floats by key, which devices take in integers so that threads may add them in any order."""

import math

import numpy as np
import pytest

import serrate as sr

INF, NAN = math.inf, math.nan
SUM_BY_KEY = "def f(base, keys, x): return base.index_add(0, keys, x)"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_by_key_are_rounded_once(device, dtype):
    limits = np.finfo(dtype)
    tiny, huge = float(limits.smallest_subnormal), float(limits.max)
    generator = np.random.default_rng(0)
    groups = [[], [-0.0], [0.0, -0.0], [1, -1], [tiny, tiny * 6], [huge, -huge / 2], [huge, huge], [1, 2**-40, -1]]
    groups += [[INF, 1], [-INF, -INF], [INF, -INF], [3, NAN], [-INF, NAN]]
    wanted = [-0.0, -0.0, 0.0, 0.0, tiny * 7, huge / 2, INF, 2**-40, INF, -INF, NAN, NAN, NAN]
    for scale in (1e-30, 1, 1e30):
        groups.append((generator.integers(-(2**20), 2**20, 300) * 2.0 ** round(math.log2(scale))).tolist())
        wanted.append(math.fsum(groups[-1]))
    keys = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    order = generator.permutation(len(keys))
    arguments = (np.full(len(groups), -0.0, dtype), keys[order], np.concatenate(groups).astype(dtype)[order])
    got = sr.compile(SUM_BY_KEY)(*[sr.tensor(argument).to(device) for argument in arguments]).tolist()
    assert list(map(repr, got)) == list(map(repr, np.array(wanted, dtype).tolist()))


def test_a_large_table_is_divided_over_threads(device):
    keys = np.arange(40) * 7 % 20
    arguments = [sr.tensor(x).to(device) for x in (np.zeros((20, 64), np.float32), keys, np.ones((40, 64), np.float32))]
    kernel = sr.compile(SUM_BY_KEY)
    assert kernel(*arguments).tolist() == [[2.0] * 64] * 20
    stages = [stage for stage in kernel.explain(*arguments, stage="loops").split("stage ") if "add=" in stage]
    assert stages
    assert all("over threads" in stage for stage in stages)


@pytest.mark.parametrize(
    ("expression", "instruction"), [("x.argsort(1)", " sort "), ("vmap(bincount)(x, minlength=9)", "add=")]
)
def test_a_huge_row_is_divided_over_groups(device, expression, instruction):
    kernel = sr.compile(f"def f(x): return {expression}")
    loops = kernel.explain(sr.nested_tensor([[3, 1], [2]]).to(device), stage="loops")
    (stage,) = (stage for stage in loops.split("stage ") if instruction in stage)
    assert instruction in stage.partition("for a huge row:")[2]
