"""Runs one case on the oracle and on each tuning of our engine, and lists where they differ."""

import itertools
import json
import warnings
from dataclasses import dataclass

from tests.differential.cases import Call
from tests.differential.reference import FIELDS, Outcome, Reference, attempt, fields_of
from tokenloom import TokenloomError, TokenloomWarning
from tokenloom.compiler import Tuning
from tokenloom.formats.tokenizer_json import parse
from tokenloom.tokenizer import _from_spec

TUNINGS = {
    "default": Tuning(),
    "plain": Tuning(text_cuts=False, merge_cuts=False, cache_bytes=0),
    "cramped": Tuning(cache_bytes=4096, span_bytes=16, simd="portable"),
}


@dataclass(frozen=True)
class Difference:
    aspect: str
    tuning: str
    given: object
    ours: object
    expected: object

    def __str__(self):
        ours, expected, place = self.ours, self.expected, ""
        if isinstance(ours, list | str) and isinstance(expected, list | str) and len(expected) > 30:
            first = next(i for i, (a, b) in enumerate(itertools.zip_longest(ours, expected)) if a != b)
            window = slice(max(first - 3, 0), first + 6)
            ours, expected, place = ours[window], expected[window], f" near {first}"
        head = f"{self.aspect}{place} ({self.tuning} tuning) on {self.given!r:.300}"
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


def _encodings(reference, calls):
    """Each call, the fields to compare, and their values."""
    for call in calls:
        encoding = reference.encode(call)
        if isinstance(encoding, Outcome):
            yield call, FIELDS, encoding
        else:
            names = [name for name in FIELDS if name != "offsets" or not reference.drops_text(call)]
            yield call, names, fields_of(encoding, names)


def _batch(reference, encodings):
    """The texts that encode alone, and their rows when they go together."""
    texts = [
        call.text
        for call, _, fields in encodings
        if isinstance(fields, dict) and isinstance(call.text, str) and call == Call(call.text)
    ]
    reference.oracle.encode_special_tokens = False
    return texts, attempt(lambda: [row.ids for row in reference.oracle.encode_batch_fast(texts)])


def _encode(tokenizer, call, names):
    options = {"add_special_tokens": call.special, "split_special_tokens": call.split_special}
    return fields_of(tokenizer.encode(call.text, pair=call.pair, **options), names)


def _encode_batch(tokenizer, texts):
    batch = tokenizer.encode_batch(texts)
    return [batch.ids[start:end].tolist() for start, end in itertools.pairwise(batch.bounds)]


def _questions(reference, calls, rows):
    """What is asked, about what, how to ask our tokenizer, and the right answer."""
    encodings = list(_encodings(reference, calls))
    for call, names, fields in encodings:
        yield "encode", call, lambda ours, call=call, names=names: _encode(ours, call, names), fields
    texts, batch = _batch(reference, encodings)
    if texts:
        yield "encode_batch", texts, lambda ours: _encode_batch(ours, texts), batch
    rows = rows + [fields["ids"] for *_, fields in encodings if isinstance(fields, dict)]
    for row, skip in itertools.product(rows, (True, False)):
        known = [id for id in row if reference.oracle.id_to_token(id) is not None]

        def decode(ours, known=known, skip=skip):
            return ours.decode(known, skip_special_tokens=skip)

        yield "decode", (known, skip), decode, reference.decode(known, skip)


def source_differences(source, calls, rows=(), tunings=tuple(TUNINGS)):
    reference = attempt(lambda: Reference(source))
    questions = [] if isinstance(reference, Outcome) else list(_questions(reference, calls, list(rows)))
    for name in tunings:
        tokenizer = _ours(lambda name=name: _from_spec(parse(source.encode(), "case.json"), TUNINGS[name]))
        if isinstance(tokenizer, TokenloomError):
            # Refusing a file is fair if the oracle cannot encode with it either.
            if any(isinstance(expected, dict) for *_, expected in questions):
                yield Difference("load", name, "the file", tokenizer, "a tokenizer")
            return
        for aspect, given, ask, expected in questions:
            answer = _ours(lambda ask=ask, tokenizer=tokenizer: ask(tokenizer))
            for detail, ours, theirs in _mismatches(aspect, answer, expected):
                yield Difference(detail, name, given, ours, theirs)


def differences(case, tunings=tuple(TUNINGS)):
    return source_differences(json.dumps(case.document), case.calls, case.rows, tunings)


def assert_none(found):
    first = next(found, None)
    assert first is None, str(first)
