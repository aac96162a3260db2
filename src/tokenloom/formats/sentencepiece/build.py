"""What the classes of transformers do around a SentencePiece model."""

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import spec_builder, vocabulary
from tokenloom.formats.hf_classes import shapes
from tokenloom.formats.hf_classes.table import TokenizerClass, class_of
from tokenloom.formats.registry import ReadResult
from tokenloom.formats.sentencepiece.model import ESCAPE_SPACES, MARKER, Kind, Model, Piece, spec_of
from tokenloom.formats.spec_builder import literal
from tokenloom.formats.vocabulary import setting
from tokenloom.limits import MAX_UNLISTED_TOKENS
from tokenloom.spec import Spec, normalizers, pre_tokenizers
from tokenloom.spec.config import Config


def build(model: Model, roles: dict[str, str], config: Config) -> ReadResult:
    """`roles` are the file's own. With no known class, the ids are those of sentencepiece."""
    named = class_of(config, shapes.SentencePiece)
    warnings = vocabulary.about_class(config, named, "as sentencepiece reads it")
    cls = named or TokenizerClass("sentencepiece", "", "", {}, shapes.SentencePiece())
    assert isinstance(cls.model, shapes.SentencePiece)
    model = _renumbered(model, cls.model, config)
    if "add_prefix_space" in cls.model.settings and not setting(config, "add_prefix_space", True):
        model = replace(model, add_dummy_prefix=False)
    spec = _adjusted(spec_of(model), cls.model, config)
    vocab = {piece.text: id for id, piece in enumerate(model.pieces)}
    whole = vocabulary.completed(spec, vocab, vocabulary.with_mask_flags(cls, config), roles | cls.roles)
    return ReadResult(whole.with_post_processor(cls.post_processor, config), Config(whole.roles), warnings)


def _renumbered(model: Model, shape: shapes.SentencePiece, config: Config) -> Model:
    pieces = list(model.pieces)
    if shape.fairseq_ids:
        if [piece.text for piece in pieces[:3]] != ["<unk>", "<s>", "</s>"]:
            raise LoadError(
                "its config names XLM-RoBERTa's class, but it does not start with <unk> <s> </s>."
            )
        unknown, start, end = pieces[:3]
        pieces[:3] = start, Piece("<pad>", 0, Kind.CONTROL), end, unknown
    appended = list(shape.appended)
    if "extra_ids" in shape.settings:
        if (count := setting(config, "extra_ids", 100, int)) > MAX_UNLISTED_TOKENS:
            raise spec_builder.too_many_unlisted("extra_ids")
        appended += [f"<extra_id_{number}>" for number in reversed(range(count))]
    present = {piece.text for piece in pieces}
    pieces += [Piece(text, 0, Kind.CONTROL) for text in appended if text not in present]
    return replace(model, pieces=pieces)


def _adjusted(spec: Spec, shape: shapes.SentencePiece, config: Config) -> Spec:
    is_plain = spec.normalizers == (normalizers.Prepend(MARKER), ESCAPE_SPACES) and not spec.pre_tokenizers
    if "legacy" in shape.settings and is_plain and not setting(config, "legacy", True):
        # Only the text's start gets the dummy prefix, and not what follows a special token.
        return replace(
            spec, normalizers=(), pre_tokenizers=(pre_tokenizers.Metaspace(MARKER, "first", False),)
        )
    first: list[normalizers.Normalizer] = []
    if shape.cleans_text:
        first += [normalizers.Replace(literal(quotes), '"') for quotes in ("``", "''")]
        if not setting(config, "keep_accents", False):
            first += [normalizers.NFKD(), normalizers.StripAccents()]
    if shape.lowercase is not None and setting(config, "do_lower_case", shape.lowercase):
        first.append(normalizers.Lowercase())
    if "split_by_punct" in shape.settings and setting(config, "split_by_punct", False):
        raise LoadError(
            "its config sets `split_by_punct`, which is not run.", hint="Use the model's tokenizer.json."
        )
    return replace(spec, normalizers=(*first, *spec.normalizers))
