"""A caller's options, checked against each other, the format and the tokenizer before any work starts."""

import hashlib
import importlib.util
import re
import typing
from collections.abc import Callable, Mapping
from datetime import datetime
from numbers import Integral, Real
from typing import Any

import msgspec

from tokenloom import limits
from tokenloom.data.shapes import CHAT_OPTIONS, checked_columns, checked_variables
from tokenloom.errors import Hint, PackError
from tokenloom.formats import config_json, tokenizer_json
from tokenloom.packing import framing
from tokenloom.shards.layouts import LAYOUTS
from tokenloom.shards.layouts.base import Layout
from tokenloom.shards.manifest import Frame, Identity, Kind, Options, TooLong, TrainOn
from tokenloom.tokenizer import Tokenizer, core_of

_SHARD_TOKENS = 100_000_000
_TOKENS_SHOWN = 8


def identity(tokenizer: Tokenizer, name: str, chat: bool) -> Identity:
    """The hash covers the config only for chats, whose template is there."""
    digest = hashlib.sha256(tokenizer_json.dump(core_of(tokenizer).spec))
    if chat:
        digest.update(config_json.dump(core_of(tokenizer).config))
    return Identity(name.encode(errors="replace").decode(), digest.hexdigest())


def resolve(
    tokenizer: Tokenizer,
    stored: Options | None,
    *,
    format: str,
    name: str,
    field: str | None,
    separator: str | int | bool | None,
    add_special_tokens: bool | None,
    allow_special_tokens: bool,
    shard_size: int | None,
    validation: float,
    row_length: int | None,
    chat: bool,
    template: str | None,
    variables: Mapping[str, Any] | None,
    strict: bool,
    skip_bad: bool,
    columns: Mapping[str, str] | None = None,
    train_on: TrainOn = "assistant",
    adapt: bool = True,
    max_length: int | None = None,
    too_long: TooLong = "error",
    kind_of: Callable[[dict[str, str]], Kind] = lambda _: "chat",
) -> Options:
    """`stored` are those of the run that is in the output already, whose defaults still hold.

    `kind_of` takes the names of the columns, and tells what the chats are.
    """
    if format not in LAYOUTS:
        raise PackError(f"There is no format {format!r:.40}. Choose one of {', '.join(LAYOUTS)}.")
    layout = LAYOUTS[format]
    if layout.requires and not importlib.util.find_spec(layout.requires):
        raise PackError(f"{format.capitalize()} needs {layout.requires}: pip install {layout.requires}.")
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise PackError(f"The name {name!r:.60} goes into file names. Use letters, digits, '_', '-' and '.'.")
    if row_length is not None:
        if not layout.has_rows:
            raise PackError(f"{format} has no rows: its trainer cuts them itself. Drop the row length.")
        row_length = _token_count("The row length", row_length, limits.MAX_PADDING)
    if chat:
        _check_chat(tokenizer, format, template, bool(add_special_tokens))
    elif template is not None or variables:
        raise PackError(
            "A template and its variables are for chats.",
            hint=Hint("Add {option}, or drop them.", "chat=True"),
        )
    elif (columns or None, train_on, adapt, max_length, too_long) != (None, "assistant", True, None, "error"):
        raise PackError(
            "Columns, what to train on, adapting and a maximum length are for chats.",
            hint=Hint("Add {option}, or drop them.", "chat=True"),
        )
    try:
        variables = msgspec.json.decode(msgspec.json.encode(dict(variables or {})))
    except (TypeError, ValueError) as error:
        raise PackError(f"The template's variables must fit in the manifest's JSON: {error}.") from None
    is_unrecorded = stored is not None and stored.frame is None
    if add_special_tokens is None:
        add_special_tokens = not chat and not is_unrecorded
    separator_id = _separator(tokenizer, not chat if separator is None else separator, is_unrecorded)
    frame = None
    if not is_unrecorded:
        own = framing.of_template(tokenizer) if add_special_tokens else Frame()
        frame = framing.with_separator(own, separator_id, layout.separator_first, tokenizer.eos_token_id)
        if row_length and (tokenizer.pad_token_id, separator_id, tokenizer.eos_token_id) == (None,) * 3:
            raise PackError(
                "This tokenizer has no token to fill the last row with.",
                hint=Hint("Name a {option}.", "`separator`"),
            )
    options = Options(
        format=format,
        dtype=_dtype(tokenizer, format),
        name=name,
        field=("messages" if chat else "text") if field is None else field,
        separator=separator_id,
        add_special_tokens=bool(add_special_tokens),
        allow_special_tokens=bool(allow_special_tokens),
        shard_size=_shard_size(format, shard_size, row_length),
        validation=_validation(validation),
        row_length=row_length,
        chat=bool(chat),
        template=template,
        variables=checked_variables(dict(variables or {}), CHAT_OPTIONS),
        strict=bool(strict),
        skip_bad=bool(skip_bad),
        frame=frame,
        date=datetime.now().isoformat() if chat and _reads_the_clock(tokenizer, template) else None,
        columns=checked_columns(columns, None if is_unrecorded else field) if chat else {},
        train_on=_choice("train_on", train_on, TrainOn),
        adapt=bool(adapt),
        max_length=_max_length(max_length, row_length if chat and not is_unrecorded else None, too_long),
        too_long=_choice("too_long", too_long, TooLong),
    )
    if not chat or is_unrecorded:
        return options
    return _of_kind(options, kind_of(options.columns))


def padding_id(tokenizer: Tokenizer, options: Options) -> int:
    """What fills the last row."""
    choices = tokenizer.pad_token_id, options.separator, tokenizer.eos_token_id
    return next((id for id in choices if id is not None), 0)


