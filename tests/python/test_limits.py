"""Traces that would never end, and tensors of more than 2^31 elements."""

import os

import numpy as np
import pytest

import serrate as sr

TOO_MANY_CALLS = "more than 32768 operations"


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x: x + 1, TOO_MANY_CALLS),
        (lambda x: x * 1, TOO_MANY_CALLS),
        (lambda x: x if x.shape[0] > 0 else None, TOO_MANY_CALLS),
        (sr.vmap(lambda row: row), TOO_MANY_CALLS),
        (lambda x: sr.softmax(x, 1), "more than 131072 primitive operations"),
        (lambda x: x + np.ones(3, np.float32), "captures more than 1024 tensors"),
    ],
    ids=["adds", "adds no node", "asks for a size", "maps", "adds many nodes", "captures"],
)
def test_an_endless_loop_is_refused(step, message):
    @sr.jit
    def endless(x):
        while True:
            x = step(x)

    with pytest.raises(NotImplementedError, match=message):
        endless(np.ones((2, 3), np.float32))


def test_endless_recursion_is_refused():
    @sr.jit
    def endless(x):
        return endless(x) + 1

    with pytest.raises(RecursionError):
        endless(np.ones(3, np.float32))


def test_a_large_program_is_cut_into_stages():
    @sr.jit
    def many_results(x):
        return [(x + i).cumsum(1) * i for i in range(80)]

    x = sr.nested_tensor([[1, 2], [], [3]])
    assert "plan: 1 stage" not in many_results.explain(x)
    expected = [[[(1 + i) * i, (3 + 2 * i) * i], [], [(3 + i) * i]] for i in range(80)]
    assert [result.tolist() for result in many_results(x)] == expected


@pytest.mark.parametrize("count", [17, 40])
@pytest.mark.parametrize("dim", [0, 1])
def test_many_parts_are_joined_in_groups(count, dim):
    @sr.jit
    def join(x, r):
        return sr.stack([x + i for i in range(count)], dim), sr.cat([r[:, i % 3 :] + i for i in range(count)], dim)

    x, rows = np.arange(6).reshape(2, 3), [[1, 2, 3], [], [4, 5]]
    parts = [[[item + i for item in row[i % 3 :]] for row in rows] for i in range(count)]
    lists = zip(*parts, strict=True) if dim else [parts]
    joined = [[item for part in group for item in part] for group in lists]
    stacked, ragged = join(x, sr.nested_tensor(rows))
    assert stacked.tolist() == np.stack([x + i for i in range(count)], dim).tolist()
    assert ragged.tolist() == (joined if dim else joined[0])


def test_the_odd_one_of_many_parts_is_named():
    with pytest.raises(RuntimeError, match="Expected size 3 but got size 2 for tensor number 16 "):
        sr.jit(lambda x: sr.cat([x] * 16 + [x[:, 1:]] + [x] * 4))(np.ones((2, 3)))


COUNT = 2**31 + 2**20
MARKS = {5: 2, 2**31 - 1: 3, 2**31: 4, 2**31 + 77: 9, COUNT - 1: 6}  # all other elements are zero
ROW_ENDS = [0, 2**31 - 3, 2**31 - 3, 2**31 + 1, COUNT]


@pytest.fixture(scope="module")
def huge():
    if not os.environ.get("SERRATE_TEST_HUGE"):
        pytest.skip("takes 3 GB; set SERRATE_TEST_HUGE=1")
    values = np.zeros(COUNT, np.uint8)
    values[list(MARKS)] = list(MARKS.values())
    return {"x": values, "r": sr.ragged(values, ROW_ENDS), "m": values.reshape(-1, 2)}


def run(expression, arguments):
    return sr.compile(f"def f(x, r, m): return {expression}")(**arguments)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x.numel()", COUNT),
        ("(x + 1).sum()", COUNT + 24),
        ("x.argmax()", 2**31 + 77),
        ("x.flip(0).argmax()", COUNT - 1 - (2**31 + 77)),
        ("x[[2147483648, -1]]", [4, 6]),
        ("x[x > 0]", list(MARKS.values())),
        ("positions(x, 0)[x > 0]", list(MARKS)),
        ("cat([x, x])[2147483648::2148532224]", [4, 4]),
        ("m.sum(0)", [4, 20]),
        ("m.T.amax(1)", [4, 9]),
        ("r.sum(1)", [2, 0, 7, 15]),
        ("r.argmax(1)", [5, -1, 3, 76]),
        ("masked_select(r, r > 0, dim=1)", [[2], [], [3, 4], [9, 6]]),
    ],
)
def test_small_results_of_huge_tensors(huge, expression, expected):
    assert run(expression, huge).tolist() == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x * 2", [4, 6, 8, 18, 12]),
        ("m * 2", [4, 6, 8, 18, 12]),
        ("x[:, None].amax(1)", [2, 3, 4, 9, 6]),
        ("x.cumsum(0, dtype=uint8)", [2, 5, 9, 18, 24]),
        ("r + r.amax(1, keepdim=True)", [4, 7, 8, 18, 15]),
        ("masked_select(x, x != 1, dim=0)", [2, 3, 4, 9, 6]),
    ],
)
def test_huge_results(huge, expression, expected):
    result = run(expression, huge)
    values = (result.values() if None in result.shape else result).numpy().reshape(-1)
    assert (len(values), values[list(MARKS)].tolist()) == (COUNT, expected)
