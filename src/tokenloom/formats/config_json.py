"""tokenizer_config.json and its older companions to a Config, and back. Nothing that they name is run."""

from collections.abc import Iterable
from typing import Any

import msgspec

from tokenloom.formats.fields import FieldError, Id, Object, convert, field
from tokenloom.formats.json_files import json_bytes
from tokenloom.spec import AddedToken
from tokenloom.spec.config import ROLES, Config
from tokenloom.spec.lengths import Direction
from tokenloom.wording import quoted

_NO_LIMIT = 10**20
"""transformers writes 1e30 for no limit, and takes anything above this to mean the same."""
_EXTRA_KEYS = ("additional_special_tokens", "extra_special_tokens")
_ROLE_TABLES = ("extra_special_tokens", "model_specific_special_tokens")


class _Token(msgspec.Struct):
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None
    special: bool = False

    def record(self, id: int, special: bool) -> AddedToken:
        normalized = not special if self.normalized is None else self.normalized
        return AddedToken(id, self.content, self.single_word, self.lstrip, self.rstrip, normalized, special)


def read_config(node: Object) -> Config:
    """tokenizer_config.json, or special_tokens_map.json, whose keys are among the former's."""
    flags: dict[str, AddedToken] = {}
    named = {key: (value, f"$.{key}") for key, value in node.items() if _is_role(key, value)}
    extra: dict[str, None] = {}
    for key in _ROLE_TABLES:
        if isinstance(node.get(key), dict):
            named |= {role: (value, f"$.{key}[{quoted(role)}]") for role, value in node[key].items()}
    for key in _EXTRA_KEYS:
        if not isinstance(node.get(key), dict):
            for index, value in enumerate(field(node, key, list | None, "$", None) or ()):
                extra[_special_token(value, f"$.{key}[{index}]", flags)] = None
    roles = {
        role: _special_token(*named[role], flags)
        for role in dict.fromkeys((*ROLES, *named))
        if role in named and named[role][0] is not None
    }
    return Config(
        special_tokens={role: token for role, token in roles.items() if token},
        extra_special_tokens=tuple(filter(None, extra)),
        token_flags=flags,
        added_tokens=_declared(field(node, "added_tokens_decoder", dict | None, "$", None) or {}),
        chat_templates=read_chat_templates(node),
        max_length=_max_length(node),
        padding_side=field(node, "padding_side", Direction | None, "$", None),
        truncation_side=field(node, "truncation_side", Direction | None, "$", None),
        tokenizer_class=field(node, "tokenizer_class", str | None, "$", None),
        raw={key: value for key, value in node.items() if key != "added_tokens_decoder"},
    )


def read_added_tokens(node: Object, special: Iterable[str]) -> tuple[AddedToken, ...]:
    """added_tokens.json, which has no flags: only the other files tell which tokens are special."""
    special = frozenset(special)
    tokens = (
        _Token(content).record(convert(id, Id, f"$[{quoted(content)}]"), content in special)
        for content, id in node.items()
    )
    return tuple(sorted(tokens, key=lambda token: token.id))


def read_chat_templates(node: Object) -> dict[str, str]:
    path = "$.chat_template"
    value: Any = convert(node.get("chat_template"), str | list[Object] | dict[str, str] | None, path)
    if isinstance(value, list):
        return {
            field(entry, "name", str, f"{path}[{index}]"): field(entry, "template", str, f"{path}[{index}]")
            for index, entry in enumerate(value)
        }
    return value if isinstance(value, dict) else {"default": value} if value else {}


def overlaid(under: Config, over: Config) -> Config:
    """What `over` says, and what `under` says where `over` is silent. A null role is not silent."""
    cancelled = {role for role in under.special_tokens if over.raw.get(role, "") is None}
    roles = under.special_tokens | over.special_tokens
    declared = {token.id: token for token in (*under.added_tokens, *over.added_tokens)}
    return Config(
        {role: roles[role] for role in dict.fromkeys((*ROLES, *roles)) if role in roles.keys() - cancelled},
        tuple(dict.fromkeys((*under.extra_special_tokens, *over.extra_special_tokens))),
        under.token_flags | over.token_flags,
        tuple(declared[id] for id in sorted(declared)),
        over.chat_templates or under.chat_templates,
        over.max_length or under.max_length,
        over.padding_side or under.padding_side,
        over.truncation_side or under.truncation_side,
        over.tokenizer_class or under.tokenizer_class,
        under.raw | over.raw,
    )


def dump(config: Config) -> bytes:
    """In the spelling that transformers 4 and 5 both read. The same bytes for the same Config."""
    # A key that only says "none" is kept: for a role, that turns off the default of the class.
    node = {
        key: value
        for key, value in config.raw.items()
        if not value or not (_is_role(key, value) or key in (*_EXTRA_KEYS, *_ROLE_TABLES, "chat_template"))
    }
    if _max_length(node) is not None:
        node.pop("model_max_length", None)
        node.pop("max_len", None)
    own_roles = {role: token for role, token in config.special_tokens.items() if role not in ROLES}
    templates = config.chat_templates
    stated = {
        "additional_special_tokens": list(config.extra_special_tokens),
        "extra_special_tokens": own_roles,
        "chat_template": templates["default"]
        if list(templates) == ["default"]
        else [{"name": name, "template": text} for name, text in templates.items()],
        "model_max_length": config.max_length,
        "padding_side": config.padding_side,
        "truncation_side": config.truncation_side,
        "tokenizer_class": config.tokenizer_class,
    }
    node |= config.special_tokens | {key: value for key, value in stated.items() if value}
    node["added_tokens_decoder"] = {
        token.id: {name: getattr(token, name) for name in _Token.__struct_fields__}
        for token in config.added_tokens
    }
    return json_bytes(dict(sorted(node.items())))


def _is_role(key: str, value: object) -> bool:
    is_token = isinstance(value, str) or (isinstance(value, dict) and "content" in value)
    return key in ROLES or (key.endswith("_token") and is_token and not key.startswith("add_"))


def _special_token(value: object, path: str, flags: dict[str, AddedToken]) -> str:
    token: str | _Token = convert(value, str | _Token, path)
    if isinstance(token, str):
        return token
    flags[token.content] = token.record(0, special=True)
    return token.content


def _declared(table: Object) -> tuple[AddedToken, ...]:
    path = "$.added_tokens_decoder"
    try:
        tokens = msgspec.convert(table, dict[Id, _Token], str_keys=True)
    except msgspec.ValidationError:
        # msgspec does not say under which key.
        for key, value in table.items():
            convert(value, _Token, f"{path}[{quoted(key)}]")
        raise FieldError(path, "expected ids from 0 to 2**32 - 1 as keys") from None
    return tuple(tokens[id].record(id, tokens[id].special) for id in sorted(tokens))


def _max_length(node: Object) -> int | None:
    key = "model_max_length" if "model_max_length" in node else "max_len"
    length = node.get(key)
    if length is None:
        return None
    if isinstance(length, bool) or not isinstance(length, int | float):
        raise FieldError(f"$.{key}", f"expected a number, got {quoted(length)}")
    return int(length) if 1 <= length <= _NO_LIMIT else None
