"""A small folder for each class that tokenloom runs, and for each of its settings."""

import functools
import io
import itertools
import json
from collections import Counter
from pathlib import Path

import sentencepiece
from tokenizers import pre_tokenizers

from tokenloom.formats.hf_classes import CLASSES, LISTS, shapes

LINES = (Path(__file__).parents[2] / "tools/example_text.txt").read_text(encoding="utf-8").splitlines()
LINES += ["in 19, 29, 9, or 1,9 cups: café ñ 茶 です ` ' \" | ( ) ! ? कि"] * 30
PLAIN_TEXTS = ["a", "green tea", "The cup is hot", *LINES[:3]]
TEXTS = [
    *PLAIN_TEXTS,
    *(
        "",
        " ",
        " a",
        "  two  spaces  ",
        "tab\tand\r\nlines\n\n  x\n",
        "It's 19, or 29, 9,9 I'M SURE.",
        "\x01a|",
    ),
    *(
        "naïve ﬁsh ½ cafe\u0301 ¨",
        "茶 🍵 Привет です ｶﾞ",
        "a▁b ▁",
        "``Hello'' (World)!? ...",
        "कि क्",
        "ã ãõ",
        "|a",
    ),
]
CLASS_SETTINGS = {
    "Bert": [{"do_lower_case": False}, {"strip_accents": False, "tokenize_chinese_chars": False}],
    "BertJapanese": [
        {"subword_tokenizer_type": "character"},
        {"subword_tokenizer_type": "character", "do_lower_case": True},
        {"subword_tokenizer_type": "character", "do_word_tokenize": False},
        {"do_lower_case": True},
        {"do_subword_tokenize": False},
    ],
    "GPT2": [{"add_prefix_space": True}, {"add_bos_token": True}, {"split_special_tokens": True}],
    "Roberta": [{"add_prefix_space": True}],
    "Whisper": [{"language": "French", "task": "translate"}, {"language": "de", "predict_timestamps": True}],
    "Llama": [
        {"legacy": False},
        {"legacy": False, "add_prefix_space": False},
        {"add_prefix_space": False, "add_bos_token": False, "add_eos_token": True},
        {"added_tokens_decoder": {"300": {"content": "<new>"}, "900": {"content": "<far>"}}},
    ],
    "T5": [{"legacy": False}, {"legacy": False, "add_prefix_space": False}, {"extra_ids": 0}],
    "Albert": [{"do_lower_case": False, "keep_accents": True}, {"remove_space": False}],
    "DebertaV2": [{"do_lower_case": True}, {"split_by_punct": True}],
    "Pegasus": [{"offset": 0, "mask_token_sent": None, "mask_token": "[MASK]"}],
    "MBart": [{"src_lang": "de_DE", "tgt_lang": "fr_XX"}],
    "MBart50": [{"src_lang": "sl_SI"}],
    "Nllb": [{"src_lang": "fra_Latn"}, {"legacy_behaviour": True}],
    "M2M100": [{"src_lang": "zu"}, {"language_codes": "wmt21", "src_lang": "ja"}],
    "PLBart": [
        {"src_lang": "python"},
        {"language_codes": "multi"},
        {"language_codes": "multi", "src_lang": "go"},
    ],
    "Speech2Text": [{"do_lower_case": True}, {"lang_codes": "mustc", "tgt_lang": "fr"}],
    "Wav2Vec2CTC": [{"do_lower_case": True}, {"word_delimiter_token": "|"}],
    "Vits": [{"add_blank": False}, {"normalize": False}, {"pad_token": " "}],
    "ByT5": [{"extra_ids": 0}],
}
_MUSTC = tuple(map("<lang:{}>".format, ("pt", "fr", "ru", "nl", "ro", "it", "es", "de")))
_NEEDED = {
    "Vits": {"phonemize": False, "pad_token": "k"},
    "SeamlessM4T": {"additional_special_tokens": ["__eng__", "__fra__"]},
}


def cases():
    """By a name, each class with its settings."""
    names = [name for name, cls in CLASSES.items() if cls.model is not None]
    rows = ((name, one) for name in names for one in [{}, *CLASS_SETTINGS.get(name, ())])
    return {f"{name} {json.dumps(one)}" if one else name: (name, one) for name, one in rows}


def texts_with(tokens):
    """Each token between words, with and without spaces."""
    return [text for token in tokens for text in (f"a {token} tea", f"a{token}tea", f"{token}\nx")]


def write(name, settings, folder):
    cls = CLASSES[name]
    config = {"tokenizer_class": f"{name}Tokenizer", **_NEEDED.get(name, {}), **settings}
    contents = _contents(name, cls, list(dict.fromkeys(cls.roles.values())), config)
    files = dict(zip(cls.files.split(), contents, strict=True)) | {"tokenizer_config.json": config}
    files |= {"target.spm": contents[0]} if name == "Marian" else {}
    files |= {"entity_vocab.json": _ids(["[PAD]", "[UNK]", "[MASK]", "[MASK2]"])} if "Luke" in name else {}
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        if isinstance(content, list):
            content = "".join(f"{line}\n" for line in content).encode()
        (folder / file).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder


