"""`vmap`, the batched tensors beneath it, and gradients, as in `torch.func`."""

from __future__ import annotations

from _thread import _local
from collections.abc import Callable
from typing import Any

from . import _arrays, _devices, _dtypes, _native, _tensor, _traced
from ._gradients import grad, grad_and_value, vjp
from ._program import Args, Importer, Kwargs, batched_classes
from ._transformed import Transformed
from .pytree import TreeSpec, tree_flatten, tree_map

__all__ = [
    "add_batch_dim",
    "get_unwrapped",
    "grad",
    "grad_and_value",
    "is_batchedtensor",
    "vjp",
    "vmap",
    "vmap_decrement_nesting",
    "vmap_increment_nesting",
]


class _Nesting(_local):
    level = 0


_nesting = _Nesting()


class BatchedTensor(_traced.StandIn):
    """What `add_batch_dim` makes: `unwrapped`, with its dimension `batch_dim` hidden."""

    __slots__ = ("batch_dim", "level", "unwrapped")

    def __init__(self, unwrapped: _tensor.Tensor, batch_dim: int, level: int) -> None:
        self.unwrapped, self.batch_dim, self.level = unwrapped, batch_dim, level
        batched_classes.add(type(self))

    @property
    def dtype(self) -> _dtypes.dtype:
        return self.unwrapped.dtype

    @property
    def device(self) -> _devices.device:
        return self.unwrapped.device

    def _moved(self, where: _devices.device) -> _tensor.Tensor:
        return BatchedTensor(self.unwrapped._moved(where), self.batch_dim, self.level)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(size for dim, size in enumerate(self.unwrapped.shape) if dim != self.batch_dim)

    @staticmethod
    def call_batched(function: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
        """Maps `function` over the innermost level that `add_batch_dim` gave the arguments, and wraps the results."""
        leaves, spec = tree_flatten((args, kwargs))
        level = max(leaf.level for leaf in leaves if isinstance(leaf, BatchedTensor))
        dims = tuple(
            leaf.batch_dim if isinstance(leaf, BatchedTensor) and leaf.level == level else None for leaf in leaves
        )

        def call(*items: Any) -> Any:
            item_args, item_kwargs = spec.unflatten(items)
            return function(*item_args, **item_kwargs)

        batches = [leaf if dim is None else leaf.unwrapped for leaf, dim in zip(leaves, dims, strict=True)]
        return tree_map(lambda batch: BatchedTensor(batch, 0, level), vmap(call, dims)(*batches))


def vmap_increment_nesting(batch_size: int, randomness: str = "error") -> int:
    """Opens a level of batching on this thread, and returns its number, from 1 up."""
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(f"Only allowed values for randomness are 'error', 'different', or 'same'. Got {randomness}")
    _nesting.level += 1
    return _nesting.level


def vmap_decrement_nesting() -> int:
    """Closes this thread's innermost level of batching, and returns its number."""
    if _nesting.level == 0:
        raise RuntimeError("there is no vmap level to leave on this thread")
    _nesting.level -= 1
    return _nesting.level + 1


def _require_tensor(value: object, caller: str) -> None:
    if not _arrays.is_array(value):
        raise TypeError(f"{caller}() needs a tensor, not {type(value).__name__}")


def is_batchedtensor(tensor: Any) -> bool:
    """Whether `tensor` stands for each item of a batch in turn, as the argument of a mapped function does."""
    _require_tensor(tensor, "is_batchedtensor")
    if isinstance(tensor, _traced.TracedTensor):
        return _native.describe(tensor)[3]
    return isinstance(tensor, BatchedTensor)


def add_batch_dim(tensor: Any, dim: int, level: int) -> _tensor.Tensor:
    """Hides dimension `dim`, so that functions apply to each slice along it. `level` is an open level's number."""
    _require_tensor(tensor, "add_batch_dim")
    tensor = _arrays.as_tensor(tensor)
    if level <= getattr(tensor, "level", 0):
        raise ValueError(f"level {level} must be at least 1, and above every level that the tensor already has")
    return BatchedTensor(tensor, _tensor.wrap_dim(dim, tensor.ndim), level)


def get_unwrapped(tensor: Any) -> _tensor.Tensor:
    """The whole batch that a batched tensor stands for."""
    if not is_batchedtensor(tensor):
        raise RuntimeError("No wrappers present!")
    if not hasattr(tensor, "unwrapped"):
        raise NotImplementedError("inside vmap only an argument can be unwrapped: return this tensor instead")
    unwrapped: _tensor.Tensor = tensor.unwrapped
    return unwrapped


def _is_dim(value: object) -> bool:
    return value is None or (isinstance(value, int | _traced.TracedNumber) and not isinstance(value, bool))


class Mapped(Transformed):
    """A function that `vmap` has mapped."""

    def __init__(self, function: Callable[..., Any], in_dims: Any, out_dims: Any) -> None:
        self._wrap(function)
        self._in_dims, self._out_dims = tuple(in_dims) if type(in_dims) is list else in_dims, out_dims

    def _error(self, message: str) -> ValueError:
        return ValueError(f"{self}(<inputs>): {message}")

    def _split(self, which: str, dims: Any, tree: Any) -> tuple[Args, list[Any]]:
        """The dimensions in `dims`, which may stop above the leaves of `tree`, and the part that each applies to."""
        leaves, spec = tree_flatten(dims)
        if not all(map(_is_dim, leaves)):
            raise self._error(f"`{which}_dims` must be an int, None, or a collection of these")
        try:
            return tuple(leaves), spec.flatten_up_to(tree)
        except ValueError:
            raise self._error(
                f"{which}_dims is not compatible with the structure of `{which}puts`. {which}_dims has structure "
                f"{spec} but {which}puts has structure {tree_flatten(tree)[1]}."
            ) from None

    def _trace(self, args: Args, kwargs: Kwargs) -> Any:
        if not args:
            raise self._error(
                "got no inputs. Maybe you forgot to add inputs, or you are trying to vmap over a function with no "
                "inputs."
            )
        dims, parts = self._split("in", self._in_dims, args)
        leaves, spec = tree_flatten(tree_flatten(self._in_dims)[1].unflatten(parts))  # with dict keys as in in_dims
        leaf_dims = [dim for dim, part in zip(dims, parts, strict=True) for _ in tree_flatten(part)[0]]
        mapped = {at: dim for at, dim in enumerate(leaf_dims) if dim is not None}
        for at, dim in mapped.items():
            if not isinstance(leaves[at], _tensor.Tensor):
                raise self._error(
                    f"Got in_dim={dim} for an input but the input is of type {type(leaves[at])}. We cannot vmap over "
                    "non-Tensor arguments, please use None as the respective in_dim"
                )
        result_specs: list[TreeSpec] = []

        def body(items: Args, _: Kwargs) -> Args:
            inside = list(leaves)
            for at, item in zip(mapped, items, strict=True):
                item.unwrapped, inside[at] = leaves[at], item
            result = self._function(*spec.unflatten(inside), **kwargs)
            groups = [tree_flatten(part) for part in self._split("out", self._out_dims, result)[1]]
            result_specs.extend(part_spec for _, part_spec in groups)
            return tuple(tuple(map(Importer(), part_leaves)) for part_leaves, _ in groups)

        out_dims, out_spec = tree_flatten(self._out_dims)
        level = _nesting.level
        _nesting.level = level + 1
        try:
            groups = _native.vmap(body, tuple(leaves[at] for at in mapped), tuple(mapped.values()), tuple(out_dims))
        finally:
            _nesting.level = level
        return out_spec.unflatten(each.unflatten(group) for each, group in zip(result_specs, groups, strict=True))

    def __repr__(self) -> str:
        return f"vmap({getattr(self, '__name__', self._function)}, in_dims={self._in_dims}, out_dims={self._out_dims})"

    def _recipe(self, function: Callable[..., Any]) -> tuple[Any, ...]:
        return vmap, (function, self._in_dims, self._out_dims)


def vmap(func: Callable[..., Any], in_dims: Any = 0, out_dims: Any = 0) -> Mapped:
    """Maps `func` over a dimension of its arguments, calling it once. Over a ragged tensor, `func` sees one row.

    `in_dims` and `out_dims` are an int, None for what is not mapped, or pytrees of these. Keyword arguments are not
    mapped. Each call traces `func` again, unless it is inside `jit`.
    """
    return Mapped(func, in_dims, out_dims)
