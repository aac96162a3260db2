import bisect
import itertools

import pytest
from tokenizers import normalizers, pre_tokenizers

from tests import charsmaps
from tests.unicode.code_points import EVERY_CHAR, around, assert_equal, text_of
from tokenloom.unicode import charset
from tokenloom.unicode.tables import chars, compositions, labels, mapping

HANGUL_SYLLABLES = (0xAC00, 0xD7A4)


def translation(name):
    codes, bounds, images = mapping(name)
    assert list(codes) == sorted(set(codes))
    spans = itertools.pairwise(bounds)
    return {
        code: "".join(map(chr, images[start:end])) for code, (start, end) in zip(codes, spans, strict=True)
    }


def becoming(name, image):
    return dict.fromkeys(map(ord, text_of(chars(name))), image)


def label(name, char):
    starts, values = labels(name)
    return values[bisect.bisect_right(starts, ord(char)) - 1]


def pieces(pre_tokenizer, text):
    return [piece for piece, _ in pre_tokenizer.pre_tokenize_str(text)]


def runs(members):
    return [text_of(span) for span in charset.ranges(members)]


def bert(*, clean=False, chinese=False, accents=False):
    return normalizers.BertNormalizer(clean, chinese, accents, lowercase=False)


@pytest.mark.parametrize(
    ("normalizer", "table"),
    [
        (normalizers.Lowercase(), lambda: translation("lowercase")),
        (normalizers.StripAccents(), lambda: becoming("marks", "")),
        (normalizers.Nmt(), lambda: becoming("nmt_removed", "") | becoming("nmt_space", " ")),
        (bert(clean=True), lambda: becoming("bert_removed", "") | becoming("bert_space", " ")),
        (bert(chinese=True), lambda: {code: f" {chr(code)} " for code in becoming("bert_chinese", "")}),
    ],
    ids=["lowercase", "marks", "nmt", "bert-clean", "bert-chinese"],
)
def test_character_maps(normalizer, table):
    assert_equal(EVERY_CHAR.translate(table()), normalizer.normalize_str(EVERY_CHAR))


def test_bert_marks():
    decomposed = normalizers.NFD().normalize_str(EVERY_CHAR)
    assert_equal(
        decomposed.translate(becoming("bert_marks", "")), bert(accents=True).normalize_str(EVERY_CHAR)
    )


@pytest.mark.parametrize(("name", "form"), [("nfd", normalizers.NFD()), ("nfkd", normalizers.NFKD())])
def test_decompositions(name, form):
    # A starter after each mark keeps the marks of neighbouring characters from changing places.
    table = translation(name)
    assert not any(charset.contains(HANGUL_SYLLABLES, code) for code in table)
    starts, values = labels("combining_class")
    spans = zip(itertools.pairwise(starts), values, strict=False)
    moving = {code for span, value in spans if value for code in range(*span)} | set(table)
    text = text_of(charset.complement(HANGUL_SYLLABLES)).translate({code: f"{chr(code)}-" for code in moving})
    assert_equal(text.translate(table), form.normalize_str(text))


@pytest.mark.parametrize(
    ("name", "pre_tokenizer"),
    [("numeric", pre_tokenizers.Digits()), ("punctuation", pre_tokenizers.Punctuation("contiguous"))],
)
def test_isolated_sets(name, pre_tokenizer):
    expected = sorted(runs(chars(name)) + runs(charset.complement(chars(name))))
    assert_equal(expected, pieces(pre_tokenizer, EVERY_CHAR))


def test_white_space():
    assert len(text_of(chars("white_space"))) == 25
    expected = runs(charset.complement(chars("white_space")))
    assert_equal(expected, pieces(pre_tokenizers.WhitespaceSplit(), EVERY_CHAR))


def test_rust_word():
    others = charset.complement(charset.union(chars("rust_word"), chars("white_space")))
    expected = sorted(runs(chars("rust_word")) + runs(others))
    assert_equal(expected, pieces(pre_tokenizers.Whitespace(), EVERY_CHAR))


def test_combining_classes_give_the_oracles_order():
    text = text_of(
        charset.complement(charset.union(HANGUL_SYLLABLES, charset.from_codes(translation("nfd"))))
    )
    starts, values = labels("combining_class")
    spans = zip(itertools.pairwise(starts), values, strict=False)
    marks = [char for span, value in spans if value for char in text_of(span) if char in text]
    for order in (marks, marks[::-1]):
        expected = sorted(order, key=lambda mark: label("combining_class", mark))
        assert normalizers.NFD().normalize_str("".join(order)) == "".join(expected)

    # Any other mark would change places with U+0334, whose class is the lowest, or U+0345, the highest.
    starters = text.translate(dict.fromkeys(map(ord, marks)))
    probe = "\u0345" + "\u0334\u0345".join(starters) + "\u0334"
    assert_equal(probe, normalizers.NFD().normalize_str(probe))


