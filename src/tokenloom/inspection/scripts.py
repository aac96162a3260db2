"""How much of a vocabulary each script has."""

from collections import Counter
from functools import cache

from tokenloom.compiler import Program
from tokenloom.encoding.token_text import Spelling
from tokenloom.spec.traits import affixes_of
from tokenloom.unicode.charset import contains
from tokenloom.unicode.properties import onig_property

# The scripts that are common today. The rest are counted together.
_SCRIPTS = (
    *("Latin", "Han", "Cyrillic", "Arabic", "Hangul", "Hiragana", "Katakana", "Greek", "Devanagari", "Thai"),
    *("Hebrew", "Armenian", "Bengali", "Bopomofo", "Ethiopic", "Georgian", "Gujarati", "Gurmukhi", "Kannada"),
    *("Khmer", "Lao", "Malayalam", "Myanmar", "Oriya", "Sinhala", "Tamil", "Telugu", "Thaana", "Tibetan"),
    *("Cherokee", "Mongolian", "Nko", "Syriac", "Tifinagh"),
)
# A token belongs to the first of these that it holds any of. Among scripts, its first letter decides.
_LETTER, _DIGITS, _PARTIAL, _EMOJI, _SYMBOLS, _OTHER, _SPACE = range(7)
_property = cache(onig_property)


def count_by_script(program: Program) -> dict[str, int]:
    """Each token counts once. The largest group comes first."""
    spelling, added = Spelling(program), program.added
    prefix, suffix = affixes_of(program.spec.model)
    counts = Counter("special" if token in added.special else "added" for token in added.ids)
    ids = program.model.vocabulary.to_dict()
    if repeats := len(program.model.vocabulary) - len(ids):
        counts["repeats of another token"] = repeats
    for token, id in ids.items():
        if token not in added.ids:
            word = token.removeprefix(prefix).removesuffix(suffix) or token
            counts[_group_of(spelling.text_of(id, word).replace("▁", " "))] += 1
    return dict(counts.most_common())


def _group_of(text: str) -> str:
    best = _SPACE, "white space"
    for char in text:
        found = _classify(char)
        if found[0] == _LETTER:
            return found[1]
        best = min(best, found)
    return best[1]


@cache
def _classify(char: str) -> tuple[int, str]:
    def has(name: str) -> bool:
        return contains(_property(name) or (), ord(char))

    if "\udc80" <= char <= "\udcff":
        return _PARTIAL, "parts of characters"
    if has("White_Space"):
        return _SPACE, "white space"
    if has("N"):
        return _DIGITS, "digits"
    if (has("L") or has("M")) and not (has("Common") or has("Inherited")):
        return _LETTER, next(filter(has, _SCRIPTS), "other scripts")
    if has("Emoji_Presentation"):
        return _EMOJI, "emoji"
    return (_SYMBOLS, "punctuation and symbols") if has("P") or has("S") else (_OTHER, "other characters")
