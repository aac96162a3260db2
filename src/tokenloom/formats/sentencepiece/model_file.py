"""A .model file, which is SentencePiece's `ModelProto` in the wire format of protocol buffers."""

import struct
from collections.abc import Iterator
from functools import partial
from typing import Literal, TypeVar

from tokenloom.errors import LoadError
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.sentencepiece.build import build
from tokenloom.formats.sentencepiece.model import Kind, Model, Piece
from tokenloom.formats.wrong_file import damaged
from tokenloom.spec import pre_tokenizers

T = TypeVar("T", int, bytes)
_Fields = dict[int, int | bytes]

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}

# Field numbers, from sentencepiece_model.proto.
_PIECES, _TRAINER, _NORMALIZER, _DENORMALIZER = 1, 2, 3, 5
_TEXT, _SCORE, _KIND = 1, 2, 3
_ALGORITHM, _AS_SUFFIX, _BYTE_FALLBACK, _UNKNOWN_TEXT = 3, 24, 35, 44
_RULE, _CHARSMAP, _DUMMY_PREFIX, _REMOVE_EXTRA, _ESCAPE = 1, 2, 3, 4, 5
_ROLE_PIECES = {"bos_token": (46, b"<s>"), "eos_token": (47, b"</s>"), "pad_token": (48, b"<pad>")}
_ALGORITHMS: dict[int, Literal["unigram", "bpe", "char"]] = {1: "unigram", 2: "bpe", 4: "char"}
_FLOAT = struct.Struct("<f")
_damaged = partial(damaged, "SentencePiece model")


def read(request: ReadRequest) -> ReadResult:
    return build(*parse(request.data), request)


def parse(data: bytes) -> tuple[Model, dict[str, str]]:
    """The model, and its tokens by role."""
    try:
        return _parse(data)
    except (IndexError, struct.error):
        raise _damaged("a field runs past its end") from None
    except UnicodeError:
        raise _damaged("a piece is not UTF-8") from None


def _parse(data: bytes) -> tuple[Model, dict[str, str]]:
    pieces = []
    settings: dict[int, _Fields] = {}
    for number, value in _fields(data):
        if number == _PIECES:
            pieces.append(_piece(_typed(value, bytes)))
        elif number in (_TRAINER, _NORMALIZER, _DENORMALIZER):
            settings.setdefault(number, {}).update(_fields(_typed(value, bytes)))
    # The settings come last, so a file that was cut between two fields is still well-formed without them.
    if not {_TRAINER, _NORMALIZER} <= settings.keys():
        raise _damaged("its settings are missing")
    trainer, normalizer = settings[_TRAINER], settings[_NORMALIZER]
    algorithm = _ALGORITHMS.get(_get(trainer, _ALGORITHM, 1))
    if algorithm is None:
        raise LoadError("this SentencePiece model is not of type unigram, bpe or char, and cannot be run.")
    if _get(trainer, _BYTE_FALLBACK, 0):
        # sentencepiece then spells this character by its byte.
        pieces = [
            Piece(piece.text, piece.score, Kind.UNUSED) if piece.text == "\0" else piece for piece in pieces
        ]
    model = Model(
        pieces,
        algorithm,
        _get(normalizer, _CHARSMAP, b""),
        bool(_get(normalizer, _DUMMY_PREFIX, 1)),
        bool(_get(normalizer, _REMOVE_EXTRA, 1)),
        bool(_get(normalizer, _ESCAPE, 1)),
        bool(_get(trainer, _AS_SUFFIX, 0)),
        _get(normalizer, _RULE, b"").startswith(b"nmt_") and bool(normalizer.get(_CHARSMAP)),
        _get(trainer, _UNKNOWN_TEXT, " \u2047 ".encode()).decode(),
        _denormalizer(settings.get(_DENORMALIZER, {})),
    )
    unknown, controls = model.of_kind(Kind.UNKNOWN), model.of_kind(Kind.CONTROL)
    if len(unknown) != 1:
        raise _damaged(f"it has {len(unknown)} unknown pieces, not one")
    named = {role: _get(trainer, *field).decode() for role, field in _ROLE_PIECES.items()}
    roles = {role: token for role, token in named.items() if token in controls}
    return model, roles | {"unk_token": next(iter(unknown))}


def _denormalizer(fields: _Fields) -> pre_tokenizers.SentencePiece | None:
    if not (charsmap := _get(fields, _CHARSMAP, b"")):
        return None
    prefix, trims, escapes = (bool(_get(fields, key, 1)) for key in (_DUMMY_PREFIX, _REMOVE_EXTRA, _ESCAPE))
    return pre_tokenizers.SentencePiece(charsmap, adds_prefix=prefix, trims=trims, escapes=escapes)


def _piece(data: bytes) -> Piece:
    # Nearly every piece is a short text and a score.
    if len(data) == data[1] + 7 and data[1] < 0x80 and data[0] == 0x0A and data[-5] == 0x15:
        return Piece(data[2:-5].decode(), _FLOAT.unpack(data[-4:])[0], Kind.NORMAL)
    fields = dict(_fields(data))
    score = _FLOAT.unpack(_get(fields, _SCORE, bytes(4)))[0]
    return Piece(_get(fields, _TEXT, b"").decode(), score, _get(fields, _KIND, int(Kind.NORMAL)))


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(data):
        key, at = _varint(data, at)
        wire_type = key & 7
        if wire_type == _VARINT:
            value, at = _varint(data, at)
            yield key >> 3, value
            continue
        if wire_type != _SIZED and wire_type not in _FIXED_SIZES:
            raise _damaged("it is not a protocol buffer")
        size, start = _varint(data, at) if wire_type == _SIZED else (_FIXED_SIZES[wire_type], at)
        if (at := start + size) > len(data):
            raise IndexError
        yield key >> 3, data[start:at]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 0x80:
        return data[at], at + 1
    value = 0
    for length in range(10):
        value |= (data[at + length] & 0x7F) << 7 * length
        if data[at + length] < 0x80:
            return value, at + length + 1
    raise _damaged("a number is too long")


def _get(fields: _Fields, number: int, default: T) -> T:
    return _typed(fields.get(number, default), type(default))


def _typed(value: int | bytes, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise _damaged("a field has the wrong type")
    return value
