"""`show`: a text or a chat through one or more tokenizers, as a picture."""

import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tokenloom.display.console import draw
from tokenloom.display.html import fragment, whole_page
from tokenloom.display.panels import Panel, Scene
from tokenloom.encoding import Encoding, panel_of
from tokenloom.errors import ChatError, EncodeError, TokenloomError
from tokenloom.formats.loader import Source
from tokenloom.inspection import packed_rows
from tokenloom.limits import SHOWN_TOKENS
from tokenloom.pickling import exported
from tokenloom.tokenizer import Tokenizer, core_of, load

Tokenizers = Tokenizer | Source | Iterable[Tokenizer | Source] | Mapping[str, Tokenizer | Source]


@exported
class Picture:
    """Made by `tokenloom.show`. A notebook draws it, and `print` gives plain text."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def html(self) -> str:
        """A whole page that needs no other file."""
        return whole_page(self._scene)

    def text(self, *, width: int | None = None, color: bool = False) -> str:
        """Lines for a terminal, by default as wide as the current one."""
        return draw(self._scene, width or shutil.get_terminal_size().columns, color=color)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return fragment(self._scene)


@exported
def show(
    tokenizers: Tokenizers,
    text: str | bytes | Iterable[Mapping[str, Any]] | Mapping[str, Any],
    *,
    stages: bool = False,
    limit: int | None = SHOWN_TOKENS,
    **options: Any,
) -> Picture:
    """Paint the tokens of a text, or of a chat's messages with their assistant mask.

    Args:
        tokenizers: A `Tokenizer` or what `load` takes. A list of them, or a dict by title, goes side by side.
        text: One text, a chat's messages, or a row of `open_shards`.
        stages: Also show the text after each stage of the pipeline.
        limit: The most tokens to paint for each tokenizer. None is all of them.
        **options: Those of `encode`, or of `encode_chat`.

    Examples:
        >>> tokenloom.show("example", "Hello, world!").html()[:15]
        '<!doctype html>'
    """
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise TokenloomError(f"limit must be a number of tokens above 0, or None, not {limit!r:.40}.")
    if isinstance(text, Mapping):
        return Picture(packed_scene(_titled(tokenizers), text, limit or sys.maxsize))
    is_text = isinstance(text, str | bytes) or not isinstance(text, Iterable)
    content: Any = text if is_text else list(text)
    if not is_text and any(isinstance(item, str) for item in content):
        raise TokenloomError(
            "show takes one text, or a chat's messages. For a list of texts, use encode_batch."
        )
    encode = Tokenizer.encode if is_text else Tokenizer.encode_chat
    row = side_by_side(_titled(tokenizers), lambda each: encode(each, content, **options), stages, limit)
    return Picture([row])


def packed_scene(titled: list[tuple[str, Tokenizer]], row: Mapping[str, Any], limit: int) -> Scene:
    """A row of `open_shards`, as each tokenizer reads its ids."""
    columns = [packed_rows.panels(tokenizer, row, title, limit) for title, tokenizer in titled]
    return list(map(list, zip(*columns, strict=True)))


def side_by_side(
    titled: list[tuple[str, Tokenizer]],
    encode: Callable[[Tokenizer], Encoding],
    stages: bool,
    limit: int | None,
    message_of: Callable[[TokenloomError], str] = str,
) -> list[Panel]:
    """That one of several cannot encode the text is part of the comparison, so it is no error."""
    panels, errors = [], []
    for title, tokenizer in titled:
        try:
            encoding = encode(tokenizer)
        except (EncodeError, ChatError) as error:
            errors.append(error)
            panels.append(Panel(title, "no tokens", [], notes=(message_of(error),)))
        else:
            panels.append(panel_of(encoding, title=title, stages=stages, limit=limit or sys.maxsize))
    if len(errors) == len(titled):
        raise errors[0]
    return panels


def _titled(tokenizers: Tokenizers) -> list[tuple[str, Tokenizer]]:
    if isinstance(tokenizers, Mapping):
        named = [(str(title), each) for title, each in tokenizers.items()]
    else:
        listed: Iterable[Any] = [tokenizers]
        if isinstance(tokenizers, Iterable) and not isinstance(tokenizers, str | bytes):
            listed = tokenizers
        named = [(_title_of(each), each) for each in listed]
    if not named:
        raise TokenloomError("show needs at least one tokenizer.")
    return [(title, load(each)) for title, each in named]


def _title_of(source: Tokenizer | Source) -> str:
    if isinstance(source, Tokenizer):
        return f"{type(core_of(source).program.spec.model).__name__} of {source.vocab_size:,}"
    return str(source)
