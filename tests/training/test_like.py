import json
import pickle

import pytest
import tokenizers

import tokenloom
from tests import shared_data
from tests.training.corpora import KINDS, ODD_TEXTS, agreeing_oracle, document_of, ids_of, prose, quietly
from tokenloom import TokenloomError, TokenloomWarning

# From nanochat's tokenizer.py.
NANOCHAT_PATTERN = r"""'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"""  # noqa: E501
PIPELINE = ("normalizer", "pre_tokenizer", "decoder")


def config_file(folder, declared=None, **keys):
    tokens = {id: {"content": token, "special": True} for token, id in (declared or {}).items()}
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps({"added_tokens_decoder": tokens, **keys}))
    return path


def sample_document(name):
    text = (shared_data.sample(name) / "tokenizer.json").read_text(encoding="utf-8")
    return json.loads(text[text.index("{") :])


@pytest.mark.parametrize("name", ["empty-bpe", "char-bpe", "byte-unigram"])
def test_a_sample_keeps_its_pipeline_and_specials_and_gains_every_byte(name, tmp_path):
    tokenizer = quietly(tokenloom.train, prose(), vocab_size=600, like=shared_data.sample(name))
    old, new = sample_document(name), document_of(tokenizer, tmp_path)
    for part in (*PIPELINE, "post_processor", "added_tokens"):
        assert new[part] == old[part]
    assert (new["model"]["type"], tokenizer.vocab_size) == (old["model"]["type"], 600)
    assert tokenizer.get_vocab().keys() >= {*tokenizers.pre_tokenizers.ByteLevel.alphabet()}
    assert [tokenizer.decode(ids) for ids in ids_of(tokenizer, ODD_TEXTS)] == ODD_TEXTS
    agreeing_oracle(tokenizer, tmp_path / "new", [*ODD_TEXTS, *prose(9)])
    of_the_pipeline = {"doubled-bos", "no-pad-token", "no-chat-template", "turn-end-not-eos"}
    assert {finding.code for finding in tokenloom.check(tokenizer)} <= of_the_pipeline


def test_what_check_finds_is_a_warning():
    with pytest.warns(TokenloomWarning, match=r"\[doubled-bos\]"):
        tokenloom.train(prose(), vocab_size=300, like=shared_data.sample("empty-bpe"))


def test_low_ids_are_kept_and_the_classs_own_token_moves(tmp_path):
    with pytest.warns(TokenloomWarning, match=r"'<\|endoftext\|>' has id 599, not 50,256"):
        tokenizer = tokenloom.train(prose(), vocab_size=600, like=shared_data.sample("low-id-config"))
    oracle = agreeing_oracle(tokenizer, tmp_path, ODD_TEXTS)
    assert oracle.encode("<|talk|>" + "".join(f"<|ax{n}|>" for n in range(1, 10))).ids == list(range(10))
    assert (tokenizer.eos_token_id, tokenizer.max_length) == (599, None)
    assert [finding.code for finding in tokenloom.check(tmp_path)] == ["pad-is-eos"]


def test_low_id_config_keeps_every_id_at_its_own_size():
    like = shared_data.sample("low-id-config")
    tokenizer = tokenloom.train(shared_data.corpus_slice("multilingual", 600, 17), like=like)
    assert (tokenizer.vocab_size, tokenizer.encode("<|ax9|><|endoftext|>").ids) == (50257, [9, 50256])


@pytest.fixture(scope="module")
def nanochat():
    texts = shared_data.corpus_slice("multilingual", 600, 17)
    return quietly(tokenloom.train, texts, vocab_size=32768, like=shared_data.sample("nanochat-config"))


def test_nanochat_has_its_ids_pattern_and_chat(nanochat, tmp_path):
    config = json.loads((shared_data.sample("nanochat-config") / "tokenizer_config.json").read_bytes())
    oracle = agreeing_oracle(nanochat, tmp_path, ODD_TEXTS)
    for id, token in config["added_tokens_decoder"].items():
        assert oracle.token_to_id(token["content"]) == int(id)
    splitter = document_of(nanochat, tmp_path)["pre_tokenizer"]["pretokenizers"][0]
    assert splitter["pattern"] == {"Regex": NANOCHAT_PATTERN}
    saved = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert ("auto_map" in saved, saved["model_max_length"]) == (False, 2048)
    assert (tmp_path / "chat_template.jinja").exists()
    chat = tokenloom.load(tmp_path).encode_chat(
        [{"role": "user", "content": "tea"}], add_generation_prompt=True
    )
    assert chat.ids == [32759, 32760, *oracle.encode("tea", add_special_tokens=False).ids, 32761, 32762]


