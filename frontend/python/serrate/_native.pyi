"""The C extension. It checks the types of its arguments, but trusts every address."""

from collections.abc import Callable
from typing import Any

from ._dtypes import dtype
from ._layout import Layout
from ._loans import Loan
from ._tensor import Tensor

MAX_RANK: int
VERSION: str

class Value:
    """Holds a tensor in memory, or a symbol of one trace."""

    _loans: tuple[Loan, ...]
    _was_just_followed: bool  # so that the next call need not; that call clears it

class Dtype:
    _torch_number: int

class Kernel:
    """A serrate_kernel. Calls go to the subclass's `_call` while tracing, or if an argument is not plain."""

    _flat: bool
    _returns_one: bool
    _returns_tuple: bool  # if there are `_first_count` results
    _first_count: int
    _is_indirect: bool  # its results are another library's arrays
    _returns_torch: bool
    _keeps_order: bool  # its results have PyTorch's strides
    _draw_seed: Callable[[], int]  # if it is set
    _default_dtype: int  # its number, or zero for the package's
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs at once, even while another kernel is traced. The arguments must be plain."""
    def _explain(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], stage: str | None, target: str | None, sig: str | None, /
    ) -> str: ...
    def _bench(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        seconds: float,
        sig: str | None,
        sizes: dict[str, int],
        rows: str | None,
        device: str | None,
        progress: Callable[[str, float], None],
        /,
    ) -> tuple[str, str]:
        """The report as a table, and as JSON."""

def configure(
    tensor: type,
    traced: type,
    number: type,
    dtypes: tuple[dtype, ...],
    named_tuple: Callable[..., Any],
    follow_loans: Callable[[Tensor, bool], None],
    note_write: Callable[[Tensor], None],
    trace_again: type[BaseException],
    /,
) -> None: ...
def configure_torch(
    exchange_api: object,
    tensor: type,
    parameter: type,
    get_default_dtype: Callable[[], Any],
    is_grad_enabled: Callable[[], bool],
    is_autocast_enabled: Callable[[], bool],
    note_write: Callable[[Any, Tensor], None],
    usual_modes: tuple[Any, ...],
    methods: tuple[Callable[[Any], Any], ...],
    /,
) -> None: ...
def to_torch(tensor: Tensor, /) -> Any:
    """PyTorch's tensor over a dense one on the CPU, or None if that cannot be made quickly."""

def are_dense_torch(values: list[Any], /) -> bool:
    """Whether each is just a `torch.Tensor` or a `Parameter`."""

def set_recorder(recorder: Any, /) -> Any:
    """Has `apply`, `apply_parsed` and `vmap` call its methods of those names from now on. Gives the one before."""

def dtypes() -> list[tuple[str, int]]:
    """Each dtype's name and size in bytes."""

def describe_function(name: str, /) -> tuple[str, bool, bool] | str | None: ...
def views(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> tuple[tuple[tuple[Any, Any], ...], bool]:
    """`serrate_function_view`: each result's base and layout, which may be None, and whether they form a tuple."""

def functions() -> list[tuple[str, str]]:
    """The name and parameters of each overload in the library."""

def set_threads(count: int, /) -> None: ...
def get_threads() -> int: ...
def set_seed(seed: int, /) -> None: ...
def set_default_dtype(kind: dtype, /) -> None: ...
def get_default_dtype() -> dtype: ...
def cache_info() -> tuple[int, int, int]: ...
def layout(tensor: Value, /) -> tuple[Any, ...]:
    """The fields of a Layout."""

def brief_layout(tensor: Value, /) -> tuple[Any, ...]:
    """The same with no rows, so it never waits for a device."""

def memory(address: int, size_bytes: int, /) -> memoryview:
    """A view that keeps nothing alive."""

def wrap(layout: Layout, owner: object, resizable: bool = False, offsets_on_device: bool = False, /) -> Tensor: ...
def create(layout: Layout, /) -> Tensor:
    """A packed copy; its values are unset if the address is zero."""

def add_up_lengths(lengths: Value, /) -> Tensor:
    """Their int64 offsets, from zero."""

def share(tensor: Value, /) -> Tensor: ...
def without_loans(tensor: Value, /) -> Tensor:
    """The tensor as it was last seen. Its memory may be gone."""

def exchange(first: Value, second: Value, /) -> None:
    """Swaps their memory and their loans."""

def copy_to(tensor: Value, device: str, /) -> Tensor: ...
def device_offsets(tensor: Value, dim: int, /) -> int:
    """Their address on the tensor's device."""

def device_kind(index: int, /) -> str | None: ...
def describe_device(name: str, /) -> tuple[str, int]:
    """Opens it, and gives its full name and this thread's stream."""

def set_stream_hook(hook: Callable[[], None], /) -> None:
    """`hook` is called before any work that may be on a device, so that it can call `set_stream`."""

def set_stream(device: str, stream: int, /) -> None: ...
def order_streams(device: str, stream: int, waiter: int, /) -> None: ...
def synchronize(device: str, /) -> None: ...
def trim(device: str, /) -> None: ...
def traced_device() -> str:
    """Where the arguments are of the kernel that this thread is tracing."""

def from_dlpack(capsule: object, /) -> Tensor: ...
def to_dlpack(tensor: Value, versioned: bool, is_copy: bool, /) -> object: ...
def from_arrow(schema: object, chunks: tuple[object, ...], path: tuple[str, ...], nulls: object, /) -> Tensor: ...
def read_arrow_stream(stream: object, wants_schema: bool, /) -> object | None:
    """Its schema; or else its next array, or None after the last."""

def arrow_fields(schema: object, /) -> Any:
    """A `_records.Fields`."""

def to_arrow(tensor: Value, /) -> tuple[object, object]: ...
def is_tracing() -> bool: ...
def scope() -> Any:
    """What `set_scope` was given in this thread's trace, or None."""

def set_scope(scope: object, /) -> None: ...
def depend(dependency: object, lent: list[Tensor], /) -> None:
    """serrate_builder_depend, on a `_tracing.Dependency`."""

def unchanged(bindings: tuple[Any, ...], /) -> bool:
    """Whether each `_bindings.Binding` has the very object that it had."""

def apply(name: str, args: tuple[Any, ...], kwargs: dict[str, Any] = ..., /) -> Any:
    """serrate_builder_call, in this thread's trace."""

def specialize(number: Value, /) -> bool | int | float: ...
def vmap(body: Callable[..., Any], args: tuple[Any, ...], in_dims: Any, out_dims: Any, /) -> Any: ...
def parse(text: str, kernel: str | None, /) -> object: ...
def apply_parsed(parsed: object, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> Any: ...
def describe(symbol: Value, /) -> tuple[dtype, int, int, bool, bool]:
    """The dtype, the rank, the mask of ragged dimensions, whether vmap has batched it, and whether it is written."""
