"""The truncation and the padding that a tokenizer.json stores."""

from typing import Literal

from tokenloom.formats import legacy
from tokenloom.formats.fields import Id, Object, convert, field, size, variant
from tokenloom.spec.lengths import Direction, StoredPadding, Strategy, Truncation

_STRATEGIES: dict[str, Strategy] = {
    "LongestFirst": "longest_first",
    "OnlyFirst": "only_first",
    "OnlySecond": "only_second",
}


def read_truncation(value: object) -> Truncation | None:
    if value is None:
        return None
    path = "$.truncation"
    node = legacy.modern_truncation(convert(value, dict, path))
    strategy = field(node, "strategy", Literal["LongestFirst", "OnlyFirst", "OnlySecond"], path)
    return Truncation(
        size(node, "max_length", path),
        size(node, "stride", path),
        _STRATEGIES[strategy],
        _direction(node, path),
    )


def read_padding(value: object) -> StoredPadding | None:
    if value is None:
        return None
    path = "$.padding"
    node: Object = convert(value, dict, path)
    length = None
    if (strategy := field(node, "strategy", str | dict, path)) != "BatchLongest":
        variant(strategy, ("Fixed",), f"{path}.strategy")
        length = size(strategy, "Fixed", f"{path}.strategy")
    return StoredPadding(
        length=length,
        multiple_of=None
        if node.get("pad_to_multiple_of") is None
        else size(node, "pad_to_multiple_of", path),
        direction=_direction(node, path),
        id=field(node, "pad_id", Id, path),
        type_id=field(node, "pad_type_id", Id, path),
        token=field(node, "pad_token", str, path),
    )


def write_truncation(truncation: Truncation | None) -> Object | None:
    if truncation is None:
        return None
    return {
        "direction": truncation.direction.title(),
        "max_length": truncation.max_length,
        "strategy": truncation.strategy.title().replace("_", ""),
        "stride": truncation.stride,
    }


def write_padding(padding: StoredPadding | None) -> Object | None:
    if padding is None:
        return None
    return {
        "strategy": "BatchLongest" if padding.length is None else {"Fixed": padding.length},
        "direction": padding.direction.title(),
        "pad_to_multiple_of": padding.multiple_of,
        "pad_id": padding.id,
        "pad_type_id": padding.type_id,
        "pad_token": padding.token,
    }


def _direction(node: Object, path: str) -> Direction:
    return "left" if field(node, "direction", Literal["Left", "Right"], path) == "Left" else "right"
