"""Whether the pipeline that a class of transformers 5 imposes gives other ids than the file's."""

from collections.abc import Iterator

from msgspec.structs import replace

from tokenloom.checking import search
from tokenloom.checking.context import MODEL_CONFIG, LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.rules.portability import generic_class
from tokenloom.checking.runner import Runner
from tokenloom.checking.wording import id_list
from tokenloom.errors import LoadError
from tokenloom.formats.config_files import CONFIG
from tokenloom.formats.hf_classes import GENERIC_CLASS, rebuild
from tokenloom.formats.loader import TOKENIZER_FILE
from tokenloom.spec.post_processors import SequenceSlot, SpecialSlot, Template, TemplateToken


def check(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    rebuilt = _as_in_transformers(context) if context.files.format == TOKENIZER_FILE else None
    if rebuilt is None:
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


def _as_in_transformers(context: LoadedContext) -> Runner | None:
    """None if the class runs the file as it is, or cannot run it at all."""
    runner, config = context.runner, context.config
    cls = rebuild.rebuilding_class(config, runner.is_byte_level)
    if cls is None or (spec := rebuild.rebuilt_spec(cls, config, runner.spec)) is None:
        return None
    tokens = rebuild.tokens_around_text(cls, config)
    ids = [id for id in map(runner.program.id_of, tokens) if id is not None]
    if tokens and len(ids) == len(tokens) and (ids[:-1], ids[-1:]) != (runner.prefix_ids, runner.suffix_ids):
        entries = {t: TemplateToken(t, (id,), (t,)) for t, id in zip(tokens, ids, strict=True)}
        *before, after = (SpecialSlot(token, 0) for token in tokens)
        slots: tuple[SequenceSlot | SpecialSlot, ...] = (*before, SequenceSlot("A", 0), after)
        spec = replace(spec, post_processors=(Template(slots, slots, entries),))
    try:
        return runner.with_spec(spec)
    except LoadError:
        return None


def _gives(ids: list[int] | None) -> str:
    return "is refused" if ids is None else f"gives {id_list(ids)}"
