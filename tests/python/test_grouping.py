"""Histograms, scatters and grouping against PyTorch: dense, under vmap on rows of different lengths, and at size.

In an expression, x and y have shape [n, 6], t has a key from 0 to 5 for each of their rows, and b has shape [6, 6].
"""

import re

import pytest

import serrate as sr
from matching import (
    NEAR,
    SAME_VALUE,
    assert_all_match,
    fault,
    run_serrate,
    run_serrate_on_rows,
    run_torch,
    table,
    torch,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EXPRESSIONS = [
    *table(
        SAME_VALUE,
        """
        t.bincount(), torch.bincount(t.int(), minlength=9), t.byte().bincount(t), t[t > 2].bincount(), t[:0].bincount()
        x.histc(), x.histc(5, -1, 1.5), x[x > 0][1:].double().histc(3)
        (x * 0).histc(4), x[:0].histc(2), x[0, 0].histc(3)
        *x.histogram(7), *torch.histogram(x[y > 0], 4, range=(-1, 0.5)), *(x * 0).histogram(3), *x[:0].histogram(2)
        *x.round().histogram(4, range=(-2, 2)), *x.log().histogram(5, range=(1, 1)), *x.double().histogram(1)
        *x.round().histogram(torch.tensor([-2.0, -1, -1, 0.5, 1])), x.log().histogram(b[0].sort().values).hist
        b.index_copy(0, t, x), b.index_copy(1, t, x.T)
        b[0].index_copy(0, t, x[:, 0]), b[0, 0].index_copy(0, t[0] * 0, x[0, 0])
        b.index_fill(0, t[:3], 2), b.index_fill(1, t[:2] - 6, x[0, 0])
        x.index_fill(0, t.int().long(), -1), x.index_fill(1, t[:0], 5)
        b.scatter(0, t[:, None].expand(-1, 4), x), x.scatter(1, y.argsort(1), y)
        x.scatter(1, t[:3, None], 7), b[0].scatter(0, t, y[:, 0])
        b.scatter_reduce(0, y.argsort(1), x, "amax"),
        b.scatter_reduce(0, t[:3, None], x.log(), "amin", include_self=False),
        t.scatter_add(0, t, t), t.scatter_reduce(0, t, t - 4, "mean")
        t.byte().scatter_reduce(0, t, t.byte() + 3, "prod"),
        (b > 0).index_add(0, t[:2], x[:2] > 0), t.int().index_reduce(0, t, -t.int(), "amin", include_self=False)
        b.index_put((t,), x), b.index_put((t, t.flip(0)), x[:, 0])
        x.index_put((y > 0,), x[0, 0]), x.index_put((y[:, 0] > 0,), b[0])
        x.index_put((y > 0,), x[y > 0] * 2), x.index_put((y > 0,), y[y > 0].flip(0)), b.index_put((t[0],), x[0])
        x.put(t * 3 - 5, y[:, 0]), x.masked_scatter(y > 0, y)
        x.masked_scatter(b[0] > 0, y.T), b[0, 0].put(t[:1] * 0, x[:1, 0])
        t.unique(), *(t * 77 - 200).unique(return_inverse=True, return_counts=True)
        *x.round().abs().unique(return_counts=True),
        *(x > 0).unique(return_inverse=True),
        *t[:0].unique(return_inverse=True, return_counts=True), *t[0].unique(return_inverse=True)
        *(x[:, :3] > 0).long().unique(dim=0, return_inverse=True, return_counts=True),
        b.round().abs()[:2].unique(dim=1), t.unique(dim=0)
        *(t // 3).unique_consecutive(True, True),
        *(x > 1).unique_consecutive(True), (x[:, :2] > 0).unique_consecutive(dim=0)
        """,
    ),
    *table(
        NEAR,
        """
        t.bincount(x[:, 0]), t.bincount(x[:, 1].double(), 8), x[y > 0].histogram(4, weight=y[y > 0]).hist
        x.histogram(5, weight=y.abs(), density=True).hist, x.histogram(torch.tensor([-3.0, 0, 1, 4]), density=True).hist
        b.index_add(0, t, x), b.index_add(1, t.int(), x.T, alpha=-2)
        b[0].index_add(0, t, x[:, 0]), x.index_add(0, t, y), b.index_add(0, t[:0], x[:0])
        b.scatter_add(0, y.argsort(1), x), x.scatter_add(1, t[:, None].expand(-1, 3), y)
        b.scatter(0, t[:, None], 1.5, reduce="multiply"),
        b.scatter_reduce(0, y.argsort(1), x, "mean", include_self=False),
        b.scatter_reduce(0, t[:, None], x, "prod"), b.index_reduce(0, t, x, "mean")
        b.index_put((t,), x, accumulate=True),
        b.index_put((t, t), x[0, 0], accumulate=True), x.put(t, y[:, 0], accumulate=True)
        b.double().index_add(0, t[t > 1], x[t > 1].double()),
        b.flatten().index_add(0, y.argsort(1).flatten(), (x * y).T.flatten()),
        """,
    ),
]

ERRORS = table(
    NEAR,
    """
    (t - 1).bincount(); t[None].bincount(); t.bincount(minlength=-1); t.bincount(x[1:, 0]); x[0].bincount()
    x.histc(0); x.histc(3, 2, 1); t.histc(); t.histogram(3); x.histogram(0); x.histogram(b); x.histogram(t)
    x.histogram(3, range=(0, 1, 2))
    b.index_add(0, t + 1, x); b[0].index_add(0, t - 1, x[:, 0]); b.index_add(0, t, x[1:]); b.index_add(0, t, x.double())
    b.index_add(0, t, x[:, 1:]); b.index_add(0, t[None], x); b.index_copy(0, t + 1, x); b.index_fill(0, t - 7, 1)
    b.scatter(0, t[:, None] + 1, x); b.scatter(1, t[:, None], x)
    b.scatter(0, t, x); b.scatter_add(0, t[:, None], x[1:])
    b.scatter_reduce(0, t[:, None], x, "most"); b.scatter(0, x, y)
    b.index_put((t + 1,), x); b.index_put((t,), x.double())
    b.put(t * 9, x[:, 0]); b.put(t, x); x.masked_scatter(y > 0, b[0]); x.masked_scatter(y, y); t.unique(dim=1)
    """,
)


def inputs(n):
    torch.manual_seed(0)
    b = torch.randn(6, 6)
    torch.manual_seed(n)
    return {"x": torch.randn(n, 6), "y": torch.randn(n, 6), "t": torch.randint(6, (n,)), "b": b}


@pytest.mark.parametrize(("source", "precision"), EXPRESSIONS)
def test_dense(source, precision):
    wanted = run_torch(f"({source})", inputs(17))
    assert not isinstance(wanted, Exception)
    assert not fault(run_serrate(source, inputs(17)), wanted, precision)


@pytest.mark.parametrize(("source", "precision"), EXPRESSIONS)
def test_each_ragged_row_gets_the_dense_result(source, precision):
    rows = [inputs(n) for n in (6, 19, 8)]
    results = run_serrate_on_rows(source, rows)
    for at, row in enumerate(rows):
        got = [result.unbind()[at] for result in results]
        assert not fault(got, run_torch(f"({source})", row), precision), f"row {at}"


@pytest.mark.parametrize(("source", "precision"), ERRORS)
def test_errors(source, precision):
    assert isinstance(run_torch(source, inputs(17)), Exception)
    assert_all_match([(source, inputs(17))], precision)


WRITES = [
    "x[t] = y",
    "x[t[:2], 1:4] = b[0, :3]",
    "x[:, t[:4]] = y[:, :4]",
    "x[t, t - 6] = 0",
    "x[t[:, None], t[None, :3]] = y[:, 3:]",
    "x[1, t] += y[:, 0]",
    "x[y > 0] += 1",
    "x[y > 0] *= y[y > 0]",
    "x[y > 0] = x[y > 0].cumsum(0).round()",
    "x[y[:, 0] > 0] -= b[1]",
    "x[:, b[0] > 0] = y[:, b[0] > 0]",
    "x[y[:, 0] > 0, 2] = y[y[:, 0] > 0, 3]",
    "x[None][0, [0, 2], None] = b[:2, None]",
    "x.T[t[:3]] = y.T[:3]",
    "x.scatter_(1, t[:, None], y)",
    "x[2:].index_fill_(1, t[:2], 4)",
    "x.index_put_((t,), y)",
]


@pytest.mark.parametrize("statement", WRITES)
def test_a_write_through_tensors(statement):
    source = f"def g(x, y, t, b):\n    {statement}\n    return x\n"
    names = {}
    exec(source, names)
    rows = [inputs(n) for n in (6, 19, 8)]
    wanted = [names["g"](**inputs(n)) for n in (6, 19, 8)]
    ragged = [sr.nested_tensor([row[name] for row in rows]) for name in "xyt"]
    sr.compile(source + "def f(x, y, t, b): vmap(g, (0, 0, 0, None))(x, y, t, b)")(*ragged, rows[0]["b"])
    assert not fault(ragged[0].unbind(), wanted, SAME_VALUE)
    sr.compile(source)(*rows[1].values())
    assert torch.equal(rows[1]["x"], wanted[1])


@pytest.mark.parametrize(
    "statement",
    [
        "x[t] = y",
        "x[t] += 1",
        "x.index_add_(0, t, y)",
        "x.scatter_(0, t[:, None], 1)",
        "x += group_by(y, t, 17).sum(1)",
    ],
)
def test_a_bad_index_is_named_and_changes_nothing(statement):
    x, y, t, _ = inputs(17).values()
    t[11] = t[14] = 40
    before = x.clone()
    with pytest.raises((IndexError, RuntimeError), match=r"out of range.*\b11\b"):
        sr.compile(f"def f(x, y, t): {statement}")(x, y, t)
    assert torch.equal(x, before)


@pytest.mark.parametrize(("count", "groups"), [(0, 0), (0, 3), (1, 1), (40, 7), (30_000, 3), (30_000, 50_000)])
def test_group_by_keeps_each_groups_items_in_order(count, groups):
    torch.manual_seed(count)
    x, keys = torch.randn(count, 2), torch.randint(max(groups, 1), (count,))
    grouped = sr.group_by(x, keys.int(), groups)
    assert grouped.shape == (groups, None, 2)
    assert grouped.offsets().torch().diff().tolist() == keys.bincount(minlength=groups).tolist()
    assert torch.equal(grouped.values().torch(), x[keys.argsort(stable=True)])


def test_group_by_takes_ragged_items_and_rows_of_vmap():
    x = sr.nested_tensor([[1, 2], [], [3], [4, 5, 6]])
    assert sr.group_by(x, sr.tensor([1, 2, 0, 1]), 3).tolist() == [[[3]], [[1, 2], [4, 5, 6]], [[]]]
    by_parity = sr.vmap(lambda row: sr.group_by(row, row % 2, 2))
    assert by_parity(x).tolist() == [[[2], [1]], [[], []], [[], [3]], [[4, 6], [5]]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_an_item_on_an_edge_or_beside_it_gets_pytorchs_bin(dtype):
    kernel = sr.compile("def f(x, n, low, high): return *histogram(x, n, range=(low, high)), histc(x, n, low, high)")
    for n, low, high in [(100, 15.0, 60.0), (7, -3.01, 3.02), (1, 0.0, 1.0), (999, 0.1, 2000.0), (300_001, -1.0, 3.0)]:
        edges = torch.linspace(low, high, n + 1, dtype=dtype)
        x = torch.cat([edges, edges.nextafter(edges + 1), edges.nextafter(edges - 1), edges[:1] * torch.nan])
        wanted = [*x.histogram(n, range=(low, high)), x.histc(n, low, high)]
        assert not fault(kernel(x, n, low, high), wanted, SAME_VALUE), n


def test_counts_are_exact_and_rounded_once():
    count = 2**24 + 2  # a float32 that goes up by one stops at 2**24
    assert sr.compile("def f(n): return histc(ones(n), 1, 0, 2)")(count).tolist() == [count]


@pytest.mark.parametrize(
    "items",
    ["x", "x[abs(y) < 1]", "m[(x > 1).sum(1) >= 2]", "x - x.mean(1, keepdim=True)", "x.sum(1)[x.sum(1) > 0][...] * 2"],
)
def test_a_histogram_stores_no_items(items):
    torch.manual_seed(0)
    rows = [torch.randn(n % 7) for n in range(50)]
    arguments = (sr.nested_tensor(rows), sr.nested_tensor([row.flip(0) for row in rows]), torch.randn(50))
    kernel = sr.compile(f"def f(x, y, m): return histogram({items}, 10, range=(-2, 2)).hist")
    values = sr.compile(f"def f(x, y, m): return ({items}).flatten()")(*arguments).torch()
    assert kernel(*arguments).tolist() == values.histogram(10, range=(-2, 2)).hist.tolist()
    temporaries = [line for line in kernel.explain(*arguments, stage="plan").splitlines() if "= temporary" in line]
    assert all("[10]" in line or "[]" in line for line in temporaries), temporaries


@pytest.mark.parametrize(
    "function",
    [lambda b, x, t: b.index_add(0, t, x), lambda b, x, t: torch.arange(b.numel()).view(b.shape)[t] + x],
    ids=["index_add", "positions"],
)
def test_short_rows_at_looked_up_places(function):
    """After a few widths the kernel is compiled for any, and takes blocks of rows."""
    kernel = sr.jit(function)
    t = torch.arange(70) * 7 % 50
    for width in range(2, 9):
        arguments = torch.zeros(50, width, dtype=torch.int64), torch.arange(70 * width).view(70, width), t
        assert torch.equal(kernel(*arguments), function(*arguments))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.int8])
