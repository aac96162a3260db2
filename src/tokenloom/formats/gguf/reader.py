"""GGUF's metadata to a Spec that gives llama.cpp's ids."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from tokenloom.errors import LoadError, TokenloomWarning
from tokenloom.formats import spec_builder, vocabulary
from tokenloom.formats.fields import FieldError, Object, convert, quoted
from tokenloom.formats.gguf.metadata import read as read_metadata
from tokenloom.formats.gguf.pre_tokenizers import SPLITTERS, Splitter
from tokenloom.formats.hf_classes.shapes import BERT_TEMPLATE
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.sentencepiece import model as pieces
from tokenloom.formats.sentencepiece.model import MARKER, Kind, Piece
from tokenloom.formats.spec_builder import BYTE_MAP, damaged
from tokenloom.formats.vocab_files.vocab_txt import word_piece
from tokenloom.spec import AddedToken, Spec, decoders, models, normalizers
from tokenloom.spec.config import Config

_PREFIX = "tokenizer.ggml."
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
    "t5": {"pad_token": 0, "eos_token": 1, "unk_token": 2},
    "bert": {"pad_token": 0, "unk_token": 100, "cls_token": 101, "sep_token": 102, "mask_token": 103},
}
_CUT_OUT = (Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED)


def read(request: ReadRequest) -> ReadResult:
    metadata = read_metadata(request.file, request.data)
    name = _get(metadata, "model", str, "none")
    if name in ("none", "no_vocab"):
        raise LoadError("this GGUF file holds no tokenizer.", hint="Of a split model, pass the first part.")
    if name not in _MODELS:
        raise _unknown("model", name)
    entries = _entries(metadata, name)
    roles = _roles(metadata, name, entries)
    warnings: list[TokenloomWarning] = []
    adds_bos = name in ("llama", "gemma4")
    match name:
        case "gpt2":
            splitter = _splitter(metadata, warnings)
            spec, adds_bos = _byte_level(metadata, entries, splitter), splitter.adds_bos
        case "bert":
            spec = _word_piece(metadata, entries, roles)
        case _:
            spec = _scored(metadata, entries, name, warnings)
    vocab = {entry.text: id for id, entry in enumerate(entries)}
    # llama.cpp cuts user-defined tokens out of the raw text, as it does special ones.
    added = tuple(
        AddedToken(id, entry.text, special=entry.kind != Kind.USER_DEFINED)
        for id, entry in enumerate(entries)
        if entry.kind in _CUT_OUT
    )
    whole = vocabulary.completed(replace(spec, added_tokens=added), vocab, Config(), roles)
    if name == "bert":
        spec = whole.with_template(BERT_TEMPLATE)
    else:
        bos, eos = (
            _get(metadata, "add_bos_token", bool, adds_bos),
            _get(metadata, "add_eos_token", bool, name == "t5"),
        )
        spec = whole.with_ends(
            bos=(bos or name == "gemma4") and "bos_token" in roles, eos=eos and "eos_token" in roles
        )
    return ReadResult(spec, _config(metadata, whole.roles), tuple(warnings))


def _entries(metadata: Object, name: str) -> list[Piece]:
    tokens = _get(metadata, "tokens", list[str], [])
    scores = _get(metadata, "scores", list[float], [0.0] * len(tokens))
    kinds = _get(metadata, "token_type", list[int], [Kind.NORMAL] * len(tokens))
    if not tokens or min(len(scores), len(kinds)) < len(tokens):
        raise damaged("GGUF file", "it lacks tokens, or their scores or types")
    texts = (token or f"[EMPTY_{id}]" for id, token in enumerate(tokens))
    return list(map(Piece, map(_with_hashes, texts) if name == "bert" else texts, scores, kinds))


def _with_hashes(token: str) -> str:
    """GGUF marks the WordPiece tokens that start a word, where BERT marks the others."""
    if token.startswith(MARKER) and len(token) > 1:
        return token[1:]
    return token if token[0] + token[-1] in ("[]", "<>") else "##" + token


def _roles(metadata: Object, name: str, entries: list[Piece]) -> dict[str, str]:
    ids = _MODELS[name] | {
        role: id for role, key in _ROLE_KEYS.items() if (id := _get(metadata, key, int, None)) is not None
    }
    if name == "bert" and "bos_token" in ids:
        ids["cls_token"] = ids["bos_token"]
    # A role would make an ordinary token special, and change the ids of text that has it.
    has_kinds = _PREFIX + "token_type" in metadata
    return {
        role: entries[id].text
        for role, id in ids.items()
        if 0 <= id < len(entries)
        and (not has_kinds or entries[id].kind in _CUT_OUT or _is_tag(entries[id].text))
    }


def _is_tag(token: str) -> bool:
    return len(token) > 2 and (token[0] + token[-1] in ("[]", "<>") or token.startswith(">>"))


def _splitter(metadata: Object, warnings: list[TokenloomWarning]) -> Splitter:
    name = _get(metadata, "pre", str, "")
    if not name:
        how = f"the file has no `{_PREFIX}pre`, so text is split by llama.cpp's default rule."
        warnings.append(guessed(how))
    if (splitter := SPLITTERS.get(name or "default")) is None:
        raise _unknown("pre", name)
    return splitter


def _byte_level(metadata: Object, entries: list[Piece], splitter: Splitter) -> Spec:
    merges = _merges(metadata)
    # Added tokens at the end need no place in the model, where decoding would take them for bytes.
    made = {merge.replace(" ", "") for merge in merges}
    count = len(entries)
    while count > 256 and entries[count - 1].kind in _CUT_OUT and entries[count - 1].text not in made:
        count -= 1
    vocab = {entry.text: id for id, entry in enumerate(entries[:count])}
    if len({entry.text for entry in entries}) < len(entries):
        raise damaged("GGUF file", "a token is repeated")
    return Spec(
        models.BPE(spec_builder.raw(vocab), spec_builder.raw(merges), ignore_merges=splitter.ignore_merges),
        normalizers=(normalizers.NFC(),) if _get(metadata, "normalizer.nfc", bool, False) else (),
        pre_tokenizers=(*map(spec_builder.isolating, splitter.patterns), BYTE_MAP),
        decoders=(decoders.ByteLevel(),),
    )


def _merges(metadata: Object) -> list[str]:
    merges: list[str] | None = _get(metadata, "merges", list[str], None)
    if merges is None:
        raise damaged("GGUF file", "it has no merges")
    return merges


def _word_piece(metadata: Object, entries: list[Piece], roles: dict[str, str]) -> Spec:
    normalizer = normalizers.Bert(
        strip_accents=_get(metadata, "normalizer.strip_accents", bool, None),
        lowercase=_get(metadata, "normalizer.lowercase", bool, True),
    )
    vocab = {entry.text: id for id, entry in enumerate(entries)}
    return word_piece(vocab, roles.get("unk_token", "[UNK]"), normalizer)


def _scored(metadata: Object, entries: list[Piece], name: str, warnings: list[TokenloomWarning]) -> Spec:
    [(_, tied)] = Counter(entry.score for entry in entries).most_common(1)
    if name == "llama" and tied * 2 > len(entries):
        warnings.append(guessed("most tokens have the same score, so they merge in the order of their ids."))
        entries = [replace(entry, score=-id) for id, entry in enumerate(entries)]
    charsmap = _get(metadata, "precompiled_charsmap", list[int], [])
    model = pieces.Model(
        [
            replace(entry, kind=Kind.CONTROL) if entry.kind == Kind.USER_DEFINED else entry
            for entry in entries
        ],
        "unigram" if name == "t5" else "bpe" if name == "llama" else "char",
        bytes(byte & 0xFF for byte in charsmap),
        add_dummy_prefix=_get(metadata, "add_space_prefix", bool, name == "llama"),
        remove_extra_whitespaces=name == "t5" and _get(metadata, "remove_extra_whitespaces", bool, False),
    )
    spec = pieces.spec_of(model)
    if name == "gemma4" and isinstance(spec.model, models.BPE):
        return replace(spec, model=replace(spec.model, merges=spec_builder.raw(_merges(metadata))))
    return spec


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


def _get(metadata: Object, key: str, kind: Any, default: Any) -> Any:
    key = _PREFIX + key
    try:
        return convert(metadata[key], kind, key) if key in metadata else default
    except FieldError as error:
        raise damaged("GGUF file", str(error)) from None


def _unknown(key: str, name: str) -> LoadError:
    what = "pre-tokenizer" if key == "pre" else "kind of tokenizer"
    return LoadError(
        f"`{_PREFIX}{key}` is {quoted(name)}, an unknown {what}, and a guess would give wrong ids.",
        hint="Use the tokenizer.json of the model that this file was made from.",
    )
