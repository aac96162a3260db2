"""Whether generation stops where the assistant's turn ends."""

import re
from collections.abc import Iterator

from tokenloom.checking import edits
from tokenloom.checking.context import GENERATION_CONFIG, MODEL_CONFIG, Context
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.rules.roles import ids_in
from tokenloom.checking.trial_chats import ANSWER, EXCHANGE, FOLLOW_UP, SECOND_PROMPT, Chat, attempt
from tokenloom.checking.wording import listed
from tokenloom.formats.fields import quoted

_ENDS_THE_ANSWER = re.compile(r"assistant.?end|end.?(of.?)?assistant", re.IGNORECASE)
_ENDS_A_TURN = re.compile(r"end.?of.?turn|turn.?end|im_end|eot_id", re.IGNORECASE)
_OPENS_A_TURN = re.compile(r"(?<![a-z])assistant|start.?of.?turn|im_start|start_header", re.IGNORECASE)


def without_template(context: Context) -> Iterator[Diagnostic]:
    """Only the names of the special tokens tell that this is a model for chats."""
    config, tokens = context.config, context.special_ids
    markers = [token for token in tokens if _OPENS_A_TURN.search(token)]
    if config.chat_templates or not context.has_config or not markers:
        return
    yield Diagnostic(
        "no-chat-template",
        "note",
        context.at_template("default"),
        f"The tokenizer has tokens for turns, such as {quoted(markers[0])}, but no chat template, so "
        "transformers cannot write a chat for it.",
        "If the model was trained on chats, add its template as chat_template.jinja.",
    )
    closers = [token for token in tokens if _ENDS_THE_ANSWER.search(token)]
    # A base model may have a spare token for turns, and rightly stop at the end of a text.
    if config.special_tokens.get("eos_token") == config.special_tokens.get("bos_token"):
        closers += filter(_ENDS_A_TURN.search, tokens)
    if closers and set(_stops(context)[0]).isdisjoint(tokens[token] for token in closers):
        yield _does_not_stop(context, closers[0], "By its name, a", None)


def of_template(context: Context, parts: bool) -> Iterator[Diagnostic]:
    """`parts` says that the template takes content only as a list of parts."""
    chats = [chat.with_parts() if parts else chat for chat in (EXCHANGE, SECOND_PROMPT)]
    last, between = (_after_answer(context, chat) for chat in chats)
    closing, inner = (context.added_in(text) for text in (last, between))
    # Some templates add EOS after the last turn's own closing token, where no model would write it.
    reached = [*closing[:1], *inner]
    marks = [t for t in (*closing, *inner) if t in context.special_ids or _ENDS_A_TURN.search(t)]
    if marks and set(_stops(context)[0]).isdisjoint(context.added_ids[t] for t in (*reached, marks[0])):
        chat, text = (chats[0], last) if marks[0] in closing else (chats[1], between)
        evidence = Evidence(chat.as_json(), f"renders {quoted(text)} after the answer")
        yield _does_not_stop(context, marks[0], "The", evidence)


def _after_answer(context: Context, chat: Chat) -> str:
    return (attempt(context.config, chat) or "").partition(ANSWER)[2].partition(FOLLOW_UP)[0]


def _stops(context: Context) -> tuple[list[int], str | None]:
    """The ids at which transformers stops, and the file that lists them."""
    for name in (GENERATION_CONFIG, MODEL_CONFIG):
        if ids := ids_in(context.documents.get(name, {}).get("eos_token_id")):
            return list(dict.fromkeys(ids)), name
    id = context.added_ids.get(context.config.special_tokens.get("eos_token", ""))
    return ([] if id is None else [id]), None


def _does_not_stop(context: Context, closer: str, lead_in: str, evidence: Evidence | None) -> Diagnostic:
    stops, file_name = _stops(context)
    id, names = context.added_ids[closer], {id: token for token, id in context.added_ids.items()}
    wanted = [*stops, id]
    only = f"only at {listed([names.get(one, one) for one in stops])}" if stops else "at no token"
    # A new generation config takes the place of the model's config, so it inherits the other ids from there.
    inherited = {} if GENERATION_CONFIG in context.documents else context.documents.get(MODEL_CONFIG, {})
    values = {name: inherited[name] for name in ("bos_token_id", "pad_token_id") if name in inherited}
    edit = edits.set_keys(GENERATION_CONFIG, values | {"eos_token_id": wanted})
    is_readable = GENERATION_CONFIG in context.documents or GENERATION_CONFIG not in context.origins
    fix = Fix(f"set `eos_token_id` to {wanted} in {GENERATION_CONFIG}", edit, is_safe=True)
    return Diagnostic(
        "turn-end-not-eos",
        "warning",
        context.in_file(file_name, "$.eos_token_id") if file_name else context.at_role("eos_token"),
        f"{lead_in} turn ends at {quoted(closer)}, id {id}, but generation stops {only}, so the model runs "
        "on past its answer.",
        f"Set `eos_token_id` to {wanted} in {GENERATION_CONFIG}.",
        evidence,
        (fix,) if is_readable else (),
    )
