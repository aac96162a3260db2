"""Runs one case on the oracle and on each variant of our engine, and lists where they differ."""

import itertools
import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tests.differential.cases import Bulk, Call
from tests.differential.optimizations import OPTIMIZATIONS
from tests.differential.reference import (
    FIELDS,
    Outcome,
    Reference,
    attempt,
    fields_of,
    look_ups,
    truncation_options,
)
from tokenloom import TokenloomError, TokenloomWarning, Truncation
from tokenloom.core import Core
from tokenloom.formats.tokenizer_json import parse
from tokenloom.tokenizer import core_of, wrap

_MOST_LOOK_UPS = 12
_MOST_TOKENS_LOOKED_UP = 40


@dataclass(frozen=True)
class Difference:
    aspect: str
    optimizations: str
    inputs: object
    ours: object
    expected: object

    def __str__(self):
        ours, expected, place = self.ours, self.expected, ""
        if isinstance(ours, list | str) and isinstance(expected, list | str) and len(expected) > 30:
            first = next(i for i, (a, b) in enumerate(itertools.zip_longest(ours, expected)) if a != b)
            window = slice(max(first - 3, 0), first + 6)
            ours, expected, place = ours[window], expected[window], f" near {first}"
        head = f"{self.aspect}{place} ({self.optimizations} variant) on {self.inputs!r:.300}"
        return f"{head}\n  ours:     {ours!r:.600}\n  expected: {expected!r:.600}"


def _ours(action):
    try:
        with warnings.catch_warnings(action="ignore", category=TokenloomWarning):
            return action()
    except TokenloomError as error:
        return error


def _mismatches(aspect, ours, expected):
    if expected is Outcome.UNDEFINED or (expected is Outcome.ERROR and isinstance(ours, TokenloomError)):
        return
    if isinstance(ours, dict) and isinstance(expected, dict):
        yield from ((name, ours[name], expected[name]) for name in expected if ours[name] != expected[name])
    elif ours != expected:
        yield aspect, ours, expected


class Question(NamedTuple):
    aspect: str
    inputs: object
    ask: Callable
    """Takes our tokenizer."""
    expected: object
    depends_on_variant: bool = True


def _encode(tokenizer, call, strict=False):
    options = {"add_special_tokens": call.special, "split_special_tokens": call.split_special}
    return tokenizer.encode(
        call.text, pair=call.pair, strict=strict, truncation=None, padding=None, **options
    )


def _is_refused_if_strict(tokenizer, call):
    return isinstance(_ours(lambda: _encode(tokenizer, call, strict=True)), TokenloomError)


def _encode_bulk(tokenizer, bulk):
    # Every third text goes as UTF-8, which the kernel reads by another route than a str.
    texts = [text.encode() if index % 3 == 2 else text for index, text in enumerate(bulk.texts)]
    truncation = bulk.truncation and Truncation(**truncation_options(bulk.truncation))
    batch = tokenizer.encode_batch(
        texts,
        bulk.pairs,
        split_special_tokens=bulk.split_special,
        truncation=truncation,
        padding=None,
        threads=3,
    )
    # `arrays` would pad every row to the longest.
    columns = zip(
        ("input_ids", "token_type_ids", "attention_mask"),
        (batch.ids, *map(batch._columns, ("type_ids", "attention_mask"))),
        strict=True,
    )
    bounds = list(itertools.pairwise(batch.bounds.tolist()))
    return {name: [flat[start:end].tolist() for start, end in bounds] for name, flat in columns}


def _about_call(reference, call, with_look_ups):
    encoding = reference.encode(call)
    if isinstance(encoding, Outcome):
        yield Question("encode", call, lambda ours: fields_of(_encode(ours, call), FIELDS), encoding)
        return
    has_offsets = not reference.offsets_slide(call, encoding)
    is_defined = {"offsets": has_offsets, "tokens": not reference.shared_ids}
    names = [name for name in FIELDS if is_defined.get(name, True)]
    yield Question(
        "encode", call, lambda ours: fields_of(_encode(ours, call), names), fields_of(encoding, names)
    )
    # With truncation we stop reading early, and may not come to the character.
    if not reference.oracle.truncation and isinstance(drops := reference.drops(call), bool):
        yield Question("strict", call, lambda ours: _is_refused_if_strict(ours, call), drops)

    def of_last_window(encoding):
        return look_ups([encoding, *encoding.overflowing][-1], has_offsets)

    for ask in (lambda encoding: look_ups(encoding, has_offsets), of_last_window)[
        : 1 + bool(encoding.overflowing)
    ]:
        if with_look_ups and len(encoding) <= _MOST_TOKENS_LOOKED_UP:
            yield Question(
                "look up", call, lambda ours, ask=ask: ask(_encode(ours, call)), ask(encoding), False
            )


