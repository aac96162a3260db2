"""Keeps the caller's text from becoming a control token, where not matching special tokens is not enough.

Some files do not mark the tokens that open and close turns as special, and some models can build a special
token from its ordinary characters. Chats are then encoded by a variant of the pipeline, which gives the same
ids for any text that spells no such token.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from tokenloom.chat.conversation import Conversation
from tokenloom.chat.framing import MARKER, framing_of
from tokenloom.compiler import Program, compile_spec
from tokenloom.encoding import Encoder, inputs
from tokenloom.errors import EncodeError
from tokenloom.spec import pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.record import Pattern


def turn_tokens(program: Program, config: Config, template: str) -> frozenset[str]:
    """Added tokens that delimit turns without being special. `<think>` is none: answers may spell it."""
    ordinary = program.added.ids.keys() - program.added.special
    if not ordinary:
        return frozenset()
    declared = config.raw.get("chat_control_tokens")
    found = [token for token in declared if isinstance(token, str)] if isinstance(declared, list) else []
    settings = {**config.special_tokens, "tools": None, "documents": None}
    if framing := framing_of(Conversation(template, [{"role": "user"}], settings, traced=False)):
        found += MARKER.findall(framing.after_answer)
        found += MARKER.findall(framing.before_answer)[:1] + MARKER.findall(framing.header.core)[:1]
    return frozenset(ordinary.intersection(found))


def guarded(program: Program, promoted: frozenset[str], unknown_id: int | None) -> Program:
    """The same Program if it needs no change. `promoted` tokens become special."""
    spec = program.spec
    if promoted:
        tokens = (replace(t, special=True) if t.content in promoted else t for t in spec.added_tokens)
        spec = replace(spec, added_tokens=tuple(tokens))
        program = compile_spec(spec, program.tuning, program.model)
    if not (built := _built_from_text(program, unknown_id)):
        return program
    cut = pre_tokenizers.Split(Pattern(_first_characters(built), is_regex=True), "MergedWithPrevious", False)
    splitters = (*spec.pre_tokenizers, cut)
    # A model is compiled for the step before it, if that is the byte map.
    is_mapped = any(isinstance(splitter, pre_tokenizers.ByteLevel) for splitter in splitters)
    model = None if is_mapped else program.model
    return compile_spec(replace(spec, pre_tokenizers=splitters), program.tuning, model)


def _built_from_text(program: Program, unknown_id: int | None) -> list[str]:
    """One character has no other spelling, and the unknown token stands for text anyway."""
    encoder = Encoder(program, None, None)
    encoder.warned_of_drops = True
    settings = encoder.prepare(False, False, True, False, False).settings
    built = []
    for token in sorted(program.added.special):
        id = program.model.vocabulary.id_of(token)
        if id is None or len(token) == 1 or id == unknown_id:
            continue
        probe = inputs.of_one(f"{token} {token}{token} x{token}x\n{token} 1{token}")
        try:
            if id in encoder.run(settings, probe, False, 1)[0].ids:
                built.append(token)
        except EncodeError:  # The vocabulary lacks a character of the probe, so nothing is ruled out.
            built.append(token)
    return built


def _first_characters(tokens: Iterable[str]) -> str:
    """A pattern for the first character of any of the tokens, where the rest follows."""
    rests = defaultdict(list)
    for token in tokens:
        rests[token[0]].append(_literal(token[1:]))
    return "|".join(f"{_literal(first)}(?={'|'.join(rest)})" for first, rest in rests.items())


def _literal(text: str) -> str:
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):X}}}" for char in text)
