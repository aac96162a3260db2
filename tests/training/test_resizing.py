import json

import pytest

import tokenloom
from tests import shared_data
from tests.training.corpora import KINDS, ODD_TEXTS, agreeing_oracle, ids_of, prose, quietly
from tokenloom import TokenloomError, TokenloomWarning

GREEK = prose(letters="αβγδεζηθικλμ")


def tokens_per_byte(tokenizer, texts):
    return sum(map(len, ids_of(tokenizer, texts))) / len("".join(texts).encode())


def source(name):
    if name in KINDS:
        return tokenloom.train(prose(), vocab_size=900, model=name)
    return quietly(tokenloom.load, name if name == "example" else shared_data.zoo(name))


@pytest.mark.parametrize("name", ["bpe", "sentencepiece-bpe", "example", "llama2", "roberta"])
def test_extending_moves_no_id_and_adds_only_tokens_that_are_reached(name, tmp_path):
    old = source(name)
    result = quietly(tokenloom.extend, old, GREEK, new_tokens=300)
    new, first = result.tokenizer, old.vocab_size
    assert new.vocab_size == first + 300
    assert new.get_vocab().items() >= old.get_vocab().items()
    oracle = agreeing_oracle(new, tmp_path, [*GREEK[:9], *ODD_TEXTS])
    assert result.old_to_new == list(range(first))
    for id in range(first, first + 300):
        assert [token.id for token in oracle.model.tokenize(new.id_to_token(id))] == [id]
        assert b"".join(map(old.token_bytes, result.new_to_old[id])) == new.token_bytes(id)
    assert result.tokens_per_byte_before == pytest.approx(tokens_per_byte(old, GREEK))
    assert result.tokens_per_byte_after == pytest.approx(tokens_per_byte(new, GREEK))
    assert result.tokens_per_byte_after < 0.8 * result.tokens_per_byte_before


def test_extending_gpt2_shortens_cjk_and_lengthens_no_english():
    old, documents = source("gpt2"), shared_data.corpus_slice("cjk", 700, 10)
    new = tokenloom.extend(old, documents[::2], new_tokens=4000).tokenizer
    assert new.get_vocab().items() >= old.get_vocab().items()
    assert tokens_per_byte(new, documents[1::2]) < 0.5 * tokens_per_byte(old, documents[1::2])
    english = [*shared_data.corpus_slice("english", 300, 23), *shared_data.tricky_texts()]
    assert all(len(a) <= len(b) for a, b in zip(ids_of(new, english), ids_of(old, english), strict=True))


def test_extending_explains_what_it_cannot_do():
    with pytest.raises(TokenloomError, match="Only BPE has merges"):
        tokenloom.extend(source("unigram"), GREEK, new_tokens=5)
    with pytest.raises(TokenloomError, match=r"either new_tokens or vocab_size. The vocabulary has 900"):
        tokenloom.extend(source("bpe"), GREEK)
    with pytest.raises(TokenloomError, match="vocab_size must be from 901"):
        tokenloom.extend(source("bpe"), GREEK, vocab_size=900)
    with pytest.warns(TokenloomWarning, match="only 1 of the 50 new tokens"):
        tokenloom.extend(source("bpe"), ["α"], new_tokens=50)


def test_an_added_token_that_joins_a_byte_level_vocabulary_still_decodes_to_itself(tmp_path):
    old = source("bpe").with_tokens(["Kraków"])
    new = quietly(tokenloom.extend, old, GREEK, new_tokens=5).tokenizer
    text = "In Kraków, α"
    ids = new.encode(text).ids
    assert old.token_to_id("Kraków") in ids
    assert new.decode(ids) == agreeing_oracle(new, tmp_path, [text]).decode(ids) == text


