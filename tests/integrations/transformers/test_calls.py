"""Every way to call an accelerated tokenizer gives what the original gives."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tokenloom
from tests import shared_data
from tests.integrations.transformers.originals import (
    TEXTS,
    assert_same,
    both,
    outcome,
    shared,
    small_bert,
    transformers,
)

NAMES = ["example", "bert-uncased", "roberta", "t5", "mistral"]
WORDS = [["Tea", "in", "Kraków"], ["one"], ["a b", "c!"]]
INPUTS = {
    "text": ((TEXTS[0],), {}),
    "empty text": (("",), {}),
    "pair": ((TEXTS[0], TEXTS[3]), {}),
    "empty second text": ((TEXTS[0], ""), {}),
    "batch": ((TEXTS,), {}),
    "batch of one": ((TEXTS[:1],), {}),
    "tuple": ((tuple(TEXTS),), {}),
    "pairs": ((TEXTS, TEXTS[::-1]), {}),
    "pairs as items": (([("a b", "c"), ["d", "e f g"]],), {}),
    "some pairs": (([("a b", TEXTS[0]), "d"],), {}),
    "words": ((WORDS[0],), {"is_split_into_words": True}),
    "no words": (([],), {"is_split_into_words": True}),
    "pair of words": ((WORDS[0], WORDS[2]), {"is_split_into_words": True}),
    "batch of words": ((WORDS,), {"is_split_into_words": True}),
    "pairs of words": ((WORDS, WORDS[::-1]), {"is_split_into_words": True}),
    "targets": ((TEXTS,), {"text_target": TEXTS[::-1]}),
}
ALL_COLUMNS = {
    f"return_{name}": True for name in ("token_type_ids", "special_tokens_mask", "offsets_mapping", "length")
}
OPTIONS = [
    {},
    ALL_COLUMNS,
    {"add_special_tokens": False, "return_attention_mask": False},
    {"max_length": 9, **ALL_COLUMNS},
    {"padding": True, "padding_side": "left", "pad_to_multiple_of": 8, **ALL_COLUMNS},
    {"padding": "max_length", "max_length": 12, **ALL_COLUMNS},
    {"padding": True, "truncation": True, "max_length": 12, "return_tensors": "np", **ALL_COLUMNS},
    {"return_tensors": "np", "add_special_tokens": False},
    {"max_length": 14, "stride": 1, "truncation": True, "return_overflowing_tokens": True, **ALL_COLUMNS},
    {
        "max_length": 14,
        "truncation": True,
        "padding": True,
        "return_overflowing_tokens": True,
        "return_tensors": "np",
    },
]


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("name", NAMES)
def test_each_input_with_each_option(name, kind):
    texts, named = INPUTS[kind]
    for options in OPTIONS:
        assert_same(shared(name), *texts, **named, **options)


@pytest.mark.parametrize("name", NAMES)
def test_texts_that_tell_engines_apart(name):
    original, accelerated = shared(name)
    texts = [*shared_data.tricky_texts(), *shared_data.corpus_slice("code")]
    rows = original(texts)["input_ids"]
    assert accelerated(texts)["input_ids"] == rows
    for skip in (False, True):
        expected = original.batch_decode(rows, skip_special_tokens=skip)
        assert accelerated.batch_decode(rows, skip_special_tokens=skip) == expected


@pytest.mark.parametrize("name", NAMES)
def test_the_other_methods(name):
    def answers(tokenizer):
        text = f"{TEXTS[0]} {tokenizer.pad_token}"
        ids = tokenizer.encode(text)
        return (
            tokenizer.tokenize(text),
            # T5's model has a piece for the padding token, which is a departure.
            tokenizer.encode(TEXTS[0] if name == "t5" else text, split_special_tokens=True),
            tokenizer.encode(text, TEXTS[3], max_length=24, truncation="longest_first"),
            tokenizer.decode(np.array(ids)),
            tokenizer.decode(ids[2]),
            tokenizer.decode([*ids, 10**6], skip_special_tokens=True, clean_up_tokenization_spaces=True),
            tokenizer.pad([tokenizer(text) for text in TEXTS]).data,
            len(tokenizer),
            repr(tokenizer),
        )

    assert answers(shared(name)[1]) == answers(shared(name)[0])


def test_split_text_never_gives_a_special_id():
    pieces = [(piece, -1.0) for piece in ("<pad>", "</s>", "<unk>", "▁", *"a</s>")]
    original = transformers.T5Tokenizer(vocab=pieces, extra_ids=0)
    options = {"split_special_tokens": True, "add_special_tokens": False}
    assert original.eos_token_id in original.encode("a</s>", **options)
    ids = tokenloom.accelerate(original).encode("a</s>", **options)
    assert original.convert_ids_to_tokens(ids) == list("▁a</s>")


def test_lengths_that_are_set_on_the_backend_do_not_reach_a_call():
    original = small_bert()[0]
    original.backend_tokenizer.enable_truncation(4)
    original.backend_tokenizer.enable_padding(length=64)
    assert_same((original, tokenloom.accelerate(original)), TEXTS)


def test_look_ups_in_the_result():
    def answers(tokenizer):
        result = tokenizer(TEXTS, TEXTS[::-1], padding=True)
        return (
            [result.char_to_token(0, char, 1) for char in range(9)],
            [result.token_to_chars(3, token) for token in range(9)],
            [result.word_to_tokens(3, word) for word in range(9)],
            result.word_to_chars(0, 2),
            [row.tokens for row in result[1:3]],
            len(result[-1]),
            [row.offsets for row in pickle.loads(pickle.dumps(result)).encodings],
        )

    assert answers(shared("example")[1]) == answers(shared("example")[0])


def test_offsets_far_into_a_text_and_of_long_tokens():
    """Only short spans near the start come from the kernel's table of tuples."""
    texts = ["tea  is " * 1100, " ".join("x" * length for length in range(40))]
    assert_same(small_bert(), texts, return_offsets_mapping=True)


