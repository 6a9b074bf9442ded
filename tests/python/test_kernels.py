"""jit, compile and the eager functions."""

import gc
import math
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import serrate as sr


def counted(function):
    """A kernel, and a list that grows each time it is traced."""
    traces = []
    return sr.jit(lambda *args: (traces.append(1), function(*args))[1]), traces


def test_attention_pool():
    @sr.jit
    def attention_pool(x, q):
        score = (x * q[:, None]).sum(2, keepdim=True) / 8
        return (sr.softmax(score, 1) * x).sum(1)

    rows, q = [torch.randn(length, 64) for length in (3, 0, 5)], torch.randn(3, 64)
    expected = [torch.softmax(row @ query / 8, 0) @ row for row, query in zip(rows, q, strict=True)]
    torch.testing.assert_close(attention_pool(sr.nested_tensor(rows), q).torch(), torch.stack(expected))


def test_one_trace_for_each_signature():
    kernel, traces = counted(lambda x, scale: (x * scale).sum(1))
    for lengths, scale in [([1, 2], 2.0), ([0, 5, 1], -1.5), ([4] * 9, 0.0)]:
        x = sr.ragged(np.ones(sum(lengths)), lengths=lengths)
        assert kernel(x, scale).tolist() == [length * scale for length in lengths]
    before = sr.cache_info()
    kernel(x, 7.0)
    assert (len(traces), sr.cache_info().compiles, sr.cache_info().hits) == (1, before.compiles, before.hits + 1)
    kernel(x.float(), 7.0)
    assert len(traces) == 2


def test_closures_loops_and_helpers():
    weights = np.array([1.0, 2.0])
    double = sr.jit(lambda x: x * 2)
    from_text = sr.compile("def f(x):\n    return x + 1\n")

    @sr.jit
    def kernel(x, count):
        total = sr.tensor([0.0, 0.0])
        for _ in range(count):
            total += from_text(double(x)) * sr.abs(weights)
        return total

    assert kernel(sr.tensor([1.0, 1.0]), 2).tolist() == kernel(sr.tensor([1.0, 1.0]), 2).tolist() == [6, 12]
    weights[0] = 10
    assert kernel(sr.tensor([1.0, 1.0]), 3).tolist() == [90, 18]


def test_a_captured_tensor_may_be_resized():
    weights = sr.tensor([1.0, 2.0])
    kernel = sr.jit(lambda x: (x * weights).sum())
    assert kernel(1.0).item() == 3
    sr.neg(sr.tensor([[1.0, 2.0, 3.0]]), out=weights)
    assert kernel(1.0).item() == -6


TABLE = torch.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.where(x > 0, torch.exp(x), torch.clamp(x, min=-0.5)),
        lambda x: torch.cat([x, torch.sum(x, dim=1, keepdim=True)], 1),
        lambda x: torch.max(x, 1).indices + torch.sort(x).values[:, 0],
        lambda x: TABLE[0] - x // TABLE[1] + TABLE[2] ** x + (TABLE[0] < x) + TABLE[0].where(x > 0, x),
        lambda x: TABLE[x.argmax(1)] @ x.T,
        lambda x: F.softmax(x, 1) + F.log_softmax(x, dim=0) + F.relu(x) + F.gelu(x) + F.silu(x) + F.sigmoid(x),
        lambda x: F.leaky_relu(x, 0.2) + F.elu(x) + F.hardtanh(x) + F.softplus(x) + F.logsigmoid(x),
        lambda x: F.layer_norm(x, x.shape[1:]) + F.rms_norm(x, (3,)) + F.normalize(x),
        lambda x: F.embedding(x.argmin(1), TABLE) + torch.embedding(TABLE, x.argmax(1)),
        lambda x: torch.linalg.vector_norm(x, dim=1) + torch.special.expit(x).mean(1),
        lambda x: (lambda y: (F.relu(y, inplace=True), y)[1])(x * 2),
        lambda x: x.to(torch.float64) / math.sqrt(x.shape[-1]) + torch.ones(x.shape[1]) * len(x) / np.sqrt(x.size(0)),
        lambda x: sum(row * number for number, row in enumerate(x)) if x.dtype == torch.float32 else x,
        lambda x: x + torch.ones(x.shape, dtype=x.dtype) + torch.ones_like(x, device=x.device) + torch.unbind(x)[1],
        lambda x: 2 - 3 / abs(-x) + (~(x > 0) & True) + 2**x % 3,
    ],
)
def test_pytorch_code_runs_traced_and_eagerly(function):
    x = torch.tensor([[0.5, -1.0, 2.0], [3.0, 0.25, -0.75]])
    for result in (sr.jit(function)(x), function(sr.from_dlpack(x))):
        torch.testing.assert_close(result.torch(), function(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.exp(x) + np.arctan2(x, 2.0) - np.power(np.fabs(x), 1.5) * np.rint(x),
        lambda x: np.array([1.0, 2.0, 3.0]) * x + np.float64(2) / x + np.equal(x, 2),
        lambda x: np.add.reduce(x) + np.maximum.reduce(x, axis=1, keepdims=True) + np.add.accumulate(x, 1),
        lambda x: np.where(x > 0, np.sum(x, axis=1, keepdims=True), np.clip(x, -0.8, 1)),
    ],
)
def test_numpy_code_runs_traced_and_eagerly(function):
    x = np.array([[0.5, -1.0, 2.0], [3.0, 0.25, -0.75]])
    for result in (sr.jit(function)(x), function(sr.from_dlpack(x))):
        np.testing.assert_allclose(result, function(x))


