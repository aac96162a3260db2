"""Sets keys of tokenizer_config.json, and makes the pipeline and the model's files follow them."""

import difflib
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from tokenloom.compiler.added import checked_content
from tokenloom.core import Core
from tokenloom.editing import post_processor, tokens
from tokenloom.editing.post_processor import Side
from tokenloom.errors import TokenloomError
from tokenloom.formats import class_settings, config_json
from tokenloom.formats.fields import FieldError, Object
from tokenloom.formats.model_files import RoleChange
from tokenloom.spec import Spec, models
from tokenloom.spec.config import ROLES, Config
from tokenloom.spec.lengths import Direction
from tokenloom.wording import quoted

_SIDES: dict[str, Side] = {"bos_token": "start", "cls_token": "start", "eos_token": "end", "sep_token": "end"}
_ENDS = {"add_bos_token": "bos_token", "add_eos_token": "eos_token"}
_NAMES = ("src_lang", "tgt_lang", "language", "task")
"""Of the settings of a class, these take a name. The others are on or off."""
_TYPES: dict[str, Any] = {
    "additional_special_tokens": list[str],
    "extra_special_tokens": list[str] | dict[str, str],
    "chat_template": str | dict[str, str] | list[dict[str, str]] | None,
    "model_max_length": int | None,
    "padding_side": Direction,
    "truncation_side": Direction,
    "model_input_names": list[str],
    "clean_up_tokenization_spaces": bool,
} | dict.fromkeys(_ENDS, bool)


def with_config(core: Core, changes: Mapping[str, object]) -> Core:
    """See `Tokenizer.with_config`."""
    values = {key: _checked(key, value, core.config) for key, value in changes.items()}
    given = config_json.read_config(values)
    config = _overlaid(core.config, given)
    grown = tokens.with_tokens(
        core, (*given.special_tokens.values(), *given.extra_special_tokens), special=True
    )
    id_of, old_roles = grown.program.id_of, core.config.special_tokens
    spec, role_changes = grown.spec, []
    for role in dict.fromkeys((*given.special_tokens, *(role for role in old_roles if role in values))):
        old, new = old_roles.get(role), config.special_tokens.get(role)
        is_spelled = old is not None and any(old in text for text in config.chat_templates.values())
        old_id, new_id = (None if token is None else id_of(token) for token in (old, new))
        role_changes.append(RoleChange(role, old_id, new_id, is_spelled))
    spec = _with_new_ends(spec, old_roles, given.special_tokens, grown)
    spec = _with_lengths(spec, given, grown)
    if unknown := given.special_tokens.get("unk_token"):
        spec = _with_unknown(spec, unknown, grown)
    for key in (key for key in _ENDS if key in values):
        token = config.special_tokens.get(_ENDS[key], "")
        if (id := id_of(token)) is not None:
            spec = post_processor.with_end(spec, (token, id), _SIDES[_ENDS[key]], wanted=values[key])
        elif values[key]:
            raise TokenloomError(f"{key} needs a token to add.", hint=f"Set {_ENDS[key]} too.")
    if not values.keys().isdisjoint(class_settings.KEYS):
        spec = class_settings.apply_settings(spec, config)
    edited = tokens.rebuilt(core, spec, config, core.model_files.with_changes(role_changes))
    for template in given.chat_templates.values():
        edited.chat.check_template(template, has_tools=False)
    return edited


def type_of(key: str, config: Config) -> Any:
    """What the key takes. Raises for a key that cannot be set."""
    heeded = {key: str | None if key in _NAMES else bool for key in class_settings.keys_of(config)}
    known = dict.fromkeys((*ROLES, *config.special_tokens), str | None) | _TYPES | heeded
    if key in known:
        return known[key]
    if key in class_settings.KEYS:
        cause = f"{key} would do nothing, as this tokenizer's class has no such setting."
        raise TokenloomError(
            cause, code="unknown-key", hint="Load the model's own folder, which names its class."
        )
    if key in class_settings.LOAD_ONLY_KEYS:
        cause = f"{key} only shapes a bare vocabulary as it is loaded, and cannot be changed afterwards."
        raise TokenloomError(cause, code="unknown-key", hint="Change the pipeline in tokenizer.json.")
    hint = f"The keys are {', '.join(sorted(known))}."
    if close := difflib.get_close_matches(key.lower(), known, 1, 0.8):
        hint = f"Did you mean {close[0]}?"
    elif key.endswith("_token"):
        hint = f'For a new role, set extra_special_tokens to {{{quoted(key)}: "<token>"}}.'
    raise TokenloomError(f"{quoted(key)} is not a key that can be set.", code="unknown-key", hint=hint)


