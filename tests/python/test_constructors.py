"""Constructors: PyTorch's values and errors, with sizes that stay run-time values."""

import itertools

import pytest

import serrate as sr
from matching import FEW_ULP, NEAR, SAME_BITS, assert_all_match, fault, run_serrate, run_torch, table, torch

CASES = [
    *table(
        SAME_BITS,
        """
        torch.zeros(n, 2), torch.ones((2, n), dtype=torch.int8), torch.zeros(()), torch.ones(n), torch.empty(0, n)
        torch.full((n,), 1.5), torch.full([2], n), torch.full((1, n), True), torch.scalar_tensor(n)
        x.new_zeros(n, 2), x.new_ones([n], dtype=torch.bool), x.new_full((n,), 2.75), x.new_tensor([[n, 2.5]])
        torch.zeros(n, device=x.device, layout=torch.strided, requires_grad=False, pin_memory=False), x.to(x.device)
        torch.ones_like(x, device='cpu', memory_format=torch.preserve_format), x.to(device=x.device, dtype=torch.int8)
        torch.arange(n), torch.arange(2, 11, n), torch.arange(n, -4, -2), torch.arange(n, n)
        torch.arange(0, 1, 1 / 2**n), torch.arange(n, dtype=torch.float16), torch.arange(2**62, 2**62 + n)
        torch.arange(0.5, n + 2.5, 1.5, dtype=torch.int64), torch.arange(0.5, n, 1.5, dtype=torch.int32)
        torch.eye(n), torch.eye(n, 2, dtype=torch.bool), torch.eye(0, n)
        torch.tensor([1, n]), torch.tensor([[True], [False]]), torch.tensor(n / 2), torch.tensor([]), torch.tensor([[]])
        torch.tensor([x[0], 7]), torch.tensor([x[1], 0.5]), torch.tensor(x), torch.as_tensor(x, dtype=torch.float64)
        torch.tensor([[1, 2, 3, 4, 5, 6, 7], [8, 9, n, 1, 2, 3, 4], [0, 0, 9, 9, 5, 5, 1.5]]).cumsum(1)
        torch.linspace(0, 9, n, dtype=torch.int32), torch.linspace(4, 7, 1), torch.linspace(0, n, 0)
        torch.zeros(2, -n); torch.full((2,), 300, dtype=torch.int8); torch.arange(0, 5, n - n); torch.arange(-n)
        torch.arange(n, 0); torch.arange(n, dtype=torch.bool); torch.linspace(0, 1, -n); torch.eye(-n); torch.eye(1, -n)
        torch.tensor([[1, 2], [n]]); torch.tril_indices(-n, 1)
        torch.zeros_like(x, memory_format=torch.channels_last)
        """,
    ),
    *table(
        FEW_ULP, "torch.logspace(-1, 3, n), torch.logspace(0, 1, n, 2, dtype=torch.float64), torch.arange(1, 2, .1)"
    ),
    *table(NEAR, "torch.linspace(-1, 2.5, 11 * n), torch.linspace(x[0], x[2], n, dtype=torch.float64)"),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("source", "precision"), CASES)
def test_matches_pytorch(source, precision):
    x = torch.tensor([3, -1, 4], dtype=torch.int16)
    assert_all_match([(source, {"x": x, "n": n}) for n in (3, 1)], precision)


def test_triangles_of_every_small_shape():
    text = "torch.tril_indices(r, c, k), torch.triu_indices(r, c, k)"
    kernel = sr.compile(f"def f(r, c, k): return {text}")
    for r, c, k in [*itertools.product(range(5), range(5), range(-6, 7)), (700, 900, 3), (3, 3, 2**62)]:
        assert not fault(kernel(r, c, k), run_torch(text, {"r": r, "c": c, "k": min(k, 999)}), SAME_BITS), (r, c, k)


def test_a_new_size_compiles_nothing_and_stores_nothing():
    kernel = sr.compile("def f(x): n = x.size(1); return ((x + arange(n)) @ (eye(n) + linspace(0, 1, n))).sum()")
    for n in range(300, 305):  # the first widths may be compiled in
        kernel(torch.ones(2, n))
    before = sr.cache_info().compiles
    for n in range(305, 405):
        want = ((1.0 + torch.arange(n)) @ (torch.eye(n) + torch.linspace(0, 1, n))).sum() * 2
        torch.testing.assert_close(kernel(torch.ones(2, n)).torch(), want)
    assert sr.cache_info().compiles == before
    plan = sr.compile("def f(x): return x * arange(x.size(1)) + ones(x.shape)").explain(
        torch.ones(2, 300), stage="plan"
    )
    assert "1 stage, 0 temporaries" in plan