def _choice(option: str, value: Any, choices: Any) -> Any:
    if value not in (known := typing.get_args(choices)):
        raise PackError(f"{option} is one of {', '.join(known)}, not {value!r:.40}.")
    return value


def _max_length(asked: int | None, row_length: int | None, too_long: str) -> int | None:
    if asked is None:
        if row_length is None and too_long in ("drop", "truncate"):
            raise PackError(f"There is no length at which to {too_long}. Give a maximum or a row length.")
        return row_length
    length = _token_count("The maximum length", asked, 2**31 - 1)
    if row_length and length > row_length:
        raise PackError(f"A chat of {length:,} tokens does not fit in a row of {row_length:,}. Lower it.")
    return length


def _of_kind(options: Options, kind: Kind) -> Options:
    """Pairs and labelled completions are no single sequence with a mask."""
    if kind != "chat":
        rows = "The rows are " + ("preference pairs" if kind == "preference" else "labelled completions")
        if not LAYOUTS[options.format].has_columns:
            other = _layouts_that(lambda layout: layout.has_columns)
            raise PackError(f"{rows}, for which {options.format} has no place. Choose {other}.")
        unfit = {
            "the row length, for a maximum length": options.row_length,
            "the separator": options.separator is not None,
            "the choice of what to train on": options.train_on == "all",
        }
        if option := next(filter(unfit.get, unfit), None):
            raise PackError(
                f"{rows}, which a trainer takes one by one, apart from the prompt. Drop {option}."
            )
    return msgspec.structs.replace(options, kind=kind)


def _layouts_that(suit: Callable[[Layout], object]) -> str:
    return " or ".join(name for name in reversed(LAYOUTS) if suit(LAYOUTS[name]))


def _token_count(what: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 or not 1 <= float(value) <= most:
        raise PackError(f"{what} must be a whole number of tokens from 1 to {most:,}, not {value!r:.40}.")
    return int(float(value))


def _shard_size(format: str, asked: int | None, row_length: int | None) -> int | None:
    most = LAYOUTS[format].max_tokens
    if most is None:
        if asked is not None:
            other = _layouts_that(lambda layout: layout.max_tokens and not layout.has_rows)
            raise PackError(f"{format} has one file for each split. Drop the shard size, or use {other}.")
        return None
    size = _SHARD_TOKENS if asked is None else _token_count(f"A shard's size in {format}", asked, most)
    if row_length and size < row_length:
        raise PackError(f"A row of {row_length:,} tokens does not fit in a shard of {size:,}.")
    return size - size % (row_length or 1)


def _validation(asked: Any) -> int | float:
    if isinstance(asked, Real) and 0 <= float(asked) < 1:
        return float(asked) or 0
    return _token_count("Validation, unless it is a fraction below 1,", asked, 10**15)


def _dtype(tokenizer: Tokenizer, format: str) -> str:
    """Ids can have gaps, and a template or padding can use one that no token has, so no count will do."""
    program, layout = core_of(tokenizer).program, LAYOUTS[format]
    framing = tokenizer.encode_batch([""], truncation=False, padding=False).ids.tolist()
    ids = program.model.vocabulary.id_bound - 1, tokenizer.pad_token_id or 0, *program.added.ids.values()
    highest = max(*ids, *framing)
    if highest < layout.uint16_below:
        return "uint16"
    if layout.wide_dtype is None:
        other = _layouts_that(lambda each: each.wide_dtype and each.has_rows == layout.has_rows)
        raise PackError(
            f"{format} stores ids in 16 bits, up to 65,535, and this tokenizer's go up to {highest:,}. "
            f"Choose another format, such as {other}."
        )
    return layout.wide_dtype


def _separator(tokenizer: Tokenizer, asked: str | int | bool, takes_eos: bool) -> int | None:
    if asked is False:
        return None
    if asked is True:
        id = tokenizer.eos_token_id if takes_eos else framing.end_of_text(tokenizer)
        problem = "This tokenizer names no EOS token to separate the documents"
        if tokenizer.eos_token_id is not None:
            problem = (
                "This tokenizer's EOS closes a turn of a chat, and its files do not tell what ends a text"
            )
    elif isinstance(asked, Integral):
        id = None if tokenizer.id_to_token(asked) is None else int(asked)
        problem = f"The separator's id {asked} belongs to no token"
    else:
        id, problem = tokenizer.token_to_id(str(asked)), f"The separator {asked!r:.60} is not a token"
    if id is not None:
        return id
    added = core_of(tokenizer).program.added
    special = [token for token in added.ids if token in added.special]
    shown = ", ".join(special[:_TOKENS_SHOWN]) + ", ..." * (len(special) > _TOKENS_SHOWN)
    raise PackError(
        f"{problem}. Name one with --separator, or pass --no-separator."
        + f" Its special tokens are {shown}" * bool(special)
    )


def _check_chat(tokenizer: Tokenizer, format: str, template: str | None, add_special_tokens: bool) -> None:
    if not LAYOUTS[format].has_mask:
        other = _layouts_that(lambda layout: layout.has_mask)
        raise PackError(f"{format} has no place for a chat's loss mask. Choose {other}.")
    if add_special_tokens:
        raise PackError(
            "In a chat, the template alone adds tokens such as BOS.",
            hint=Hint("Drop {option}.", "add_special_tokens=True"),
        )
    if core_of(tokenizer).program.model.is_random:
        raise PackError("Chats cannot be packed with BPE dropout, which would differ from run to run.")
    core_of(tokenizer).chat.check_template(template, False)


def _reads_the_clock(tokenizer: Tokenizer, template: str | None) -> bool:
    return any(
        "strftime_now" in text for text in (template or "", *core_of(tokenizer).chat.templates.values())
    )
