"""Look-ups, layers, losses and small products against PyTorch: dense, and under vmap on rows of different lengths.

In an expression, x and y have shape [n, 6], t has a class from 0 to 5 for each of their rows, and w is six weights.
"""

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

F = torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EXPRESSIONS = [
    *table(
        SAME_VALUE,
        """
        x.index_select(1, t), x.index_select(0, t % 2), x.take(t - 6), x.take_along_dim(t[:, None], 1), x.msort()
        F.one_hot(t, 7), F.one_hot(t), *torch.unravel_index(t, (2, 3)), torch.take_along_dim(x, t)
        torch.nonzero(x > 0), *torch.where(x[:, 0] > 0), torch.argwhere(t[0]), torch.nonzero_static(t, size=4)
        torch.searchsorted(x[:, 0].sort().values, y[:, 0]), torch.isin(t, t[:2] + 1), torch.isin(t, 3, invert=True)
        torch.bucketize(t, w.sort().values.round(), right=True, out_int32=True), torch.bucketize(2, w.sort().values)
        *x.aminmax(dim=0), *torch.aminmax(x, keepdim=True), torch.outer(t, w), torch.kron(x, t)
        F.dropout(x, 0.5, False), F.dropout(x, 0.0), F.alpha_dropout(x), F.prelu(x, w), F.prelu(x, w[:1])
        """,
    ),
    *table(
        NEAR,
        """
        F.mse_loss(x, y), F.l1_loss(x, y, weight=y.abs()), F.smooth_l1_loss(x, y, reduction='none', beta=0.5)
        F.huber_loss(x, y, 'sum', 2.0), F.poisson_nll_loss(x, y.abs(), full=True), F.gaussian_nll_loss(x, y, t + 0.5)
        F.cross_entropy(x, t), F.cross_entropy(x, t, w, ignore_index=2, label_smoothing=0.1), F.nll_loss(x[0], t[0])
        F.cross_entropy(x, y.softmax(1), w, label_smoothing=0.2), F.nll_loss(x.T[None], t[None], w, reduce=False)
        F.binary_cross_entropy(x.sigmoid(), y.sigmoid(), w), F.multilabel_soft_margin_loss(x, y.sigmoid(), w)
        F.binary_cross_entropy_with_logits(x, y.sigmoid(), pos_weight=w), F.kl_div(x, y.relu(), reduction='batchmean')
        F.soft_margin_loss(x, y.sign()), F.hinge_embedding_loss(x, y.sign()), F.margin_ranking_loss(x, y, x.sign())
        F.cosine_embedding_loss(x, y, t % 2 * 2 - 1, 0.1), F.triplet_margin_loss(x, y, x.flip(0), swap=True)
        F.cosine_similarity(x, y), F.pairwise_distance(x, y, 1), torch.cdist(x, y), F.pdist(x, 3), torch.dist(x, y)
        F.batch_norm(x, y[0], w, y[1], w), F.batch_norm(x, None, None, w, training=True), F.glu(x)
        F.group_norm(x.T[None], 2, w, y[0]), F.instance_norm(x.T[None], weight=w), torch.renorm(x, 2, 0, 1.5)
        torch.cross(x[:, :3], y[:, 3:], 1), torch.linalg.cross(x[:, :3], y[0, None, :3]), torch.linalg.vecdot(x, w)
        torch.cov(x.T), torch.cov(x, fweights=(w * 3).long() + 1, aweights=w), torch.corrcoef(x)
        torch.trapezoid(x, w), torch.trapz(t), torch.trace(x), torch.mvlgamma(x.abs() + 2, 3)
        """,
    ),
]

ERRORS = table(
    NEAR,
    """
    x.index_select(0, t + 9); x.index_select(0, t[None]); x.take(t + 99); x.take(w); x.take_along_dim(t, 1)
    F.one_hot(t - 1); F.one_hot(t, 2); F.one_hot(t, 0); F.one_hot(w); F.one_hot(t[:0]); torch.isin(x > 0, t)
    torch.searchsorted(x, w); torch.searchsorted(x[:2], y); torch.bucketize(x, y); torch.searchsorted(w, x, side='up')
    F.cross_entropy(x, t + 6); F.cross_entropy(x, t[:2]); F.cross_entropy(x, t, w[:2]); F.nll_loss(x, t.int())
    F.nll_loss(x, t[:, None]); F.mse_loss(x, y, reduction='most'); F.huber_loss(x, y, delta=0.0)
    F.binary_cross_entropy(x, y.sigmoid()); F.binary_cross_entropy(x, w); F.binary_cross_entropy_with_logits(x, w)
    F.batch_norm(x[:1], None, None, training=True); F.batch_norm(x, w[:2], w); F.group_norm(x, 4); F.glu(x[:, 1:])
    x[:0].aminmax(); x[:0].aminmax(dim=0); F.batch_norm(x, None, None); F.group_norm(x, 1, w[:2])
    F.prelu(x, w[:2]); torch.cdist(x, y[:, :2]); torch.outer(x, w); torch.cross(x, y); torch.isclose(w, t[0])
    """,
)


def inputs(n):
    torch.manual_seed(n)
    return {"x": torch.randn(n, 6), "y": torch.randn(n, 6), "t": torch.arange(n) * 5 % 6, "w": torch.arange(1, 7) / 3}


