"""Which messages are learned: by `train_on`, and by what each says of itself."""

from collections.abc import Set
from typing import NamedTuple, get_args

from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.options import TrainOn
from tokenloom.errors import ChatError

_TRAIN_ON = get_args(TrainOn)
WEIGHT_FIELDS = ("weight", "loss_weight", "train")


class Selection(NamedTuple):
    """The answers, or all of the text, without some messages and with others."""

    is_all: bool
    excluded: Set[int]
    added: Set[int]
    """Messages that are no answers, and ask to be learned."""


_ALL_ANSWERS = Selection(False, frozenset(), frozenset())


def select(chat: TemplateInput, train_on: TrainOn) -> Selection:
    """Raises ChatError for a weight that is neither 0 nor 1."""
    if train_on == "assistant" and chat.fields.isdisjoint(WEIGHT_FIELDS):
        return _ALL_ANSWERS
    if train_on not in _TRAIN_ON:
        raise ChatError(f"train_on must be 'assistant', 'last' or 'all', not {train_on!r:.40}.")
    messages, answers = chat.messages, sorted(chat.answers)
    excluded: set[int] = set()
    added: set[int] = set()
    for index, message in enumerate(messages):
        for field in WEIGHT_FIELDS:
            if (weight := message.get(field)) is None:
                continue
            if weight not in (0, 1):
                raise ChatError(
                    f"The {field} of messages[{index}] is {weight!r:.40}, but a mask has no degrees.",
                    code="invalid-weight",
                    hint="Give it 0 or 1.",
                )
            (added if weight else excluded).add(index)
    if train_on == "last":
        return Selection(False, excluded | set(range(len(messages))).difference(answers[-1:]), set())
    return Selection(train_on == "all", excluded, added.difference(answers, excluded))
