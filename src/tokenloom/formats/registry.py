"""A vocabulary in any format but tokenizer.json, with the files that belong to it."""

import mmap
import re

import msgspec
from msgspec.structs import replace

from tokenloom.errors import LoadError, TokenloomWarning
from tokenloom.formats.config_files import model_settings
from tokenloom.formats.fields import Object, convert, quoted, reading
from tokenloom.formats.folders import File, Folder, cannot_read
from tokenloom.formats.gguf import metadata
from tokenloom.formats.gguf import reader as gguf
from tokenloom.formats.hf_classes import byte_level_bpe, ctc, sentencepiece, wordpiece
from tokenloom.formats.json_files import object_of, text_of
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.spec_builder import ReadResult, check_ids
from tokenloom.formats.tiktoken import pickles, table, tekken, text_file
from tokenloom.formats.tiktoken.options import TiktokenOptions
from tokenloom.formats.wrong_file import check_start
from tokenloom.spec import Spec
from tokenloom.spec.config import Config

Found = tuple[ReadResult, tuple[File, ...]]
"""With the files that were read, the main one first."""

_PARTNERS = {"vocab.json": "merges.txt", "encoder.json": "vocab.bpe"}


def read(
    kind: str, file: File, data: bytes, beside: Folder, config: Config, options: TiktokenOptions
) -> Found:
    """`data` is the file's content, or only its start if that shows it to be GGUF."""
    with reading(file.origin):
        match kind:
            case "gguf":
                return gguf.read(_metadata(file, data)), (file,)
            case "pickle":
                return table.read(pickles.parse(data)), (file,)
            case "sentencepiece":
                return sentencepiece.read(data, config), (file,)
            case "tekken":
                return tekken.read(text_of(data, file.origin)), (file,)
            case "tiktoken":
                return _ranks(file, data, beside, config, options)
            case "vocab.txt":
                return wordpiece.read(text_of(data, file.origin), config), (file,)
            case "vocab.json":
                return _listed(file, data, _partner(file, beside, _PARTNERS), config)
        if vocab_file := _partner(file, beside, {merges: vocab for vocab, merges in _PARTNERS.items()}):
            return _listed(vocab_file, vocab_file.read(), file, config)
        raise LoadError(
            "this is a list of merges, and its vocab.json is not beside it.", hint="Put both in one folder."
        )


def about_size(kind: str, spec: Spec, folder: Folder) -> tuple[TokenloomWarning, ...]:
    """Nothing marks the end of a list of lines, but the model's config says how long it should be."""
    size = model_settings(folder).get("vocab_size") if kind in ("vocab.txt", "tiktoken") else None
    if type(size) is not int:
        return ()
    count = len(msgspec.json.decode(spec.model.vocab))
    # Models round their size up, and keep room for added tokens.
    if (count + len(spec.added_tokens)) * 10 >= size * 9:
        return ()
    return (guessed(f"it has {count:,} tokens where config.json has room for {size:,}, and may be cut off."),)


def _metadata(file: File, data: bytes) -> Object:
    if not data.startswith(metadata.MAGIC):
        raise LoadError(
            "this is not a GGUF file: it does not start with those letters.", hint="Get a fresh copy."
        )
    if not file.path.is_file():
        return metadata.parse(data)
    try:
        with file.path.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return metadata.parse(mapped)
    except OSError as error:
        raise cannot_read(file.origin, error) from None


def _ranks(file: File, data: bytes, beside: Folder, config: Config, options: TiktokenOptions) -> Found:
    files: tuple[File, ...] = (file,)
    if companion := beside.find(file.path.name + text_file.COMPANION_SUFFIX):
        with reading(companion.origin):
            options = text_file.with_companion(options, object_of(companion.read(), companion.origin))
        files += (companion,)
    ranks = text_file.parse(text_of(data, file.origin), file.path.name, options)
    # The ranks leave room for special tokens anywhere, so here the ids that a config declares can hold.
    taken = {*ranks.mergeable_ranks.values(), *ranks.special_tokens.values()}
    declared = {
        token.content: token
        for token in config.added_tokens
        if token.id not in taken
        and token.content
        and token.content not in ranks.special_tokens
        and token.content.encode() not in ranks.mergeable_ranks
    }
    ids = {content: token.id for content, token in declared.items()}
    found = table.read(replace(ranks, special_tokens=ranks.special_tokens | ids))
    tokens = tuple(declared.get(token.content, token) for token in found.spec.added_tokens)
    warnings = text_file.about_count(ranks)
    return replace(found, spec=replace(found.spec, added_tokens=tokens), warnings=warnings), files


def _listed(file: File, data: bytes, merges_file: File | None, config: Config) -> Found:
    with reading(file.origin):
        node = ctc.of_language(object_of(data, file.origin), config)
        vocab = _ids_of(convert(node, dict, "$"))
        check_ids(vocab)
        if merges_file is None:
            if ctc.is_one(vocab, config):
                return ctc.read(vocab, config), (file,)
            raise LoadError(
                "this is a vocab.json, and its merges.txt is not beside it.", hint="Put both in one folder."
            )
    with reading(merges_file.origin):
        listed = merges_file.read()
        check_start(listed)
        merges, warnings = byte_level_bpe.parse_merges(text_of(listed, merges_file.origin), vocab)
    with reading(file.origin):
        found = byte_level_bpe.read(vocab, merges, config)
    return replace(found, warnings=warnings + found.warnings), (file, merges_file)


def _ids_of(node: Object) -> dict[str, int]:
    for token in (token for token, id in node.items() if type(id) is not int):
        convert(node[token], int, f"$[{quoted(token)}]")
    return node


def _partner(file: File, beside: Folder, partners: dict[str, str]) -> File | None:
    """`gpt2-vocab.json` goes with `gpt2-merges.txt`, or else with `merges.txt`."""
    name = file.path.name
    names = [
        re.sub(re.escape(own) + "$", other, name, flags=re.IGNORECASE) for own, other in partners.items()
    ]
    candidates = (other for other in (*names, *partners.values()) if other != name)
    return next(filter(None, map(beside.find, candidates)), None)
