"""The file's decoders, restated as a few simple steps from a list of tokens to a list of tokens.

`chain` runs the steps as a stream, `table` turns them into bytes per id, and `token_bytes` asks what they
do to one token.
"""

from collections.abc import Callable, Iterator
from typing import assert_never

from tokenloom import _kernel
from tokenloom.compiler import normalizers
from tokenloom.decoding.regex_replace import RegexReplace
from tokenloom.spec import decoders
from tokenloom.spec.record import MARKER, Pattern, Record


class Substitute(Record, frozen=True):
    """`str.replace` in each token, with a replacement of its own for the first token."""

    old: str
    new: str
    new_in_first: str


class Separate(Record, frozen=True):
    """A space goes before each token but the first. A token that starts with `glue` loses that instead."""

    glue: str | None


class EndWords(Record, frozen=True):
    """The suffix becomes a space, except in the last token, where it is deleted."""

    suffix: str


class DropRepeats(Record, frozen=True):
    pass


class DropEmpty(Record, frozen=True):
    pass


class DropMarker(Record, frozen=True):
    """The first token loses its opening marker. With `repeats`, so does each until text comes."""

    repeats: bool


class StrictByteFallback(decoders.ByteFallback, frozen=True):
    """Each byte that is not UTF-8 becomes a replacement character of its own."""


class Rewrite(Record, frozen=True):
    """A function of the whole text."""

    apply: Callable[[str], str]


Step = (
    Substitute
    | DropMarker
    | Rewrite
    | Separate
    | EndWords
    | DropRepeats
    | DropEmpty
    | RegexReplace
    | decoders.Strip
    | decoders.ByteFallback
    | decoders.ByteLevel
    | decoders.Fuse
)
JOINING = (decoders.ByteLevel, decoders.Fuse)
"""The steps that leave exactly one token."""

_CLEANUP = (
    *((f" {mark}", mark) for mark in ".?!,"),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
)
_REGEX_SYNTAX = frozenset("\\^$.|?*+()[]{}")


def lower(chain: tuple[decoders.Decoder, ...] | None) -> tuple[Step, ...]:
    if chain is None:
        return (Separate(None),)
    steps: list[Step] = []
    joined = False
    for decoder in chain:
        for step in _steps_of(decoder):
            steps.extend(_on_only_token(step) if joined else (step,))
        joined = joined or isinstance(decoder, (*JOINING, decoders.SentencePiece))
    return tuple(steps)


def _steps_of(decoder: decoders.Decoder) -> Iterator[Step]:
    match decoder:
        case decoders.BPE(suffix):
            yield EndWords(suffix)
        case decoders.CTC(pad_token, delimiter, cleanup):
            yield DropRepeats()
            yield _everywhere(pad_token, "")
            if cleanup:
                yield from (_everywhere(old, new) for old, new in (*_CLEANUP, (delimiter, " ")))
            yield DropEmpty()
        case decoders.Metaspace(marker, scheme):
            yield Substitute(marker, " ", " " if scheme == "never" else "")
        case decoders.Replace(pattern, content):
            yield (
                _everywhere(pattern.text, content) if _is_literal(pattern) else RegexReplace(pattern, content)
            )
        case decoders.SentencePiece(byte_fallback, strips, _, denormalizer):
            yield from [DropMarker(strips == "all")] * (strips != "none")
            yield _everywhere(MARKER, " ")
            yield from [StrictByteFallback()] * byte_fallback
            yield decoders.Fuse()
            if denormalizer:
                stages = [normalizers.sentencepiece(denormalizer).stage]
                yield Rewrite(lambda text: "".join(piece for piece, *_ in _kernel.pieces(stages, text)))
        case decoders.WordPiece(prefix, cleanup):
            yield Separate(prefix)
            if cleanup:
                yield from (_everywhere(old, new) for old, new in _CLEANUP)
        case decoders.Strip() | decoders.ByteFallback() | decoders.ByteLevel() | decoders.Fuse():
            yield decoder
        case _:
            assert_never(decoder)


def _on_only_token(step: Step) -> tuple[Step, ...]:
    """A lone token is both first and last, so a stream need not wait to see what follows it."""
    match step:
        case Substitute(old, _, new_in_first):
            return (_everywhere(old, new_in_first),)
        case EndWords(suffix):
            return (_everywhere(suffix, ""),)
        case Separate() | DropRepeats():
            return ()
    return (step,)


def _everywhere(old: str, new: str) -> Substitute:
    return Substitute(old, new, new)


def _is_literal(pattern: Pattern) -> bool:
    # Unlike `str.replace`, an empty pattern finds nothing in an empty token.
    return bool(pattern.text) and (not pattern.is_regex or _REGEX_SYNTAX.isdisjoint(pattern.text))


def separated(token: str, glue: str | None) -> str:
    return token[len(glue) :] if glue is not None and token.startswith(glue) else " " + token


def stripped(step: decoders.Strip, token: str) -> str:
    """The end is stripped from what the start leaves, which also defines the case where the two overlap."""
    if step.start:
        token = token[: step.start].lstrip(step.content) + token[step.start :]
    if step.stop:
        token = token[: -step.stop] + token[-step.stop :].rstrip(step.content)
    return token
