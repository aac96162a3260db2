"""The options of a call, and what is said about wrong ones."""

import warnings

import numpy as np
import pytest
import tokenizers

import tokenloom
from tests.loading import EXAMPLE, document_of, fresh, oracle, ours, path_of, written
from tokenloom import EncodeError, Padding, TokenloomWarning, Truncation

TEXTS = ["a b c d e f g", "", "Green tea, please."]
PAIRS = ["h i", "j k l m n o", ""]
FIELDS = ("ids", "tokens", "offsets", "word_ids", "type_ids", "attention_mask", "special_tokens_mask")


def fields(encoding):
    return [[getattr(window, name) for name in FIELDS] for window in (encoding, *encoding.overflowing)]


@pytest.mark.parametrize(
    ("options", "truncation", "padding"),
    [
        ({"truncation": 7}, {"max_length": 7}, None),
        ({"truncation": np.int64(7)}, {"max_length": 7}, None),
        ({"truncation": np.array(7)}, {"max_length": 7}, None),
        ({"truncation": 10**30}, None, None),
        (
            {"truncation": Truncation(9, 1, direction="left")},
            {"max_length": 9, "stride": 1, "direction": "left"},
            None,
        ),
        ({"padding": True}, None, {}),
        ({"padding": 8}, None, {"length": 8}),
        ({"padding": Padding(multiple_of=8)}, None, {"pad_to_multiple_of": 8}),
        (
            {"padding": Padding(direction="left", id=103)},
            None,
            {"direction": "left", "pad_id": 103, "pad_token": "[MASK]"},
        ),
        ({"truncation": 7, "padding": 7}, {"max_length": 7}, {"length": 7}),
    ],
)
def test_each_spelling_of_an_option_means_what_the_oracles_setting_does(options, truncation, padding):
    tok, reference = ours("bert-uncased"), tokenizers.Tokenizer.from_file(str(path_of("bert-uncased")))
    if truncation is not None:
        reference.enable_truncation(**truncation)
    if padding is not None:
        reference.enable_padding(**padding)
    for pairs, inputs in ((None, TEXTS), (PAIRS, list(zip(TEXTS, PAIRS, strict=True)))):
        found = tok.encode_batch(TEXTS, pairs, **options)
        assert list(map(fields, found)) == list(map(fields, reference.encode_batch(inputs)))
    assert fields(tok.encode(TEXTS[0], **options)) == fields(reference.encode(TEXTS[0]))


def test_none_follows_the_file_and_false_is_off():
    tok, text = ours("minilm"), "tea " * 200
    assert fields(tok.encode(text, truncation=None, padding=None)) == fields(oracle("minilm").encode(text))
    assert len(tok.encode(text, truncation=True)) == 128
    assert len(tok.encode(text, truncation=False)) == 202
    assert len(tok.encode("tea", padding=False)) == len(tok.encode("tea", padding=True)) == 3


def test_false_is_not_a_length_of_zero_nor_true_one_of_one():
    tok = ours("gpt2")
    assert [len(tok.encode("a b", truncation=option)) for option in (False, 0, 1, False)] == [2, 0, 1, 2]
    with pytest.raises(EncodeError, match="this tokenizer has none"):
        tok.encode("a b", truncation=True)


