"""All of a new tokenizer but its vocabulary, from the caller's options and the tokenizer it is to be like."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from tokenloom.chat import nanochat
from tokenloom.compiler.added import checked_content
from tokenloom.core import Core
from tokenloom.editing import renumbering
from tokenloom.errors import TokenloomError
from tokenloom.formats import apply_config, hf_classes, load_warnings, portable
from tokenloom.formats.hf_classes import shapes
from tokenloom.formats.loader import Source, read_files
from tokenloom.spec import AddedToken, Spec, models, pre_tokenizers
from tokenloom.spec.config import ROLES, Config
from tokenloom.spec.record import Record
from tokenloom.spec.traits import is_byte_level, without_dropout
from tokenloom.tokenizer import Tokenizer, core_of, wrap
from tokenloom.training import presets
from tokenloom.training.presets import Kind

_DEFAULT_SIZE = 32_768
_LEAST_INHERITED_SIZE = 1_000
"""A smaller vocabulary is an alphabet or a stub, and says nothing of the size that is wanted."""

_DEFAULT_SPECIALS: dict[Kind, tuple[str, ...]] = {
    "bpe": ("<|endoftext|>", "<|pad|>"),
    "sentencepiece-bpe": ("<unk>", "<s>", "</s>", "<pad>"),
    "unigram": ("<unk>", "<s>", "</s>", "<pad>"),
    "wordpiece": ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    "wordlevel": ("[PAD]", "[UNK]"),
}
# Without brackets, bars or underscores, in lower case.
_USUAL_NAMES = {
    "bos_token": ("bos", "s", "startoftext", "beginoftext"),
    "eos_token": ("eos", "/s", "endoftext"),
    "unk_token": ("unk",),
    "sep_token": ("sep",),
    "pad_token": ("pad", "padding"),
    "cls_token": ("cls",),
    "mask_token": ("mask",),
}
_KIND_OF_MODEL: dict[object, Kind] = {models.WordPiece: "wordpiece", models.Unigram: "unigram"}
_STALE_KEYS = ("auto_map", "name_or_path", "vocab_size", "backend")
# The Config's own field and the post-processor say these, and may say otherwise.
_RESTATED_KEYS = ("model_max_length", "max_len", "add_bos_token", "add_eos_token")


class Recipe(Record, frozen=True):
    spec: Spec
    """Its model gives only the kind and the options."""
    config: Config
    unknown: str | None = None
    wanted_ids: dict[str, int] = {}  # noqa: RUF012  (msgspec copies it)
    fixed_tokens: frozenset[str] = frozenset()
    """The tokens whose ids were declared for a vocabulary that was still to be made."""
    size: int = _DEFAULT_SIZE
    """For a caller who names none."""
    source_files: frozenset[str] = frozenset()

    def reserved(self) -> list[str]:
        """The tokens that the result has whatever the corpus."""
        added = (token.content for token in self.spec.added_tokens)
        in_template = (token for token, _ in renumbering.template_tokens(self.spec))
        return list(filter(None, dict.fromkeys((*added, *in_template, self.unknown))))


def make_recipe(
    like: Source | Tokenizer | None,
    kind: Kind | None,
    special_tokens: Iterable[str] | None,
    roles: Mapping[str, str] | None,
    pattern: str | None,
) -> Recipe:
    named = _checked_roles(roles or {})
    specials = None if special_tokens is None else _checked_tokens(special_tokens)
    if like is None:
        recipe = _of_preset(kind or "bpe", specials, named)
    else:
        recipe = _of_tokenizer(like) if isinstance(like, Tokenizer) else _of_source(like, kind)
        recipe = replace(recipe, spec=presets.with_kind(recipe.spec, kind) if kind else recipe.spec)
        recipe = _with_specials(
            recipe, specials or [], _usual_roles(specials or []) | recipe.config.special_tokens | named
        )
    if pattern is not None:
        recipe = replace(recipe, spec=presets.with_pattern(recipe.spec, pattern))
    return _without_old_settings(_with_unknown(recipe))


def _of_preset(kind: Kind, specials: list[str] | None, named: dict[str, str]) -> Recipe:
    if specials is None:
        replaced = {token for role, token in _usual_roles(_DEFAULT_SPECIALS[kind]).items() if role in named}
        specials = [token for token in _DEFAULT_SPECIALS[kind] if token not in replaced]
    roles = _usual_roles(specials) | named
    spec = presets.new(kind)
    if {"cls_token", "sep_token"} <= roles.keys():
        spec = replace(spec, post_processors=presets.template(roles["cls_token"], roles["sep_token"]))
    recipe = _with_unknown(_with_specials(Recipe(spec, Config()), specials, roles))
    return replace(recipe, wanted_ids={token: id for id, token in enumerate(recipe.reserved())})


def _of_source(source: Source, kind: Kind | None) -> Recipe:
    files = read_files(source)
    load_warnings.warn(files.warnings, files.origin)
    if files.spec is None:
        return replace(_of_config(files.config, kind), source_files=files.real_paths)
    tokenizer = wrap(Core.from_files(files))
    recipe = _of_tokenizer(tokenizer)
    if len(core_of(tokenizer).program.model.vocabulary):
        return recipe
    return _with_declared_ids(recipe, (*files.spec.added_tokens, *files.config.added_tokens))


def _of_tokenizer(tokenizer: Tokenizer) -> Recipe:
    program, config = core_of(tokenizer).program, core_of(tokenizer).config
    spec = portable.nearest(program.spec)
    model = spec.model
    if isinstance(model, models.Unigram):
        unknown = None if model.unk_id is None else program.token_of(model.unk_id)
    else:
        unknown = model.unk_token
    if spec.padding and spec.padding.token in program.added.ids:
        config = replace(config, special_tokens={"pad_token": spec.padding.token} | config.special_tokens)
    size = tokenizer.vocab_size if tokenizer.vocab_size >= _LEAST_INHERITED_SIZE else _DEFAULT_SIZE
    recipe = Recipe(spec, config, unknown, size=size, source_files=core_of(tokenizer).source_files)
    declared = {token.content: token.id for token in config.added_tokens}
    actual = {token: id for token in recipe.reserved() if (id := program.id_of(token)) is not None}
    return replace(recipe, wanted_ids=declared | {t: id for t, id in actual.items() if t not in declared})


def _of_config(config: Config, kind: Kind | None) -> Recipe:
    """A config has no pipeline, so the class that it names or the tokens that it has must tell one."""
    cls = hf_classes.class_of(config) or hf_classes.TokenizerClass("")
    defaults, settings = cls.roles, cls.settings | config.raw
    usual: Kind = "sentencepiece-bpe" if isinstance(cls.model, shapes.SentencePiece) else "bpe"
    spec = presets.new(kind or _KIND_OF_MODEL.get(cls.rebuilds_as, usual))
    roles = {
        role: token for role, token in defaults.items() if role not in config.raw
    } | config.special_tokens
    config = replace(config, special_tokens=roles)
    before = roles.get("bos_token") if settings.get("add_bos_token") else None
    after = roles.get("eos_token") if settings.get("add_eos_token", cls.rebuild == "t5") else None
    if {"cls_token", "sep_token"} <= roles.keys():
        before, after = roles["cls_token"], roles["sep_token"]
    spec, config = apply_config.apply_config(spec, config)
    if {token.content for token in spec.added_tokens} >= {*nanochat.SPECIAL_TOKENS}:
        spec = presets.with_pattern(spec, presets.NANOCHAT_PATTERN)
        config = replace(config, chat_templates=config.chat_templates or {"default": nanochat.TEMPLATE})
    elif isinstance(cls.model, shapes.ByteLevelBpe) and cls.model.split == "gpt2" and is_byte_level(spec):
        splitter = pre_tokenizers.ByteLevel(bool(config.raw.get("add_prefix_space")), trim_offsets=True)
        spec = replace(spec, pre_tokenizers=(splitter,))
    elif isinstance(spec.model, models.WordPiece) and settings.get("do_lower_case"):
        spec = replace(spec, normalizers=(replace(spec.normalizers[0], lowercase=True),))
    recipe = _with_declared_ids(
        Recipe(replace(spec, post_processors=presets.template(before, after)), config),
        config.added_tokens,
    )
    # What the class supplies came with the class's own vocabulary, and so did its id.
    return replace(recipe, fixed_tokens=recipe.fixed_tokens - {*defaults.values()})


def _with_declared_ids(recipe: Recipe, declared: Iterable[AddedToken]) -> Recipe:
    ids = {token.content: token.id for token in declared if token.content}
    end = max(ids.values(), default=0) + 1
    size = end if end >= _LEAST_INHERITED_SIZE else _DEFAULT_SIZE
    return replace(recipe, wanted_ids=ids, fixed_tokens=frozenset(ids), size=size)


def _with_specials(recipe: Recipe, tokens: list[str], roles: dict[str, str]) -> Recipe:
    present = {token.content for token in recipe.spec.added_tokens}
    special = dict.fromkeys((*tokens, *roles.values()))
    added = [
        replace(token, special=True) if token.content in special else token
        for token in recipe.spec.added_tokens
    ]
    added += (AddedToken(0, token, special=True) for token in special if token not in present)
    extra = (*recipe.config.extra_special_tokens, *(token for token in tokens if token not in roles.values()))
    config = replace(recipe.config, special_tokens=roles, extra_special_tokens=tuple(dict.fromkeys(extra)))
    return replace(recipe, spec=replace(recipe.spec, added_tokens=tuple(added)), config=config)


def _with_unknown(recipe: Recipe) -> Recipe:
    """Only BPE, and Unigram on bytes, can run without an unknown token."""
    model, roles = recipe.spec.model, recipe.config.special_tokens
    if recipe.unknown or (isinstance(model, models.BPE | models.Unigram) and is_byte_level(recipe.spec)):
        return recipe
    if isinstance(model, models.BPE):
        usual = _usual_roles(token.content for token in recipe.spec.added_tokens)
        return replace(recipe, unknown=(usual | roles).get("unk_token"))
    unknown = roles.get("unk_token", "<unk>" if isinstance(model, models.Unigram) else "[UNK]")
    return replace(_with_specials(recipe, [], roles | {"unk_token": unknown}), unknown=unknown)


def _without_old_settings(recipe: Recipe) -> Recipe:
    """Without the settings that belong to a call, or to the old vocabulary."""
    spec = replace(recipe.spec, model=without_dropout(recipe.spec.model), truncation=None, padding=None)
    return replace(recipe, spec=spec, config=without_vocabulary(recipe.config))


def without_vocabulary(config: Config) -> Config:
    """Without what names the old vocabulary's ids and files, or the code that ran it."""
    raw = {
        key: value
        for key, value in config.raw.items()
        if key not in _STALE_KEYS + _RESTATED_KEYS and not key.endswith(("_file", "_token_id"))
    }
    return replace(config, added_tokens=(), tokenizer_class=hf_classes.GENERIC_CLASS, raw=raw)


