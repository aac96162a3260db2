"""Short ways to write the parts of a tokenizer.json."""

import base64

from tokenizers import pre_tokenizers

BYTE_ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
SEQUENCE_FIELDS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}


def part(kind, **fields):
    return {"type": kind, **fields}


def document(model, **parts):
    """A list in place of a component becomes a Sequence, at any depth."""
    return {"model": model} | {role: _nested(role, value) for role, value in parts.items()}


def _nested(role, value):
    if role in SEQUENCE_FIELDS and isinstance(value, list):
        return part("Sequence", **{SEQUENCE_FIELDS[role]: [_nested(role, item) for item in value]})
    return value


def flattened(document, role):
    def walk(component):
        if SEQUENCE_FIELDS[role] not in component:
            return [component]
        return [leaf for child in component[SEQUENCE_FIELDS[role]] for leaf in walk(child)]

    return walk(document[role]) if document.get(role) else []


def numbered(tokens):
    if isinstance(tokens, dict):
        return tokens
    tokens = tokens.split() if isinstance(tokens, str) else tokens
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def bpe(tokens, merges="", **fields):
    pairs = [merge.split("+") for merge in merges.split()] if isinstance(merges, str) else merges
    return part("BPE", vocab=numbered(tokens), merges=pairs, **fields)


def unigram(scores, unk_id=0, **fields):
    entries = scores.items() if isinstance(scores, dict) else scores
    return part("Unigram", vocab=[[token, float(score)] for token, score in entries], unk_id=unk_id, **fields)


def word_piece(tokens, prefix="##", limit=100):
    fields = {"continuing_subword_prefix": prefix, "max_input_chars_per_word": limit}
    return part("WordPiece", vocab=numbered(tokens), unk_token="[UNK]", **fields)


def word_level(tokens):
    return part("WordLevel", vocab=numbered(tokens), unk_token="[UNK]")


def added(content, *flags, id=0):
    names = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return {"id": id, "content": content} | {name: name in flags for name in names}


def regex(source):
    return {"Regex": source}


def _pattern(pattern):
    return {"String": pattern} if isinstance(pattern, str) else pattern


def replace(pattern, content):
    return part("Replace", pattern=_pattern(pattern), content=content)


def split(pattern, behavior="Isolated", invert=False):
    return part("Split", pattern=_pattern(pattern), behavior=behavior, invert=invert)


def strip(left=True, right=True):
    return part("Strip", strip_left=left, strip_right=right)


def bert_normalizer(clean=True, chinese=True, accents=None, lowercase=True):
    fields = {"clean_text": clean, "handle_chinese_chars": chinese, "strip_accents": accents}
    return part("BertNormalizer", **fields, lowercase=lowercase)


def precompiled(charsmap):
    return part("Precompiled", precompiled_charsmap=base64.b64encode(charsmap).decode())


def byte_level(prefix=False, trim=False, use_regex=True):
    return part("ByteLevel", add_prefix_space=prefix, trim_offsets=trim, use_regex=use_regex)


def metaspace(scheme="always", split=True, marker="▁"):
    return part("Metaspace", replacement=marker, prepend_scheme=scheme, split=split)


def bert_processing(cls=("[CLS]", 0), sep=("[SEP]", 1)):
    return part("BertProcessing", cls=list(cls), sep=list(sep))


def roberta_processing(trim=True, prefix=False, cls=("<s>", 0), sep=("</s>", 1)):
    fields = {"trim_offsets": trim, "add_prefix_space": prefix}
    return part("RobertaProcessing", cls=list(cls), sep=list(sep), **fields)


def template(single, pair="$A $B:1", **ids):
    """`template("s $A", s=[7])`; a slot may end in `:type_id`."""

    def slots(text):
        names = (slot.partition(":") for slot in text.split())
        return [
            {
                "Sequence" if name[0] == "$" else "SpecialToken": {
                    "id": name.strip("$"),
                    "type_id": int(kind or 0),
                }
            }
            for name, _, kind in names
        ]

    table = {name: {"id": name, "ids": row, "tokens": [f"<{name}>"] * len(row)} for name, row in ids.items()}
    return part("TemplateProcessing", single=slots(single), pair=slots(pair), special_tokens=table)


def truncation(length, stride=0, strategy="LongestFirst", direction="Right"):
    return {"max_length": length, "stride": stride, "strategy": strategy, "direction": direction}


def padding(length=None, multiple=None, direction="Right", id=0, type_id=0):
    strategy = "BatchLongest" if length is None else {"Fixed": length}
    fields = {"pad_id": id, "pad_type_id": type_id, "pad_token": "<pad>"}
    return {"strategy": strategy, "direction": direction, "pad_to_multiple_of": multiple, **fields}
