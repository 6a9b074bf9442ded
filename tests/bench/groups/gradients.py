"""The gradient of (y * g).sum() for a given g, which takes the forward and the backward pass. g is the last input."""

from collections.abc import Callable
from functools import partial
from typing import Any

from contenders import compiled_by_torch, flat_values, jax_segments, row_ids_and_lengths, torch_segments
from data import Array, Call, Data, M, Peer, Workload
from ragged_peers import SEGMENTS

from groups import basic
from groups.peers import by_jax

Forward = Callable[..., Array]


def source_of(forward: str, wanted: tuple[int, ...]) -> str:
    names = forward[len("def f(") : forward.index(")")]
    return f"""{forward.replace("def f(", "def forward(")}
def loss({names}, g): return (forward({names}) * g).sum()
def f({names}, g): return grad(loss, argnums={wanted})({names}, g)"""


def by_autograd(make_forward: Callable[[Any, bool], Forward], wanted: tuple[int, ...]) -> dict[str, Peer]:
    """`make_forward` takes the first input, and whether its function will be compiled."""

    def prepare(is_compiled: bool, *inputs: Any) -> Call:
        import torch

        *args, g = (torch.from_numpy(x).requires_grad_(at in wanted) for at, x in enumerate(flat_values(list(inputs))))
        forward = make_forward(inputs[0], is_compiled)
        forward = compiled_by_torch(forward, "cpu") if is_compiled else forward
        return lambda: torch.autograd.grad(forward(*args), [args[at] for at in wanted], g)

    return {"torch": partial(prepare, False), "torch.compile": partial(prepare, True)}


def ragged_gradient(name: str, wanted: tuple[int, ...], inputs: Callable[[Data], list[Any]]) -> Workload:
    """Of the basic workload `name`. The maximum that softmax subtracts needs no gradient."""
    work = basic.WORKLOADS[name]
    form = SEGMENTS[work.form]

    def torch_forward(rows: Any, is_compiled: bool) -> Forward:
        import torch

        if work.form == "bag" and not is_compiled:
            offsets, bag = torch.from_numpy(rows.offsets), torch.nn.functional.embedding_bag
            return lambda ids, table: bag(ids, table, offsets, mode="sum", include_last_offset=True)
        plain = torch_segments(rows, True, "cpu")
        segments = plain._replace(max=lambda x: plain.max(x.detach()))
        return lambda *args: form(segments, *args)

    def jax_gradient(jax: Any, ids: Array, lengths: Array, *inputs: Array) -> Any:
        plain = jax_segments(ids, lengths)
        segments = plain._replace(max=lambda x: plain.max(jax.lax.stop_gradient(x)))
        return jax.grad(lambda *args: (form(segments, *args) * inputs[-1]).sum(), wanted)(*inputs[:-1])

    def with_jax(*inputs: Any) -> Call:
        return by_jax(jax_gradient)(*row_ids_and_lengths(inputs[0]), *flat_values(list(inputs)))

    peers = by_autograd(torch_forward, wanted) | {"jax": with_jax}
    return Workload("gradients", source_of(work.source, wanted), inputs, peers=peers)


def normalize(first: Array, is_compiled: bool) -> Forward:
    import torch

    return lambda x, w, b: torch.nn.functional.gelu(torch.layer_norm(x, (768,), w, b))


def graph(d: Data) -> list[Any]:
    nodes, degree, width = 32768, 16, 32
    edges = d.lookups(nodes * degree, degree, nodes, skewed=True)
    return [edges, d.fixed(nodes), d.normal(nodes), d.fixed(nodes, width), d.normal(nodes, width)]


WORKLOADS = {
    "pool_gradient": ragged_gradient(
        "attention_pool",
        (0, 1),
        lambda d: [*d.rows(256 * 1024, 32, 64, skewed=True), d.normal(8192, 64), d.normal(8192, 64)],
    ),
    "bag_gradient": ragged_gradient(
        "embedding_bag", (1,), lambda d: [d.lookups(M // 2, 32, 100_000), d.fixed(100_000, 64), d.normal(16384, 64)]
    ),
    "graph_gradient": ragged_gradient("graph_attention", (1, 2, 3), graph),
    "norm_gradient": Workload(
        "gradients",
        source_of("def f(x, w, b): return gelu(layer_norm(x, (768,), w, b))", (0, 1, 2)),
        lambda d: [d.normal(8192, 768), d.fixed(768), d.fixed(768), d.normal(8192, 768)],
        peers=by_autograd(normalize, (0, 1, 2)),
    ),
}
