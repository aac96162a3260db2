"""Special tokens that are not found where they are written, or are found where they are not."""

from collections.abc import Iterator

from msgspec.structs import replace

from tokenloom.checking.context import LoadedContext
from tokenloom.checking.finding import Diagnostic, Fix, WorkingCopy
from tokenloom.formats.config_files import CONFIG, TOKEN_MAP
from tokenloom.wording import and_others, listed, quoted


def unmatched(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    if all(run.text is None for run in runner.layout() or ()):
        return
    added = runner.program.added
    letter = next((char for char in "xaA1" if not runner.run(char).loses_text), "x")
    missed = []
    for token, id in added.ids.items():
        if token in added.special and added.contents[id] == token:
            ids = runner.run(letter + token + letter).ids
            if id not in (ids or ()) and (ids is not None or not runner.run(letter).loses_text):
                missed.append(token)
    if not missed:
        return
    flags = added.tokens[added.ids[missed[0]]]
    cause = "single_word" if flags.single_word else "normalized" if flags.normalized else None
    fixable = {t for t in missed if (one := added.tokens[added.ids[t]]).single_word or one.normalized}

    def edit(working: WorkingCopy) -> None:
        set_flags(working, fixable, normalized=False, single_word=False)

    description = f"set `normalized` and `single_word` to false for {listed(sorted(fixable))}"
    yield Diagnostic(
        "unmatched-special-token",
        "warning",
        context.at_added_token(missed[0], cause),
        f"The special token {quoted(missed[0])} is not found next to a letter, and is spelled out as "
        f"ordinary text there{and_others(len(missed), 'token')}.",
        f"Set `{cause}` to false." if cause else "Remove the added token that overlaps it.",
        runner.show(letter + missed[0] + letter),
        (Fix(description, edit, is_safe=False),) if fixable else (),
    )


def spellable(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    added, vocabulary = runner.program.added, runner.program.model.vocabulary
    spelled = [
        token
        for token, id in added.ids.items()
        if token in added.special
        and id != runner.unknown_id
        and len(token) > 1
        and vocabulary.id_of(token) is not None
        and id in runner.ids(token, plain=True)
    ]
    if not spelled:
        return
    eos = runner.tokenizer.eos_token_id
    example = next((token for token in spelled if added.ids[token] == eos), spelled[0])
    evidence = runner.show(example, plain=True)
    yield Diagnostic(
        "spellable-special-token",
        # Only in a chat do special tokens fence off text that somebody else wrote.
        "warning" if context.config.chat_templates else "note",
        context.at_added_token(example),
        f"The model itself can produce {listed(spelled, most=5)}, so in other engines untrusted text can "
        f"forge {'them' if spelled[1:] else 'it'} even when special tokens are not matched.",
        "Encode untrusted text with tokenloom, or keep special tokens out of the model's vocabulary.",
        replace(evidence, observed=f"with split_special_tokens=True in transformers, {evidence.observed}"),
    )


def set_flags(working: WorkingCopy, contents: set[str], **flags: bool) -> None:
    """In every file that gives these tokens flags."""
    assert working.spec is not None
    tokens = (replace(t, **flags) if t.content in contents else t for t in working.spec.added_tokens)
    working.spec = replace(working.spec, added_tokens=tuple(tokens))
    for name in (CONFIG, TOKEN_MAP):
        for value in working.documents.get(name, {}).values():
            members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
            for entry in (value, *members):
                if isinstance(entry, dict) and isinstance(entry.get("content"), str):
                    entry.update(flags if entry["content"] in contents else {})
