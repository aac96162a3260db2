"""A template's operators and string methods: Python's results, traced, and refused before they outgrow
the budget."""

import functools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any

from markupsafe import Markup

from tokenloom import _kernel
from tokenloom.chat.jinja.resource_limits import BUDGET, ITEM_CHARS, OverBudget
from tokenloom.chat.jinja.traced import (
    UNKNOWN,
    Source,
    Traced,
    cut,
    joined,
    origin_of,
    propagate,
    trace,
)
from tokenloom.chat.jinja.turn_tracker import TRACKER
from tokenloom.limits import MAX_CHAT_NUMBER_BITS

TEXT_TYPES = frozenset({str, Traced})

_COMPARISONS_PER_CHAR = 64
_SEARCHES_NAIVELY = frozenset({"strip", "lstrip", "rstrip", "rfind", "rindex", "rsplit", "rpartition"})
_SPLITS = frozenset({"split", "rsplit", "splitlines", "partition", "rpartition"})
_PADS = frozenset({"center", "ljust", "rjust", "zfill"})
_PERCENT_FIELD = re.compile(r"%(?:\([^)%]*\))?([-#+ \d.*]*)")
_BRACE_FIELD = re.compile(r"\{[^{}:]*(:[^}]*)?")


@_kernel.passing_text
def text_of(value: Any) -> str:
    if not isinstance(value, str):
        return run_traced(str, value)  # type: ignore[no-any-return]
    return BUDGET.get().keep(trace(str.__str__(value), origin_of(value)))


def run_traced(operation: Callable[..., Any], *inputs: Any) -> Any:
    """Runs an operation that has no tracing of its own."""
    budget, result = BUDGET.get(), operation(*inputs)
    if isinstance(result, str):
        budget.allow(len(result))
        return budget.keep(propagate(result, operation, *inputs), len(result))
    return budget.keep(result)


@_kernel.joining_texts
def concatenate(*values: Any) -> str:
    return joined(texts_of(*values), TRACKER.get().turn)


@_kernel.passing_texts
def texts_of(*values: Any) -> Sequence[str]:
    return list(map(text_of, values))


@_kernel.joining_texts
def add(*values: Any) -> Any:
    return functools.reduce(_add_two, values)


@_kernel.passing_texts
def terms_of(*values: Any) -> Sequence[str]:
    """Texts that make up the sum, which need not be joined if it is only written."""
    return [text_of(add(*values))]


def _add_two(left: Any, right: Any) -> Any:
    if type(left) is int:
        return left + right
    if isinstance(left, str) and isinstance(right, str):
        if not isinstance(left, Markup) and not isinstance(right, Markup):
            return concatenate(left, right)
        return as_markup(concatenate(escape(left), escape(right)))
    budget = BUDGET.get()
    (size, depth), (more, other_depth) = budget.measure(left), budget.measure(right)
    budget.allow(size + more)
    return budget.keep(left + right, size + more, max(depth, other_depth))


def as_markup(text: str) -> str:
    return BUDGET.get().keep(trace(Markup(str.__str__(text)), origin_of(text)))


def escape(value: Any) -> Any:
    return value if isinstance(value, Markup) else run_traced(Markup.escape, value)


def subtract(left: Any, right: Any) -> Any:
    if type(left) is int:
        return left - right
    if isinstance(left, Set) or isinstance(right, Set):
        left, right = hashed(left, right)
    return BUDGET.get().keep(left - right)


def hashed(*collections: Any) -> list[Any]:
    """The same collections, checked before their items become keys. An iterator is read into a list."""
    found = [list(items) if isinstance(items, Iterator) else items for items in collections]
    keys = [key for items in found if isinstance(items, Iterable) for key in listed(items)]
    budget = BUDGET.get()
    budget.allow_keys(keys)
    budget.spend_on_items(len(keys))
    return found


def spread(arguments: Any) -> Any:
    """What stands after `*` or `**` in a call. Each function on the way to the callee makes a copy."""
    arguments = arguments if isinstance(arguments, dict) else listed(arguments)
    BUDGET.get().spend_on_items(len(arguments))
    return arguments


def multiply(left: Any, right: Any) -> Any:
    budget = BUDGET.get()
    for repeated, times in ((left, right), (right, left)):
        if isinstance(repeated, str | list | tuple) and isinstance(times, int):
            budget.allow(budget.size_of(repeated) * times)
    return run_traced(operator.mul, left, right)


def power(base: Any, exponent: Any) -> Any:
    is_whole = isinstance(base, int) and isinstance(exponent, int)
    if is_whole and (base.bit_length() - 1) * exponent > MAX_CHAT_NUMBER_BITS:
        raise OverBudget(f"it makes a number beyond the limit of {MAX_CHAT_NUMBER_BITS:,} bits")
    return BUDGET.get().keep(base**exponent)


def modulo(left: Any, right: Any) -> Any:
    if not isinstance(left, str):
        return left % right
    _allow_fields(left, _PERCENT_FIELD, right)
    return run_traced(operator.mod, left, right)


