"""What whole ragged programs promise beside their values: fusion, bounded memory, and errors that say where."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import serrate as sr

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(expression, **arguments):
    return sr.compile(f"def f({', '.join(arguments)}): return {expression}")(**arguments)


def repeated(*shape):
    """Any number of ones, in four bytes."""
    return np.broadcast_to(np.float32(1), shape)


def one_row(length):
    return sr.ragged(repeated(length), [0, length])


@pytest.mark.parametrize(
    ("example", "kernel", "arguments"),
    [
        ("recommender", "mean_pool", lambda table, history, _: (table, history)),
        ("recommender", "score", lambda *data: (*data, 20)),
        ("graph_attention", "attend", lambda graph, features, _: (graph, features, features[:, 0], features[:, 1])),
        ("dimuon", "count_events", None),
        ("packed_sequences", "discounted_returns", lambda *data: (data[2], 0.9)),
    ],
)
def test_one_stage_and_no_temporary(example, kernel, arguments):
    names = runpy.run_path(EXAMPLES / f"{example}.py")
    data = names["make_data"]()
    plan = names[kernel].explain(*(arguments(*data) if arguments else (data, 60.0, 120.0)), stage="plan")
    assert plan.startswith("plan: 1 stage, 0 temporaries")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(x[:, :, None] < x[:, None]).sum((1, 2))", 20_000 * 19_999 // 2),
        ("(x[:, :, None] - x[:, None]).abs().amax(1).amin(1)", 10_000),
        ("lengths(masked_select(x[:, :, None] + x[:, None], x[:, :, None] > x[:, None] + 19_997, dim=2), 2).sum(1)", 3),
        ("(x[:, :, None] - x[:, None]).flatten(1).amax(1)", 19_999),
        ("(x[:, :, None] + x[:, None])[x[:, :, None] > x[:, None] + 19_997].sum()", 3 * 19_999),
        ("(softmax(x[:, :, None] * x[:, None] * 0, 2) * x[:, None]).sum(2).mean(1)", 9999.5),
    ],
)
def test_reduced_pairs_of_a_long_row_take_little_memory(python, expression, expected):
    """Even a bit for each pair would be 50 MB. The peak includes compiling."""
    script = f"""import re, serrate as sr
def kilobytes(field): return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
x = sr.nested_tensor([[float(i * 7 % 20_000) for i in range(20_000)]])
base = kilobytes("VmRSS")
print(sr.compile("def f(x): return {expression}")(x).item(), kilobytes("VmHWM") - base)"""
    result, growth = python(script).split()
    assert float(result) == pytest.approx(expected, rel=1e-5)
    assert int(growth) * 1024 < 50e6


ROW_LENGTHS = {
    "short rows": np.arange(200_000) % 5 + 1,
    "long rows": np.full(600, 1000),
    "huge rows": np.array([3, 400_000, 2, 200_000, 9]),
}


@pytest.mark.parametrize("layout", ROW_LENGTHS)
@pytest.mark.parametrize(
    ("expression", "op"),
    [
        ("table[ids].sum(1)", "subscript"),
        ("table[ids, 0]", "subscript"),
        ("softmax(table[ids, 0], 1)", "subscript"),
        ("embedding(ids, table).mean(1)", r"embedding\(\)"),
        ("gather(x, 1, ids).cumsum(1)", r"gather\(\)"),
        ("x.copy_(gather(x, 1, ids))", r"gather\(\)"),
        ("x.add_(table[ids, 0])", "subscript"),
        ("add(table[ids, 0], 1, out=x)", "subscript"),
    ],
)
def test_a_bad_index_is_named_alike_on_every_run_and_nothing_changes(set_threads, layout, expression, op):
    """Many tasks meet a bad index, each a different one."""
    lengths = ROW_LENGTHS[layout]
    ids, x = np.zeros(lengths.sum(), np.int64), np.ones(lengths.sum(), np.float32)
    bad = np.arange(len(ids) // 2, len(ids) - 100, 7)
    ids[bad] = 7_000_000 + bad
    kernel = sr.compile(f"def f(table, ids, x): x.mul_(2); return {expression}")
    arguments = np.ones((5, 4), np.float32), sr.ragged(ids, lengths=lengths), sr.ragged(x, lengths=lengths)
    messages = set()
    for threads in (1, 2, 7, 7):
        set_threads(threads)
        with pytest.raises((IndexError, RuntimeError), match=op) as raised:
            kernel(*arguments)
        messages.add(str(raised.value))
        assert (x == 1).all()
    (message,) = messages
    value, row, item = map(int, re.search(r"index (\d+) is .*\(row (\d+), at \[\2, (\d+)\]", message).groups())
    assert value == ids[lengths[:row].sum() + item] >= 7_000_000


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("x[:, 2]", "subscript out of range: index 2 .* with size 2"),
        ("x.cumsum(1)[:, -3]", "subscript out of range: index -3 .* with size 2"),
        ("select(x, 1, 2)", r"select\(\): index 2 out of range for tensor of size 2"),
        ("x.topk(3, 1).values[:, 2]", "subscript out of range: index 2 .* with size 2"),
    ],
)
def test_the_first_short_row_is_named_and_nothing_changes(set_threads, expression, message):
    lengths = np.repeat([4, 2, 0], [150_000, 1, 100_000])
    x, totals = sr.ragged(np.ones(lengths.sum(), np.float32), lengths=lengths), np.zeros(len(lengths), np.float32)
    kernel = sr.compile(f"def f(x, totals): totals += {expression}")
    for threads in (1, 2, 7, 7):
        set_threads(threads)
        with pytest.raises(IndexError, match=rf"{message} .*\(row 150000\)"):
            kernel(x, totals)
        assert not totals.any()


PAST_64_BITS = f"more than {2**63 - 1} bytes"


@pytest.mark.parametrize(
    ("expression", "x", "size"),
    [
        ("x + 1", repeated(2**58), f"{2**60} bytes"),
        ("x[:, None] * x", repeated(2**28), f"{2**58} bytes"),
        ("x[:, None] * x", repeated(2**32), PAST_64_BITS),
        ("x[:, :, None] * x[:, None]", one_row(2**23), f"{2**48} bytes"),
        ("x[:, :, None] * x[:, None]", one_row(2**60), PAST_64_BITS),
        ("x.to_padded_tensor(0)", sr.ragged(repeated(2**56), lengths=[2**56, 0, 0, 0]), f"{2**60} bytes"),
        ("x.to_padded_tensor(0)", sr.ragged(repeated(2**60), lengths=[2**60] + [0] * 15), PAST_64_BITS),
        (f"x.to_padded_tensor(0, ({2**32}, {2**32}))", one_row(3), PAST_64_BITS),
        ("cat([x[:, None]] * 16, 1)", repeated(2**60), PAST_64_BITS),
        ("cat([x] * 8, 1)", one_row(2**60), PAST_64_BITS),
        ("x.argsort(1)[:, 0]", one_row(2**50), r"\d{16,} bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_result_too_large_is_an_error_with_its_size(expression, x, size):
    with pytest.raises(MemoryError, match=f"cannot allocate {size}"):
        run(expression, x=x)
