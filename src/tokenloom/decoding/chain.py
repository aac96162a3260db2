"""The general path: the steps as the kernel runs them, one token at a time, for streams and for any decoder.

A step that needs a pattern or a function stays in Python, as a filter that the kernel calls.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, assert_never

from tokenloom import _kernel
from tokenloom._kernel import DecodeStepKind as Kind
from tokenloom.decoding import steps
from tokenloom.decoding.filters import Filter, PatternFilter, WholeTokenFilter
from tokenloom.decoding.regex_replace import RegexReplace
from tokenloom.spec import decoders
from tokenloom.spec.record import MARKER

_LARGEST_COUNT = 2**63


class _Row(NamedTuple):
    """A `DecodeStep` of kernel/engine/decode_stream.hpp."""

    kind: Kind
    old: str = ""
    replacement: str = ""
    in_first: str = ""
    flag: bool = False
    start: int = 0
    stop: int = 0
    filter: Filter | None = None


def compile_chain(
    chain: Sequence[steps.Step], vocabulary: _kernel.Vocabulary, added: Mapping[int, tuple[str, bool] | None]
) -> _kernel.DecodeChain:
    """`added` wins over the vocabulary, and its None leaves an id out."""
    return _kernel.DecodeChain(vocabulary, list(map(_row, chain)), dict(added))


def calls_python(chain: Sequence[steps.Step]) -> bool:
    return any(_row(step).filter for step in chain)


def _row(step: steps.Step) -> _Row:
    match step:
        case steps.Substitute(old, new, new_in_first):
            return _Row(Kind.SUBSTITUTE, old, new, new_in_first)
        case steps.Separate(glue):
            return _Row(Kind.SEPARATE, glue or "", flag=glue is not None)
        case steps.EndWords(suffix):
            return _Row(Kind.END_WORDS, suffix)
        case steps.DropRepeats():
            return _Row(Kind.DROP_REPEATS)
        case steps.DropEmpty():
            return _Row(Kind.DROP_EMPTY)
        case steps.DropMarker(repeats):
            return _Row(Kind.DROP_MARKER, MARKER, flag=repeats)
        case steps.Rewrite(apply):
            return _Row(Kind.FILTER, filter=WholeTokenFilter(apply))
        case RegexReplace():
            is_bounded = step.context_length is not None
            return _Row(
                Kind.FILTER, filter=PatternFilter(step) if is_bounded else WholeTokenFilter(step.apply)
            )
        case decoders.Strip(content, start, stop):
            return _Row(Kind.STRIP, content, start=min(start, _LARGEST_COUNT), stop=min(stop, _LARGEST_COUNT))
        case decoders.ByteFallback():
            return _Row(Kind.BYTE_FALLBACK, flag=isinstance(step, steps.StrictByteFallback))
        case decoders.ByteLevel():
            return _Row(Kind.BYTE_LEVEL)
        case decoders.Fuse():
            return _Row(Kind.FUSE)
        case _:
            assert_never(step)
