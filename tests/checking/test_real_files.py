import pytest

import tokenloom
from tests.checking.files import codes
from tests.shared_data import sample, zoo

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
