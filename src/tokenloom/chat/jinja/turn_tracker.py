"""Follows which turn a template is writing, from the items that its loops visit."""

from collections.abc import Sequence
from contextvars import ContextVar

from tokenloom import _kernel
from tokenloom.chat.jinja.traced import TEMPLATE, UNKNOWN, Source, origin_of

ASSISTANT_ROLES = frozenset({"assistant", "model", "chatbot"})
TOOL_ROLES = frozenset({"tool", "tool_results", "ipython", "function", "observation"})

_MESSAGE_KEYS = ("role", "content")


class TurnTracker(_kernel.Turns):
    """A loop that is at no turn takes that of the message it visits. The base class does that much."""

    def __init__(self, turn_of: dict[int, int], roles: Sequence[str], last_turn: int | None = None) -> None:
        """`turn_of` goes by the `id` of a message."""
        super().__init__(turn_of, _MESSAGE_KEYS if roles else ())
        self.inline: set[int] = set()
        """Tool results that were visited in the middle of the assistant's turn."""
        self.last_turn = last_turn
        """In a trial, which writes no later turn and does not describe the tools."""
        self._roles = roles

    def wrote(self) -> None:
        """A loop that looks ahead visits results too, but these are written later, in steps of their own."""
        if self.turn in self.inline and all(turn in (None, self.turn) for turn in self.outer):
            self.inline.remove(self.turn)

    def _visit_inside(self, outer: int, turn: int) -> None:
        if turn > outer and self._roles[outer] in ASSISTANT_ROLES and self._roles[turn] in TOOL_ROLES:
            self.turn = turn
            self.inline.add(turn)

    def _turn_of_copy(self, message: dict[object, object]) -> int | None:
        """Templates that merge or tidy messages build new ones, from the caller's strings."""
        for key in _MESSAGE_KEYS:
            origin = origin_of(value) if isinstance(value := message.get(key), str) else None
            if isinstance(origin, Source) and origin not in (TEMPLATE, UNKNOWN):
                return origin.turn
        return None


TRACKER: ContextVar[TurnTracker] = _kernel.TURNS
