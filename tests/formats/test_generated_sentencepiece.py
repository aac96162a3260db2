"""Models trained with random options, then edited. `TOKENLOOM_SEEDS=500` or `=500:900` chooses the seeds."""

import os
import pickle
import random

import pytest
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2
from tokenizers import Tokenizer

import tokenloom
from tests.formats import samples

SYMBOLS = ("<CUP>", "<CUP>s", "1", "ﬁ", "▁▁", "e▁t", "a  b", "\n", "ee")
PARTS = (
    *(
        *SYMBOLS,
        "the",
        "tea",
        "ing",
        "and",
        "e",
        "t",
        "s",
        "T",
        "ll",
        "ooo",
        "-",
        "<s>",
        "<0x41>",
        "茶",
        "🍵",
    ),
    *(
        " ",
        " ",
        " ",
        "  ",
        "\t",
        "\xa0",
        "▁",
        "\x01",
        "\0",
        "é",
        "e\u0301",
        "ｶﾞ",
        "²\u0301",
        "\u1100\u1161",
        "¨",
    ),
)
RULES = "74 65\t54\n74 65 61\t78 20 20 79\n6F 6F\t20\n"
UNUSED = 5


def trained(rng, folder):
    (folder / "rules.tsv").write_text(RULES)
    flags = (
        "byte_fallback add_dummy_prefix remove_extra_whitespaces treat_whitespace_as_suffix split_digits "
        "split_by_whitespace allow_whitespace_only_pieces"
    )
    options = {flag: rng.random() < 0.5 for flag in flags.split() if rng.random() < 0.6}
    options["model_type"] = rng.choice(["unigram", "unigram", "bpe", "bpe", "bpe", "char"])
    options["user_defined_symbols"] = tuple(rng.sample(SYMBOLS, rng.choice([0, 0, 1, 4])))
    options["unk_surface"] = rng.choice([" \u2047 ", "?"])
    if rng.random() < 0.15:
        options["normalization_rule_tsv"] = str(folder / "rules.tsv")
    else:
        options["normalization_rule_name"] = rng.choice(["identity", "identity", "nmt_nfkc", "nfkc_cf"])
    if rng.random() < 0.15:
        options["denormalization_rule_tsv"] = str(folder / "rules.tsv")
    return sentencepiece_model_pb2.ModelProto.FromString(samples.sentencepiece_model(**options))


def edited(rng, model):
    """As people do who merge or shrink vocabularies."""
    ties, unused, removed = (rng.random() < 0.25 for _ in range(3))
    for piece in [piece for piece in model.pieces if piece.type == piece.NORMAL]:
        if ties and rng.random() < 0.5:
            piece.score = rng.choice([0.0, -0.0, piece.score // 4 * 4.1])
        if unused and rng.random() < 0.1:
            piece.type = UNUSED
        elif removed and rng.random() < 0.05:
            model.pieces.remove(piece)
    model.normalizer_spec.escape_whitespaces = rng.random() < 0.95
    return model.SerializeToString()


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("TOKENLOOM_SEEDS", "24").split(":"))))
def test_ids_and_text_are_sentencepieces(seed, tmp_path):
    rng = random.Random(seed)
    data = edited(rng, trained(rng, tmp_path))
    (tmp_path / "a.model").write_bytes(data)
    oracle = SentencePieceProcessor(model_proto=data)
    tokenizer = pickle.loads(pickle.dumps(tokenloom.load(tmp_path / "a.model")))
    # In the longest, the sum of scores grows until sentencepiece starts it anew.
    texts = ["".join(rng.choices(PARTS, k=count)) for count in [*range(8)] * 15 + [300, 12000]]
    for text in [*texts, " ".join(samples.LINES * 3)]:
        ids = oracle.encode(text)
        encoding = tokenizer.encode(text, split_special_tokens=True)
        assert encoding.ids == ids, ascii(text[:100])
        assert len(encoding.offsets) == len(ids)
        assert all(0 <= start <= end <= len(text) for start, end in encoding.offsets)
        assert tokenizer.decode(ids) == oracle.decode(ids), ascii(text[:100])
    for _ in range(50):
        ids = rng.choices([*range(len(oracle)), *[oracle.piece_to_id("▁"), 0, 1] * 50], k=rng.randint(1, 6))
        if any(map(oracle.is_byte, ids)):
            # Between the bytes of a character, sentencepiece lets a skipped token garble it.
            ids = [id for id in ids if not oracle.is_control(id)]
        stream = tokenizer.decode_stream()
        streamed = "".join(map(stream.step, ids)) + stream.flush()
        assert tokenizer.decode(ids) == streamed == oracle.decode(ids), ids
    check_saving(tokenizer, oracle, [text for text in texts if "<s>" not in text], tmp_path / "a.json")


def check_saving(tokenizer, oracle, texts, path):
    """What is saved without the option gives the same ids, and `tokenizers` reads what is saved with it."""
    try:
        tokenizer.save(path)
    except tokenloom.TokenloomError as error:
        assert (error.code, path.exists()) == ("ids-would-change", False)
        tokenizer.save(path, allow_differences=True)
        assert Tokenizer.from_file(str(path)).get_vocab_size() == len(oracle)
    else:
        saved = Tokenizer.from_file(str(path))
        for text in texts:
            assert saved.encode(text).ids == oracle.encode(text), ascii(text[:100])
