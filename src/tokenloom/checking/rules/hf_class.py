"""Most classes of transformers 5 take only the vocabulary from the file, and impose their own pipeline."""

from collections.abc import Iterator

from msgspec.structs import replace

from tokenloom.checking import search
from tokenloom.checking.context import MODEL_CONFIG, LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.rules import post_processor
from tokenloom.checking.rules.portability import generic_class
from tokenloom.checking.wording import id_list
from tokenloom.errors import LoadError
from tokenloom.formats.config_files import CONFIG
from tokenloom.formats.hf_classes import GENERIC_CLASS, class_of
from tokenloom.formats.loader import TOKENIZER_FILE
from tokenloom.spec import Spec, models, normalizers, post_processors, pre_tokenizers
from tokenloom.spec.record import Pattern, PrependScheme

_QWEN2_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPACE = Pattern(" ", is_regex=False)
_MODEL_OF_FAMILY = {
    **dict.fromkeys(("gpt2", "roberta", "gpt_neox", "qwen2", "llama", "gemma"), models.BPE),
    **dict.fromkeys(("t5", "xlm_roberta"), models.Unigram),
    **dict.fromkeys(("bert", "mpnet"), models.WordPiece),
}


def rebuilds(context: LoadedContext) -> bool:
    family = class_of(context.config)
    if family is None or family.name not in _MODEL_OF_FAMILY or "auto_map" in context.config.raw:
        return False
    # AutoTokenizer sees that its Llama class cannot suit a byte-level file, and takes the generic one.
    return not (family.name == "llama" and context.runner.is_byte_level)


def check(context: LoadedContext) -> Iterator[Diagnostic]:
    if context.files.format != TOKENIZER_FILE or not rebuilds(context):
        return
    runner = context.runner
    try:
        rebuilt = runner.with_spec(rebuilt_spec(context))
    except LoadError:
        return
    example = None if rebuilt.spec == runner.spec else search.quick_difference(runner, rebuilt)
    if example is None:
        return
    own, other = (one.run(example, post_process=True).ids for one in (runner, rebuilt))
    in_model_config = "tokenizer_class" not in context.documents.get(CONFIG, {})
    setting = (
        "tokenizer_class" if "tokenizer_class" in context.documents.get(MODEL_CONFIG, {}) else "model_type"
    )
    yield Diagnostic(
        "transformers-differs",
        "warning",
        context.in_file(MODEL_CONFIG, f"$.{setting}")
        if in_model_config
        else context.in_file(CONFIG, "$.tokenizer_class"),
        f"In transformers 5 the class {context.config.tokenizer_class} puts its own pipeline in the place of "
        "the file's, and gives other ids.",
        f"Set `tokenizer_class` to {GENERIC_CLASS}, which runs the file as it is.",
        Evidence(example, f"{_gives(own)} by the file, and {_gives(other)} in transformers 5"),
        (Fix(f"set the class to {GENERIC_CLASS}", generic_class(context), is_safe=False),),
    )


