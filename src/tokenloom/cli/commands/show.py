"""`tokenloom show`"""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from msgspec.structs import replace
from typer import Option

import tokenloom
from tokenloom.atomic import write_files
from tokenloom.cli import chat_inputs, options, terminal
from tokenloom.cli.inputs import ARGUMENT, RowOptions, Texts, located
from tokenloom.data import Document
from tokenloom.display.escapes import visible
from tokenloom.display.panels import Panel, Scene, TokenBox
from tokenloom.encoding import Encoding
from tokenloom.errors import ChatError, EncodeError, PackError, TokenloomError
from tokenloom.formats import outputs
from tokenloom.inspection.picture import Picture, packed_scene, side_by_side
from tokenloom.limits import SHOWN_TOKENS
from tokenloom.shards.manifest import read_manifest
from tokenloom.tokenizer import Tokenizer, core_of
from tokenloom.wording import counted

_Job = tuple[Document, Callable[[Tokenizer], Encoding]]


def run(
    *,
    source: options.Source,
    text: options.Text = None,
    files: options.Files = None,
    others: Annotated[
        list[str] | None,
        Option("--with", "-w", metavar="TOKENIZER", help="Show this one beside it. May be repeated."),
    ] = None,
    stages: Annotated[bool, Option("--stages", help="Also show the text after each stage.")] = False,
    chat: Annotated[
        bool, Option("--chat", help="The input is chats, as for `tokenloom chat`. Shows the assistant mask.")
    ] = False,
    template: Annotated[
        str | None, Option("--template", help="A Jinja file, Jinja text, or a name. Implies --chat.")
    ] = None,
    columns: chat_inputs.Columns = None,
    number: Annotated[
        int | None, Option("--row", min=0, help="The row to paint, from 0, if TEXT is the output of `pack`.")
    ] = None,
    split: Annotated[str, Option("--split", help="That row's split: train or val.")] = "train",
    html: Annotated[bool, Option("--html", help="Print one self-contained page.")] = False,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write the page here. Implies --html.")
    ] = None,
    limit: Annotated[
        int, Option("--limit", min=0, help="Paint no more tokens than this for each tokenizer; 0 is all.")
    ] = SHOWN_TOKENS,
    rows: RowOptions,
    no_special_tokens: options.NoSpecialTokens = False,
    split_special_tokens: options.SplitSpecialTokens = False,
    force: options.Force = False,
    json: options.Json = False,
    loading: options.Loading,
) -> None:
    """Paint the tokens of a text, a chat or a packed row, in the terminal or as a page."""
    if html and output is None and not files and text and len(text) == 2 and _names_a_page(text[1]):
        text, output = text[:1], text[1]  # `--html page.html`, as many programs spell it.
    if json and (html or output is not None):
        raise TokenloomError("--json and --html are two forms of the result. Drop one of them.")
    if text and len(text) > 1 and not files:
        raise TokenloomError(
            f"Expected one text, got {len(text)} arguments. "
            "Quote the text, put --with before each further tokenizer, or put --file before files."
        )
    named = [*(files or ()), *(text or ())]
    is_packed = len(named) == 1 and _is_packed(named[0])
    if number is not None and not is_packed:
        raise TokenloomError("--row is for a finished output of `pack`. Name its folder after the tokenizer.")
    if is_packed:
        jobs = None
    elif chat or template is not None or columns:
        if rows.format or no_special_tokens:
            raise TokenloomError("--format and --no-special-tokens are for texts, not for chats. Drop them.")
        if text and not files and os.path.isfile(text[0]):  # noqa: PTH113  (pathlib raises for a long text)
            text, files = None, text
        jobs = _chat_jobs(chat_inputs.Chats(text, files, rows, chat_inputs.columns(columns)), template)
    else:
        texts = Texts(text, files, rows)
        jobs = _text_jobs(
            texts, add_special_tokens=not no_special_tokens, split_special_tokens=split_special_tokens or None
        )
    titled = [(source, loading.load(source))]
    titled += [(other, tokenloom.load(other)) for other in others or ()]
    page = None if output == "-" else output
    if page is not None:
        read = [path for _, tokenizer in titled for path in core_of(tokenizer).source_files]
        _check_output(page, [*read, *([*files, *(text or ())] if files else ()), template or ""], force)
    if jobs is None:
        scene = _packed_scene(titled, named[0], split, number or 0, limit or sys.maxsize)
    else:
        scene = _scene(titled, jobs, stages, limit or sys.maxsize)
    if json:
        for row in scene:
            terminal.print_json(list(map(_as_json, row)))
    elif page is not None:
        write_files({Path(page).expanduser(): Picture(scene).html().encode()})
    elif html or output:
        sys.stdout.write(Picture(scene).html())
    elif scene:
        print(Picture(scene).text(color=terminal.wants_color()))


