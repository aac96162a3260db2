"""The proof that a pipeline's offsets follow from the lengths of its tokens.

Each step must treat a character the same wherever it stands, so that the kernel can try each one alone. The
model's tokens must spell what they cover. `kernel/engine/token_lengths.hpp` has the part of the proof that
depends on the text.
"""

from array import array
from functools import cache

from tokenloom import _kernel
from tokenloom.compiler import steps, tables
from tokenloom.compiler.program import Program
from tokenloom.compiler.unicode_cuts import HANGUL_FOLLOWERS
from tokenloom.spec import models, pre_tokenizers
from tokenloom.unicode import charset
from tokenloom.unicode.tables import compositions, labels

_DROP_WHITE_SPACE = pre_tokenizers.Bert, pre_tokenizers.Whitespace, pre_tokenizers.WhitespaceSplit


def why_no_token_lengths(program: Program) -> str | None:
    """None if offsets follow from them."""
    if not program.optimizations.token_lengths:
        return "it is switched off"
    return _obstacle_in_model(program) or _obstacle_in_steps(program)


def token_lengths(program: Program) -> _kernel.TokenLengths | None:
    """The kernel's table, if the proof holds. It takes a few milliseconds, so loading does not make it."""
    if why_no_token_lengths(program):
        return None
    model, vocabulary, added = program.spec.model, program.model.vocabulary, program.added
    rewriting = [step for step in _text_steps(program) if not isinstance(step, steps.Split)]
    normalizers = [step for step in rewriting if not isinstance(step, steps.Prefix)]
    prefix = next((step for step in rewriting if isinstance(step, steps.Prefix)), None)
    has_forms = any(isinstance(step, steps.NormalForm) for step in normalizers)

    irregular = [id for id in added.tokens if not _is_regular(program, id, prefix is not None)]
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
        normalizers=[(step.stage, getattr(step, "decomposition", None)) for step in normalizers],
        with_prefix=[step.stage for step in rewriting] if prefix else [],
        joining=_joining() if has_forms else tables.marked(),
        white_space=tables.marked("white_space"),
        drops_white_space=_drops_white_space(program),
        prefixes_each_segment=prefix is not None and not prefix.only_at_text_start,
        are_bytes=program.model.reads_bytes,
        continuation_prefix=model.continuing_subword_prefix if isinstance(model, models.WordPiece) else "",
        fallback=fallback,
        added=[(id, t.content if t.normalized else added.contents[id]) for id, t in added.tokens.items()],
        unknown_word=unknown_word,
        irregular=irregular,
        separators=list(added.tokens) if prefix else [],
    )


def _is_regular(program: Program, id: int, has_prefix: bool) -> bool:
    """Whether an added token covers its content, or else makes the sum of the lengths fall short."""
    token, model = program.added.tokens[id], program.model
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


def _obstacle_in_steps(program: Program) -> str | None:
    has_gaps, is_split, has_prefix = _drops_white_space(program), False, False
    for step in _text_steps(program):
        match step:
            case steps.Split():
                # Whatever else it drops makes the sum of the lengths fall short.
                is_proved = is_split = True
            case steps.Prefix():
                is_proved, has_prefix = not (is_split or has_prefix or has_gaps or step.is_empty), True
            case steps.ByteMap():
                is_proved = False
            case _:
                # White space that is made after the split would stay.
                is_proved = isinstance(step, steps.CharWise | steps.NormalForm) and not is_split
        if not is_proved:
            return f"nothing is proved of the step to {step.description}"
    return None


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
