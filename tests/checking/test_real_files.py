import pytest

import tokenloom
from tests.checking.files import codes, load_oracle, read
from tests.shared_data import sample, tricky_texts, zoo

SAMPLES = {
    "char-bpe": ["dropped-text"],
    "empty-bpe": ["doubled-bos", "empty-vocabulary"],
    "byte-unigram": [
        "damaged-vocabulary",
        "malformed-file",
        "spellable-special-token",
        "unused-unknown-token",
    ],
    "low-id-config": ["no-vocabulary", "placeholder-length", "wrong-declared-id"],
    "nanochat-config": [
        "no-chat-template",
        "no-pad-token",
        "no-vocabulary",
        "remote-code",
        "turn-end-not-eos",
    ],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gets_exactly_its_findings(name):
    assert codes(sample(name)) == SAMPLES[name]


@pytest.mark.parametrize("name", ["gpt2", "qwen3", "llama3", "bert-uncased", "roberta", "xlm-roberta"])
def test_a_widely_used_file_has_only_notes(name):
    assert [finding for finding in tokenloom.check(zoo(name)) if finding.severity != "note"] == []


def test_a_tokenizer_in_memory_is_checked_and_still_warns_afterwards():
    tokenizer = tokenloom.load(sample("char-bpe"))
    assert codes(tokenizer) == ["dropped-text"]
    with pytest.warns(tokenloom.TokenloomWarning, match="U\\+0020"):
        tokenizer.encode("a b")


def test_after_repair_the_oracle_encodes_what_the_sample_could_not(tmp_path):
    result = tokenloom.repair(sample("byte-unigram"), tmp_path / "out")
    assert [change.code for change in result.changes] == ["malformed-file", "damaged-vocabulary"]
    assert load_oracle(tmp_path / "out").encode("Ñ👍", add_special_tokens=False).ids == list("Ñ👍".encode())


def test_the_low_ids_are_an_error_beside_gpt2s_vocabulary():
    paired = sample("low-id-config") / "tokenizer_config.json"
    error, *others = tokenloom.check(zoo("gpt2") / "tokenizer.json", config=paired)
    assert (error.code, error.severity, error.observed) == (
        "wrong-declared-id",
        "error",
        "encodes to [50257]",
    )
    assert {finding.severity for finding in others} == {"note"}


def test_another_models_split_pattern_is_noticed(folder):
    document = read(zoo("gpt-oss"), "tokenizer")
    document["pre_tokenizer"] = read(zoo("llama3"), "tokenizer")["pre_tokenizer"]
    assert codes(folder(document)) == ["wrong-split-pattern"]


@pytest.mark.parametrize(
    "name", ["broken-llama2-merges", "kokoro", "latex-ocr", "nmt-unigram", "thai-wordpiece"]
)
def test_a_safe_repair_moves_no_id(name, tmp_path):
    assert tokenloom.repair(zoo(name), tmp_path / "out").changes
    after = load_oracle(tmp_path / "out")
    vocabulary = read(zoo(name), "tokenizer")["model"]["vocab"]
    ids = vocabulary if isinstance(vocabulary, dict) else {t: id for id, (t, _) in enumerate(vocabulary)}
    assert after.get_vocab(with_added_tokens=False) == ids
    if name not in ("broken-llama2-merges", "kokoro"):
        texts = [text for text in tricky_texts() if "<unk>" not in text and "<pad>" not in text]
        before = load_oracle(zoo(name))
        assert [row.ids for row in after.encode_batch(texts)] == [
            row.ids for row in before.encode_batch(texts)
        ]
