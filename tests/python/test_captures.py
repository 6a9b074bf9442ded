"""What a traced function reads besides its arguments: on every call it gives what the untraced one would."""

import copy
import gc
import random
import sys
import types
import warnings
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import serrate as sr

X = torch.tensor([0.5, -1.0, 2.0])


def counted(function):
    traces = []
    return sr.jit(lambda *args: (traces.append(1), function(*args))[1]), traces


def filled(w, x):
    y = torch.zeros(2, 3)
    first = y[0]
    y[1] = w
    y += x
    return first + y


def read_then_written(w, x):
    before, view = w * 2, w[1:]
    w.mul_(0.5).add_(x)
    return before + w + view.sum()


def made_then_changed(w, x):
    y = w + 1
    early = x * y
    y.mul_(3)
    return early + y


def changed_in_pytorch(w, x):
    y = torch.ones(3)
    doubled = y * 2
    y.add_(torch.special.i0(w))
    return x * y + doubled


def assigned(w, x):
    w[0] = x[1]
    w.data.sub_(1)
    torch.neg(w, out=w)
    return w + 0


USES = [
    lambda w, x: x * (1 + w.float()) / (2 - w.detach()).abs().clamp(min=0.1),
    lambda w, x: x * w.double().sum().float() + w.max(0).values,
    lambda w, x: x + torch.linalg.inv(torch.diag(w.abs() + 1)).sum(0) * w,
    lambda w, x: x * w.sum().item() + w.tolist()[0] + float(w[1]),
    lambda w, x: x if w.sum() > 0 else -x,
    lambda w, x: x * torch.from_numpy(np.exp(w.numpy())),
    lambda w, x: x.sum() * w[w > 0].shape[0],
    lambda w, x: x * sr.from_dlpack(w) + sr.tensor(w * 2) + sr.nested_tensor([w, w[:1]]).sum(1).sum(),
    lambda w, x: x + torch.linalg.inv(torch.eye(x.shape[0]) * 2).sum(0) * w,
    lambda w, x: x[w.argsort()] + w[x.argsort()] + (w @ torch.ones(3, 3)),
    filled,
    read_then_written,
    made_then_changed,
    changed_in_pytorch,
    assigned,
    lambda w, x: x * w.uniform_(0.25, 0.25),
]

CHANGES = [
    lambda w: None,
    lambda w: w.mul_(-2),
    lambda w: w.numpy().__setitem__(0, 0.25),  # which leaves the version as it is
    lambda w: w.share_memory_(),
    lambda w: setattr(w, "data", torch.tensor([0.5, 0.125, -0.75])),
    lambda w: setattr(w, "data", torch.linspace(-1, 0.5, 6)[::2]),
]


@pytest.mark.parametrize("use", USES)
def test_a_captured_tensor_is_found_afresh(use):
    ours, theirs = torch.tensor([0.1, 0.2, -0.4]), torch.tensor([0.1, 0.2, -0.4])
    kernel = sr.jit(lambda x: use(ours, x), returns="torch")
    for change in CHANGES:
        change(ours), change(theirs)
        expected = use(theirs, X)
        torch.testing.assert_close((kernel(X), ours), (torch.as_tensor(expected.tolist()), theirs))


@pytest.mark.parametrize("use", USES[:3])
def test_new_values_need_no_new_trace(use):
    w = torch.ones(3)
    kernel, traces = counted(lambda x: use(w, x))
    for change in CHANGES[:5]:
        change(w), kernel(X)
    assert len(traces) == 1


def test_calls_on_captured_tensors_are_fused():
    w = torch.ones(3)
    graph = sr.jit(lambda x: x * w.exp() + torch.arange(3)).explain(X, stage="graph")
    assert "exp" in graph and "iota" in graph


def test_a_captured_tensor_may_change_its_shape_and_dtype():
    w = torch.ones(2)
    kernel = sr.jit(lambda x: x.sum() * w.shape[0] * w.float(), returns="torch")
    for new in (torch.ones(2), torch.ones(4, dtype=torch.float16), torch.ones(1, 3, dtype=torch.int8)):
        w.data = new
        torch.testing.assert_close(kernel(X), X.sum() * len(new) * new.float())


