"""The casts that `torch.autocast` puts before some functions. The lists are those of PyTorch's dispatcher."""

from __future__ import annotations

import sys
from typing import Any

from ._dtypes import FLOAT32, FLOAT64, as_dtype
from .pytree import tree_map

_LOWERED = {"@", "matmul", "mm", "bmm", "addmm", "addbmm", "baddbmm", "linear", "einsum", "vecdot", "prelu"}
_LOWERED |= {"scaled_dot_product_attention"}
_LOSSES = {"l1", "smooth_l1", "huber", "mse", "nll", "poisson_nll", "soft_margin", "multi_margin", "margin_ranking"}
_LOSSES |= {"cosine_embedding", "hinge_embedding", "triplet_margin", "multilabel_margin"}
_WIDENED = {f"{name}_loss" for name in _LOSSES}
_WIDENED |= {"binary_cross_entropy_with_logits", "cross_entropy", "kl_div", "cdist", "prod"}
_WIDENED_ON_CUDA = {"acos", "asin", "cosh", "sinh", "tan", "erfinv", "exp", "expm1", "log", "log10", "log2", "log1p"}
_WIDENED_ON_CUDA |= {"reciprocal", "rsqrt", "pow", "**", "softplus", "layer_norm", "group_norm", "cosine_similarity"}
_WIDENED_ON_CUDA |= {"dist", "pdist", "renorm", "logsumexp", "softmax", "log_softmax", "softmin", "cumsum", "cumprod"}
_WIDENED_ON_CUDA |= {"sum", "norm", "vector_norm", "normalize", "square"}

# By the type of device: the functions that run in autocast's dtype, and those that run in float32.
_LISTS = {
    "cpu": (_LOWERED, _WIDENED | {"binary_cross_entropy", "trace", "quantile", "nanquantile"}),
    "cuda": (_LOWERED | {"mv", "addmv", "addr"}, _WIDENED | _WIDENED_ON_CUDA),
}

State = tuple[tuple[str, Any], ...]


def state() -> State:
    """The types of device for which autocast is on, each with its dtype."""
    torch = sys.modules.get("torch")
    if not torch or not (torch.is_autocast_enabled("cpu") or torch.is_autocast_enabled("cuda")):
        return ()
    return tuple((kind, torch.get_autocast_dtype(kind)) for kind in _LISTS if torch.is_autocast_enabled(kind))


def cast(name: str, arguments: Any, active: State) -> Any:
    """`arguments`, a pytree of Serrate's values, as the function `name` of the catalog is to get them."""
    name = name.rpartition(".")[2]

    def cast_one(value: Any) -> Any:
        if not hasattr(value, "_has_values") or not value.is_floating_point() or value.dtype == FLOAT64:
            return value
        for device_type, low in active:
            lowered, widened = _LISTS[device_type]
            if value.device.type == device_type and (name in lowered or name in widened):
                return value.to(as_dtype(low) if name in lowered else FLOAT32)
        return value

    return tree_map(cast_one, arguments)
