"""GGUF's metadata to a Spec that gives llama.cpp's ids."""

from collections.abc import Sequence

from msgspec.structs import replace

from tokenloom.errors import LoadError, TokenloomWarning
from tokenloom.formats import spec_builder
from tokenloom.formats.fields import Object
from tokenloom.formats.gguf import pipelines, special_tokens
from tokenloom.formats.gguf.metadata import PREFIX, setting
from tokenloom.formats.gguf.metadata import read as read_metadata
from tokenloom.formats.gguf.pre_tokenizers import SPLITTERS, Splitter
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.sentencepiece.model import Kind, Piece
from tokenloom.formats.spec_builder import literal
from tokenloom.formats.wrong_file import damaged
from tokenloom.spec import normalizers, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.post_processors import Template
from tokenloom.spec.record import MARKER
from tokenloom.wording import quoted

_TEMPLATE = "tokenizer.chat_template"
_ROLE_KEYS = {
    "bos_token": "bos_token_id",
    "eos_token": "eos_token_id",
    "unk_token": "unknown_token_id",
    "sep_token": "seperator_token_id",
    "pad_token": "padding_token_id",
    "cls_token": "cls_token_id",
    "mask_token": "mask_token_id",
}
# By `tokenizer.ggml.model`, the ids that roles have where the file does not say.
_MODELS: dict[str, dict[str, int]] = {
    "gpt2": {},
    "llama": {"unk_token": 0, "bos_token": 1, "eos_token": 2},
    "gemma4": {},
    "whitespace": {},
    "t5": {"pad_token": 0, "eos_token": 1, "unk_token": 2},
    "bert": {"pad_token": 0, "unk_token": 100, "cls_token": 101, "sep_token": 102, "mask_token": 103},
}
_NOT_RUN = {
    "rwkv": "RWKV's longest match over bytes",
    "plamo2": "PLaMo's search over suffixes",
    "plamo3": "PLaMo's search over suffixes",
    "hybriddna": "a second tokenizer for DNA",
}


def read(request: ReadRequest) -> ReadResult:
    metadata = read_metadata(request.file, request.data)
    name = setting(metadata, "model", str, "none")
    if name in ("none", "no_vocab"):
        raise LoadError("this GGUF file holds no tokenizer.", hint="Of a split model, pass the first part.")
    if name not in _MODELS:
        raise _refused("model", name, f"which needs {_NOT_RUN[name]}" if name in _NOT_RUN else None)
    entries = _entries(metadata, name)
    named = _named_tokens(metadata, name, entries)
    unknown = named["unk_token"][0] if "unk_token" in named else None
    warnings: list[TokenloomWarning] = []
    splitter = Splitter((), adds_bos=name == "llama")
    match name:
        case "llama":
            spec = pipelines.scored_bpe(metadata, entries)
        case "t5":
            spec = pipelines.unigram(metadata, entries, unknown)
        case "bert":
            spec = pipelines.word_piece(metadata, entries, unknown)
        case _:
            splitter = _splitter(metadata, name, warnings)
            spec = pipelines.merging(metadata, entries, splitter, unknown)
    # Files give roles to tokens such as "," for lack of a better one.
    roles = {
        role: text
        for role, (text, id) in named.items()
        if entries[id].kind in special_tokens.CUT_OUT or _is_tag(text)
    }
    spec = replace(
        spec,
        added_tokens=special_tokens.added_tokens(metadata, entries, roles.values()),
        post_processors=_template(metadata, name, splitter, named),
    )
    return ReadResult(spec, _config(metadata, roles), tuple(warnings))


def _template(
    metadata: Object, name: str, splitter: Splitter, named: dict[str, tuple[str, int]]
) -> tuple[Template] | None:
    """A pair is laid out as llama.cpp does for reranking."""
    if name == "bert":
        bos, eos, sep = ["cls_token"], ["sep_token"], []
    else:
        always = name == "gemma4" or setting(metadata, "pre", str, "") in (
            "gemma4",
            "granite-embed-multi-311m",
        )
        bos = ["bos_token"] * (always or setting(metadata, "add_bos_token", bool, splitter.adds_bos))
        eos = ["eos_token"] * setting(metadata, "add_eos_token", bool, name == "t5")
        sep = ["sep_token"] * setting(metadata, "add_sep_token", bool, splitter.adds_sep)
    tokens = {role: named[role] for role in (*bos, *eos, *sep) if role in named}
    if not tokens:
        return None
    single = [word for word in (*bos, "A", *eos) if word == "A" or word in tokens]
    second = [f"{word}:1" for word in (*sep, "B", *eos) if word == "B" or word in tokens]
    return (spec_builder.template(" ".join(single), " ".join(single + second), tokens),)


