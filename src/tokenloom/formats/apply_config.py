"""A Config applied to a Spec. The Spec's pipeline stands; the config adds tokens, their flags and roles."""

from msgspec.structs import replace

from tokenloom.formats import config_json
from tokenloom.formats.hf_classes import table
from tokenloom.spec import AddedToken, Spec, decoders
from tokenloom.spec.config import Config


def apply_config(spec: Spec, config: Config) -> tuple[Spec, Config]:
    """The Spec with the config's tokens, and the Config with the defaults of its class.

    As in transformers, declared ids only set the order of new tokens, and the named ones come last.
    """
    declared = {token.content: token for token in config.added_tokens if token.content}
    named = dict.fromkeys((*config.special_tokens.values(), *config.extra_special_tokens))
    tokens = [_with_flags(token, declared.get(token.content), named) for token in spec.added_tokens]
    present = {token.content for token in tokens}
    tokens += [
        replace(token, special=True) if content in named else token
        for content, token in declared.items()
        if content not in present
    ]
    present.update(declared)
    tokens += [
        config.token_flags.get(content, AddedToken(0, content, special=True))
        for content in named
        if content not in present
    ]
    present.update(named)
    # Skipped as special tokens, CTC's blank would no longer part doubled letters, nor its delimiter words.
    # Without a class, the file's own flags stand, as they do in the reference engine.
    for step in spec.decoders or ():
        if isinstance(step, decoders.CTC):
            read = {step.pad_token, step.word_delimiter_token}
            if not table.class_of(config):
                read -= {token.content for token in spec.added_tokens if token.special}
            tokens = [replace(token, special=False) if token.content in read else token for token in tokens]
    # A default never adds a token: nothing in the files says that the model has it.
    defaults = table.defaults_of(config)
    roles = {role: token for role, token in defaults.special_tokens.items() if token in present}
    completed = config_json.overlaid(replace(defaults, special_tokens=roles), config)
    return replace(spec, added_tokens=tuple(tokens)), completed


def _with_flags(token: AddedToken, declared: AddedToken | None, named: dict[str, None]) -> AddedToken:
    if declared is None or declared == token:
        return token
    return replace(declared, id=token.id, special=token.special or declared.special or token.content in named)
