"""The padding token, which training masks wherever its id stands."""

import re
from collections.abc import Iterator

from tokenloom.checking import edits, trial_chats
from tokenloom.checking.context import Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix, Severity
from tokenloom.formats.config_files import CONFIG
from tokenloom.wording import quoted

CODES = ("no-pad-token", "pad-is-eos", "pad-is-turn-marker", "pad-is-ordinary")

_IN_BRACKETS = re.compile(r"\W.+\W|_.+_")
_NAMED_FOR_PADDING = re.compile(r"\W+(\w*_)?pad(ding)?(_id|_token)?\W+|\W+▁pad▁\W+", re.IGNORECASE)
_STANDS_FOR_MEDIA = re.compile(r"image|vision|video|audio|fim", re.IGNORECASE)


def check(context: Context) -> Iterator[Diagnostic]:
    roles = context.config.special_tokens
    token = roles.get("pad_token")
    has_pad = isinstance(context, LoadedContext) and context.runner.tokenizer.pad_token_id is not None
    if context.has_config and not has_pad and token is None:
        yield Diagnostic(
            "no-pad-token",
            "note",
            context.in_file(CONFIG, "$.pad_token"),
            "There is no padding token, so transformers refuses to pad, and tokenloom pads with id 0.",
            "Name a special token that the text never holds as `pad_token`.",
        )
    if not token or not isinstance(context, LoadedContext):
        return
    runner, chats = context.runner, _rendered_chats(context)
    id, location = runner.program.id_of(token), context.at_role("pad_token")
    spare = _spare_token(context, chats)
    advice = (
        f"Pad with {quoted(spare) if spare else 'another special token'}, or mask by position, not by id."
    )
    fixes = (
        (Fix(f"set `pad_token` to {quoted(spare)}", edits.set_role("pad_token", spare), False),)
        if spare
        else ()
    )
    evidence = Evidence(token, f"encodes to {runner.ids(token)}, and rows are padded with {id}")
    harm = "so training that masks the padding id never teaches the model to"
    if token == roles.get("eos_token"):
        message = f"{quoted(token)} both pads and ends a text, {harm} stop."
        severity: Severity = "warning" if context.config.chat_templates else "note"
        yield Diagnostic("pad-is-eos", severity, location, message, advice, evidence, fixes)
    elif _is_ordinary(context, token):
        message = f"The padding token {quoted(token)} is ordinary text too, {harm} write it."
        # One that a file lists as an added token would still be cut out of every text.
        listed = any(
            one.content == token for one in (*context.spec.added_tokens, *context.config.added_tokens)
        )
        yield Diagnostic(
            "pad-is-ordinary", "warning", location, message, advice, evidence, () if listed else fixes
        )
    elif chat := next((chat for chat, text in chats.items() if token in text), None):
        message = f"{quoted(token)} pads, and the chat template writes it too, {harm} write it."
        evidence = Evidence(chat, f"holds {quoted(token)}, and rows are padded with its id, {id}")
        yield Diagnostic("pad-is-turn-marker", "warning", location, message, advice, evidence, fixes)


def _rendered_chats(context: Context) -> dict[str, str]:
    """By the chat as JSON."""
    chats = trial_chats.NAMED.values() if context.config.chat_templates else ()
    return {chat.as_json(): trial_chats.attempt(context.config, chat) or "" for chat in chats}


def _is_ordinary(context: LoadedContext, token: str) -> bool:
    runner = context.runner
    # A speech model that spells letter by letter pads with its blank, which may be any character.
    is_alphabet = all(len(one) == 1 or _IN_BRACKETS.fullmatch(one) for one in runner.vocabulary)
    if context.is_ctc or (is_alphabet and not runner.is_byte_level):
        return False
    if _IN_BRACKETS.fullmatch(token) and any(map(str.isalnum, token)):
        return False
    id = runner.program.model.vocabulary.id_of(token)
    text = runner.spell(token)
    return id is not None and any(id in runner.ids(one, plain=True) for one in (text, f"a{text}a"))


def _spare_token(context: LoadedContext, chats: dict[str, str]) -> str | None:
    """A special token that is named for padding, and has no other use."""
    used = "".join((*chats.values(), *context.config.special_tokens.values()))
    named = filter(_NAMED_FOR_PADDING.fullmatch, context.special_ids)
    return next((token for token in named if token not in used and not _STANDS_FOR_MEDIA.search(token)), None)