def test_nanochat_is_written_as_the_pickle_that_it_loads(nanochat, tmp_path):
    pytest.importorskip("tiktoken")
    nanochat.save(tmp_path / "tokenizer.pkl")
    encoding = pickle.loads((tmp_path / "tokenizer.pkl").read_bytes())
    texts = [*ODD_TEXTS, *shared_data.corpus_slice("multilingual"), *shared_data.corpus_slice("code")]
    assert [encoding.encode_ordinary(text) for text in texts] == ids_of(nanochat, texts)
    assert (encoding.n_vocab, encoding.encode_single_token("<|bos|>")) == (32768, 32759)


@pytest.mark.parametrize("kind", KINDS)
def test_declared_ids_are_kept_wherever_they_lie(kind, tmp_path):
    declared = {"<a>": 0, "<b>": 70, "<c>": 400, "<d>": 499}
    like = config_file(
        tmp_path, declared, bos_token="<c>", add_bos_token=True, chat_template="{{ bos_token }}"
    )
    tokenizer = quietly(tokenloom.train, prose(), vocab_size=500, like=like, model=kind)
    oracle = agreeing_oracle(tokenizer, tmp_path / "new", ODD_TEXTS)
    assert oracle.encode("<a><b><c><d>").ids == [400, 0, 70, 400, 499]
    assert tokenizer.render_chat([{"role": "user", "content": "tea"}], adapt=False) == "<c>"
    with pytest.raises(TokenloomError, match="loaded from there"):
        tokenizer.save(tmp_path)


def test_an_id_that_cannot_be_kept_is_explained_or_moved_on_request(tmp_path):
    like = config_file(tmp_path, {"<a>": 1, "<z>": 1999})
    with pytest.raises(
        TokenloomError, match=r"'<z>' is declared at id 1,999, but .* 500 entries.* at least 2,000"
    ):
        tokenloom.train(prose(), vocab_size=500, like=like)
    with pytest.raises(TokenloomError, match=r"gives only 260 of the 2,000 entries. Give it more text"):
        tokenloom.train(["tea"], like=like)
    moved = tokenloom.train(prose(), vocab_size=500, like=like, move_ids=True)
    assert moved.encode("<a><z>").ids == [1, 499]


def test_a_class_tells_the_pipeline(tmp_path):
    like = config_file(tmp_path, tokenizer_class="BertTokenizer", do_lower_case=True)
    tokenizer = tokenloom.train(prose(), vocab_size=300, like=like)
    assert tokenizer.encode("É 中").tokens == ["[CLS]", "e", "[UNK]", "[SEP]"]


@pytest.mark.parametrize(
    "name", ["gpt2", "roberta", "llama2", "llama3", "qwen3", "clip", "t5", "xlm-roberta", "minilm", "mpnet"]
)
def test_a_real_tokenizers_template_follows_the_new_ids(name, tmp_path):
    old = quietly(tokenloom.load, shared_data.zoo(name))
    new = quietly(tokenloom.train, prose(), vocab_size=1200, like=old)
    before, after = document_of(old, tmp_path), document_of(new, tmp_path)
    assert [after[part] for part in PIPELINE] == [before[part] for part in PIPELINE]
    assert (new.vocab_size, after["truncation"], after["padding"]) == (1200, None, None)
    oracle = agreeing_oracle(new, tmp_path / "new", [*ODD_TEXTS, *prose(5)])
    frame = old.encode("", "", padding=False).ids
    assert list(map(new.id_to_token, oracle.encode("", "").ids)) == list(map(old.id_to_token, frame))
    for role in ("bos_token_id", "eos_token_id", "pad_token_id", "unk_token_id"):
        ids = getattr(old, role), getattr(new, role)
        assert ids == (None, None) or old.id_to_token(ids[0]) == new.id_to_token(ids[1])
    assert new._core.config.chat_templates == old._core.config.chat_templates


def test_a_pipeline_that_does_not_split_still_learns_words():
    tokenizer = quietly(tokenloom.train, prose(), vocab_size=1200, like=shared_data.zoo("llama2"))
    assert not [token for token in tokenizer.get_vocab() if "▁" in token.lstrip("▁")]


@pytest.mark.parametrize("kind", KINDS)
def test_like_takes_another_model_more_specials_and_a_pattern(kind, tmp_path):
    options = {"model": kind, "special_tokens": ["<tool>"], "pattern": r" ?\p{L}{1,3}|\S"}
    tokenizer = quietly(tokenloom.train, prose(), vocab_size=400, like="example", **options)
    oracle = agreeing_oracle(tokenizer, tmp_path, [*ODD_TEXTS, *prose(5)])
    assert type(oracle.model).__name__.lower() == kind.removeprefix("sentencepiece-")
    assert oracle.token_to_id("<tool>") >= 398
    assert len(oracle.pre_tokenizer.pre_tokenize_str("teapots")) == 3
