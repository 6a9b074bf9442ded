"""ATen's operators as Serrate's functions.

Most are the function of the same name, called with keywords, so that a parameter with another meaning is an error and
never a wrong answer. The rest are in `formulas`. Nothing is decomposed beforehand: what PyTorch keeps runs as in eager.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .. import _catalog, _functions, _torch_private
from .._dtypes import as_dtype
from .._nesting import map_nested
from .formulas import FORMULAS, sr

VIEWS = {"alias", "detach", "view", "_unsafe_view", "expand", "permute", "t", "transpose", "squeeze", "unsqueeze"}
VIEWS |= {"select", "slice", "split", "split_with_sizes", "unbind", "diagonal", "unfold"}

RANDOM = {"rand", "randn", "rand_like", "randn_like", "native_dropout"}

LOOK_UPS = {"index", "index_select", "gather", "embedding", "nll_loss_forward"}  # in their first argument

# Their libraries, such as MKL, oneDNN and cuDNN, are ahead on dense tensors.
TUNED = {"mm", "addmm", "bmm", "baddbmm", "addbmm", "mv", "addmv", "convolution", "convolution_backward"}
TUNED |= {
    f"_scaled_dot_product_{kind}{direction}"
    for kind in ("flash_attention_for_cpu", "flash_attention", "efficient_attention", "cudnn_attention")
    for direction in ("", "_backward")
}

# A kernel of just one of these is clearly faster than PyTorch's. Any other is worth compiling only with a neighbour.
FASTER_ALONE = {"native_dropout", "gelu", "gelu_backward", "_softmax_backward_data", "cumsum", "constant_pad_nd"}
FASTER_ALONE |= {"_native_batch_norm_legit_functional", "var", "std", "var_mean", "std_mean", "roll"}

# Besides these, every operator that PyTorch tags as pointwise and the catalog has.
_NAMESAKES = {"sum", "mean", "prod", "amax", "amin", "max", "min", "argmax", "argmin", "any", "all", "logsumexp"}
_NAMESAKES |= {"var", "std", "var_mean", "std_mean", "cumsum", "cumprod", "linalg_vector_norm", "dot"}
_NAMESAKES |= {"zeros", "ones", "full", "arange", "scalar_tensor", "eye", "zeros_like", "ones_like", "full_like"}
_NAMESAKES |= {"new_zeros", "new_ones", "new_full", "rand", "randn", "rand_like", "randn_like"}
_NAMESAKES |= {"clone", "cat", "stack", "flip", "roll", "repeat", "tril", "triu", "constant_pad_nd", "masked_fill"}
_NAMESAKES |= {"gather", "index_select", "select_scatter", "slice_scatter", "scatter", "scatter_add", "index_add"}
_NAMESAKES |= {"scatter_reduce", "gelu", "glu", "leaky_relu", "hardtanh", "hardsigmoid", "hardswish", "softplus"}
_NAMESAKES |= {"floor_divide", "rsub", "expand", "permute", "t", "transpose", "squeeze", "unsqueeze", "select"}
_NAMESAKES |= {"split", "split_with_sizes", "unbind", "diagonal", "unfold"}

# The graph says where each tensor is and how it is laid out, and `support` and `recipes` see to that.
_SETTLED = {"device", "layout", "pin_memory", "memory_format", "non_blocking"}


def _subscript(indices: list[Any]) -> tuple[Any, ...]:
    return tuple(slice(None) if each is None else each for each in indices)


def _along(x: Any, dim: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * (dim % x.ndim), index)


def _slice(x: Any, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Any:
    return x[_along(x, dim, slice(start, end, step))]


def _index_put(x: Any, indices: list[Any], values: Any, accumulate: bool = False) -> Any:
    if any(each is None for each in indices):
        raise NotImplementedError("an index is left out")
    return x.index_put(indices, values, accumulate)


def _slice_backward(gradient: Any, sizes: Any, dim: int, start: Any, end: Any, step: Any) -> Any:
    return gradient.new_zeros(sizes).slice_scatter(gradient, dim, start, end, step)


# These only spell a call in another way.
_SPELLINGS: dict[str, Callable[..., Any]] = {
    "alias": lambda x: x,
    "detach": lambda x: x,
    "view": lambda x, size: x.reshape(size),
    "_unsafe_view": lambda x, size: x.reshape(size),
    "slice": _slice,
    "lift_fresh_copy": lambda x: x,
    "_to_copy": lambda x, dtype=None: x.to(dtype=dtype),
    "convert_element_type": lambda x, dtype: x.to(dtype),
    "copy": lambda x, source, non_blocking=False: source.to(x.dtype).expand_as(x),
    "fill": lambda x, value: x.clone().fill_(value),
    "index": lambda x, indices: x[_subscript(indices)],
    "index_put": _index_put,
    "embedding": lambda weight, indices, *_: sr.embedding(indices, weight),
    "slice_backward": _slice_backward,
    "select_backward": lambda gradient, sizes, dim, at: gradient.new_zeros(sizes).select_scatter(gradient, dim, at),
    "_softmax": lambda x, dim, to_float: x.softmax(dim, torch.float32 if to_float else None),
    "_log_softmax": lambda x, dim, to_float: x.log_softmax(dim, torch.float32 if to_float else None),
}


def name_of(target: Any) -> str | None:
    """Without its overload. None for what is no operator of ATen, but for the cast that a dynamic float gets."""
    namespace, _, rest = str(target).partition(".")
    name = rest.partition(".")[0]
    return name if namespace == "aten" or (namespace, name) == ("prims", "convert_element_type") else None


def has(target: Any) -> bool:
    name = name_of(target)
    if name is None or _torch_private.may_write(target) or str(target) == "aten.view.dtype":
        return False
    is_pointwise = torch.Tag.pointwise in target.tags and _catalog.has(_catalog_name(name))
    return name in FORMULAS or name in _SPELLINGS or name in _NAMESAKES or is_pointwise


def _catalog_name(name: str) -> str:
    return name.removeprefix("special_").removeprefix("linalg_")


def _widened(value: Any) -> Any:
    is_narrow = hasattr(value, "_has_values") and as_dtype(value.dtype).name in ("float16", "bfloat16")
    return value.float() if is_narrow else value


def lower(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any], dtypes: Any) -> Any:
    """Traces an operator that Serrate `has`. `dtypes` are those of its results in the graph."""
    name = name_of(target) or ""
    kwargs = {key: value for key, value in kwargs.items() if key not in _SETTLED}
    if name in FORMULAS:
        args, kwargs = map_nested(_widened, (args, kwargs))
        found = FORMULAS[name](*args, **kwargs)
        if isinstance(found, tuple):
            return [None if kind is None else each.to(kind) for each, kind in zip(found, dtypes, strict=True)]
        return found.to(dtypes)
    if name in _SPELLINGS:
        return _SPELLINGS[name](*args, **kwargs)
    names = ["input" if each == "self" else each for each in _torch_private.parameters_of(target)]
    return _functions.function(_catalog_name(name))(**dict(zip(names, args, strict=False)), **kwargs)
