"""Derives how a template writes tool calls, from turns that differ in one thing."""

import contextlib
import json
from typing import Any

from tokenloom.chat.replies.derive import padding_of
from tokenloom.chat.replies.grammar import CallFormat, Envelope, Grammar, Parameters
from tokenloom.chat.replies.marked_text import (
    ARGUMENTS,
    ID,
    INDEX,
    KEY,
    NAME,
    OBJECT,
    SLOTS,
    VALUE,
    Phrase,
    common_end,
    common_start,
    has_marker,
    is_marker,
    phrase_of,
    without_end,
    without_start,
)
from tokenloom.chat.replies.probes import CONTENT, IDS, KEYS, NAMES, NUMBER, WORD, Probes, calls
from tokenloom.chat.tiny_chats import Message

_STARTS = ("start", "after reasoning")
_TWO_STRINGS = dict.fromkeys(KEYS, WORD)
_SLOT_OF = dict.fromkeys(NAMES, NAME) | dict.fromkeys(IDS, ID) | dict.fromkeys(KEYS, KEY)
_SLOT_OF |= {WORD: VALUE, str(NUMBER): VALUE}


class UnknownFormatError(Exception):
    """Its text says why, as the end of a sentence about the template."""


def with_calls(grammar: Grammar, probes: Probes) -> Grammar:
    """Raises UnknownFormatError if the calls are in no format that can be read back."""
    one = calls(_TWO_STRINGS)
    if WORD not in (text := probes.turn(one)):
        raise UnknownFormatError("it does not write tool calls")
    text, envelope = _with_json_slots(text)
    parameters = _parameters(probes, _with_slots(text)) if WORD in text else None

    def shape(fields: Message, next_role: str = "") -> Phrase:
        units = phrase_of(_with_slots(_with_json_slots(probes.turn(fields, next_role))[0]))
        units = units[len(common_start(units, grammar.header)) :]
        units = tuple(INDEX if unit in ("0", "1") else unit for unit in units)
        return _with_parameter_slots(units, parameters) if parameters else units

    lead, body, tail = _around_slots(shape(one))
    if not {OBJECT, NAME} & set(body):
        raise UnknownFormatError("it does not write the name of a tool that is called")
    known = [*grammar.content_openers, *grammar.content_closers, *grammar.fillers, *grammar.ends]
    known += grammar.reasoning[:2] if grammar.reasoning else ()
    lead = without_start(lead, known)
    _, both, last = _around_slots(shape(calls(_TWO_STRINGS, _TWO_STRINGS)))
    # Some templates close the list only after a second call.
    tail, ends = _without_end(grammar, last or tail, _around_slots(shape(one, "tool"))[2])
    opener, closer, separator = lead, tail, phrase_of("")
    if len(both) >= 2 * len(body):
        between = both[len(body) : -len(body)]
        opener = common_end(lead, between)
        closer = common_start(tail, without_end(between, opener))
        separator = without_start(without_end(between, opener)[len(closer) :], known)
    format = CallFormat(
        without_end(lead, opener), opener, body, closer, separator, tail[len(closer) :], envelope, parameters
    )
    if parameters and not closer:
        raise UnknownFormatError("nothing shows where the arguments of a call end")
    grammar = grammar._replace(ends=grammar.ends + ends)
    content_opener = grammar.content_openers[0]
    if has_marker(content_opener[-1:]) and content_opener[-1] in body and body[0] == NAME and opener:
        format = format._replace(header_end=content_opener[-1])
    format = format._replace(after_content=lead if has_marker(lead) else None)
    if CONTENT in (before := _around_slots(shape(one | {"content": CONTENT}))[0]):
        at = before.index(CONTENT)
        opens_content = without_start(before[:at], grammar.reasoning[:2] if grammar.reasoning else ())
        gap = without_start(before[at + 1 :], known)
        padding = {"before calls": padding_of(probes, one, CONTENT, 1)}
        if len(space := padding_of(probes, one, CONTENT, 0).space) > len(grammar.padding["start"].space):
            padding |= {side: grammar.padding[side]._replace(longer=space) for side in _STARTS}
        grammar = grammar._replace(
            content_openers=(*grammar.content_openers, without_start(opens_content, known)),
            padding=grammar.padding | padding,
        )
        format = format._replace(after_content=gap if gap == before[at + 1 :] else format.after_content)
    return grammar._replace(calls=format)


