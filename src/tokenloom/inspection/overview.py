"""The facts about one tokenizer. The names of the fields are those of `tokenloom info --json`."""

from tokenloom import _kernel
from tokenloom.compiler.offsets import why_no_token_lengths
from tokenloom.inspection import pipeline
from tokenloom.inspection.scripts import count_by_script
from tokenloom.spec import models
from tokenloom.spec.lengths import StoredPadding, Truncation
from tokenloom.spec.record import Record
from tokenloom.tokenizer import Tokenizer, core_of


class Special(Record, frozen=True):
    id: int
    token: str
    roles: list[str]
    flags: list[str]


class Shortcut(Record, frozen=True):
    name: str
    used: bool
    why_not: str | None


class Overview(Record, frozen=True):
    """What `tokenloom info` prints."""

    model: str
    vocab_size: int
    largest_id: int | None
    merges: int | None
    unknown_text: str
    encoding: list[str]
    decoding: list[str]
    scripts: dict[str, int]
    special_tokens: list[Special]
    """Also a token that has a role and is not special."""
    chat_templates: list[str]
    max_length: int | None
    max_word_length: int | None
    truncation: Truncation | None
    padding: StoredPadding | None
    plan: list[Shortcut]
    simd: str


def overview_of(tokenizer: Tokenizer) -> Overview:
    """Gathers the facts, which reads the whole vocabulary."""
    program = core_of(tokenizer).program
    model = program.spec.model
    largest_id = program.id_bound - 1
    return Overview(
        model=type(model).__name__,
        vocab_size=tokenizer.vocab_size,
        largest_id=None if largest_id < 0 else largest_id,
        merges=pipeline.merge_count(model),
        unknown_text=pipeline.unknown_text_handling(program),
        encoding=pipeline.encoding_stages(program),
        decoding=pipeline.decoding_stages(program),
        scripts=count_by_script(program),
        special_tokens=_specials(tokenizer),
        chat_templates=list(core_of(tokenizer).config.chat_templates),
        max_length=tokenizer.max_length,
        max_word_length=model.max_input_chars_per_word if isinstance(model, models.WordPiece) else None,
        truncation=program.spec.truncation,
        padding=program.spec.padding,
        plan=[
            Shortcut(name, why_not is None, why_not)
            for name, why_not in (
                *program.shortcuts,
                ("offsets from the lengths of tokens", why_no_token_lengths(program)),
            )
        ],
        simd=program.optimizations.simd or _kernel.simd_backends()[0],
    )


def _specials(tokenizer: Tokenizer) -> list[Special]:
    program = core_of(tokenizer).program
    ids = {role: program.id_of(token) for role, token in core_of(tokenizer).config.special_tokens.items()}
    ids |= {"unk_token": tokenizer.unk_token_id, "pad_token": tokenizer.pad_token_id}
    found = []
    listed = (*ids.values(), *map(program.id_of, program.added.special))
    for id in sorted({id for id in listed if id is not None}):
        added = program.added.tokens.get(id)
        flags = [
            flag for flag in ("lstrip", "rstrip", "single_word", "normalized") if getattr(added, flag, 0)
        ]
        token = program.added.contents.get(id) or program.token_of(id) or ""
        roles = [role.removesuffix("_token") for role, holder in ids.items() if holder == id]
        found.append(
            Special(id, token, roles, flags + ["not special"] * (token not in program.added.special))
        )
    return found
