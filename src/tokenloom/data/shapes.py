"""A dataset's row as a chat, whichever of the usual shapes it has.

Every shape is a choice among the same columns: a context (`system`, `history`, and `messages` or a `prompt`),
then perhaps one `completion`, with or without a `label`, or a `chosen` and a `rejected` one.
"""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from tokenloom.data import messages as spelling
from tokenloom.data.columns import MEANINGS, Cells, checked_columns
from tokenloom.data.messages import Message, bad_row, decoded, plain, text_of
from tokenloom.errors import ChatError, Hint, warn
from tokenloom.pickling import exported
from tokenloom.wording import counted

__all__ = [
    "CHAT_OPTIONS",
    "ChatRow",
    "checked_columns",
    "checked_variables",
    "described",
    "read_chat",
    "to_chat",
]

_CONTENT_COLUMNS = {*MEANINGS, "image", "images", "videos", "audios", "reasoning", "thinking"} - {"label"}
_LABELS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
_OWN_OPTIONS = (
    *("self", "messages", "template", "split_special_tokens", "train_on", "adapt"),
    *("truncation", "padding", "strict", "replace_invalid"),
)
CHAT_OPTIONS = ("tools", "documents", "add_generation_prompt", "continue_final_message")


class ChatRow(NamedTuple):
    """One row of a dataset, ready for `encode_chat`."""

    shape: str
    """For people, such as `ShareGPT preference pairs`."""
    prompt: list[Message]
    """All of a row that is one conversation."""
    completions: dict[str, list[Message]]
    """None, a `completion`, or `chosen` and `rejected`."""
    label: bool | None
    arguments: dict[str, Any]
    """The row's tools, documents and variables of the template."""
    unused: tuple[str, ...]
    """The columns that hold something which is not in the chat."""

    @property
    def kind(self) -> Literal["chat", "preference", "labelled"]:
        """What a trainer can do with it."""
        return "preference" if "chosen" in self.completions else "chat" if self.label is None else "labelled"

    @property
    def messages(self) -> list[Message]:
        """The whole chat. That of a pair ends with the chosen completion."""
        return self.prompt + next(iter(self.completions.values()), [])

    def sides(self) -> dict[str, list[Message]]:
        """A pair's two whole chats by name, or else the one chat under an empty name."""
        if self.kind != "preference":
            return {"": self.messages}
        return {side: self.prompt + messages for side, messages in self.completions.items()}


@exported
def to_chat(row: Any, *, columns: Mapping[str, str] | None = None) -> dict[str, Any]:
    """A dataset's row as the arguments of `encode_chat`.

    It reads OpenAI messages, ShareGPT, Alpaca, prompt and completion, typed parts, preference pairs and
    labelled completions.

    Args:
        row: A dict of columns, or a list of messages.
        columns: Other names of columns, such as `{"prompt": "question"}`. An empty name leaves one unread.

    Returns:
        `messages` and `tools`, with the row's `documents` and `chat_template_kwargs`. A pair also has the
        messages of its `prompt`, `chosen` and `rejected`, and `messages` ends with the chosen ones. A
        labelled row also has `prompt`, `completion` and `label`.

    Raises:
        ChatError: The row has none of these shapes.

    Examples:
        >>> to_chat({"instruction": "Tea?", "output": "Yes."})["messages"]
        [{'role': 'user', 'content': 'Tea?'}, {'role': 'assistant', 'content': 'Yes.'}]
    """
    found = read_chat(row, checked_columns(columns))
    lost = [name for name in found.unused if name.lower() in _CONTENT_COLUMNS]
    if lost and not columns:
        warn(f"The row is read as {found.shape}, which leaves out {', '.join(map(repr, lost))}.")
    chat = {"messages": found.messages, "tools": None} | found.arguments
    if found.kind != "chat":
        chat |= {"prompt": found.prompt, **found.completions}
    return chat if found.label is None else chat | {"label": found.label}


def checked_variables(variables: dict[str, Any], also_taken: Iterable[str] = ()) -> dict[str, Any]:
    """Variables of a template, of which none may pass for an option of `encode_chat`."""
    for name in (*_OWN_OPTIONS, *also_taken):
        if name in variables:
            raise ChatError(f"{name} is an option, and cannot be set as a variable of the template.")
    return variables


def described(shapes: Mapping[str, int], unused: Iterable[str]) -> str:
    """Such as `ShareGPT (30 rows); columns not read: id`."""
    text = ", ".join(f"{shape} ({counted(count, 'row')})" for shape, count in shapes.items())
    return f"{text}; columns not read: {names:.300}" if (names := ", ".join(sorted(unused))) else text


