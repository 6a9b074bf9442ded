"""LoD tensors, as Paddle's."""

import pickle

import numpy as np
import pytest
import torch

import serrate as sr
from serrate.lod import LoDTensor, create_lod_tensor, create_random_int_lodtensor


@pytest.mark.parametrize("lengths", [[[], [1], [3]], [[0], [2], [3]], [[2, -1]]])
def test_levels_that_disagree_are_refused(lengths):
    lod = LoDTensor()
    lod.set_recursive_sequence_lengths([])
    with pytest.raises(ValueError, match="length"):
        lod.set_recursive_sequence_lengths(lengths)
    assert lod.recursive_sequence_lengths() == []
    assert lod.has_valid_recursive_sequence_lengths()


@pytest.mark.parametrize(
    ("lengths", "offsets", "row_count"),
    [([[1, 2, 3]], [[0, 1, 3, 6]], 6), ([[2, 3], [1, 3, 1, 2, 2]], [[0, 2, 5], [0, 1, 4, 5, 7, 9]], 9)],
)
def test_the_rows_only_decide_validity(lengths, offsets, row_count):
    lod = LoDTensor()
    lod.set_recursive_sequence_lengths(lengths)
    assert (lod.recursive_sequence_lengths(), lod.lod()) == (lengths, offsets)
    lod.set(np.ones((row_count, 1)), device="cpu")
    assert lod.has_valid_recursive_sequence_lengths()
    assert sr.sum(lod).item() == row_count
    lod.set(np.ones((row_count + 1, 1)))
    assert not lod.has_valid_recursive_sequence_lengths()
    with pytest.raises(ValueError, match=f"add up to {row_count}"):
        sr.sum(lod)


@pytest.mark.parametrize("number", [int, np.int64])
def test_from_lists(number):
    data = [list(map(number, row)) for row in [[1, 2, 3], [3, 4]]]
    lod = create_lod_tensor(data, [[3, 2]], device="cpu")
    assert (lod.dtype, lod.shape(), np.array(lod).tolist()) == (sr.int64, [5, 1], [[1], [2], [3], [3], [4]])
    assert "[[0, 3, 5]]" in str(lod)
    for error in (ValueError, AssertionError):
        for wrong in ([[2, 2]], [[2, 3]], []):
            with pytest.raises(error, match="do not match"):
                create_lod_tensor(data, wrong)


def test_from_an_array_and_from_another():
    array = np.arange(10.0).reshape(10, 1)
    first = create_lod_tensor(array, [[2, 1], [3, 3, 4]])
    second = create_lod_tensor(first, [[2, 2, 1], [1, 2, 2, 3, 2]])
    sr.Tensor.add_(second, 1)
    assert (first.dtype, first.recursive_sequence_lengths()) == (sr.float64, [[2, 1], [3, 3, 4]])
    np.testing.assert_array_equal(first, np.arange(10.0).reshape(10, 1))
    np.testing.assert_array_equal(second, array + 1)
    with pytest.raises(AssertionError, match="add up to 3"):
        create_lod_tensor(array, [[3]])


def test_values_go_out_by_dlpack():
    lod = create_lod_tensor([[1, 2], [3]], [[2, 1]])
    assert torch.from_dlpack(lod).tolist() == sr.from_dlpack(lod).tolist() == [[1], [2], [3]]
    assert np.shares_memory(np.from_dlpack(lod), np.asarray(lod))


def test_random_integers_include_both_ends():
    lod = create_random_int_lodtensor([[200, 300]], [2], "cpu", 3, 5)
    assert (lod.shape(), lod.dtype, lod.recursive_sequence_lengths()) == ([500, 2], sr.int64, [[200, 300]])
    assert set(np.unique(lod)) == {3, 4, 5}


def test_it_is_a_ragged_argument():
    lod = pickle.loads(pickle.dumps(create_lod_tensor(np.arange(5), [[2, 1], [2, 0, 3]])))
    assert sr.jit(lambda x: x.sum(2))(lod).tolist() == [[1, 0], [9]]
    assert sr.vmap(lambda row: row.sum())(lod).tolist() == [1, 9]
