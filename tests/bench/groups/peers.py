"""Ways to give a workload its peers. Each imports its library only when it runs, so that a process holds one."""

from collections.abc import Callable, Iterator
from typing import Any

from contenders import compiled_by_torch, define
from data import Call, Data, Peer, Rows, Workload

Form = Callable[..., Any]  # takes a library's module, and then the inputs as that library's arrays


def each_row(x: Rows) -> Iterator[tuple[int, int]]:
    return zip(x.offsets[:-1].tolist(), x.offsets[1:].tolist(), strict=True)


def by_calling(function: Callable[..., Any]) -> Peer:
    return lambda *inputs: lambda: function(*inputs)


def by_numba(loop: str, *settings: int) -> Peer:
    def prepare(*inputs: Any) -> Call:
        from groups import numba_loops

        function = getattr(numba_loops, loop)
        return lambda: function(*inputs, *settings)

    return prepare


def in_torch(inputs: tuple[Any, ...]) -> list[Any]:
    import torch

    return [Rows(*map(torch.from_numpy, x)) if isinstance(x, Rows) else torch.from_numpy(x) for x in inputs]


def by_torch(form: Form) -> Peer:
    def prepare(*inputs: Any) -> Call:
        import torch

        args = in_torch(inputs)
        return lambda: form(torch, *args)

    return prepare


def by_jax(form: Form) -> Peer:
    def prepare(*inputs: Any) -> Call:
        import jax

        function, args = jax.jit(lambda *args: form(jax, *args)), list(map(jax.numpy.asarray, inputs))
        return lambda: jax.block_until_ready(function(*args))

    return prepare


def by_text(source: str, is_compiled: bool) -> Peer:
    def prepare(*inputs: Any) -> Call:
        import torch

        function, args = define(source, {"torch": torch, "F": torch.nn.functional}), in_torch(inputs)
        function = compiled_by_torch(function, "cpu") if is_compiled else function
        return lambda: function(*args)

    return prepare


def dense(group: str, source: str, inputs: Callable[[Data], list[Any]], **others: Peer) -> Workload:
    """A workload whose very text PyTorch runs, eagerly and compiled."""
    peers = {"torch": by_text(source, False), "torch.compile": by_text(source, True), **others}
    return Workload(group, source, inputs, peers=peers)
