"""The merges against a trainer that recounts everything after each step."""

import random
from collections import Counter
from itertools import pairwise

import pytest
import tokenizers

import tokenloom
from tests.training.corpora import document_of, prose, quietly


def naive_merges(words, alphabet, most, *, least_count=1, longest=None, prefix=""):
    """The commonest pair wins, and among equals the one whose tokens are oldest."""
    ages, merges = {symbol: age for age, symbol in enumerate(alphabet)}, []

    def joined(pair):
        return pair[0] + pair[1].removeprefix(prefix)

    def merged(word, pair):
        symbols = []
        for symbol in word:
            if symbols and (symbols[-1], symbol) == pair:
                symbols[-1] = joined(pair)
            else:
                symbols.append(symbol)
        return symbols

    while len(merges) < most:
        counts = Counter(pair for word in words for pair in pairwise(word))
        allowed = [
            pair
            for pair, count in counts.items()
            if count >= least_count and joined(pair) not in ages and len(joined(pair)) <= (longest or 10**9)
        ]
        if not allowed:
            break
        best = min(allowed, key=lambda pair: (-counts[pair], ages[pair[0]], ages[pair[1]]))
        merges.append(list(best))
        ages[joined(best)] = len(ages)
        words = [merged(word, best) for word in words]
    return merges


def pieces_by_oracle(folder, texts):
    oracle = tokenizers.Tokenizer.from_file(str(folder / "document.json"))
    normalize = oracle.normalizer.normalize_str if oracle.normalizer else str
    return [piece for text in texts for piece, _ in oracle.pre_tokenizer.pre_tokenize_str(normalize(text))]


@pytest.mark.parametrize("seed", range(40))
def test_byte_level_merges_equal_the_naive_trainers(seed, tmp_path):
    generator = random.Random(seed)
    letters = generator.choice(["a", "ab", "ab ", "aab  \n", "abcd1 .", "aé中 "])
    texts = ["".join(generator.choices(letters, k=generator.randint(1, 90))) for _ in range(8)]
    least_count, longest = generator.choice([1, 1, 3]), generator.choice([None, None, 2, 5])
    options = {"min_frequency": least_count, "max_token_length": longest, "special_tokens": []}
    merges = document_of(quietly(tokenloom.train, texts, vocab_size=316, **options), tmp_path)["model"][
        "merges"
    ]
    words = list(map(list, pieces_by_oracle(tmp_path, texts)))
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    assert merges == naive_merges(words, alphabet, 60, least_count=least_count, longest=longest)


def test_sentencepiece_merges_equal_the_naive_trainers(tmp_path):
    texts = prose(12)
    tokenizer = tokenloom.train(texts, vocab_size=400, model="sentencepiece-bpe")
    merges = document_of(tokenizer, tmp_path)["model"]["merges"]
    words = list(map(list, pieces_by_oracle(tmp_path, texts)))
    assert len(merges) > 100
    assert merges == naive_merges(words, ["▁", *sorted({*"".join(texts)} - {" "})], len(merges))


def test_word_pieces_are_the_naive_trainers_merges(tmp_path):
    texts = prose(12)
    vocabulary = document_of(tokenloom.train(texts, vocab_size=150, model="wordpiece"), tmp_path)["model"][
        "vocab"
    ]
    words = [[word[0], *("##" + char for char in word[1:])] for word in pieces_by_oracle(tmp_path, texts)]
    alphabet = sorted({symbol for word in words for symbol in word}, key=lambda symbol: (len(symbol), symbol))
    learned = [token for token in list(vocabulary)[5:] if len(token.removeprefix("##")) > 1]
    assert len(learned) > 100
    assert learned == [a + b[2:] for a, b in naive_merges(words, alphabet, len(learned), prefix="##")]


def test_the_commonest_words_are_kept():
    tokenizer = tokenloom.train(["c b a b", "d b c"], vocab_size=5, model="wordlevel")
    assert tokenizer.get_vocab() == {"[PAD]": 0, "[UNK]": 1, "b": 2, "c": 3, "a": 4}
