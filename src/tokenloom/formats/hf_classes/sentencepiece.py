"""A .model file, with what the class in its config does around SentencePiece."""

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import spec_builder
from tokenloom.formats.hf_classes import table, vocabulary
from tokenloom.formats.hf_classes.vocabulary import setting
from tokenloom.formats.sentencepiece import model_file
from tokenloom.formats.sentencepiece.model import ESCAPE_SPACES, MARKER, Kind, Model, Piece, spec_of
from tokenloom.formats.spec_builder import ReadResult, literal
from tokenloom.limits import MAX_UNLISTED_TOKENS
from tokenloom.spec import Spec, normalizers, pre_tokenizers
from tokenloom.spec.config import Config

_TEMPLATES = {
    "t5": ("A eos", "A eos B eos"),
    "xlm_roberta": ("bos A eos", "bos A eos eos B eos"),
    "albert": vocabulary.BERT_TEMPLATE,
    "deberta_v2": vocabulary.BERT_TEMPLATE,
    "xlnet": ("A sep cls:2", "A sep B:1 sep:1 cls:2"),
}
_STARTING_WITH_BOS = ("llama", "gemma")


def read(data: bytes, config: Config) -> ReadResult:
    model, roles = model_file.parse(data)
    family = vocabulary.family_among(config, *_TEMPLATES, *_STARTING_WITH_BOS)
    warnings = vocabulary.about_class(config, family, "as sentencepiece reads it")
    if family:
        model = _renumbered(model, family, config)
        roles |= table.CLASSES[family].roles
    if family in ("xlm_roberta", "xlnet"):
        config = vocabulary.with_stripping_mask(config, "<mask>")
    if family in ("llama", "xlm_roberta") and not setting(config, "add_prefix_space", True):
        model = replace(model, add_dummy_prefix=False)
    spec = _adjusted(spec_of(model), family, config)
    vocab = {piece.text: id for id, piece in enumerate(model.pieces)}
    whole = vocabulary.completed(spec, vocab, config, roles)
    if family in _TEMPLATES:
        spec = whole.with_template(*_TEMPLATES[family])
    else:
        bos = setting(config, "add_bos_token", family is not None and "bos_token" in whole.roles)
        spec = whole.with_ends(bos=bos, eos=setting(config, "add_eos_token", False))
    return ReadResult(spec, Config(whole.roles), warnings)


def _renumbered(model: Model, family: str, config: Config) -> Model:
    pieces = list(model.pieces)
    if family == "xlm_roberta":
        if [piece.text for piece in pieces[:3]] != ["<unk>", "<s>", "</s>"]:
            raise LoadError(
                "its config names XLM-RoBERTa's class, but it does not start with <unk> <s> </s>."
            )
        unknown, start, end = pieces[:3]
        pieces[:3] = start, Piece("<pad>", 0, Kind.CONTROL), end, unknown
    appended = {"xlm_roberta": ["<mask>"], "deberta_v2": ["[MASK]"]}.get(family, [])
    if family == "t5":
        if (count := setting(config, "extra_ids", 100, int)) > MAX_UNLISTED_TOKENS:
            raise spec_builder.too_many_unlisted("extra_ids")
        appended = [f"<extra_id_{number}>" for number in reversed(range(count))]
    present = {piece.text for piece in pieces}
    pieces += [Piece(text, 0, Kind.CONTROL) for text in appended if text not in present]
    return replace(model, pieces=pieces)


def _adjusted(spec: Spec, family: str | None, config: Config) -> Spec:
    is_plain = spec.normalizers == (normalizers.Prepend(MARKER), ESCAPE_SPACES) and not spec.pre_tokenizers
    if family == "llama" and is_plain and not setting(config, "legacy", True):
        # Only the text's start gets the dummy prefix, and not what follows a special token.
        return replace(
            spec, normalizers=(), pre_tokenizers=(pre_tokenizers.Metaspace(MARKER, "first", False),)
        )
    first: list[normalizers.Normalizer] = []
    if family in ("albert", "xlnet"):
        first += [normalizers.Replace(literal(quotes), '"') for quotes in ("``", "''")]
        if not setting(config, "keep_accents", False):
            first += [normalizers.NFKD(), normalizers.StripAccents()]
    if family in ("albert", "xlnet", "deberta_v2") and setting(config, "do_lower_case", family == "albert"):
        first.append(normalizers.Lowercase())
    if family == "deberta_v2" and setting(config, "split_by_punct", False):
        raise LoadError(
            "its config sets `split_by_punct`, which is not run.", hint="Use the model's tokenizer.json."
        )
    return replace(spec, normalizers=(*first, *spec.normalizers))