def test_compositions():
    flat = "".join(map(chr, compositions()))
    triples = [flat[start : start + 3] for start in range(0, len(flat), 3)]
    composed = normalizers.NFC().normalize_str("-".join(triple[:2] for triple in triples))
    assert composed.split("-") == [triple[2] for triple in triples]

    decomposable = [chr(code) for code in translation("nfd")]
    recomposed = normalizers.NFC().normalize_str("-".join(decomposable)).split("-")
    survivors = {char for char, result in zip(decomposable, recomposed, strict=True) if char == result}
    assert survivors == {triple[2] for triple in triples}


def script_runs(text, label_of):
    found, current = [], 0
    for part in text:
        if label_of(part) not in (0, current):
            found.append([])
            current = label_of(part)
        found[-1].append(part)
    return ["".join(run) for run in found]


def test_scripts():
    starts, _ = labels("script")
    stretches = [text_of(span) for span in itertools.pairwise([*starts, charset.CODE_POINTS])]
    by_script = sorted(stretches, key=lambda stretch: -label("script", stretch[0]))
    for order in (stretches, [stretch[0] for stretch in by_script]):
        expected = script_runs(order, lambda stretch: label("script", stretch[0]))
        assert_equal(expected, pieces(pre_tokenizers.UnicodeScripts(), "".join(order)))


CR, LF, CONTROL, EXTEND, ZWJ, REGIONAL, PREPEND, SPACING, L, V, T, LV, LVT, PICTOGRAPH = range(1, 15)
CONSONANT, LINKER, CONJUNCT_EXTEND = range(1, 4)

# Precompiled shows whether a cluster starts at a key of its map: if so, the accent after the key is lost.
# Each row is what stands before the character, what stands between it and the key, the key, and the rule of
# UAX #29 by which no cluster starts at the key.
CLUSTER_PROBES = {
    "prepend": ("", "", "a", lambda kind, conjunct: kind == PREPEND),
    "control": ("", "", "\u0300", lambda kind, conjunct: kind not in (CR, LF, CONTROL)),
    "pictograph": ("", "\u200d", "©", lambda kind, conjunct: kind == PICTOGRAPH),
    "extend": ("®", "\u200d", "©", lambda kind, conjunct: kind in (EXTEND, PICTOGRAPH)),
    "joiner": ("®", "", "©", lambda kind, conjunct: kind in (ZWJ, PREPEND)),
    "consonant": ("", "\u094d", "क", lambda kind, conjunct: conjunct == CONSONANT),
    "linker": ("ख", "", "क", lambda kind, conjunct: conjunct == LINKER or kind == PREPEND),
    "conjunct": ("ख\u094d", "", "क", lambda kind, conjunct: conjunct > CONSONANT or kind == PREPEND),
    "leading": ("", "", "\u1100", lambda kind, conjunct: kind in (L, PREPEND)),
    "vowel": ("", "", "\u1161", lambda kind, conjunct: kind in (L, V, LV, PREPEND)),
    "trailing": ("", "", "\u11a8", lambda kind, conjunct: kind in (V, T, LV, LVT, PREPEND)),
}


def probed_chars():
    return [char for char in around(labels("grapheme").starts) if char != "\0"]


@pytest.mark.parametrize("probe", CLUSTER_PROBES)
def test_where_clusters_start(probe):
    before, between, key, joins = CLUSTER_PROBES[probe]
    normalizer = normalizers.Precompiled(charsmaps.from_rules({key: "#"}))
    probed = [char for char in probed_chars() if char != key]
    results = normalizer.normalize_str("\0".join(f"{before}{char}{between}{key}\u0301" for char in probed))
    joined = [
        char for char, result in zip(probed, results.split("\0"), strict=True) if result[-1] == "\u0301"
    ]
    kinds = [divmod(label("grapheme", char), 16)[::-1] for char in probed]
    assert joined == [char for char, kind in zip(probed, kinds, strict=True) if joins(*kind)]


def test_what_continues_a_cluster():
    normalizer = normalizers.Precompiled(charsmaps.from_rules({"a": "#"}))
    probed = probed_chars()
    results = normalizer.normalize_str("\0".join(f"a{char}" for char in probed)).split("\0")
    joined = [char for char, result in zip(probed, results, strict=True) if result == "#"]
    assert joined == [char for char in probed if label("grapheme", char) % 16 in (EXTEND, ZWJ, SPACING)]


def test_cluster_kinds_that_precompiled_cannot_show():
    assert [label("grapheme", char) for char in "\r\n"] == [CR, LF]
    flags = [label("grapheme", chr(code)) for code in range(0x1F1E5, 0x1F201)]
    assert [kind == REGIONAL for kind in flags] == [False, *[True] * 26, False]