def test_a_gradient_is_read_and_written_afresh():
    w = nn.Parameter(torch.ones(3))

    @sr.jit
    @torch.no_grad()
    def step(rate):
        if w.grad is not None:
            w.sub_(rate * w.grad)
            w.grad.zero_()

    step(0.5)
    for _ in range(2):
        w.grad = torch.full((3,), 2.0)
        step(0.5)
    assert (w.tolist(), w.grad.tolist()) == ([-1.0] * 3, [0.0] * 3)


def test_a_failed_call_leaves_a_captured_tensor_alone():
    total = torch.zeros(())
    kernel = sr.jit(lambda x, ids: total.add_(1) + x[ids])
    with pytest.raises(IndexError):
        kernel(X, torch.tensor([7]))
    kernel(X, torch.tensor([1]))
    assert total.item() == 1


@pytest.mark.parametrize("make", [torch.zeros, lambda size: sr.tensor([0.0] * size)])
def test_augmented_assignment_to_a_captured_tensor(make):
    total = kept = make(3)

    @sr.jit
    def accumulate(x):
        nonlocal total
        total += x

    accumulate(X), accumulate(X)
    assert total is kept and total.tolist() == (2 * X).tolist()


def test_a_function_that_serrate_lacks_cannot_read_what_the_kernel_wrote():
    w = torch.eye(3)
    with pytest.raises(NotImplementedError, match="lacks 'linalg_inv'"):
        sr.jit(lambda x: torch.linalg.inv(w.add_(x)))(X)
    assert torch.equal(w, torch.eye(3))


GENERATOR, NUMPY_GENERATOR = torch.Generator(), np.random.default_rng(0)


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: torch.randn(x.shape) * 2,
        lambda x: torch.empty(3).uniform_(),
        lambda x: torch.rand(3, generator=GENERATOR),
        lambda x: F.dropout(torch.ones(64)).cumsum(0).cumsum(0)[-3:],
        lambda x: torch.rand(()).item(),
        lambda x: np.random.rand(3),
        lambda x: NUMPY_GENERATOR.random(3),
        lambda x: random.random(),
    ],
)
def test_noise_is_that_of_the_untraced_function(draw):
    def results(function):
        torch.manual_seed(1), GENERATOR.manual_seed(2), np.random.seed(3), random.seed(4)
        NUMPY_GENERATOR.bit_generator.state = np.random.default_rng(5).bit_generator.state
        return torch.tensor([function(X).tolist() for _ in range(3)])

    ours = results(sr.jit(lambda x: x + draw(x)))
    torch.testing.assert_close(ours, results(lambda x: x + torch.as_tensor(draw(x))))
    assert len(ours.unique(dim=0)) == 3


class Block(nn.Module):
    gain = 1

    def __init__(self):
        super().__init__()
        self.norms = nn.Sequential(nn.LayerNorm(3), nn.LeakyReLU(0.1))
        self.register_buffer("calls", torch.zeros(()))
        self.bias, self.table, self.options = None, None, types.SimpleNamespace(scale=2.0)

    def helper(self, x):
        if self.table is None:
            self.table = torch.arange(x.shape[0]).float()
        return x + self.table if self.bias is None else x + self.bias

    def forward(self, x):
        self.calls += 1
        return self.helper(self.norms(x)) * self.options.scale * self.gain * (self.calls if self.training else 1)


class FusedBlock(Block):
    forward = sr.jit(Block.forward, returns="torch")


MODULE_CHANGES = [
    lambda m: None,
    lambda m: None,
    lambda m: m.eval(),
    lambda m: m.train(),
    lambda m: setattr(m.norms[0], "weight", nn.Parameter(torch.full((3,), 3.0))),
    lambda m: m.load_state_dict({name: value + 1 for name, value in m.state_dict().items()}, assign=True),
    lambda m: m.table.neg_(),
    lambda m: setattr(m, "bias", torch.ones(3)),
    lambda m: setattr(m.norms[1], "negative_slope", 0.5),
    lambda m: m.norms.append(nn.Tanh()),
    lambda m: m.norms.register_forward_hook(lambda module, args, y: y + 1),
    lambda m: setattr(m.options, "scale", -1.0),
    lambda m: setattr(m, "gain", 5),
    lambda m: m.share_memory(),
]


