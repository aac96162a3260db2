"""Keeps the caller's text from opening or closing a turn, where a file does not mark those tokens as special.

Chats are then encoded by a variant of the pipeline, which gives the same ids for any text that spells no such
token.
"""

from msgspec.structs import replace

from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.turn_markers import MARKER, turn_markers_of
from tokenloom.compiler import Program, compile_spec
from tokenloom.spec.config import Config


def turn_tokens(program: Program, config: Config, template: str) -> frozenset[str]:
    """Added tokens that delimit turns without being special. `<think>` is none: answers may spell it."""
    ordinary = program.added.ids.keys() - program.added.special
    if not ordinary:
        return frozenset()
    declared = config.raw.get("chat_control_tokens")
    found = [token for token in declared if isinstance(token, str)] if isinstance(declared, list) else []
    settings = {**config.special_tokens, "tools": None, "documents": None}
    if markers := turn_markers_of(TemplateInput(template, [{"role": "user"}], settings, traced=False)):
        found += MARKER.findall(markers.after_answer)
        found += MARKER.findall(markers.before_answer)[:1] + MARKER.findall(markers.header.core)[:1]
    return frozenset(ordinary.intersection(found))


def with_special(program: Program, promoted: frozenset[str]) -> Program:
    """A Program in which the `promoted` tokens are special: the same one if there are none."""
    if not promoted:
        return program
    spec = program.spec
    tokens = (replace(t, special=True) if t.content in promoted else t for t in spec.added_tokens)
    return compile_spec(replace(spec, added_tokens=tuple(tokens)), program.optimizations, program.model)