def read_chat(row: Any, columns: Mapping[str, str]) -> ChatRow:
    """`columns` come from `checked_columns`."""
    # The commonest row leaves nothing to decide, and deciding takes about as long as encoding a short chat.
    messages = row.get("messages") if type(row) is dict and len(row) == 1 and not columns else None
    if type(messages) is list and messages and all(map(spelling.is_usual, messages)):
        return ChatRow("OpenAI messages", messages, {}, None, {}, ())
    try:
        return _read(Cells(row, columns))
    except RecursionError:
        raise bad_row("The row nests too deeply.") from None


def _read(cells: Cells) -> ChatRow:
    shape, prompt = _context(cells)
    completions = _completions(cells, prompt)
    if "chosen" in completions:
        prompt, completions = _pair(cells, prompt, completions)
    elif not prompt:
        raise _no_chat(cells)
    elif completions and completions["completion"][: len(prompt)] == prompt:
        del completions["completion"][: len(prompt)]
    label = None if "chosen" in completions else _label(cells)
    if label is not None and not completions:
        prompt, completions = prompt[:-1], {"completion": prompt[-1:]}
    is_compared = label is not None or "chosen" in completions
    for name, messages in completions.items() if is_compared else ():
        if not prompt or not messages or messages[0]["role"] != "assistant":
            raise bad_row(f"The row's {name} must be the assistant's answer to a prompt.")
    if completions and (is_compared or not cells.has("messages")):
        prompt = _unlearned(prompt)
    history = _history(cells, is_learned=not is_compared)
    prompt = _with_system(cells, history + prompt)
    arguments = _arguments(cells, wraps_tools=shape in ("ShareGPT", "Alpaca"))
    unused = cells.unused([*prompt, *(each for messages in completions.values() for each in messages)])
    if not (completions or cells.has("messages")):
        if unused and "completion" not in cells.columns:
            raise cells.missing("completion", "The row has a prompt and no completion.")
        shape = "prompts"
    if is_compared:
        kind = "preference pairs" if label is None else "labelled completions"
        shape = f"{shape} {kind}" if shape in ("ShareGPT", "Alpaca") else kind
    return ChatRow(shape, prompt, completions, label, arguments, unused)


def _no_chat(cells: Cells) -> ChatError:
    if cells.names.keys() & {"messages", "prompt"}:
        return bad_row(f"The chat has no messages: {cells.names.get('messages', 'the prompt')} is empty.")
    return bad_row(
        f"no field 'messages', nor the fields of another kind of chat. The row has {list(cells.row)!r:.200}.",
        Hint("Say in {option} which hold the `messages`, or the `prompt` and `completion`.", "`columns`"),
    )


def _context(cells: Cells) -> tuple[str, list[Message]]:
    """The name of the shape, and the conversation or the prompt."""
    if cells.has("messages"):
        messages, raw = cells.messages("messages"), cells.get("messages")
        first = raw[0] if isinstance(raw, list) else decoded(raw, (list, dict), "messages")
        first = first[0] if first and isinstance(first, list) else first or {}
        if first.get("from") is not None:
            return "ShareGPT", messages
        has_parts = isinstance(first.get("content"), list)
        return "messages with typed parts" if has_parts else "OpenAI messages", messages
    is_alpaca = cells.has("input") or cells.names.get("prompt", "").lower() == "instruction"
    shape = "Alpaca" if is_alpaca else "prompt and completion"
    if isinstance(cells.get("prompt"), list | dict):
        return shape, cells.messages("prompt", "user")
    if not cells.has("prompt") and isinstance(cells.get("input"), list):
        return "prompt and completion", cells.messages("input", "user")
    text = "\n".join(text_of(*cells.take(meaning)) for meaning in ("prompt", "input") if cells.has(meaning))
    return shape, [{"role": "user", "content": text}] if text else []


def _completions(cells: Cells, prompt: list[Message]) -> dict[str, list[Message]]:
    sides = ("chosen", "rejected")
    is_asked_for = any(cells.columns.get(side) for side in sides)
    is_declined = not is_asked_for and any(
        side in cells.columns or side in cells.columns.values() for side in sides
    )
    if not is_declined and any(isinstance(cells.get(s), str | list | dict) and cells.has(s) for s in sides):
        if absent := [side for side in sides if cells.get(side) is None]:
            raise cells.missing(absent[0], f"The row is half of a preference pair: {absent[0]} is missing.")
        return {side: cells.messages(side, "assistant") for side in sides}
    is_answered = cells.has("messages") and any(message["role"] == "assistant" for message in prompt[-1:])
    if "completion" not in cells.names or is_answered or (cells.has("messages") > cells.has("completion")):
        return {}
    value = cells.get("completion")
    if isinstance(value, list) and len(value) == 2 and all(isinstance(text, str) for text in value):
        # LLaMA-Factory's earlier form of a pair: the better answer first.
        answers = zip(sides, cells.take("completion")[0], strict=True)
        return {side: [{"role": "assistant", "content": text}] for side, text in answers}
    return {"completion": cells.messages("completion", "assistant")} if prompt else {}


