"""Python's questions about traced values, and PyTorch's modes, have the answers that they have in eager code."""

import builtins
import math
import numbers
import warnings
from collections import OrderedDict

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import serrate as sr

QUESTIONS = [
    lambda x, n, r: (isinstance(x, torch.Tensor), torch.is_tensor(x * 2), isinstance(x, np.ndarray)),
    lambda x, n, r: (isinstance(n, int), isinstance(n, float), isinstance(r, int | float), isinstance(r, numbers.Real)),
    lambda x, n, r: (isinstance(x.shape[0], int), isinstance(x.shape, torch.Size), torch.is_tensor(n)),
    lambda x, n, r: (x.dtype is torch.float32, x.dtype in {torch.float32}, {torch.float32: "a"}.get(x.dtype)),
    lambda x, n, r: (torch.finfo(x.dtype).eps, torch.iinfo(x.int().dtype).max, x.dtype.is_complex, str(x.dtype)),
    lambda x, n, r: (torch.promote_types(x.dtype, torch.float16), x.layout == torch.strided, x.device.type),
    lambda x, n, r: (x.shape.numel(), x.size()[1:].numel(), (x.shape[:1] + x.shape).numel(), x.shape == (2, 3)),
    lambda x, n, r: (math.ceil(n), math.floor(n), math.trunc(n), math.ceil(r), round(r), divmod(7, x.shape[0])),
    lambda x, n, r: (n.bit_length(), r.is_integer(), (r * 2).is_integer(), r.real, f"{r:.2f} {n}", str(r)),
    lambda x, n, r: (x is x.float(), x.clone() is x, x.add_(0) is x),
]


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_question_has_its_eager_answer(question):
    arguments = (torch.ones(2, 3), 2**53 + 1, 2.5)

    def as_text(*args):
        return "|".join(map(str, sr.pytree.tree_flatten(question(*args))[0]))

    assert sr.jit(as_text)(*arguments) == as_text(*arguments)
    assert builtins.isinstance.__module__ == "builtins"


def test_each_library_has_its_own_trace():
    kernel = sr.jit(lambda x: "".join(str(int(isinstance(x, cls))) for cls in (torch.Tensor, np.ndarray)))
    assert [kernel(x) for x in (torch.ones(2), np.ones(2, "f4"), sr.tensor([1.0, 1.0]))] == ["10", "01", "00"]


@pytest.mark.parametrize("name", [name for name, value in vars(sr).items() if isinstance(value, sr.dtype)])
def test_pytorch_knows_each_dtype(name):
    ours, theirs = getattr(sr, name), getattr(torch, name)
    assert ours in {theirs} and theirs in {ours} and torch.zeros(1, dtype=ours).dtype is theirs
    if theirs is not torch.bool:
        info = torch.finfo if theirs.is_floating_point else torch.iinfo
        assert info(ours) == info(theirs)


@pytest.mark.parametrize("make", [torch.tensor, sr.tensor, np.array])
def test_identity(make):
    kernel = sr.jit(lambda a, rest: "".join(str(int(each is a)) for each in rest))
    x, y = make([1.0]), make([1.0])
    assert [kernel(x, rest) for rest in ([x, y], [y, x], [y, y])] == ["10", "01", "00"]


@pytest.mark.parametrize(
    "keys", [(2, 2.0), (1, True), (0.0, -0.0), ((1, 2), (1, 2.0)), (frozenset([1]), frozenset([1.0]))]
)
def test_equal_constants_of_other_types_are_traced_apart(keys):
    as_key, as_result = sr.jit(lambda table: repr(*table)), sr.jit(lambda flag, x: {keys[flag]: x})
    assert [as_key({key: 0}) for key in keys] == list(map(repr, keys))
    assert [repr(*as_result(flag, 0)) for flag in (False, True)] == list(map(repr, keys))


def update_state(state, history, x):
    state["total"] = state["total"] + x
    state["steps"] += 1
    state["inner"]["last"] = history.pop(0)
    state.pop("stale", None)
    history.append(x * 2)
    return state["total"].sum()


