"""`tokenloom decode`"""

import reprlib
from typing import Annotated

import msgspec
from typer import Argument, Option

from tokenloom.cli import options, terminal
from tokenloom.cli.inputs import RowOptions, Texts, located
from tokenloom.decoding.ids import ID_LIMIT
from tokenloom.errors import DecodeError


class _Row(msgspec.Struct):
    ids: list[int] | None = None
    input_ids: list[int] | None = None


def run(
    *,
    source: options.Source,
    ids: Annotated[
        list[str] | None,
        Argument(
            metavar="IDS",
            help="Ids between spaces or commas, or as JSON. Without them or --file, standard input is read.",
        ),
    ] = None,
    files: options.Files = None,
    keep_special_tokens: Annotated[
        bool, Option("--keep-special-tokens", help="Print special tokens too.")
    ] = False,
    skip_invalid: Annotated[
        bool, Option("--skip-invalid", help="Leave out numbers that cannot be ids, such as a label's -100.")
    ] = False,
    no_newline: Annotated[bool, Option("--no-newline", "-n", help="Add no newline after a text.")] = False,
    json: options.Json = False,
    loading: options.Loading,
) -> None:
    """Turn ids into text. Each line of the input is one text, as `encode` prints it."""
    if ids and not files:
        rows = Texts([" ".join(ids)], None, RowOptions())
    else:
        rows = Texts(ids, files, RowOptions("lines"))
    tokenizer = loading.load(source)
    known, has_warned = set[int](), False
    for documents in rows.batches("Decoding", prints_as_it_goes=True):
        for row in documents:
            try:
                numbers = _parse_ids(row.text)
                text = tokenizer.decode(
                    numbers, skip_special_tokens=not keep_special_tokens, skip_invalid=skip_invalid
                )
            except DecodeError as error:
                raise located(error, row) from None
            if not has_warned:
                new = set(numbers) - known
                known |= new
                if unknown := [id for id in new if 0 <= id < ID_LIMIT and tokenizer.id_to_token(id) is None]:
                    has_warned = True
                    terminal.warn(
                        f"{f'{row.place}: ' * bool(row.line)}id {min(unknown)} has no token, and such ids "
                        "add no text. Check that the ids are this tokenizer's."
                    )
            if json:
                terminal.print_json({"text": text})
            else:
                terminal.print_text(text, end="" if no_newline else "\n")


def _parse_ids(line: str) -> list[int]:
    line = line.strip()
    if "\r" in line:
        raise DecodeError(
            "a carriage return stands between the ids. Save the file with LF or CRLF line endings."
        )
    if line.startswith("{"):
        try:
            row = msgspec.json.decode(line.encode(errors="replace"), type=_Row)
        except (msgspec.DecodeError, RecursionError) as error:
            raise DecodeError(f'expected a row such as {{"ids": [1, 2]}} on one line ({error}).') from None
        if (ids := row.input_ids if row.ids is None else row.ids) is None:
            raise DecodeError("the row has neither `ids` nor `input_ids`.")
        return ids
    if line.startswith("[") and line.endswith("]"):
        line = line[1:-1]
    words = line.replace(",", " ").split()
    try:
        return list(map(int, words))
    except ValueError:
        wrong = next((word for word in words if not word.removeprefix("-").isdecimal()), line)
        raise DecodeError(
            f"{reprlib.repr(wrong)} is not an id. Give whole numbers, such as 15 7 or [15, 7], each text "
            "on one line; for a file, put --file before its name."
        ) from None
