"""Makes a failing case small enough to read."""

import contextlib
import dataclasses

from tests.differential.cases import Case
from tests.differential.comparison import differences

_OPTIONAL = ("normalizer", "pre_tokenizer", "post_processor", "decoder", "truncation", "padding")
_LISTS = ("normalizers", "pretokenizers", "processors", "decoders", "added_tokens", "merges", "vocab")


def _shortest(items, still_fails):
    """Deletes ever smaller slices of a list or a string."""
    size = len(items)
    while size:
        start = 0
        while start < len(items):
            shorter = items[:start] + items[start + size :]
            if still_fails(shorter):
                items = shorter
            else:
                start += size
        size //= 2
    return items


def _simplest(value, still_fails, key=None):
    """Shrinks a JSON value."""
    if key in _OPTIONAL and value is not None and still_fails(None):
        return None
    if value is True and still_fails(False):
        return False
    if key == "Regex":
        return "|".join(_shortest(value.split("|"), lambda kept: still_fails("|".join(kept))))
    if key == "vocab" and isinstance(value, dict):
        return dict(_shortest(list(value.items()), lambda kept: still_fails(dict(kept))))
    if key in _LISTS:
        value = list(_shortest(value, still_fails))
        for index, item in enumerate(value):
            value[index] = _simplest(
                item, lambda new, i=index: still_fails([*value[:i], new, *value[i + 1 :]])
            )
    elif isinstance(value, dict):
        value = dict(value)
        for name in sorted(value, key=lambda name: name in ("model", "vocab")):
            value[name] = _simplest(
                value[name], lambda new, name=name: still_fails(value | {name: new}), name
            )
    return value


def _shortest_call(call, still_fails):
    for name in ("text", "pair"):

        def with_text(text, call=call, name=name):
            return dataclasses.replace(call, **{name: text})

        if getattr(call, name):
            call = with_text(_shortest(getattr(call, name), lambda text: still_fails(with_text(text))))
    return call


def shrink(case, difference):
    def fails(document, calls, rows):
        with contextlib.suppress(LookupError, TypeError):
            found = differences(Case(document, calls, rows), [difference.tuning])
            return any(other.aspect == difference.aspect for other in found)
        return False

    document, calls, rows = case.document, case.calls, case.rows
    if difference.aspect == "decode":
        calls, rows = [], [_shortest(difference.given[0], lambda row: fails(document, [], [row]))]
    else:
        calls, rows = _shortest(calls, lambda kept: fails(document, kept, [])), []
    for _ in range(2):
        for index, call in enumerate(calls):

            def fails_with(new, index=index, document=document):
                return fails(document, [*calls[:index], new, *calls[index + 1 :]], rows)

            calls[index] = _shortest_call(call, fails_with)
        document = _simplest(document, lambda simpler: fails(simpler, calls, rows))
    return Case({role: value for role, value in document.items() if value}, calls, rows)
