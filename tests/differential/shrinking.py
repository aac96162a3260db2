"""Makes a failing case small enough to read."""

import contextlib
import dataclasses
import re

from tests.differential.cases import Bulk, Call, Case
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


def _shortest_bulk(bulk, still_fails):
    def with_rows(rows):
        texts, pairs = ([row[side] for row in rows] for side in (0, 1))
        return dataclasses.replace(bulk, texts=texts, pairs=bulk.pairs and pairs)

    rows = list(zip(bulk.texts, bulk.pairs or bulk.texts, strict=True))
    rows = _shortest(rows, lambda kept: still_fails(with_rows(kept)))
    (text, pair), *others = rows
    text = _shortest(text, lambda shorter: still_fails(with_rows([(shorter, pair), *others])))
    return with_rows([(text, pair), *others])


def shrink(case, difference):
    def fails(case):
        with contextlib.suppress(LookupError, TypeError):
            return any(
                other.aspect == difference.aspect for other in differences(case, [difference.optimizations])
            )
        return False

    def shortened(case, name, shorten):
        def with_item(item):
            return dataclasses.replace(case, **{name: [item]})

        return with_item(shorten(getattr(case, name)[0], lambda item: fails(with_item(item))))

    match difference.inputs:
        case Call():
            name, inputs, shorten = "calls", difference.inputs, _shortest_call
        case Bulk():
            name, inputs, shorten = "bulks", difference.inputs, _shortest_bulk
        case (row, _):
            name, inputs, shorten = "rows", row, _shortest
        case _:
            return case
    small = dataclasses.replace(Case(case.document, []), **{name: [inputs]})
    if not fails(small):  # It takes what earlier calls left in the cache.
        return case
    for _ in range(2):
        small = shortened(small, name, shorten)

        def with_document(document, small=small):
            return dataclasses.replace(small, document=document)

        small = with_document(_simplest(small.document, lambda simpler: fails(with_document(simpler))))
    return with_document({role: value for role, value in small.document.items() if value})


def assert_exact(case, variants):
    if difference := next(differences(case, variants), None):
        small = shrink(case, difference)
        shown = next(differences(small, [difference.optimizations]), difference)
        without_charsmaps = re.sub(r"([\w+/]{12})[\w+/=]{200,}", r"\1...", repr(small))
        raise AssertionError(f"{shown}\n{without_charsmaps:.3000}")
