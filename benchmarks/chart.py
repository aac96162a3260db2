"""Cold throughput on one core as an SVG: a pair of bars for each case."""

from html import escape

from benchmarks.report import amount, label
from benchmarks.tables import figure

_ROWS = ("latin", "scripts", "sentencepiece", "wordpiece", "unigram")
_WIDTH, _LEFT, _RIGHT, _TOP, _PITCH, _BAR = 820, 210, 160, 60, 30, 11
_OUR_COLOUR, _PEER_COLOUR = "#1f6feb", "#9aa4af"


def _text(x, y, content, attributes=""):
    return f'<text x="{x:.0f}" y="{y}" {attributes}>{escape(content)}</text>'


def _bar(y, length, colour, caption):
    rectangle = f'<rect x="{_LEFT}" y="{y}" width="{length:.1f}" height="{_BAR}" fill="{colour}"/>'
    return rectangle + _text(_LEFT + length + 5, y + _BAR - 1, caption, 'font-size="11"')


def draw(results):
    shown = [result for row, result in results if row.key in _ROWS and result.ratios]
    longest = max((amount(side, "MB/s") for r in shown for side in (r.ours, r.best_rival)), default=1)
    scale = (_WIDTH - _LEFT - _RIGHT) / longest
    height = _TOP + _PITCH * len(shown) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" '
        'font-family="sans-serif" font-size="12" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(_LEFT, 24, "Encoding, MB/s on one core with a cold cache", 'font-size="15" font-weight="bold"'),
        _text(_LEFT, 44, "■ tokenloom", f'fill="{_OUR_COLOUR}"'),
        _text(_LEFT + 100, 44, "■ the fastest peer with right ids", 'fill="#6e7781"'),
    ]
    for index, result in enumerate(shown):
        y = _TOP + _PITCH * index
        ours, theirs = amount(result.ours, "MB/s"), amount(result.best_rival, "MB/s")
        parts += [
            _text(_LEFT - 8, y + _BAR + 4, label(result), 'text-anchor="end"'),
            _bar(y, ours * scale, _OUR_COLOUR, f"{figure(ours)} ({result.ratios[0]:.1f}×)"),
            _bar(
                y + _BAR + 1,
                theirs * scale,
                _PEER_COLOUR,
                f"{figure(theirs)} {result.best_rival.contender.name}",
            ),
        ]
    return "\n".join([*parts, "</svg>\n"])
