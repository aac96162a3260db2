"""Strings that know where their characters came from.

A traced string equals the plain one, so a template that looks inside a message sees what it always does.
The template's own text is traced too. A plain `str` is of unknown origin and is guarded like a message's
text, so an operation that loses the trace cannot make a special token.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Sequence, ValuesView
from typing import Any, Literal, SupportsIndex, final

from jinja2 import Undefined, UndefinedError
from jinja2.utils import Namespace
from markupsafe import Markup
from msgspec import Struct

from tokenloom import _kernel
from tokenloom.chat.jinja.alignment import common_ends, locate
from tokenloom.chat.jinja.resource_limits import (
    BUDGET,
    ITEM_CHARS,
    MOST_CHAR_BYTES,
    PART_BYTES,
    SMALL,
    Budget,
)


@final
class Source(Struct, frozen=True, gc=False):
    """A part of what the caller passed, or the template."""

    turn: int | None
    """None for tools, documents, variables and the template."""
    kind: Literal["text", "name", "keyword", "template", "unknown"]
    """A keyword is a single word, such as a role, from which a template may build a special token."""
    field: str | int = ""
    """`content`, `reasoning`, the index of a tool call, or the name of a variable."""


TEMPLATE = Source(None, "template")
UNKNOWN = Source(None, "unknown")
TRUSTED = ("template", "keyword")
"""The kinds of text with which a special token may be spelled."""


@final
class MixedOrigin(Struct, frozen=True):
    """Holds lengths and no text, so that a string which grows does not keep its earlier values alive."""

    lengths: tuple[int, ...]
    origins: tuple["Origin", ...]
    turn: int | None = None
    """The turn that the template was at when it put the parts together."""
    is_generation: bool = False


Origin = Source | MixedOrigin


class Run(Struct, gc=False):
    """Characters of one source, and the turn that the template was at when it wrote them."""

    start: int
    end: int
    source: Source
    turn: int | None
    is_generation: bool = False


class Traced(str):
    __slots__ = ("_origin",)
    _origin: Origin

    def __str__(self) -> str:
        return self

    def __iter__(self) -> Iterator[str]:
        return cut(self, ((at, at + 1) for at in range(len(self))))

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        text = str.__getitem__(self, key)
        if type(self._origin) is Source:
            return trace(text, self._origin)
        if not isinstance(key, slice):
            return next(cut(self, [(at := range(len(self))[key], at + 1)]))
        places = range(len(self))[key]
        if places.step == 1:
            return next(cut(self, [(places.start, places.start + len(places))]))
        return propagate(text, lambda value: value[key], self)


class TracedMarkup(Markup):
    """What `safe` and `escape` give. It stays markup, which escapes whatever is added to it."""

    _origin: Origin = UNKNOWN

    __iter__ = Traced.__iter__


_kernel.set_tracing(
    traced=Traced,
    source=Source,
    mixed_origin=MixedOrigin,
    run=Run,
    unknown=UNKNOWN,
    template=TEMPLATE,
    trusted_kinds=TRUSTED,
    said_kind="text",
    item_chars=ITEM_CHARS,
    small=SMALL,
    char_bytes=MOST_CHAR_BYTES,
    part_bytes=PART_BYTES,
)
joined = _kernel.joined
runs_of: Callable[[str], list[Run]] = _kernel.runs_of


class _Opaque(Exception):
    """A value may hold text that cannot be seen."""


_Mask = Callable[[str, Source], str]

_PLAIN = str.__str__
_FIRST_PLACEHOLDER = 0x20000
# Escaping, quoting and trimming treat these apart, so that a placeholder would change the length.
_SYNTAX = frozenset(" <>&'\"\\")
_WITHOUT_TEXT = (int, float, range, type(None), Undefined)
_COLLECTIONS = (list, tuple, set, ItemsView, KeysView, ValuesView)


def trace(text: str, origin: Origin) -> str:
    if origin is UNKNOWN:
        return Markup(_PLAIN(text)) if isinstance(text, Markup) else _PLAIN(text)
    traced = TracedMarkup(text) if isinstance(text, Markup) else Traced(text)
    traced._origin = origin
    return traced


def origin_of(text: str) -> Origin:
    return getattr(text, "_origin", UNKNOWN)


def sole_source(value: Any, budget: Budget) -> Source | None:
    """That of all the text in a value, where this is known without a look inside."""
    if type(value) is Traced:
        return value._origin if value and type(value._origin) is Source else None
    return given[2] if (given := budget.given.get(id(value))) else None


def cut(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[str]:
    plain, origin, budget = _PLAIN(text), origin_of(text), BUDGET.get()
    if isinstance(origin, Source):
        for start, end in spans:
            budget.spend(0)
            yield trace(plain[start:end], origin)
        return
    runs = runs_of(text)
    ends = [run.end for run in runs]
    for start, end in spans:
        inside = runs[bisect_right(ends, start) : bisect_right(ends, end - 1) + 1] if start < end else []
        yield trace(plain[start:end], _origin_of_runs(inside, start, end))


def propagate(result: str, operation: Callable[..., Any], *inputs: Any) -> str:
    """Traces `result`, which is what any `operation(*inputs)` gave.

    If the inputs mix other text with the template's, the operation runs again with placeholders for the other
    characters, and only what stays the same is the template's. Where that shows nothing, none of it is.
    The operation must take all of its text from `inputs`.
    """
    sources: dict[Source, int] = {}
    try:
        _collect(inputs, sources, set())
    except _Opaque:
        return trace(result, UNKNOWN)
    if len(sources) <= 1:
        return trace(result, next(iter(sources), TEMPLATE))
    external = [source for source in sources if source is not TEMPLATE]
    known = [source for source in external if source.kind in ("text", "name")]
    first = known[0] if known else UNKNOWN if UNKNOWN in external else external[0]
    if TEMPLATE not in sources and len({source.turn for source in external if source is not UNKNOWN}) <= 1:
        return trace(result, first)
    return trace(result, _compare_reruns(_PLAIN(result), operation, inputs, sources, first))


def _compare_reruns(
    text: str,
    operation: Callable[..., Any],
    inputs: Any,
    sources: dict[Source, int],
    first: Source,
) -> MixedOrigin:
    """A character is the template's only if the operation also writes it with all other text masked."""
    placeholders = {source: chr(_FIRST_PLACEHOLDER + number) for source, number in sources.items()}
    by_placeholder = {placeholders[source]: source for source in sources if source is not TEMPLATE}

    def rerun(mask: _Mask) -> str:
        try:
            return _PLAIN(operation(*_with_placeholders(inputs, mask, {})))
        except (LookupError, TypeError, ValueError, UndefinedError):
            return ""

    masked = rerun(lambda piece, source: placeholders[source] * len(piece))
    # Nothing escapes an underscore. An escaped placeholder has characters that other text gives too.
    unescaped = rerun(lambda piece, _: "_" * len(piece))
    is_comparable = len(masked) == len(unescaped)
    seen = masked
    expected: Sequence[str] = masked
    if is_comparable and len(masked) != len(text):
        seen = rerun(lambda piece, source: _masked_except_syntax(piece, placeholders[source]))
        # The syntax that was left in is not the template's, so agreeing with this run proves nothing.
        expected = certain = [""] * len(seen)
        for start, end in locate(re.split(f"[{''.join(by_placeholder)}]+", masked), seen):
            certain[start:end] = seen[start:end]
    if not is_comparable or len(seen) != len(text):
        # Nothing lines up between the first difference and the last.
        head, tail = map(min, common_ends(text, masked), common_ends(text, unescaped))
        return MixedOrigin((head, len(text) - head - tail, tail), (TEMPLATE, first, TEMPLATE))
    unknown = first if seen is masked or len(by_placeholder) == 1 else UNKNOWN
    lengths, origins = list[int](), list[Origin]()
    for real, char, own in zip(text, seen, expected, strict=True):
        source = by_placeholder.get(char, TEMPLATE if real == own else unknown)
        if origins and origins[-1] is source:
            lengths[-1] += 1
        else:
            BUDGET.get().spend(0)
            lengths.append(1)
            origins.append(source)
    return MixedOrigin(tuple(lengths), tuple(origins))


