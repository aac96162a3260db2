"""Which column of a chat dataset holds what."""

from collections.abc import Iterable, Mapping
from typing import Any

from tokenloom.data import messages as spelling
from tokenloom.data.messages import Message, bad_row, decoded, plain, text_of
from tokenloom.errors import ChatError, Hint

COLUMNS = {
    "messages": ("messages", "conversations", "conversation"),
    "system": ("system", "system_prompt"),
    "history": ("history",),
    "prompt": ("prompt", "instruction"),
    "input": ("input", "context"),
    "completion": ("completion", "output", "response"),
    "chosen": ("chosen", "preferred_output"),
    "rejected": ("rejected", "non_preferred_output"),
    "label": ("label", "kto_tag"),
    "tools": ("tools", "functions"),
    "documents": ("documents",),
    "chat_template_kwargs": ("chat_template_kwargs",),
}
"""What a column can hold, and the names under which it is found unasked."""

_MESSAGE_KEYS = ("role", "content")
MEANINGS = {name: meaning for meaning, names in COLUMNS.items() for name in names}


def checked_columns(columns: Mapping[str, str] | None, field: str | None = None) -> dict[str, str]:
    """The user's names of columns, by the keys of `COLUMNS`. `field` is that of the messages."""
    found = {} if field in (None, "messages") else {"messages": str(field)}
    if not isinstance(columns, Mapping | None):
        raise ChatError(f"columns must be a dict such as {{'prompt': 'question'}}, not {columns!r:.60}.")
    for key, name in (columns or {}).items():
        if key not in MEANINGS and key not in _MESSAGE_KEYS:
            raise ChatError(f"A column cannot hold {key!r:.40}. Choose from {', '.join(COLUMNS)}.")
        found[MEANINGS.get(key, key)] = str(name or "")
    return found


def is_message(item: dict[str, Any]) -> bool:
    """Whether it is one message of a chat, and no row."""
    keys = item.keys()
    return (keys >= {"role", "content"} or keys >= {"from", "value"}) and keys.isdisjoint(MEANINGS)


class Cells:
    """A row's values by what they hold. It knows which have been taken."""

    def __init__(self, row: Any, columns: Mapping[str, str]) -> None:
        if not hasattr(row, "keys"):
            if not isinstance(plain(row), list):
                raise bad_row(f"expected a list of messages or an object that holds a chat, got {row!r:.60}.")
            row = {columns.get("messages") or "messages": row}
        row = {str(name): plain(value) for name, value in row.items()}
        if isinstance(row.get("input"), dict) and "messages" in row["input"]:  # OpenAI's preference format.
            row |= row.pop("input")
        if any(map(spelling.has_filler, row.values())):
            row = spelling.without_nulls(row)
        self.row: dict[str, Any] = row
        self.columns, self._taken = columns, set[str]()
        self.names: dict[str, str] = {}
        for name, value in row.items():
            meaning = MEANINGS.get(name.strip().lower())
            if meaning and meaning not in columns and name not in columns.values():
                other = self.names.setdefault(meaning, name)
                if not _is_empty(value) and (_is_empty(row[other]) or name == meaning):
                    self.names[meaning] = name
        for meaning, name in columns.items():
            if name in row:
                self.names[meaning] = name
            elif name and meaning in ("messages", "prompt", "completion", "chosen", "rejected"):
                self.names[meaning] = self._in_other_case(name)

    def _in_other_case(self, name: str) -> str:
        for other in self.row:
            if other.strip().lower() == name.lower():
                return other
        raise bad_row(f"no field {name!r}. The row has {list(self.row)!r:.200}.")

    def get(self, meaning: str) -> Any:
        return self.row[self.names[meaning]] if meaning in self.names else None

    def has(self, meaning: str) -> bool:
        return meaning in self.names and not _is_empty(self.get(meaning))

    def take(self, meaning: str) -> tuple[Any, str]:
        """The value, and its place for messages."""
        self._taken.add(self.names[meaning])
        return self.get(meaning), f"the field {self.names[meaning]!r}"

    def leave(self, *meanings: str) -> None:
        """Undoes `take`."""
        self._taken -= {self.names.get(meaning) for meaning in meanings}

    def messages(self, meaning: str, role: str | None = None) -> list[Message]:
        """With a `role`, the cell may also be the text of one message."""
        value, where = self.take(meaning)
        if role is None:
            value = decoded(value, (list, dict), where) or []
        elif not isinstance(value, list | dict):
            return [{"role": role, "content": text_of(value, where)}]
        if isinstance(value, dict):
            # `datasets` used to store a list of objects as an object of lists.
            is_transposed = value and all(isinstance(plain(column), list) for column in value.values())
            rows = zip(*value.values(), strict=False) if is_transposed else [value.values()]
            value = [dict(zip(value, cells, strict=True)) for cells in rows]
        elif role and value and all(isinstance(part, dict) and _is_part(part) for part in value):
            value = [{"role": role, "content": value}]
        return spelling.read_messages(value, self.names[meaning], self.columns)

    def unused(self, chat: Iterable[Message] = ()) -> tuple[str, ...]:
        """A column that only repeats a message's text is not among them."""
        left = [name for name, value in self.row.items() if name not in self._taken and not _is_empty(value)]
        texts = [message.get("content") for message in chat] if left else []
        return tuple(name for name in left if self.row[name] not in texts)

    def missing(self, meaning: str, problem: str) -> ChatError:
        hint = f"Say in {{option}} which is the `{meaning}`, or give that an empty name if there is none."
        return bad_row(f"{problem} Its fields are {list(self.row)!r:.200}.", Hint(hint, "`columns`"))


def _is_empty(value: Any) -> bool:
    return value is None or (not value.strip() if isinstance(value, str) else value in ([], {}))


def _is_part(item: dict[str, Any]) -> bool:
    return "type" in item and "role" not in item and "from" not in item