def _usual_roles(tokens: Iterable[str]) -> dict[str, str]:
    by_name: dict[str, str] = {}
    for token in tokens:
        by_name.setdefault(token.strip("<|[]>").replace("_", "").lower(), token)
    found = {role: [by_name[n] for n in names if n in by_name] for role, names in _USUAL_NAMES.items()}
    return {role: tokens[0] for role, tokens in found.items() if tokens}


def _checked_tokens(tokens: Iterable[str]) -> list[str]:
    if isinstance(tokens, str | Mapping) or not isinstance(tokens, Iterable):
        raise TokenloomError(
            f"special_tokens must be a list of strings, such as ['<s>'], not {tokens!r:.60}. "
            "To say what each is for, use roles."
        )
    listed = sorted(tokens, key=str) if isinstance(tokens, set | frozenset) else tokens
    return list(dict.fromkeys(map(checked_content, listed)))


def _checked_roles(roles: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(roles, Mapping):
        raise TokenloomError(f"roles must be a dict, such as {{'eos': '</s>'}}, not {roles!r:.60}.")
    named = {str(role).lower().removesuffix("_token") + "_token": token for role, token in roles.items()}
    for role in named.keys() - {*ROLES}:
        known = ", ".join(name.removesuffix("_token") for name in ROLES)
        raise TokenloomError(f"{role.removesuffix('_token')!r:.40} is not a role. The roles are {known}.")
    return {role: checked_content(token) for role, token in named.items()}