def _masked_except_syntax(piece: str, placeholder: str) -> str:
    chars = (char for char in set(piece) - _SYNTAX if char.isprintable())
    return piece.translate(dict.fromkeys(map(ord, chars), placeholder))


def _origin_of_runs(runs: list[Run], start: int, end: int) -> MixedOrigin:
    BUDGET.get().spend(256 * len(runs))
    lengths = tuple(min(run.end, end) - max(run.start, start) for run in runs)
    origins = (
        MixedOrigin((length,), (run.source,), run.turn, run.is_generation)
        for length, run in zip(lengths, runs, strict=True)
    )
    return MixedOrigin(lengths, tuple(origins))


def _is_field_name(key: object) -> bool:
    """Such keys name arguments and format fields, so they get no placeholders."""
    return isinstance(key, str) and origin_of(key) in (UNKNOWN, TEMPLATE) and key.isidentifier()


def _collect(values: Iterable[Any], sources: dict[Source, int], seen: set[int]) -> None:
    """Numbers the sources in the values. `seen` has the namespaces, which may hold themselves."""
    last = None
    for value in values:
        if isinstance(value, str):
            if (origin := getattr(value, "_origin", UNKNOWN)) is last or not value:
                continue
            last = origin
            for source in [origin] if type(origin) is Source else [run.source for run in runs_of(value)]:
                sources.setdefault(source, len(sources))
        elif isinstance(value, dict):
            budget = BUDGET.get()
            if sole := sole_source(value, budget):
                sources.setdefault(sole, len(sources))
            else:
                budget.tick()
                _collect(_keys_and_items(value), sources, seen)
        elif isinstance(value, _COLLECTIONS):
            BUDGET.get().tick()
            _collect(value, sources, seen)
        elif isinstance(value, _WITHOUT_TEXT):
            pass
        elif not isinstance(value, Namespace):
            raise _Opaque
        elif id(value) not in seen:
            seen.add(id(value))
            _collect([vars(value)], sources, seen)


def _keys_and_items(value: dict[Any, Any]) -> Iterator[Any]:
    for key, item in value.items():
        if not _is_field_name(key):
            yield key
        yield item


def _with_placeholders(value: Any, mask: _Mask, copies: dict[int, Namespace]) -> Any:
    """For a value that `_collect` has seen through."""

    def changed(item: Any) -> Any:
        return _with_placeholders(item, mask, copies)

    BUDGET.get().spend(0)
    if isinstance(value, _WITHOUT_TEXT):
        return value
    if isinstance(value, dict):
        return {key if _is_field_name(key) else changed(key): changed(item) for key, item in value.items()}
    if isinstance(value, _COLLECTIONS):
        return (tuple if isinstance(value, tuple) else list)(map(changed, value))
    if isinstance(value, Namespace):
        if id(value) not in copies:
            copies[id(value)] = type(value)()
            vars(copies[id(value)]).update(changed(vars(value)))
        return copies[id(value)]
    plain, pieces = _PLAIN(value), []
    for run in runs_of(value):
        piece = plain[run.start : run.end]
        pieces.append(piece if run.source is TEMPLATE else mask(piece, run.source))
    text = "".join(pieces)
    return BUDGET.get().keep(Markup(text) if isinstance(value, Markup) else text)
