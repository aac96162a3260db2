"""Follows which turn a template is writing, from the items that its loops visit."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar

from tokenloom.chat.jinja.traced import TEMPLATE, UNKNOWN, Source, origin_of

ASSISTANT_ROLES = frozenset({"assistant", "model", "chatbot"})
TOOL_ROLES = frozenset({"tool", "tool_results", "ipython", "function", "observation"})


class TurnTracker:
    def __init__(self, turn_of: Mapping[int, int], roles: Sequence[str]) -> None:
        """`turn_of` goes by the `id` of a message."""
        self.turn: int | None = None
        self.inline: set[int] = set()
        """Tool results that were visited in the middle of the assistant's turn."""
        self._turn_of = turn_of
        self._roles = roles
        self._outer: list[int | None] = []

    def enter_loop(self) -> None:
        self._outer.append(self.turn)

    def leave_loop(self) -> None:
        self.turn = self._outer.pop()

    def wrote(self) -> None:
        """A loop that looks ahead visits results too, but these are written later, in steps of their own."""
        if self.turn in self.inline and all(turn in (None, self.turn) for turn in self._outer):
            self.inline.remove(self.turn)

    def step(self, item: object) -> None:
        self.turn = self._outer[-1]
        if self.turn is None and id(item) in self._turn_of:
            self.turn = self._turn_of[id(item)]
        elif type(item) is dict:
            self.pick(item)
        elif type(item) is tuple:
            for member in item[:2]:
                self.pick(member)

    def pick(self, item: object) -> None:
        """The first message that a step names is the one it writes. Later ones it only looks at."""
        outer = self._outer[-1]
        if type(item) is not dict or self.turn != outer or not self._roles:
            return
        turn = self._turn_of.get(id(item))
        if turn is None and outer is None:
            turn = _turn_of_copy(item)
        if turn is None:
            return
        if outer is None:
            self.turn = turn
        elif turn > outer and self._roles[outer] in ASSISTANT_ROLES and self._roles[turn] in TOOL_ROLES:
            self.turn = turn
            self.inline.add(turn)


def _turn_of_copy(message: dict[object, object]) -> int | None:
    """Templates that merge or tidy messages build new ones, from the caller's strings."""
    for key in ("role", "content"):
        origin = origin_of(value) if isinstance(value := message.get(key), str) else None
        if isinstance(origin, Source) and origin not in (TEMPLATE, UNKNOWN):
            return origin.turn
    return None


TRACKER: ContextVar[TurnTracker] = ContextVar("tracker")
