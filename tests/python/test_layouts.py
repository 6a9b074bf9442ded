"""Arguments whose dimensions lie in memory in another order than the result's."""

import itertools

import numpy as np
import pytest

import serrate as sr

# Smaller than a square, with a part of one, and with several tiles each way.
SHAPES = [(0, 9), (9, 0), (3, 40), (17, 16), (70, 531), (200, 11), (1100, 130)]


def numbered(dtype, *shape):
    return (np.arange(np.prod(shape)) * 7 % 251 - 100).astype(dtype).reshape(shape)


def is_tiled(kernel, *arguments):
    return "transpose" in kernel.explain(*arguments, stage="loops")


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.float16, np.float32, np.int64])
def test_mixed_orders(dtype):
    kernel = sr.compile("def f(a, b, c): return where(c.T > 0, a, b.T[1:])")
    for rows, columns in SHAPES:
        a, b, c = numbered(dtype, rows, columns), numbered(dtype, columns, rows + 1), numbered(np.int32, columns, rows)
        np.testing.assert_array_equal(kernel(a, b, c).numpy(), np.where(c.T > 0, a, b.T[1:]))
    assert is_tiled(kernel, a, b, c)


def test_several_passes_over_transposed_rows():
    kernel = sr.compile("def f(a, b): return (a - a.amax(1, keepdim=True)).cumsum(1), (a * b).sum(1)")
    for rows, columns in [*SHAPES[2:], (2, 300_000)]:
        a, b = numbered(np.int64, columns, rows).T, numbered(np.int64, rows, columns)
        centred, products = kernel(a, b)
        np.testing.assert_array_equal(centred.numpy(), (a - a.max(1, keepdims=True)).cumsum(1))
        np.testing.assert_array_equal(products.numpy(), (a * b).sum(1))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[1:])
def test_every_order_of_three_dimensions(order):
    kernel = sr.compile("def f(x, v): return x * v[:, None] - x.amax(0)")
    for shape in (19, 33, 70), (2, 700, 600):
        x = numbered(np.int32, *shape).transpose(order)
        v = numbered(np.int32, x.shape[1])
        np.testing.assert_array_equal(kernel(x, v).numpy(), x * v[:, None] - x.max(0))


@pytest.mark.parametrize("channels", [3, 20])
def test_to_and_from_channels_last(channels):
    x = numbered(np.uint8, 2, channels, 21, 35)
    last = sr.compile("def f(x): return x.permute(0, 2, 3, 1) + 1")(x).numpy()
    np.testing.assert_array_equal(last, x.transpose(0, 2, 3, 1) + 1)
    np.testing.assert_array_equal(sr.compile("def f(x): return x.permute(0, 3, 1, 2) - 1")(last).numpy(), x)


@pytest.mark.parametrize("step", [2, 3, 8, 9, -2])
def test_views_with_a_step(step):
    x = numbered(np.float32, 5, 301)
    kernel = sr.compile("def f(x): return x * 2")
    for view in x[:, ::step], x.ravel()[::step], x[:, :4].copy()[::-1, 1]:
        np.testing.assert_array_equal(kernel(view).numpy(), view * 2)


def test_writes_of_a_transpose():
    a, b = numbered(np.float32, 90, 90), numbered(np.float32, 90, 90) + 1
    expected = a + a.T
    expected[1:] *= b.T[1:]
    sr.compile("def f(a, b):\n    a += a.T.clone()\n    a[1:] *= b.T[1:]")(a, b)
    np.testing.assert_array_equal(a, expected)


def test_writes_to_strided_arguments():
    kernel = sr.compile("def f(x, y):\n    x.mul_(y)\n    return x.sum()")
    centre = sr.compile("def f(x): x -= x.amax(1, keepdim=True)")
    for view in lambda x: x.transpose(2, 0, 1), lambda x: x[:, ::2], lambda x: x[::-1, :, ::3].T:
        whole, expected = numbered(np.int64, 5, 19, 21), numbered(np.int64, 5, 19, 21)
        y = numbered(np.int64, *view(whole).shape)
        view(expected)[:] *= y
        assert kernel(view(whole), y).item() == view(expected).sum()
        view(expected)[:] -= view(expected).max(1, keepdims=True)
        centre(view(whole))
        np.testing.assert_array_equal(whole, expected)
    assert "0 temporaries" in sr.compile("def f(x): x.mul_(2)").explain(whole.T, stage="plan")


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (x * 2 + y, y + x, x > 0, x.double()),
        lambda x, y: (x.transpose(0, 3) + 1, x.contiguous() + 1, x.clone(), x[:, 1:, ::2].abs(), x.sum(2)),
        lambda x, y: ((x * y[0, :, :1, :1]).relu(), x[:, :, :1] * 2, x[0].mT * 2),
    ],
)
def test_results_have_pytorchs_strides(function):
    torch = pytest.importorskip("torch")
    kernel = sr.jit(function, returns="torch")
    for order in (0, 2, 3, 1), (0, 1, 2, 3), (3, 2, 1, 0), (2, 3, 0, 1), (3, 2, 0, 1):
        y = torch.randn(2, 3, 4, 5)
        x = torch.randn(2, 3, 4, 5).permute(order).contiguous().permute(*np.argsort(order))
        for got, want in zip(kernel(x, y), function(x, y), strict=True):
            torch.testing.assert_close(got, want)
            assert got.squeeze().stride() == want.squeeze().stride()
    assert sr.jit(function)(x, y)[0].torch().is_contiguous()
