"""vmap, and the batched tensors of serrate.func."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import serrate as sr
from serrate.func import add_batch_dim, get_unwrapped, is_batchedtensor, vmap_decrement_nesting, vmap_increment_nesting

ANYWHERE = pytest.mark.parametrize("place", [lambda function: function, sr.jit], ids=["eager", "jit"])
X = torch.arange(24.0).reshape(2, 3, 4)


def level_now():
    vmap_increment_nesting(1, "error")
    return vmap_decrement_nesting() - 1


@ANYWHERE
def test_the_function_is_called_once_on_batched_tensors(place):
    seen, plain = [], sr.tensor([1.0])

    def inner(x):
        seen.append((is_batchedtensor(x), is_batchedtensor(x * 2), is_batchedtensor(plain + 1), x.dim(), level_now()))
        seen.append((is_batchedtensor(get_unwrapped(x)), is_batchedtensor(get_unwrapped(get_unwrapped(x)))))
        return x.sum()

    def outer(x):
        result = sr.vmap(sr.vmap(inner))(x)
        seen.append((is_batchedtensor(x), is_batchedtensor(result)))
        return result

    assert place(outer)(X).tolist() == X.sum(2).tolist()
    assert seen == [(True, True, False, 1, 2), (True, False), (False, False)]


@ANYWHERE
@pytest.mark.parametrize(
    ("function", "dims", "args"),
    [
        (lambda x: x - x.amax(0), {"in_dims": -1, "out_dims": 1}, (X,)),
        (lambda x, y, n: x * y + n, {"in_dims": (0, None, None)}, (X, X[0], 2)),
        (lambda x: (x, {"a": x.sum(), "b": [x * 2]}), {"out_dims": (1, 0)}, (X,)),
        (lambda d: d["a"] + d["b"][0], {"in_dims": ({"a": 1, "b": [None]},)}, ({"a": X, "b": [X[:, 0]]},)),
        (lambda x, y: (x, y), {"in_dims": (0, None), "out_dims": (0, None)}, (X, X)),
        (lambda x: X[0, 0], {}, (X,)),
        (lambda x: x.max(0), {}, (X,)),
    ],
)
def test_it_agrees_with_pytorch(place, function, dims, args):
    ours = sr.pytree.tree_map(sr.Tensor.torch, place(sr.vmap(function, **dims))(*args))
    torch.testing.assert_close(ours, torch.vmap(function, **dims)(*args))


@ANYWHERE
def test_over_a_ragged_tensor_it_sees_one_row(place):
    mean = place(sr.vmap(lambda row, *, scale: row.sum() / row.shape[0] * scale))
    assert mean(sr.nested_tensor([[1, 2], [4]]), scale=2).tolist() == [3, 8]


def test_outside_jit_it_sees_its_closure_as_it_is_now():
    mapped = sr.vmap(lambda x: x * scale + shift)
    for scale, shift in [(2, sr.tensor(1)), (3, sr.tensor(1)), (3, sr.tensor(5)), (2, 0)]:
        assert mapped(np.array([1, 2])).tolist() == [scale + int(shift), 2 * scale + int(shift)]
    before = sr.cache_info()
    mapped(np.array([3, 4, 5]))
    assert (sr.cache_info().compiles, sr.cache_info().disk_hits) == (before.compiles, before.disk_hits)


@ANYWHERE
@pytest.mark.parametrize(
    ("dims", "args", "phrase"),
    [
        ({}, (), "got no inputs"),
        ({}, (X, X[0]), "same size in the mapped dimension"),
        ({}, (X, 2), "non-Tensor"),
        ({"in_dims": 3}, (X,), "dimensionality 3"),
        ({"in_dims": (0, 0)}, (X,), "in_dims is not compatible"),
        ({"in_dims": "a"}, (X,), "must be an int"),
        ({"in_dims": None}, (X,), "at least one"),
        ({"out_dims": (0, 0)}, (X,), "out_dims is not compatible"),
    ],
)
def test_refusals(place, dims, args, phrase):
    with pytest.raises(ValueError, match=phrase):
        place(sr.vmap(lambda x, *_: x, **dims))(*args)


@pytest.mark.parametrize("tensor", [sr.tensor([1]), X, np.ones(2)])
def test_plain_tensors_are_not_batched(tensor):
    assert is_batchedtensor(tensor) is False


@pytest.mark.parametrize("value", [1, None, "x", [1.0]])
def test_only_tensors_can_be_asked(value):
    with pytest.raises(TypeError):
        is_batchedtensor(value)


def test_levels_count_from_one_on_each_thread():
    assert [vmap_increment_nesting(3, "error"), vmap_increment_nesting(2, "error")] == [1, 2]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(vmap_increment_nesting, 3, "error").result() == 1
    assert [vmap_decrement_nesting(), vmap_decrement_nesting()] == [2, 1]
    with pytest.raises(RuntimeError, match="no vmap level"):
        vmap_decrement_nesting()


@ANYWHERE
def test_an_exception_restores_the_level(place):
    with pytest.raises(ZeroDivisionError):
        place(sr.vmap(sr.vmap(lambda x: 1 // 0)))(X)
    assert level_now() == 0


@ANYWHERE
def test_batching_by_hand(place):
    def by_hand(x):
        first, second = vmap_increment_nesting(3, "error"), vmap_increment_nesting(2, "error")
        try:
            once = add_batch_dim(x, 1, first)
            twice = add_batch_dim(once, 0, second)
            assert (is_batchedtensor(twice), twice.shape) == (True, (4,))
            assert get_unwrapped(twice) is once
            assert get_unwrapped(once) is x
            return get_unwrapped(get_unwrapped(twice.sum() + once[0, 0]))
        finally:
            vmap_decrement_nesting()
            vmap_decrement_nesting()

    assert place(by_hand)(sr.tensor(X)).tolist() == (X.sum(2) + X[0, :, 0]).T.tolist()
