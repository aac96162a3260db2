"""`Batch.offsets`, above all at the edge of the proof that offsets follow from the tokens' lengths."""

import json
import pickle
import random

import numpy as np
import pytest
import tokenizers
from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers

import tokenloom
from tests import charsmaps, loading, shared_data
from tests.differential.comparison import build
from tests.differential.crossing import draw_crossed_case
from tests.differential.dense import draw_character_case
from tests.differential.edges import draw_edge_case
from tests.differential.mutants import draw_mutant_case
from tests.differential.pipelines import draw_case
from tests.differential.test_generated import each_seed
from tokenloom import Padding, Truncation
from tokenloom.compiler.offsets import why_no_token_lengths
from tokenloom.tokenizer import core_of

pytestmark = pytest.mark.filterwarnings("ignore::tokenloom.TokenloomWarning")

PROVED = ["example", "gpt-3.5", "roberta", "qwen3", "llama2", "mistral", "bert-uncased", "arabic-wordlevel"]
PROVED += ["t5", "xlm-roberta", "flan-t5", "nmt-unigram"]
# Deleted, widened, composed and unknown characters, and text that spells a token of another kind.
PARTS = [
    *"aÉß中한ﬁİ▁Ġ😀#.\n\t \xa0\x00\u200b\u0301\u0316\u1161\U0001d165",
    *[
        "  ",
        " tea",
        "##s",
        "<0x41>",
        "<0x80>",
        "[UNK]",
        "[SEP]",
        "<unk>",
        "<s>",
        "</s>",
        "[INST]",
        " <mask>",
        "<|endoftext|>",
    ],
    *["\r", "\r\n", "¨", "\u0600", "\u3000", "z" * 101, " " * 300],
]


def edge_texts(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices(rng.sample(PARTS, 3), k=rng.randrange(7))) for _ in range(count)]


def flat(rows):
    return [list(span) for row in rows for span in row.offsets]


def by_stages(encoding):
    """Its offsets then come from the origins that each stage keeps."""
    assert len(encoding.word_ids) == len(encoding.ids)
    encoding._flat = None
    return encoding


@pytest.mark.parametrize("name", [*PROVED, "xlnet", "clip"])
def test_offsets_are_the_oracles(name):
    tok, oracle = loading.ours(name), tokenizers.Tokenizer.from_file(str(loading.path_of(name)))
    assert (why_no_token_lengths(core_of(tok).program) is None) == (name in PROVED)
    texts, pairs = edge_texts(0, 600), edge_texts(1, 600)
    expected = oracle.encode_batch(texts)
    batch = tok.encode_batch(texts)
    assert batch.offsets.tolist() == flat(batch) == flat(expected)
    assert tok.encode_batch([text.encode() for text in texts]).offsets.tolist() == flat(expected)
    words = [[text, pair] for text, pair in zip(texts[:50], pairs, strict=False)]
    assert tok.encode_batch(words).offsets.tolist() == flat(oracle.encode_batch(words, is_pretokenized=True))
    for side in ("left", "right"):
        oracle.enable_truncation(12, direction=side)
        oracle.enable_padding(direction=side)
        options = {"truncation": Truncation(12, direction=side), "padding": Padding(direction=side)}
        assert tok.encode_batch(texts, **options).offsets.tolist() == flat(oracle.encode_batch(texts))
        short = [(text[:30], pair[:30]) for text, pair in zip(texts, pairs, strict=True)]
        batch = tok.encode_batch(*zip(*short, strict=True), **options)
        assert batch.offsets.tolist() == flat(oracle.encode_batch(short))


@pytest.mark.parametrize("name", ["qwen3", "bert-uncased", "t5"])
def test_documents_on_threads(name):
    texts = [text[:5000] for corpus in shared_data.CORPORA for text in shared_data.corpus_slice(corpus)]
    batch = loading.ours(name).encode_batch(texts, threads=3)
    assert batch.offsets.tolist() == flat(loading.oracle(name).encode_batch(texts))


@each_seed("40")
@pytest.mark.parametrize(
    "draw", [draw_case, draw_edge_case, draw_character_case, draw_mutant_case, draw_crossed_case]
)
def test_generated_pipelines_give_the_offsets_of_single_calls(draw, seed):
    """test_generated.py holds those to the oracle, and knows where it cannot be asked."""
    case = draw(seed)
    texts = [call.text for call in case.calls if isinstance(call.text, str)]
    options = {"truncation": None, "padding": None, "seed": 0}
    try:
        tok = build(json.dumps(case.document))
    except tokenloom.LoadError:
        return
    for text in [*texts, *(text[:size] for text in texts for size in (1, 3, 8)), *edge_texts(seed, 10)]:
        try:
            encoding = by_stages(tok.encode(text, **options))
        except tokenloom.EncodeError:
            continue
        assert tok.encode_batch([text], **options).offsets.tolist() == flat([encoding]), text


