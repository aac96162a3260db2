"""What the class in a config adds to a bare vocabulary: its special tokens and its template."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from tokenloom.errors import LoadError, TokenloomWarning
from tokenloom.formats import apply_config, config_json, spec_builder
from tokenloom.formats.fields import FieldError, field, quoted
from tokenloom.formats.hf_classes import shapes
from tokenloom.formats.hf_classes.table import GENERIC_CLASS, TokenizerClass
from tokenloom.formats.load_warnings import guessed
from tokenloom.spec import AddedToken, Spec, post_processors
from tokenloom.spec.config import Config
from tokenloom.spec.record import Record


class Vocabulary(Record, frozen=True):
    """A Spec with every token that the class and the config add, and all its ids."""

    spec: Spec
    roles: dict[str, str]
    ids: Mapping[str, int]

    def token(self, name: str) -> tuple[str, int]:
        """By its role, such as `cls`, or its text."""
        token = self.roles.get(f"{name}_token", name)
        if token not in self.ids:
            raise LoadError(
                f"the vocabulary has no {quoted(name)} token, which this kind of tokenizer needs.",
                hint="It is cut off or of another kind, or needs its tokenizer_config.json.",
            )
        return token, self.ids[token]

    def with_template(self, shape: shapes.Template) -> Spec:
        words = (word.partition(":")[0] for word in shape.pair.split())
        names = [word for word in words if word not in ("A", "B")]
        template = spec_builder.template(shape.single, shape.pair, {name: self.token(name) for name in names})
        return replace(self.spec, post_processors=(template,))

    def with_ends(self, *, bos: bool, eos: bool) -> Spec:
        if not (bos or eos):
            return self.spec
        first = ["bos"] * bos + ["A"] + ["eos"] * eos
        second = (f"{word.replace('A', 'B')}:1" for word in first)
        return self.with_template(shapes.Template(" ".join(first), " ".join((*first, *second))))

    def with_post_processor(self, shape: shapes.PostProcessor, config: Config) -> Spec:
        match shape:
            case shapes.Template():
                return self.with_template(shape)
            case shapes.Ends():
                bos = setting(config, "add_bos_token", shape.bos and "bos_token" in self.roles)
                return self.with_ends(bos=bos, eos=setting(config, "add_eos_token", False))
            case shapes.Roberta():
                heeded = config if shape.heeds_config else Config()
                trims = setting(heeded, "trim_offsets", shape.trim_offsets)
                prefix_space = setting(heeded, "add_prefix_space", False)
                step = post_processors.Roberta(
                    self.token(shape.end), self.token(shape.start), trims, prefix_space
                )
                return replace(self.spec, post_processors=(step,))
            case shapes.WhisperPrompt():
                start = " ".join(f"<|{name}|>" for name in _whisper_start(config))
                return self.with_template(shapes.Template(f"{start} A eos", f"{start} A B:1 eos:1"))


def _whisper_start(config: Config) -> list[str]:
    chosen = (setting(config, key, "", str).lower() for key in ("language", "task"))
    untimed = [] if setting(config, "predict_timestamps", False) else ["notimestamps"]
    return ["startoftranscript", *(re.sub(r"\W", "-", name) for name in chosen if name), *untimed]


def completed(spec: Spec, vocab: Mapping[str, int], config: Config, defaults: dict[str, str]) -> Vocabulary:
    """`defaults` are tokens by role. Each counts if the config is silent and the vocabulary has it."""
    declared = {token.content for token in (*spec.added_tokens, *config.added_tokens)}
    known = {role: token for role, token in defaults.items() if token in vocab or token in declared}
    roles = config_json.overlaid(Config(known), config).special_tokens
    # Flags that the config spells out for a token with a role.
    tokens = (config.token_flags.get(token.content, token) for token in spec.added_tokens)
    spec, _ = apply_config.apply_config(
        replace(spec, added_tokens=tuple(tokens)), replace(config, special_tokens=roles)
    )
    ids = dict(vocab)
    for token in spec.added_tokens:
        ids.setdefault(token.content, len(ids))
    numbered = tuple(replace(token, id=ids[token.content]) for token in spec.added_tokens)
    return Vocabulary(replace(spec, added_tokens=numbered), roles, ids)


def with_mask_flags(cls: TokenizerClass, config: Config) -> Config:
    """Some classes let the mask token take the space before it."""
    if not cls.mask_takes_space:
        return config
    mask = config.special_tokens.get("mask_token", cls.roles["mask_token"])
    return replace(
        config, token_flags={mask: AddedToken(0, mask, lstrip=True, special=True)} | config.token_flags
    )


def setting(config: Config, key: str, default: Any, kind: type = bool) -> Any:
    """A value of tokenizer_config.json. Null counts as absent."""
    try:
        value = field(config.raw, key, kind | None, "$", None)
    except FieldError as error:
        raise LoadError(
            f"its tokenizer_config.json has a wrong value: {error}.", hint="Correct it."
        ) from None
    return default if value is None else value


def about_class(config: Config, cls: TokenizerClass | None, read_as: str) -> tuple[TokenloomWarning, ...]:
    """A class that is not modelled here may split or number in its own way."""
    name = config.tokenizer_class
    if cls or name in (None, GENERIC_CLASS, "TokenizersBackend"):
        return ()
    return (
        guessed(f"the config names {quoted(name)}, whose code is not run, and the file is read {read_as}."),
    )
