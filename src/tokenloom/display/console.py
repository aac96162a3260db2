"""A scene as lines for a terminal. Colour only repeats what the characters say, so a pipe loses nothing."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from tokenloom.display.escapes import starts_right_to_left, visible, visible_prose
from tokenloom.display.panels import Panel, Scene, TokenBox, caption_of, lines_of

_NARROWEST_COLUMN = 40
_NARROWEST_LINE = 12
_GUTTER = " │ "

# Select Graphic Rendition. Both colours of a box are set, so that it reads on light and dark screens.
_BOLD, _FAINT = "1", "2"
_TOKEN_STYLES = tuple(f"38;5;16;48;5;{color}" for color in (153, 151, 223, 183, 159))
_STYLES = {
    "special": "1;38;5;16;48;5;250",
    "unknown": "38;5;231;48;5;160",
    "dropped": "9;38;5;231;48;5;160",
    "removed": _FAINT,
}


class _Styled(NamedTuple):
    text: str
    style: str = ""


_Line = list[_Styled]


def draw(scene: Scene, width: int, *, color: bool) -> str:
    """The scene in lines of at most `width` columns."""
    rows = (_row(row, max(width, _NARROWEST_LINE)) for row in scene)
    return "\n\n".join("\n".join(_line_text(line, color) for line in row) for row in rows)


def _row(panels: list[Panel], width: int) -> list[_Line]:
    """In columns if there is room, else one panel under the other."""
    column = (width + len(_GUTTER)) // len(panels) - len(_GUTTER)
    if len(panels) == 1 or column < _NARROWEST_COLUMN:
        return [line for panel in panels for line in ([], *_panel(panel, width))][1:]
    lines = []
    for first, *others in itertools.zip_longest(*(_panel(p, column) for p in panels), fillvalue=_Line()):
        line = list(first)
        for index, other in enumerate(others):
            start = index * (column + len(_GUTTER)) + column
            line += [_Styled(" " * (start - _width(line))), _Styled(_GUTTER, _FAINT), *other]
        lines.append(line)
    return lines


def _panel(panel: Panel, width: int) -> Iterator[_Line]:
    yield from _prose(f"{panel.title}: {panel.summary}" if panel.title else panel.summary, width, _BOLD)
    for stage in panel.stages:
        yield from _prose(f"- {stage.description}{': no change' * (stage.cells is None)}", width, _FAINT)
        yield from ([_Styled("  "), *line] for line in _boxes(stage.cells or [], width - 2))
    if panel.stages:
        yield from _prose("- tokens", width, _FAINT)
    indent = "  " * bool(panel.stages)
    yield from ([_Styled(indent), *line] for line in _boxes(panel.cells, width - len(indent)))
    for note in panel.notes:
        yield from _prose(note, width, _FAINT)


def _prose(text: str, width: int, style: str) -> Iterator[_Line]:
    line = ""
    for word in visible_prose(text).split(" "):
        if line and cell_len(line) + 1 + cell_len(word) > width:
            yield [_Styled(line, style)]
            line = ""
        *full, line = chop_cells(f"{line} {word}" if line else word, width) or [""]
        yield from ([_Styled(part, style)] for part in full)
    yield [_Styled(line, style)]


def _boxes(boxes: list[TokenBox], width: int) -> Iterator[_Line]:
    for line in lines_of(boxes):
        stacks: list[list[_Styled]] = []
        remaining = width
        for stack in (stack for index, box in enumerate(line) for stack in _stacks(box, index, width)):
            if stacks and _width(stack[:1]) > remaining:
                yield from _laid_out(stacks)
                stacks, remaining = [], width
            stacks.append(stack)
            remaining -= _width(stack[:1]) + 1
        yield from _laid_out(stacks)


def _stacks(box: TokenBox, index: int, width: int) -> Iterator[list[_Styled]]:
    """The text, the id and the mask, equally wide. A box that is wider than the line gives several."""
    style = _FAINT if box.is_trained is False and box.kind in ("token", "special") else None
    style = style or _STYLES.get(box.kind, _TOKEN_STYLES[index % len(_TOKEN_STYLES)])
    caption = caption_of(box)
    for text in chop_cells(visible(box.text), width) or [""]:
        size = max(cell_len(text), len(caption))
        yield [
            _Styled(text + " " * (size - cell_len(text)), style),
            _Styled(caption.ljust(size), _FAINT),
            _Styled(("^" if box.is_trained else " ") * size),
        ]
        caption = caption and "…"


def _laid_out(stacks: list[list[_Styled]]) -> Iterator[_Line]:
    for level in zip(*stacks, strict=True):
        if any(part.text.strip() for part in level):
            yield [each for part in level for each in (_Styled(" "), part)][1:]


def _width(line: _Line) -> int:
    return sum(cell_len(part.text) for part in line)


def _line_text(line: _Line, color: bool) -> str:
    return "".join(_colored(part) if color else part.text for part in line).rstrip(" ")


def _colored(part: _Styled) -> str:
    # A terminal that knows right-to-left scripts would else move such tokens away from their ids.
    anchor = "\N{LEFT-TO-RIGHT MARK}" * starts_right_to_left(part.text)
    return f"\x1b[{part.style}m{anchor}{part.text}{anchor}\x1b[0m" if part.style else part.text
