"""Folders without a tokenizer.json, whose class says what to do with the vocabulary, against transformers."""

import json
import shutil

import pytest
from transformers import AutoTokenizer

import tokenloom
from tests import shared_data
from tests.formats import samples
from tests.formats.samples import CTC

TEXTS = [*(text for text in samples.TEXTS if "▁" not in text), "HELLO ``World''", "a [MASK] b <mask> c</s> d"]
ROLES = ("bos_token_id", "eos_token_id", "pad_token_id", "unk_token_id")


def without_tokenizer_json(name, target, **settings):
    shutil.copytree(shared_data.zoo(name), target, ignore=shutil.ignore_patterns("tokenizer.json"))
    if settings:
        samples.written(target, {"tokenizer_config.json": settings})
    return target


def assert_like_transformers(folder, texts=TEXTS):
    tokenizer, oracle = tokenloom.load(folder), AutoTokenizer.from_pretrained(folder)
    for text in texts:
        assert tokenizer.encode(text).ids == oracle(text)["input_ids"], ascii(text)
    pair, expected = tokenizer.encode("tea", "cup"), oracle("tea", "cup", return_token_type_ids=True)
    assert pair.ids == expected["input_ids"]
    if "token_type_ids" in oracle.model_input_names:
        assert pair.type_ids == expected["token_type_ids"]
    assert [getattr(tokenizer, role) for role in ROLES] == [getattr(oracle, role) for role in ROLES]
    assert tokenizer.vocab_size == len(oracle)


@pytest.mark.parametrize(
    "name",
    [
        "bert-ner",
        "bert-multilingual",
        "e5",
        "mpnet",
        "gpt2",
        "trocr",
        "smollm2",
        "whisper",
        "flan-t5",
        "xlm-roberta",
    ],
)
def test_a_real_folder(name, tmp_path):
    assert_like_transformers(without_tokenizer_json(name, tmp_path / "a"))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("bert-cased", {"tokenizer_class": "BertTokenizer", "do_lower_case": True, "strip_accents": False}),
        ("gpt2", {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True, "add_bos_token": True}),
        ("sp-xlnet", {"tokenizer_class": "XLNetTokenizer"}),
    ],
)
def test_the_settings_of_a_class(name, settings, tmp_path):
    folder = without_tokenizer_json(name, tmp_path / "a", **settings)
    if name == "sp-xlnet":
        (folder / "tokenizer.model").rename(folder / "spiece.model")
    assert_like_transformers(folder)


@pytest.mark.parametrize("legacy", [True, False])
def test_llama(legacy, tmp_path):
    settings = {"tokenizer_class": "LlamaTokenizer", "legacy": legacy, "add_bos_token": True}
    folder = without_tokenizer_json("sp-llama2", tmp_path / "a", **settings)
    # Where 4.57, which is the oracle, and transformers 5 differ: in runs of spaces, and in a leading space.
    texts = [text for text in TEXTS if "  " not in text and text != " " and not (legacy and "</s> " in text)]
    assert_like_transformers(folder, [*texts, "a</s>b"])


@pytest.mark.parametrize(("name", "file_name"), [("Albert", "spiece.model"), ("DebertaV2", "spm.model")])
def test_bert_like_classes_around_sentencepiece(name, file_name, tmp_path):
    if name == "DebertaV2":
        pytest.importorskip(
            "transformers", minversion="5.27", reason="in 5.16 this class normalizes otherwise"
        )
    pad, unknown = ("<pad>", "<unk>") if name == "Albert" else ("[PAD]", "[UNK]")
    model = samples.sentencepiece_model(
        pad_id=0,
        unk_id=1,
        bos_id=-1,
        eos_id=-1,
        pad_piece=pad,
        unk_piece=unknown,
        control_symbols=("[CLS]", "[SEP]", "[MASK]"),
    )
    files = {file_name: model, "tokenizer_config.json": {"tokenizer_class": f"{name}Tokenizer"}}
    assert_like_transformers(samples.written(tmp_path, files))


@pytest.mark.parametrize("name", ["Qwen2", "GPTNeoX", "Roberta"])
def test_byte_level_classes(name, tmp_path):
    tokens, merges = samples.byte_level()
    specials = ["<|endoftext|>", "<|padding|>", "<s>", "</s>", "<pad>", "<unk>", "<mask>"]
    files = {
        "vocab.json": {token: id for id, token in enumerate([*specials, *tokens])},
        "merges.txt": "\n".join(["#version: 0.2", *merges]).encode(),
        "tokenizer_config.json": {"tokenizer_class": f"{name}Tokenizer"},
    }
    assert_like_transformers(samples.written(tmp_path, files), [*TEXTS[:-1], "cafe\u0301", "a<mask> c</s>"])


def test_clip(tmp_path):
    model = json.loads((shared_data.zoo("clip") / "tokenizer.json").read_bytes())["model"]
    merges = (merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"])
    files = {
        "vocab.json": model["vocab"],
        "merges.txt": "\n".join(["#version: 0.2", *merges]).encode(),
        "tokenizer_config.json": {"tokenizer_class": "CLIPTokenizer"},
    }
    assert_like_transformers(samples.written(tmp_path, files))
    alone = tokenloom.load(tmp_path / "vocab.json")
    assert alone.decode(alone.encode("Green tea").ids) == "green tea"


@pytest.mark.parametrize("lower", [False, True])
def test_ctc(lower, tmp_path):
    config = {"tokenizer_class": "Wav2Vec2CTCTokenizer", "do_lower_case": lower, "target_lang": "en"}
    folder = samples.written(tmp_path, {"vocab.json": {"en": CTC, "xx": {}}, "tokenizer_config.json": config})
    assert_like_transformers(folder, ["HELLO  WORLD", "hello <unk> d", "A <pad> B\n", ""])
    tokenizer, oracle = tokenloom.load(folder), AutoTokenizer.from_pretrained(folder)
    frames = [CTC[token] for token in ["|", "<pad>", *"HHELL", "<pad>", *"LO||W|", "<pad>"]]
    assert tokenizer.decode(frames) == oracle.decode(frames) == ("hello w" if lower else "HELLO W")
    tokenizer.save(tmp_path / "saved")
    assert tokenloom.load(tmp_path / "saved").decode(frames) == oracle.decode(frames)


def test_the_real_ctc_folder():
    assert_like_transformers(shared_data.zoo("wav2vec2"), [text.upper() for text in TEXTS])


@pytest.mark.parametrize(
    ("name", "file_name"),
    [
        ("bert-cased", "vocab.txt"),
        ("bert-uncased", "vocab.txt"),
        ("gpt2", "vocab.json"),
        ("gpt2", "merges.txt"),
    ],
)
def test_a_list_alone_gives_the_ids_of_its_model(name, file_name):
    folder = shared_data.zoo(name)
    alone, whole = tokenloom.load(folder / file_name), tokenloom.load(folder / "tokenizer.json")
    for text in shared_data.tricky_texts():
        ids = whole.encode(text).ids
        assert (alone.encode(text).ids, alone.decode(ids)) == (ids, whole.decode(ids)), ascii(text)


def test_a_vocabulary_that_gpt2s_split_does_not_fit_is_refused(tmp_path):
    model = json.loads((shared_data.zoo("gpt-3.5") / "tokenizer.json").read_bytes())["model"]
    merges = (merge if isinstance(merge, str) else " ".join(merge) for merge in model["merges"])
    samples.written(tmp_path, {"vocab.json": model["vocab"], "merges.txt": "\n".join(merges).encode()})
    with pytest.raises(tokenloom.LoadError, match="GPT-2's split"):
        tokenloom.load(tmp_path)