def rebuilt_spec(context: LoadedContext) -> Spec:
    family, raw = class_of(context.config), context.config.raw
    assert family is not None
    spec = replace(context.runner.spec, normalizers=(), model=_model(context, family.name))
    prefix_space = raw.get("add_prefix_space")
    byte_level = pre_tokenizers.ByteLevel(bool(prefix_space), True)
    roles = family.roles | context.config.special_tokens
    match family.name:
        case "gpt2":
            return replace(spec, pre_tokenizers=(byte_level,))
        case "roberta":
            return _with_post_processor(
                context, replace(spec, pre_tokenizers=(byte_level,)), roles, "cls", "sep"
            )
        case "gpt_neox":
            return replace(spec, normalizers=(normalizers.NFC(),), pre_tokenizers=(byte_level,))
        case "qwen2":
            split = pre_tokenizers.Split(Pattern(_QWEN2_PATTERN, is_regex=True), "Isolated", False)
            splitters = split, replace(byte_level, use_regex=False)
            return replace(spec, normalizers=(normalizers.NFC(),), pre_tokenizers=splitters)
        case "llama":
            scheme: PrependScheme = "always" if raw.get("legacy") else "first"
            metaspace = pre_tokenizers.Metaspace("▁", "never" if prefix_space is False else scheme, False)
            return replace(spec, pre_tokenizers=(metaspace,))
        case "gemma":
            split = pre_tokenizers.Split(_SPACE, "MergedWithPrevious", False)
            return replace(spec, normalizers=(normalizers.Replace(_SPACE, "▁"),), pre_tokenizers=(split,))
        case "t5" | "xlm_roberta":
            maps = [one for one in context.spec.normalizers if isinstance(one, normalizers.Precompiled)]
            scheme = "never" if prefix_space is False and family.name != "t5" else "always"
            words = pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace("▁", scheme)
            spec = replace(spec, normalizers=tuple(maps[:1]), pre_tokenizers=words)
            return _with_post_processor(context, spec, roles, None if family.name == "t5" else "bos", "eos")
    strips = raw.get("strip_accents")
    normalizer = normalizers.Bert(
        handle_chinese_chars=bool(raw.get("tokenize_chinese_chars", True)),
        strip_accents=None if strips is None else bool(strips),
        lowercase=bool(raw.get("do_lower_case", True)),
    )
    spec = replace(spec, normalizers=(normalizer,), pre_tokenizers=(pre_tokenizers.Bert(),))
    return _with_post_processor(context, spec, roles, "cls", "sep")


def _model(context: LoadedContext, family: str) -> models.Model:
    """The file's own record where the class's would do the same, which saves compiling it again."""
    model, runner = context.spec.model, context.runner
    unknown = context.config.special_tokens.get("unk_token")
    if _MODEL_OF_FAMILY[family] is models.WordPiece and not isinstance(model, models.Unigram):
        return models.WordPiece(model.vocab, unknown or "[UNK]")
    if not isinstance(model, _MODEL_OF_FAMILY[family]):
        raise LoadError("the class cannot take this vocabulary")
    if isinstance(model, models.Unigram):
        return models.Unigram(model.vocab, 2 if family == "t5" else 3)
    assert isinstance(model, models.BPE)
    falls_back = family in ("llama", "gemma")
    imposed = models.BPE(
        model.vocab,
        model.merges,
        unk_token=(unknown or "<unk>") if family == "gemma" else None,
        fuse_unk=falls_back,
        byte_fallback=falls_back,
    )
    affixes = {
        name: getattr(model, name) or None for name in ("continuing_subword_prefix", "end_of_word_suffix")
    }
    return runner.spec.model if replace(model, **affixes) == imposed else imposed


def _with_post_processor(
    context: LoadedContext, spec: Spec, roles: dict[str, str], opener: str | None, closer: str
) -> Spec:
    runner = context.runner
    tokens = [roles[f"{role}_token"] for role in (opener, closer) if role]
    ids = [id for id in map(runner.program.id_of, tokens) if id is not None]
    if len(ids) < len(tokens) or (ids[:-1], ids[-1:]) == (
        post_processor.prefix_ids(runner),
        post_processor.suffix_ids(runner),
    ):
        return spec
    entries = {t: post_processors.TemplateToken(t, (id,), (t,)) for t, id in zip(tokens, ids, strict=True)}
    *before, after = (post_processors.SpecialSlot(token, 0) for token in tokens)
    single: tuple[post_processors.SequenceSlot | post_processors.SpecialSlot, ...]
    single = (*before, post_processors.SequenceSlot("A", 0), after)
    return replace(spec, post_processors=(post_processors.Template(single, single, entries),))


def _gives(ids: list[int] | None) -> str:
    return "is refused" if ids is None else f"gives {id_list(ids)}"
