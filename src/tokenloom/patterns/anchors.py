"""Anchors and the escapes that abbreviate a pattern, spelled out with look-arounds."""

from functools import cache

from tokenloom.patterns.escapes import known_property, named_set
from tokenloom.patterns.tree import Anchor, Atomic, Chars, Look, Node, Repeat, Text, choice, sequence
from tokenloom.unicode.charset import (
    EVERYTHING,
    CharSet,
    complement,
    difference,
    from_chars,
    from_codes,
    from_ranges,
    intersection,
    union,
)

ANY = Chars(EVERYTHING)
NOT_NEWLINE = Chars(complement(from_chars("\n")))
LINE_BREAK = Atomic(choice(Text("\r\n"), Chars(from_chars("\n\v\f\r\x85\u2028\u2029"))))


@cache
def anchor(name: str, flags: frozenset[str]) -> Anchor:
    return Anchor(name, _meaning(name, flags))


def _meaning(name: str, flags: frozenset[str]) -> Node:
    match name:
        case "A":
            return Look(ANY, behind=True, negated=True)
        case "z":
            return Look(ANY, behind=False, negated=True)
        case "Z":
            return Look(sequence(Repeat(Text("\n"), 0, 1), _meaning("z", flags)), behind=False)
        case "^":
            # No line begins after a final newline.
            return sequence(Look(NOT_NEWLINE, behind=True, negated=True), Look(ANY, behind=False))
        case "$":
            return Look(NOT_NEWLINE, behind=False, negated=True)
        case "y" | "Y":
            return _inside_cluster(negated=name == "y")
    word = Chars(named_set("word", flags, in_brackets=False) or ())
    return choice(
        sequence(Look(word, behind=True), Look(word, behind=False, negated=name == "b")),
        sequence(Look(word, behind=True, negated=True), Look(word, behind=False, negated=name == "B")),
    )


@cache
def grapheme_cluster() -> Node:
    return Atomic(sequence(ANY, Repeat(sequence(anchor("Y", frozenset()), ANY), 0, None)))


@cache
def _inside_cluster(*, negated: bool) -> Node:
    """The rules of UAX #29 that Oniguruma has: all but the one for Indic conjuncts."""
    control, extend, prepend, spacing = _cluster_properties()
    plain = Chars(complement(control))
    joiner = from_chars("\u200d")
    pictograph = Chars(known_property("Extended_Pictographic"))
    flag_half = Chars(known_property("Regional_Indicator"))
    leading, vowel, trailing, open_syllable, syllable = _hangul()
    before_flags = Look(flag_half, behind=True, negated=True)
    joined: list[tuple[Node, CharSet]] = [
        (Text("\r"), from_chars("\n")),
        (Chars(leading), union(leading, vowel, syllable)),
        (Chars(union(open_syllable, vowel)), vowel),
        (Chars(union(syllable, vowel, trailing)), trailing),
        (plain, union(extend, joiner, spacing)),
        (Chars(prepend), plain.chars),
        (sequence(pictograph, Repeat(Chars(extend), 0, None), Chars(joiner)), pictograph.chars),
        (sequence(before_flags, Repeat(Repeat(flag_half, 2, 2), 0, None), flag_half), flag_half.chars),
    ]
    rules = [(Look(before, True, negated), Look(Chars(after), False, negated)) for before, after in joined]
    if negated:
        return sequence(*(choice(*rule) for rule in rules))
    return choice(*(sequence(*rule) for rule in rules))


def _cluster_properties() -> tuple[CharSet, CharSet, CharSet, CharSet]:
    """Control, Extend, Prepend and SpacingMark, by their definitions in UAX #29 for Unicode 16."""
    extend = union(known_property("Grapheme_Extend"), known_property("Emoji_Modifier"))
    prefixed_consonants = (0xD4E, 0x111C2, 0x111C3, 0x113D1, 0x1193F, 0x11941, 0x11A3A, 0x11D46, 0x11F02)
    prepend = union(
        known_property("Prepended_Concatenation_Mark"), from_codes(prefixed_consonants), (0x11A84, 0x11A8A)
    )
    ignorable = intersection(known_property("Cn"), known_property("Default_Ignorable_Code_Point"))
    control = union(ignorable, *map(known_property, ("Zl", "Zp", "Cc", "Cf")))
    control = difference(control, union(extend, prepend, from_chars("\u200d")))
    separate_marks = union(
        from_ranges(
            [(0x102B, 0x102D), (0x1062, 0x1065), (0x1067, 0x106E), (0x1087, 0x108D), (0x109A, 0x109D)]
        ),
        from_codes([0x1038, 0x1083, 0x108F, 0x1A61, 0x1A63, 0x1A64, 0xAA7B, 0xAA7D, 0x11720, 0x11721]),
    )
    spacing = difference(
        union(known_property("Mc"), from_codes([0xE33, 0xEB3])), union(extend, separate_marks)
    )
    return control, extend, prepend, spacing


def _hangul() -> tuple[CharSet, CharSet, CharSet, CharSet, CharSet]:
    """L, V (with the vowel signs of Kirat Rai), T, LV, and LV or LVT."""
    return (
        (0x1100, 0x1160, 0xA960, 0xA97D),
        (0x1160, 0x11A8, 0xD7B0, 0xD7C7, 0x16D63, 0x16D64, 0x16D67, 0x16D6B),
        (0x11A8, 0x1200, 0xD7CB, 0xD7FC),
        from_codes(range(0xAC00, 0xD7A4, 28)),
        (0xAC00, 0xD7A4),
    )
