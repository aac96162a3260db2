"""Strings that know where their characters came from.

A traced string equals the plain one, so a template that looks inside a message sees what it always does.
A plain `str` is the template's own.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, SupportsIndex

from markupsafe import Markup

from tokenloom.chat.budget import BUDGET, ITEM_CHARS


class Source(NamedTuple):
    """A part of what the caller passed."""

    turn: int | None
    """None for tools, documents and variables."""
    kind: Literal["text", "name", "keyword"]
    """A keyword is a single word, such as a role, from which a template may build a special token."""


class Blend(NamedTuple):
    """Holds lengths and no text, so that a string which grows does not keep its earlier values alive."""

    parts: list[tuple[int, "Source | Blend | None"]]
    turn: int | None
    """The turn that the template was at when it put the parts together."""
    is_generation: bool


class Run(NamedTuple):
    start: int
    end: int
    source: Source | None
    turn: int | None
    is_generation: bool


class Traced(str):
    __slots__ = ("_origin",)
    _origin: Source | Blend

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
        return carry(text, lambda value: value[key], self)


class TracedMarkup(Markup):
    """What `safe` and `escape` give. It stays markup, which escapes whatever is added to it."""

    _origin: Source | Blend | None = None


_PLAIN = str.__str__
_FIRST_STAND_IN = 0x20000
# Escaping, quoting and trimming treat these apart, so that a stand-in would change the length.
_KEPT = frozenset(" <>&'\"\\")


def trace(text: str, origin: Source | Blend) -> str:
    traced = TracedMarkup(text) if isinstance(text, Markup) else Traced(text)
    traced._origin = origin
    return traced


def origin_of(text: str) -> Source | Blend | None:
    return None if type(text) is str else getattr(text, "_origin", None)


def joined(texts: Sequence[str], turn: int | None, is_generation: bool = False) -> str:
    budget = BUDGET.get()
    size = sum(map(len, texts))
    budget.allow(size)
    parts = [(len(text), None if type(text) is str else origin_of(text)) for text in texts if text]
    if turn is None and not is_generation and not any(origin for _, origin in parts):
        return budget.keep("".join(texts), size)
    traced = Traced("".join(texts))
    traced._origin = Blend(parts, turn, is_generation)
    budget.spend(64 * len(parts))
    return budget.keep(traced, size)


def runs_of(pieces: Iterable[tuple[str, int | None]]) -> list[Run]:
    """The runs of texts laid end to end. A text's own turn, if it has one, counts for all of it."""
    budget = BUDGET.get()
    runs: list[Run] = []
    at = 0
    for text, fixed_turn in pieces:
        pending = [(len(text), origin_of(text), fixed_turn, False)]
        while pending:
            length, origin, turn, is_generation = pending.pop()
            if isinstance(origin, Blend):
                budget.tick()
                budget.allow(ITEM_CHARS * len(runs))
                if fixed_turn is None and origin.turn is not None:
                    turn = origin.turn
                is_generation |= origin.is_generation
                pending += [(size, inner, turn, is_generation) for size, inner in reversed(origin.parts)]
            elif length:
                runs.append(Run(at, at := at + length, origin, turn, is_generation))
    return runs


def cut(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[str]:
    plain, origin, budget = _PLAIN(text), origin_of(text), BUDGET.get()
    if not isinstance(origin, Blend):
        for start, end in spans:
            budget.spend(0)
            yield plain[start:end] if origin is None else trace(plain[start:end], origin)
        return
    runs = runs_of([(text, None)])
    ends = [run.end for run in runs]
    for start, end in spans:
        inside = runs[bisect_right(ends, start) : bisect_right(ends, end - 1) + 1] if start < end else []
        yield trace(plain[start:end], _blend(inside, start, end))


def carry(result: str, operation: Callable[..., Any], *inputs: Any) -> str:
    """Traces `result`, which is what any `operation(*inputs)` gave.

    If the inputs mix the caller's text with the template's, the operation runs again with stand-ins for the
    caller's characters, and what differs is the caller's. Where that shows nothing, all of it is.
    """
    sources: dict[Source | None, int] = {}
    _collect(inputs, sources)
    given = [source for source in sources if source is not None]
    if not given:
        return result
    first = next((source for source in given if source.kind != "keyword"), given[0])
    if None not in sources and all(source.turn == first.turn for source in given):
        return trace(result, first)
    try:
        shadow = _PLAIN(operation(*_with_stand_ins(inputs, sources)))
    except (LookupError, TypeError, ValueError):
        shadow = ""
    if shadow == result:
        return trace(result, first)
    if len(shadow) != len(result):
        # Nothing lines up between the first difference and the last.
        head = common_length(_PLAIN(result), shadow)
        tail = common_length(_PLAIN(result)[head:][::-1], shadow[head:][::-1])
        sizes = [(head, None), (len(result) - head - tail, first), (tail, None)]
        return trace(result, Blend(list(sizes), None, False))
    by_stand_in = {chr(_FIRST_STAND_IN + number): source for source, number in sources.items()}
    parts: list[tuple[int, Source | Blend | None]] = []
    for real, seen in zip(_PLAIN(result), shadow, strict=True):
        source = None if real == seen else by_stand_in.get(seen, first)
        if parts and parts[-1][1] is source:
            parts[-1] = parts[-1][0] + 1, source
        else:
            BUDGET.get().spend(0)
            parts.append((1, source))
    return trace(result, Blend(parts, None, False))


def common_length(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))


def _blend(runs: list[Run], start: int, end: int) -> Blend:
    BUDGET.get().spend(256 * len(runs))
    parts: list[tuple[int, Source | Blend | None]] = []
    for run in runs:
        length = min(run.end, end) - max(run.start, start)
        parts.append((length, Blend([(length, run.source)], run.turn, run.is_generation)))
    return Blend(parts, None, False)


def _collect(value: Any, sources: dict[Source | None, int]) -> None:
    """Numbers the sources in a value. None stands for the template."""
    if isinstance(value, str):
        origin = origin_of(value)
        if isinstance(origin, Blend):
            for run in runs_of([(value, None)]):
                sources.setdefault(run.source, len(sources))
        elif value:
            sources.setdefault(origin, len(sources))
    elif isinstance(value, dict):
        for key, item in value.items():
            if type(key) is not str or not key.isidentifier():
                _collect(key, sources)
            _collect(item, sources)
    elif isinstance(value, Iterable) and hasattr(value, "__len__") and not hasattr(value, "__next__"):
        for item in value:
            _collect(item, sources)


def _with_stand_ins(value: Any, sources: dict[Source | None, int]) -> Any:
    if isinstance(value, dict):
        return {_with_stand_ins(key, sources): _with_stand_ins(item, sources) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_with_stand_ins(item, sources) for item in value)
    if not isinstance(value, str) or origin_of(value) is None:
        return value
    plain, pieces = _PLAIN(value), []
    for run in runs_of([(value, None)]):
        piece = plain[run.start : run.end]
        if run.source is not None:
            stand_in = _FIRST_STAND_IN + sources[run.source]
            changed = (char for char in set(piece) - _KEPT if char.isprintable())
            piece = piece.translate(dict.fromkeys(map(ord, changed), stand_in))
        pieces.append(piece)
    return Markup("".join(pieces)) if isinstance(value, Markup) else "".join(pieces)
