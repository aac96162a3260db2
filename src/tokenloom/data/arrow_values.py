"""Arrow's rows back to the JSON that they were made from, as far as their types tell."""

import json
from collections.abc import Callable
from typing import Any

from tokenloom.data.blocks import Unreadable

_Restore = Callable[[Any], Any]


def restorer(schema: Any) -> _Restore:
    """A function for the rows that `to_pylist` gives."""
    columns = {field.name: restore for field in schema if (restore := _of_field(field))}
    return lambda row: (
        row | {name: each(row[name]) for name, each in columns.items() if row[name] is not None}
    )


def _of_field(field: Any) -> _Restore | None:
    """None where the value is right as it is."""
    from pyarrow import types

    kind = field.type
    # A pyarrow that does not know an extension type keeps its name in the metadata.
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if getattr(kind, "extension_name", extension) == "arrow.json":
        return _from_json
    if types.is_struct(kind):
        return _of_struct(kind)
    if types.is_map(kind):
        item = _of_field(kind.item_field)
        return lambda pairs: {key: item(each) if item and each is not None else each for key, each in pairs}
    if hasattr(kind, "value_field") and (item := _of_field(kind.value_field)):
        return lambda items: [None if each is None else item(each) for each in items]
    if types.is_timestamp(kind) or types.is_date(kind):
        # Arrow's reader of JSON takes a string such as "2024-05-01" for a time.
        return lambda time: time.isoformat().removesuffix("T00:00:00")
    return None


def _of_struct(kind: Any) -> _Restore:
    """A struct has the keys of all rows' objects, with a null for each that this row's lacked."""
    fields = {field.name: _of_field(field) for field in kind}
    always_null = [field.name for field in kind if str(field.type) == "null"]

    def restore(struct: dict[str, Any]) -> dict[str, Any]:
        # A key that is null in all rows was written so, in an object that has all the other keys too.
        keeps_nulls = always_null and sum(value is None for value in struct.values()) == len(always_null)
        return {
            key: inner(value) if value is not None and (inner := fields[key]) else value
            for key, value in struct.items()
            if value is not None or keeps_nulls
        }

    return restore


def _from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Unreadable(f"a column of JSON holds {text!r:.60}, which is not JSON.") from None
