"""Whether a class can be run with the settings of its config, and the error if it cannot."""

from typing import Any

from tokenloom.errors import LoadError
from tokenloom.formats.fields import FieldError, field
from tokenloom.formats.hf_classes.shapes import TokenizerClass
from tokenloom.formats.hf_classes.table import class_of
from tokenloom.spec.config import Config
from tokenloom.wording import quoted

_GENERIC = (None, "PreTrainedTokenizer", "PreTrainedTokenizerFast", "TokenizersBackend")
_USE_FILE = "Use the model's tokenizer.json if it has one, or transformers."


def setting(config: Config, key: str, default: Any) -> Any:
    """A value of tokenizer_config.json, of the default's type or else a bool. Null counts as absent."""
    kind = bool if default is None else type(default)
    try:
        value = field(config.raw, key, kind | None, "$", None)
    except FieldError as error:
        raise LoadError(
            f"its tokenizer_config.json has a wrong value: {error}.", hint="Correct it."
        ) from None
    return default if value is None else value


def settings_of(cls: TokenizerClass, config: Config) -> dict[str, Any]:
    """The value of each setting that the class heeds."""
    return {key: setting(config, key, default) for key, default in cls.settings.items()}


def unsupported(config: Config, need: str, hint: str = _USE_FILE) -> LoadError:
    """The error for a class that tokenloom cannot run exactly."""
    name = quoted(config.tokenizer_class or "the class of `auto_map`")
    return LoadError(f"{name} is not run here: it needs {need}.", code="unsupported-class", hint=hint)


def check_needs(cls: TokenizerClass, config: Config, *, has_file: bool) -> None:
    """`has_file` says that a tokenizer.json gives the pipeline."""
    for need in (need for need in cls.needs if need.despite_file or not has_file):
        hint = "Use transformers for this model." if need.despite_file else _USE_FILE
        if need.key is None:
            raise unsupported(config, need.what, hint)
        if (value := setting(config, need.key, cls.settings[need.key])) not in need.runs:
            raise unsupported(config, f"{need.what}, as `{need.key}` is {quoted(value)}", hint)


def class_for(config: Config, *shapes: type) -> TokenizerClass | None:
    """The class that is to run a bare vocabulary, which suits these shapes. None if the config names none."""
    auto_map = config.raw.get("auto_map")
    is_remote = bool(auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map)
    if config.tokenizer_class in _GENERIC and not is_remote:
        return None
    cls = class_of(config)
    if cls is None or is_remote:
        hint = f"{_USE_FILE} To read the vocabulary by its format's own rules, load that file alone."
        raise unsupported(config, "Python code that is not part of transformers 4.57", hint)
    check_needs(cls, config, has_file=False)
    if not isinstance(cls.model, shapes):
        files = " and ".join(cls.files.split()) or "no vocabulary"
        raise unsupported(config, f"{files}, not this file", "Correct `tokenizer_class`, or add the files.")
    options = config.raw.get("sp_model_kwargs")
    if options and (not isinstance(options, dict) or any(options.get(key) for key in _ALTERING_OPTIONS)):
        raise unsupported(config, f"`sp_model_kwargs` of {quoted(options)}", "Take them out of the config.")
    whole = config.raw.get("never_split")
    special = [*(cls.roles | config.special_tokens).values(), *config.extra_special_tokens]
    if isinstance(whole, list) and any(word not in special for word in whole):
        raise unsupported(config, "the words of `never_split` kept whole", "Make added tokens of them.")
    return cls


_ALTERING_OPTIONS = ("enable_sampling", "add_bos", "add_eos", "reverse", "emit_unk_piece")
