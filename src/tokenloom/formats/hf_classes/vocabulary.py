"""What the class in a config adds to a bare vocabulary: its special tokens and its template."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from tokenloom.errors import LoadError, TokenloomWarning
from tokenloom.formats import apply_config, config_json, spec_builder
from tokenloom.formats.fields import FieldError, field, quoted
from tokenloom.formats.hf_classes import table
from tokenloom.formats.load_warnings import guessed
from tokenloom.spec import AddedToken, Spec, post_processors
from tokenloom.spec.config import Config
from tokenloom.spec.record import Record

BERT_TEMPLATE = ("cls A sep", "cls A sep B:1 sep:1")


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

    def with_template(self, single: str, pair: str) -> Spec:
        names = {word.partition(":")[0] for word in pair.split()} - {"A", "B"}
        template = spec_builder.template(single, pair, {name: self.token(name) for name in names})
        return replace(self.spec, post_processors=(template,))

    def with_ends(self, *, bos: bool, eos: bool) -> Spec:
        if not (bos or eos):
            return self.spec
        first = ["bos"] * bos + ["A"] + ["eos"] * eos
        second = (f"{word.replace('A', 'B')}:1" for word in first)
        return self.with_template(" ".join(first), " ".join((*first, *second)))

    def like_roberta(self, start: str, end: str, *, trim_offsets: bool, prefix_space: bool) -> Spec:
        processor = post_processors.Roberta(self.token(end), self.token(start), trim_offsets, prefix_space)
        return replace(self.spec, post_processors=(processor,))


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


def with_stripping_mask(config: Config, default: str) -> Config:
    """Some classes let the mask token take the space before it."""
    mask = config.special_tokens.get("mask_token", default)
    return replace(
        config, token_flags={mask: AddedToken(0, mask, lstrip=True, special=True)} | config.token_flags
    )


def setting(config: Config, key: str, default: Any, kind: type = bool) -> Any:
    try:
        value = field(config.raw, key, kind | None, "$", None)
    except FieldError as error:
        raise LoadError(
            f"its tokenizer_config.json has a wrong value: {error}.", hint="Correct it."
        ) from None
    return default if value is None else value


def family_among(config: Config, *names: str) -> str | None:
    family = table.class_of(config)
    return family.name if family and family.name in names else None


def about_class(config: Config, family: str | None, read_as: str) -> tuple[TokenloomWarning, ...]:
    """A class that is not modelled here may split or number in its own way."""
    name = config.tokenizer_class
    if family or name in (None, table.GENERIC_CLASS, "TokenizersBackend"):
        return ()
    return (
        guessed(f"the config names {quoted(name)}, whose code is not run, and the file is read {read_as}."),
    )
