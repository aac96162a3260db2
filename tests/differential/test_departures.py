"""Each departure in docs/reference/compatibility.md: what the oracle does, and what tokenloom does."""

import collections
import json

import pytest
from tokenizers import Tokenizer

from tests.differential import documents as write
from tests.differential.comparison import build
from tests.differential.documents import added, bpe, part
from tests.differential.examples import AB, BERT, BYTES, LOWER, PIECES, T5_MAP, WORDS
from tests.differential.optimizations import OPTIMIZATIONS
from tests.differential.reference import Outcome, attempt
from tokenloom import EncodeError, LoadError, TokenloomWarning


def source_of(model, **parts):
    return json.dumps(write.document(model, **parts))


def both(model, **parts):
    source = source_of(model, **parts)
    return build(source), Tokenizer.from_str(source)


def test_an_added_token_decodes_to_its_content():
    ours, oracle = both(
        BYTES, pre_tokenizer=write.byte_level(), decoder=write.byte_level(), added_tokens=[added("Kraków")]
    )
    ids = oracle.encode("Kraków é").ids
    assert ours.encode("Kraków é").ids == ids
    assert (oracle.decode(ids), ours.decode(ids)) == ("Krak\ufffdw é", "Kraków é")


def test_an_added_token_that_the_model_has_too_goes_through_the_byte_map():
    ours, oracle = both(BYTES, decoder=write.byte_level(), added_tokens=[added("Ġa")])
    ids = oracle.encode("Ġa").ids
    assert ours.decode(ids) == oracle.decode(ids) == " a"


@pytest.mark.parametrize("data", [b"A\xc3", b"\xe8\x8cA", b"\xc3\xa9\xff\xc3\xa9", b"\xed\xa0\x80A"])
def test_valid_bytes_survive_invalid_neighbours(data):
    ours, oracle = both(bpe(write.BYTE_TOKENS), decoder=part("ByteFallback"))
    assert oracle.decode(list(data)) == "\ufffd" * len(data)
    stream = ours.decode_stream()
    streamed = "".join(map(stream.step, data)) + stream.flush()
    assert ours.decode(list(data)) == streamed == data.decode(errors="replace")


@pytest.mark.parametrize("optimizations", OPTIMIZATIONS)
@pytest.mark.parametrize(
    ("text", "sliding", "true"),
    [
        ("bxa", [(0, 1), (1, 2)], [(0, 1), (2, 3)]),
        ("axb", [(0, 2)], [(0, 3)]),
        ("xxab ab", [(0, 2), (5, 7)], [(2, 4), (5, 7)]),
    ],
)
def test_offsets_stay_true_after_a_dropped_character(text, sliding, true, optimizations):
    source = source_of(bpe("a b ab", "a+b"), pre_tokenizer=part("WhitespaceSplit"))
    expected = Tokenizer.from_str(source).encode(text)
    with pytest.warns(TokenloomWarning, match="'x'"):
        encoding = build(source, optimizations).encode(text)
    assert encoding.ids == expected.ids
    assert (expected.offsets, encoding.offsets) == (sliding, true)


def test_offsets_stay_inside_a_word_whose_prefix_is_spelled_in_bytes():
    ours, oracle = both(bpe("a ##b <0x23> <0x78>", byte_fallback=True, continuing_subword_prefix="##"))
    assert oracle.encode("axb").offsets[-1] == (4, 5)
    assert ours.encode("axb").offsets[-1] == (2, 3)


def test_a_length_below_the_templates_is_an_error():
    ours, oracle = both(**BERT, truncation=write.truncation(1))
    assert len(oracle.encode("a b c")) == 5
    with pytest.raises(EncodeError, match="the template alone adds 2"):
        ours.encode("a b c", truncation=None)
    bare = oracle.encode("a b c", add_special_tokens=False)
    assert ours.encode("a b c", add_special_tokens=False, truncation=None).ids == bare.ids


_TWO_TEMPLATES = [write.template("s $A s", s=[0]), write.template("$A")]
_INSERTING = write.replace(write.regex("^"), "_")
# A trie of 257 units, of which the root's children would lie far past the last.
_STRAY_LINK = write.precompiled((1028).to_bytes(4, "little") + (1 << 30).to_bytes(1028, "little"))


