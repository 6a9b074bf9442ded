"""`torch.compile(backend="serrate")` gives eager PyTorch's values, strides and gradients, and says what went where."""

import copy
import os
import tomllib
import weakref
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import serrate as sr

EVERY = int(os.environ.get("SERRATE_TEST_EVERY", "1"))


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


class Compiled:
    """A compiled function, with the reports on its graphs."""

    def __init__(self, function, options=None, **settings):
        self.reports = []
        options = {"report": self.reports.append} | (options or {})
        self.run = torch.compile(function, backend="serrate", options=options, **settings)

    @property
    def fused(self):
        return {name for report in self.reports for names in report.fused for name in names}

    @property
    def left(self):
        return dict(pair for report in self.reports for pair in report.left)


def variable(*shape):
    return randn(shape, requires_grad=True)


def outcome(function, arguments, parameters=()):
    results = sr.pytree.tree_flatten(function(*arguments))[0]
    wanted = [x for x in (*arguments, *parameters) if getattr(x, "requires_grad", False)]
    loss = sum(result.float().sin().sum() for result in results if result.requires_grad)
    gradients = torch.autograd.grad(loss, wanted, allow_unused=True) if wanted else ()
    return results, [x.stride() for x in results], gradients


def assert_like_eager(function, *arguments, parameters=(), tolerance=1e-4, **settings):
    compiled = Compiled(function, **settings)
    got, expected = (outcome(each, arguments, parameters) for each in (compiled.run, function))
    assert_close(got, expected, rtol=tolerance, atol=tolerance)
    return compiled


def test_the_built_package_has_the_entry_point_of_the_installed_one():
    declared = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["entry-points"]
    assert entry_points(group="torch_dynamo_backends")["serrate"].value == declared["torch_dynamo_backends"]["serrate"]


# --- Operators ---

CLASSES, WEIGHTS = torch.tensor([2, 0, 3, 1]), torch.tensor([0.5, 1.0, 2.0, 1.5])

