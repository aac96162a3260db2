"""Small healthy tokenizers, made by the oracle, for tests to break in one way each."""

import copy
import functools
import json

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import tokenloom

TEXT = [
    "the tea is green and the other tea is black, but they both need water",
    "Hello, world! It's 12345.67, isn't it?\n\nx =  1 and x = 22 and y = 333",
] * 3
SPECIALS = ["<s>", "</s>", "<pad>"]


@functools.cache
def _trained(kind):
    if kind == "byte-level":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet())
    elif kind == "metaspace":
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        tokenizer.decoder = decoders.Metaspace()
        trainer = trainers.BpeTrainer(vocab_size=70, special_tokens=["<unk>"], initial_alphabet=list("<>/"))
    else:
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.decoder = decoders.WordPiece()
        trainer = trainers.WordPieceTrainer(special_tokens=["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"])
    trainer.show_progress = False
    tokenizer.train_from_iterator(TEXT, trainer)
    if kind == "word-piece":
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    else:
        tokenizer.add_special_tokens(SPECIALS)
    return json.loads(tokenizer.to_str())


def healthy(kind="byte-level", **sections):
    return copy.deepcopy(_trained(kind)) | sections


def oracle(document):
    return Tokenizer.from_str(json.dumps(document))


def id_of(document, token):
    return oracle(document).token_to_id(token)


def added(id, content, **flags):
    off = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": id, "content": content, **off, "special": True, **flags}


def table(*tokens):
    """As a config's `added_tokens_decoder`."""
    return {str(token["id"]): {key: token[key] for key in token if key != "id"} for token in tokens}


def framed(document, single, **ids):
    tokenizer = oracle(document)
    specials = [(token, ids.get(token.strip("<>/"), tokenizer.token_to_id(token))) for token in SPECIALS]
    tokenizer.post_processor = processors.TemplateProcessing(single, "$A $B:1", specials)
    return json.loads(tokenizer.to_str())


def renamed(document, names):
    vocabulary = document["model"]["vocab"]
    document["model"]["vocab"] = {names.get(token, token): id for token, id in vocabulary.items()}
    return document


def config(**settings):
    return {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", **settings}


def write(folder, tokenizer=None, **others):
    """Keywords are the names of JSON files. Text is written as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in {"tokenizer": tokenizer, **others}.items():
        if content is not None:
            text = content if isinstance(content, str) else json.dumps(content)
            (folder / f"{name}.json").write_text(text, encoding="utf-8")
    return folder


def codes(source, **options):
    return sorted(finding.code for finding in tokenloom.check(source, **options))


def only(source, **options):
    (finding,) = tokenloom.check(source, **options)
    return finding


def without(document, *tokens):
    """The ids close up, so that the missing tokens are the only fault."""
    model = document["model"]
    kept = [token for token in sorted(model["vocab"], key=model["vocab"].get) if token not in tokens]
    model["vocab"] = {token: id for id, token in enumerate(kept)}
    for id, token in enumerate(document["added_tokens"], len(kept)):
        token["id"] = model["vocab"].get(token["content"], id)
    return document


def load_oracle(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def read(folder, name):
    return json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