def _checked(key: str, value: object, config: Config) -> Any:
    try:
        checked = msgspec.convert(value, type_of(key, config))
        msgspec.json.encode(checked)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise TokenloomError(f"{key} cannot be {value!r:.60}: {error}.") from None
    if key == "model_max_length" and checked is not None and checked < 1:
        raise TokenloomError(f"{key} must be at least 1, or None for no limit, not {checked}.")
    if key.endswith("_token") and isinstance(checked, str):
        checked_content(checked)
    if key == "chat_template":
        try:
            texts = list(config_json.read_chat_templates({key: checked}).values())
        except FieldError as error:
            raise TokenloomError(f"{key} cannot be {value!r:.60}: {error}.") from None
        if checked is not None and not (texts and all("{" in text for text in texts)):
            hint = "Give the template itself, not its name or its path."
            raise TokenloomError(f"{key} must be Jinja text, not {value!r:.60}.", hint=hint)
    return checked


def _overlaid(config: Config, given: Config) -> Config:
    """Unlike in a file, None here clears a template or a limit."""
    values: Object = given.raw
    both = config_json.overlaid(config, given)
    if "chat_template" in values:
        # Whether the key is there decides if the template is saved in a file of its own, which stays so.
        raw = {key: value for key, value in both.raw.items() if key != "chat_template" or key in config.raw}
        both = replace(both, chat_templates=given.chat_templates, raw=raw)
    return replace(both, max_length=given.max_length) if "model_max_length" in values else both


def _with_new_ends(spec: Spec, old: Mapping[str, str], new: Mapping[str, str], core: Core) -> Spec:
    def replacement(token: tuple[str, int], side: Side) -> tuple[str, int]:
        holders = [role for role in _SIDES if old.get(role) == token[0]]
        # A token that is both BOS and EOS is the one before a text and the other after it.
        roles = [role for role in holders if _SIDES[role] == side] or holders
        content = next((new[role] for role in roles if role in new), None)
        return token if content is None else (content, core.program.added.ids[content])

    return post_processor.replaced(spec, replacement)


def _with_lengths(spec: Spec, given: Config, core: Core) -> Spec:
    """tokenizer.json's own padding and truncation, which other programs follow."""
    padding, truncation = spec.padding, spec.truncation
    if padding and "pad_token" in given.raw:
        token = given.special_tokens.get("pad_token")
        padding = replace(padding, token=token, id=core.program.added.ids[token]) if token else None
    if padding and given.padding_side:
        padding = replace(padding, direction=given.padding_side)
    if truncation and given.truncation_side:
        truncation = replace(truncation, direction=given.truncation_side)
    if truncation and given.max_length and truncation.max_length > given.max_length:
        stride = truncation.stride if truncation.stride < given.max_length // 2 else 0
        truncation = replace(truncation, max_length=given.max_length, stride=stride)
    return replace(spec, padding=padding, truncation=truncation)


def _with_unknown(spec: Spec, token: str, core: Core) -> Spec:
    """A model that writes an unknown token must write this one."""
    if core.program.unknown_id in (None, core.program.id_of(token)):
        return spec
    if (id := core.program.model.vocabulary.id_of(token)) is None:
        raise TokenloomError(
            f"unk_token must be in the model's own vocabulary, and {quoted(token)} is not.",
            hint="Rename the unknown token instead.",
        )
    model = spec.model
    model = (
        replace(model, unk_id=id) if isinstance(model, models.Unigram) else replace(model, unk_token=token)
    )
    return replace(spec, model=model)