def test_pytorchs_constructors_take_traced_sizes():
    token = torch.arange(2.0)

    def f(x):
        n = x.size(0)
        assert isinstance(n, int) and not isinstance(n, torch.SymInt)
        return torch.ones(n, n).tril() @ token.expand(n, -1) + torch.arange(n)[:, None] + token.new_zeros(n, 1) * n

    kernel = sr.jit(f)
    for n in range(300, 305):  # the first widths may be compiled in
        kernel(torch.ones(n))
    before = sr.cache_info().compiles
    for n in range(305, 310):
        torch.testing.assert_close(kernel(torch.ones(n)).torch(), f(torch.ones(n)))
    assert sr.cache_info().compiles == before


@pytest.mark.parametrize(
    "text",
    [
        "x * torch.arange(n), torch.arange(1, 2 * n + 1, 2), torch.linspace(0, 8, n), torch.full((n, 2), x.sum())",
        "torch.eye(n, n + 1), torch.triu_indices(n, n, 1), torch.tensor([n, 1])",
    ],
)
def test_each_row_gets_its_own_size(text):
    rows = [torch.arange(float(n)) for n in (3, 0, 1, 5)]
    source = f"def g(x):\n    n = x.shape[0]\n    return {text}\ndef f(x): return vmap(g)(x)"
    results = sr.compile(source)(sr.nested_tensor(rows))
    for at, row in enumerate(rows):
        wants = run_torch(text, {"x": row, "n": len(row)})
        assert [result.tolist()[at] for result in results] == [want.tolist() for want in wants]


def test_none_keeps_a_ragged_dimension():
    x = sr.nested_tensor([[1, 2], [], [3]])
    assert x.new_full(x.shape, 7).tolist() == [[7, 7], [], [7]]
    assert x.new_ones(3, None, 2).tolist() == [[[1, 1], [1, 1]], [], [[1, 1]]]
    assert "has 3 rows, and cannot be kept for 4" in str(run_serrate("x.new_ones(4, None)", {"x": x}))
    assert "use zeros_like" in str(run_serrate("zeros(x.shape)", {"x": x}))


def test_a_size_may_come_from_data():
    assert run_serrate("arange(x.max()), zeros(x[0], 1)", {"x": torch.tensor([2, 4])})[0].tolist() == [0, 1, 2, 3]
    assert "negative dimension -2" in str(run_serrate("zeros(x[0])", {"x": torch.tensor([-2, 4])}))


@pytest.mark.parametrize(
    "text", ["zeros(n, n)", "ones(n, n, n, n).sum()", "eye(n).sum()", "arange(n * n)", "arange(0, n, 1e-30).sum()"]
)
def test_too_large_for_memory_is_an_error(text):
    with pytest.raises((RuntimeError, MemoryError), match="can't allocate memory"):
        sr.compile(f"def f(n): return {text}")(2**30)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("zeros(2, requires_grad=True)", "requires_grad"),
        ("zeros(2, device='disk')", "no device 'disk'"),
        ("arange(0, inf)", "unsupported range"),
        ("arange(-2**62 - 2**61, 2**62)", "possible overflow"),
        ("tensor([300], dtype=int8)", "without overflow"),
        ("tensor([0] * 5000)", "at most 4096 items"),
    ],
)
def test_refusals(text, message):
    assert message in str(run_serrate(text, {}))


def test_eager_calls_take_pytorchs_options():
    x = sr.arange(3, dtype=torch.int32, device=torch.device("cpu"), layout=torch.strided)
    assert (x.tolist(), x.dtype) == ([0, 1, 2], sr.int32)
    assert x.new_ones(2, device=x.device).tolist() == [1, 1]
    assert sr.zeros_like(x, memory_format=torch.contiguous_format).tolist() == [0, 0, 0]
    assert not hasattr(x, "arange")
