"""A chat template that a folder holds twice, in copies that differ."""

import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from tokenloom.checking import edits, trial_chats
from tokenloom.checking.context import Context
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.spec_diff import excerpt, shared_start
from tokenloom.errors import LoadError
from tokenloom.formats.config_files import CONFIG, PROCESSOR_TEMPLATE
from tokenloom.formats.config_json import read_chat_templates

_READERS = {CONFIG: "programs that read only the config", PROCESSOR_TEMPLATE: "transformers' processors"}


def check(context: Context) -> Iterator[Diagnostic]:
    used = context.config.chat_templates
    for file_name, readers in _READERS.items():
        other: dict[str, str] = {}
        with contextlib.suppress(LoadError):
            other = read_chat_templates(context.documents.get(file_name, {}))
        names = [name for name in used if name in other and other[name].split() != used[name].split()]
        difference = _difference(context, other) if other and other != used else None
        if not (names or difference):
            continue
        name, evidence = difference or (names[0], None)
        entries = [{"name": one, "template": text} for one, text in used.items()]
        value = used["default"] if list(used) == ["default"] else entries
        edit = edits.set_keys(file_name, {"chat_template": value})
        yield Diagnostic(
            "conflicting-chat-templates",
            "warning" if evidence else "note",
            context.in_file(file_name, "$.chat_template"),
            f"This chat template differs from the one in use, in {context.at_template(name).file}, so "
            f"{readers} {'write' if evidence else 'may write'} other prompts.",
            "Keep the one that the model was trained with, and delete the other.",
            evidence,
            (Fix(f"copied the template in use to {file_name}", edit, is_safe=False),),
        )


def _difference(context: Context, other: dict[str, str]) -> tuple[str, Evidence] | None:
    """The name of the template in use, and a chat that shows it."""
    configs = context.config, replace(context.config, chat_templates=other)
    for chat in trial_chats.NAMED.values():
        own, theirs = (trial_chats.attempt(config, chat) or "" for config in configs)
        # A processor's template may take content only in parts, and a tokenizer's only as text.
        if own != theirs and all(map(_takes_content, (own, theirs))):
            here, there = (excerpt(text, shared_start(own, theirs)) for text in (theirs, own))
            evidence = Evidence(chat.as_json(), f"renders {here} by this one, and {there} by the one in use")
            return trial_chats.template_name(context.config, chat), evidence
    return None


def _takes_content(rendering: str) -> bool:
    return trial_chats.QUESTION in rendering and "'type': 'text'" not in rendering