def _contents(name, cls, special, config):
    chars = sorted(set("".join(LINES).lower()) - {" "})
    match cls.model:
        case shapes.WordPiece() | shapes.JapaneseWordPiece():
            words = [word for word, _ in Counter(" ".join(LINES).split()).most_common(99) if word.isalpha()]
            tokens = [*special, *cls.extra_tokens, *chars, *(f"##{char}" for char in chars), *words]
            return [list(dict.fromkeys(tokens))]
        case shapes.Residues():
            return [[*special, *"aeghnrt.I", "tea", "te", "<null_1>"]]
        case shapes.Ctc():
            return [
                _ids([*special, "|", *map(str.upper, chars), *([] if config.get("do_lower_case") else chars)])
            ]
        case shapes.Characters():
            return [
                _ids(
                    [
                        config.get("pad_token", "k"),
                        *chars,
                        " ",
                        *special * (name != "Vits" or "normalize" in config),
                    ]
                )
            ]
        case shapes.ByteLevelBpe(split):
            tokens, merges = _bpe(is_byte_level=True, suffix="</w>" * (split == "clip"))
            codes = dict.fromkeys(LISTS["whisper"].values())
            prompt = ["startoftranscript", *codes, "translate", "transcribe", "notimestamps"]
            extra = [f"<|{word}|>" for word in prompt] if name == "Whisper" else []
            return [_ids([*tokens, *special, *extra]), ["#version: 0.2", *merges]]
        case shapes.WordBpe(split):
            tokens, merges = _bpe(is_byte_level=False, suffix="</w>")
            if not split.startswith("bert"):
                tokens = [token[:-4] if token.endswith("</w>") else f"{token}@@" for token in _most(tokens)]
            if "bpe.codes" in cls.files:
                return [[f"{token} 1" for token in tokens], [f"{merge} 1" for merge in merges]]
            return [_ids([*special, *tokens]), ["#version: 0.2", *merges]]
        case shapes.SentencePiece():
            return _sentencepiece_files(name, cls)
    return []


def _sentencepiece_files(name, cls):
    options = {"model_type": "bpe" if name in ("M2M100", "Nllb", "PLBart", "SeamlessM4T") else "unigram"}
    if name in ("Llama", "CodeLlama", "Gemma", "GPTSw3"):
        options = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"}
        options |= {"remove_extra_whitespaces": False, "add_dummy_prefix": name != "Gemma", "vocab_size": 600}
    if name in ("T5", "MT5", "Pegasus"):
        options |= {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    if name == "SpeechT5":
        options = {"model_type": "char"}
    if name in ("Albert", "XLNet", "FNet"):
        options |= {"user_defined_symbols": ("9,", "▁19,"), "control_symbols": ("[CLS]", "[SEP]")}
    if name in ("DebertaV2", "RemBert"):
        options |= {"unk_piece": "[UNK]", "control_symbols": ("[CLS]", "[SEP]")}
    if name == "Speech2Text":
        options |= {"user_defined_symbols": _MUSTC}
    model = _sentencepiece(**options)
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    pieces = [processor.id_to_piece(id) for id in range(3, len(processor))]
    listed = [*_most(pieces[::-1]), "ã", "▁unseen"]
    if name == "Speech2Text":
        listed = [*_MUSTC, *listed]
    second = _ids(["<s>", "</s>", "<unk>", *listed, "<pad>", ">>fra<<"][: None if name == "Marian" else -1])
    return [model, second if "json" in cls.files else [f"{token} 1" for token in listed]][
        : len(cls.files.split())
    ]


def _most(tokens):
    """A listed vocabulary lacks some of what its model makes."""
    return list(itertools.compress(tokens, itertools.cycle([True] * 8 + [False])))


def _ids(tokens):
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


@functools.cache
def _sentencepiece(**options):
    model = io.BytesIO()
    options = {key: list(value) if isinstance(value, tuple) else value for key, value in options.items()}
    options = {"vocab_size": 300, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1} | options
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(LINES), model_writer=model, **options)
    return model.getvalue()


@functools.cache
def _bpe(is_byte_level, suffix):
    """The commonest pair is merged, and of equals the last in the alphabet, so that runs agree."""
    split = pre_tokenizers.ByteLevel(False) if is_byte_level else pre_tokenizers.WhitespaceSplit()
    counts = Counter(word for word, _ in split.pre_tokenize_str(" ".join(LINES[:20] + LINES[-1:])))
    words = {" ".join(word) + suffix: count for word, count in counts.items()}
    chars = sorted(pre_tokenizers.ByteLevel.alphabet() if is_byte_level else set("".join(counts)))
    merges = []
    for _ in range(80):
        pairs = Counter()
        for word, count in words.items():
            pairs.update(dict.fromkeys(map(" ".join, itertools.pairwise(word.split())), count))
        merges.append(merge := max(pairs, key=lambda pair: (pairs[pair], pair)))
        joined = f" {merge.replace(' ', '')} "
        words = {f" {word} ".replace(f" {merge} ", joined).strip(): count for word, count in words.items()}
    tokens = [*chars, *(char + suffix for char in chars), *(merge.replace(" ", "") for merge in merges)]
    return list(dict.fromkeys(tokens)), merges


def results(encode, decode, special):
    """What is compared. `encode` takes a text or a pair, and `special` are some of the added tokens."""
    found = {text: encode(text) for text in [*TEXTS, *texts_with(special)]}
    found |= {f"decoded {text}": decode(encode(text)) for text in PLAIN_TEXTS}
    return found | {"pair": encode("green tea", "a cup")}
