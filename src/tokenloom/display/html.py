"""A scene as HTML with no script and nothing to fetch. Every text goes through `escapes` and `escape`."""

from html import escape

from tokenloom.display.escapes import parts_of, starts_right_to_left, visible, visible_prose
from tokenloom.display.panels import Panel, Scene, TokenBox, caption_of, lines_of

_HUES = (210, 140, 45, 280, 180)

# Backgrounds are translucent and text inherits its colour, so one sheet suits light and dark notebooks.
_STYLE = """
.tokenloom { font: 14px/1.4 system-ui, sans-serif; text-align: start }
.tokenloom .tl-row { display: flex; flex-wrap: wrap; gap: 1em 2.5em; margin-bottom: 1.5em }
.tokenloom .tl-panel { flex: 1 1 18em; min-width: 0; overflow-wrap: anywhere }
.tokenloom .tl-head { border-bottom: 1px solid #8886; margin-bottom: .6em; padding-bottom: .2em }
.tokenloom .tl-head b { display: block }
.tokenloom .tl-note { margin: .4em 0 .2em; opacity: .75 }
.tokenloom .tl-line { display: flex; flex-wrap: wrap; gap: 4px 3px; margin-bottom: 4px }
.tokenloom .tl-cell { display: flex; flex-direction: column; max-width: 100%; text-align: center;
  font-family: ui-monospace, "DejaVu Sans Mono", monospace }
.tokenloom .tl-text { background: hsl(var(--hue) 75% 55% / .3); border: 1px solid transparent;
  border-radius: 4px; font-size: 15px; line-height: 22px; overflow: hidden; padding: 0 2px }
.tokenloom .tl-id { font-size: 10.5px; opacity: .75; padding: 0 2px }
.tokenloom .tl-mark { opacity: .65 }
.tokenloom .tl-special .tl-text { border-color: #888; font-weight: bold }
.tokenloom .tl-removed .tl-text { background: none; border: 1px dashed #8888 }
.tokenloom .tl-unknown .tl-text, .tokenloom .tl-dropped .tl-text { background: #f334; border-color: #e33 }
.tokenloom .tl-dropped .tl-text { text-decoration: line-through #e33 }
.tokenloom .tl-masked .tl-text { background: #8882 }
.tokenloom .tl-trained .tl-text { border-bottom: 3px solid }
""" + "".join(f".tokenloom .tl-hue{index} {{ --hue: {hue} }}\n" for index, hue in enumerate(_HUES))

_PAGE = """<!doctype html>
<html lang="en" style="background: Canvas">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<body style="margin: 1.25em">
{body}
</body>
</html>
"""


def whole_page(scene: Scene) -> str:
    """A document that needs no other file."""
    titles = dict.fromkeys(panel.title for row in scene[:1] for panel in row)
    return _PAGE.format(title=_prose(" · ".join((*titles, "tokenloom"))), body=fragment(scene))


def fragment(scene: Scene) -> str:
    """One element with its style sheet, for a notebook."""
    rows = "\n".join(f'<div class="tl-row">{"".join(map(_panel, row))}</div>' for row in scene)
    # The other classes keep a notebook from typesetting what stands between two dollar signs.
    return (
        '<div class="tokenloom tex2jax_ignore mathjax_ignore" dir="ltr" translate="no">'
        f"<style>{_STYLE}</style>\n{rows}</div>"
    )


def _panel(panel: Panel) -> str:
    title = f"<b><bdi>{_prose(panel.title)}</bdi></b> " if panel.title else ""
    blocks = [f'<div class="tl-head">{title}{_prose(panel.summary)}</div>']
    for stage in panel.stages:
        blocks.append(_note(stage.description + ": no change" * (stage.cells is None)))
        blocks += _lines(stage.cells or [])
    blocks += [_note("tokens")] if panel.stages else []
    blocks += [*_lines(panel.cells), *map(_note, panel.notes)]
    return '<div class="tl-panel">' + "\n".join(blocks) + "</div>"


def _note(text: str) -> str:
    return f'<div class="tl-note">{_prose(text)}</div>'


def _lines(boxes: list[TokenBox]) -> list[str]:
    """All boxes of a line run one way, in the order of the ids, so mixed scripts cannot shuffle them."""
    lines = []
    for line in lines_of(boxes):
        words = "".join(box.text for box in line if box.id is None or box.kind == "token")
        direction = "rtl" if starts_right_to_left(words) else "ltr"
        drawn = "".join(_box(box, index) for index, box in enumerate(line))
        lines.append(f'<div class="tl-line" dir="{direction}">{drawn}</div>')
    return lines


def _box(box: TokenBox, index: int) -> str:
    mask = {None: "", True: " tl-trained", False: " tl-masked"}[box.is_trained]
    text = "".join(
        f'<span class="tl-mark" dir="ltr">{escape(part.text)}</span>' if part.is_mark else escape(part.text)
        for part in parts_of(box.text)
    )
    direction = ' dir="ltr"' if box.kind in ("special", "unknown") else ""
    caption = caption_of(box)
    return (
        f'<span class="tl-cell tl-{box.kind} tl-hue{index % len(_HUES)}{mask}" title="{_tooltip(box)}">'
        f'<span class="tl-text"{direction}>{text}</span>'
        + (f'<span class="tl-id">{caption}</span>' if caption else "")
        + "</span>"
    )


def _tooltip(box: TokenBox) -> str:
    name = box.kind if box.token is None else f"{box.kind} {visible(box.token)}"
    place = "not from the text" if box.span is None else "characters {} to {}".format(*box.span)
    return escape(f"{name}, {place}")


def _prose(text: str) -> str:
    return escape(visible_prose(text))
