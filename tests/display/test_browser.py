"""The pages in Chromium. One local page holds them all in frames, and reports how they were drawn."""

import html
import json
import re
import shutil
import subprocess

import pytest

import tokenloom

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

MARKUP = [
    "<script>top.ran=1</script>",
    '"><img/src=x/onerror=top.ran=1>',
    "'onmouseover='top.ran=1",
    "</style></title><!--",
    "&lt;{body}",
]
PROBE = """
function measure(frame) {
  const page = frame.contentDocument, style = node => frame.contentWindow.getComputedStyle(node);
  const all = selector => [...page.querySelectorAll(selector)];
  const box = node => node.getBoundingClientRect().toJSON();
  return {
    tags: all("*").map(node => node.localName),
    attributes: all("*").flatMap(node => node.getAttributeNames()),
    title: page.title,
    headings: all(".tl-head b").map(node => node.textContent),
    panels: all(".tl-panel").map(box),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    canvas: style(page.documentElement).backgroundColor,
    cells: all(".tl-cell").map(({title, firstChild: text, lastChild: id}) => ({
      hint: title, text: text.textContent, id: id.textContent, box: box(text), id_box: box(id),
      color: style(text).color, background: style(text).backgroundColor,
      underline: style(text).borderBottomWidth,
    })),
  };
}
onload = () => {
  const frames = [...document.querySelectorAll("iframe")].map(frame => [frame.id, measure(frame)]);
  const report = {ran: !!window.ran, ...Object.fromEntries(frames)};
  document.querySelector("pre").textContent = JSON.stringify(report);
};
"""


def pages():
    example = tokenloom.load("example")
    marked_up = example.with_tokens(MARKUP[:2], special=True).with_tokens(MARKUP[2:])
    text = "".join(MARKUP)
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    colorful = tokenloom.show(example, "A cup of green tea<|im_end|>").html()
    return {
        "as_tokens": tokenloom.show({text: marked_up}, text).html(),
        # A notebook has no content security policy to fall back on.
        "in_notebook": marked_up.encode(text)._repr_html_(),
        "as_text": tokenloom.show({text: example}, text, stages=True)._repr_html_(),
        "hebrew": tokenloom.show(example.with_tokens(["שלום", "עולם"]), "שלוםעולםHello").html(),
        "override": tokenloom.show(example.with_tokens(["\u202e", "שלום", "עולם"]), "A\u202eשלוםעולם").html(),
        "several": tokenloom.show([example, example.with_tokens(["x" * 500])], "x" * 500).html(),
        "chat": tokenloom.show(example, chat).html(),
        "light": colorful,
        "dark": colorful,
    }


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    frames = ""
    for name, page in pages().items():
        (folder / f"{name}.html").write_text(page, encoding="utf-8")
        scheme = "dark" if name == "dark" else "light"
        frames += f'<iframe id={name} src={name}.html style="width: 900px; color-scheme: {scheme}"></iframe>'
    index = folder / "index.html"
    index.write_text(f"<!doctype html><meta charset=utf-8><pre></pre>{frames}<script>{PROBE}</script>")
    command = [
        *("chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={folder / 'profile'}"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *("--allow-file-access-from-files", "--dump-dom", index.as_uri()),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=200).stdout.decode()
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom)[1]))


# One test for each start of the browser would cost seconds, and parallel runs share no fixture.
def test_the_pages_in_a_browser(drawn):
    markup_stays_text(drawn)
    cells_run_in_the_order_of_the_ids(drawn)
    panels_stand_side_by_side(drawn["several"])
    both_themes_can_be_read(drawn)
    underlined = [cell["text"] for cell in drawn["chat"]["cells"] if cell["underline"] == "3px"]
    assert underlined == ["Hello", "<|im_end|>"]


def markup_stays_text(drawn):
    assert not drawn["ran"]
    for name in ("as_tokens", "in_notebook", "as_text"):
        assert {*drawn[name]["tags"]} <= {
            "html",
            "head",
            "meta",
            "title",
            "body",
            "style",
            "div",
            "span",
            "b",
            "bdi",
        }
        assert not [
            attribute for attribute in drawn[name]["attributes"] if attribute.startswith(("on", "src"))
        ]
    for name in ("as_tokens", "in_notebook"):
        assert [cell["text"] for cell in drawn[name]["cells"]] == MARKUP
        assert all(token in cell["hint"] for token, cell in zip(MARKUP, drawn[name]["cells"], strict=True))
    assert drawn["as_text"]["cells"][0]["text"] == drawn["as_text"]["headings"][0] == "".join(MARKUP)
    assert drawn["as_tokens"]["title"].startswith("".join(MARKUP))


def cells_run_in_the_order_of_the_ids(drawn):
    for name, from_right in (("hebrew", True), ("override", False)):
        cells = drawn[name]["cells"]
        lefts = [cell["box"]["left"] for cell in cells]
        assert len(set(lefts)) > 2
        assert lefts == sorted(lefts, reverse=from_right)
        for cell in cells:
            assert cell["id_box"]["left"] == cell["box"]["left"]
            assert cell["id_box"]["top"] >= cell["box"]["bottom"]
    assert [cell["text"] for cell in drawn["override"]["cells"]] == ["A", "⟨U+202E⟩", "שלום", "עולם"]


def panels_stand_side_by_side(page):
    first, second = page["panels"]
    assert first["top"] == second["top"]
    assert first["right"] < second["left"]
    assert not page["overflows"]


def both_themes_can_be_read(drawn):
    assert (
        luminance(channels(drawn["dark"]["canvas"]))
        < 0.1
        < 0.9
        < luminance(channels(drawn["light"]["canvas"]))
    )
    for page in (drawn["light"], drawn["dark"]):
        for cell in page["cells"]:
            *tint, alpha = channels(cell["background"])
            mixed = [alpha * a + (1 - alpha) * b for a, b in zip(tint, channels(page["canvas"]), strict=True)]
            darker, lighter = sorted((luminance(mixed), luminance(channels(cell["color"]))))
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5  # WCAG 2, level AA.


def channels(color):
    return list(map(float, re.findall(r"[\d.]+", color)))


def luminance(rgb):
    linear = (c / 255 / 12.92 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in rgb)
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))
