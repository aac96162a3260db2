"""Whether the assistant's turn is closed, and generation stops there."""

import re
from collections.abc import Iterable, Iterator

from tokenloom.chat.stop_tokens import Ending, endings
from tokenloom.chat.turn_markers import MARKER
from tokenloom.checking import edits
from tokenloom.checking.context import Context
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.trial_chats import SECOND_PROMPT, Chat, template_name
from tokenloom.formats.config_files import MODEL_CONFIG
from tokenloom.formats.model_config import stop_lists
from tokenloom.formats.model_files import GENERATION_CONFIG
from tokenloom.wording import listed, quoted

CODES = ("turn-end-not-eos", "call-end-not-eos", "chat-answer-not-closed")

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
    if closers and not _stops_at(context, closers):
        yield _does_not_stop(context, "turn-end-not-eos", "By its name, a turn", closers[0], None)


def of_template(context: Context) -> Iterator[Diagnostic]:
    found = endings(context.config, _markers(context))
    answer, call = found.answer, found.call
    if answer is None:
        return
    if not answer.is_closed_when_last and not (answer.opens_next and _stops_at(context, answer.reached)):
        yield _not_closed(context, answer, closes_questions=found.question is not None)
        if answer.opens_next:
            return
    cases = (("turn-end-not-eos", "The turn", answer), ("call-end-not-eos", "A tool call", call))
    for code, what, ending in cases:
        if not ending or not ending.token or _stops_at(context, ending.reached):
            continue
        if ending is answer or ending.token != answer.token:
            yield _does_not_stop(context, code, what, ending.token, _evidence(ending))


def _markers(context: Context) -> list[str]:
    """Not every token that ends a turn is flagged as special, but an added word ends none."""
    known = {*context.special_ids, *context.config.special_tokens.values()}
    return [t for t in context.added_ids if t in known or MARKER.fullmatch(t) or _ENDS_A_TURN.search(t)]


def _evidence(ending: Ending) -> Evidence:
    text = quoted(ending.text) if ending.text else "nothing"
    return Evidence(
        Chat(ending.messages, ending.tools).as_json(), f"ends in {text} after the assistant's words"
    )


def _not_closed(context: Context, answer: Ending, *, closes_questions: bool) -> Diagnostic:
    closer = None if answer.opens_next else answer.token
    message = f"The template writes no token after {'the last answer of a chat' if closer else 'an answer'}"
    advice = f"Write {quoted(closer) if closer else 'the token that ends a turn'} after every answer."
    fixes: tuple[Fix, ...] = ()
    # Where questions are closed, stopping at the next header would only cover up the missing token.
    if answer.opens_next and answer.token and not closes_questions:
        message += f", and generation does not stop at the next turn's {quoted(answer.token)}"
        advice += f" If the model ends a turn by opening the next, stop at {quoted(answer.token)}."
        fixes = _stop_at(context, answer.token, is_safe=False)
    return Diagnostic(
        "chat-answer-not-closed",
        # A last answer may be left open to be continued, and a server can stop at a string.
        "note" if closer or (answer.text.strip() and not answer.opens_next) else "warning",
        context.at_template(template_name(context.config, SECOND_PROMPT)),
        f"{message}, so the model does not learn to stop there.",
        advice,
        _evidence(answer),
        fixes,
    )


def _stops(context: Context) -> list[int]:
    """The ids at which transformers stops."""
    if lists := stop_lists(context.documents):
        return lists[0].ids
    id = context.added_ids.get(context.config.special_tokens.get("eos_token", ""))
    return [] if id is None else [id]


def _stops_at(context: Context, tokens: Iterable[str]) -> bool:
    return not set(_stops(context)).isdisjoint(map(context.added_ids.get, tokens))


def _stop_at(context: Context, token: str, *, is_safe: bool) -> tuple[Fix, ...]:
    if GENERATION_CONFIG in context.origins.keys() - context.documents.keys():
        return ()
    wanted = [*_stops(context), context.added_ids[token]]
    # A new generation config takes the place of the model's config, so it inherits the other ids from there.
    inherited = {} if GENERATION_CONFIG in context.documents else context.documents.get(MODEL_CONFIG, {})
    values = {name: inherited[name] for name in ("bos_token_id", "pad_token_id") if name in inherited}
    edit = edits.set_keys(GENERATION_CONFIG, values | {"eos_token_id": wanted})
    return (Fix(f"set `eos_token_id` to {wanted} in {GENERATION_CONFIG}", edit, is_safe),)


def _does_not_stop(
    context: Context, code: str, what: str, closer: str, evidence: Evidence | None
) -> Diagnostic:
    stops, lists = _stops(context), stop_lists(context.documents)
    id, names = context.added_ids[closer], {id: token for token, id in context.added_ids.items()}
    only = f"only at {listed([names.get(one, one) for one in stops])}" if stops else "at no token"
    return Diagnostic(
        code,
        "warning",
        context.in_file(lists[0].file_name, lists[0].path) if lists else context.at_role("eos_token"),
        f"{what} ends at {quoted(closer)}, id {id}, but generation stops {only}, so the model runs on.",
        f"Set `eos_token_id` to {[*stops, id]} in {GENERATION_CONFIG}.",
        evidence,
        _stop_at(context, closer, is_safe=True),
    )
