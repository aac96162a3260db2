"""Whether the config's class suits the vocabulary, and gives the file's ids in transformers 5."""

from collections.abc import Iterator

from msgspec.structs import replace

from tokenloom.checking import edits, rebuild, search
from tokenloom.checking.context import LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.rules.portability import generic_class
from tokenloom.checking.runner import Runner
from tokenloom.errors import LoadError, Location
from tokenloom.formats import spec_builder
from tokenloom.formats.config_files import CONFIG, MODEL_CONFIG
from tokenloom.formats.hf_classes import GENERIC_CLASS, class_of, shapes
from tokenloom.formats.hf_classes.table import class_of_model_type
from tokenloom.formats.loader import TOKENIZER_FILE
from tokenloom.spec import models
from tokenloom.spec.config import Config
from tokenloom.wording import id_list


def check(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    if context.files.format != TOKENIZER_FILE:
        return
    if expected := _expected_instead(context):
        yield _wrong_class(context, expected)
        return
    rebuilt = _as_in_transformers(context)
    if rebuilt is None:
        return
    example = None if rebuilt.spec == runner.spec else search.quick_difference(runner, rebuilt)
    if example is None:
        return
    own, other = (one.run(example, post_process=True).ids for one in (runner, rebuilt))
    yield Diagnostic(
        "transformers-differs",
        "warning",
        _location(context),
        f"In transformers 5 the class {context.config.tokenizer_class} puts its own pipeline in the place of "
        "the file's, and gives other ids.",
        f"Set `tokenizer_class` to {GENERIC_CLASS}, which runs the file as it is.",
        Evidence(example, f"{_gives(own)} by the file, and {_gives(other)} in transformers 5"),
        (Fix(f"set the class to {GENERIC_CLASS}", generic_class(context), is_safe=False),),
    )


def _location(context: LoadedContext) -> Location:
    if "tokenizer_class" in context.documents.get(CONFIG, {}):
        return context.in_file(CONFIG, "$.tokenizer_class")
    is_named = "tokenizer_class" in context.documents.get(MODEL_CONFIG, {})
    return context.in_file(MODEL_CONFIG, "$.tokenizer_class" if is_named else "$.model_type")


def _expected_instead(context: LoadedContext) -> str | None:
    """The kind of vocabulary that the class is for, if the file has another."""
    config, runner = context.config, context.runner
    cls, model = class_of(config), runner.spec.model
    if cls is None or "auto_map" in config.raw:
        return None
    if cls.rebuilds_as is not None:
        is_imposed = rebuild.rebuilding_class(config, runner.is_byte_level) is not None
        fails = is_imposed and rebuild.rebuilt_spec(cls, config, runner.spec) is None
        return cls.rebuilds_as.__name__ if fails else None
    match cls.model:
        case shapes.WordPiece() if not isinstance(model, models.WordPiece):
            return "WordPiece"
        case shapes.ByteLevelBpe() if not isinstance(model, models.BPE):
            return "byte-level BPE"
        case shapes.SentencePiece() if isinstance(model, models.WordPiece) or runner.is_byte_level:
            return "SentencePiece"
    return None


def _wrong_class(context: LoadedContext, expected: str) -> Diagnostic:
    runner, config = context.runner, context.config
    model_type = str(context.documents.get(MODEL_CONFIG, {}).get("model_type"))
    own = class_of(Config(tokenizer_class=class_of_model_type(model_type)))
    # Roles that a class supplied are written out, but not the other model's tokens.
    supplied = (*config.special_tokens.items(), *(own.roles.items() if own else ()))
    stated = context.files.config.special_tokens
    roles = {role: token for role, token in supplied if role not in stated and context.has_token(token)}
    edit = edits.set_keys(CONFIG, roles | {"tokenizer_class": GENERIC_CLASS})
    text = "green tea" if runner.ids("green tea") else runner.sample_text
    return Diagnostic(
        "wrong-class",
        "warning",
        _location(context),
        f"The class {config.tokenizer_class} is for a {expected} vocabulary, and the file has a "
        f"{type(runner.spec.model).__name__} one, so transformers 5 gives other ids or fails.",
        f"Set `tokenizer_class` to the model's own, or to {GENERIC_CLASS}, which runs the file as it is.",
        Evidence(
            text,
            f"{_gives(runner.run(text, post_process=True).ids)} by the file, which the class does not run",
        ),
        (Fix(f"set the class to {GENERIC_CLASS}", edit, is_safe=False),),
    )


def _as_in_transformers(context: LoadedContext) -> Runner | None:
    """None if the class runs the file as it is, or cannot run it at all."""
    runner, config = context.runner, context.config
    cls = rebuild.rebuilding_class(config, runner.is_byte_level)
    if cls is None or (spec := rebuild.rebuilt_spec(cls, config, runner.spec)) is None:
        return None
    tokens = rebuild.tokens_around_text(cls, config)
    ids = [id for id in map(runner.program.id_of, tokens) if id is not None]
    if tokens and len(ids) == len(tokens) and (ids[:-1], ids[-1:]) != (runner.prefix_ids, runner.suffix_ids):
        named = {str(place): token for place, token in enumerate(zip(tokens, ids, strict=True))}
        *before, after = named
        layout = " ".join((*before, "A", after))
        spec = replace(spec, post_processors=(spec_builder.template(layout, layout, named),))
    try:
        return runner.with_spec(spec)
    except LoadError:
        return None


def _gives(ids: list[int] | None) -> str:
    return "is refused" if ids is None else f"gives {id_list(ids)}"
