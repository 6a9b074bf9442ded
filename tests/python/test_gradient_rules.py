"""The gradient of each function, against PyTorch's autograd. `./dev opinfo --gradients 1` tries far more arguments.

In an expression, x and y have shape [n, 6], t has a class from 0 to 5 for each of their rows, and w is six weights.
Each line is differentiated densely. A sample is also tried in each other way, and all are in a full run.
"""

import contextlib
import math
import os

import pytest

import serrate as sr
from matching import torch
from serrate import _functions

F = torch.nn.functional
EVERY = int(os.environ.get("SERRATE_TEST_EVERY", "1"))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LINES = """
x ** 2, x.abs() ** 0.5, x ** 0, (x.abs() + 1) ** y, 2 ** x, x % (w + 2), x.lerp(y, w), x.addcdiv(y, w, value=2)
torch.where(x > y, x, w), x.masked_fill(y > 0, 1) * y, x.clamp(-1.25, 1.25), x.clamp(y - 0.3, y + 0.6), x.detach() * y
F.gelu(x, approximate='tanh'), F.softplus(x, 2, 1), F.threshold(x, 1, 2), F.prelu(x, w), F.glu(x), F.celu(x, 2)
x.sum(0), x.mean(1), x.prod(0), x.prod(), x.amax(0), x.amin((0, 1)), x.max(0).values, x.min(1).values, x.nansum(0)
x.var(0), x.std(1), *torch.var_mean(x, 1, correction=0), x.logsumexp(0), x.softmax(0), x.log_softmax(1), x.nanmean(0)
x.norm(dim=0), x.norm(1, 1), x.norm(3), x.norm(math.inf, 0), F.normalize(x), torch.renorm(x, 2, 0, 1.5)
x.cumsum(0), x.cumprod(0), x.cummax(0).values, x.cummin(1).values, x.logcumsumexp(0), x.diff(dim=0), torch.trapz(x, y)
x.sort(dim=0, stable=True).values, y.topk(2, 1).values, y.median(0).values, x.median(), y.kthvalue(2, 0).values
y.quantile(0.3, 0), y.nanquantile(w / 3, 1), x.flip(0), x.roll(1, 0), x.rot90(), x.T, x.tril(), x.diagonal(1)
x[1:], x[:-1, ::2], x[-1], x[:, 2], x[None, :1], x.narrow(1, 1, 3), x.unfold(1, 3, 2), x.unfold(0, 2, 1), w.diag()
x.flatten(), x.reshape(-1, 2, 3), x.T.reshape(2, 3, -1), x.flatten()[1::3], x.view(-1, 3), w.expand_as(x) * x
torch.cat([x, y * w]), torch.cat([x, y], 1), torch.stack([x, y, x], 1), x.repeat(2, 2), x.repeat_interleave(t, 0)
F.pad(x, (1, 2, 3, 0)), F.pad(x[None], (2, 1), 'reflect'), F.pad(x[None], (2, 1), 'circular'), *x.chunk(2, 1)
w[t], x[t % 2], x[t % 2, t], x.gather(1, t[:, None]), x.index_select(1, t), x.take(t), F.embedding(t % 2, x, 1)
x[y > 0], x[t > 1], x.masked_select(y < 0), torch.combinations(x[:, 0]), F.embedding(t, x.T, scale_grad_by_freq=True)
x.index_add(0, t % 2, y), x.scatter(1, t[:, None], y[:, :1]), x.index_copy(0, t % 2, y), x.masked_scatter(y > 0, y)
x.index_put((t % 2, t), y[:, 0]), x.index_put((t % 2,), y, True), x.index_fill(1, t, 2.0), x.put(t, y[:, 0], True)
x.index_reduce(0, t % 2, y, 'prod'), x.index_reduce(0, t % 2, y.round(), 'amax'), x.index_reduce(0, t % 2, y, 'mean')
x.scatter_reduce(1, t[:, None].expand_as(x), y.round(), 'amin', include_self=False), x.select_scatter(w * w, 0, 1)
x @ w, x.T @ y, x @ y.T, F.linear(x, y[:2], w[:2]), torch.einsum('ni,nj,j->ij', x, y, w), torch.outer(x[:, 0], w)
F.scaled_dot_product_attention(x, y, x * w, is_causal=True), F.scaled_dot_product_attention(x, y, y, x @ y.T > 1)
F.layer_norm(x, (6,), w, y[0]), F.rms_norm(x, (6,), w), F.batch_norm(x, None, None, w, y[0], training=True)
F.group_norm(x.T[None], 2, w, y[0]), F.cosine_similarity(x, y), F.pairwise_distance(x, y, 1), torch.cdist(x, x, 1.5)
F.cross_entropy(x, t, w.detach(), ignore_index=2, label_smoothing=0.1), F.cross_entropy(x, y.softmax(1))
F.binary_cross_entropy(x.sigmoid(), y.sigmoid()), F.binary_cross_entropy_with_logits(x, y.sigmoid()), F.l1_loss(x, y)
F.huber_loss(x, y), F.kl_div(x, y.exp(), reduction='sum'), F.gaussian_nll_loss(x, y, y.abs()), F.mse_loss(x, y)
(x * 1).add_(y).relu_(), x.clone().T.mul_(y[:, 0]), (x * y).index_add_(0, t % 2, y), torch.zeros_like(x).copy_(w)
""".strip().splitlines()

