"""Gives tokens other names at the same ids, wherever a tokenizer spells them."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from tokenloom.compiler.added import checked_content
from tokenloom.core import Core
from tokenloom.editing import post_processor, tokens
from tokenloom.errors import TokenloomError
from tokenloom.spec import AddedToken, Spec, decoders, models
from tokenloom.spec.config import Config
from tokenloom.spec.traits import merges_of, pieces_of, raw
from tokenloom.wording import quoted

Names = Mapping[str, str]

_WORD = r"(##|▁)?\w+(</w>)?"
_ONE_SYMBOL = r"(?s)(##)?.(</w>)?"
_BYTE = r"<0x[0-9A-F]{2}>"


def with_renamed_tokens(core: Core, names: Names) -> Core:
    """See `Tokenizer.with_renamed_tokens`."""
    from tokenloom.editing import template_text  # It needs Jinja, which takes long to import.

    names = _checked(core, names)
    if not names:
        return core
    # A template can only mean a token that is looked for in text.
    in_text = {old: new for old, new in names.items() if old in core.program.added.ids}
    config = _config(core.config, names)
    templates = template_text.renamed(core.chat.templates, in_text, core.program.added.ids)
    if templates != core.chat.templates:
        config = replace(config, chat_templates=templates)
    model_files = core.model_files.rewritten(lambda document: _in_json(document, names))
    edited = tokens.rebuilt(core, _spec(core, names), config, model_files)
    template_text.check_renamed(core.chat, edited.chat, in_text)
    return edited


def _checked(core: Core, names: Names) -> Names:
    if not isinstance(names, Mapping):
        raise TokenloomError(
            f"Give each old name with its new one, as in {{'<old>': '<new>'}}, not {names!r:.60}."
        )
    id_of, uses = core.program.id_of, Counter(map(checked_content, names.values()))
    for old, new in names.items():
        if id_of(checked_content(old)) is None:
            raise _refusal(old, "there is no such token", "Spell it as the vocabulary does.")
        if uses[new] > 1 or (new not in names and id_of(new) is not None):
            raise _refusal(old, f"{quoted(new)} would have two ids", "Choose another name.")
    return {old: new for old, new in names.items() if old != new}


def _refusal(
    token: str, cause: str, hint: str = "Rename an unused token, or add a new one."
) -> TokenloomError:
    return TokenloomError(f"{quoted(token)} cannot be renamed: {cause}.", code="cannot-rename", hint=hint)


def _spec(core: Core, names: Names) -> Spec:
    spec, program = core.spec, core.program

    def name(token: str) -> str:
        return names.get(token, token)

    added = [replace(token, content=name(token.content)) for token in spec.added_tokens]
    # A renumbered model finds tokens by their old names.
    inner = spec.model.inner if isinstance(spec.model, models.Renumbered) else spec.model
    in_model = {old: id for old in names if (id := program.model.vocabulary.id_of(old)) is not None}
    for old, id in in_model.items():
        is_added = old in program.added.ids
        if not is_added and re.fullmatch(_ONE_SYMBOL, old) and type(spec.model) is not models.WordLevel:
            raise _refusal(old, "it is a symbol that texts are spelled with")
        if re.fullmatch(_BYTE, old) and getattr(inner, "byte_fallback", False):
            raise _refusal(old, "it is a byte that texts are spelled with")
        # No merge makes the new name, and a pre-tokenizer cuts up all but a word.
        if not is_added and (
            isinstance(spec.model, models.BPE | models.Renumbered) or not re.fullmatch(_WORD, names[old])
        ):
            added.append(AddedToken(id, names[old]))
    if in_model and isinstance(inner, models.BPE):
        _check_merges(inner, names)
    spec = replace(
        spec,
        model=_model(spec.model, names) if in_model else spec.model,
        added_tokens=tuple(added),
        padding=spec.padding and replace(spec.padding, token=name(spec.padding.token)),
        decoders=spec.decoders
        and tuple(
            replace(
                step, pad_token=name(step.pad_token), word_delimiter_token=name(step.word_delimiter_token)
            )
            if isinstance(step, decoders.CTC)
            else step
            for step in spec.decoders
        ),
    )
    return post_processor.replaced(spec, lambda token, _: (name(token[0]), token[1]))


def _model(model: models.Model, names: Names) -> models.Model:
    if isinstance(model, models.Unigram):
        return replace(model, vocab=raw([(names.get(one, one), score) for one, score in pieces_of(model)]))
    vocab = {names.get(token, token): id for token, id in msgspec.json.decode(model.vocab).items()}
    unknown = model.unk_token and names.get(model.unk_token, model.unk_token)
    return replace(model, vocab=raw(vocab), unk_token=unknown)


def _check_merges(model: models.BPE, names: Names) -> None:
    prefix = len(model.continuing_subword_prefix or "")
    for left, right in merges_of(model):
        for token in (left, right, left + right[prefix:]):
            if token in names:
                raise _refusal(token, f"the merge of {quoted(left)} and {quoted(right)} needs it")


def _config(config: Config, names: Names) -> Config:
    return replace(
        config,
        special_tokens={role: names.get(token, token) for role, token in config.special_tokens.items()},
        extra_special_tokens=tuple(names.get(token, token) for token in config.extra_special_tokens),
        raw=_in_json(config.raw, names),
    )


def _in_json(value: Any, names: Names) -> Any:
    """Keys and values that are a token. A bare word, such as `left`, may mean anything there, and stays."""
    match value:
        case str() if value in names and not re.fullmatch(r"\w+", value):
            return names[value]
        case list():
            return [_in_json(item, names) for item in value]
        case dict():
            return {_in_json(key, names): _in_json(item, names) for key, item in value.items()}
        case _:
            return value
