"""All that Serrate uses of PyTorch's private interfaces."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


def any_autocast_test() -> Callable[[], bool]:
    """One call, where the public way takes one for each type of device."""
    return sys.modules["torch"]._C._is_any_autocast_enabled  # type: ignore[no-any-return]


def forward_mode_binding() -> tuple[Any, ...]:
    """A Binding that holds outside `torch.autograd.forward_ad.dual_level()`."""
    return vars(sys.modules["torch"].autograd.forward_ad), "_current_level", False, -1


def is_in_function_forward() -> bool:
    """Whether grad is off because the forward() of a `torch.autograd.Function` runs. That turns off both modes."""
    torch = sys.modules["torch"]
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def is_from_function_apply(error: Exception) -> bool:
    """Whether `torch.autograd.Function.apply` has stumbled over a traced tensor."""
    return isinstance(error, TypeError) and str(error).startswith("unwrap_if_dead()")


def keeps_graph() -> bool:
    """The `retain_graph` of the backward pass that is running."""
    return bool(sys.modules["torch"]._C._autograd._get_current_graph_task_keep_graph())
