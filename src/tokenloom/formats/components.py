"""The components of tokenizer.json, its truncation and its padding: nested JSON to records, and back."""

from typing import Any, Literal, get_args

import msgspec

from tokenloom.errors import TokenloomWarning
from tokenloom.formats import legacy
from tokenloom.formats.fields import Char, FieldError, Id, Object, convert, field, size, variant
from tokenloom.limits import MAX_NESTING
from tokenloom.spec.decoders import Decoder
from tokenloom.spec.lengths import Direction, StoredPadding, Strategy, Truncation
from tokenloom.spec.normalizers import Normalizer
from tokenloom.spec.post_processors import PostProcessor, SequenceSlot, SpecialSlot, Template, TemplateToken
from tokenloom.spec.pre_tokenizers import PreTokenizer
from tokenloom.spec.record import OWN_TAG, Component, Pattern
from tokenloom.wording import quoted

_STRATEGIES: dict[str, Strategy] = {one.title().replace("_", ""): one for one in get_args(Strategy)}


def classes_by_type(union: Any) -> dict[str, type[Any]]:
    return {cls.__struct_config__.tag: cls for cls in get_args(union)}


# For each top-level key: the key under which a Sequence lists its members, and the components it may hold.
_SECTIONS = {
    "normalizer": ("normalizers", classes_by_type(Normalizer)),
    "pre_tokenizer": ("pretokenizers", classes_by_type(PreTokenizer)),
    "post_processor": ("processors", classes_by_type(PostProcessor)),
    "decoder": ("decoders", classes_by_type(Decoder)),
}

# Fields whose values the file format restricts further than the records' annotations do.
_NARROWER = {"replacement": Char, "delimiter": Char, "sep": tuple[str, Id], "cls": tuple[str, Id]}
_SIZES = {"length", "start", "stop", "max_input_chars_per_word"}


def read_chain(section: str, value: object, warnings: list[TokenloomWarning]) -> tuple[Any, ...] | None:
    """The components under a top-level key, in the order in which they run; None for `null`."""
    return None if value is None else tuple(_flatten(section, value, f"$.{section}", 0, warnings))


def write_chain(section: str, chain: tuple[Component, ...] | None) -> Object | None:
    if chain is None:
        return None
    nodes = [write_component(component) for component in chain]
    return nodes[0] if len(nodes) == 1 else {"type": "Sequence", _SECTIONS[section][0]: nodes}


def record_type(section: str, node: Object, classes: dict[str, type[Any]], path: str) -> type[Any]:
    kind = node["type"]
    if kind is None:
        raise FieldError(path, "object missing required field `type`")
    if not isinstance(kind, str) or kind not in classes:
        known = ", ".join(tag for tag in classes if not tag.startswith(OWN_TAG))
        raise FieldError(path, f"unknown {section} {quoted(kind)} (known: {known})")
    return classes[kind]


def read_component(cls: type[Any], node: Object, path: str, **ready: object) -> Any:
    """A record from the fields of `node`, apart from those that the caller has `ready`."""
    values = dict(ready)
    annotations = cls.__annotations__
    required_count = len(annotations) - len(cls.__struct_defaults__)
    for index, (name, kind) in enumerate(annotations.items()):
        if name in values or (name not in node and index >= required_count):
            continue
        if kind is Pattern:
            tag, text = variant(field(node, name, Any, path), ("String", "Regex"), f"{path}.{name}")
            values[name] = Pattern(convert(text, str, f"{path}.{name}.{tag}"), is_regex=tag == "Regex")
        elif name in _SIZES:
            values[name] = size(node, name, path)
        else:
            values[name] = field(node, name, _NARROWER.get(name, kind), path)
    return cls(**values)


def write_component(component: Component) -> Object:
    """A record as tokenizer.json spells it."""
    node: Object = {"type": component.__struct_config__.tag, **msgspec.structs.asdict(component)}
    if node.get("scoring", True) is None:
        del node["scoring"]
    if pattern := node.get("pattern"):
        node["pattern"] = {"Regex" if pattern.is_regex else "String": pattern.text}
    if isinstance(component, Template):
        for name in ("single", "pair"):
            node[name] = [
                {"Sequence" if isinstance(slot, SequenceSlot) else "SpecialToken": slot}
                for slot in node[name]
            ]
        node["special_tokens"] = dict(sorted(component.special_tokens.items()))
    return node


def _flatten(
    section: str, value: object, path: str, depth: int, warnings: list[TokenloomWarning]
) -> list[Any]:
    members_key, classes = _SECTIONS[section]
    node: Object = convert(value, dict, path)
    known = node.get("type") in ("Sequence", *classes)
    node = legacy.modern_component(section, node, known, path, warnings)
    if node["type"] == "Sequence":
        if depth == MAX_NESTING:
            raise FieldError(f"$.{section}", f"sequences nested more than {MAX_NESTING} deep")
        return [
            component
            for index, member in enumerate(field(node, members_key, list, path))
            for component in _flatten(section, member, f"{path}.{members_key}[{index}]", depth + 1, warnings)
        ]
    cls = record_type(section, node, classes, path)
    if cls is Template:
        return [_read_template(node, path)]
    if node["type"] == "BertNormalizer":
        # Cased and uncased models are both common, so this one has no default.
        field(node, "lowercase", bool, path)
    if (section, node["type"]) == ("decoder", "Strip"):
        field(node, "content", Char, path)
    return [read_component(cls, node, path)]


def _read_template(node: Object, path: str) -> Template:
    single, pair = (
        tuple(_read_slot(slot, f"{path}.{name}[{i}]") for i, slot in enumerate(field(node, name, list, path)))
        for name in ("single", "pair")
    )
    table: dict[str, TemplateToken] = {}
    for name, entry in field(node, "special_tokens", dict, path).items():
        entry_path = f"{path}.special_tokens[{quoted(name)}]"
        table[name] = convert(entry, TemplateToken, entry_path)
        field(entry, "ids", list[Id], entry_path)
    return Template(single, pair, table)


def _read_slot(value: object, path: str) -> SequenceSlot | SpecialSlot:
    tag, node = variant(value, ("Sequence", "SpecialToken"), path)
    path = f"{path}.{tag}"
    slot: SequenceSlot | SpecialSlot = convert(node, SequenceSlot if tag == "Sequence" else SpecialSlot, path)
    field(node, "type_id", Id, path)
    return slot


def read_truncation(value: object) -> Truncation | None:
    if value is None:
        return None
    path = "$.truncation"
    node = {"direction": "Right", **convert(value, dict, path)}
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