@pytest.mark.parametrize(("source", "precision"), EXPRESSIONS)
def test_dense(source, precision):
    wanted = run_torch(f"({source})", inputs(7))
    assert not isinstance(wanted, Exception)
    assert not fault(run_serrate(source, inputs(7)), wanted, precision)


@pytest.mark.parametrize(("source", "precision"), EXPRESSIONS)
def test_each_ragged_row_gets_the_dense_result(source, precision):
    rows = [inputs(n) for n in (4, 19, 2)]
    results = run_serrate_on_rows(source, rows)
    for at, row in enumerate(rows):
        wanted = run_torch(f"({source})", row)
        got = [result.unbind()[at] for result in results]
        assert not fault(got, wanted, precision), f"row {at}"


@pytest.mark.parametrize(("source", "precision"), ERRORS)
def test_errors(source, precision):
    assert isinstance(run_torch(source, inputs(7)), Exception)
    assert_all_match([(source, inputs(7))], precision)


def test_ragged_tensors_without_vmap():
    rows = [inputs(n) for n in (4, 0, 9)]
    x, t = (sr.nested_tensor([row[name] for row in rows]) for name in "xt")
    flat_x, flat_t = (torch.cat([row[name] for row in rows]) for name in "xt")
    torch.testing.assert_close(sr.cross_entropy(x.transpose(1, 2), t).torch(), F.cross_entropy(flat_x, flat_t))
    normed = sr.batch_norm(x.transpose(1, 2), None, None, training=True).transpose(1, 2)
    wanted = F.batch_norm(flat_x, None, None, training=True)
    torch.testing.assert_close(torch.cat([row.torch() for row in normed.unbind()]), wanted)
    assert sr.nonzero(t > 3).tolist() == [
        [at, i] for at, row in enumerate(rows) for (i,) in (row["t"] > 3).nonzero().tolist()
    ]
    for got, row in zip(sr.cdist(x, x + 1).tolist(), rows, strict=True):
        torch.testing.assert_close(got, torch.cdist(row["x"], row["x"] + 1).tolist(), rtol=1e-5, atol=1e-5)
    with pytest.raises(IndexError, match=r"out of range.*row 1"):
        sr.index_select(x, 1, sr.tensor([0]))


def test_equality_includes_the_shape():
    x = sr.nested_tensor([[1, 2], [], [3]])
    others = [x + 0.0, x + 1, sr.nested_tensor([[1], [2], [3]]), x[:2], x[:, :1], x[..., None]]
    assert [sr.equal(x, other) for other in others] == [True, False, False, False, False, False]
    assert [sr.allclose(x * 1.0, x + gap) for gap in (1e-6, 1e-3)] == [True, False]


def test_searches_of_every_length():
    lengths = [*range(18), 254, 255, 256, 257, 6560, 6561, 70_000]  # the number of cuts changes at eighth powers
    torch.manual_seed(0)
    kernel = sr.compile("def f(s, x): return searchsorted(s, x), isin(x, s.flip(0))")
    for n in lengths:
        sequence = torch.randint(n + 1, (n,)).float().sort().values
        x = torch.cat([torch.arange(-1.0, n + 2), torch.tensor([torch.nan, torch.inf])])
        assert not fault(kernel(sequence, x), [torch.searchsorted(sequence, x), torch.isin(x, sequence)], SAME_VALUE), n


@pytest.mark.parametrize("kind", [torch.nn.BatchNorm1d, torch.nn.InstanceNorm1d])
def test_a_module_keeps_its_running_statistics(kind):
    ours, theirs = (kind(3, affine=True, track_running_stats=True) for _ in range(2))
    kernel = sr.jit(ours)
    torch.manual_seed(0)
    with torch.no_grad():
        for is_training in (True, True, False):
            x = torch.randn(4, 3, 5) * 2 + 1
            ours.train(is_training)
            torch.testing.assert_close(kernel(x).torch(), theirs.train(is_training)(x))
            torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def spread(low, high):
    return torch.linspace(low, high, 4001, dtype=torch.float64)


POSITIVE = torch.cat([10 ** spread(-30, 30), spread(0, 12)])
SIGNED = torch.cat([-spread(0, 9), spread(0, 80), 10 ** spread(-30, 0)])
FRACTIONS = torch.cat([spread(0, 1), 10 ** spread(-37, 0), 1 - 10 ** spread(-16, 0)])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(
    ("name", "points", "floor"),
    [
        ("gammaln", POSITIVE, 0),
        ("gammaln", -spread(0, 30.1), 4),
        ("psi", POSITIVE, 1),
        ("erfinv", torch.cat([FRACTIONS, -FRACTIONS]), 0),
        ("ndtri", FRACTIONS, 0),
        ("erfcx", POSITIVE, 0),
        ("ndtr", SIGNED, 1),
        ("log_ndtr", torch.cat([-POSITIVE.sqrt(), spread(0, 1)]), 0),
        *((name, SIGNED, 0) for name in ("i0", "i0e", "i1", "i1e")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_special_functions_are_accurate(name, points, floor, dtype):
    """Against PyTorch in float64, whose own error takes a part of the allowance there."""
    x = points.to(dtype)
    got, exact = getattr(sr, name)(x).torch().double(), getattr(torch.special, name)(x.double())
    allowed = (5 if dtype == torch.float32 else 12) * torch.finfo(dtype).eps * (exact.abs() + floor)
    assert ((got == exact) | ((got - exact).abs() <= allowed)).all()