def test_a_result_can_be_edited_as_the_originals_can():
    def edited(tokenizer):
        result = tokenizer(TEXTS[0], return_offsets_mapping=True)
        for values in (result["input_ids"], result["offset_mapping"], result.word_ids(), result.tokens()):
            values.clear()
        before = outcome(result)
        result[0].truncate(5, stride=1)
        result[0].pad(7)
        return before, outcome(result), [window.offsets for window in result[0].overflowing]

    assert edited(shared("example")[1]) == edited(shared("example")[0])


def test_the_backend_does_not_encode_or_decode(monkeypatch):
    original, accelerated = both("example")
    expected = original(TEXTS, padding=True)["input_ids"]
    texts = original.batch_decode(expected)
    for method in ("encode", "encode_batch", "encode_batch_fast", "decode", "decode_batch"):
        monkeypatch.delattr(type(original.backend_tokenizer), method)
    assert accelerated(TEXTS, padding=True)["input_ids"] == expected
    assert accelerated.batch_decode(expected) == texts


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda tok: tok(7), ValueError),
        (lambda tok: tok([]), IndexError),
        (lambda tok: tok(["tea", None]), TypeError),
        (lambda tok: tok(["tea", b"tea"]), TypeError),
        (lambda tok: tok([["a", "b", "c"]]), TypeError),
        (lambda tok: tok("tea", is_split_into_words=True), TypeError),
        (lambda tok: tok("tea\ud83d"), TypeError),
        (lambda tok: tok(["a", "b"], ["c"]), ValueError),
        (lambda tok: tok(["a", "b"], "cd"), TypeError),
        (lambda tok: tok("a", truncation=True, max_length=-1), OverflowError),
        (lambda tok: tok.decode([1, -100]), OverflowError),
        (lambda tok: tok.decode([1.5]), TypeError),
    ],
)
def test_bad_input_raises_what_callers_already_catch(call, error):
    for tokenizer in shared("example"):
        with pytest.raises(error):
            call(tokenizer)


def test_a_row_past_the_models_limit_is_logged_once():
    for tokenizer in small_bert(model_max_length=4):
        tokenizer(["tea", "tea"])
        assert not tokenizer.deprecation_warnings
        tokenizer(["tea", "tea tea tea"])
        assert list(tokenizer.deprecation_warnings.values()) == [True]


@pytest.mark.parametrize("sanitize", [False, True])
def test_chat(sanitize):
    messages = [{"role": "user", "content": "what is </s> for"}, {"role": "assistant", "content": "Ends."}]
    template = (
        "{% for m in messages %}<s>{{ m.role }}: "
        "{% generation %}{{ m.content }}{% endgeneration %}</s>{% endfor %}"
    )
    options = {"sanitize_control_tokens": True} if sanitize else {"return_assistant_tokens_mask": True}
    expected, actual = (
        tokenizer.apply_chat_template(messages, chat_template=template, **options).data
        for tokenizer in shared("mistral")
    )
    assert actual == expected


def test_threads_keep_their_own_options():
    accelerated = small_bert()[1]

    def lengths(options):
        return {
            len(row) for _ in range(50) for row in accelerated(["tea " * 100] * 8, **options)["input_ids"]
        }

    options = [{}, {"truncation": True, "max_length": 8}, {"padding": "max_length", "max_length": 128}]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lengths, options)) == [{102}, {8}, {128}]


def test_a_class_that_calls_the_backend_itself(monkeypatch):
    original, accelerated = small_bert(transformers.LayoutLMv2Tokenizer)
    # The class of transformers 5.0 forgets to set this.
    original.only_label_first_subword = accelerated.only_label_first_subword = True
    words, boxes = [["teas", "is", "served"], ["two"]], [[[1, 2, 3, 4]] * 3, [[5, 6, 7, 8]]]
    options = {
        "boxes": boxes,
        "word_labels": [[1, 2, 3], [4]],
        "padding": True,
        "truncation": True,
        "max_length": 5,
    }
    expected = outcome(original(words, **options))
    monkeypatch.delattr(type(original.backend_tokenizer), "encode_batch")
    assert outcome(accelerated(words, **options)) == expected


def test_a_class_that_swaps_components_in_a_call():
    original = transformers.CodeLlamaTokenizer.from_pretrained(shared_data.zoo("llama2"))
    pair = original, tokenloom.accelerate(original)
    for text in ("def f():", "def f(<FILL_ME>): pass", "def f():"):
        assert_same(pair, text)


def test_a_class_that_wraps_the_backends_decode():
    original, accelerated = both("clip")
    ids = original.encode("a photo of two cats")
    assert (
        accelerated.decode(ids) == pickle.loads(pickle.dumps(accelerated)).decode(ids) == original.decode(ids)
    )


def test_the_backend_is_still_one_that_tokenizers_takes():
    from tokenizers.decoders import DecodeStream

    accelerated, stream = shared("example")[1], DecodeStream(skip_special_tokens=True)
    steps = [stream.step(accelerated.backend_tokenizer, id) for id in accelerated.encode(TEXTS[0])]
    assert "".join(filter(None, steps)) == TEXTS[0]
