"""Adds tokens to a tokenizer, and compiles an edited one. No id moves."""

from collections.abc import Iterable

from msgspec.structs import replace

from tokenloom.compiler import added, compile_spec
from tokenloom.core import Core
from tokenloom.errors import TokenloomError
from tokenloom.formats import portable
from tokenloom.formats.hf_classes import class_of
from tokenloom.formats.model_files import ModelFiles
from tokenloom.spec import Spec
from tokenloom.spec.config import Config


def with_tokens(core: Core, contents: Iterable[str], *, special: bool) -> Core:
    """See `Tokenizer.with_tokens`."""
    program = core.program
    tokens = added.extended(
        program.spec.added_tokens, program.added, program.model.vocabulary, contents, special
    )
    for token in tokens:
        if program.id_of(token.content) is None and (owner := program.token_of(token.id)) is not None:
            raise TokenloomError(
                f"{token.content!r} would get id {token.id}, which {owner!r} has, because the "
                "vocabulary's ids have gaps. In tokenizer.json, fill the gaps of `model.vocab`, or give "
                "the token a free id there."
            )
    if class_of(core.config) and portable.differences(program.spec):
        # Such a class is written in Python, and looks for its added tokens before it normalizes.
        tokens = tuple(t if t.content in program.added.ids else replace(t, normalized=False) for t in tokens)
    if tokens == program.spec.added_tokens:
        return core
    spec = replace(program.spec, added_tokens=tokens)
    return core.with_program(compile_spec(spec, program.optimizations, program.model))


def rebuilt(core: Core, spec: Spec, config: Config, model_files: ModelFiles) -> Core:
    """An edited `core`. The Spec has every token that the config names, with its real id."""
    program = core.program
    if spec != program.spec:
        shared = program.model if spec.model is program.spec.model else None
        program = compile_spec(spec, program.optimizations, shared)
    # What the config declared of added tokens is in the Spec, and must not undo the edit when it is read.
    config = replace(config, added_tokens=spec.added_tokens if config.added_tokens else (), token_flags={})
    return Core(program, config, core.source_files, core.folder, model_files=model_files)
