"""The proof that a pipeline's offsets follow from the lengths of its tokens.

Each step must treat a character the same wherever it stands, so that the kernel can try each one alone. The
model's tokens must spell what they cover. `kernel/engine/token_lengths.hpp` has the part of the proof that
depends on the text.
"""

from array import array
from functools import cache
from typing import NamedTuple

from tokenloom import _kernel
from tokenloom.compiler import steps, tables
from tokenloom.compiler.program import Program
from tokenloom.compiler.unicode_cuts import HANGUL_FOLLOWERS
from tokenloom.patterns import compile_pattern
from tokenloom.spec import models, pre_tokenizers
from tokenloom.spec.record import Pattern
from tokenloom.unicode import charset
from tokenloom.unicode.tables import compositions, labels

_DROP_WHITE_SPACE = pre_tokenizers.Bert, pre_tokenizers.Whitespace, pre_tokenizers.WhitespaceSplit
_RUN_OF_SPACES = Pattern(" {2,}", is_regex=True)


class _Rewriting(NamedTuple):
    """What the steps do to a text, apart from splitting it."""

    normalizers: list[steps.Step]
    prefix: steps.Prefix | None
    prefixes_each_word: bool
    collapses_after: int | None
    """After how many of the normalizers a run of spaces becomes one."""
    strips_end: bool
    """Whether a run at the end of the text is dropped before that."""


def why_no_token_lengths(program: Program) -> str | None:
    """None if offsets follow from them."""
    found = _proof(program)
    return found if isinstance(found, str) else None


def token_lengths(program: Program) -> _kernel.TokenLengths | None:
    """The kernel's table, if the proof holds. It takes a few milliseconds, so loading does not make it."""
    if isinstance(rewriting := _proof(program), str):
        return None
    model, vocabulary, added = program.spec.model, program.model.vocabulary, program.added
    normalizers, prefix = rewriting.normalizers, rewriting.prefix
    has_forms = any(isinstance(step, steps.NormalForm) for step in normalizers)
    # The kernel knows what the other steps do to white space.
    with_prefix = [
        step.stage
        for step in _text_steps(program)
        if not isinstance(step, steps.Split | steps.Replace | steps.Strip)
    ]

    irregular = [id for id in added.tokens if not _is_regular(program, id, rewriting)]
    unknown_word = None
    if isinstance(model, models.WordPiece | models.WordLevel):
        unknown_word = vocabulary.id_of(model.unk_token)
    elif program.unknown_id is not None:
        irregular.append(program.unknown_id)
    fallback = []
    if isinstance(model, models.BPE | models.Unigram) and model.byte_fallback:
        ids = (vocabulary.id_of(f"<0x{byte:02X}>") for byte in range(256))
        fallback = [(id, byte) for byte, id in enumerate(ids) if id is not None]
    if isinstance(model, models.Unigram):  # It gives each byte the span of all the unknown text around.
        irregular += (id for id, _ in fallback)
    return _kernel.TokenLengths(
        vocabulary,
        normalizers=list(map(_normalizer, normalizers)),
        with_prefix=with_prefix if prefix else [],
        joining=_joining() if has_forms else tables.marked(),
        white_space=tables.marked("white_space"),
        drops_white_space=_drops_white_space(program),
        prefixes_each_segment=prefix is not None and not prefix.only_at_text_start,
        prefixes_each_word=rewriting.prefixes_each_word,
        collapses_after=rewriting.collapses_after,
        strips_end=rewriting.strips_end,
        are_bytes=program.model.reads_bytes,
        continuation_prefix=model.continuing_subword_prefix if isinstance(model, models.WordPiece) else "",
        fallback=fallback,
        added=[(id, t.content if t.normalized else added.contents[id]) for id, t in added.tokens.items()],
        unknown_word=unknown_word,
        irregular=irregular,
        separators=list(added.tokens) if prefix else [],
    )


def _proof(program: Program) -> _Rewriting | str:
    """Or else the obstacle."""
    if not program.optimizations.token_lengths:
        return "it is switched off"
    return _obstacle_in_model(program) or _rewriting(program)


def _normalizer(step: steps.Step) -> tuple[_kernel.Stage, _kernel.Stage | None, _kernel.Labels | None]:
    graphemes = tables.labels("grapheme") if isinstance(step, steps.Charsmap) else None
    return step.stage, getattr(step, "decomposition", None), graphemes


