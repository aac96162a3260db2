"""tokenizer.json to a Spec, and back."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from tokenloom.errors import TokenloomWarning
from tokenloom.formats import legacy, wrong_file
from tokenloom.formats.components import (
    classes_by_type,
    read_chain,
    read_component,
    read_padding,
    read_truncation,
    record_type,
    write_chain,
    write_component,
    write_padding,
    write_truncation,
)
from tokenloom.formats.fields import FieldError, Id, Object, convert, field, reading
from tokenloom.formats.load_warnings import load_warning, warn
from tokenloom.formats.registry import ReadRequest, ReadResult, SavePlan
from tokenloom.spec import AddedToken, Spec, models
from tokenloom.spec.models import Model
from tokenloom.wording import quoted

_MODELS = classes_by_type(Model)
_TITLE = rb"([^{]{0,1000}\n)[ \t]*(?=\{)"


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    """Finds the vocabulary and the merges in the one pass that also parses the small parts."""

    model: dict[str, Raw]
    version: Any = "1.0"
    truncation: Any = None
    padding: Any = None
    added_tokens: Any = []
    normalizer: Any = None
    pre_tokenizer: Any = None
    post_processor: Any = None
    decoder: Any = None


def read(request: ReadRequest) -> ReadResult:
    spec, warnings = parse_with_warnings(request.data, request.file.origin)
    return ReadResult(spec, warnings=tuple(warnings))


def write(spec: Spec, path: Path) -> SavePlan:
    return SavePlan({path: dump(spec)})


def parse(data: bytes, origin: str) -> Spec:
    """Read the content of a file, which messages call `origin`, and warn of what was wrong with it."""
    spec, warnings = parse_with_warnings(data, origin)
    warn(warnings, origin)
    return spec


def parse_with_warnings(data: bytes, origin: str) -> tuple[Spec, list[TokenloomWarning]]:
    warnings: list[TokenloomWarning] = []
    title = b""
    with reading(origin):
        try:
            if (encoding := json.detect_encoding(data)) != "utf-8":
                data = data.decode(encoding).encode()
            if not data.startswith(b"{"):
                wrong_file.check_start(data)
                title = _find_title(data, warnings)
                data = data[len(title) :]
            return _read_document(_decode(data, warnings), warnings), warnings
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise wrong_file.syntax_error(data, error, lines_above=title.count(b"\n")) from None


def dump(spec: Spec, *, whole: bool = False) -> bytes:
    """The same bytes for the same Spec. Numbers in the vocabulary keep their digits.

    Other programs can read them unless the Spec has `portable.differences`, or is wanted `whole`.
    """
    from tokenloom.formats import portable

    if not whole and not portable.differences(spec):
        spec = portable.nearest(spec)
    document = {
        "version": "1.0",
        "truncation": write_truncation(spec.truncation),
        "padding": write_padding(spec.padding),
        "added_tokens": spec.added_tokens,
        "normalizer": write_chain("normalizer", spec.normalizers or None),
        "pre_tokenizer": write_chain("pre_tokenizer", spec.pre_tokenizers or None),
        "post_processor": write_chain("post_processor", spec.post_processors),
        "decoder": write_chain("decoder", spec.decoders),
        "model": write_component(spec.model),
    }
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def _find_title(data: bytes, warnings: list[TokenloomWarning]) -> bytes:
    """The lines above the JSON, which come with a file that was copied from a page."""
    found = re.match(_TITLE, data)
    if not found or not found[1].strip(b"[ \t\r\n"):
        return b""
    shown = quoted(found[1].strip().decode(errors="replace"))
    cause = f"the text above the JSON, {shown}, is ignored."
    warnings.append(
        load_warning("title-line", "$", cause, "Delete it, or other programs will refuse the file.")
    )
    return found[1]


def _decode(data: bytes, warnings: list[TokenloomWarning]) -> _Document:
    try:
        return msgspec.json.decode(data, type=_Document)
    except msgspec.ValidationError:
        # Only a file that is out of the ordinary pays for more passes.
        parts = msgspec.json.decode(data, type=dict[str, Raw])
    if "model" not in parts:
        raise wrong_file.error_by_keys(parts)
    if _opening(parts["model"]) != "{":
        raise FieldError("$.model", "expected `object`")
    known = {name: parts.pop(name) for name in _Document.__struct_fields__ if name in parts}
    warnings += _about_extra_keys(parts)
    return msgspec.json.decode(msgspec.json.encode(known), type=_Document)


def _about_extra_keys(extra: dict[str, Raw]) -> list[TokenloomWarning]:
    warnings = []
    if extra:
        cause = f"the top-level keys {quoted(list(extra))} are not part of tokenizer.json and are ignored."
        warnings.append(load_warning("extra-key", "$", cause))
    if bytes(extra.get("custom_pre_tokenizer", b"null")) not in (b"null", b"false"):
        cause = (
            "the file was made for a custom pre-tokenizer, a splitter written in Python that it does not "
            "hold and that tokenloom cannot run."
        )
        hint = "For the model's ids, split the text yourself and pass the words."
        warnings.append(load_warning("custom-code", "$.custom_pre_tokenizer", cause, hint))
    return warnings


def _read_document(document: _Document, warnings: list[TokenloomWarning]) -> Spec:
    if document.version != "1.0":
        raise FieldError("$.version", f"expected '1.0', got {quoted(document.version)}")
    return Spec(
        model=_read_model(document.model, warnings),
        added_tokens=_read_added_tokens(document.added_tokens, warnings),
        normalizers=read_chain("normalizer", document.normalizer, warnings) or (),
        pre_tokenizers=read_chain("pre_tokenizer", document.pre_tokenizer, warnings) or (),
        post_processors=read_chain("post_processor", document.post_processor, warnings),
        decoders=read_chain("decoder", document.decoder, warnings),
        truncation=read_truncation(document.truncation),
        padding=read_padding(document.padding),
    )


def _read_added_tokens(value: object, warnings: list[TokenloomWarning]) -> tuple[AddedToken, ...]:
    path = "$.added_tokens"
    nodes = legacy.modern_added_tokens(convert(value, list[dict[Any, Any]], path), warnings)
    tokens: tuple[AddedToken, ...] = convert(nodes, tuple[AddedToken, ...], path)
    for index, token in enumerate(tokens):
        if token.id >> 32:
            convert(token.id, Id, f"{path}[{index}].id")
    return tokens


def _read_model(parts: dict[str, Raw], warnings: list[TokenloomWarning]) -> Model:
    path = "$.model"
    tables: dict[str, Raw] = {name: parts.pop(name) for name in ("vocab", "merges") if name in parts}
    inner = parts.pop("inner", None)
    openings = {name: _opening(table) for name, table in tables.items()}
    node: Object = {name: msgspec.json.decode(value) for name, value in parts.items()}
    node = legacy.modern_model(node, openings.get("vocab") == "[", openings.get("merges") == "[", warnings)
    cls = record_type("model", node, _MODELS, path)

    wanted = {"vocab": "[" if cls is models.Unigram else "{"} | ({"merges": "["} if cls is models.BPE else {})
    for name, opening in wanted.items():
        if field(openings, name, str, path) != opening:
            expected = "array" if opening == "[" else "object"
            raise FieldError(f"{path}.{name}", f"expected `{expected}`, got {_start_of(tables[name])}")

    ready: dict[str, object] = {name: tables[name] for name in wanted}
    if cls is models.Renumbered:
        ready["inner"] = _read_inner(inner, warnings)
    model: Model = read_component(cls, node, path, **ready)
    match model:
        case models.BPE(dropout=float(dropout)) if not 0 <= dropout <= 1:
            raise FieldError(f"{path}.dropout", f"expected a number from 0 to 1, got {dropout}")
        case models.Unigram(unk_id=int(unk_id)):
            convert(unk_id, Id, f"{path}.unk_id")
    return model


def _read_inner(value: Raw | None, warnings: list[TokenloomWarning]) -> Model:
    parts = msgspec.json.decode(value or b"{}", type=dict[str, Raw])
    model = None if "inner" in parts or not parts else _read_model(parts, warnings)
    unknown = getattr(model, "unk_id", getattr(model, "unk_token", None))
    # The kernel cannot report a dropped character from inside another model.
    if not isinstance(model, models.BPE | models.Unigram) or unknown is None:
        raise FieldError("$.model.inner", "expected a BPE or Unigram model with an unknown token")
    return model


def _opening(value: Raw) -> str:
    return chr(memoryview(value)[0])


def _start_of(value: Raw) -> str:
    return quoted(bytes(memoryview(value)[:20]).decode(errors="replace"))