def _about_bulk(reference, bulk):
    bulk, rows = reference.encode_bulk(bulk)
    return Question("encode_batch", bulk, lambda ours: _encode_bulk(ours, bulk), rows)


def _about_row(reference, row, skip):
    known = [id for id in row if reference.oracle.id_to_token(id) is not None]
    expected = reference.decode(known, skip)
    return Question(
        "decode", (known, skip), lambda ours: ours.decode(known, skip_special_tokens=skip), expected, False
    )


def _about_vocabulary(reference):
    oracle = reference.oracle
    vocabulary = oracle.get_vocab()
    tokens = [
        *sorted(vocabulary)[:: len(vocabulary) // 50 + 1],
        *(t.content for t in reference.added.values()),
    ]
    ids = sorted({*map(vocabulary.get, tokens), len(vocabulary)} - reference.shared_ids - {None})

    def ask(tokenizer):
        found = {"token_to_id": list(map(tokenizer.token_to_id, tokens))}
        return found | {
            "id_to_token": list(map(tokenizer.id_to_token, ids)),
            "get_vocab": tokenizer.get_vocab(),
        }

    return Question("vocabulary", "the file", ask, ask(oracle), False)


def _questions(reference, calls, rows, bulks):
    questions = [] if reference.cannot_be_asked else [_about_vocabulary(reference)]
    for index, call in enumerate(calls):
        with_look_ups = len(calls) - index <= _MOST_LOOK_UPS and not reference.relabels_sequences
        questions += _about_call(reference, call, with_look_ups)
    encoded = [q.expected["ids"] for q in questions if isinstance(q.expected, dict) and "ids" in q.expected]
    texts = [call.text for call in calls if isinstance(call.text, str) and call == Call(call.text)]
    questions += [_about_bulk(reference, bulk) for bulk in [*bulks, Bulk(texts)] if bulk.texts]
    return questions + [
        _about_row(reference, row, skip) for row in [*rows, *encoded] for skip in (True, False)
    ]


def source_differences(source, calls, rows=(), bulks=(), variants=tuple(OPTIMIZATIONS)):
    reference = attempt(lambda: Reference(source))
    questions = [] if isinstance(reference, Outcome) else _questions(reference, calls, rows, bulks)
    for name in variants:
        tokenizer = _ours(lambda name=name: build(source, name))
        if isinstance(tokenizer, TokenloomError):
            # Refusing a file is fair if the oracle cannot encode with it either.
            if any(_shows_tokens(question.expected) for question in questions):
                yield Difference("load", name, "the file", tokenizer, "a tokenizer")
            return
        # The oracle's model may build a special token from split text. test_split_text.py covers the guard.
        tokenizer = wrap(core_of(tokenizer).without_guard())
        for aspect, inputs, ask, expected, depends_on_variant in questions:
            if depends_on_variant or name == variants[0]:
                answer = _ours(lambda ask=ask, tokenizer=tokenizer: ask(tokenizer))
                for detail, ours, theirs in _mismatches(aspect, answer, expected):
                    yield Difference(detail, name, inputs, ours, theirs)


def _shows_tokens(expected):
    return isinstance(expected, dict) and any(word is not None for word in expected.get("word_ids", ()))


def build(source, optimizations="default"):
    return wrap(
        Core.from_spec(parse(source.encode(), "case.json"), optimizations=OPTIMIZATIONS[optimizations])
    )


def differences(case, variants=tuple(OPTIMIZATIONS)):
    return source_differences(json.dumps(case.document), case.calls, case.rows, case.bulks, variants)


def assert_none(found):
    first = next(found, None)
    assert first is None, str(first)