def test_functions_that_serrate_lacks_run_only_on_values():
    x = sr.tensor([1.0, 8.0])
    assert np.cbrt(x).tolist() == [1, 2]
    assert torch.linalg.norm(x[None], 1) == 8  # of a matrix, unlike torch.norm
    assert torch.equal(x, torch.tensor([1.0, 8.0]))
    with pytest.raises(NotImplementedError, match="cannot trace 'cbrt'"):
        sr.jit(np.cbrt)(x)


def accumulate_into(total):
    def kernel(x):
        nonlocal total
        total += x

    return kernel


@pytest.mark.parametrize(
    ("function", "error", "phrase"),
    [
        (lambda x: x if x.sum() > 0 else -x, RuntimeError, "where"),
        (lambda x: x if x.sum().item() > 0 else -x, RuntimeError, "where"),
        (lambda x: max(x[0], x[1]), RuntimeError, "where"),
        (lambda x: x.tolist(), RuntimeError, "no values to read"),
        (lambda x: np.asarray(x), RuntimeError, "no values to read"),
        (lambda x: x.sum(3), IndexError, "Dimension out of range"),
        (lambda x: x + sr.tensor([1, 2, 3]), RuntimeError, r"size of tensor a \(2\) must match"),
        (lambda x: x.long() // 0, RuntimeError, "ZeroDivisionError"),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: sr.add(x, object()), TypeError, "object"),
        (lambda x: x + 2**70, OverflowError, "too big"),
        (lambda x: object(), TypeError, "cannot return"),
        (lambda x: {}["missing"], KeyError, "missing"),
        (accumulate_into(np.zeros(2)), RuntimeError, "y = y \\+ x"),
    ],
)
def test_errors_while_tracing(function, error, phrase):
    with pytest.raises(error, match=phrase):
        sr.jit(function)(sr.tensor([1.0, 2.0]))
    assert (sr.tensor([1]) + 1).tolist() == [2]


def test_a_traced_value_cannot_escape():
    kept = []
    sr.jit(kept.append)(sr.tensor([1.0]))
    for use in (lambda: kept[0] + 1, lambda: kept[0].shape, lambda: sr.jit(lambda x: x + kept[0])(1.0)):
        with pytest.raises(RuntimeError, match="traced value was used"):
            use()


def test_python_may_look_at_numbers_and_constants():
    @sr.jit
    def kernel(x, shift, negate=False, activation=None, *, power=1):
        assert type(power) is int
        x = x + shift if shift > 0 else x
        return (activation or sr.clone)(-x if negate is True else x) ** power

    x = sr.tensor([1.0])
    calls = [((2,), {}, 3), ((-2,), {}, 1), ((3, True), {"power": 2}, 16), ((3, True, sr.relu), {}, 0), ((5,), {}, 6)]
    assert [kernel(x, *args, **kwargs).item() for args, kwargs, _ in calls] == [expected for *_, expected in calls]


@pytest.mark.parametrize("wrap", [sr.tensor, torch.tensor, np.array])
def test_in_place(wrap):
    @sr.jit
    def step(x, y):
        x += 1
        return x * y

    x = wrap([1.0, 2.0])
    assert (step(x, x).tolist(), x.tolist()) == ([4, 9], [2, 3])


def test_in_place_and_out_return_their_tensor():
    x, out = sr.tensor([1.0, 2.0]), sr.tensor([])
    assert sr.mul_(x, 2) is x.__iadd__(1) is x
    assert sr.addcmul(x, x, x, value=2, out=out) is out
    assert out.tolist() == [21, 55]
    with pytest.raises(RuntimeError, match="can't be cast"):
        sr.tensor([1]).add_(0.5)


@pytest.mark.parametrize("shape", [(0,), (5, 5), (4,), (2, 2)])
@pytest.mark.parametrize("add", [sr.add, sr.jit(lambda a, b, out: torch.add(a, b, out=out))])
def test_a_pytorch_out_is_resized(shape, add):
    out = torch.zeros(shape, dtype=torch.float64)
    result = add(torch.eye(2), 1, out=out)
    assert out.tolist() == result.tolist() == [[2, 1], [1, 2]]


def test_other_borrowed_memory_is_not_resized():
    out = np.zeros(3, np.float32)
    with pytest.raises(RuntimeError, match="resiz"):
        sr.add(torch.eye(2), 1, out=out)
    assert out.tolist() == [0, 0, 0]


def test_text():
    text = "def pair(x):\n    return x.max(0), (x,)\n\ndef last(x, *, dim=0):\n    return x.sum(dim)\n"
    assert sr.compile(text)(np.eye(2, 3), dim=1).tolist() == [1, 1]
    best, (same,) = sr.compile(text, "pair")(sr.tensor([1, 5]))
    assert (best.values.item(), best.indices.item(), same.tolist()) == (5, 1, [1, 5])
    with pytest.raises(SyntaxError, match=":2:"):
        sr.compile("def f(x):\n    return x +\n")


def test_explain():
    kernel = sr.jit(lambda x: x["a"].exp())
    assert "exp" in kernel.explain({"a": np.ones(3)}, stage="graph")
    assert "exp" in sr.jit(sr.exp).explain(sig="f(float32[b, *])", stage="graph")
    assert "ret" in kernel.explain({"a": np.ones(3)}, stage="asm")


def test_threads_share_a_kernel():
    kernel = sr.jit(lambda x, y: (x * y).sum())
    dtypes = [sr.int32, sr.int64, sr.float32, sr.float64] * 25
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda n: kernel(sr.tensor([n, 1], dtypes[n]), 2).item(), range(100))
    assert list(totals) == [2 * n + 2 for n in range(100)]