def test_many_different_options_on_one_tokenizer():
    tok = ours("example")
    lengths = [len(tok.encode("tea " * 700, truncation=n, add_special_tokens=False)) for n in range(600)]
    assert lengths == list(range(600))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truncation": 1}, "the template alone adds 2 tokens"),
        ({"truncation": -1}, "truncation must be at least 0"),
        ({"truncation": 7.5}, "truncation must be a length"),
        ({"truncation": np.array([7, 8])}, "truncation must be a length"),
        ({"truncation": "longest_first"}, "truncation must be a length, a tokenloom.Truncation"),
        ({"truncation": Padding(8)}, "truncation must be a length"),
        ({"truncation": Truncation(None)}, "max_length must be a whole number"),
        ({"truncation": Truncation(8, -1)}, "stride must be at least 0"),
        ({"truncation": Truncation(5, 3)}, "stride must be below that"),
        ({"truncation": Truncation(8, strategy="first")}, "'longest_first' or 'only_first' or 'only_second'"),
        ({"truncation": Truncation(8, direction=["left"])}, "'left' or 'right'"),
        ({"truncation": Truncation(4, strategy="only_second")}, "needs a pair"),
        ({"padding": "max_length"}, "padding must be a length, a tokenloom.Padding"),
        ({"padding": Padding(multiple_of=-8)}, "multiple_of must be at least 0"),
        ({"padding": Padding(id=2**32)}, "must be from 0 to 4,294,967,295"),
        ({"padding": Padding(direction="Left")}, "'left' or 'right'"),
        ({"threads": 0}, "threads must be a whole number from 1"),
        ({"threads": "2"}, "threads must be a whole number from 1"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    tok = ours("bert-uncased")
    with pytest.raises(EncodeError, match=message):
        tok.encode(TEXTS[0], **options)
    with pytest.raises(EncodeError, match=message):
        tok.encode_batch(TEXTS, **options)


def test_the_row_that_cannot_be_truncated_is_named():
    with pytest.raises(EncodeError, match=r"row 1 to 8 tokens.*the other text fills the row"):
        ours("bert-uncased").encode_batch(TEXTS, PAIRS, truncation=Truncation(8, strategy="only_first"))


def test_special_tokens_can_be_split():
    tok, text = ours("gpt2"), "tea<|endoftext|>"
    reference = tokenizers.Tokenizer.from_file(str(path_of("gpt2")))
    reference.encode_special_tokens = True
    assert fields(tok.encode(text, split_special_tokens=True)) == fields(reference.encode(text))
    assert tok.count(text, split_special_tokens=True) == len(reference.encode(text))
    assert tok.encode(text).ids == oracle("gpt2").encode(text).ids


def test_padding_without_a_padding_token_warns_once():
    tok = fresh("gpt2")
    with pytest.warns(TokenloomWarning, match="no padding token") as caught:
        rows = [tok.encode("a", padding=padding).ids for padding in (2, 3, Padding(2, id=50256))]
    assert (rows, len(caught)) == ([[64, 0], [64, 0, 0], [64, 50256]], 1)


def test_a_dropped_character_warns_once_at_the_callers_line():
    tok = fresh("smollm2")
    with pytest.warns(TokenloomWarning, match=r"U\+0004\) at position 1 of texts\[1\], and 1 more") as caught:
        batch = tok.encode_batch(["tea", "a\x04b\x06"])
        tok.encode("\x04")
    assert [warning.filename for warning in caught] == [__file__]
    assert (batch.dropped, batch[1].ids) == (2, oracle("smollm2").encode("a\x04b\x06").ids)


def test_strict_raises_also_after_the_warning_and_from_the_cache():
    tok = ours("smollm2")
    with warnings.catch_warnings(action="ignore"):
        tok.encode("a\x04b")
    for call in (tok.encode, tok.count, lambda text, strict: tok.encode_batch([text], strict=strict)):
        with pytest.raises(EncodeError, match=r"U\+0004\) at position 1"):
            call("a\x04b", strict=True)
        call("ab", strict=True)


def test_dropout_repeats_with_a_seed_on_any_number_of_threads(tmp_path):
    document = document_of("example")
    document["model"]["dropout"] = 0.5
    tok, texts = tokenloom.load(written(document, tmp_path)), ["the cup of green tea and the pot " * 99] * 40

    def ids(**options):
        return tok.encode_batch(texts, **options).ids.tolist()

    assert ids(seed=1, threads=1) == ids(seed=1, threads=3) != ids(seed=2)
    assert ids() != ids()
    row = tok.encode_batch(texts)[5]
    assert list(map(tok.token_to_id, row.tokens)) == row.ids
    with pytest.raises(EncodeError, match="seed must be a whole number"):
        tok.encode("tea", seed="1")


def test_what_the_file_stores_is_off_unless_none_asks_for_it(tmp_path):
    reference = tokenizers.Tokenizer.from_file(str(EXAMPLE))
    texts = ["tea", "green tea " * 20]
    whole = [row.ids for row in reference.encode_batch(texts)]
    reference.enable_truncation(12)
    reference.enable_padding(length=12)
    reference.save(str(tmp_path / "tokenizer.json"))
    tok = tokenloom.load(tmp_path / "tokenizer.json")
    assert [tok.encode(text).ids for text in texts] == [row.ids for row in tok.encode_batch(texts)] == whole
    for text in texts:
        assert tok.encode(text, truncation=None, padding=None).ids == reference.encode(text).ids
