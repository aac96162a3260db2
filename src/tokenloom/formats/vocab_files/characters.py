"""Classes that give each byte or each character an id."""

from collections.abc import Iterable

from msgspec.structs import replace

from tokenloom.formats import spec_builder, vocabulary
from tokenloom.formats.hf_classes import TokenizerClass, shapes
from tokenloom.formats.hf_classes.support import class_for, settings_of
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.spec_builder import literal, regex
from tokenloom.spec import AddedToken, Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.traits import raw
from tokenloom.unicode.byte_alphabet import spelled

_CODE_POINTS, _SURROGATES = range(0x110000), range(0xD800, 0xE000)
_EACH = (pre_tokenizers.FixedLength(1),)


def read_without_file(request: ReadRequest) -> ReadResult:
    config = request.config
    cls = class_for(config, shapes.Bytes, shapes.CodePoints)
    assert cls is not None
    if isinstance(cls.model, shapes.Bytes):
        return _bytes(cls, cls.model, config)
    vocab = {f"<U+{code:X}>" if code in _SURROGATES else chr(code): code for code in _CODE_POINTS}
    # Every character is there, so the unknown token is never needed.
    model = models.WordLevel(raw(vocab), "<unk>")
    return vocabulary.assembled(Spec(model, pre_tokenizers=_EACH, decoders=()), vocab, cls, config)


def _bytes(cls: TokenizerClass, shape: shapes.Bytes, config: Config) -> ReadResult:
    first = vocabulary.tokens_named(shape.first, cls, config)
    alphabet = {byte: spelled(bytes([byte])) for byte in range(256)}
    tokens = [*first, *list(alphabet.values())[len(first) if shape.overlap else 0 :]]
    extra = vocabulary.sentinels(settings_of(cls, config))
    vocab = vocabulary.with_declared({token: id for id, token in enumerate(tokens)}, config)
    model: models.Model = models.BPE(raw(vocab), raw([]))
    if shape.overlap:
        own = {token: byte for byte, token in alphabet.items()}
        inner = models.BPE(raw(own), raw([]), unk_token=alphabet[0])
        model = models.Renumbered(model.vocab, first[0], inner, tuple((byte,) for byte in alphabet))
    roles = (cls.roles | config.special_tokens).values()
    added = tuple(AddedToken(0, token) for token in first if token not in roles)
    spec = Spec(model, added, pre_tokenizers=(spec_builder.BYTE_MAP,), decoders=(decoders.ByteLevel(),))
    return vocabulary.assembled(spec, vocab, replace(cls, extra_tokens=extra), config)


def build(vocab: dict[str, int], cls: TokenizerClass, config: Config) -> ReadResult:
    """For a vocab.json of characters."""
    assert isinstance(cls.model, shapes.Characters)
    settings, roles = settings_of(cls, config), cls.roles | config.special_tokens
    whole = vocabulary.with_declared(vocab, config)
    whole.setdefault(roles["unk_token"], len(whole))
    spec = Spec(models.WordLevel(raw(whole), roles["unk_token"]), pre_tokenizers=_EACH, decoders=())
    result = vocabulary.assembled(spec, whole, cls, config)
    if settings.get("language") == "ron":
        result = _with_normalizers(result, normalizers.Replace(literal("ț"), "ţ"))
    if settings.get("normalize"):
        result = _filtered(result, [token for token in vocab if len(token) == 1], roles["unk_token"])
    if settings.get("add_blank"):
        result = _with_blanks(result, min(vocab, key=vocab.__getitem__, default=roles["unk_token"]))
    return result


def _filtered(result: ReadResult, known: list[str], unknown: str) -> ReadResult:
    """Text is lower-cased where the vocabulary lacks the capital, and loses what is still unknown."""
    spec, config = result.spec, result.config
    lowering: list[normalizers.Normalizer] = [normalizers.Lowercase()]
    if any(char != char.lower() for char in known):
        capitals = {char.upper() for char in known if len(char.upper()) == 1} - {*known}
        lowering = [normalizers.Replace(literal(char), char.lower()) for char in sorted(capitals)]
    dropping = normalizers.Replace(regex(_none_of(known)), ""), normalizers.Strip(True, True)

    def kept(tokens: Iterable[AddedToken]) -> tuple[AddedToken, ...]:
        """The class filters before it looks for tokens, so no text spells the unknown one."""
        return tuple(
            replace(token, normalized=token.content in known)
            for token in tokens
            if token.content != unknown or unknown in known
        )

    steps = (*lowering, *spec.normalizers, *dropping)
    roles = {role: token for role, token in config.special_tokens.items() if role != "unk_token"}
    return replace(
        result,
        spec=replace(spec, normalizers=steps, added_tokens=kept(spec.added_tokens)),
        config=replace(config, special_tokens=roles, added_tokens=kept(config.added_tokens)),
    )


def _with_blanks(result: ReadResult, blank: str) -> ReadResult:
    """The blank goes on both sides of each character that is not an added token, once between two."""
    other = _none_of(token.content for token in result.spec.added_tokens if len(token.content) == 1)
    result = _with_normalizers(result, normalizers.Replace(regex(f"(?={other})|(?<={other})"), blank))
    split = spec_builder.isolating(rf"{spec_builder.escaped(blank)}|[\s\S]")
    return replace(result, spec=replace(result.spec, pre_tokenizers=(split,)))


def _with_normalizers(result: ReadResult, step: normalizers.Normalizer) -> ReadResult:
    return replace(result, spec=replace(result.spec, normalizers=(*result.spec.normalizers, step)))


def _none_of(chars: Iterable[str]) -> str:
    listed = spec_builder.escaped(chars)
    return f"[^{listed}]" if listed else r"[\s\S]"