@pytest.mark.parametrize("name", [*KINDS, "gpt2", "llama2", "llama3", "clip", "t5", "bert-uncased"])
def test_pruning_keeps_the_tokens_of_the_corpus_and_all_that_other_text_needs(name, tmp_path):
    old, texts = source(name), prose(8)
    result = quietly(tokenloom.prune, old, texts)
    new = result.tokenizer
    assert new.vocab_size < old.vocab_size
    assert sorted(new.get_vocab().values()) == list(range(new.vocab_size))
    oracle = agreeing_oracle(new, tmp_path, [*texts, *ODD_TEXTS])
    for text in texts:
        assert oracle.encode(text).ids == [result.old_to_new[id] for id in old.encode(text).ids]
    for id, (old_id,) in enumerate(result.new_to_old):
        assert (new.id_to_token(id), result.old_to_new[old_id]) == (old.id_to_token(old_id), id)
    assert (
        result.tokens_per_byte_after
        == result.tokens_per_byte_before
        == pytest.approx(tokens_per_byte(old, texts))
    )
    if name != "wordlevel":
        assert new.decode_batch(ids_of(new, ODD_TEXTS)) == old.decode_batch(ids_of(old, ODD_TEXTS))


@pytest.mark.parametrize("name", ["bpe", "sentencepiece-bpe", "llama2"])
def test_pruning_to_a_size_leaves_every_merged_token_reachable(name, tmp_path):
    result = quietly(tokenloom.prune, source(name), prose(), vocab_size=450)
    oracle = agreeing_oracle(result.tokenizer, tmp_path, prose(9))
    assert oracle.get_vocab_size() == 450
    for token, id in oracle.get_vocab().items():
        assert token[0] == "<" or [found.id for found in oracle.model.tokenize(token)] == [id]
    assert result.tokens_per_byte_after == pytest.approx(tokens_per_byte(result.tokenizer, prose()))
    assert result.tokens_per_byte_after > result.tokens_per_byte_before


def test_pruning_drops_the_rarest_first_and_never_the_alphabet():
    old = quietly(tokenloom.train, ["ab", "cd", "ef"], vocab_size=300)
    texts = ["ab"] * 3 + ["cd"]
    for options in ({"vocab_size": 259}, {"min_frequency": 2}):
        assert tokenloom.prune(old, texts, **options).tokenizer.encode("abcdef").tokens == ["ab", *"cdef"]
    with pytest.raises(TokenloomError, match=r"257 is too small: .* 258 entries"):
        tokenloom.prune(old, texts, vocab_size=257)


def test_a_corpus_that_the_tokenizer_cannot_encode_is_named():
    with pytest.raises(TokenloomError, match=r"cannot encode '.*' in the corpus"):
        tokenloom.prune(source("speaker-ctc"), GREEK)


def test_the_id_map_is_saved_with_the_tokenizer(tmp_path):
    result = quietly(tokenloom.prune, "example", prose())
    result.save(tmp_path)
    saved = json.loads((tmp_path / "id_map.json").read_bytes())
    assert saved == {"version": 1, "old_to_new": result.old_to_new, "new_to_old": result.new_to_old}
    assert tokenloom.load(tmp_path).get_vocab() == result.tokenizer.get_vocab()


@pytest.mark.filterwarnings("error::tokenloom.TokenloomWarning")
def test_an_extension_keeps_the_stop_ids_of_its_model(tmp_path):
    tokenloom.load("example").save(tmp_path / "old")
    (tmp_path / "old/generation_config.json").write_text('{"eos_token_id": [946, 944]}')
    (tmp_path / "old/config.json").write_text('{"vocab_size": 947}')
    extended = tokenloom.extend(tmp_path / "old", ["zq zq zq"], new_tokens=1)
    extended.save(tmp_path / "new")
    assert extended.tokenizer.stop_token_ids == tokenloom.load(tmp_path / "new").stop_token_ids == (946, 944)
    tokenloom.prune(tmp_path / "old", ["tea"]).save(tmp_path / "pruned")
    assert not (tmp_path / "pruned/generation_config.json").exists()
