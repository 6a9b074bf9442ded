"""What Serrate uses of PyTorch's private interfaces, for autograd and `torch.compile`. `./dev torch` tests it."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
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


def bare_apply(function_class: Any) -> Callable[..., Any]:
    """An autograd function's `apply`, without the microseconds that it spends on `torch.func`. Not for use in that."""
    return super(sys.modules["torch"].autograd.Function, function_class).apply  # type: ignore[no-any-return]


def is_in_transform() -> bool:
    """Whether a transform of `torch.func` is running."""
    return sys.modules["torch"]._C._are_functorch_transforms_active()  # type: ignore[no-any-return]


def is_transformed(tensor: Any) -> bool:
    """Whether it is a stand-in of `torch.func`, or of a batched backward pass."""
    functorch = sys.modules["torch"]._C._functorch
    return bool(functorch.is_functorch_wrapped_tensor(tensor) or functorch.is_legacy_batchedtensor(tensor))


def has_function_mode() -> bool:
    return bool(sys.modules["torch"]._C._is_torch_function_mode_enabled())


def keeps_graph() -> bool:
    """The `retain_graph` of the backward pass that is running."""
    return bool(sys.modules["torch"]._C._autograd._get_current_graph_task_keep_graph())


# --- torch.compile ---


def compile_with_autograd(
    module: Any, inputs: Sequence[Any], compile_graph: Callable[[str, Any], Callable[[list[Any]], Any]]
) -> Callable[..., Any]:
    """Has AOTAutograd turn one of Dynamo's graphs into functional graphs of ATen's operators.

    `compile_graph` gets each with its kind. What it returns is called with a list of arguments, which it may empty.
    """
    import torch
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.partitioners import min_cut_rematerialization_partition

    def compiler(kind: str) -> Callable[..., Any]:
        def compile_boxed(graph_module: Any, _: object) -> Any:
            run = functools.partial(compile_graph(kind, graph_module))
            vars(run)["_boxed_call"] = True
            return run

        return compile_boxed

    return aot_autograd(  # type: ignore[no-any-return]
        fw_compiler=compiler("forward"),
        bw_compiler=compiler("backward"),
        inference_compiler=compiler("inference"),
        partition_fn=min_cut_rematerialization_partition,
        # The partitioner recomputes nothing through a detach, which autograd puts on each result that it saves.
        decompositions={torch.ops.aten.detach.default: torch.ops.aten.alias.default},
    )(module, inputs)


def parameters_of(operator: Any) -> list[str]:
    return [each.name for each in operator._schema.arguments]


def may_write(target: Any) -> bool:
    """Whether a node of a graph with this target could change a tensor."""
    if isinstance(target, sys.modules["torch"]._ops.HigherOrderOperator):
        return True
    return hasattr(target, "_schema") and target._schema.is_mutable


def example_of(number: Any) -> Any:
    """What a symbolic number was in the call that is being compiled; None if it depends on data. It adds no guard."""
    return number.node.hint if hasattr(number, "node") else number


def hide_from_dynamo(function: FunctionType) -> None:
    """As `torch.compiler.disable`, but that imports Dynamo, which takes seconds, and wraps every call."""
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    vars(function)["_torchdynamo_disable"] = True


_compilers: list[bool] = []  # for each trace that has set the flag, what it was before the first


@contextlib.contextmanager
def as_compiler() -> Iterator[None]:
    """Makes `torch.compiler.is_compiling()` true, as `torch.export` does."""
    compiler = sys.modules["torch"].compiler
    _compilers.append(_compilers[0] if _compilers else compiler._is_compiling_flag)
    compiler._is_compiling_flag = True
    try:
        yield
    finally:
        compiler._is_compiling_flag = _compilers.pop() or bool(_compilers)
