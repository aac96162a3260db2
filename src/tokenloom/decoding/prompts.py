"""How much of a prompt a stream has to read."""

from collections.abc import Callable, Sequence
from typing import Any

from tokenloom.decoding import steps
from tokenloom.decoding.ids import Ids, as_sequence, checked_ids
from tokenloom.spec import decoders

_FIRST_WINDOW = 16
_UNFINISHED_CHARACTER = 3


def memory_of(chain: Sequence[steps.Step]) -> int | None:
    """After how many characters the steps have forgotten all but that a text has begun. None if unproved."""
    memory, joined = _UNFINISHED_CHARACTER, False
    for index, step in enumerate(chain):
        match step:
            case _ if not joined:
                # Such a step looks at one token and at most its neighbour.
                joined = isinstance(step, (decoders.ByteFallback, *steps.JOINING))
            case decoders.Strip(_, start, stop):
                memory += start + stop
            case steps.Substitute(old) if len(old) == 1:
                pass
            # Where matches of a longer string cannot overlap, its neighbours alone decide each.
            case steps.Substitute(old, new) if index == len(chain) - 1 and old and old[0] not in old[1:]:
                memory += len(old) + len(new)
            case _ if not isinstance(step, decoders.Fuse):
                return None
    return memory


def context_of(prompt: Ids, memory: int | None, settles: Callable[[list[int], int], bool]) -> list[int]:
    """As much of the prompt's end as can bear on the text after it. The rest is not read.

    Text from the earlier half of a window shows that a text has begun, and enough from the later half
    covers whatever else the steps remember.
    """
    ids: Any = getattr(prompt, "ids", prompt)
    if not isinstance(ids, list | tuple | range) and not (
        hasattr(ids, "tolist") and getattr(ids, "ndim", 1) == 1
    ):
        ids = as_sequence(ids)
    size = _FIRST_WINDOW
    while memory is not None and size < len(ids):
        window = checked_ids(ids[-size:], first_position=len(ids) - size)
        if settles(window[: size // 2], memory) and settles(window[size // 2 :], memory):
            return window
        size *= 4
    return checked_ids(ids)
