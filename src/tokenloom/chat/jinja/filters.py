"""Jinja's filters and globals as transformers offers them, traced and within the budget."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import Environment, TemplateError, Undefined, filters, pass_environment, utils
from jinja2.exceptions import SecurityError
from markupsafe import Markup
from msgspec import DecodeError
from msgspec.json import format as indented

from tokenloom import _kernel
from tokenloom.chat.jinja import operations
from tokenloom.chat.jinja.operations import call_method, run_traced, text_of
from tokenloom.chat.jinja.resource_limits import BUDGET, ITEM_CHARS, OverBudget
from tokenloom.chat.jinja.traced import TEMPLATE, origin_of, propagate, sole_source, trace

Function = Callable[..., Any]

# These give back a value that was there already, or its length.
_SELECTING = ("attr", "count", "d", "default", "first", "last", "length", "random")
# These only arrange what they are given, so its strings stay as they are.
_ARRANGING = (
    *("batch", "dictsort", "groupby", "items", "list", "map", "max", "min", "reject", "rejectattr"),
    *("select", "selectattr", "slice", "sort", "sum", "unique"),
)
# These hold on to items between two that they give.
_BUFFERING = ("batch", "slice", "unique")
# The time or the output of these can be the square of their input, and no step inside them can be counted.
_QUADRATIC = ("pprint", "striptags", "urlize", "wordwrap")
_MOST_QUADRATIC_CHARS = 20_000
_MOST_DATE_CHARS = 1000

NOW: ContextVar[datetime | None] = ContextVar("now", default=None)
"""What templates take for the present, in the place of the clock's time."""


class Raised(TemplateError):
    """The template's own `raise_exception`."""


class Namespace(utils.Namespace):
    """Its attributes are Python's own, which are much faster to read than those of Jinja's class."""

    __getattribute__ = object.__getattribute__

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        attributes = _dict(args, kwargs) if args else kwargs
        BUDGET.get().spend_on_items(len(attributes))
        for name, value in attributes.items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(name, str) and name.startswith("_"):
            raise SecurityError(f"a namespace cannot have the attribute {name!r}")
        self.__dict__[name] = value

    def __repr__(self) -> str:
        # What it holds can change after its size was counted.
        return "<Namespace>"


