"""The oracle confirms each example, and each proof on trial texts."""

import json

import pytest

import tokenloom
from tests.checking.files import TEXT, config, framed, healthy, id_of, oracle, renamed, without


def _changed(kind="byte-level", **fields):
    document = healthy(kind)
    document["model"] |= fields
    return document


def _flagged(**flags):
    document = healthy()
    document["added_tokens"][0] |= flags
    return document


def _replacing(pattern):
    return healthy(normalizer={"type": "Replace", "pattern": pattern, "content": "x"})


def _stored(setting, *args, **options):
    tokenizer = oracle(healthy())
    getattr(tokenizer, f"enable_{setting}")(*args, **options)
    return json.loads(tokenizer.to_str())


def _paired(pair):
    document = healthy("word-piece")
    sep = {"SpecialToken": {"id": "[SEP]", "type_id": 0}}
    slots = {"C": {"SpecialToken": {"id": "[CLS]", "type_id": 0}}, "S": sep}
    slots |= {"A": {"Sequence": {"id": "A", "type_id": 0}}, "B": {"Sequence": {"id": "B", "type_id": 1}}}
    slots["s"] = {"SpecialToken": {"id": "[SEP]", "type_id": 1}}
    entries = {t: {"id": t, "ids": [id_of(document, t)], "tokens": [t]} for t in ("[CLS]", "[SEP]")}
    single, pair = ([slots[name] for name in names] for names in ("CAS", pair))
    template = {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": entries}
    return document | {"post_processor": template}


def _unigram(score):
    vocabulary = [["?", 0.0], ["a", -1.0], ["b", -1.0], ["ab", score]]
    return healthy(model={"type": "Unigram", "unk_id": 0, "vocab": vocabulary}, added_tokens=[])


def _merging(*merges):
    tokens = ["a", "b", "c", "ab", "bc"]
    return _changed(vocab={token: id for id, token in enumerate(tokens)}, merges=list(merges))


def _confirm(example, *documents):
    for document, ids in zip(documents, (example.first, example.second), strict=True):
        tokenizer = oracle(document)
        tokenizer.encode_special_tokens = example.options.get("split_special_tokens", False)
        framing = example.options.get("add_special_tokens", True)
        assert tokenizer.encode(example.text, example.pair, add_special_tokens=framing).ids == ids
    assert example.first != example.second


MERGES = healthy()["model"]["merges"]

DIFFERENT = {
    "lower case": (healthy(), healthy(normalizer={"type": "Lowercase"}), "pipeline", 1),
    "a rare character": (healthy(), _replacing({"Regex": r"\x{1D538}"}), "pipeline", 1),
    "a word": (healthy(), _replacing({"String": "kettle"}), "pipeline", 6),
    "a missing byte": (healthy(), without(healthy(), "ò"), "vocabulary", 1),
    "swapped ids": (healthy(), renamed(healthy(), {"q": "z", "z": "q"}), "vocabulary", 1),
    "a merge less": (healthy(), _changed(merges=MERGES[1:]), "vocabulary", 2),
    "the order of merges": (_merging("a b", "b c"), _merging("b c", "a b"), "vocabulary", 3),
    "a score": (_unigram(-1.5), _unigram(-2.5), "vocabulary", 2),
    "a word's length": (
        healthy("word-piece"),
        _changed("word-piece", max_input_chars_per_word=40),
        "pipeline",
        41,
    ),
    "an added token": (healthy(), healthy(added_tokens=healthy()["added_tokens"][:2]), "specials", 5),
    "a flag": (healthy(), _flagged(rstrip=True), "specials", 4),
    "special or not": (healthy(), _flagged(special=False), "specials", 3),
    "BOS": (healthy(), framed(healthy(), "<s> $A"), "pipeline", 1),
    "a pair": (healthy("word-piece"), _paired("CASSBs"), "pipeline", 1),
    "padding": (healthy(), _stored("padding", length=4), "pipeline", 1),
    "truncation": (_stored("truncation", 9), _stored("truncation", 9, direction="left"), "pipeline", 23),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_a_difference_is_shown_by_a_short_text(folder, case):
    first, second, area, length = DIFFERENT[case]
    result = tokenloom.diff(folder(first), folder(second))
    assert (result.verdict, result.differences[0].area) == ("different", area)
    assert len(result.example.text) == length
    _confirm(result.example, first, second)


SAME = {
    "merges as strings": (healthy(), _changed(merges=[" ".join(merge) for merge in MERGES])),
    "the vocabulary's order": (healthy(), _changed(vocab=dict(sorted(healthy()["model"]["vocab"].items())))),
    "empty affixes": (healthy(), _changed(continuing_subword_prefix="", dropout=0.0, fuse_unk=True)),
    "an empty sequence": (healthy(), healthy(normalizer={"type": "Sequence", "normalizers": []})),
    "a template for BERT's frame": (healthy("word-piece"), _paired("CASBs")),
    "a score's spelling": (_unigram(-2), _unigram(-2.0)),
}


@pytest.mark.parametrize("case", SAME)
def test_another_spelling_is_proved_the_same(folder, case):
    first, second = SAME[case]
    result = tokenloom.diff(folder(first), tokenloom.load(folder(second)))
    assert (result.verdict, result.differences, result.example) == ("same", [], None)
    assert oracle(first).encode(*TEXT[:2]).ids == oracle(second).encode(*TEXT[:2]).ids


def test_what_is_not_proved_is_not_called_the_same(folder):
    hidden = _replacing({"Regex": "(?:ke){2}t{2}le"})
    result = tokenloom.diff(folder(healthy()), folder(hidden))
    assert (result.verdict, result.example) == ("no difference found", None)
    assert result.texts_tried > 10_000

    texts = [TEXT[0], "put the kekettle on"]
    result = tokenloom.diff(folder(healthy()), folder(hidden), corpus=texts)
    assert (result.verdict, result.example.text, result.corpus.differing_texts) == (
        "different",
        "kekettle",
        1,
    )
    for tally, document in ((result.corpus.first, healthy()), (result.corpus.second, hidden)):
        assert tally.tokens == sum(map(len, oracle(document).encode_batch(texts)))
        assert tally.bytes == len("".join(texts))


def test_the_same_ids_with_another_decoder_roles_and_template(folder):
    template = "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    first = folder(healthy(), tokenizer_config=config(chat_template=template))
    other = config(eos_token="<s>", chat_template="\n" + template)
    result = tokenloom.diff(first, folder(healthy(decoder=None), tokenizer_config=other))
    assert result.verdict == "same"
    assert [(difference.area, difference.part.split()[0]) for difference in result.differences] == [
        ("pipeline", "decoder"),
        ("specials", "eos_token"),
        ("chat template", "default"),
        ("pipeline", "decoding"),
        ("chat template", "rendering"),
    ]
