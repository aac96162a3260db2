"""vocab.json: with merges.txt for BPE, and alone for characters."""

import re

from msgspec.structs import replace

from tokenloom.errors import LoadError, Location, TokenloomWarning
from tokenloom.formats import vocabulary
from tokenloom.formats.fields import reading
from tokenloom.formats.folders import File
from tokenloom.formats.hf_classes import shapes
from tokenloom.formats.hf_classes.support import class_for
from tokenloom.formats.json_files import object_of
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.vocab_files import byte_level_bpe, characters, ctc, word_bpe
from tokenloom.formats.vocab_files.byte_level_bpe import SPACE
from tokenloom.formats.vocab_files.word_bpe import WORD_END
from tokenloom.spec.config import Config
from tokenloom.wording import quoted

_PARTNERS = {"vocab.json": "merges.txt", "encoder.json": "vocab.bpe"}
_FEW_UNMADE = 10
"""So many words may have been added to a vocabulary by hand."""
_UNITE = "Put both in one folder."


def read(request: ReadRequest) -> ReadResult:
    return _read(request.file, request.data, _partner(request, _PARTNERS), request.config)


def read_by_merges(request: ReadRequest) -> ReadResult:
    """For a user who names the merges.txt."""
    file = _partner(request, {merges: vocab for vocab, merges in _PARTNERS.items()})
    if file is None:
        raise LoadError("this is a list of merges, and its vocab.json is not beside it.", hint=_UNITE)
    with reading(file.origin):
        return _read(file, file.read(), request.file, request.config)


def _read(file: File, data: bytes, merges_file: File | None, config: Config) -> ReadResult:
    vocab = vocabulary.checked_ids(ctc.of_language(object_of(data, file.origin), config))
    cls = class_for(config, shapes.ByteLevelBpe, shapes.WordBpe, shapes.Ctc, shapes.Characters)
    if cls and isinstance(cls.model, shapes.Characters):
        return characters.build(vocab, cls, config)
    if isinstance(cls.model, shapes.Ctc) if cls else merges_file is None and ctc.is_one(vocab, config):
        return ctc.build(vocab, cls, config)
    if merges_file is None:
        raise LoadError("this is a vocab.json, and its merges.txt is not beside it.", hint=_UNITE)
    lines = vocabulary.lines_in(merges_file)
    if cls and isinstance(cls.model, shapes.WordBpe):
        return replace(word_bpe.build(vocab, lines, cls, config), files=(file, merges_file))
    with reading(merges_file.origin):
        merges, warnings = _parse_merges(lines, vocab)
    result = byte_level_bpe.build(vocab, merges, cls, config)
    return replace(result, warnings=warnings + result.warnings, files=(file, merges_file))


def _partner(request: ReadRequest, partners: dict[str, str]) -> File | None:
    """`gpt2-vocab.json` goes with `gpt2-merges.txt`, or else with `merges.txt`."""
    name = request.file.path.name
    names = [
        re.sub(re.escape(own) + "$", other, name, flags=re.IGNORECASE) for own, other in partners.items()
    ]
    candidates = (other for other in (*names, *partners.values()) if other != name)
    return next(filter(None, map(request.beside.find, candidates)), None)


def _parse_merges(lines: list[str], vocab: dict[str, int]) -> tuple[list[str], tuple[TokenloomWarning, ...]]:
    lines = [line.strip(" \t") for line in lines]
    merges = [line for line in lines if line and not line.startswith("#version")]
    made = set()
    for merge in merges:
        left, _, right = merge.partition(" ")
        if " " in right or not (right and left in vocab and right in vocab and left + right in vocab):
            raise LoadError(
                f"{quoted(merge)} is not two tokens of the vocabulary that join to a third.",
                code="bad-merge",
                location=Location(line=lines.index(merge) + 1),
                hint="The file is cut off, or is for another vocabulary: get fresh copies.",
            )
        made.add(left + right)
    return merges, _about_end(made, vocab)


def _about_end(made: set[str], vocab: dict[str, int]) -> tuple[TokenloomWarning, ...]:
    """Nothing marks the end of the list, but a cut leaves tokens that no merge makes."""
    unmade = [
        token
        for token in vocab.keys() - made
        if len(word := token.removesuffix(WORD_END).removeprefix(SPACE)) > 1 and word.isalpha()
    ]
    if len(unmade) * 20 <= len(vocab) and len(unmade) <= _FEW_UNMADE:
        return ()
    problem = f"no merge makes {len(unmade):,} of the vocabulary's tokens, such as {quoted(min(unmade))}."
    if len(unmade) * 20 > len(vocab):
        raise LoadError(
            problem, hint="The file is cut off, or belongs to another vocabulary: get fresh copies of both."
        )
    return (guessed(problem, "The list of merges may be cut off."),)
