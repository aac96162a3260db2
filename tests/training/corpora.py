"""Made-up texts that need no download, and what every result is held to."""

import functools
import json
import random
import warnings

import tokenizers

import tokenloom

KINDS = ("bpe", "sentencepiece-bpe", "unigram", "wordpiece", "wordlevel")
ODD_TEXTS = [
    "",
    " ",
    "  two  spaces ",
    "tab\tand\r\nline\n\n",
    "Ñandú 👍 中文 हिन्दी",
    "\x00\x7f",
    "<0x41> ##a </w>",
]


@functools.cache
def prose(count=300, seed=0, letters="etaoinshrdlué"):
    """Words of a few syllables, whose frequencies fall as in a real language."""
    generator = random.Random(0)
    syllables = ["".join(generator.choices(letters, k=generator.randint(1, 3))) for _ in range(150)]
    words = ["".join(generator.choices(syllables, k=generator.randint(1, 4))) for _ in range(4000)]
    words += [",", ".", "12", "2024", "\n"]
    generator.shuffle(words)
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    generator.seed(seed)
    return tuple(" ".join(generator.choices(words, weights, k=40)) for _ in range(count))


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tokenloom.TokenloomWarning)
        return function(*arguments, **options)


def document_of(tokenizer, folder):
    tokenizer.save(folder / "document.json")
    return json.loads((folder / "document.json").read_bytes())


def ids_of(tokenizer, texts):
    batch = tokenizer.encode_batch(texts, add_special_tokens=False, truncation=False, padding=False)
    return [row.ids for row in batch]


def agreeing_oracle(tokenizer, folder, texts):
    """The saved file in tokenizers, once its ids have equalled ours before and after reloading."""
    tokenizer.save(folder)
    oracle = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert oracle.get_vocab() == tokenizer.get_vocab()
    expected = [oracle.encode(text).ids for text in texts]
    for ours in (tokenizer, tokenloom.load(folder)):
        assert [quietly(ours.encode, text).ids for text in texts] == expected
    return oracle
