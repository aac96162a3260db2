"""Normalizers to steps."""

from array import array
from functools import cache
from typing import assert_never

from tokenloom import _kernel
from tokenloom.compiler import steps, tables
from tokenloom.compiler.steps import Step
from tokenloom.errors import bad_field
from tokenloom.patterns import compile_pattern, for_kernel
from tokenloom.spec import normalizers, pre_tokenizers
from tokenloom.spec.record import Pattern
from tokenloom.unicode.tables import compositions

_DELETED: tuple[int, ...] = ()
_SPACE = (ord(" "),)
_BETWEEN_SPACES = (ord(" "), _kernel.ITSELF, ord(" "))


def lower(normalizer: normalizers.Normalizer) -> list[Step]:
    """The steps of one normalizer. Their classes tell the proofs, `check` and `info` what they do."""
    match normalizer:
        case normalizers.Bert():
            return _bert(normalizer)
        case normalizers.ByteLevel():
            return [byte_map()]
        case normalizers.Lowercase():
            return [_lowercase()]
        case normalizers.NFC() | normalizers.NFD() | normalizers.NFKC() | normalizers.NFKD():
            return [_normal_form(type(normalizer).__name__)]
        case normalizers.Nmt():
            return [_by_set("clean up control characters", nmt_removed=_DELETED, nmt_space=_SPACE)]
        case normalizers.Precompiled(blob):
            return [_charsmap(blob)]
        case normalizers.Prepend(marker):
            stage = _kernel.prefix(marker, False, False)
            return [steps.Prefix(stage, f"put {marker!r} first", False, is_empty=not marker)]
        case normalizers.PrependFirst(marker):
            stage = _kernel.prefix(marker, False, True)
            return [steps.Prefix(stage, f"start the text with {marker!r}", True, is_empty=not marker)]
        case normalizers.Replace(pattern, content):
            return [replace(pattern, content)]
        case normalizers.Strip(left, right):
            stage = _kernel.strip(tables.marked("white_space"), left, right)
            return [steps.Strip(stage, "strip white space", left)] if left or right else []
        case normalizers.StripAccents():
            return [_by_set("delete combining marks", marks=_DELETED)]
        case _:
            assert_never(normalizer)


def replace(pattern: Pattern, content: str) -> Step:
    """The step that replaces each match."""
    description = f"replace {pattern.text!r} with {content!r}"
    if not pattern.is_regex and len(pattern.text) == 1:
        stage = _kernel.char_map(tables.marked_char(pattern.text), [list(map(ord, content))])
        return steps.CharWise(stage, description)
    matcher = compile_pattern(pattern)
    return steps.Replace(_kernel.replace(for_kernel(matcher), content), description, matcher, content)


@cache
def byte_map() -> Step:
    return steps.ByteMap(_kernel.byte_map(), "spell each byte as a character")


def _bert(bert: normalizers.Bert) -> list[Step]:
    lowered = []
    cleaning = {"bert_removed": _DELETED, "bert_space": _SPACE} if bert.clean_text else {}
    spacing = {"bert_chinese": _BETWEEN_SPACES} if bert.handle_chinese_chars else {}
    if cleaning or spacing:
        jobs = ["clean up control characters"] * bool(cleaning) + ["set Han characters apart"] * bool(spacing)
        lowered.append(_by_set(" and ".join(jobs), **cleaning, **spacing))
    if bert.lowercase if bert.strip_accents is None else bert.strip_accents:
        lowered += [_normal_form("NFD"), _by_set("delete accents", bert_marks=_DELETED)]
    if bert.lowercase:
        lowered.append(_lowercase())
    return lowered


@cache
def _by_set(description: str, **replacements: tuple[int, ...]) -> Step:
    stage = _kernel.char_map(tables.marked(*replacements), list(replacements.values()))
    return steps.CharWise(stage, description)


@cache
def _lowercase() -> Step:
    return steps.CharWise(_kernel.image_map(tables.images("lowercase")), "lower-case")


@cache
def _normal_form(name: str) -> Step:
    composes = name.endswith("C")
    decomposed = name[:-1] + "D"
    stage = _kernel.normal_form(
        tables.images(decomposed.lower()),
        tables.labels("combining_class"),
        compositions() if composes else array("I"),
    )
    decomposition = _normal_form(decomposed).stage if composes else stage
    return steps.NormalForm(stage, f"normalize to {name}", decomposition, composes)


def sentencepiece(own: pre_tokenizers.SentencePiece) -> Step:
    charsmap = _charsmap(own.charsmap).stage if own.charsmap else None
    stage = _kernel.sentencepiece_normalizer(
        charsmap, own.kept, own.escapes, own.adds_prefix, own.adds_suffix, own.trims
    )
    jobs = {
        "apply its character map": own.charsmap,
        "trim spaces": own.trims,
        "put a space first": own.adds_prefix,
        "put a space last": own.adds_suffix,
        "turn spaces into '▁'": own.escapes,
    }
    return Step(stage, f"as sentencepiece does, {', '.join(job for job, is_done in jobs.items() if is_done)}")


def _charsmap(blob: bytes) -> steps.Charsmap:
    try:
        stage = _kernel.Charsmap(blob, tables.labels("grapheme"))
    except _kernel.Malformed as error:
        problem = f"in `precompiled_charsmap`, {error.args[1]}."
        raise bad_field("$.normalizer", problem, "Get a fresh copy of the file.") from None
    return steps.Charsmap(stage, "apply SentencePiece's character map")
