"""A row of `open_shards` as the panel of a picture."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from tokenloom.display.panels import Panel, TokenBox
from tokenloom.encoding.token_text import Spelling
from tokenloom.encoding.token_view import kind_of
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer import Tokenizer, core_of
from tokenloom.wording import counted

_ANSWERS = {"chosen_ids": "chosen", "rejected_ids": "rejected", "completion_ids": "completion"}


def panels(tokenizer: Tokenizer, row: Mapping[str, Any], title: str, limit: int) -> Iterator[Panel]:
    """One for each sequence that the model sees. A preference pair has two."""
    facts = [f"label {str(row['label']).lower()}"] if "label" in row else []
    if len(lengths := row.get("seq_lengths", ())) > 1:
        facts.append(counted(len(lengths), "chat"))
    if "input_ids" in row:
        yield _panel(tokenizer, row["input_ids"], row.get("assistant_masks"), title, facts, limit)
    elif "prompt_ids" not in row:
        raise TokenloomError(
            f"A packed row has input_ids or prompt_ids, not {list(row)!r:.100}. Pass a chat as a list."
        )
    for column, name in _ANSWERS.items():
        if column in row:
            prompt, answer = row["prompt_ids"], row[column]
            mask = [0] * len(prompt) + [1] * len(answer)
            yield _panel(tokenizer, [*prompt, *answer], mask, title, [name, *facts], limit)


def _panel(tokenizer: Tokenizer, ids: Any, mask: Any, title: str, facts: list[str], limit: int) -> Panel:
    program = core_of(tokenizer).program
    spelling, boxes = Spelling(program), []
    for index, id in enumerate(map(int, itertools.islice(ids, limit))):
        is_trained = None if mask is None else bool(mask[index])
        if (token := tokenizer.id_to_token(id)) is None:
            boxes.append(TokenBox("unknown", "?", None, id, None, is_trained))
        else:
            boxes.append(
                TokenBox(kind_of(program, id), spelling.text_of(id, token), None, id, token, is_trained)
            )
    facts = [*facts, counted(len(ids), "token")]
    if mask is not None:
        facts.append(f"{int(sum(mask)):,} in the mask (underlined)")
    hidden = len(ids) - len(boxes)
    return Panel(
        title, ", ".join(facts), boxes, notes=(f"… and {counted(hidden, 'more token')}",) * bool(hidden)
    )
