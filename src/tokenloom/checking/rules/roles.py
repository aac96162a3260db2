"""The tokens that begin, end and pad a text, as the tokenizer's and the model's configs name them."""

from collections.abc import Iterator

from tokenloom.checking import edits
from tokenloom.checking.context import GENERATION_CONFIG, MODEL_CONFIG, Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.wording import and_others, listed
from tokenloom.formats.config_files import CONFIG
from tokenloom.formats.fields import quoted

# Not so a mask or an image's token, which a model for another task may have shed on purpose.
_ROLES_USED_UNASKED = ("bos_token", "eos_token", "pad_token", "unk_token")
_NUMBERS = ("vocab_size", "bos_token_id", "eos_token_id", "pad_token_id")


def missing_tokens(context: LoadedContext) -> Iterator[Diagnostic]:
    runner, config = context.runner, context.config
    declared = {token.content for token in (*context.spec.added_tokens, *config.added_tokens)}
    named = dict.fromkeys(config.extra_special_tokens, "additional_special_tokens")
    named |= {token: role for role, token in reversed(config.special_tokens.items())}
    new = [t for t in runner.program.added.ids if t in named and t not in declared]
    new = [token for token in new if runner.program.model.vocabulary.id_of(token) is None]
    if not new:
        return
    first = new[0]
    alike = [token for token in declared if _letters(token) == _letters(first) and _letters(first)]
    edit = edits.set_fields(added_tokens=runner.core.spec.added_tokens)
    yield Diagnostic(
        "missing-role-token",
        "warning",
        context.at_role(named[first]),
        f"`{named[first]}` names {quoted(first)}, which is not in the vocabulary, so it silently gets the "
        f"new id {runner.program.id_of(first)}, which the model may not have{and_others(len(new), 'token')}.",
        f"Name a token that exists{f', such as {quoted(min(alike))}' if alike else ''}, or add this one and "
        "grow the model's embeddings.",
        runner.show(first),
        (Fix(f"added {listed(new)} to the added tokens", edit, is_safe=False),),
    )


def mistyped_numbers(context: Context) -> Iterator[Diagnostic]:
    """The other rules pass over these, which must not look like approval."""
    for name in (MODEL_CONFIG, GENERATION_CONFIG):
        top = context.documents.get(name, {})
        for path, node in (("$", top), ("$.text_config", top.get("text_config"))):
            for setting in _NUMBERS:
                value = node.get(setting) if isinstance(node, dict) else None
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
        for role in ("bos", "eos", "pad"):
            setting, token = f"{role}_token_id", context.config.special_tokens.get(f"{role}_token")
            ids = ids_in(context.documents.get(name, {}).get(setting))
            true_id = None if token is None else program.id_of(token)
            if not ids or true_id in ids:
                continue
            stray = [id for id in ids if id not in program.added.tokens]
            # Any special token can pad, and which token ends a chat's turn has a rule of its own.
            is_tolerable = role == "pad" or true_id is None or bool(context.config.chat_templates)
            if not stray and is_tolerable:
                continue
            id = (stray or ids)[0]
            if (owner := program.token_of(id)) is not None and true_id is None:
                continue
            kept = [one for one in ids if one not in stray and role == "eos"]
            value = [*kept, true_id] if kept else true_id
            fix = Fix(f"set `{setting}` to {value}", edits.set_keys(name, {setting: value}), is_safe=True)
            truth = "" if token is None else f", while `{role}_token` is {quoted(token)}, id {true_id}"
            yield Diagnostic(
                "wrong-role-id",
                "error" if stray and role == "eos" else "warning",
                context.in_file(name, f"$.{setting}"),
                f"The model takes id {id} for {role.upper()}, "
                f"{'which no token has' if owner is None else f'which is {quoted(owner)}'}{truth}.",
                f"Set `{setting}` to {'the id of a special token' if token is None else value}.",
                None if token is None else context.runner.show(token),
                () if token is None else (fix,),
            )


def embeddings(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    size, path = model_setting(context, "vocab_size")
    if size is None or runner.id_bound <= size:
        return
    program = runner.program
    named = context.config.special_tokens
    roles = (program.id_of(named[role]) for role in _ROLES_USED_UNASKED if role in named)
    usual = (*runner.prefix_ids, *runner.suffix_ids, *roles)
    beyond = sorted(id for id in (*runner.vocabulary.values(), *program.added.tokens) if id >= size)
    # A spare special token does no harm until somebody writes it.
    needed = [
        id for id in beyond if id in usual or program.added.contents.get(id) not in program.added.special
    ]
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


def padding(context: Context) -> Iterator[Diagnostic]:
    tokens = context.config.special_tokens
    runner = context.runner if isinstance(context, LoadedContext) else None
    has_pad = runner is not None and runner.tokenizer.pad_token_id is not None
    if context.has_config and not has_pad and "pad_token" not in tokens:
        yield Diagnostic(
            "no-pad-token",
            "note",
            context.in_file(CONFIG, "$.pad_token"),
            "There is no padding token, so transformers refuses to pad, and tokenloom pads with id 0.",
            "Name a special token that the text never holds as `pad_token`.",
        )
    if runner and (token := tokens.get("pad_token")) and token == tokens.get("eos_token"):
        id = runner.program.id_of(token)
        yield Diagnostic(
            "pad-is-eos",
            "warning" if context.config.chat_templates else "note",
            context.at_role("pad_token"),
            f"{quoted(token)} both pads and ends a text, so training that masks the padding id never teaches "
            "the model to stop.",
            "Pad with another special token, or mask by position and not by id.",
            Evidence(token, f"encodes to {runner.ids(token)}, and rows are padded with {id}"),
        )


def ids_in(value: object) -> list[int]:
    """A model's config has one id, a list of them, or null."""
    return [id for id in (value if isinstance(value, list) else [value]) if type(id) is int]


def model_setting(context: Context, *names: str) -> tuple[int | None, str]:
    """The first of these numbers that config.json has, and its path. A multimodal model nests them."""
    top = context.documents.get(MODEL_CONFIG, {})
    for path, node in (("$.text_config", top.get("text_config")), ("$", top)):
        for name in names:
            if isinstance(node, dict) and type(value := node.get(name)) is int and value > 0:
                return value, f"{path}.{name}"
    return None, "$"


def _letters(token: str) -> str:
    return "".join(filter(str.isalnum, token)).lower()