class _Dict:
    """`dict`, without the rest of the class."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        names = (trace(key, TEMPLATE) if type(key) is str and key.isidentifier() else key for key in kwargs)
        return _dict(args, dict(zip(names, kwargs.values(), strict=True)))

    def fromkeys(self, keys: Any, value: Any = None) -> dict[Any, Any]:
        return dict.fromkeys(operations.hashed(keys)[0], value)


def _dict(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
    if len(args) == 1 and not isinstance(args[0], dict | Undefined):
        pairs = [operations.listed(pair) for pair in _spent_on(args[0], with_text=False)]
        BUDGET.get().allow_keys(pair[0] for pair in pairs if pair)
        args = (pairs,)
    return dict(*args) | kwargs


def install(environment: Environment) -> None:
    stock = dict(environment.filters)
    for name, function in stock.items():
        if name not in _SELECTING:
            environment.filters[name] = (_arranging if name in _ARRANGING else _producing)(name, function)
    environment.filters.update(
        e=operations.escape,
        escape=operations.escape,
        format=_format,
        items=functools.partial(_items, environment.filters["items"]),
        join=_join,
        replace=_replace,
        reverse=_reverse,
        safe=lambda value: operations.as_markup(text_of(value)),
        string=_string,
        tojson=_tojson,
        trim=_trim,
    )
    for name in ("in", "lower", "upper"):
        environment.tests[name] = _timed(environment.tests[name])
    environment.tests.update(
        divisibleby=lambda value, num: operations.modulo(value, num) == 0,
        even=lambda value: operations.modulo(value, 2) == 0,
        odd=lambda value: operations.modulo(value, 2) == 1,
    )
    environment.globals.update(
        dict=_Dict(), lipsum=_lipsum, namespace=Namespace, raise_exception=_raise, strftime_now=strftime_now
    )


def _timed(test: Any) -> Function:
    def timed(*args: Any, **kwargs: Any) -> Any:
        BUDGET.get().tick()
        return test(*args, **kwargs)

    return timed


def _takes_context(function: Function) -> bool:
    return hasattr(function, "jinja_pass_arg")


def _arranging(name: str, function: Function) -> Function:
    skipped = _takes_context(function)

    @functools.wraps(function)
    def arranging(*args: Any, **kwargs: Any) -> Any:
        budget, value, options = BUDGET.get(), args[skipped], [*args[skipped + 1 :], *kwargs.values()]
        original = value
        for text in (value, *options):
            if isinstance(text, str):
                budget.allow(ITEM_CHARS * len(text))
        if name in _BUFFERING:
            value = _spent_on(value, with_text=name == "unique")
        if name in ("batch", "slice"):
            budget.allow(ITEM_CHARS * sum(option for option in options if isinstance(option, int)))
        elif name == "sum" and any(isinstance(option, list | tuple) for option in options):
            value = list(value)
            budget.allow(len(value) * budget.size_of([value, options]) // ITEM_CHARS**2)
        result = function(*args[:skipped], value, *args[skipped + 1 :], **kwargs)
        if isinstance(result, Iterator) and name not in ("max", "min", "sum"):
            return budget.keep_holder(_counted(result), (original, *options))
        if isinstance(result, list) and (name == "groupby" or not isinstance(value, list | tuple)):
            budget.spend_on_items(len(result))
        return budget.keep(result)

    return arranging


def _spent_on(items: Iterable[Any], with_text: bool) -> Iterator[Any]:
    budget = BUDGET.get()
    for item in items:
        budget.spend(budget.size_of(item) if with_text else 0)
        yield item


def _counted(items: Iterator[Any]) -> Iterator[Any]:
    budget, size = BUDGET.get(), 0
    for item in items:
        size += ITEM_CHARS + budget.size_of(item)
        budget.allow(size)
        budget.tick()
        yield budget.keep_part(item) if type(item) is list else item


def _producing(name: str, function: Function) -> Function:
    skipped = _takes_context(function)

    @functools.wraps(function)
    def producing(*args: Any, **kwargs: Any) -> Any:
        _allow_growth(name, args[skipped], [*args[skipped + 1 :], *kwargs.values()])
        return run_traced(
            lambda rest, named: function(*args[:skipped], *rest, **named), args[skipped:], kwargs
        )

    return producing


def _allow_growth(name: str, value: Any, options: list[Any]) -> None:
    budget = BUDGET.get()
    width = sum(abs(option) if isinstance(option, int) else budget.size_of(option) for option in options)
    if name == "center":
        budget.allow(width)
    elif name == "round":
        operations.power(10, width)
    elif name == "indent" and isinstance(value, str):
        budget.allow((len(call_method(str.__str__(value), "splitlines", (), {})) + 1) * (width + 4))
    elif name in ("title", "urlencode", "wordcount", "xmlattr"):
        budget.allow(ITEM_CHARS * budget.size_of(value))
    elif name in _QUADRATIC:
        if budget.size_of(value) > _MOST_QUADRATIC_CHARS:
            raise OverBudget(f"it gives `{name}` more than the limit of {_MOST_QUADRATIC_CHARS:,} characters")
        budget.allow(budget.size_of(value) * budget.size_of(options))


def _items(usual: Function, value: Any) -> Any:
    """What is in the caller's dict has been counted."""
    return iter(value.items()) if id(value) in BUDGET.get().given else usual(value)


def _string(value: Any) -> str:
    return value if isinstance(value, str) else text_of(value)


@_kernel.passing_trimmed_text
def _trim(value: Any, chars: Any = None) -> Any:
    return call_method(_string(value), "strip", (chars,), {})


def _format(value: Any, *args: Any, **kwargs: Any) -> Any:
    if args and kwargs:
        raise TypeError("`format` takes arguments by position or by name, not both")
    return operations.modulo(_string(value), kwargs or args)