def test_changes_to_lists_and_dicts_reach_the_caller():
    def run(function):
        inner = OrderedDict()
        state, history = {"total": torch.zeros(2), "steps": 0, "inner": inner, "stale": "a"}, [torch.ones(2)] * 2
        totals = [function(state, history, x=torch.tensor([1.0, step])).item() for step in range(3)]
        assert state["inner"] is inner and type(state["steps"]) is int
        return state, history, totals

    torch.testing.assert_close(run(sr.jit(update_state)), run(update_state))


def test_a_change_to_a_registered_class_is_refused():
    class Box:
        def __init__(self, item):
            self.item = item

    sr.pytree.register_pytree_node(Box, lambda box: ([box.item], None), lambda items, _: Box(*items))
    with pytest.raises(RuntimeError, match="Box in its argument 'box'"):
        sr.jit(lambda box: setattr(box, "item", box.item + 1))(Box(sr.tensor(1)))
    sr.pytree.deregister_pytree_node(Box)


@pytest.mark.parametrize("divide", [lambda x: sr.div(x, 3), sr.jit(lambda x: x / 3), sr.jit(lambda x: x.sqrt() * 0.5)])
def test_default_dtypes(divide):
    def dtypes():
        return divide(sr.tensor([1])).dtype, divide(torch.tensor([1])).dtype, sr.tensor([0.5]).dtype

    assert dtypes() == (sr.float32,) * 3
    try:
        sr.set_default_dtype(sr.float64)
        assert dtypes() == (sr.float64, sr.float32, sr.get_default_dtype()) == (sr.float64, sr.float32, sr.float64)
        torch.set_default_dtype(torch.float16)
        assert dtypes() == (sr.float64, sr.float16, sr.float64)
    finally:
        sr.set_default_dtype(sr.float32), torch.set_default_dtype(torch.float32)
    with pytest.raises(TypeError, match="floating-point"):
        sr.set_default_dtype(sr.int32)


WEIGHT = torch.eye(3) / 3


def without_autocast(x):
    with torch.autocast("cpu", enabled=False):
        return x @ WEIGHT


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x @ WEIGHT,
        lambda x: x + (WEIGHT @ WEIGHT)[0].bfloat16().prod(),
        lambda x: torch.matmul(x.double(), x.double().T),
        lambda x: x.bfloat16().prod(1),
        lambda x: x.bfloat16().softmax(1),
        lambda x: F.mse_loss(x.bfloat16(), x.bfloat16() * 2),
        without_autocast,
    ],
)
def test_autocast(function):
    x, kernel = torch.tensor([[0.1, 0.2, 0.3], [1.1, 1.2, 1.3]]), sr.jit(function, returns="torch")
    for is_enabled in (False, True, False):
        with torch.autocast("cpu", enabled=is_enabled):
            torch.testing.assert_close(kernel(x), function(x))


def test_a_size_in_a_constructor_compiles_once():
    kernel = sr.jit(lambda x: x + torch.arange(x.size(1)) * torch.ones(x.shape) + torch.zeros((x.shape[0], 1)))
    kernel(torch.zeros(2, 300))
    before = sr.cache_info()
    assert all(kernel(torch.zeros(2, n))[1].tolist() == list(range(n)) for n in range(301, 320))
    assert sr.cache_info().hits >= before.hits + 19 and sr.cache_info().compiles == before.compiles


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda kernel, n: kernel(1.0, n / 8), "the value of 'rate'"),
        (lambda kernel, n: kernel(torch.ones(()), rate=n / 8), "the value of 'rate'"),
        (lambda kernel, n: kernel(sr.tensor([1.0] * (n + 2)), None), "the size of dimension 0 of 'x'"),
        (lambda kernel, n: kernel(1.0, lambda: n), "the value of 'rate'"),
    ],
)
def test_many_compiles_give_one_warning_with_their_cause(call, cause):
    # Each trace gives the same code, so that this is quick.
    kernel = sr.jit(lambda x, rate: (math.sqrt(rate) if isinstance(rate, float) else rate or len(x), x)[1])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for n in range(140):
            call(kernel, n)
    assert [cause in str(each.message) for each in caught] == [True]
