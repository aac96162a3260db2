"""Which of a folder's config files are read, and who wins. The rules are those of transformers."""

from typing import NamedTuple

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import config_json
from tokenloom.formats.fields import Object, reading
from tokenloom.formats.folders import File, Folder
from tokenloom.formats.hf_classes import table
from tokenloom.formats.json_files import object_in, text_of
from tokenloom.formats.wrong_file import check_start
from tokenloom.spec import AddedToken
from tokenloom.spec.config import Config

CONFIG = "tokenizer_config.json"
TOKEN_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
TEMPLATE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"
PROCESSOR_TEMPLATE = "chat_template.json"
MODEL_CONFIG = "config.json"


class ConfigFile(NamedTuple):
    """What one file says by itself."""

    file: File
    config: Config


def read_paired(file: File) -> ConfigFile:
    node = object_in(file)
    if isinstance(node.get("model"), dict) or "architectures" in node:
        kind = "a model's config" if "architectures" in node else "a tokenizer.json"
        hint = "Pass that file as the config."
        raise LoadError(f"this is {kind}, not a {CONFIG}.", hint=hint).at(file.origin)
    return _config_file(file, node)


def read_folder(folder: Folder) -> tuple[Config, dict[str, ConfigFile]]:
    """The Config, and by name each file that has a part in it."""
    by_name: dict[str, ConfigFile] = {}
    config, has_table = Config(), False
    if file := folder.find(CONFIG):
        node = object_in(file)
        by_name[CONFIG] = _config_file(file, node)
        config, has_table = by_name[CONFIG].config, "added_tokens_decoder" in node
    if not has_table and (file := folder.find(TOKEN_MAP)):
        by_name[TOKEN_MAP] = _config_file(file, object_in(file))
        # Its keys are not settings to keep, except a role that it cancels.
        cancelled = {key: None for key, value in by_name[TOKEN_MAP].config.raw.items() if value is None}
        config = config_json.overlaid(config, replace(by_name[TOKEN_MAP].config, raw=cancelled))
    if not has_table and (file := folder.find(ADDED_TOKENS)):
        special = (*config.special_tokens.values(), *config.extra_special_tokens)
        with reading(file.origin):
            tokens = config_json.read_added_tokens(object_in(file), special)
        by_name[ADDED_TOKENS] = ConfigFile(file, Config(added_tokens=tokens))
        config = replace(config, added_tokens=tokens)
    if templates := _template_files(folder, has_template=bool(config.chat_templates)):
        by_name |= templates
        texts = {name: text for _, own in templates.values() for name, text in own.chat_templates.items()}
        config = replace(config, chat_templates=texts)
    if config.tokenizer_class is None and (file := folder.find(MODEL_CONFIG)):
        model = model_settings(folder) or {}
        if not isinstance(named := model.get("tokenizer_class"), str):
            named = table.class_of_model_type(str(model.get("model_type")))
        by_name[MODEL_CONFIG] = ConfigFile(file, Config(tokenizer_class=named))
        config = replace(config, tokenizer_class=named)
    return config, by_name


def yielding_to(tokens: tuple[AddedToken, ...], config: Config) -> Config:
    """added_tokens.json has no flags, so what tokenizer.json says of the same id or token stands."""
    ids, contents = {token.id for token in tokens}, {token.content for token in tokens}
    kept = (token for token in config.added_tokens if token.id not in ids and token.content not in contents)
    return replace(config, added_tokens=tuple(kept))


def _config_file(file: File, node: Object) -> ConfigFile:
    with reading(file.origin):
        return ConfigFile(file, config_json.read_config(node))


def _template_files(folder: Folder, has_template: bool) -> dict[str, ConfigFile]:
    names = {TEMPLATE: "default"} | {
        f"{TEMPLATE_FOLDER}/{name}": name.removesuffix(".jinja")
        for name in folder.names(TEMPLATE_FOLDER)
        if name.endswith(".jinja") and not name.startswith(".")
    }
    found = {}
    for file_name, name in names.items():
        if file := folder.find(file_name):
            data = file.read()
            if data.startswith((b"version https://git-lfs.", b"<!DOCTYPE html", b"<!doctype html")):
                with reading(file.origin):
                    check_start(data)
            text = text_of(data, file.origin).replace("\r\n", "\n")
            # An empty file, as a failed download leaves, would render every chat as nothing.
            if text.strip():
                found[file_name] = ConfigFile(file, Config(chat_templates={name: text}))
    if not found and not has_template and (file := folder.find(PROCESSOR_TEMPLATE)):
        with reading(file.origin):
            templates = config_json.read_chat_templates(object_in(file))
        found[PROCESSOR_TEMPLATE] = ConfigFile(file, Config(chat_templates=templates))
    return found


def model_settings(folder: Folder, name: str = MODEL_CONFIG) -> Object | None:
    """Any program may keep a config.json, so one that cannot be parsed is passed over."""
    file = folder.find(name)
    try:
        return object_in(file) if file else None
    except LoadError:
        return None
