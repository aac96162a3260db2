"""The tokens that begin, end and pad a text, as the tokenizer's and the model's configs name them."""

from collections.abc import Iterator

from tokenloom.checking import edits
from tokenloom.checking.context import Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Fix
from tokenloom.formats.config_files import MODEL_CONFIG
from tokenloom.formats.model_config import ids_in, sections, vocab_size
from tokenloom.formats.model_files import GENERATION_CONFIG
from tokenloom.wording import and_others, listed, quoted

# Not so a mask or an image's token, which a model for another task may have shed on purpose.
_ROLES_USED_UNASKED = ("bos_token", "eos_token", "pad_token", "unk_token")
# Models round their embeddings up, so a tokenizer may have somewhat fewer ids.
_LEAST_USED_SHARE, _SPARE_ROWS = 0.9, 128
_NUMBERS = ("vocab_size", "bos_token_id", "eos_token_id", "pad_token_id")


def missing_tokens(context: LoadedContext) -> Iterator[Diagnostic]:
    runner, config = context.runner, context.config
    named = dict.fromkeys(config.extra_special_tokens, "additional_special_tokens")
    named |= {token: role for role, token in reversed(config.special_tokens.items())}
    new = [t for t in runner.program.added.ids if t in named and not context.has_token(t)]
    new = [token for token in new if token not in _unused_tokens(context)]
    if not new:
        return
    first = new[0]
    alike = [
        token for token in context.declared_tokens if _letters(token) == _letters(first) and _letters(first)
    ]
    edit = edits.set_fields(added_tokens=runner.core.spec.added_tokens)
    fix = Fix(f"added {listed(new)} to the added tokens", edit, is_safe=False)
    if alike and named[first] in config.special_tokens:
        # To add a misspelling would leave the model's own token unused.
        fix = Fix(
            f"set `{named[first]}` to {quoted(min(alike))}", edits.set_role(named[first], min(alike)), False
        )
    yield Diagnostic(
        "missing-role-token",
        "warning",
        context.at_role(named[first]),
        f"`{named[first]}` names {quoted(first)}, which is not in the vocabulary, so it silently gets the "
        f"new id {runner.program.id_of(first)}, which the model may not have{and_others(len(new), 'token')}.",
        f"Name a token that exists{f', such as {quoted(min(alike))}' if alike else ''}, or add this one and "
        "grow the model's embeddings.",
        runner.show(first),
        (fix,),
    )


def mistyped_numbers(context: Context) -> Iterator[Diagnostic]:
    """The other rules pass over these, which must not look like approval."""
    for name in (MODEL_CONFIG, GENERATION_CONFIG):
        for path, node in sections(context.documents.get(name, {})):
            for setting in _NUMBERS:
                value = node.get(setting)
                values = value if isinstance(value, list) else [value]
                if wrong := [one for one in values if isinstance(one, str | float | bool)]:
                    yield Diagnostic(
                        "invalid-field",
                        "warning",
                        context.in_file(name, f"{path}.{setting}"),
                        f"`{setting}` holds {wrong[0]!r:.60} where a whole number belongs, so it was not "
                        "checked and other programs may refuse it.",
                        "Write a whole number, without quotes or a decimal point.",
                    )


def model_ids(context: LoadedContext) -> Iterator[Diagnostic]:
    program = context.runner.program
    for name in (MODEL_CONFIG, GENERATION_CONFIG):
        for role in ("pad",) if context.is_ctc else ("bos", "eos", "pad"):
            setting, token = f"{role}_token_id", context.config.special_tokens.get(f"{role}_token")
            ids = ids_in(context.documents.get(name, {}).get(setting))
            true_id = None if token is None else program.id_of(token)
            if not ids or true_id in ids:
                continue
            stray = [id for id in ids if id not in program.added.tokens]
            # Any special token can pad, and which token ends a chat's turn has a rule of its own.
            is_tolerable = role == "pad" or true_id is None or bool(context.config.chat_templates)
            if not stray and is_tolerable and not context.is_ctc:
                continue
            id = (stray or ids)[0]
            if (owner := program.token_of(id)) is not None and true_id is None:
                continue
            kept = [one for one in ids if one not in stray and role == "eos"]
            value = [*kept, true_id] if kept else true_id
            # Of two special tokens, either may be the one that the model was trained with.
            is_safe = bool(stray or kept)
            fix = Fix(f"set `{setting}` to {value}", edits.set_keys(name, {setting: value}), is_safe)
            # A CTC model's padding id is its blank, which training has settled.
            is_fixable = token is not None and _suits_model(context, token) and not context.is_ctc
            truth = "" if token is None else f", while `{role}_token` is {quoted(token)}, id {true_id}"
            yield Diagnostic(
                "wrong-role-id",
                "error" if stray and role == "eos" else "warning",
                context.in_file(name, f"$.{setting}"),
                f"The model takes id {id} for {role.upper()}, "
                f"{'which no token has' if owner is None else f'which is {quoted(owner)}'}{truth}.",
                f"Set `{setting}` to {value}."
                if is_fixable
                else f"Use the model's own tokenizer, and make `{role}_token` and `{setting}` agree.",
                None if token is None else context.runner.show(token),
                (fix,) if is_fixable else (),
            )


def embeddings(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    size, path = vocab_size(context.documents)
    if size is None or runner.id_bound <= size:
        return
    program = runner.program
    named = context.config.special_tokens
    roles = (program.id_of(named[role]) for role in _ROLES_USED_UNASKED if role in named)
    usual = (*runner.prefix_ids, *runner.suffix_ids, *roles)
    beyond = sorted(id for id in (*runner.vocabulary.values(), *program.added.tokens) if id >= size)
    beyond = [id for id in beyond if program.token_of(id) not in _unused_tokens(context)]
    if not beyond:
        return
    # A spare special token does no harm until somebody writes it.
    spare = {program.added.ids[token] for token in program.added.special}
    # Nor does the unknown token of a class that drops unknown characters.
    if context.config.raw.get("normalize") and "unk_token" not in named and program.unknown_id is not None:
        spare.add(program.unknown_id)
    needed = [id for id in beyond if id in usual or id not in spare]
    id = (needed or beyond)[0]
    example = next(
        (text for text in (runner.decode([id]), program.token_of(id) or "") if id in runner.ids(text)), None
    )
    yield Diagnostic(
        "id-past-embeddings",
        "error" if needed else "warning",
        context.in_file(MODEL_CONFIG, path),
        f"The model has {size:,} embeddings, but {quoted(program.token_of(id))} has id {id}, so the model "
        f"fails on it{and_others(len(set(beyond)), 'token')}.",
        f"Grow the model's embeddings, and `vocab_size`, to {runner.id_bound:,}.",
        None if example is None else runner.show(example),
    )


def _unused_tokens(context: LoadedContext) -> set[str | None]:
    """The class of CTC models names a BOS and an EOS whether or not the model has them."""
    roles = context.config.special_tokens
    return {roles.get("bos_token"), roles.get("eos_token")} if context.is_ctc else set()


def _suits_model(context: LoadedContext, token: str) -> bool:
    """If not, the model's config is right, and it is the tokenizer's token or vocabulary that is wrong."""
    size, runner = vocab_size(context.documents)[0], context.runner
    is_own = size is None or _LEAST_USED_SHARE * size <= runner.id_bound + _SPARE_ROWS
    is_special = token in context.declared_tokens or not runner.spell(token).strip().isalnum()
    has_row = size is None or (runner.program.id_of(token) or 0) < size
    return is_own and is_special and has_row and context.has_token(token)


def _letters(token: str) -> str:
    return "".join(filter(str.isalnum, token)).lower()
