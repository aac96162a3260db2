"""Runs a template on unknown texts, to learn what it writes for every chat of one shape.

An unknown text is no `str`, so nothing can look into it unseen. Asked whether it holds some string, it says
no, and that string is noted. The result is then true for all texts that are not blank and hold none of those
strings. Any other use of the text raises, and nothing is learned.
"""

import contextvars
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, NoReturn

from jinja2 import Template
from jinja2.runtime import Context

from tokenloom.chat.jinja import ast_rewrite, operations, sandbox
from tokenloom.chat.jinja.resource_limits import BUDGET, Budget
from tokenloom.chat.jinja.turn_tracker import TRACKER, TurnTracker

_TRIMS = ("strip", "lstrip", "rstrip")


class Slot(NamedTuple):
    """One of the unknown texts, after some trimming of white space."""

    text: int
    trims: tuple[tuple[str, str | None], ...] = ()
    is_json: bool = False
    """Whether it is then escaped, as between the quotes of a JSON string."""


class Outline(NamedTuple):
    """What the template writes, and on which conditions."""

    parts: list[str | Slot]
    absent: set[str]
    """No text may hold one of these."""
    dates: dict[str, str]
    """What `strftime_now` must give for each format."""


class _Depends(Exception):
    """The result depends on what a text says."""


_OUTLINE: contextvars.ContextVar[Outline] = contextvars.ContextVar("outline")


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise _Depends


class _Opaque:
    """Python and Jinja would answer these in silence, and not as for the real value."""

    __str__ = __repr__ = __format__ = __iter__ = __len__ = __getitem__ = __hash__ = __getattr__ = _refuse
    __int__ = __float__ = __index__ = __lt__ = __le__ = __ge__ = _refuse

    def __eq__(self, other: object) -> bool:
        raise _Depends

    def __gt__(self, other: object) -> bool:
        raise _Depends

    def __bool__(self) -> bool:
        return True


class _Length(_Opaque):
    """All that is known of it is that it is above 0."""

    __hash__ = _refuse

    def __eq__(self, other: object) -> bool:
        return not self > other

    def __gt__(self, other: object) -> bool:
        return (type(other) is int and other <= 0) or _refuse()


class Unknown(_Opaque):
    """Text with at least one slot in it."""

    __hash__ = _refuse

    def __init__(self, *parts: str | Slot) -> None:
        self.parts = parts

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str | _Opaque) and bool(other) and self.__contains__(other)

    def __contains__(self, needle: object) -> bool:
        if len(self.parts) > 1 or not isinstance(needle, str):
            raise _Depends
        _OUTLINE.get().absent.add(str.__str__(needle))
        return False

    def call(self, method: str, first: Any = None, *_: Any) -> Any:
        """The `str` method of that name."""
        if method in _TRIMS and (first is None or first.isspace()):
            if len(parts := list(self.parts)) == 1:
                return Unknown(*_trimmed(parts, method, first))
            if method != "rstrip":
                parts = _trimmed(parts, "lstrip", first)
            return Unknown(*(parts if method == "lstrip" else _trimmed(parts[::-1], "rstrip", first)[::-1]))
        results = {"startswith": False, "endswith": False, "replace": self, "split": [self]}
        return results[method] if method in results and first not in self else _refuse()


_TEXT_TYPES = operations.TEXT_TYPES | {Unknown}


def _trimmed(parts: list[str | Slot], method: str, chars: str | None) -> list[str | Slot]:
    """Trims the first of the parts. That ends at a slot at the latest, since none is blank."""
    first, *rest = parts
    if isinstance(first, Slot):
        return [Slot(first.text, (*first.trims, (method, chars))), *rest]
    left = getattr(first, method)(chars)
    return [left, *rest] if left else _trimmed(rest, method, chars)


def _as_json(text: Unknown) -> Unknown:
    """The quotes keep later trims away from the slot."""
    slot, *others = text.parts
    if others or not isinstance(slot, Slot):
        raise _Depends
    return Unknown('"', slot._replace(is_json=True), '"')


def _text(value: Any) -> Any:
    """Data with a text in it is printed in some way that no real rendering will match."""
    try:
        return value if type(value) in _TEXT_TYPES else operations.text_of(value)
    except _Depends:
        return Unknown("\0", Slot(0), "\0") if type(value) in (list, dict) else _refuse()