@pytest.mark.parametrize(
    ("cls", "wrap"),
    [
        (FusedBlock, lambda module: module),
        (Block, sr.jit),
        (Block, lambda module: sr.jit(module.forward)),
        (Block, lambda module: sr.jit(lambda x: module(x))),
        (Block, lambda module: types.MethodType(sr.jit(lambda model, x: model(x)), module)),
    ],
)
@torch.no_grad()
def test_a_module_is_followed(cls, wrap):
    ours, theirs = cls(), Block()
    kernel = wrap(ours)
    for change in MODULE_CHANGES:
        change(ours), change(theirs)
        torch.testing.assert_close(torch.tensor(kernel(X).tolist()), theirs(X))


@torch.no_grad()
def test_a_method_keeps_no_instance_alive():
    first = FusedBlock()
    first(X), first(X)
    second = copy.deepcopy(first)
    gone = [weakref.ref(first), weakref.ref(first.norms[0].weight)]
    del first
    gc.collect(), gc.collect()
    assert [find() for find in gone] == [None, None]
    assert second(X).shape == (3,)


def test_a_method_of_a_plain_class():
    class Scaler:
        __slots__ = ("factor", "steps")

        def __init__(self, factor):
            self.factor, self.steps = factor, 0

        @sr.jit
        def __call__(self, x):
            self.steps += 1
            return x * self.factor * self.steps

    double, triple = Scaler(2), Scaler(3)
    assert [each(sr.tensor(1)).item() for each in (double, triple, double, double)] == [2, 3, 4, 6]


SCALE = 2


def test_variables_are_followed(monkeypatch):
    shifts, weights, table = [1], sr.tensor([1.0]), np.ones(2)
    kernel, traces = counted(lambda x: x * SCALE * weights + sum(shifts) + table.sum() + weights.item())
    answers = [kernel(1.0).item(), kernel(1.0).item()]
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 3)
    answers.append(kernel(1.0).item())
    shifts.append(10)
    answers.append(kernel(1.0).item())
    table[0] = 101
    answers.append(kernel(1.0).item())
    weights.mul_(2)
    answers.append(kernel(1.0).item())
    weights = sr.tensor([0.0])
    answers += [kernel(1.0).item(), kernel(1.0).item()]
    assert (answers, len(traces)) == ([6, 6, 7, 17, 117, 121, 113, 113], 6)


def test_flags_that_come_back_keep_their_traces():
    module = nn.Identity()
    kernel, traces = counted(lambda x: x * (2 if module.training else 1))
    assert [(module.train(flag), kernel(1).item())[1] for flag in [True, False] * 3] == [2, 1] * 3
    assert len(traces) == 2


def test_a_traced_value_cannot_replace_state():
    module = nn.Module()
    module.register_buffer("mean", torch.zeros(3))

    @sr.jit
    def update(x):
        module.mean = 0.9 * module.mean + x

    with pytest.raises(RuntimeError, match=r"'mean'.*copy_"):
        update(X)
    assert module.mean.tolist() == [0, 0, 0]


def test_autograd_is_refused_on_every_call_that_needs_it():
    w = torch.ones(3)
    shared = sr.from_dlpack(w)
    kernels = [sr.jit(lambda x: x * w), sr.jit(lambda x: x * (w + 1)), sr.jit(lambda x: x * shared), shared.mul]
    detached = sr.jit(lambda x: x * w.detach() * w.data)
    for kernel in (*kernels, detached):
        kernel(X)
    w.requires_grad_()
    for kernel in kernels:
        with torch.no_grad():
            kernel(X)
        with pytest.raises(RuntimeError, match="requires grad"):
            kernel(X)
    assert detached(X).tolist() == X.tolist()


def test_a_variable_that_keeps_changing_gives_one_warning():
    table = sr.tensor([0.0])
    kernel = sr.jit(lambda x: x + table)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(80):
            table = sr.tensor([float(step)])
            assert kernel(1.0).item() == step + 1
    assert ["'table' changes" in str(each.message) and each.filename == __file__ for each in caught] == [True]
