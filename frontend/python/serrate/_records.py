"""Records: tables, structs and lists of structs, whose fields are converted when they are first read."""

from __future__ import annotations

from _thread import _local
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

if TYPE_CHECKING:
    from ._tensor import Tensor

Path = tuple[str, ...]
Fields = tuple[tuple[str, "Fields"], ...] | None  # each name with its own fields; None for what is no record


class Record:
    """A table, or structs at any depth of lists. `r["name"]` or `r.name` is a field: a tensor, or another record."""

    __slots__ = ("_fields", "_known", "_read")

    def __init__(self, fields: Fields, read: Callable[[Path], Any]) -> None:
        self._fields, self._read = fields or (), read
        self._known: dict[str, Any] = {}

    @property
    def fields(self) -> list[str]:
        """Their names."""
        return [name for name, _ in self._fields]

    def __contains__(self, name: object) -> bool:
        return name in self.fields

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError("a record is indexed by a field's name: take the field first, as in `r.pt[mask]`")
        if name not in self._known:
            if self.fields.count(name) != 1:
                count = "several fields" if name in self else "no field"
                raise KeyError(f"the record has {count} '{name}'; its fields are {', '.join(self.fields)}")
            read = self._read
            fields = dict(self._fields)[name]
            self._known[name] = read((name,)) if fields is None else Record(fields, lambda path: read((name, *path)))
        return self._known[name]

    def __getattr__(self, name: str) -> Any:
        if name in Record.__slots__ or name not in self:
            raise AttributeError(f"the record has no field '{name}'", name=name, obj=self)
        return self[name]

    def __dir__(self) -> list[str]:
        return ["fields", *self.fields]

    def __iter__(self) -> NoReturn:
        raise TypeError("a record is not iterable: go through its `fields`")

    def __repr__(self) -> str:
        return f"<serrate.Record of {', '.join(self.fields)}>"


def read_or_defer(fields: Fields, read: Callable[[Path], Tensor]) -> Tensor | Record:
    def read_field(path: Path) -> Tensor:
        try:
            return read(path)
        except (TypeError, ValueError) as error:
            error.args = (f"field '{'.'.join(path)}': {error}",)
            raise

    return read(()) if fields is None else Record(fields, read_field)


def field_at(record: Any, path: Path) -> Any:
    for name in path:
        record = record[name]
    return record


def refuse_record(value: Any) -> Any:
    if isinstance(value, Record):
        raise TypeError(f"expected a tensor, not {value}: take each column, or each numeric field, by its name")
    return value


class RecordType(NamedTuple):
    """All that a trace knows of a record argument, but for the fields that it reads."""

    fields: Fields


class _Call(_local):
    records: dict[int, Record] = {}  # noqa: RUF012, since it is only ever replaced


current_call = _Call()
"""The record arguments of this thread's call, by their place among its leaves. The library never sees them: the fields
that a trace reads are lent to it like captured tensors."""