def _is_packed(argument: str) -> bool:
    """A folder of texts may have a manifest.json of its own."""
    try:
        return os.path.isdir(argument) and bool(read_manifest(Path(argument)))  # noqa: PTH112
    except PackError:
        return False


def _names_a_page(argument: str) -> bool:
    return argument.lower().endswith((".html", ".htm"))


def _check_output(output: str, inputs: list[str], force: bool) -> None:
    path = Path(output).expanduser()
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise TokenloomError(f"{output}: this is one of the inputs. Write the page elsewhere.")
    if not path.parent.is_dir():
        raise TokenloomError(f"{output}: cannot be written, as its folder is missing. Choose another path.")
    outputs.check_regular([path])
    if not force and outputs.has_content(path) and not _is_own_page(path):
        raise TokenloomError(f"{output}: this file exists. Write the page elsewhere, or pass --force.")


def _is_own_page(path: Path) -> bool:
    start = Picture([]).html().partition("<title>")[0].encode()
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _text_jobs(texts: Texts, **options: Any) -> Iterator[_Job]:
    encode = partial(Tokenizer.encode, truncation=False, padding=False, **options)
    for batch in texts.batches("Reading"):
        for document in batch:
            yield document, partial(encode, text=document.text)


def _chat_jobs(chats: chat_inputs.Chats, template: str | None) -> Iterator[_Job]:
    encode = partial(Tokenizer.encode_chat, template=template and chat_inputs.template(template))
    for place, row in chats:
        for side, messages in row.sides().items():
            origin = ", ".join(filter(None, (place if chats.inputs else "", side))) or ARGUMENT
            yield Document("", origin), partial(encode, messages=messages, **row.arguments)


def _scene(titled: list[tuple[str, Tokenizer]], jobs: Iterator[_Job], stages: bool, remaining: int) -> Scene:
    scene = []
    for document, encode in jobs:
        if remaining <= 0:
            terminal.warn(f"stopped before {document.place}. To see more, raise --limit.")
            break
        try:
            with warnings.catch_warnings(record=True) as caught:
                row = side_by_side(titled, encode, stages, remaining, terminal.message_of)
        except (EncodeError, ChatError) as error:
            raise located(error, document) from None
        for warning in caught:
            # The picture shows each dropped character in its place.
            if getattr(warning.message, "code", None) != "dropped-characters":
                terminal.warn(warning.message)
        remaining -= max(1, *(len(panel.cells) for panel in row))
        if document.origin != ARGUMENT:
            row = [replace(panel, summary=f"{document.place}: {panel.summary}") for panel in row]
        scene.append(row)
    return scene


def _packed_scene(
    titled: list[tuple[str, Tokenizer]], folder: str, split: str, number: int, limit: int
) -> Scene:
    from tokenloom.packing.options import identity  # It brings numpy, which a text does not need.

    rows, (title, tokenizer) = tokenloom.open_shards(folder, split), titled[0]
    packed_with = rows.manifest.tokenizer
    if identity(tokenizer, title, rows.manifest.options.chat).sha256 != packed_with.sha256:
        terminal.warn(
            f"{folder} was packed with another tokenizer ({packed_with.name}), so ids may be misread."
        )
    if number >= len(rows):
        raise TokenloomError(f"{folder} has {counted(len(rows), 'row')} in {split}, and --row counts from 0.")
    return [
        [replace(panel, summary=f"row {number} of {len(rows):,}: {panel.summary}") for panel in panels]
        for panels in packed_scene(titled, rows[number], limit)
    ]


def _as_json(panel: Panel) -> dict[str, object]:
    stages = [{"stage": stage.description, "cells": _boxes_as_json(stage.cells)} for stage in panel.stages]
    return {
        "tokenizer": terminal.valid(panel.title),
        "cells": _boxes_as_json(panel.cells),
        "stages": stages,
        "notes": panel.notes,
    }


def _boxes_as_json(boxes: list[TokenBox] | None) -> list[dict[str, object]] | None:
    return None if boxes is None else list(map(_box_as_json, boxes))


def _box_as_json(box: TokenBox) -> dict[str, object]:
    fields = {"id": box.id, "token": box.token, "offsets": box.span, "assistant": box.is_trained}
    known = {name: value for name, value in fields.items() if value is not None}
    return {"kind": box.kind, "shown": visible(box.text), **known}
