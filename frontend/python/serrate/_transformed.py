"""What `vmap` and `grad` give: a function that runs inside the trace that calls it, or else as a kernel of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _arrays, _kernel, _native, _tensor
from ._pickling import Wrapper
from ._program import Args, Importer, Kwargs, find_batched
from ._tracing import FunctionProgram
from .pytree import tree_flatten


class Transformed(Wrapper):
    _draw_seed: Callable[[], int] | None = None  # in place of the process's sequence

    def _trace(self, args: Args, kwargs: Kwargs) -> Any:
        """Runs within a trace. The arrays among the arguments are Serrate's tensors."""
        raise NotImplementedError

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if batched := find_batched(args, kwargs):
            return batched.call_batched(self, args, kwargs)
        importer = Importer()
        given, spec = tree_flatten((args, kwargs))
        leaves = [importer(leaf) if _arrays.is_array(leaf) else leaf for leaf in given]
        places = [at for at, leaf in enumerate(leaves) if isinstance(leaf, _tensor.Tensor)]

        def trace(*tensors: Any) -> Any:
            traced = dict(zip(places, tensors, strict=True))
            return self._trace(*spec.unflatten(traced.get(at, leaf) for at, leaf in enumerate(leaves)))

        if _native.is_tracing():
            return trace(*(leaves[at] for at in places))
        # Each call traces afresh, so that the function sees its closure as it is now, as in PyTorch. Kernels that
        # come out alike share their machine code, for as long as one of them lives.
        program = FunctionProgram(trace, None, importer.default_dtype())
        program._describe_arguments([type(given[at]) for at in places])
        if self._draw_seed:
            program._draw_seed = self._draw_seed
        result = importer.run(program, tuple(leaves[at] for at in places), {})
        del program._body  # which holds the arguments
        self._latest = program
        return result

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """As `Kernel.explain`."""
        return _kernel.jit(self).explain(*args, **kwargs)