def take_slice(value: Any, start: Any, stop: Any, step: Any) -> Any:
    result = value[start:stop:step]
    if isinstance(value, Markup):
        return propagate(BUDGET.get().keep(result), lambda text: text[start:stop:step], value)
    return BUDGET.get().keep_part(result)


def join(separator: str, items: Iterable[str]) -> str:
    texts = [text for item in listed(items) for text in (separator, item)][1:]
    if TEXT_TYPES.issuperset(map(type, [separator, *texts])):
        return joined(texts, TRACKER.get().turn)
    budget = BUDGET.get()
    budget.allow(sum(map(budget.size_of, texts)))
    result: str = run_traced(lambda between, parts: between.join(parts), separator, texts[::2])
    return result


def listed(items: Iterable[Any]) -> list[Any]:
    if isinstance(items, str):
        BUDGET.get().allow(ITEM_CHARS * len(items))
    return list(items)


def replace(text: str, old: str, new: str, count: int = -1) -> str:
    found = text.count(old) if count < 0 else min(count, text.count(old))
    BUDGET.get().allow(len(text) + found * (len(new) - len(old)))
    if not found:
        return text
    if old and TEXT_TYPES.issuperset((type(text), type(new))) and Traced in (type(text), type(new)):
        return join(new, call_method(text, "split", (old, count), {}))
    result: str = run_traced(lambda whole, put: whole.replace(old, put, count), text, new)
    return result


def formatted(text: str, render: Callable[..., str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`render(text, args, kwargs)` is the sandbox's `format`."""
    _allow_fields(text, _BRACE_FIELD, (*args, *kwargs.values()))
    return run_traced(render, text, args, kwargs)


def call_method(text: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    budget = BUDGET.get()
    first: Any = args[0] if args else next(iter(kwargs.values())) if kwargs else None
    if isinstance(first, str) and name in _SEARCHES_NAIVELY:
        budget.allow(len(text) * len(first) // _COMPARISONS_PER_CHAR)
    if name in ("strip", "lstrip", "rstrip", "removeprefix", "removesuffix") and type(text) in TEXT_TYPES:
        return _trimmed(text, name, args, kwargs)
    if name in _SPLITS:
        return _split(text, name, args, kwargs)
    if name == "replace":
        return replace(text, *args, **kwargs)
    if name == "join":
        return join(text, *args, **kwargs)
    if name in _PADS and isinstance(first, int):
        budget.allow(first)
    elif name == "expandtabs":
        budget.allow(text.count("\t") * (first if isinstance(first, int) else 8))
    elif name == "translate":
        entries = first.values() if isinstance(first, dict) else first
        budget.allow(len(text) * max((len(entry) for entry in entries if isinstance(entry, str)), default=1))
        budget.allow(len(text) * len(first) // _COMPARISONS_PER_CHAR if isinstance(first, dict) else 0)
    return run_traced(lambda value, rest, named: getattr(value, name)(*rest, **named), text, args, kwargs)


def _trimmed(text: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    result: str = getattr(str, name)(text, *args, **kwargs)
    budget, origin = BUDGET.get(), origin_of(text)
    if len(result) == len(text):
        budget.tick()
        return text
    if isinstance(origin, Source):
        result = trace(result, origin)
    else:
        rest = text.lstrip(*args) if name == "strip" else result
        start = 0 if name in ("rstrip", "removesuffix") else len(text) - len(rest)
        result = next(cut(text, [(start, start + len(result))]))
    return budget.keep(result, len(result))


def _split(text: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    budget = BUDGET.get()
    separator = args[0] if args else kwargs.get("sep")
    has_separator = name != "splitlines" and isinstance(separator, str)
    if "partition" not in name:
        budget.allow(ITEM_CHARS * text.count(separator) if has_separator and separator else len(text))
    pieces = getattr(text, name)(*args, **kwargs)
    budget.spend(ITEM_CHARS * len(pieces))
    if origin_of(text) is not UNKNOWN:
        gap = len(separator) if has_separator and separator and "partition" not in name else 0
        traced = cut(text, _spans_of(text, pieces, gap))
        pieces = type(pieces)(map(as_markup, traced) if isinstance(text, Markup) else traced)
    for piece in pieces:
        budget.keep(piece, len(piece))
    return budget.keep_part(pieces)


def _spans_of(text: str, pieces: Iterable[str], gap: int) -> Iterator[tuple[int, int]]:
    end = -gap
    for piece in pieces:
        start = text.index(piece, end + gap)
        yield start, (end := start + len(piece))


def _allow_fields(text: str, field: re.Pattern[str], values: Any) -> None:
    """Each field may print all of the values, and pad them to any width that it or they name."""
    budget = BUDGET.get()
    size, total = budget.size_of(values), len(text)
    numbers = [abs(value) for value in values if isinstance(value, int)] if type(values) is tuple else []
    for match in field.finditer(text):
        spec = match[1] or ""
        total += size + ITEM_CHARS + sum(int(digits[:20]) for digits in re.findall(r"[^\D0]\d*", spec))
        if "{" in spec:
            raise OverBudget("it has a format field inside another, whose width has no bound")
        if "*" in spec:
            total += sum(numbers)
        budget.allow(total)
