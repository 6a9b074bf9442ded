"""LoD ("level of detail") tensors, as in PaddlePaddle: dense values, with nested sequence lengths beside them."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from math import prod
from typing import Any

from . import _arrays, _create, _devices, _dtypes
from ._layout import Layout, layout_of, view_of
from ._tensor import Tensor

__all__ = ["LengthsError", "LoDTensor", "create_lod_tensor", "create_random_int_lodtensor"]


class LengthsError(ValueError, AssertionError):
    """Sequence lengths that do not fit the data. Paddle raises AssertionError for this."""


class LoDTensor:
    """Values whose rows are grouped into sequences, and those into longer ones. A valid one is a ragged argument."""

    def __init__(self) -> None:
        self._values = _create.tensor([])
        self._lengths: list[list[int]] = []
        self._ragged: Tensor | None = None

    def set(self, array: Any, device: Any = "cpu") -> None:
        """Replaces the values by a copy of `array`, and keeps the lengths."""
        values = _create.tensor(array._values if isinstance(array, LoDTensor) else array, device=device)
        if values.is_nested:
            raise ValueError("the values of a LoDTensor are dense: for rows of different lengths use create_lod_tensor")
        self._values, self._ragged = values, None

    def set_recursive_sequence_lengths(self, recursive_sequence_lengths: Iterable[Iterable[int]]) -> None:
        """Sets the lengths, outermost level first. Each level must add up to the number of sequences in the next."""
        levels = [list(map(operator.index, level)) for level in recursive_sequence_lengths]
        if any(length < 0 for length in chain.from_iterable(levels)):
            raise LengthsError("a sequence length cannot be negative")
        for number, (level, below) in enumerate(pairwise(levels)):
            if sum(level) != len(below):
                raise LengthsError(
                    f"the lengths of level {number} add up to {sum(level)}, but the next has {len(below)} sequences"
                )
        self._lengths, self._ragged = levels, None

    def recursive_sequence_lengths(self) -> list[list[int]]:
        """A copy of the lengths."""
        return [list(level) for level in self._lengths]

    def has_valid_recursive_sequence_lengths(self) -> bool:
        """Whether the last level, if there is one, adds up to the number of rows."""
        return not self._lengths or (sum(self._lengths[-1]),) == self._values.shape[:1]

    def lod(self) -> list[list[int]]:
        """Each level as offsets."""
        return [list(accumulate(level, initial=0)) for level in self._lengths]

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        """Sets the lengths from offsets, which start at zero."""
        if any(len(level) == 0 or level[0] != 0 for level in lod):
            raise LengthsError("the offsets of each level must start at zero")
        self.set_recursive_sequence_lengths([stop - start for start, stop in pairwise(level)] for level in lod)

    def shape(self) -> list[int]:
        """The shape of the values."""
        return list(self._values.shape)

    @property
    def dtype(self) -> _dtypes.dtype:
        return self._values.dtype

    @property
    def device(self) -> _devices.device:
        return self._values.device

    def _require_valid(self) -> None:
        if not self.has_valid_recursive_sequence_lengths():
            raise LengthsError(
                f"the last level's lengths add up to {sum(self._lengths[-1])}, but the values have shape {self.shape()}"
            )

    def _as_serrate_tensor(self) -> Tensor:
        if self._ragged is None:
            self._require_valid()
            values = view_of(self._values, layout_of(self._values))
            self._ragged = _create.ragged(values, lengths=self._lengths) if self._lengths else values
        return self._ragged

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._values.__array__(dtype, copy)

    def __dlpack__(self, **options: Any) -> object:
        return self._values.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._values.__dlpack_device__()

    def __getstate__(self) -> tuple[Any, ...]:
        return 1, self._values, self._lengths  # the version of this format, first

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != 1:
            raise ValueError(f"this LoDTensor was pickled in format {state[0]}, by a later Serrate: upgrade to load it")
        _, self._values, self._lengths = state
        self._ragged = None

    def __repr__(self) -> str:
        return f"LoDTensor(lod={self.lod()}, values=\n{self._values!r})"


def create_lod_tensor(data: Any, recursive_seq_lens: Iterable[Iterable[int]], device: Any = "cpu") -> LoDTensor:
    """A LoDTensor with a copy of `data`: an array, another LoDTensor, or a list of sequences.

    The items of the sequences become rows, with one more dimension of size 1.
    """
    result = LoDTensor()
    result.set_recursive_sequence_lengths(recursive_seq_lens)
    if isinstance(data, list | tuple):
        if result._lengths[-1:] != [list(map(len, data))]:
            raise LengthsError(f"data and recursive_seq_lens do not match: the data has lengths {list(map(len, data))}")
        data = _create.nested_tensor(data).values().unsqueeze(-1)
    elif not _arrays.is_array(data):
        raise TypeError(f"data should be a LoDTensor, an array or a list, not {type(data).__name__}")
    result.set(data, device)
    result._require_valid()
    return result


def create_random_int_lodtensor(
    recursive_seq_lens: Sequence[Sequence[int]], base_shape: Sequence[int], device: Any, low: int, high: int
) -> LoDTensor:
    """A LoDTensor of int64 rows of `base_shape`, drawn by the `random` module from `low` to `high`, both included."""
    import random

    if low > high:
        raise ValueError(f"low is {low}, above high, which is {high}")
    shape = (sum(recursive_seq_lens[-1]), *base_shape)
    numbers = _create.tensor([random.randint(low, high) for _ in range(prod(shape))], _dtypes.INT64)
    values = view_of(numbers, Layout(numbers.dtype, shape, address=layout_of(numbers).address))
    return create_lod_tensor(values, recursive_seq_lens, device)
