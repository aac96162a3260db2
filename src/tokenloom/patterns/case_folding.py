"""Matching without regard to case, by rewriting strings and classes into what they may match."""

from bisect import bisect_left
from functools import cache, lru_cache
from typing import NamedTuple

from tokenloom.patterns.tree import Chars, Node, Sequence, Text, choice, sequence
from tokenloom.unicode.charset import CharSet, complement, from_codes, ranges, union
from tokenloom.unicode.properties import case_folds

_Folded = tuple[int, ...]


class _Folds(NamedTuple):
    of_code: dict[int, _Folded]
    sources: dict[_Folded, list[int]]
    """The characters that fold to each string, apart from the string itself."""


@cache
def _folds() -> _Folds:
    sources: dict[_Folded, list[int]] = {}
    for code, folded in case_folds().items():
        sources.setdefault(folded, []).append(code)
    return _Folds(case_folds(), sources)


def _fold(code: int) -> _Folded:
    return _folds().of_code.get(code, (code,))


def _family(folded: _Folded) -> list[int]:
    """Every character that folds to this."""
    return [*_folds().sources.get(folded, ()), *(folded if len(folded) == 1 else ())]


@lru_cache(maxsize=4096)
def _any_case(code: int) -> Node:
    family = _family(_fold(code))
    return Chars(from_codes(family)) if len(family) > 1 else Text(chr(code))


def _spelled_out(folded: _Folded) -> Node:
    return Sequence(tuple(map(_any_case, folded)))


def fold_text(text: str, *, keep_length: bool) -> Node:
    """Oniguruma cuts a string greedily into runs that one character folds to, and never cuts it another way.

    So `sss` matches `ßs` but not `sß`. Inside a look-behind it does not let a length change.
    """
    codes = [ord(char) for char in text]
    simple = [folded[0] if len(folded := _fold(code)) == 1 else code for code in codes]
    items = []
    index = 0
    while index < len(codes):
        runs = (tuple(simple[index : index + 3]), tuple(simple[index : index + 2]))
        run = () if keep_length else next((r for r in runs if len(r) > 1 and r in _folds().sources), ())
        folded = run or _fold(codes[index])
        if keep_length or len(folded) == 1:
            items.append(_any_case(codes[index]))
        else:
            items.append(choice(Chars(from_codes(_family(folded))), _spelled_out(folded)))
        index += len(run) or 1
    return sequence(*items)


@cache
def _cased() -> list[int]:
    of_code, sources = _folds()
    return sorted({*of_code, *(folded[0] for folded in sources if len(folded) == 1)})


def cased_members(chars: CharSet) -> list[int]:
    cased = _cased()
    return [
        code
        for start, end in ranges(chars)
        for code in cased[bisect_left(cased, start) : bisect_left(cased, end)]
    ]


def fold_class(chars: CharSet, cased: list[int], *, negated: bool) -> Node:
    """The class in every case and, unless it is negated, the strings that its members fold to."""
    present = set(map(_fold, cased))
    closed = union(chars, from_codes(code for folded in present for code in _family(folded)))
    if negated:
        return Chars(complement(closed))
    longer = sorted((folded for folded in present if len(folded) > 1), key=lambda run: (len(run), run))
    return choice(Chars(closed), *map(_spelled_out, longer))
