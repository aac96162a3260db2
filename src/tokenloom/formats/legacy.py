"""Old, loose and incomplete spellings of tokenizer.json, rewritten to today's.

What tokenizers 0.23.3 accepts is rewritten in silence, the way it reads it. What it refuses, but has only one
reading, is completed with a warning. The readers after this see only the modern form.
"""

from typing import Any

from tokenloom.errors import TokenloomWarning
from tokenloom.formats.fields import FieldError, Object
from tokenloom.formats.load_warnings import load_warning
from tokenloom.wording import quoted

_FLAG_OR_NULL = (bool, type(None))

# A component without a known `type` is the first of these whose fields it has.
_SHAPES: dict[str, dict[str, dict[str, Any]]] = {
    "normalizer": {
        "BertNormalizer": {
            "clean_text": bool,
            "handle_chinese_chars": bool,
            "strip_accents": _FLAG_OR_NULL,
            "lowercase": bool,
        },
        "Strip": {"strip_left": bool, "strip_right": bool},
        "Sequence": {"normalizers": list},
        "Precompiled": {"precompiled_charsmap": str},
        "Replace": {"pattern": dict, "content": str},
        "Prepend": {"prepend": str},
    },
    "pre_tokenizer": {},
    "post_processor": {
        "RobertaProcessing": {"sep": list, "cls": list, "trim_offsets": bool, "add_prefix_space": bool},
        "BertProcessing": {"sep": list, "cls": list},
        "TemplateProcessing": {"single": list, "pair": list, "special_tokens": dict},
    },
    "decoder": {
        "BPEDecoder": {"suffix": str},
        "WordPiece": {"prefix": str, "cleanup": bool},
        "CTC": {"pad_token": str, "word_delimiter_token": str, "cleanup": bool},
        "Replace": {"pattern": dict, "content": str},
        "Strip": {"content": str, "start": int, "stop": int},
    },
}

_PLAIN_PAIR = [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}]

# Fields that 0.23.3 demands in a file, with the value that its constructors give them.
_DEFAULTS: dict[tuple[str, str], Object] = {
    ("normalizer", "BertNormalizer"): {"clean_text": True, "handle_chinese_chars": True},
    ("pre_tokenizer", "ByteLevel"): {"trim_offsets": True},
    ("post_processor", "TemplateProcessing"): {"pair": _PLAIN_PAIR},
    ("decoder", "ByteLevel"): {"add_prefix_space": True, "trim_offsets": True},
    ("model", "WordLevel"): {"unk_token": "<unk>"},
    ("model", "WordPiece"): {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
}

_ADDED_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
_BPE_FLAGS = ("fuse_unk", "byte_fallback", "ignore_merges")


def modern_component(
    section: str, node: Object, known: bool, path: str, warnings: list[TokenloomWarning]
) -> Object:
    """`known` says whether the node's `type` is one of its section."""
    kind = node.get("type")
    if section == "normalizer" and kind == "Bert":
        kind = "BertNormalizer"
    elif section == "post_processor" or not known or kind == "BertNormalizer":
        # The fields decide even against a known `type`: a RobertaProcessing without its flags runs as Bert's.
        shapes = _SHAPES[section].items()
        kind = next((name for name, shape in shapes if _has_shape(node, shape)), kind)
    node = {**node, "type": kind}
    if kind == "Metaspace":
        return _modern_metaspace(node, path, warnings)
    if kind == "Precompiled" and isinstance(charsmap := node.get("precompiled_charsmap"), str):
        node["precompiled_charsmap"] = charsmap + "=" * (-len(charsmap) % 4)
    return _completed(section, node, path, warnings)


def modern_model(
    node: Object, vocab_is_list: bool, has_merges: bool, warnings: list[TokenloomWarning]
) -> Object:
    """`node` holds the model's fields other than its vocabulary and merges."""
    if "type" not in node:
        node = {**node, "type": _model_type(node, vocab_is_list, has_merges)}
    if node["type"] == "BPE":
        node = {name: value for name, value in node.items() if value is not None or name not in _BPE_FLAGS}
    return _completed("model", node, "$.model", warnings)


def modern_added_tokens(nodes: list[Object], warnings: list[TokenloomWarning]) -> list[Object]:
    flags = set(_ADDED_TOKEN_FLAGS)
    incomplete = [index for index, node in enumerate(nodes) if not flags <= node.keys()]
    if not incomplete:
        return nodes
    path = f"$.added_tokens[{incomplete[0]}]"
    missing = ", ".join(flag for flag in _ADDED_TOKEN_FLAGS if flag not in nodes[incomplete[0]])
    cause = f"{len(incomplete)} of the added tokens lack flags (`{path}` has no {missing})."
    hint = "A missing flag is read as false, except that a token which is not special is normalized."
    warnings.append(load_warning("missing-field", path, cause, hint))
    off = dict.fromkeys(flags, False)
    return [{**off, "normalized": node.get("special") is not True, **node} for node in nodes]


def _has_shape(node: Object, shape: dict[str, Any]) -> bool:
    return all(isinstance(node.get(name), kind) for name, kind in shape.items())


def _model_type(node: Object, vocab_is_list: bool, has_merges: bool) -> str:
    if vocab_is_list:
        return "Unigram"
    if has_merges:
        return "BPE"
    if _has_shape(node, {"continuing_subword_prefix": str, "max_input_chars_per_word": int}):
        return "WordPiece"
    return "WordLevel"


def _modern_metaspace(node: Object, path: str, warnings: list[TokenloomWarning]) -> Object:
    if node.get("split") is None:
        node["split"] = True
    match node.get("add_prefix_space"), node.get("prepend_scheme"):
        case (None | True, _) | (False, "never"):
            return node
        case False, None:
            cause = (
                f"`{path}` has `add_prefix_space: false` and no `prepend_scheme`, which is read as 'never'."
            )
            warnings.append(load_warning("missing-field", path, cause))
            return {**node, "prepend_scheme": "never"}
        case False, scheme:
            raise FieldError(path, f"`add_prefix_space: false` contradicts the scheme {quoted(scheme)}")
        case other, _:
            raise FieldError(f"{path}.add_prefix_space", f"expected `bool`, got {quoted(other)}")


def _completed(section: str, node: Object, path: str, warnings: list[TokenloomWarning]) -> Object:
    defaults = _DEFAULTS.get((section, str(node["type"])), {})
    for name, value in defaults.items():
        if name not in node:
            shown = "the two texts back to back" if value is _PLAIN_PAIR else quoted(value)
            cause = f"`{path}` has no `{name}`, which is read as {shown}."
            warnings.append(load_warning("missing-field", f"{path}.{name}", cause))
    return {**defaults, **node}