@pass_environment
def _join(environment: Environment, value: Any, d: Any = "", attribute: Any = None) -> str:
    items = operations.listed(value)
    if attribute is not None:
        items = list(map(filters.make_attrgetter(environment, attribute), items))
    return operations.join(text_of(d), map(text_of, items))


def _replace(s: Any, old: Any, new: Any, count: int | None = None) -> str:
    return operations.replace(text_of(s), text_of(old), text_of(new), -1 if count is None else count)


def _reverse(value: Any) -> Any:
    if isinstance(value, str | Markup):
        return operations.take_slice(value, None, None, -1)
    budget, result = BUDGET.get(), filters.do_reverse(value)
    return budget.keep(result) if isinstance(result, list) else budget.keep_holder(result, (value,))


def _tojson(
    x: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    budget = BUDGET.get()
    if indent is None and separators is None and (source := sole_source(x, budget)):
        text = _one_line(x, ensure_ascii, sort_keys)
        return budget.keep(trace(text, source), len(text))

    def dump(value: Any, indent: Any, separators: Any) -> str:
        return _json(value, indent, separators, ensure_ascii, sort_keys)

    if isinstance(separators, Iterator):
        separators = list(separators)
    text = dump(x, indent, separators)
    budget.allow(len(text))
    # The template's punctuation is no reason to tell its text from the caller's, which takes time.
    if _is_own_punctuation(indent) and all(map(_is_own_punctuation, separators or ())):
        text = propagate(text, lambda value: dump(value, indent, separators), x)
    else:
        text = propagate(text, dump, x, indent, separators)
    return budget.keep(text, len(text))


def _one_line(value: Any, ensure_ascii: bool, sort_keys: bool) -> str:
    if not (ensure_ascii or sort_keys) and (text := _kernel.short_json(value)):
        return text
    # A template cannot change a list or a dict, so none holds itself.
    return json.dumps(value, ensure_ascii=ensure_ascii, check_circular=False, sort_keys=sort_keys)


def _json(value: Any, indent: Any, separators: Any, ensure_ascii: bool, sort_keys: bool) -> str:
    if indent is None and separators is None:
        return _one_line(value, ensure_ascii, sort_keys)
    budget = BUDGET.get()
    spacing = (indent if isinstance(indent, int) else budget.size_of(indent)) + budget.size_of(separators)
    budget.allow(spacing * 1000)
    if type(indent) is int and indent > 0 and separators is None:
        # `json` indents in Python, many times as slowly. msgspec refuses NaN and halves of surrogate pairs.
        text = _one_line(value, ensure_ascii, sort_keys)
        most_depth = text.count("{") + text.count("[")
        if (text.count(",") + 2 * most_depth) * most_depth * indent < budget.max_chars:
            with suppress(DecodeError, UnicodeError):
                return indented(text, indent=indent)
    pieces, size = [], 0
    encoder = json.JSONEncoder(
        ensure_ascii=ensure_ascii, sort_keys=sort_keys, indent=indent, separators=separators
    )
    for piece in encoder.iterencode(value):
        budget.allow(size := size + len(piece))
        budget.tick()
        pieces.append(piece)
    return "".join(pieces)


def _is_own_punctuation(value: Any) -> bool:
    return not isinstance(value, str) or (origin_of(value) is TEMPLATE and not value.strip(",: \t\n"))


def _lipsum(n: int = 5, html: bool = True, min: int = 20, max: int = 100) -> str:
    BUDGET.get().allow(n * (abs(max) + 1) * ITEM_CHARS**2)
    return utils.generate_lorem_ipsum(n, html, min, max)


def _raise(message: Any) -> NoReturn:
    raise Raised(str(message))


def strftime_now(format: str) -> Any:
    if len(format) > _MOST_DATE_CHARS:
        raise OverBudget(f"it has a date format beyond the limit of {_MOST_DATE_CHARS:,} characters")
    return run_traced((NOW.get() or datetime.now()).strftime, format)