def _joined(values: Iterable[Any]) -> Any:
    parts: list[str | Slot] = []
    is_known = True
    for value in values:
        if type(text := _text(value)) is Unknown:
            parts += text.parts
            is_known = False
        else:
            parts.append(text)
    return operations.concatenate(*parts) if is_known else Unknown(*filter(None, parts))


def _add(*values: Any) -> Any:
    return _joined(values) if _TEXT_TYPES.issuperset(map(type, values)) else operations.add(*values)


class _Method(_Opaque):
    def __init__(self, text: Unknown, name: str) -> None:
        self.call = functools.partial(text.call, name)


class _Environment(sandbox.Sandbox):
    @staticmethod
    def concat(texts: Iterable[Any]) -> Any:
        return _joined(texts)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if not isinstance(obj, Unknown):
            return super().getattr(obj, attribute)
        return _Method(obj, attribute) if hasattr(str, attribute) else self.undefined(name=attribute)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function, _Method):
            return _refuse() if kwargs else function.call(*args)
        if isinstance(getattr(function, "__self__", None), ast_rewrite.Generation):
            return kwargs["caller"]()
        return super().call(context, function, *args, **kwargs)


@functools.cache
def _environment() -> sandbox.Sandbox:
    environment = sandbox.new_environment(_Environment)

    def extend(table: dict[str, Any], names: str, for_unknown: Callable[..., Any]) -> None:
        def either(usual: Callable[..., Any], value: Any, *args: Any, **kwargs: Any) -> Any:
            return (for_unknown if isinstance(value, Unknown) else usual)(value, *args, **kwargs)

        table.update({name: functools.partial(either, table[name]) for name in names.split(",")})

    def of_printed(usual: Callable[..., Any], value: Any, *args: Any, **kwargs: Any) -> Any:
        return usual(_text(value) if type(value) in (list, dict) else value, *args, **kwargs)

    def date(format: str) -> str:
        text: str = strftime_now(format)
        return _OUTLINE.get().dates.setdefault(str.__str__(format), str.__str__(text))

    extend(environment.tests, "string,sequence,iterable", lambda text: True)
    extend(environment.filters, "string", lambda text: text)
    extend(environment.filters, "tojson", _as_json)
    extend(environment.filters, "length,count", lambda text: _Length())
    extend(environment.filters, "trim", lambda text, chars=None: text.call("strip", chars))
    extend(environment.filters, "replace", lambda text, old, new: text.call("replace", old))
    for name in ("capture", "concatenate", "texts"):
        environment.filters[f"hook {name}"] = lambda *values: _joined(values)
    environment.filters.update({"hook add": _add, "hook text": _text, "random": _refuse})
    for name in ("string", "trim"):
        environment.filters[name] = functools.partial(of_printed, environment.filters[name])
    environment.filters["hook terms"] = lambda *values: _text(_add(*values))
    strftime_now: Any = environment.globals["strftime_now"]
    environment.globals.update(strftime_now=date, lipsum=_refuse)
    return environment


@functools.lru_cache(maxsize=64)
def _template(source: str) -> Template:
    compiled = sandbox.compiled(source)
    return sandbox.loaded(_environment(), compiled.code, compiled.literals)


def outline_of(
    source: str, variables: Mapping[str, Any], budget: Budget, error: str, trial_steps: int | None
) -> Outline | None:
    """What the template writes for variables that hold `Unknown` texts, or None if that cannot be known.

    With the `error` of a real rendering, the outline has only the conditions under which that comes again.
    With the steps of a trial, it goes as far as that went.
    """
    template, outline = _template(source), Outline([], set(), {})

    def run() -> Outline | None:
        BUDGET.set(budget)
        TRACKER.set(TurnTracker({}, (), None if trial_steps is None else 0))
        _OUTLINE.set(outline)
        try:
            stream = template.root_render_func(sandbox.context_of(template, variables))
            text = _joined(itertools.islice(stream, trial_steps))
        except Exception as own:  # Whatever else fails here is left to the ordinary rendering.
            return outline if str(own) and f": {sandbox.cause_of(own)}" in error else None
        outline.parts.extend(text.parts if isinstance(text, Unknown) else [text])
        return None if error else outline

    return contextvars.copy_context().run(run)