def test_the_gil_is_released():
    kernel, x = sr.jit(lambda x: (x[:, None] * x).sin().sum()), sr.tensor(range(500), sr.float64)
    kernel(x)
    go, ran = threading.Lock(), []
    go.acquire()
    other = threading.Thread(target=lambda: ran.append(go.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the other thread runs only if this one lets go
    try:
        other.start()
        go.release()
        assert any(kernel(x) is not None and ran for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_kernel_frees_what_it_captured():
    array = np.ones(2)
    owner = weakref.ref(array)
    kernel = sr.jit(lambda x, captured=array: x + captured)
    kernel(1.0)
    del array, kernel
    gc.collect()
    assert owner() is None


def test_calls_leave_no_objects_behind():
    kernel = sr.jit(lambda x, rest: {"y": x + rest[0], "z": x.max(0)})
    x, array = sr.tensor([1.0, 2.0]), np.ones(2)

    def work():
        for _ in range(300):
            kernel(x, [array])
            sr.cat([x, x[1:]]).sum(dim=(0,)).numpy()
            with pytest.raises(IndexError):
                x.sum(4)
        gc.collect()
        return sys.getallocatedblocks(), sys.getrefcount(x), sys.getrefcount(array)

    work()
    before, after = work(), work()
    assert after[0] - before[0] < 100
    assert after[1:] == before[1:]


def test_thread_setting():
    before = sr.get_num_threads()
    sr.set_num_threads(3)
    assert sr.get_num_threads() == 3
    sr.set_num_threads(before)
    with pytest.raises(RuntimeError, match="positive"):
        sr.set_num_threads(0)
