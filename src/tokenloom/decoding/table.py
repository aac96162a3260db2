"""The fast path: for steps that treat each token on its own, the kernel keeps each id's bytes.

It copies them into one buffer and reads that as UTF-8 once. This equals reading each run of bytes apart,
because the text between two runs starts and ends with a whole character. (An empty token between runs is the
exception, and the kernel declines such a sequence.) What comes after the tokens are joined runs on the text.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from typing import NamedTuple

from tokenloom._kernel import SpellingAction as Action
from tokenloom.decoding import steps
from tokenloom.decoding.regex_replace import RegexReplace
from tokenloom.spec import decoders
from tokenloom.spec.record import MARKER

# The places that a token can have in a sequence, as bits.
_MIDDLE, _FIRST, _LAST, _ONLY = 1, 2, 4, 8
_OPENING, _LATER = _FIRST | _ONLY, _MIDDLE | _LAST
_CLOSING, _EARLIER = _LAST | _ONLY, _MIDDLE | _FIRST
_ANYWHERE = _OPENING | _LATER


class Rule(NamedTuple):
    action: Action
    places: int
    old: str = ""
    new: str = ""


class TablePlan(NamedTuple):
    rules: list[Rule]
    on_text: list[Callable[[str], str]]
    doubts: list[Callable[[str], bool]]
    """Where one holds for the table's text, the chain decodes it again."""


def plan_table(chain: Sequence[steps.Step]) -> TablePlan | None:
    """None if the steps are not proved to be a map from tokens to bytes."""
    plan = TablePlan([], [], [])
    for index, step in enumerate(chain):
        rest = chain[index + 1 :]
        match step:
            case steps.Substitute(old, new, new_in_first) if old and new == new_in_first:
                plan.rules.append(_replace(_ANYWHERE, old, new))
            case steps.Substitute(old, new, new_in_first) if old:
                plan.rules.extend((_replace(_OPENING, old, new_in_first), _replace(_LATER, old, new)))
            case steps.EndWords(suffix) if suffix:
                plan.rules.extend((_replace(_CLOSING, suffix, ""), _replace(_EARLIER, suffix, " ")))
            case steps.Separate(None):
                plan.rules.append(Rule(Action.PREPEND, _LATER, new=" "))
            case steps.Separate(str(glue)):
                plan.rules.append(Rule(Action.UNGLUE_OR_PREPEND, _LATER, glue, " "))
            case steps.DropMarker(repeats):
                plan.rules.append(Rule(Action.UNGLUE_OR_PREPEND, _OPENING, MARKER))
                plan.doubts.extend([methodcaller("startswith", " ")] * repeats)
            case decoders.ByteFallback():
                if isinstance(step, steps.StrictByteFallback):
                    plan.doubts.append(methodcaller("__contains__", "\ufffd"))
                return _after_byte_fallback(plan, rest)
            case decoders.ByteLevel():
                plan.rules.append(Rule(Action.MAP_BYTES, _ANYWHERE))
                return _after_joining(plan, rest)
            case decoders.Fuse():
                return _after_joining(plan, rest)
            case _:
                return None
    return plan


def _replace(places: int, old: str, new: str) -> Rule:
    return Rule(Action.REPLACE, places, old, new)


def _after_byte_fallback(plan: TablePlan, chain: Sequence[steps.Step]) -> TablePlan | None:
    reads_bytes = _ANYWHERE
    match chain:
        # Replacing one character gives the same before and after joining. Deleting it from the first token
        # is left to the table, which cannot do that to a run of bytes.
        case [steps.Substitute(old, new, in_first), *rest] if len(old) == 1 and in_first in ("", new):
            chain = rest
            plan.on_text.append(methodcaller("replace", old, new))
            if in_first != new:
                plan.rules.extend((Rule(Action.DECLINE_BYTE, _OPENING), _replace(_OPENING, old, "")))
                reads_bytes = _LATER
    plan.rules.append(Rule(Action.READ_BYTE, reads_bytes))
    return _after_joining(plan, chain) if not chain or isinstance(chain[0], decoders.Fuse) else None


def _after_joining(plan: TablePlan, chain: Sequence[steps.Step]) -> TablePlan | None:
    for step in chain:
        match step:
            case steps.Substitute(old, new):
                plan.on_text.append(methodcaller("replace", old, new))
            case RegexReplace() | steps.Rewrite():
                plan.on_text.append(step.apply)
            case decoders.Strip():
                plan.on_text.append(partial(steps.stripped, step))
            case decoders.Fuse():
                pass
            case _:
                return None
    return plan
