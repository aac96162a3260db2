"""The training examples of one chat, of which there are several if its template drops earlier reasoning."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tokenloom.chat.chat_encoding import NOTHING_TO_LEARN, ChatEncoding, unlearned_reasoning, without
from tokenloom.errors import ChatError


class Examples(NamedTuple):
    """Each answer is learned in one of the encodings, after the text that the model will see before it."""

    encodings: list[ChatEncoding]
    dropped_reasoning: int
    """How many answers are learned without their reasoning, because the template never writes it."""


def encode_examples(
    encode_chat: Callable[..., ChatEncoding], messages: Iterable[Any], **options: Any
) -> Examples:
    """Encodes the chat, and again up to each answer that has lost its reasoning to the turns after it.

    Raises:
        ChatError: As `encode_chat` does, or with the code `nothing-to-learn`.
    """
    messages = messages if isinstance(messages, list) else list(messages)
    whole = encode_chat(messages, **options)
    if not whole.dropped_reasoning:
        return Examples(_with_something_to_learn([whole]), 0)
    waiting, moved, encodings = unlearned_reasoning(whole), set[int](), []
    # A template that drops the reasoning even of the last answer, or of the last call, never writes it.
    hopeless = set[bool]()
    for last in sorted(waiting, reverse=True):
        is_call = isinstance(messages[last], Mapping) and bool(messages[last].get("tool_calls"))
        if last in moved or is_call in hopeless:
            continue
        ending = {"train_on": "assistant", "add_generation_prompt": False, "continue_final_message": False}
        start = encode_chat(messages[: last + 1], **options | ending)
        if last in start.dropped_reasoning:
            hopeless.add(is_call)
            continue
        learned = waiting.intersection(range(last + 1)).difference(moved, start.dropped_reasoning)
        encodings.append(without(start, set(range(len(messages))) - learned))
        moved |= learned
    encodings = [*reversed(encodings), without(whole, moved) if moved else whole]
    return Examples(_with_something_to_learn(encodings), len(waiting - moved))


def _with_something_to_learn(encodings: list[ChatEncoding]) -> list[ChatEncoding]:
    kept, reason = [], None
    for encoding in encodings:
        try:
            if 1 in encoding.mask_bytes:
                kept.append(encoding)
        except ChatError as error:
            if error.code != NOTHING_TO_LEARN:
                raise
            reason = error
    if not kept:
        raise reason or ChatError(
            "The chat has nothing to learn: it has no answer, or only answers of weight 0.",
            code=NOTHING_TO_LEARN,
            hint="Add an answer, or leave this chat out.",
        )
    return kept