def _with_slots(text: str) -> str:
    for word, slot in _SLOT_OF.items():
        text = text.replace(word, slot)
    return text


def _with_json_slots(text: str) -> tuple[str, Envelope | None]:
    """Puts a slot in the place of each JSON object that is a call, or the arguments of one."""
    envelope, at = None, -1
    while (at := text.find("{", at + 1)) >= 0:
        with contextlib.suppress(ValueError):
            value, end = json.JSONDecoder().raw_decode(text, at)
            if value == _TWO_STRINGS:
                text = text[:at] + ARGUMENTS + text[end:]
            elif keys := _envelope(value):
                text, envelope = text[:at] + OBJECT + text[end:], keys
    return text, envelope


def _envelope(call: dict[str, Any]) -> Envelope | None:
    def key_of(*values: Any) -> str | None:
        return next((key for key, value in call.items() if value in values), None)

    name, arguments = key_of(*NAMES), key_of(_TWO_STRINGS, json.dumps(_TWO_STRINGS))
    if arguments is None or not (name or arguments in NAMES):
        return None
    return Envelope(name, arguments if name else None, key_of(*IDS, "0", "1"))


def _parameters(probes: Probes, text: str) -> Parameters:
    """From `NAME lead KEY before VALUE between KEY before VALUE tail`, and the same with a number."""
    number = _with_slots(probes.turn(calls({"qznumber": NUMBER})).replace("qznumber", KEY))
    if [char for char in text if char in KEY + VALUE] != [KEY, VALUE] * 2 or VALUE not in number:
        raise UnknownFormatError("it does not write each argument once, after its name")
    lead, before, between, _, tail = text.replace(VALUE, KEY).split(KEY)
    before_value, before_string = phrase_of(number.partition(KEY)[2].partition(VALUE)[0]), phrase_of(before)
    quote = before_string[-1] if before_string[:-1] == before_value else ""
    inner, last = phrase_of(between)[bool(quote) :], phrase_of(tail)[bool(quote) :]
    closer = common_start(inner, last)
    opener = common_end(phrase_of(lead), inner[len(closer) :])
    if not before_value or not (quote or closer):
        raise UnknownFormatError("nothing shows where the value of an argument ends")
    return Parameters(
        opener=opener,
        before_value=before_value,
        before_string=before_value if quote else before_string,
        closer=closer,
        separator=without_end(inner[len(closer) :], opener),
        quote=quote,
        escapes=f"{WORD}\\\\" in probes.turn(calls({KEYS[0]: f"{WORD}\\"})),
        padding=(before.removeprefix(before.rstrip()), between.removesuffix(between.lstrip())),
    )


def _with_parameter_slots(units: Phrase, syntax: Parameters) -> Phrase:
    while KEY in units and units.count(VALUE) > 1:
        last = units.index(VALUE, units.index(VALUE) + 1)
        start, stop = (
            units.index(KEY) - len(syntax.opener),
            last + 1 + bool(syntax.quote) + len(syntax.closer),
        )
        units = (*units[:start], ARGUMENTS, *units[stop:])
    return units


def _around_slots(units: Phrase) -> tuple[Phrase, Phrase, Phrase]:
    """What stands before the first slot, from there to the last, and after that."""
    slots = [at for at, unit in enumerate(units) if unit in SLOTS]
    return (
        (units[: slots[0]], units[slots[0] : slots[-1] + 1], units[slots[-1] + 1 :]) if slots else ((),) * 3
    )


def _without_end(grammar: Grammar, tail: Phrase, onward: Phrase) -> tuple[Phrase, tuple[Phrase, ...]]:
    """The tail of a call up to the end of the turn, and that end if answers have another."""
    for at in range(len(tail)):
        if any(tail[at : at + len(end)] == end for end in grammar.ends):
            return tail[:at], ()
    following = onward[len(tail) : len(tail) + 1]
    if not grammar.is_closed and has_marker(following):
        return tail, (following,)
    return (tail[:-1], (tail[-1:],)) if tail and is_marker(tail[-1]) else (tail, ())