@pytest.mark.parametrize(
    ("parts", "text", "expected"),
    [
        ({"model": bpe("a b", "a+b")}, "a", LoadError),
        ({"model": AB, "post_processor": write.template("s $A")}, "a", EncodeError),
        ({"model": AB, "post_processor": write.template("$A $B")}, "a", EncodeError),
        ({"model": AB, "post_processor": _TWO_TEMPLATES}, "a", EncodeError),
        ({**WORDS, "truncation": write.truncation(2, 2)}, "a b c", EncodeError),
        ({"pre_tokenizer": part("FixedLength", length=0)}, "a", LoadError),
        ({"normalizer": _STRAY_LINK}, "ab", ["ab"]),
        ({"added_tokens": [added("<m>", "rstrip"), added("\n", "lstrip")]}, "<m>\n a", ["<m>\n ", "a"]),
        ({"normalizer": [_INSERTING, LOWER]}, "Ab", ["_ab"]),
        ({"normalizer": [_INSERTING, T5_MAP]}, "ﬁ", ["_fi"]),
        ({"normalizer": _INSERTING, "pre_tokenizer": write.byte_level(use_regex=False)}, "a b", ["_aĠb"]),
        (
            {"normalizer": write.replace("x", ""), "added_tokens": [added("x", "normalized")]},
            "éa",
            ["é", "a"],
        ),
    ],
)
def test_a_panic_becomes_a_result_or_a_clear_error(parts, text, expected):
    source = source_of(**{"model": PIECES} | parts)
    assert attempt(lambda: Tokenizer.from_str(source).encode(text)) is Outcome.UNDEFINED
    if isinstance(expected, list):
        assert build(source).encode(text).tokens == expected
    else:
        with pytest.raises(expected):
            build(source).encode(text, truncation=None)


def test_no_cut_leaves_inserted_text_alone_with_the_byte_map():
    parts = {"normalizer": part("Prepend", prepend=""), "pre_tokenizer": write.byte_level(use_regex=False)}
    # With a token for every byte and no merges, a text can be cut anywhere.
    source = source_of(
        bpe(["a", "b", *(f"<0x{byte:02X}>" for byte in range(256))], byte_fallback=True), **parts
    )
    assert attempt(lambda: Tokenizer.from_str(source).encode("ab")) is Outcome.UNDEFINED
    assert build(source).encode("ab").ids == [0, 1]


def test_text_put_ahead_of_the_first_character_is_not_repeated():
    ours, oracle = both(PIECES, normalizer=[_INSERTING, write.strip()])
    assert (oracle.encode("a ").tokens, ours.encode("a ").tokens) == (["__a"], ["_a"])


def test_stripping_both_ends_of_a_lone_space_leaves_nothing():
    ours, oracle = both(bpe([" "]), decoder=part("Strip", content=" ", start=1, stop=1))
    assert attempt(lambda: oracle.decode([0])) is Outcome.UNDEFINED
    assert ours.decode([0]) == ""


def test_of_two_tokens_with_one_normalized_form_the_first_is_found():
    source = source_of(
        AB, normalizer=LOWER, added_tokens=[added("AB", "normalized"), added("Ab", "normalized")]
    )
    assert {Tokenizer.from_str(source).encode("ab").ids[0] for _ in range(64)} == {2, 3}
    assert build(source).encode("ab").ids == [2]


def test_an_id_of_two_tokens_decodes_to_the_last():
    source = source_of(bpe({"a": 0, "b": 0}))
    assert {Tokenizer.from_str(source).decode([0]) for _ in range(64)} == {"a", "b"}
    assert build(source).decode([0]) == "b"


@pytest.mark.parametrize("dropout", [0.1, 0.5])
def test_dropout_gives_each_spelling_as_often_as_the_oracles(dropout):
    ours, oracle = both(bpe("a b c ab bc abc aa", "a+b b+c ab+c a+a", dropout=dropout))
    texts = ["aabca"] * 20_000
    shares = [
        collections.Counter(tuple(row.ids) for row in rows)
        for rows in (ours.encode_batch(texts, seed=0), oracle.encode_batch_fast(texts))
    ]
    # The oracle cannot be seeded. The bound is six standard deviations of the largest difference.
    assert max((shares[0] - shares[1] + (shares[1] - shares[0])).values()) < 600
    assert len(shares[0]) > 3