@pytest.mark.parametrize("groups", [5, 9000, 100_000])
def test_group_by_of_vectors_alone_and_together(dtype, groups):
    torch.manual_seed(groups)
    x, keys = torch.randint(100, (70_000,)).to(dtype), torch.randint(groups, (70_000,))
    order = keys.argsort(stable=True)
    assert torch.equal(sr.group_by(x, keys, groups).values().torch(), x[order])
    both = sr.compile("def f(x, keys, n): return group_by(x, keys, n), group_by(keys, keys, n)")(x, keys, groups)
    assert not fault([each.values() for each in both], [x[order], keys[order]], SAME_VALUE)


def test_a_group_by_of_any_keys_has_two_temporaries_of_their_size():
    kernel = sr.compile(
        "def f(keys, x):\n"
        "    found, which = unique(keys, return_inverse=True)\n"
        "    return group_by(x, which, found.shape[0]).amax(1)"
    )
    plan = kernel.explain(torch.arange(9), torch.ones(9), stage="plan")
    assert re.findall(r"temporary (\w+)\[b\d\.size", plan) == ["int64", "float32"]


@pytest.mark.parametrize("bins", [7, 5000, 100_000])
def test_sums_by_key_do_not_depend_on_the_threads(set_threads, bins):
    """One key holds half the items."""
    torch.manual_seed(bins)
    x, keys = torch.randn(1 << 20), torch.randint(bins, (1 << 20,)) * torch.randint(2, (1 << 20,))
    kernel = sr.compile(
        "def f(base, keys, x):\n"
        "    return base.index_add(0, keys, x), keys.bincount(x.double()), group_by(x, keys, base.shape[0]).sum(1)"
    )
    results = []
    for count in (1, 2, 3):
        set_threads(count)
        results.append([each.torch() for each in kernel(torch.zeros(bins), keys, x)])
    assert all(map(torch.equal, results[1] + results[2], results[0] * 2))
    for got in results[0]:
        wanted = keys.bincount(x.double(), len(got))
        torch.testing.assert_close(got.double(), wanted, rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int32, torch.int64])
