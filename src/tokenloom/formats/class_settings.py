"""The settings of a config that count with a tokenizer.json too, and so can be changed after loading."""

from msgspec.structs import replace

from tokenloom import _kernel
from tokenloom.errors import LoadError
from tokenloom.formats.hf_classes import shapes
from tokenloom.formats.hf_classes.shapes import TokenizerClass
from tokenloom.formats.hf_classes.support import check_needs, setting
from tokenloom.formats.hf_classes.table import CLASSES, class_of
from tokenloom.formats.wrong_file import damaged
from tokenloom.spec import Spec, decoders, models, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.record import Pattern

_TEMPLATE_KEYS = {
    shapes.Language: {"src_lang", "tgt_lang", "legacy_behaviour"},
    shapes.WhisperPrompt: {"language", "task", "predict_timestamps"},
}
_ANY_CLASS_KEYS = frozenset({"fix_mistral_regex", "split_special_tokens"})
KEYS = _ANY_CLASS_KEYS.union(*_TEMPLATE_KEYS.values())
"""What some class heeds after loading."""
LOAD_ONLY_KEYS = frozenset(key for cls in CLASSES.values() for key in cls.settings) - KEYS - {"padding_side"}
"""What only shapes the pipeline that a class builds from a bare vocabulary."""

_LARGEST_UNFIXED = 100_000
"""transformers takes a vocabulary up to this size for one that never had Mistral's pattern."""


def keys_of(config: Config) -> frozenset[str]:
    """Those of `KEYS` that the config's class heeds."""
    cls = class_of(config)
    return _ANY_CLASS_KEYS.union(_TEMPLATE_KEYS.get(type(cls.post_processor), ()) if cls else ())


def apply_settings(spec: Spec, config: Config) -> Spec:
    """The Spec with the template, the split and the decoder that the config asks for. Twice is as once."""
    if setting(config, "fix_mistral_regex", False):
        spec = _with_mistral_split(spec)
    cls = class_of(config)
    if cls is None:
        return spec
    check_needs(cls, config, has_file=True)
    keys = _TEMPLATE_KEYS.get(type(cls.post_processor))
    # The file of a translator has the language that it was last used with, which transformers never keeps.
    if keys and (isinstance(cls.post_processor, shapes.Language) or keys & config.raw.keys()):
        from tokenloom.formats import vocabulary

        whole = vocabulary.completed(spec, _vocabulary(spec).to_dict(), config, cls.roles)
        spec = replace(spec, post_processors=whole.with_post_processor(cls, config).post_processors)
    return _with_decoder(spec, cls, config)


def _vocabulary(spec: Spec) -> _kernel.Vocabulary:
    is_scored = isinstance(spec.model, models.Unigram)
    try:
        return (_kernel.Vocabulary.from_scored if is_scored else _kernel.Vocabulary.from_object)(
            spec.model.vocab
        )
    except _kernel.Malformed:
        raise damaged("vocabulary", "it is no table of tokens") from None


def _with_mistral_split(spec: Spec) -> Spec:
    if len(_vocabulary(spec)) <= _LARGEST_UNFIXED:
        return spec
    if not spec.pre_tokenizers or not isinstance(spec.pre_tokenizers[0], pre_tokenizers.Split):
        raise LoadError(
            "its config sets `fix_mistral_regex`, but it has no split pattern to replace.",
            hint="Take the setting out.",
        )
    from tokenloom.formats import named_encodings, spec_builder

    split = spec_builder.isolating(named_encodings.by_case(r"\p{N}", contractions=False))
    return replace(spec, pre_tokenizers=(split, *spec.pre_tokenizers[1:]))


def _with_decoder(spec: Spec, cls: TokenizerClass, config: Config) -> Spec:
    """Some classes finish in Python what their file's decoder leaves."""
    chain = spec.decoders or ()
    suffix = spec.model.end_of_word_suffix if isinstance(spec.model, models.BPE) else None
    is_clip = isinstance(cls.model, shapes.ByteLevelBpe) and cls.model.split == "clip"
    if is_clip and suffix and [type(step) for step in chain] == [decoders.ByteLevel]:
        spaces = decoders.Replace(Pattern(suffix, is_regex=False), " ")
        return replace(spec, decoders=(*chain, spaces, decoders.TRIM))
    blank = config.special_tokens.get("pad_token")
    if cls.collapses_repeats and blank and not any(isinstance(step, decoders.CTC) for step in chain):
        return replace(spec, decoders=(decoders.CTC(blank, blank, cleanup=False), *chain))
    return spec