def draw_spaced_pipeline(rng):
    """Steps around white space, as converted SentencePiece models have them, in any mixture."""
    rules = {"\r": rng.choice(" a\n"), "b": rng.choice([" ", "a ", "aa", "\r", "\u0301"]), "a\u0301": "c"}
    rules = dict(rng.sample([*rules.items(), ("\r\n", rng.choice(" a")), ("\n", " "), ("▁", " ")], 3))
    charsmap = charsmaps.named("nmt_nfkc") if rng.random() < 0.3 else charsmaps.from_rules(rules)
    steps = [
        (0.2, rng.choice([normalizers.NFKD(), normalizers.Replace("c", rng.choice("\r\n \u0301"))])),
        (0.8, normalizers.Precompiled(charsmap)),
        (0.3, normalizers.Strip(rng.random() < 0.2, True)),
        (0.6, normalizers.Replace(Regex(" {2,}"), rng.choice("  ▁a"))),
        (0.2, rng.choice([normalizers.Prepend("▁"), normalizers.Replace(" ", "a"), normalizers.Lowercase()])),
    ]
    pieces = ["<unk>", "▁", "a", "c", "▁a", "aa", "a▁", "▁▁", *rng.sample([*" b\r\n\u0301", "a a", "▁c"], 5)]
    model = rng.choice(
        [
            models.Unigram([(piece, -rng.random()) for piece in pieces], 0, False),
            models.BPE({piece: id for id, piece in enumerate(pieces)}, [("▁", "a"), ("a", "a"), ("a", "▁")]),
        ]
    )
    oracle = tokenizers.Tokenizer(model)
    oracle.normalizer = normalizers.Sequence([step for odds, step in steps if rng.random() < odds])
    metaspace = pre_tokenizers.Metaspace(
        "▁", rng.choice(["always"] * 3 + ["first", "never"]), rng.random() < 0.7
    )
    splitters = [(0.5, pre_tokenizers.WhitespaceSplit()), (0.9, metaspace)]
    oracle.pre_tokenizer = pre_tokenizers.Sequence([one for odds, one in splitters if rng.random() < odds])
    flags = {flag: rng.random() < 0.2 for flag in ("lstrip", "rstrip", "normalized")}
    oracle.add_tokens([AddedToken(rng.choice(["<s>", "<s>", "\n", "<s> "]), **flags)])
    return oracle.to_str()


@each_seed("60")
def test_steps_around_white_space(seed):
    rng = random.Random(seed)
    tok, bits = build(draw_spaced_pipeline(rng)), [*"aaac    b\r\n▁\u0301¨?", "\r\n", "<s>"]
    texts = ["".join(rng.choices(rng.sample(bits, 5), k=rng.randrange(9))) for _ in range(300)]
    for truncation in (False, 3):
        expected = flat(by_stages(tok.encode(text, truncation=truncation)) for text in texts)
        assert tok.encode_batch(texts, truncation=truncation).offsets.tolist() == expected


def test_a_dropped_character_does_not_stand_in_for_the_prefix_of_the_text():
    oracle = tokenizers.Tokenizer(models.BPE({"▁": 0, "a": 1}, []))
    oracle.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    assert build(oracle.to_str()).encode_batch(["aa?"]).offsets.tolist() == flat([oracle.encode("aa?")])


def test_a_prefix_does_not_stand_in_for_a_token_that_was_cut_off():
    oracle = tokenizers.Tokenizer(tokenizers.models.BPE({"▁": 0, "a": 1, "▁a": 2}, [("▁", "a")]))
    oracle.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    oracle.add_tokens([" "])
    oracle.enable_truncation(1, direction="left")
    batch = build(oracle.to_str()).encode_batch([" a"], truncation=None)
    assert batch.offsets.tolist() == flat([oracle.encode(" a")])


@pytest.mark.parametrize("texts", [[], [""], ["green tea", "", "绿茶"]])
def test_the_array_is_read_only_and_survives_a_pickle(texts):
    batch = loading.ours("example").encode_batch(texts)
    for offsets in (batch.offsets, pickle.loads(pickle.dumps(batch)).offsets):
        assert (offsets.shape, offsets.dtype, offsets.flags.writeable) == (
            (len(batch.ids), 2),
            np.uint32,
            False,
        )
        assert offsets.tolist() == flat(loading.oracle("example").encode_batch(texts))


def test_bad_text_beyond_the_truncation_names_its_row():
    texts = ["tea " * 600] * 99 + ["tea " * 9000 + "\ud800"]
    batch = loading.ours("example").encode_batch(texts, truncation=512, threads=2)
    with pytest.raises(tokenloom.EncodeError, match=r"texts\[99\]"):
        _ = batch.offsets
