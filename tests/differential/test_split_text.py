"""Split text never gives a special token, whatever the model."""

import json
import random

import pytest
from tokenizers import Tokenizer

import tokenloom
from tests import shared_data
from tests.differential import documents as write
from tests.differential.comparison import build
from tests.differential.dense import draw_character_case, draw_dense_case
from tests.differential.documents import added, bpe, part
from tests.differential.optimizations import OPTIMIZATIONS, some_variants

SPLIT = {"split_special_tokens": True, "add_special_tokens": False}
SCORED = write.unigram({"[UNK]": 0, "<s>": 0, "<": -5, "s": -5, ">": -5, ">,": -5, ",": -5})
MERGED = bpe("< s > ! <s <s> <s>!", "<+s <s+> <s>+!")
BYTES = {"pre_tokenizer": write.byte_level(use_regex=False)}
CASES = {
    "unigram": (SCORED, {}, "<s>", "<s><s>,", "< s > < s >,"),
    "normalized": (SCORED, {"normalizer": [part("NFKC"), part("Lowercase")]}, "<s>", "\uff1cS>", "< s >"),
    "unknown run": (write.unigram({"[UNK]": 0, "<s>": 0}), {}, "<s>", "<s>", "[UNK]"),
    "merges": (MERGED, {}, "<s>", "<s><s>!", "<s > <s>!"),
    "byte-level": (bpe("Ġ Ã © Ã© ĠÃ©", "Ã+© Ġ+Ã©"), BYTES, "ĠÃ©", " é", "Ġ Ã©"),
    "ignore_merges": (bpe("< s > <s>", ignore_merges=True), {}, "<s>", "<s>", "< s >"),
    "suffix": (bpe("a b_ ab_", "a+b_", end_of_word_suffix="_"), {}, "ab_", "ab", "a b_"),
    "word piece": (write.word_piece("[UNK] <s> < ##s ##>"), {}, "<s>", "<s>", "< ##s ##>"),
    "word level": (write.word_level("[UNK] <s>"), {}, "<s>", "<s>", "[UNK]"),
    "one character": (bpe("[UNK] a § §§", "§+§", unk_token="[UNK]"), {}, "§", "§a§§", "[UNK] a §§"),
    "one in unigram": (write.unigram({"[UNK]": 0, "a": -1, "§": -1}), {}, "§", "a§", "a [UNK]"),
    "in bytes": (bpe(["§", *write.BYTE_TOKENS], byte_fallback=True), {}, "§", "§", "<0xC2> <0xA7>"),
    "a byte stays": (bpe("Ã §"), BYTES, "§", "ç", "Ã §"),
    "a fallback byte stays": (bpe(write.BYTE_TOKENS, byte_fallback=True), {}, "<0x41>", "A", "<0x41>"),
    "a space's mark stays": (
        bpe("[UNK] a |", unk_token="[UNK]"),
        {"normalizer": write.replace(" ", "|")},
        "|",
        "a a",
        "a | a",
    ),
}


@pytest.mark.parametrize("optimizations", OPTIMIZATIONS)
@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_model_spells_the_text_another_way(case, optimizations):
    model, parts, special, text, tokens = CASES[case]
    source = json.dumps(write.document(model, added_tokens=[added(special, "special")], **parts))
    tok, oracle = build(source, optimizations), Tokenizer.from_str(source)
    oracle.encode_special_tokens = True
    assert oracle.token_to_id(special) in oracle.encode(text).ids
    expected = list(map(oracle.token_to_id, tokens.split()))
    assert tok.encode(text).ids == Tokenizer.from_str(source).encode(text).ids
    assert tok.encode(text, **SPLIT).ids == tok.encode([text], **SPLIT).ids == expected
    assert tok.encode_batch([text], [text], **SPLIT).ids.tolist() == expected * 2
    assert tok.count(text, **SPLIT) == len(tok.encode(text, **SPLIT).offsets) == len(expected)
    chat = [{"role": "user", "content": text}]
    assert tok.encode_chat(chat, template="{{ messages[0].content }}").ids == expected


def test_the_parts_of_a_merge_have_their_own_offsets():
    tok = build(json.dumps(write.document(MERGED, added_tokens=[added("<s>", "special")])))
    assert tok.encode("!<s>s", **SPLIT).offsets == [(0, 1), (1, 3), (3, 4), (4, 5)]


def test_t5_gives_the_ids_of_its_sentencepiece_model():
    sentencepiece = pytest.importorskip("sentencepiece")
    folder = shared_data.zoo("t5")
    tok, oracle = tokenloom.load(folder), sentencepiece.SentencePieceProcessor(str(folder / "spiece.model"))
    assert tok.encode("9</s>", **SPLIT).ids == [668, 2, 87, 7, 3155]
    for text in ("a </s> b", "<pad></s>.", "\uff1c/s\uff1e"):
        assert tok.encode(text, **SPLIT).ids == oracle.encode(text)


@pytest.mark.filterwarnings("ignore::tokenloom.TokenloomWarning")
@pytest.mark.parametrize("seed", range(30))
def test_generated_models_differ_from_the_oracle_only_where_it_gives_a_special_token(seed):
    case = (draw_dense_case, draw_character_case)[seed % 2](seed)
    document = case.document | {"added_tokens": [], "truncation": None, "padding": None}
    texts = [call.text for call in case.calls if isinstance(call.text, str)]
    texts += [text[:60] for bulk in case.bulks for text in bulk.texts[:50]]
    oracle = Tokenizer.from_str(json.dumps(document))
    used = sorted({id for row in oracle.encode_batch(texts, add_special_tokens=False) for id in row.ids})
    unknown = build(json.dumps(document)).unk_token_id
    used = [id for id in used if len(oracle.id_to_token(id)) > 1 and id != unknown]
    used = [id for id in used if oracle.id_to_token(id) not in write.BYTE_TOKENS]
    special = set(random.Random(seed).sample(used, min(3, len(used))))
    document["added_tokens"] = [added(oracle.id_to_token(id), "special") for id in special]
    tokenizers = [build(json.dumps(document), optimizations) for optimizations in some_variants(seed)]
    for text in texts:
        expected = oracle.encode(text, add_special_tokens=False).ids
        found, *others = (tok.encode(text, **SPLIT) for tok in tokenizers)
        assert special.isdisjoint(found.ids)
        assert found.ids == expected or not special.isdisjoint(expected)
        assert len(found.offsets) == len(found)
        assert all(other.ids == found.ids for other in others)
