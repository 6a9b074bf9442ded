"""`grad`, `grad_and_value` and `vjp`, over the library's `<track>` and `<pull>`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from . import _functions, _native, _tensor
from ._no_grad import honouring_no_grad
from ._program import Args, Importer, Kwargs
from ._transformed import Transformed
from .pytree import tree_flatten


def _tensors_in(tree: Any, what: str) -> Args:
    leaves = tuple(map(Importer(), tree_flatten(tree)[0]))
    for leaf in leaves:
        if not isinstance(leaf, _tensor.Tensor):
            raise ValueError(f"Expected {what} to be Tensors, or pytrees of them, but got {type(leaf)}")
    return leaves


class Variables:
    """Tensors of a trace, as what gradients are taken for."""

    def __init__(self, primals: Any) -> None:
        self._spec = tree_flatten(primals)[1]
        self._leaves = _native.apply("<track>", (_tensors_in(primals, "the arguments that a gradient is taken for"),))

    def tree(self) -> Any:
        return self._spec.unflatten(self._leaves)

    def gradients(self, results: Args, cotangents: Args) -> Any:
        """A cotangent of None is one, for a result with no dimensions."""
        return self._spec.unflatten(_native.apply("<pull>", (results, cotangents, self._leaves)))


def _split_aux(output: Any, has_aux: bool, name: str) -> tuple[Any, Args]:
    if not has_aux:
        return output, ()
    if not isinstance(output, tuple) or len(output) != 2:
        raise RuntimeError(f"{name}(): output of function f should be a tuple: (output, aux) if has_aux is True")
    return output[0], output[1:]


class Differentiated(Transformed):
    """A function that `grad` or `grad_and_value` has differentiated."""

    def __init__(self, function: Callable[..., Any], argnums: Any, has_aux: bool, gives_value: bool) -> None:
        self._wrap(function)
        self._argnums, self._has_aux = argnums, has_aux
        self._transform = grad_and_value if gives_value else grad

    def _places(self, count: int) -> list[int]:
        numbers = self._argnums if isinstance(self._argnums, tuple) else (self._argnums,)
        if not all(isinstance(number, int) for number in numbers):
            raise RuntimeError(f"argnums must be int or Tuple[int, ...], got: {self._argnums!r}")
        if not numbers:
            raise RuntimeError("argnums must be non-empty")
        for number in numbers:
            if not -count <= number < count:
                raise RuntimeError(f"Got argnum={number}, but only {count} positional inputs")
        places = [int(number) % count for number in numbers]
        if len(set(places)) < len(places):
            raise RuntimeError(f"argnums elements must be unique, got {self._argnums}")
        return places

    def _trace(self, args: Args, kwargs: Kwargs) -> Any:
        name, places = self._transform.__name__, self._places(len(args))
        variables = Variables(tuple(args[at] for at in places))
        chosen = dict(zip(places, variables.tree(), strict=True))
        with honouring_no_grad():
            output = self._function(*(chosen.get(at, arg) for at, arg in enumerate(args)), **kwargs)
        value, aux = _split_aux(output, self._has_aux, name)
        value = Importer()(value)
        if not isinstance(value, _tensor.Tensor):
            raise RuntimeError(f"{name}(f)(*args): Expected f(*args) to return a scalar Tensor, got {type(value)}")
        gradients = variables.gradients((value,), (None,))
        gradients = gradients if isinstance(self._argnums, tuple) else gradients[0]
        if self._transform is grad:
            return (gradients, *aux) if aux else gradients
        return gradients, ((value, *aux) if aux else value)

    def __repr__(self) -> str:
        return f"{self._transform.__name__}({getattr(self, '__name__', self._function)}, argnums={self._argnums})"

    def _recipe(self, function: Callable[..., Any]) -> tuple[Any, ...]:
        return self._transform, (function, self._argnums, self._has_aux)


def grad(func: Callable[..., Any], argnums: int | tuple[int, ...] = 0, has_aux: bool = False) -> Differentiated:
    """The function that gives the gradient of `func`, whose result has no dimensions, for the arguments `argnums`.

    Those may be pytrees of tensors. With `has_aux`, `func` returns `(value, aux)`, and this gives `(gradient, aux)`.
    Each call traces `func` again, unless it is inside `jit`.
    """
    return Differentiated(func, argnums, has_aux, gives_value=False)


def grad_and_value(
    func: Callable[..., Any], argnums: int | tuple[int, ...] = 0, has_aux: bool = False
) -> Differentiated:
    """As `grad`, but the function gives `(gradient, value)`, or with `has_aux`, `(gradient, (value, aux))`."""
    return Differentiated(func, argnums, has_aux, gives_value=True)


def _traced_vjp(func: Callable[..., Any], primals: Args, has_aux: bool) -> Args:
    variables = Variables(primals)
    with honouring_no_grad():
        output, aux = _split_aux(func(*variables.tree()), has_aux, "vjp")
    spec = tree_flatten(output)[1]
    # Copies, since the caller may write to the output.
    results = tuple(_native.apply("clone", (leaf,)) for leaf in _tensors_in(output, "the results of vjp's function"))

    def pull(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        if (given := tree_flatten(cotangents)[1]) != spec:
            raise RuntimeError(
                "Expected pytree structure of cotangents to be the same as pytree structure of outputs to the "
                f"function. cotangents: {given}, primal output: {spec}"
            )
        return variables.gradients(results, _tensors_in(cotangents, "the cotangents"))

    return output, pull, *aux


class _Kernel(Transformed):
    def __init__(self, function: Callable[..., Any], draw_seed: Callable[[], int]) -> None:
        self._function, self._draw_seed = function, draw_seed

    def _trace(self, args: Args, kwargs: Kwargs) -> Any:
        return self._function(*args)


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> Args:
    """Gives `func(*primals)`, and a function from cotangents of that to a tuple of the gradients of `primals`.

    With `has_aux`, `func` returns `(output, aux)`, and `aux` comes third.
    """
    if _native.is_tracing():
        return _traced_vjp(func, primals, has_aux)

    def forward(*tensors: Any) -> Args:
        output, _, *aux = _traced_vjp(func, tensors, has_aux)
        return output, *aux

    def pull(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        backward = _Kernel(lambda given, *tensors: _traced_vjp(func, tensors, has_aux)[1](given), draw_seed)
        return backward(cotangents, *primals)

    # Both kernels must draw the same random numbers.
    draw_seed = functools.cache(lambda: _functions.function("randint")(2**63 - 1, ()).item())
    output, *aux = _Kernel(forward, draw_seed)(*primals)
    return output, pull, *aux
