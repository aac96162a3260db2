"""The vocab.json of a speech model with CTC: a token for each character, and a blank that parts repeats."""

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import spec_builder, vocabulary
from tokenloom.formats.fields import Object
from tokenloom.formats.hf_classes import CLASSES, TokenizerClass
from tokenloom.formats.hf_classes.support import setting, settings_of
from tokenloom.formats.registry import ReadResult
from tokenloom.formats.spec_builder import literal
from tokenloom.spec import AddedToken, Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.traits import raw
from tokenloom.wording import quoted

_BRACKETED = {"unk_token": "[UNK]", "pad_token": "[PAD]"}


def of_language(node: Object, config: Config) -> object:
    """A multilingual model has a vocabulary for each language."""
    if not node or not all(isinstance(value, dict) for value in node.values()):
        return node
    language = setting(config, "target_lang", "")
    if language not in node:
        raise LoadError(
            f"this file has a vocabulary for each of {quoted(list(node))}.",
            hint="Name one as `target_lang` in its tokenizer_config.json.",
        )
    return node[language]


def is_one(vocab: dict[str, int], config: Config) -> bool:
    is_spelling = sum(len(token) == 1 for token in vocab) * 2 > len(vocab)
    has_blank = "<pad>" in vocab or "[PAD]" in vocab or "pad_token" in config.special_tokens
    return is_spelling and has_blank


def build(vocab: dict[str, int], named: TokenizerClass | None, config: Config) -> ReadResult:
    cls = named or CLASSES["Wav2Vec2CTC"]
    cls = replace(
        cls, roles=cls.roles | {role: token for role, token in _BRACKETED.items() if token in vocab}
    )
    roles, settings = cls.roles | config.special_tokens, settings_of(cls, config)
    blank, delimiter = roles["pad_token"], roles.get("word_delimiter_token", "|")
    # `do_lower_case` means that the vocabulary is in capitals and the text is not.
    capitals = [token for token in vocab if len(token) == 1 and token != token.lower()]
    cases = [(token.lower(), token) for token in capitals] if settings["do_lower_case"] else []
    ligatures = [(char, char.upper()) for char in "ßﬀﬁﬂﬃﬄﬅﬆ" if cases]
    space = settings["replace_word_delimiter_char"]
    # The class adds each longer token of the vocabulary anew, with flags of its own.
    stripping = (
        replace(token, lstrip=True, rstrip=True)
        if len(token.content) > 1 and token.content in vocab
        else token
        for token in config.added_tokens
    )
    config = replace(config, added_tokens=tuple(stripping), token_flags={})
    vocabulary.require(vocab, roles["unk_token"])
    spec = Spec(
        models.WordLevel(raw(vocab), roles["unk_token"]),
        tuple(
            AddedToken(
                id, token, lstrip=True, rstrip=True, special=token != blank and token in roles.values()
            )
            for token, id in vocab.items()
            if len(token) > 1
        ),
        tuple(normalizers.Replace(literal(old), new) for old, new in ((" ", delimiter), *cases, *ligatures)),
        (pre_tokenizers.FixedLength(1),),
        decoders=(
            decoders.CTC(blank, delimiter, cleanup=False),
            *(decoders.Replace(literal(old), new) for new, old in ((space, delimiter), *cases)),
            decoders.Fuse(),
            decoders.Replace(spec_builder.regex(r"\A +| +\z"), ""),
        ),
    )
    return vocabulary.assembled(spec, vocab, cls, config, is_named=named is not None)
