"""linear_scan regroups its steps in lanes and chunks. That must not show, whatever the factors are."""

import numpy as np
import pytest

import serrate as sr

scan = sr.compile("def f(a, b): return linear_scan(a, b, -1)")


def step_by_step(a, b):
    h, out = 0.0, []
    for factor, item in zip(a.tolist(), b.tolist(), strict=True):
        out.append(h := factor * h + item)
    return np.array(out)


def awkward_row(length, kind):
    random = np.random.default_rng(length)
    a, b = random.uniform(0.5, 1, length), random.uniform(1, 2, length)
    if kind == "growth from zero":
        a[:-5], b[:-5] = 1e200, 0
    elif kind == "infinity under decay":
        a, b[1] = -a, np.inf
    elif kind == "infinity under a zero":
        a[length // 2], b[1] = 0, np.inf
    elif kind == "swings":
        a[:], b[1:] = np.resize([1, 1e-200, 1e-200, 1e200, 1e200], length), 0
        b[0] = 1e250
    elif kind == "slow decay":
        a[:], b[1:] = 1 - 1 / length, 0
    return a, b


@pytest.mark.parametrize(
    "kind", ["growth from zero", "infinity under decay", "infinity under a zero", "swings", "slow decay"]
)
def test_extreme_factors(kind):
    for length in 7, 100, 600_000:
        a, b = awkward_row(length, kind)
        np.testing.assert_allclose(scan(a, b).numpy(), step_by_step(a, b), rtol=1e-9)


def test_no_row_affects_another():
    random = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(random.integers(0, 7, 200))])
    a, b = random.uniform(0.5, 1, (2, offsets[-1]))
    before = scan(sr.ragged(a, offsets), sr.ragged(b, offsets)).values().numpy()
    is_spoiled = np.repeat(np.arange(200) % 3 == 0, np.diff(offsets))
    a[is_spoiled] = random.choice([np.inf, np.nan, 1e300, 0.5], is_spoiled.sum())
    after = scan(sr.ragged(a, offsets), sr.ragged(b, offsets)).values().numpy()
    np.testing.assert_array_equal(after[~is_spoiled], before[~is_spoiled])
    rows = zip(np.split(a, offsets[1:-1]), np.split(b, offsets[1:-1]), strict=True)
    np.testing.assert_allclose(after, np.concatenate([step_by_step(*row) for row in rows]), rtol=1e-12)


def test_a_huge_row_is_split():
    assert "a huge row is split" in scan.explain(np.ones(9), np.ones(9), stage="plan")
