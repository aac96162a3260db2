import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

import tokenloom
from tests import loading
from tokenloom.display.escapes import visible

OUR_COLORS = re.compile("\x1b\\[[0-9;]+m|\N{LEFT-TO-RIGHT MARK}")
CONTROLS = "\x1b[2J\x9b\x07\r\x08\u202e\u2066\u2028"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (" \t\r\n", "␣⇥⟨CR⟩↵"),
        ("a\xa0\u200b\u3164\ufe0f", "a⟨U+00A0⟩⟨U+200B⟩⟨U+3164⟩⟨U+FE0F⟩"),
        ("␣⟨", "⟨U+2423⟩⟨U+27E8⟩"),
        ("\udcf0\udc9fa", "⟨F0 9F⟩a"),
        ("\u0301e\u0301", "◌\u0301e\u0301"),
    ],
)
def test_marks(text, shown):
    assert visible(text) == shown


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from(CONTROLS + " \nא世")), st.integers(14, 130))
def test_any_text_or_title_stays_printable_and_inside_the_width(text, width):
    tokenizer = loading.ours("example")
    picture = tokenloom.show({text: tokenizer, "-": tokenizer.with_tokens([text or "x"])}, text, stages=True)
    plain = picture.text(width=width).split("\n")
    assert all(line.isprintable() and cell_len(line) <= width for line in plain)
    colored = OUR_COLORS.sub("", picture.text(width=width, color=True))
    assert [line.rstrip(" ") for line in colored.split("\n")] == plain


def test_each_id_stands_under_its_token():
    text = "A cup of green tea, " * 5
    _, *lines = tokenloom.show({"x": "example"}, text).text(width=40).split("\n")
    ids = []
    for tokens, numbers in zip(lines[::2], lines[1::2], strict=True):
        assert [m.start() for m in re.finditer(r"\S+", tokens)] == [
            m.start() for m in re.finditer(r"\S+", numbers)
        ]
        ids += map(int, numbers.split())
    assert ids == loading.oracle("example").encode(text).ids


def test_columns_need_room():
    picture = tokenloom.show({"one": "example", "two": "example"}, "Hello")
    assert re.match("one: .* │ two: ", picture.text(width=100))
    assert "\n\ntwo: " in picture.text(width=60)
