"""The part of the proof in cuts.py that crosses steps which map characters."""

from collections.abc import Iterator
from functools import cache

from tokenloom import _kernel
from tokenloom.compiler import bitsets, steps
from tokenloom.compiler.bitsets import ANY, BASIC, Bitset
from tokenloom.compiler.cut_rules import Rule
from tokenloom.unicode import tables

_HANGUL_LEADS = range(0x1100, 0x1113)
HANGUL_FOLLOWERS = range(0x1161, 0x11C3)
_HANGUL_SYLLABLES: Bitset = (1 << 0xD7A4) - (1 << 0xAC00)

# Labels of the `grapheme` table.
_OTHER, _CR, _LF, _CONTROL, _EXTEND, _JOINER, _PREPEND, _SPACING = 0, 1, 2, 3, 4, 5, 7, 8
_FEW = 256


class _Edges:
    """Which characters a stage, seeing them alone, turns into text that starts or ends in a given set."""

    def __init__(self, stage: _kernel.Stage) -> None:
        self._edges = _kernel.Edges(stage)
        self.single = bitsets.from_bytes(self._edges.single())

    def starting_in(self, chars: Bitset) -> Bitset:
        return bitsets.from_bytes(self._edges.starting_in(bitsets.to_bytes(chars)))

    def ending_in(self, chars: Bitset) -> Bitset:
        return bitsets.from_bytes(self._edges.ending_in(bitsets.to_bytes(chars)))


def before_char_map(stage: _kernel.Stage, rules: list[Rule], has_start: bool) -> Iterator[Rule]:
    edges = _Edges(stage)
    for before, after, then in rules:
        # If anything may come before the cut then so may nothing, unless the start matters.
        before = ANY if before == ANY and not has_start else edges.ending_in(before)
        if then is None:
            yield Rule(before, edges.starting_in(after))
        else:
            yield Rule(before, edges.starting_in(after) & edges.single, edges.starting_in(then))


def before_normal_form(form: steps.NormalForm, rules: list[Rule]) -> Iterator[Rule]:
    """A text normalizes in two halves at a character whose decomposition starts with one that neither moves
    nor composes to the left. Marks that follow may still turn that one into any of its composites."""
    edges = _Edges(form.stage)
    decomposed = _Edges(form.decomposition) if form.composes else edges
    anchors = BASIC & ~_joining_left(form.composes)
    separable = decomposed.starting_in(anchors)

    def starting_in(chars: Bitset) -> Bitset:
        return decomposed.starting_in(anchors & (_with_all_composites(chars) if form.composes else chars))

    for before, after, then in rules:
        before = ANY if before == ANY else edges.ending_in(before) & separable
        if then is None:
            yield Rule(before, starting_in(after))
        else:
            yield Rule(before, starting_in(after) & edges.single, starting_in(then))


@cache
def _joining_left(composes: bool) -> Bitset:
    marks = bitsets.of_labels("combining_class", bool)
    return marks | bitsets.of_codes([*tables.compositions()[1::3], *HANGUL_FOLLOWERS]) if composes else marks


@cache
def _bases() -> dict[int, int]:
    """For each composite of the plane, the character that it is built on."""
    triples = tables.compositions()
    firsts = dict(zip(triples[2::3], triples[::3], strict=True))

    def base(code: int) -> int:
        return base(firsts[code]) if code in firsts else code

    return {composite: base(composite) for composite in firsts if composite < 0x10000}


def _with_all_composites(chars: Bitset) -> Bitset:
    bits = bitsets.to_bytes(chars)
    lacking = [base for code, base in _bases().items() if not bits[code >> 3] >> (code & 7) & 1]
    if _HANGUL_SYLLABLES & ~chars:
        lacking += _HANGUL_LEADS
    return chars & ~bitsets.of_codes(lacking)


def before_charsmap(charsmap: _kernel.Charsmap, rules: list[Rule], has_start: bool) -> Iterator[Rule]:
    """The map works on grapheme clusters, so a cut must be a break between clusters in any context. A short
    cluster is replaced as a whole, so what a neighbour of the cut becomes must not depend on its cluster."""
    prepending = _of_kind(_PREPEND)
    if any(map(charsmap.starts_key, bitsets.members(prepending))):
        return
    edges = _Edges(charsmap)
    extending = _of_kind(_EXTEND, _JOINER, _SPACING)
    breaking = bitsets.of_labels("grapheme", lambda label: label in (_OTHER, _CR, _LF, _CONTROL))
    may_end = BASIC & ~prepending & ~_of_kind(_CR)

    def mapped(text: str) -> str:
        return "".join(piece for piece, *_ in _kernel.pieces([charsmap], text))

    for before, after, then in rules:
        if then is not None:
            continue
        if before == ANY and not has_start:
            before = may_end
        else:
            line_end = mapped("\r\n")[-1:]
            unsure = 0 if line_end and bitsets.has(before, line_end) else _of_kind(_LF)
            before = edges.ending_in(before) & may_end & ~extending & ~unsure
        after = edges.starting_in(after) & breaking
        asked = after if after.bit_count() <= _FEW else after & bitsets.ASCII
        # The shortest key wins, so a character that is a key, or starts none, is mapped as it is alone.
        sure = bitsets.of_chars(
            c for c in bitsets.members(asked) if not charsmap.starts_key(c) or mapped(c) != c
        )
        yield Rule(before, sure)
        yield Rule(before, after & ~sure & ~_of_kind(_CR), BASIC & ~extending)


@cache
def _of_kind(*kinds: int) -> Bitset:
    return bitsets.of_labels("grapheme", lambda label: label & 15 in kinds) & BASIC
