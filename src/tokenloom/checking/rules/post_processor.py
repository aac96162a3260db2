"""The tokens that the post-processor and padding put around a text."""

from collections.abc import Iterator

from msgspec.structs import replace

from tokenloom.checking import edits
from tokenloom.checking.context import LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.runner import Runner
from tokenloom.editing.renumbering import with_ids
from tokenloom.spec import post_processors
from tokenloom.spec.post_processors import PostProcessor, SequenceSlot, SpecialSlot, Template, TemplateToken
from tokenloom.wording import key, quoted


def template_ids(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    processors = runner.spec.post_processors or ()
    for index, processor in enumerate(processors):
        base = context.component_path("post_processor", index)
        fixed = _with_true_ids(processor, runner)
        edit = edits.set_fields(post_processors=(*processors[:index], fixed, *processors[index + 1 :]))
        for path, token, id in _written(processor):
            true_id = runner.program.id_of(token)
            if id is not None and (id == true_id or (true_id is None and _is_an_alias(runner, id))):
                continue
            yield Diagnostic(
                "wrong-template-id",
                "error",
                context.at(base + path),
                _about_wrong_id(runner, "The post-processor", token, id),
                "Add the token, or name one that exists." if true_id is None else f"Write the id {true_id}.",
                _evidence(runner, id),
                ()
                if true_id is None
                else (Fix(f"gave {quoted(token)} its id, {true_id}", edit, is_safe=True),),
            )
        if isinstance(processor, Template):
            for name, slots, wanted in (("single", processor.single, "A"), ("pair", processor.pair, "AB")):
                texts = {slot.id for slot in slots if isinstance(slot, SequenceSlot)}
                if texts != set(wanted):
                    yield _misplaced_text(context, f"{base}.{name}", wanted)


def padding_id(context: LoadedContext) -> Iterator[Diagnostic]:
    runner, padding = context.runner, context.spec.padding
    if padding is None or (true_id := runner.program.id_of(padding.token)) == padding.id:
        return
    if true_id is None and padding.id in runner.program.added.tokens:
        return
    edit = edits.set_fields(padding=replace(padding, id=true_id or 0))
    yield Diagnostic(
        "wrong-template-id",
        # The attention mask hides padding, so only an id that the model has no row for must do harm.
        "error" if padding.id >= runner.id_bound else "warning",
        context.at("$.padding.pad_id"),
        _about_wrong_id(runner, "Padding", padding.token, padding.id),
        "Name a token that exists." if true_id is None else f"Write the id {true_id}.",
        runner.show(padding.token),
        () if true_id is None else (Fix(f"set `pad_id` to {true_id}", edit, is_safe=True),),
    )


def doubled_bos(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    ids = runner.prefix_ids
    if len(ids) > 1 and ids[0] == ids[1]:
        yield Diagnostic(
            "doubled-bos",
            "warning",
            context.at("$.post_processor"),
            f"The post-processor opens every text with {quoted(runner.program.token_of(ids[0]))} twice.",
            "Keep one, unless the model was trained with both.",
            runner.show(runner.sample_text, post_process=True),
        )


def _written(processor: PostProcessor) -> list[tuple[str, str, int | None]]:
    """Each token that it writes, with its path and the id that it gives it."""
    match processor:
        case post_processors.Bert(sep, cls) | post_processors.Roberta(sep, cls):
            return [(".cls", *cls), (".sep", *sep)]
        case Template(special_tokens=table):
            found: list[tuple[str, str, int | None]] = []
            for name in _names(processor):
                entry = table.get(name)
                pairs = zip(entry.tokens, entry.ids, strict=False) if entry else [(name, None)]
                found += [(f".special_tokens{key(name)}", token, id) for token, id in pairs]
            return found
    return []


def _names(template: Template) -> list[str]:
    slots = (*template.single, *template.pair)
    return list(dict.fromkeys(slot.id for slot in slots if isinstance(slot, SpecialSlot)))


def _is_an_alias(runner: Runner, id: int) -> bool:
    """A name that is no token, for the id of a special one, gives the ids that were meant."""
    return runner.program.added.contents.get(id) in runner.program.added.special


def _with_true_ids(processor: PostProcessor, runner: Runner) -> PostProcessor:
    def true(token: str, id: int) -> int:
        found = runner.program.id_of(token)
        return id if found is None else found

    if isinstance(processor, Template):
        known = [name for name in _names(processor) if runner.program.id_of(name) is not None]
        entries = {name: TemplateToken(name, (0,), (name,)) for name in known}
        processor = replace(processor, special_tokens=entries | processor.special_tokens)
    return with_ids(processor, true)


def _about_wrong_id(runner: Runner, writer: str, token: str, id: int | None) -> str:
    if id is None:
        return f"{writer} names {quoted(token)} but gives it no id, so encoding fails."
    owner, true_id = runner.program.token_of(id), runner.program.id_of(token)
    meaning = "which no token has" if owner is None else f"which is {quoted(owner)}"
    truth = "is not in the vocabulary" if true_id is None else f"has id {true_id}"
    return f"{writer} writes {quoted(token)} as id {id}, {meaning}, while that token {truth}."


def _evidence(runner: Runner, id: int | None) -> Evidence:
    text = runner.sample_text
    single = runner.run(text, post_process=True).ids
    return runner.show(text, post_process=True) if single is None or id in single else _as_pair(runner, text)


def _as_pair(runner: Runner, text: str) -> Evidence:
    ids = runner.run(text, text, post_process=True).ids
    return Evidence(
        text, f"paired with itself, {'cannot be encoded' if ids is None else f'encodes to {ids}'}"
    )


def _misplaced_text(context: LoadedContext, path: str, wanted: str) -> Diagnostic:
    runner, is_single = context.runner, wanted == "A"
    text = runner.sample_text
    return Diagnostic(
        "template-omits-text",
        "error" if is_single else "warning",
        context.at(path),
        f"The template for {'one text' if is_single else 'a pair'} does not hold exactly "
        f"{' and '.join(f'${name}' for name in wanted)}, so a text is lost or encoding fails.",
        "Give each text its place in the template.",
        runner.show(text, post_process=True) if is_single else _as_pair(runner, text),
    )