def _entries(metadata: Object, name: str) -> list[Piece]:
    tokens = setting(metadata, "tokens", list[str], [])
    scores = setting(metadata, "scores", list[float], [0.0] * len(tokens))
    kinds = setting(metadata, "token_type", list[int], [Kind.NORMAL] * len(tokens))
    if not tokens or min(len(scores), len(kinds)) < len(tokens):
        raise damaged("GGUF file", "it lacks tokens, or their scores or types")
    texts = (token or f"[EMPTY_{id}]" for id, token in enumerate(tokens))
    entries = list(map(Piece, map(_with_hashes, texts) if name == "bert" else texts, scores, kinds))
    vocab = {entry.text: id for id, entry in enumerate(entries)}
    if len(vocab) < len(entries):
        raise damaged("GGUF file", "a token is repeated")
    return special_tokens.retyped(metadata, entries, vocab)


def _with_hashes(token: str) -> str:
    """GGUF marks the WordPiece tokens that start a word, where BERT marks the others."""
    if token.startswith(MARKER) and len(token) > 1:
        return token[1:]
    return token if token[0] + token[-1] in ("[]", "<>") else "##" + token


def _named_tokens(metadata: Object, name: str, entries: Sequence[Piece]) -> dict[str, tuple[str, int]]:
    """By role, the token and its id."""
    given = {role: setting(metadata, key, int, -1) for role, key in _ROLE_KEYS.items()}
    ids = _MODELS[name] | {role: id for role, id in given.items() if 0 <= id < len(entries)}
    if name == "bert" and "bos_token" in ids:
        ids["cls_token"] = ids["bos_token"]
    return {role: (entries[id].text, id) for role, id in ids.items() if id < len(entries)}


def _is_tag(token: str) -> bool:
    return len(token) > 2 and (token[0] + token[-1] in ("[]", "<>") or token.startswith(">>"))


def _splitter(metadata: Object, model: str, warnings: list[TokenloomWarning]) -> Splitter:
    name = "gemma4" if model == "gemma4" else setting(metadata, "pre", str, "")
    if not name:
        how = f"the file has no `{PREFIX}pre`, so text is split by llama.cpp's default rule."
        warnings.append(guessed(how))
    if (splitter := SPLITTERS.get(name or "default")) is None:
        raise _refused("pre", name)
    if model != "whitespace":
        return splitter
    lowering = normalizers.Replace(literal("\u0130"), "i"), normalizers.Lowercase()
    return splitter._replace(
        patterns=(pre_tokenizers.WhitespaceSplit(), *splitter.patterns),
        normalizers=lowering * setting(metadata, "normalizer.lowercase", bool, name != "whitespace"),
    )


def _config(metadata: Object, roles: dict[str, str]) -> Config:
    templates = {
        key.removeprefix(_TEMPLATE).removeprefix(".") or "default": value
        for key, value in metadata.items()
        if (key == _TEMPLATE or key.startswith(_TEMPLATE + ".")) and isinstance(value, str)
    }
    length = metadata.get(f"{metadata.get('general.architecture')}.context_length")
    return Config(
        roles, chat_templates=templates, max_length=length if type(length) is int and length > 0 else None
    )


def _refused(key: str, name: str, reason: str | None = None) -> LoadError:
    what = "pre-tokenizer" if key == "pre" else "kind of tokenizer"
    reason = reason or f"an unknown {what}, and a guess would give wrong ids"
    return LoadError(
        f"`{PREFIX}{key}` is {quoted(name)}, {reason}.",
        hint="Use the tokenizer.json of the model that this file was made from.",
    )
