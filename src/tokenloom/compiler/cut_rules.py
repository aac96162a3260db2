"""Rules that say where a text can be cut, and how the best few are chosen for the kernel."""

from collections.abc import Iterable
from typing import NamedTuple

from tokenloom import _kernel
from tokenloom.compiler import bitsets
from tokenloom.compiler.bitsets import Bitset

_SPACE: Bitset = 1 << ord(" ")

# Stand-ins for the kinds of character that texts are made of, each repeated by how common it is.
_COMMON = "aesdnt   \n\n..,,'\"()-_:=T1\téя中中，。กह"


class Rule(NamedTuple):
    """Holds for a list of steps if every text `u a b v`, with `a` in `before`, `b` in `after` and `v`
    starting in `then`, has the ids of `u a` followed by those of `b v` as a continuation: a text at whose
    start nothing is added or stripped.
    """

    before: Bitset
    after: Bitset
    then: Bitset | None = None
    """None allows anything, and the end of the text."""


def both(first: Rule, second: Rule) -> Rule:
    then = first.then if second.then is None else second.then & (-1 if first.then is None else first.then)
    return Rule(first.before & second.before, first.after & second.after, then)


def simplified(rules: Iterable[Rule]) -> list[Rule]:
    """The same cuts in fewer rules. For each character after a cut, one rule has all that may come before."""
    by_then: dict[Bitset | None, list[tuple[Bitset, Bitset]]] = {}
    for before, after, then in rules:
        if before and after and then != 0:
            by_then[then] = _with_rectangle(by_then.get(then, []), before, after)
    return [Rule(before, after, then) for then, columns in by_then.items() for before, after in columns]


def _with_rectangle(
    columns: list[tuple[Bitset, Bitset]], before: Bitset, after: Bitset
) -> list[tuple[Bitset, Bitset]]:
    parts = []
    for old_before, old_after in columns:
        shared = old_after & after
        after ^= shared
        parts += [(old_before | before, shared), (old_before, old_after ^ shared)]
    afters: dict[Bitset, Bitset] = {}
    for part_before, part_after in [*parts, (before, after)]:
        if part_after:
            afters[part_before] = afters.get(part_before, 0) | part_after
    return list(afters.items())


def chosen(rules: Iterable[Rule]) -> list[Rule]:
    """As many as the kernel takes. Leaving a rule out costs speed, never exactness."""
    coverage = {rule: _coverage(rule) for rule in simplified(_keeping_spaces_with_words(rules))}
    best: list[Rule] = []
    covered = 0
    while coverage and len(best) < _kernel.MOST_CUT_RULES:
        best.append(max(coverage, key=lambda rule: (coverage[rule] & ~covered).bit_count()))
        covered |= coverage.pop(best[-1])
    return best


def _keeping_spaces_with_words(rules: Iterable[Rule]) -> Iterable[Rule]:
    """A space that stays with the next word halves the look-ups. A run of spaces is cut before its last."""
    for before, after, then in rules:
        if then is not None:
            # The kernel looks two characters ahead only past a character of one byte.
            after &= bitsets.ASCII
        yield Rule(before & ~_SPACE, after, then)
        yield Rule(before & _SPACE, after & _SPACE, (bitsets.ANY if then is None else then) & ~_SPACE)


def _coverage(rule: Rule) -> int:
    """A bit for each pair of common characters that the rule cuts between."""
    before, after = bitsets.to_bytes(rule.before), bitsets.to_bytes(rule.after)
    codes = list(map(ord, _COMMON))
    row = sum((after[code >> 3] >> (code & 7) & 1) << index for index, code in enumerate(codes))
    return sum(
        row << index * len(codes) for index, code in enumerate(codes) if before[code >> 3] >> (code & 7) & 1
    )
