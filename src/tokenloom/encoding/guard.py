"""Keeps text from becoming a special token, where not searching for special tokens is not enough.

A model whose own vocabulary has such a token can build it from ordinary characters. Split text and chats are
then encoded by a variant of the model, which gives the same ids wherever the original gives no special one.
"""

from tokenloom import _kernel
from tokenloom.compiler import steps
from tokenloom.compiler.program import Program, compile_spec
from tokenloom.spec import models
from tokenloom.unicode.byte_alphabet import BYTE_OF_SYMBOL, fallback_byte


def guarded(program: Program) -> Program:
    """A Program whose model gives no special token but the unknown one. The same, if that holds already."""
    vocabulary, model, stage = program.model.vocabulary, program.spec.model, program.model.stage
    special = {program.added.ids[token] for token in program.added.special} - {program.unknown_id}
    tokens = {id: token for id in special if (token := vocabulary.token_of(id))}
    if isinstance(model, models.BPE) and isinstance(stage, _kernel.Bpe) and not model.ignore_merges:
        tokens = {id: token for id, token in tokens.items() if stage.may_spell(id)}
    hidden = frozenset(id for id, token in tokens.items() if not _is_alphabet(program, token))
    if hidden <= program.model.hidden:
        return program
    return compile_spec(program.spec, program.optimizations, hidden=hidden)


def _is_alphabet(program: Program, token: str) -> bool:
    """Whether ordinary text needs the token: as a byte, as the mark of a space, or for lack of a stand-in."""
    model = program.spec.model
    falls_back = isinstance(model, models.BPE) and model.byte_fallback
    if len(token) > 1:
        return falls_back and fallback_byte(token) is not None
    if token in BYTE_OF_SYMBOL and any(isinstance(step, steps.ByteMap) for step in program.steps):
        return True
    if program.unknown_id is None and not falls_back:
        return True
    stages = [step.stage for step in program.steps if not isinstance(step, steps.Added)]
    return all(any(token in piece for piece, *_ in _kernel.pieces(stages, text)) for text in ("a a", "1 1"))
