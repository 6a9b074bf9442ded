"""How each contender takes on a workload. Each imports its library only when asked, so that a process holds one."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from data import Array, Call, Rows, Workload
from ragged_peers import AWKWARD, NESTED, SEGMENTS, Segments


class Entry(NamedTuple):
    call: Call
    read: Callable[[Any], Array]  # a result's values, in NumPy
    wait: Callable[[Any], object] = id  # given the last result, returns once the device has done all calls


class Unavailable(Exception):
    """A library is installed, but cannot use the device."""


def define(source: str, names: dict[str, Any]) -> Any:
    exec(source, names)
    return names["f"]


def flat_values(inputs: list[Any]) -> list[Array]:
    return [x.values if isinstance(x, Rows) else x for x in inputs]


def row_ids_and_lengths(rows: Rows) -> tuple[Array, Array]:
    lengths = np.diff(rows.offsets)
    return np.repeat(np.arange(len(lengths)), lengths), lengths


def values_of(result: Any) -> Array:
    """One result of any library's, without its offsets."""
    if isinstance(result, Rows):
        return result.values
    if type(result).__module__.startswith("serrate"):
        return (result.values() if None in result.shape else result).cpu().double().numpy()
    return np.asarray(result.detach() if hasattr(result, "detach") else result)


def with_serrate(work: Workload, inputs: list[Any], device: str) -> Entry:
    import serrate as sr

    def convert(x: Any) -> sr.Tensor:
        if isinstance(x, Rows):
            return sr.ragged(convert(x.values), x.offsets)
        return sr.from_dlpack(x).to(getattr(sr, work.dtype)) if work.dtype else sr.from_dlpack(x)

    options: dict[str, Any] = {"returns": "torch"} if work.returns_torch and device == "cpu" else {}
    kernel, args = sr.compile(work.source, **options), [convert(x).to(device) for x in inputs]
    return Entry(lambda: kernel(*args), values_of, lambda _: sr.synchronize(device))


def to_torch(arrays: Iterable[Array], device: str) -> list[Array]:
    import torch

    if device != "cpu" and not (device.startswith("cuda") and torch.cuda.is_available()):
        raise Unavailable(f"PyTorch {torch.__version__} cannot use {device}")
    return [torch.from_numpy(x).to(device) for x in arrays]


def torch_entry(call: Callable[[], Array], device: str) -> Entry:
    import torch

    return Entry(
        call,
        lambda y: (y.values() if y.is_nested else y).cpu().float().numpy(),
        lambda _: torch.get_device_module(device).synchronize(device),
    )


def torch_segments(rows: Rows, is_compiled: bool, device: str) -> Segments:
    import torch

    ids, lengths, at = to_torch([*row_ids_and_lengths(rows), rows.offsets], device)

    def total(x: Array) -> Array:
        # Inductor fuses index_add_ with its operand; eagerly, segment_reduce is faster on plain values.
        if is_compiled or x.dim() > 1:
            return x.new_zeros(len(lengths), *x.shape[1:]).index_add_(0, ids, x)
        return torch.segment_reduce(x, "sum", offsets=at, unsafe=True)

    def largest(x: Array) -> Array:
        return torch.segment_reduce(x, "max", offsets=at, unsafe=True)

    return Segments(torch, lengths.float(), lambda x: x.index_select(0, ids), total, largest)


def compiled_by_torch(function: Callable[..., Any], device: str) -> Any:
    import torch._inductor.cpu_vec_isa

    if device == "cpu" and not torch._inductor.cpu_vec_isa.pick_vec_isa():
        raise SystemExit("torch.compile cannot build vector code here, so it would be no fair peer")
    torch.compiler.reset()
    return torch.compile(function, dynamic=False)


def with_torch(work: Workload, inputs: list[Any], device: str, is_compiled: bool = False) -> Entry | None:
    import torch

    args = to_torch(flat_values(inputs), device)
    if work.dtype:
        args = [x.to(getattr(torch, work.dtype)) for x in args]
    if work.group != "ragged":
        names = {name: getattr(torch, name) for name in ("addcmul", "sqrt", "softmax")}
        function = define(work.source, {**vars(torch.nn.functional), **names})
    elif form := SEGMENTS.get(work.form):
        segments = torch_segments(inputs[0], is_compiled, device)

        def function(*args: Array) -> Array:
            return form(segments, *args)
    else:
        return None
    if is_compiled:
        function = compiled_by_torch(function, device)
    return torch_entry(lambda: function(*args), device)