# The functions that only take one or two tensors are found by trying each of the catalog.
MODULES = ["F", "torch", "torch.special", "torch.linalg"]
CALLS = ["{}(x)", "{}(x, y)"]
WRITES_OR_DRAWS = ("rand", "normal", "bernoulli", "dropout", "empty", "poisson", "rrelu", "multinomial", "gumbel")
# PyTorch 2.10 gives all of a tie to the input, and later versions do what Serrate does. The sorts are not stable.
# At digamma's poles its slope is infinite, where PyTorch's is merely huge.
WITHOUT_TIES = ("clamp", "clip", "sort", "mode", "digamma", "psi")


def sample(start):
    step = 2 * EVERY - 1
    return LINES[start % step :: step]


def inputs(n, has_ties=True):
    """Half of x is whole numbers, which gives it ties and zeros."""
    torch.manual_seed(n)
    x, y = torch.randn(2, n, 6, dtype=torch.float64)
    x = torch.where(torch.rand(n, 6) < 0.5 * has_ties, x.round() + 0, x)
    return x, y, torch.arange(1, 7).double() / 3, torch.arange(n) * 5 % 6


def program(line, kernel=""):
    """The weights differ from element to element, so that a gradient cannot go to the wrong one."""
    return f"""
def results(x, y, w, t): return ({line},)
def weigh(z): return (z * torch.cos(torch.ones_like(z).flatten().cumsum(0)).reshape(z.shape)).sum()
def loss(x, y, w, t): return sum([weigh(z.double().flatten()) for z in results(x, y, w, t)])
def first(x, y, w, t): return grad(loss, (0, 1, 2))(x, y, w, t)
def bend(x, y, w, t): return sum([weigh(z.sin().flatten()) for z in first(x, y, w, t)])
def second(x, y, w, t): return grad(bend, (0, 1, 2))(x, y, w, t)
{kernel}"""


def autograd(function, argnums):
    def gradient(*args):
        args = [x.clone().requires_grad_() if at in argnums and not x.requires_grad else x for at, x in enumerate(args)]
        return torch.autograd.grad(function(*args), args[:3], create_graph=True, materialize_grads=True)

    return gradient


def in_torch(line, name, *args):
    names = {"torch": torch, "F": F, "math": math, "grad": autograd}
    exec(program(line), names)
    return names[name](*args)


def in_serrate(line, name, *args, kernel=""):
    return sr.compile("import math" + program(line, kernel), name)(*args)


def assert_close(got, want, what=""):
    """Where PyTorch has NaN, the function has no derivative."""
    for ours, theirs in zip(got, want, strict=True):
        ours = ours.torch()
        torch.testing.assert_close(ours, theirs.detach().where(~theirs.isnan(), ours), equal_nan=True, msg=what.__add__)


@pytest.mark.parametrize("line", LINES)
def test_dense(line):
    want = in_torch(line, "first", *inputs(7))
    assert all(x.isnan().double().mean() < 0.3 for x in want)
    assert_close(in_serrate(line, "first", *inputs(7)), want)


@pytest.mark.parametrize("line", sample(0))
def test_each_ragged_row_gets_the_dense_gradient(line):
    rows = [inputs(n) for n in (4, 19, 3)]
    x, y, _, t = (sr.nested_tensor(list(part)) for part in zip(*rows, strict=True))
    kernel = "def f(x, y, w, t): return grad(lambda *a: vmap(loss, (0, 0, None, 0))(*a).sum(), (0, 1, 2))(x, y, w, t)"
    got = in_serrate(line, "f", x, y, rows[0][2], t, kernel=kernel)
    want = list(zip(*(in_torch(line, "first", *row) for row in rows), strict=True))
    assert_close([*got[0].unbind(), *got[1].unbind(), got[2]], [*want[0], *want[1], sum(want[2])])


@pytest.mark.parametrize("line", [line for line in sample(1) if "cdist" not in line])  # PyTorch has none for that
def test_second_derivatives(line):
    args = inputs(5, has_ties=False)
    assert_close(in_serrate(line, "second", *args), in_torch(line, "second", *args))


@pytest.mark.parametrize("line", sample(2))
def test_many_cotangents_at_once(line):
    kernel = "def f(x, y, w, t, c): return vmap(vjp(lambda *a: loss(*a, t), x, y, w)[1])(c)"
    scales = torch.tensor([2.0, -1.0, 0.5], dtype=torch.float64)
    want = [torch.stack([x * scale for scale in scales]) for x in in_torch(line, "first", *inputs(5))]
    assert_close(in_serrate(line, "f", *inputs(5), scales, kernel=kernel), want)


def simple_call(name):
    """The first way to call it for which PyTorch has a gradient."""
    for line in (call.format(f"{module}.{name}") for module in MODULES for call in CALLS):
        with contextlib.suppress(Exception):
            in_torch(line, "first", *inputs(6))
            return line
    return None


def test_every_function_of_one_or_two_tensors():
    names = [name for name in sorted(_functions.PARAMETERS) if not any(part in name for part in WRITES_OR_DRAWS)]
    lines = list(filter(None, map(simple_call, names[::EVERY])))
    assert len(lines) > 150 // EVERY
    for line in lines:
        args = inputs(6, has_ties=not any(name in line for name in WITHOUT_TIES))
        assert_close(in_serrate(line, "first", *args), in_torch(line, "first", *args), line)
