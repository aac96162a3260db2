"""Keeps the caller's text from opening a turn or forging markup, where a file does not mark those as special.

Chats are then encoded by a variant of the pipeline, which gives the same ids for any text that spells no such
token.
"""

import functools
import re
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja import sandbox
from tokenloom.chat.jinja.sandbox import Rendering
from tokenloom.chat.jinja.turn_tracker import ASSISTANT_ROLES
from tokenloom.chat.turn_markers import MARKER, turn_markers_of
from tokenloom.compiler import Program, compile_spec
from tokenloom.spec.config import Config

# Words and runs of white space are added tokens too, in some vocabularies.
_LOOKS_LIKE_MARKUP = re.compile(r"[^\w\s].*[^\W\d_].*[^\w\s]")
_WRITE_MARKUP = ASSISTANT_ROLES | {"system", "developer"}


class Escapes(NamedTuple):
    """The added tokens that a template needs to be special, though they are not."""

    turns: frozenset[str]
    """They delimit turns, and no message may spell them."""
    markup: frozenset[str]
    """Such as `<think>`, which answers and system prompts may spell."""


def escapes_of(program: Program, config: Config, template: str) -> Escapes:
    """Learned from the template's own text, and from a tiny chat."""
    ordinary = program.added.ids.keys() - program.added.special
    if not ordinary:
        return Escapes(frozenset(), frozenset())
    turns, own = _turn_tokens(config, template), "\n".join(sandbox.compiled(template).literals.values())
    markup = (token for token in ordinary - turns if token in own and _LOOKS_LIKE_MARKUP.fullmatch(token))
    return Escapes(frozenset(ordinary & turns), frozenset(markup))


def plain_spans(chat: TemplateInput, text: str, rendering: Rendering, markup: frozenset[str]) -> list[int]:
    """The starts and ends of the stretches in which special tokens are only text."""
    pattern, first_letters = _search_for(markup)
    given = "".join(chain(*rendering.written.values())) if markup else ""
    # The search for one character is much the faster.
    if not (any(map(given.__contains__, first_letters)) and pattern.search(given)):
        return rendering.output.given_edges()
    plain: list[int] = []
    for run in rendering.given:
        start, end, turn = run.start, run.end, run.source.turn
        if turn is not None and chat.roles[turn] in _WRITE_MARKUP:
            for token in pattern.finditer(text, start, end):
                if start < token.start():
                    plain += start, token.start()
                start = token.end()
        if start < end:
            plain += start, end
    return plain


@functools.lru_cache(maxsize=64)
def _search_for(tokens: frozenset[str]) -> tuple[re.Pattern[str], set[str]]:
    longest_first = sorted(tokens, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first))), {token[0] for token in tokens}


def _turn_tokens(config: Config, template: str) -> set[str]:
    declared = config.raw.get("chat_control_tokens")
    found = [token for token in declared if isinstance(token, str)] if isinstance(declared, list) else []
    settings = {**config.special_tokens, "tools": None, "documents": None}
    if markers := turn_markers_of(TemplateInput(template, [{"role": "user"}], settings)):
        found += MARKER.findall(markers.after_answer)
        found += MARKER.findall(markers.before_answer)[:1] + MARKER.findall(markers.header.core)[:1]
    return set(found)


def with_special(program: Program, promoted: frozenset[str]) -> Program:
    """A Program in which the `promoted` tokens are special: the same one if there are none."""
    if not promoted:
        return program
    spec = program.spec
    tokens = (replace(t, special=True) if t.content in promoted else t for t in spec.added_tokens)
    return compile_spec(replace(spec, added_tokens=tuple(tokens)), program.optimizations, program.model)