def test_short_rows_are_ordered_in_batches(dtype):
    """Stretches of rows for each size of network, with longer rows among them, and last with zeros and NaNs."""
    torch.manual_seed(0)
    lengths = torch.cat([torch.randint(limit, (40,)) for limit in (3, 5, 9, 17, 33, 45, 9)])
    values = (torch.randn(int(lengths.sum())) * 4).round().add(0.0).to(dtype)
    if dtype.is_floating_point:
        values[-60::7], values[-50::5] = -0.0, torch.nan
    x, rows = sr.ragged(values, lengths=lengths), values.split(lengths.tolist())
    for source, of_row in {
        "x.sort(1).values": lambda row: row.sort(stable=True).values,
        "x.argsort(1, descending=True)": lambda row: row.argsort(descending=True, stable=True),
        "x.topk(2, 1).values": lambda row: row.sort(descending=True, stable=True).values[:2],
        "x.nanmedian(1).indices": lambda row: (
            row.argsort(stable=True)[((row == row).sum() - 1).clamp(min=0) // 2][None]
            if len(row)
            else torch.tensor([-1])
        ),
    }.items():
        got = sr.compile(f"def f(x): return {source}")(x).flatten().torch()
        assert repr(got.tolist()) == repr(torch.cat([of_row(row) for row in rows]).tolist()), source
