"""Calls of PyTorch's operators that write large results into memory from Serrate's pool.

The C library gives large blocks back to the system, so each training step would touch fresh pages for every gradient.
That can take a quarter as long as the product that fills them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .. import _export, _native, _torch_private
from .._dtypes import as_dtype
from .._layout import Layout
from .recipes import Node, memory_order

SMALLEST_BYTES = 1 << 19


def _empty(like: Any, *sizes: int) -> Any:
    return _export.to_torch(_native.create(Layout(as_dtype(like.dtype), sizes)))


def mm(a: Any, b: Any) -> Any:
    return torch.mm(a, b, out=_empty(a, a.size(0), b.size(1)))


def addmm(bias: Any, a: Any, b: Any, **factors: Any) -> Any:
    return torch.addmm(bias, a, b, **factors, out=_empty(a, a.size(0), b.size(1)))


def bmm(a: Any, b: Any) -> Any:
    return torch.bmm(a, b, out=_empty(a, a.size(0), a.size(1), b.size(2)))


def embedding_dense_backward(gradient: Any, ids: Any, row_count: int, padding: int, _: bool) -> Any:
    table = _empty(gradient, row_count, gradient.size(-1)).zero_()
    table.index_add_(0, ids.reshape(-1), gradient.reshape(ids.numel(), gradient.size(-1)))
    if padding >= 0:
        table[padding] = 0
    return table


_BY_OPERATOR: dict[str, Callable[..., Any]] = {
    f"aten.{each.__name__}.default": each for each in (mm, addmm, bmm, embedding_dense_backward)
}


def target_for(node: Node) -> Any:
    """What to call for a node that is left to PyTorch."""
    function, result = _BY_OPERATOR.get(str(node.target)), node.meta.get("val")
    if function is None or not result.is_cpu or result.dtype not in (torch.float32, torch.float64, torch.bfloat16):
        return node.target
    operands = [each.meta["val"] for each in node.all_input_nodes]
    is_dense = all(getattr(each, "layout", torch.strided) is torch.strided for each in (result, *operands))
    is_large = is_dense and (_torch_private.example_of(result.numel()) or 0) * result.itemsize >= SMALLEST_BYTES
    scales_by_count = function is embedding_dense_backward and node.args[4]
    is_contiguous = is_large and memory_order(result) == tuple(range(result.ndim))
    return function if is_contiguous and not scales_by_count else node.target