def _is_regular(program: Program, id: int, rewriting: _Rewriting) -> bool:
    """Whether an added token covers its content, or else makes the sum of the lengths fall short."""
    token, model, has_prefix = program.added.tokens[id], program.model, rewriting.prefix is not None
    if rewriting.prefixes_each_word or rewriting.collapses_after is not None:
        return False
    if (token.lstrip or token.rstrip) and (
        has_prefix or _drops_white_space(program) or token.content != token.content.strip()
    ):
        return False
    if not has_prefix:
        return True
    # A segment follows it, which may get a prefix. Not so if the model has spelled it inside a segment.
    is_of_model = model.vocabulary.token_of(id) is not None and id not in model.hidden
    match program.spec.model, model.stage:
        case models.BPE(ignore_merges=False, byte_fallback=falls_back), _kernel.Bpe() as stage if is_of_model:
            is_of_model = stage.may_spell(id) or (falls_back and token.content.startswith("<0x"))
    return not (is_of_model or token.normalized or program.spec.is_continuation)


def _obstacle_in_model(program: Program) -> str | None:
    if program.model.vocabulary.shares_ids:
        return "some tokens share an id"
    match program.spec.model:
        case models.BPE():
            # Merge cuts need the same: that a merged token spells the characters which it stands for.
            return program.model.why_no_merge_cuts
        case models.WordPiece() | models.WordLevel() | models.Unigram(scoring=None):
            return None
        case _:
            return "the model's tokens need not spell the text"


def _rewriting(program: Program) -> _Rewriting | str:
    """Or else the obstacle."""
    of_words, all_steps = _metaspace_of_words(program), _text_steps(program)
    normalizers, prefix, collapses_after, strips_end = list[steps.Step](), None, None, False
    has_gaps, is_split = _drops_white_space(program), False
    for at, step in enumerate(all_steps[: len(all_steps) - len(of_words)]):
        match step:
            case steps.Split():
                # Whatever else it drops makes the sum of the lengths fall short.
                is_proved = is_split = True
            case steps.Prefix():
                is_proved, prefix = not (is_split or prefix or has_gaps or step.is_empty), step
            case steps.Strip(left=False):
                is_proved = strips_end = _collapses(all_steps[at + 1 :])
            case steps.Replace():
                is_proved = _collapses(all_steps[at:]) and not (
                    is_split or prefix or collapses_after is not None
                )
                is_proved &= step.content == " " or not has_gaps
                collapses_after = len(normalizers)
            case steps.ByteMap():
                is_proved = False
            case _:
                # White space that is made after the split would stay.
                is_proved = (
                    isinstance(step, steps.CharWise | steps.NormalForm | steps.Charsmap) and not is_split
                )
                normalizers.append(step)
        if not is_proved:
            return f"nothing is proved of the step to {step.description}"
    prefix = next((step for step in of_words if isinstance(step, steps.Prefix)), prefix)
    return _Rewriting(normalizers, prefix, bool(of_words), collapses_after, strips_end)


def _collapses(rest: list[steps.Step]) -> bool:
    """Whether the first step turns a run of spaces into what a single one is, or becomes in the next step."""
    match rest:
        case [steps.Replace() as step, *later] if step.matcher == compile_pattern(_RUN_OF_SPACES):
            if step.content == " ":
                return True
            if later and isinstance(later[0], steps.CharWise) and len(step.content) == 1:
                images = (_kernel.pieces([later[0].stage], char) for char in (" ", step.content))
                return all(image == [(step.content, 0, 1)] for image in images)
    return False


def _metaspace_of_words(program: Program) -> list[steps.Step]:
    """The last steps, if they only put a marker before each word. No space is left for them to replace."""
    match program.spec.pre_tokenizers:
        case [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme="always")]:
            found = _text_steps(program)
            return found[[type(step) for step in found].index(steps.Split) + 1 :]
    return []


def _text_steps(program: Program) -> list[steps.Step]:
    before_model = program.steps[:-1] if program.model.reads_bytes else program.steps
    return [step for step in before_model if not isinstance(step, steps.Added)]


def _drops_white_space(program: Program) -> bool:
    return any(isinstance(splitter, _DROP_WHITE_SPACE) for splitter in program.spec.pre_tokenizers)


@cache
def _joining() -> _kernel.Labels:
    """The characters that a normal form may move or compose to the left."""
    starts, classes = labels("combining_class")
    spans = zip(starts, [*starts[1:], charset.CODE_POINTS], classes, strict=True)
    marks = [(start, end) for start, end, combining_class in spans if combining_class]
    seconds = [(code, code + 1) for code in {*compositions()[1::3], *HANGUL_FOLLOWERS}]
    edges = charset.from_ranges(sorted(marks + seconds))
    return _kernel.Labels(array("I", edges), array("I", [1, 0] * (len(edges) // 2)))
