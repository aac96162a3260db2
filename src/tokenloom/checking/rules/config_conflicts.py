"""Where the config and tokenizer.json say different things, so that ids depend on which a program reads."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from msgspec import to_builtins
from msgspec.structs import replace

from tokenloom.checking import edits
from tokenloom.checking.context import LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix, WorkingCopy
from tokenloom.checking.rebuild import rebuilding_class
from tokenloom.checking.rules.specials import set_flags
from tokenloom.editing.post_processor import with_end
from tokenloom.errors import TokenloomError
from tokenloom.formats.config_files import CONFIG
from tokenloom.formats.loader import TOKENIZER_FILE
from tokenloom.spec import AddedToken
from tokenloom.wording import and_others, id_list, listed, quoted

_FLAGS = ("lstrip", "rstrip", "single_word", "normalized")


def added_tokens(context: LoadedContext) -> Iterator[Diagnostic]:
    if context.files.format != TOKENIZER_FILE:
        return
    yield from _only_in_config(context)
    yield from _only_in_file(context)
    yield from _flags(context)


def bos_and_eos(context: LoadedContext) -> Iterator[Diagnostic]:
    runner, config = context.runner, context.config
    for role, side in (("bos", runner.prefix_ids), ("eos", runner.suffix_ids)):
        setting, token = f"add_{role}_token", config.special_tokens.get(f"{role}_token")
        wanted = config.raw.get(setting)
        if not isinstance(wanted, bool) or token is None or (id := runner.program.id_of(token)) is None:
            continue
        if wanted == (id in side):
            continue
        spelled = str(not wanted).lower()
        edit = edits.set_keys(CONFIG, {setting: not wanted})
        fixes = [Fix(f"set `{setting}` to {spelled}", edit, False, "file")]
        with suppress(TokenloomError):  # Not every post-processor can gain or lose a token.
            spec = with_end(context.spec, (token, id), "start" if role == "bos" else "end", wanted=wanted)
            done = f"made the post-processor {'add' if wanted else 'leave out'} {quoted(token)}"
            edit = edits.set_fields(post_processors=spec.post_processors)
            fixes += [Fix(done, edit, False, "config")] * (spec is not context.spec)
        yield Diagnostic(
            "conflicting-template",
            "warning",
            context.in_file(CONFIG, f"$.{setting}"),
            f"The config says {'to add' if wanted else 'not to add'} {quoted(token)}, but the post-processor "
            f"{'does not' if wanted else 'does'}, and it decides here and in transformers 5.",
            f"Follow the model's training: set `{setting}` to {spelled}, or change the post-processor.",
            runner.show(runner.sample_text, post_process=True),
            tuple(fixes),
        )


def _only_in_config(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    in_file = {token.content for token in context.spec.added_tokens}
    named = (*context.config.special_tokens.values(), *context.config.extra_special_tokens)
    # A token that does not get its declared id, or that no file gives one, has a rule of its own.
    missing = [t.content for t in context.config.added_tokens if runner.program.id_of(t.content) == t.id]
    missing += [token for token in named if runner.program.model.vocabulary.id_of(token) is not None]
    missing = [token for token in dict.fromkeys(missing) if token not in in_file]
    evidence = next(filter(None, (_both_ways(context, f"a{token}b") for token in missing)), None)
    if evidence is None:
        return
    effective = runner.core.spec.added_tokens
    wanted = set(missing)
    last = max(index for index, token in enumerate(effective) if token.content in wanted)
    own = len(context.spec.added_tokens)
    edit = edits.set_fields(added_tokens=(*context.spec.added_tokens, *effective[own : last + 1]))
    is_unambiguous = all(token.content in wanted for token in effective[own : last + 1])
    yield Diagnostic(
        "token-only-in-config",
        "warning",
        context.at_added_token(missing[0]),
        f"Only the config has {listed(missing)}, so a program that reads {TOKENIZER_FILE} alone gives "
        "other ids.",
        f"Add the same to `added_tokens` in {TOKENIZER_FILE}.",
        evidence,
        (Fix(f"added {listed(missing)} to {TOKENIZER_FILE}", edit, is_safe=True),) if is_unambiguous else (),
    )


def _only_in_file(context: LoadedContext) -> Iterator[Diagnostic]:
    config, runner = context.config, context.runner
    has_table = "added_tokens_decoder" in context.documents.get(CONFIG, {})
    if not has_table or rebuilding_class(config, runner.is_byte_level) is None:
        return
    known = {*(t.content for t in config.added_tokens), *config.special_tokens.values()}
    known.update(config.extra_special_tokens, [""])
    lost = [token for token in context.spec.added_tokens if token.content not in known]
    if not lost:
        return
    kept = tuple(token for token in runner.spec.added_tokens if token.content in known)
    without = runner.with_spec(replace(runner.spec, added_tokens=kept))
    texts = (f"a{token.content}b" for token in lost)
    example = next((text for text in texts if without.ids(text) != runner.ids(text)), None)
    if example is None:
        return
    entries = {
        str(t.id): {name: value for name, value in to_builtins(t).items() if name != "id"} for t in lost
    }

    def edit(working: WorkingCopy) -> None:
        table = (working.documents[CONFIG]["added_tokens_decoder"] or {}) | entries
        working.documents[CONFIG]["added_tokens_decoder"] = {id: table[id] for id in sorted(table, key=int)}

    contents, taken = [token.content for token in lost], {token.id for token in config.added_tokens}
    is_unambiguous = all(runner.program.id_of(t.content) == t.id and t.id not in taken for t in lost)
    yield Diagnostic(
        "token-only-in-file",
        "warning",
        context.in_file(CONFIG, "$.added_tokens_decoder"),
        f"The config's table lacks {listed(contents)} of {TOKENIZER_FILE}, so transformers 5 with "
        f"{config.tokenizer_class} forgets {'them' if lost[1:] else 'it'}, and later ids may shift.",
        "Add the same to `added_tokens_decoder`.",
        Evidence(
            example, f"encodes to {id_list(runner.ids(example))}, there to {id_list(without.ids(example))}"
        ),
        (Fix(f"added {listed(contents)} to the config", edit, is_safe=True),) if is_unambiguous else (),
    )


def _flags(context: LoadedContext) -> Iterator[Diagnostic]:
    declared = {token.content: token for token in context.config.added_tokens}
    conflicts: list[tuple[AddedToken, AddedToken, list[str], Evidence]] = []
    for own in context.spec.added_tokens:
        other = declared.get(own.content, own)
        if flags := [flag for flag in _FLAGS if getattr(own, flag) != getattr(other, flag)]:
            texts = (f"a {own.content} b", f"a{own.content}b", own.content.upper())
            if evidence := next(filter(None, (_both_ways(context, text) for text in texts)), None):
                conflicts.append((own, other, flags, evidence))
    if not conflicts:
        return

    def copying(from_config: bool) -> edits.Edit:
        def edit(working: WorkingCopy) -> None:
            alike: dict[tuple[tuple[str, bool], ...], set[str]] = defaultdict(set)
            for own, other, flags, _ in conflicts:
                source = other if from_config else own
                alike[tuple((flag, getattr(source, flag)) for flag in flags)].add(own.content)
            for values, contents in alike.items():
                set_flags(working, contents, **dict(values))

        return edit

    own, other, flags, evidence = conflicts[0]
    to_file = Fix(f"copied the config's flags to {TOKENIZER_FILE}", copying(True), False, "config")
    to_config = Fix(f"copied the flags of {TOKENIZER_FILE} to the config", copying(False), False, "file")
    is_only_missing = all(getattr(other, flag) for _, other, flags, _ in conflicts for flag in flags)
    yield Diagnostic(
        "conflicting-flags",
        "warning",
        context.at_added_token(own.content, flags[0]),
        f"{quoted(own.content)} has `{flags[0]}` {'on' if getattr(other, flags[0]) else 'off'} in the config "
        f"but not in {TOKENIZER_FILE}, so ids depend on which a program reads"
        f"{and_others(len(conflicts), 'token')}.",
        "Give it the same flags in both. The config's are the ones in use.",
        evidence,
        (replace(to_file, is_safe=is_only_missing), to_config),
    )


def _both_ways(context: LoadedContext, text: str) -> Evidence | None:
    whole, alone = context.runner.ids(text), context.alone.ids(text)
    if whole == alone:
        return None
    return Evidence(text, f"encodes to {id_list(whole)} with the config, and to {id_list(alone)} without")