def with_torch_compile(work: Workload, inputs: list[Any], device: str) -> Entry | None:
    return with_torch(work, inputs, device, is_compiled=True)


def with_torch_nested(work: Workload, inputs: list[Any], device: str) -> Entry | None:
    import torch

    if work.form not in NESTED:
        return None
    at, values, *others = to_torch([inputs[0].offsets, *flat_values(inputs)], device)
    longest = int(at.diff().max())
    if longest * len(at) > 20 * at[-1]:  # it pads each row to the longest: 26 GB for the 64 MB of sum_skewed
        return None
    form, nested = NESTED[work.form], torch.nested.nested_tensor_from_jagged(values, at, max_seqlen=longest)
    return torch_entry(lambda: form(torch, nested, *others), device)


def jax_segments(ids: Array, lengths: Array) -> Segments:
    import jax

    def reduce(how: Callable[..., Array]) -> Callable[[Array], Array]:
        return lambda x: how(x, ids, num_segments=len(lengths), indices_are_sorted=True)

    return Segments(jax.numpy, lengths, lambda x: x[ids], reduce(jax.ops.segment_sum), reduce(jax.ops.segment_max))


def with_jax(work: Workload, inputs: list[Any], device: str) -> Entry | None:
    import jax
    import jax.numpy as jnp

    kind, _, index = device.partition(":")
    try:
        place = jax.devices(kind)[int(index or 0)]
    except RuntimeError as error:
        raise Unavailable(f"JAX {jax.__version__} cannot use {device}") from error

    def over_segments(ids: Array, lengths: Array, *args: Array) -> Array:
        return SEGMENTS[work.form](jax_segments(ids, lengths), *args)

    args = [jnp.asarray(x, work.dtype, device=place) for x in flat_values(inputs)]
    if work.group != "ragged":
        names = {
            "addcmul": lambda a, b, c, value: a + value * b * c,
            "gelu": lambda x: jax.nn.gelu(x, approximate=False),
            "silu": jax.nn.silu,
            "softmax": jax.nn.softmax,
            "sqrt": jnp.sqrt,
        }
        function = jax.jit(define(work.source, names))
    elif work.form in SEGMENTS:
        function, args = jax.jit(over_segments), [*jax.device_put(row_ids_and_lengths(inputs[0]), place), *args]
    else:
        return None
    entry = Entry(lambda: function(*args), lambda y: np.asarray(y, np.float32), jax.block_until_ready)
    # A GPU runs calls in order, so the last stands for all. The CPU's threads need not.
    return entry._replace(call=lambda: jax.block_until_ready(function(*args))) if device == "cpu" else entry


def with_awkward(work: Workload, inputs: list[Any], device: str) -> Entry | None:
    import awkward as ak

    if work.form not in AWKWARD:
        return None
    layouts = [
        ak.contents.ListOffsetArray(ak.index.Index64(x.offsets), ak.contents.NumpyArray(x.values)) for x in inputs
    ]
    form, args = AWKWARD[work.form], [ak.Array(layout) for layout in layouts]
    return Entry(lambda: form(ak, *args), lambda y: ak.to_numpy(ak.ravel(y)))


def with_numba(work: Workload, inputs: list[Any], device: str) -> Entry | None:
    from numba_loops import LOOPS

    loop = LOOPS.get(work.form)
    return Entry(lambda: loop(*inputs), values_of) if loop else None


# For the basic groups. Each gives None for a workload that it cannot do.
BASIC_ENTRIES: dict[str, Callable[[Workload, list[Any], str], Entry | None]] = {
    "serrate": with_serrate,
    "torch": with_torch,
    "torch.compile": with_torch_compile,
    "torch.nested": with_torch_nested,
    "jax": with_jax,
    "awkward": with_awkward,
    "numba": with_numba,
}
CONTENDERS = [*BASIC_ENTRIES, "numpy", "polars", "boost-histogram"]
CPU_ONLY = {"awkward", "numba", "numpy", "polars", "boost-histogram"}


def may_enter(contender: str, work: Workload, device: str) -> bool:
    if contender == "serrate" or not work.peers:
        return contender in BASIC_ENTRIES
    return contender in work.peers and device == "cpu"


def enter(contender: str, work: Workload, inputs: list[Any], device: str) -> Entry | None:
    if contender in work.peers:
        return Entry(work.peers[contender](*inputs), values_of)
    return BASIC_ENTRIES[contender](work, inputs, device)