def _pair(
    cells: Cells, prompt: list[Message], sides: dict[str, list[Message]]
) -> tuple[list[Message], dict[str, list[Message]]]:
    """Takes out the prompt that both sides start with, if they do."""
    chosen, rejected = sides.values()
    if not prompt and isinstance(cells.get("chosen"), str) and isinstance(cells.get("rejected"), str):
        chosen, rejected = _text_pair(cells)
    if not chosen or chosen[0]["role"] == "assistant":
        if not prompt:
            raise cells.missing("prompt", "The preference pair has no prompt.")
        return prompt, sides
    count = 0
    while count < min(len(chosen), len(rejected)) - 1 and chosen[count] == rejected[count]:
        count += 1
    shared = chosen[:count]
    # Many datasets have the prompt, or the whole chosen chat, in a column as well.
    fresh = [message for message in prompt if message not in chosen]
    if len(fresh) < len(prompt) or (prompt and prompt[-1]["role"] == "user"):
        if any(message["role"] != "system" for message in fresh):
            cells.leave("messages", "prompt")
        prompt = [message for message in fresh if message["role"] == "system"]
    return prompt + shared, {"chosen": chosen[count:], "rejected": rejected[count:]}


def _text_pair(cells: Cells) -> list[list[Message]]:
    """Two texts that start with their prompt."""
    texts = [cells.get("chosen"), cells.get("rejected")]
    chosen, rejected = map(spelling.read_transcript, texts)
    if chosen and rejected:
        return [chosen, rejected]
    # Two answers often start alike, so a column that may be their prompt has to be ruled out.
    has_other_text = any(isinstance(cells.row[name], str) for name in cells.unused() if name != "system")
    shared = re.match(r"(.*\S)\s", os.path.commonprefix(texts), re.DOTALL)  # noqa: RUF071
    if not shared or (has_other_text and "prompt" not in cells.columns):
        raise cells.missing("prompt", "The preference pair has no prompt.")
    question = {"role": "user", "content": shared[1]}
    return [[question, {"role": "assistant", "content": text[shared.end(1) :]}] for text in texts]


def _label(cells: Cells) -> bool | None:
    """A column of that name that holds something else, such as a topic, is no verdict."""
    if not cells.has("label"):
        return None
    label = _LABELS.get(str(cells.get("label")).strip().lower())
    if label is not None or cells.columns.get("label"):
        value, where = cells.take("label")
        if label is None:
            raise bad_row(f"expected true or false in {where}, got {value!r:.60}.")
    return label


def _history(cells: Cells, is_learned: bool) -> list[Message]:
    """Alpaca's earlier turns, which LLaMA-Factory learns too."""
    if not cells.has("history") or cells.has("messages"):
        return []
    value, where = cells.take("history")
    items = []
    for turn in map(plain, decoded(value, list, where) or ()):
        is_pair = isinstance(turn, list) and len(turn) == 2
        items += (
            [{"role": "user", "content": turn[0]}, {"role": "assistant", "content": turn[1]}]
            if is_pair
            else [turn]
        )
    messages = spelling.read_messages(items, cells.names["history"], cells.columns)
    return messages if is_learned else _unlearned(messages)


def _unlearned(messages: list[Message]) -> list[Message]:
    return [message | {"weight": 0} if message["role"] == "assistant" else message for message in messages]


def _with_system(cells: Cells, messages: list[Message]) -> list[Message]:
    """Few templates take two system messages, so the column's text joins one that is there."""
    if not cells.has("system"):
        return messages
    if isinstance(cells.get("system"), list | dict):
        return cells.messages("system", "system") + messages
    text, first = text_of(*cells.take("system")), messages[0]
    if first["role"] != "system" or not isinstance(own := first.get("content"), str):
        return [{"role": "system", "content": text}, *messages]
    return messages if text in own else [first | {"content": f"{text}\n\n{own}"}, *messages[1:]]


def _arguments(cells: Cells, wraps_tools: bool) -> dict[str, Any]:
    found = {}
    if cells.has("chat_template_kwargs"):
        value, where = cells.take("chat_template_kwargs")
        variables = decoded(value, dict, where) or {}
        found = checked_variables(
            {key: item for key, item in variables.items() if item is not None}, CHAT_OPTIONS
        )
    if cells.has("tools"):
        wraps = wraps_tools or cells.names["tools"] == "functions"
        found["tools"] = spelling.read_tools(*cells.take("tools"), wraps)
    if cells.has("documents"):
        value, where = cells.take("documents")
        found["documents"] = decoded(value, list, where)
    return {name: value for name, value in found.items() if value is not None}
