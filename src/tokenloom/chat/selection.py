"""Which messages are learned: by `train_on`, and by what each says of itself."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple, get_args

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


ALL_ANSWERS = Selection(False, frozenset(), frozenset())
"""What `select` gives by default, where no message has a weight."""


def select(messages: Sequence[Mapping[str, Any]], answers: Sequence[int], train_on: TrainOn) -> Selection:
    """`answers` are the indices of the assistant's messages."""
    if train_on not in _TRAIN_ON:
        raise ChatError(f"train_on must be 'assistant', 'last' or 'all', not {train_on!r:.40}.")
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