# The operator that must be fused, and a function of two [4, 4] tensors that uses it.
OPERATORS = {
    "native_layer_norm_backward": lambda x, y: (F.layer_norm(x, [4], y[0], y[1]), F.layer_norm(x, [4, 4], y)),
    "tanh_backward": lambda x, y: x.tanh() * y.sigmoid(),
    "threshold_backward": lambda x, y: F.relu(x) + F.leaky_relu(y, 0.2) + F.hardtanh(x * y),
    "hardswish_backward": lambda x, y: F.hardswish(x * 3) + F.hardsigmoid(y * 3) + F.softplus(x, 2, 1),
    "gelu_backward": lambda x, y: F.gelu(x) * F.gelu(y, approximate="tanh") + F.silu(x),
    "elu_backward": lambda x, y: F.elu(x, 0.5) + F.selu(y) + F.elu_(x * y),
    "_softmax_backward_data": lambda x, y: x.softmax(0) * y.log_softmax(-1),
    "nll_loss_backward": lambda x, y: F.cross_entropy(x * y, CLASSES, WEIGHTS, ignore_index=3),
    "nll_loss_forward": lambda x, y: F.nll_loss(x * y, CLASSES, reduction="none") + F.nll_loss(x[0] * 2, CLASSES[0]),
    "mse_loss_backward": lambda x, y: F.mse_loss(x * 2, y) + F.binary_cross_entropy_with_logits(x, y.sigmoid()),
    "native_group_norm_backward": lambda x, y: F.group_norm((x[..., None] * y).exp(), 2, y[0], y[1]) * 2,
    "native_batch_norm_backward": lambda x, y: F.batch_norm(
        x[..., None] * y, CLASSES * 1.0, WEIGHTS, y[0], y[1]
    ).tanh(),
    "embedding_dense_backward": lambda x, y: F.embedding(CLASSES.repeat(2), x, padding_idx=1) * y.repeat(2, 1),
    "slice_backward": lambda x, y: (x[1:, ::2] * y[:-1, 2:] + x[0, 1]).exp(),
    "index_put": lambda x, y: (x[CLASSES // 2] * y[:, CLASSES // 2]).exp(),
    "scatter_add": lambda x, y: (x.gather(1, CLASSES.expand(4, 4) // 2) * y.index_select(0, CLASSES // 2)).exp(),
    "cat": lambda x, y: torch.cat([part * 2 for part in (x * y).split([1, 3], 1)][::-1], 1).cumsum(0),
    "amax": lambda x, y: (x * y).amax(1) + (x + y).var(0) + (x - y).max(1).values + (x * 2).norm(dim=0),
    "_to_copy": lambda x, y: (x.double() * y.long()).masked_fill(torch.ones(4, 4).triu() > 0, -1).to(torch.float32),
}


@pytest.mark.parametrize("name", list(OPERATORS)[::EVERY])
def test_operators(name):
    assert name in assert_like_eager(OPERATORS[name], variable(4, 4), variable(4, 4)).fused


def test_a_model_trains_as_in_eager_mode():
    def train(wrap):
        model = copy.deepcopy(first)
        forward, optimizer = wrap(model), torch.optim.SGD(model.parameters(), 0.1)
        for batch in batches:
            optimizer.zero_grad()
            forward(batch).square().mean().backward()
            optimizer.step()
        return model.state_dict()

    first = nn.Sequential(nn.Conv2d(2, 4, 2), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(16, 1))
    batches = [randn(5, 2, 3, 3).contiguous(memory_format=torch.channels_last) for _ in range(3)]
    assert_close(train(lambda model: torch.compile(model, backend="serrate")), train(lambda model: model))


def test_autocast():
    def function(x, w):
        with torch.autocast("cpu", torch.bfloat16):
            return F.gelu(x @ w + 1).softmax(1)

    assert "gelu_backward" in assert_like_eager(function, variable(3, 4), variable(4, 5), tolerance=2e-2).fused


# --- Memory ---


def test_results_have_the_strides_and_the_aliases_of_eager_mode():
    def function(x, y):
        z = (x.permute(2, 0, 1) * 2).exp()
        return z, z[1:].mT, (y * 2 + 1).expand(3, 4), (x + 1).clone(), (x + 1).clone(), y[1], (z.flatten(1) + 1).neg()

    x, y = randn(2, 3, 4), randn(4)
    z, part, _, first, second, item, _ = assert_like_eager(function, x, y).run(x, y)
    assert part.data_ptr() == z[1:].data_ptr() and item.data_ptr() == y[1].data_ptr()
    assert first.data_ptr() != second.data_ptr()


def test_arguments_are_written():
    def function(x, y):
        x[1:].mul_(y[1:].exp()).add_(1)
        return x * y + 1

    x, y = randn(4), randn(4)
    ours, theirs = x.clone(), x.clone()
    assert_close((Compiled(function).run(ours, y), ours), (function(theirs, y), theirs))


def test_saved_tensors_are_freed_during_backward():
    saved, alive = [], []

    def pack(tensor):
        saved.append(weakref.ref(tensor.untyped_storage()))
        return tensor

    compiled, x = Compiled(lambda x: ((x @ x).sin() @ x).sin().sum()), variable(3, 3)
    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        loss = compiled.run(x)
    x.register_hook(lambda _: alive.extend(find().data_ptr() for find in saved if find() is not None))
    loss.backward()
    assert len(saved) > 2 and set(alive) == {x.data_ptr()}


def test_large_products_and_unaligned_weights():
    def function(ids, w):
        h = F.embedding(ids, table, padding_idx=5).tanh() * scale
        return (F.linear(h, w, w[:, 0]) * 2).sin(), h[None].mT @ h[None]

    memory = torch.frombuffer(bytearray(4 * 401 * 400 + 1), dtype=torch.float32, offset=1).view(401, 400)
    table, scale = (nn.Parameter(part) for part in (memory.copy_(randn(401, 400) / 10)[1:], memory[0]))
    ids = torch.arange(350) % 7
    compiled = assert_like_eager(function, ids, variable(400, 400), parameters=(table, scale), tolerance=1e-3)
    assert "not aligned" in compiled.left["embedding"] and "tanh" in compiled.fused


# --- Sizes ---


def test_new_sizes_need_no_new_graph():
    def function(x, y):
        flat = (x * y).flatten(0, 1)[1:].exp()
        return (flat / flat.size(0) + torch.arange(x.size(2))).T.softmax(0)

    compiled = Compiled(function, dynamic=True)
    for shape in [(2, 3, 4), (5, 2, 4), (3, 7, 6)]:
        arguments = variable(*shape), variable(shape[-1])
        assert_close(outcome(compiled.run, arguments), outcome(function, arguments))
    assert [report.graph for report in compiled.reports] == ["forward", "backward"]
    assert {"exp", "arange", "_softmax_backward_data"} <= compiled.fused


def test_new_floats_need_no_new_graph():
    compiled, x = Compiled(lambda x, rate: (x * rate).exp(), dynamic=True), randn(5)
    for rate in (0.1, 0.2, 0.3):
        assert_close(compiled.run(x, rate), (x * rate).exp())
    assert len(compiled.reports) == 1 and compiled.left == {}


def test_sizes_that_depend_on_data_are_left_to_pytorch():
    compiled = assert_like_eager(lambda x: (x[x.sin() > 0] * 2).exp().sum() * 2 + 1, randn(9), fullgraph=True)
    assert compiled.left["exp"] == "a size or a number depends on the data" and "sin" in compiled.fused


def test_an_index_out_of_range_is_an_error():
    compiled = Compiled(lambda x, ids: x[ids] * 2)
    with pytest.raises(IndexError, match="index 7 is out of bounds"):
        compiled.run(randn(3), torch.tensor([0, 7]))
    assert compiled.fused == {"index", "mul"}


# --- Random numbers ---


@pytest.mark.parametrize("wrap", [lambda f, x: f(x), lambda f, x: checkpoint(f, x, use_reentrant=False)][::EVERY])
def test_dropout(wrap):
    compiled, x = Compiled(lambda x: wrap(lambda x: F.dropout(x.exp(), 0.25), x)), variable(4000)
    torch.manual_seed(1)
    first, second = compiled.run(x), compiled.run(x)
    assert 900 < (first == 0).sum() < 1100 and 190 < ((first == 0) & (second == 0)).sum() < 310
    assert_close(first, torch.where(first == 0, 0, x.exp() / 0.75))
    assert_close(torch.autograd.grad(first.sum(), x), (first,))
    torch.manual_seed(1)
    assert torch.equal(compiled.run(x), first)


def test_fallback_random_gives_the_numbers_of_eager_mode():
    def function(x):
        return F.dropout(x.exp() + torch.randn_like(x)) * torch.rand(50) + 1

    x, results = randn(50), []
    for each in (Compiled(function, {"fallback_random": True}).run, function):
        torch.manual_seed(2)
        results.append(each(x))
    assert_close(*results)


# --- What goes where ---


def test_the_report():
    def function(x):
        for _ in range(2):
            x = (x @ x + 1).tanh()
        return torch.fft.fft(x).abs().T.sort().values * 2

    with torch.no_grad():
        (report,) = assert_like_eager(function, randn(3, 3)).reports
    assert str(report).splitlines() == [
        "inference graph: 4 of 10 operations fused",
        "  Serrate    2 x add, tanh",
        "  PyTorch    2 x mm: PyTorch has a tuned library for it",
        "  PyTorch    1 x _fft_r2c: Serrate lacks it",
        "  PyTorch    1 x abs: Serrate lacks torch.complex64",
        "  PyTorch    1 x sort: Serrate lacks it",
        "  PyTorch    1 x mul: it has no neighbour to fuse with",
    ]


def test_layers_share_their_kernel():
    def function(x):
        for _ in range(4):
            x = (x @ x * 0.0625).cos()
        return x

    before = sr.cache_info()
    assert_like_eager(function, randn(3, 3))
    after = sr.cache_info()
    assert after.compiles + after.disk_hits == before.compiles + before.disk_hits + 1


@pytest.mark.parametrize(("options", "message"), [({"fast": True}, "no option 'fast'"), ({"report": 1}, "a function")])
def test_wrong_options(options, message):
    with pytest.raises(RuntimeError, match=message):
        torch.compile(torch.sin, backend="serrate", options=options)(randn(2))


# --- Kernels inside compiled functions ---


@pytest.mark.filterwarnings("error:Dynamo")
@pytest.mark.parametrize("backend", ["serrate", "eager"])
def test_a_compiled_function_calls_kernels(backend):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.layer = nn.Parameter(randn(5, 3)), nn.Linear(3, 3)

        @sr.jit(returns="torch")
        def pool(self, bags, scale):
            return self.layer(self.table[bags].sum(1)) * scale

        def forward(self, ids, offsets, x):
            return double(self.pool(sr.ragged(ids, offsets), x.sin() + 1)).cos() * 2

    double, model = sr.jit(lambda x: x * 2, returns="torch"), Model()
    compiled = torch.compile(model, backend=backend)
    for offsets in ([0, 3, 3, 4], [0, 1, 2, 4]):
        arguments = torch.tensor([4, 0, 4, 1]), torch.tensor(offsets), variable(3)
        assert_close(*(outcome(each, arguments, list(model.parameters())) for each in (compiled, model)))
