"""An encoding as the panel of a picture: its tokens, and between them the text that no token holds."""

import itertools
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tokenloom import _kernel
from tokenloom.compiler import Program, tables
from tokenloom.compiler.post_processors import Run, Window
from tokenloom.display.panels import Kind, Panel, Stage, TokenBox
from tokenloom.encoding.inputs import Inputs
from tokenloom.encoding.settings import Settings
from tokenloom.encoding.token_text import Spelling
from tokenloom.errors import TokenloomError
from tokenloom.limits import MAX_STAGED_CHARS
from tokenloom.wording import counted

_LONGEST_EXCERPT = 200


class AlignedText:
    """One side of a row, which may be a list of words."""

    def __init__(self, inputs: Inputs, sequence: int, aligned: _kernel.Aligned) -> None:
        self.aligned = aligned
        self.words = [_as_valid_text(inputs.texts[index]) for index in inputs.place_of(sequence)]
        self.length = sum(map(len, self.words))
        self.is_split = sequence in inputs.split
        self.dropped = aligned.dropped if self.is_split else sorted(set(aligned.dropped))


class AlignedRow(NamedTuple):
    """What a picture needs of an Encoding."""

    settings: Settings
    texts: list[AlignedText]
    window: Window
    assistant_mask: list[int] | None
    notes: list[str]


def panel(row: AlignedRow, title: str, stages: bool, limit: int) -> Panel:
    """`limit` is the most boxes that it shows."""
    texts, notes, length = row.texts, list(row.notes), sum(run.length for run in row.window.runs)
    boxes = list(itertools.islice(_boxes(row), limit))
    facts = [counted(length, "token"), counted(sum(text.length for text in texts), "character")]
    if dropped := sum(len(text.dropped) for text in texts):
        facts.append(f"{dropped:,} dropped")
    if row.assistant_mask is not None:
        facts.append(f"{sum(row.assistant_mask):,} in the assistant mask (underlined)")
    if hidden := length - sum(box.id is not None for box in boxes):
        notes.append(f"… and {counted(hidden, 'more token')}")
    staged = tuple(_stages(row.settings, texts[0].words[0], limit)) if stages else ()
    return Panel(title, ", ".join(facts), boxes, staged, tuple(notes))


def _as_valid_text(text: str | bytes) -> str:
    if isinstance(text, bytes):
        return text.decode(errors="replace")
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def _boxes(row: AlignedRow) -> Iterator[TokenBox]:
    program, texts, mask = row.settings.program, row.texts, row.assistant_mask
    flags = iter(mask or ())
    for run in row.window.runs:
        if run.text is None:
            fixed = zip(run.ids, run.tokens, strict=False)
            boxes: Iterator[TokenBox] = (
                TokenBox("special", token, None, id, token)
                for id, token in itertools.islice(itertools.cycle(fixed), run.length)
            )
        else:
            boxes = _with_gaps(program, run, texts[run.text])
        for box in boxes:
            yield box if mask is None or box.id is None else replace(box, is_trained=bool(next(flags)))


def _with_gaps(program: Program, run: Run, text: AlignedText) -> Iterator[TokenBox]:
    if text.is_split:
        # Offsets start again in each word, and the kernel does not say in which a character was dropped.
        yield from _tokens(program, run, text)
        return
    # What truncation cut off is not a gap.
    covered, told = (None if run.start else 0), 0
    for box in _tokens(program, run, text):
        assert box.span is not None
        start, end = box.span
        covered = start if covered is None else covered
        if start > covered:
            yield from _lost(text, max(told, covered), start, only_dropped=False)
        yield box
        # A merge can join the neighbours of a dropped character, and a character can lose only some bytes.
        yield from _lost(text, max(told, start), end, only_dropped=True)
        covered = told = max(covered, end)
    if run.stop == len(text.aligned) and covered is not None:
        yield from _lost(text, covered, text.length, only_dropped=False)


def _lost(text: AlignedText, start: int, end: int, *, only_dropped: bool) -> Iterator[TokenBox]:
    dropped = text.dropped[bisect_left(text.dropped, start) : bisect_left(text.dropped, end)]
    # Positions that follow each other are equally far from their places in the list.
    runs = ([at for _, at in run] for _, run in itertools.groupby(enumerate(dropped), lambda x: x[1] - x[0]))
    for first, stop in itertools.chain(((run[0], run[-1] + 1) for run in runs), [(end, end)]):
        if start < first and not only_dropped:
            yield TokenBox("removed", _excerpt(text.words[0], start, first), (start, first))
        if first < stop:
            yield TokenBox("dropped", _excerpt(text.words[0], first, stop), (first, stop))
        start = stop


def _tokens(program: Program, run: Run, text: AlignedText) -> Iterator[TokenBox]:
    spelling, unknown_id = Spelling(program), program.unknown_id
    vocabulary, white_space = program.model.vocabulary, tables.marked("white_space")
    for index in range(run.start, run.stop):
        (id,), (word,) = text.aligned.ids(index, index + 1), text.aligned.words(index, index + 1)
        # Untrimmed, or a token's own space would seem to be removed.
        (span,) = text.aligned.offsets(index, index + 1, (), vocabulary, white_space)
        token = program.token_of(id) or ""
        kind, shown = kind_of(program, id), spelling.text_of(id, token)
        if (
            id == unknown_id
            and (source := _excerpt(text.words[word * text.is_split], *span)).strip() != token
        ):
            kind, shown = "unknown", f"{token}={source}"
        yield TokenBox(kind, shown, span, id, token)


def kind_of(program: Program, id: int) -> Kind:
    """Whether the id is a special token or an ordinary one."""
    return "special" if program.added.contents.get(id) in program.added.special else "token"


def _excerpt(text: str, start: int, end: int) -> str:
    if end - start <= _LONGEST_EXCERPT:
        return text[start:end]
    return f"{text[start : start + _LONGEST_EXCERPT // 2]}…{text[end - _LONGEST_EXCERPT // 2 : end]}"


def _stages(settings: Settings, text: str, limit: int) -> Iterator[Stage]:
    if len(text) > MAX_STAGED_CHARS:
        raise TokenloomError(
            f"Stages are shown for up to {MAX_STAGED_CHARS:,} characters, and this text has {len(text):,}. "
            "Show a part of it."
        )
    program, stages = settings.program, []
    before = [TokenBox("piece", text, (0, len(text)))] * bool(text)
    yield Stage("the text", before)
    for step in program.steps:
        stages.append(step.stage)
        pieces, added = _kernel.pieces_and_added(stages, text, settings.split_special_tokens, settings.plain)
        boxes = [TokenBox("piece", piece, (start, end)) for piece, start, end in pieces]
        for id, start, end in added:
            token = program.added.contents[id]
            boxes.append(TokenBox(kind_of(program, id), token, (start, end), id, token))
        boxes.sort(key=lambda box: box.span or (0, 0))
        is_same = [(c.kind, c.text) for c in boxes] == [(c.kind, c.text) for c in before]
        more = f" (the first {limit:,} pieces)" if len(boxes) > limit and not is_same else ""
        yield Stage(step.description + more, None if is_same else boxes[:limit])
        before = boxes
