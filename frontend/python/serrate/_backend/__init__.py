"""The back end of `torch.compile`, which finds `backend` through the package's entry point.

AOTAutograd gives it graphs of ATen's operators, forward and backward. `support` says which of those Serrate takes,
`groups` joins neighbours, and `recipes` makes a kernel of each group. The rest of a graph runs in PyTorch as it is.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import _dynamo, _torch_private
from .groups import fuse
from .report import Report
from .support import Support, describe_unaligned

_OPTIONS = {"report": None, "fallback_random": False}


def backend(
    module: Any, inputs: Sequence[Any], *, mode: str | None = None, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`mode` chooses among Inductor's settings, and changes nothing here."""
    if unknown := sorted((options or {}).keys() - _OPTIONS.keys()):
        raise ValueError(f"the back end 'serrate' has no option '{unknown[0]}', only 'report' and 'fallback_random'")
    chosen = _OPTIONS | dict(options or {})
    show: Any = chosen["report"]
    if show is not None and not callable(show):
        raise TypeError(f"the option 'report' takes a function, such as print, not {show!r}")

    _dynamo.hide_package()
    unaligned = describe_unaligned(inputs)

    def compile_graph(kind: str, graph_module: Any) -> Callable[[list[Any]], Any]:
        report = Report(kind)
        run = fuse(graph_module, report, Support(not chosen["fallback_random"], unaligned))
        if show:
            show(report)
        return run

    return _torch_private.compile_with_autograd(module, inputs, compile_graph)
