"""Most classes of transformers 5 take only the vocabulary from the file, and impose their own pipeline."""

from msgspec.structs import replace

from tokenloom.formats.hf_classes import TokenizerClass, class_of, shapes
from tokenloom.formats.vocab_files import byte_level_bpe
from tokenloom.spec import Spec, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.record import Pattern, PrependScheme

_SPACE = Pattern(" ", is_regex=False)


def rebuilding_class(config: Config, is_byte_level: bool) -> TokenizerClass | None:
    """The config's class, if it imposes a pipeline that is known here."""
    cls = class_of(config)
    if cls is None or cls.rebuilds_as is None or "auto_map" in config.raw:
        return None
    # AutoTokenizer sees that its Llama class cannot suit a byte-level file, and takes the generic one.
    return None if cls.rebuild == "llama" and is_byte_level else cls


def tokens_around_text(cls: TokenizerClass, config: Config) -> list[str]:
    """The last follows a text, and any other precedes it. Empty if the file's post-processor is kept."""
    roles = cls.roles | config.special_tokens
    match cls.post_processor:
        case shapes.Template(single):
            return [roles[f"{word}_token"] for word in single.split() if word != "A"]
        case shapes.Roberta(start, end):
            return [roles[f"{start}_token"], roles[f"{end}_token"]]
    return []


def rebuilt_spec(cls: TokenizerClass, config: Config, spec: Spec) -> Spec | None:
    """`spec` with the class's normalizers, pre-tokenizers and model. None if the vocabulary does not fit."""
    model = _model(cls, spec.model, config.special_tokens.get("unk_token"))
    if model is None:
        return None
    maps = [one for one in spec.normalizers if isinstance(one, normalizers.Precompiled)]
    spec = replace(spec, normalizers=(), model=model)
    prefix_space = config.raw.get("add_prefix_space")
    match cls.rebuild:
        case "byte-level" if isinstance(model, models.BPE) and isinstance(cls.model, shapes.ByteLevelBpe):
            own = byte_level_bpe.pipeline(model, cls.model, bool(prefix_space))
            return replace(spec, normalizers=own.normalizers, pre_tokenizers=own.pre_tokenizers)
        case "llama":
            scheme: PrependScheme = "always" if config.raw.get("legacy") else "first"
            metaspace = pre_tokenizers.Metaspace("▁", "never" if prefix_space is False else scheme, False)
            return replace(spec, pre_tokenizers=(metaspace,))
        case "gemma":
            split = pre_tokenizers.Split(_SPACE, "MergedWithPrevious", False)
            return replace(spec, normalizers=(normalizers.Replace(_SPACE, "▁"),), pre_tokenizers=(split,))
        case "t5" | "xlm_roberta":
            scheme = "never" if prefix_space is False and cls.rebuild != "t5" else "always"
            words = pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace("▁", scheme)
            return replace(spec, normalizers=tuple(maps[:1]), pre_tokenizers=words)
    strips = config.raw.get("strip_accents")
    normalizer = normalizers.Bert(
        handle_chinese_chars=bool(config.raw.get("tokenize_chinese_chars", True)),
        strip_accents=None if strips is None else bool(strips),
        lowercase=bool(config.raw.get("do_lower_case", True)),
    )
    return replace(spec, normalizers=(normalizer,), pre_tokenizers=(pre_tokenizers.Bert(),))


def _model(cls: TokenizerClass, model: models.Model, unknown: str | None) -> models.Model | None:
    """The file's own record where the class's would do the same, which saves compiling it again."""
    if cls.rebuilds_as is models.WordPiece and not isinstance(model, models.Unigram):
        return models.WordPiece(model.vocab, unknown or "[UNK]")
    if type(model) is not cls.rebuilds_as:
        return None
    if isinstance(model, models.Unigram):
        return models.Unigram(model.vocab, 2 if cls.rebuild == "t5" else 3)
    assert isinstance(model, models.BPE)
    falls_back = cls.rebuild in ("llama", "gemma")
    imposed = models.BPE(
        model.vocab,
        model.merges,
        unk_token=(unknown or "<unk>") if cls.rebuild == "gemma" else None,
        fuse_unk=falls_back,
        byte_fallback=falls_back,
    )
    affixes = {
        key: getattr(model, key) or None for key in ("continuing_subword_prefix", "end_of_word_suffix")
    }
    return model if replace(model, **affixes) == imposed else imposed
