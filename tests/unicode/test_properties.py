import functools

import pytest
from tokenizers import Regex, normalizers

from tests.unicode.code_points import EVERY_CHAR, around, assert_equal, text_of
from tokenloom.unicode import charset
from tokenloom.unicode.properties import case_folds, onig_property
from tokenloom.unicode.storage import DATA


def matched(pattern, text):
    return normalizers.Replace(Regex(f"[^{pattern}]+"), "").normalize_str(text)


@pytest.mark.parametrize("name", ["L", "N", "M", "P", "S", "Lu", "Ll", "Han", "Word", "Space"])
def test_common_properties_on_every_character(name):
    assert_equal(text_of(onig_property(name)), matched(rf"\p{{{name}}}", EVERY_CHAR))


def test_every_property():
    names = [line.split()[0] for line in (DATA / "properties.txt").read_text().splitlines()]
    assert len(names) > 800
    for name in names:
        members = onig_property(name)
        text = around([*members, 0x41, 0xE9, 0x4E00])
        inside = functools.partial(charset.contains, members)
        assert_equal("".join(map(chr, filter(inside, map(ord, text)))), matched(rf"\p{{{name}}}", text))


@pytest.mark.parametrize(
    "name",
    [
        *("Letter", "l", "UPPERCASE letter", "L_u", "LC", "Hani", "Qaai", "Zzzz", "Hrkt", "Any", "Assigned"),
        *("In_Basic_Latin", "InLatin-1 Supplement", "InNoBlock", "InASCII", "Basic_Latin", "IsLatin"),
        *("Emoji", "ExtPict", "PosixPunct", "XPosixPunct", "Newline", "InCB", "Garay", "Sidetic", "Bidi_M"),
        *("Script=Latin", "L&", "", " ", "L\n", "\u212aana", "0", "nope"),
    ],
)
def test_names_are_taken_or_refused_as_by_the_oracle(name):
    try:
        Regex(rf"\p{{{name}}}")
    except Exception:
        assert onig_property(name) is None
    else:
        assert onig_property(name) is not None


def test_each_character_matches_its_fold():
    for code, fold in case_folds().items():
        folded = "".join(map(chr, fold))
        assert normalizers.Replace(Regex(f"(?i){chr(code)}"), "").normalize_str(folded) == ""


def test_no_other_character_has_a_case_partner():
    single = {code: fold[0] for code, fold in case_folds().items() if len(fold) == 1}
    cased = charset.from_codes([*case_folds(), *single.values()])
    candidates = matched(r"\p{Cased}", EVERY_CHAR)
    for char in set(candidates) - set(text_of(cased)):
        kept = normalizers.Replace(Regex(f"(?i){char}"), "").normalize_str(candidates)
        assert len(kept) == len(candidates) - 1
