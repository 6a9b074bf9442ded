"""What gradients do where PyTorch has no answer to compare with, what stops them, and the memory that they take."""

import math

import numpy as np
import pytest

import serrate as sr
from matching import torch

ROWS = [[3.0, 1.0, 2.0], [], [5.0, 5.0], [0.0]]


def gradient_of(expression):
    return sr.compile(f"def f(x): return grad(lambda x: ({expression}).sum())(x)")(sr.nested_tensor(ROWS))


@pytest.mark.parametrize(
    ("expression", "want"),
    [
        ("x.mean(1).nansum()", [1 / 3, 1 / 3, 1 / 3, 0.5, 0.5, 1]),
        ("x.amax(1)[lengths(x, 1) > 1] ** 2", [6, 0, 0, 5, 5, 0]),
        ("x.median(1).values", [0, 0, 1, 1, 0, 1]),
        ("x.select(1, 1, default=0).sqrt()", [0, 0.5, 0, 0, 0.5 / math.sqrt(5), 0]),
        ("masked_select(x.log(), x > 0, dim=1)", [1 / 3, 1, 0.5, 0.2, 0.2, 0]),
        ("where(x > 0, x.log(), 0)", [1 / 3, 1, 0.5, 0.2, 0.2, math.nan]),
        ("x.values().sort().values * arange(6)", [3, 1, 2, 4, 5, 0]),
        ("x.unique()", [1, 1, 1, 1, 0, 1]),
        ("group_by(x.values(), x.values().long() % 2, 3).mean(1)", [0.25, 0.25, 0.5, 0.25, 0.25, 0.5]),
        ("histogram(x, 3, range=(0, 4), weight=x * x).hist", [6, 2, 4, 0, 0, 0]),
        ("bincount(x.values().long(), x.values())[2:]", [1, 0, 1, 1, 1, 0]),
        ("combinations(x, 2, dim=1).prod(2)", [3, 5, 4, 5, 5, 0]),
        ("x * heaviside(x.detach(), x) + (x // 2).long()", [1, 1, 1, 1, 1, 0]),
    ],
)
def test_empty_rows_filters_and_groups(expression, want):
    gradient = gradient_of(expression)
    assert gradient.lengths(1).tolist() == [3, 0, 2, 1]
    np.testing.assert_allclose(gradient.values().numpy(), want, rtol=1e-6)


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("x.view(torch.int32).view(torch.float32)", "view"),
        ("floor_divide(x, 2)", "floor_divide"),
        ("x + 7 // x", "//"),
        ("heaviside(x, x.detach())", "heaviside"),
        ("histc(x, 3) ** 2", "histc"),
        ("histogram(x, 3, density=True).hist", "histogram"),
    ],
)
def test_a_function_without_a_rule_is_named(expression, name):
    with pytest.raises(NotImplementedError, match=f"the derivative for '{name}' is not implemented"):
        gradient_of(expression)


def partly_without_grad(x):
    with torch.no_grad():
        scale = x.abs().max() * x
    return x * scale


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "function",
    [
        lambda lib, x: x * x.max().item(),
        lambda lib, x: x * x.data,
        lambda lib, x: x * lib.tensor(x),
        lambda lib, x: x * x.new_tensor([x[1], x[2], x[0]]),
        lambda lib, x: x * lib.as_tensor(x, dtype=torch.float64),
        lambda lib, x: x * lib.linspace(x[0], x[1], 3),
        lambda lib, x: x * lib.normal(x, x * 0),
        lambda lib, x: x * lib.div(x, 2, rounding_mode="floor"),
        lambda lib, x: partly_without_grad(x),
        lambda lib, x: lib.vmap(partly_without_grad)(x[None]),
    ],
)
def test_what_is_a_constant_in_pytorch_is_one_here(function):
    x = torch.tensor([3.0, -1.0, 2.0], requires_grad=True)
    (want,) = torch.autograd.grad(function(torch, x).sum(), x)
    assert sr.grad(lambda x: function(sr, x).sum())(x.detach()).tolist() == want.tolist()


def test_no_grad_around_the_whole_has_no_effect():
    with torch.no_grad():
        assert sr.grad(lambda x: (x * x).sum())(sr.tensor([3.0])).tolist() == [6.0]


def test_an_index_is_checked_though_only_the_backward_pass_runs():
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        gradient_of("x.values()[tensor([0, 1, 2, 3, 4, 5])][:5][x.values().long()]")


@pytest.mark.parametrize(
    "pooling",
    ["x.mean(1) * q", "x.amax(1) * q", "(softmax((x * q[:, None]).sum(2, keepdim=True), 1) * x).sum(1)"],
)
def test_a_pooling_holds_nothing_the_size_of_its_input(pooling):
    kernel = sr.compile(f"def f(x, q, g): return vjp(lambda x, q: {pooling}, x, q)[1](g)")
    x, q = sr.ragged(sr.ones(9, 64), lengths=[4, 0, 5]), sr.ones(3, 64)
    assert kernel.explain(x, q, q, stage="plan").startswith("plan: 1 stage, 0 temporaries")


def test_the_statistics_of_a_norm_take_one_sweep():
    kernel = sr.compile("def f(x, w, g): return vjp(lambda x, w: layer_norm(x, (64,), w), x, w)[1](g)")
    x = sr.ones(3, 64)
    assert kernel.explain(x, sr.ones(64), x, stage="plan").startswith("plan: 3 stages, 2 temporaries")
