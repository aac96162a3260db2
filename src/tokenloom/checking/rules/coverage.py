"""Text that does not survive encoding."""

import json
from collections.abc import Iterator

from tokenloom import _kernel
from tokenloom.checking import edits
from tokenloom.checking.context import LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix, WorkingCopy
from tokenloom.checking.probes import CHARACTERS
from tokenloom.checking.rules import mangled_bytes
from tokenloom.checking.runner import Runner
from tokenloom.compiler import normalizers, steps
from tokenloom.spec import models, pre_tokenizers
from tokenloom.spec.traits import affixes_of
from tokenloom.unicode.byte_alphabet import BYTE_TOKENS, SYMBOLS, UTF8_BYTES
from tokenloom.wording import counted, listed, quoted

CODES = (
    *("empty-vocabulary", "damaged-vocabulary", "dropped-text", "unencodable-text"),
    *("missing-bytes", "unused-unknown-token", "removed-text"),
)

_USUAL_UNKNOWN_TOKENS = ("<unk>", "[unk]", "<|unk|>", "<unknown>")
_MOST_RESERVED_TOKENS = 64


def check(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    if _has_only_special_tokens(runner):
        yield _empty(context)
        return
    texts = _texts(runner)
    # Reversed, so that where both texts of a character show something, the dicts below keep the first.
    tried = [(char, text, runner.run(text)) for char in CHARACTERS for text in texts[char][::-1]]
    lost = {char: text for char, text, outcome in tried if outcome.loses_text}
    mangled = mangled_bytes.find(runner)
    if mangled:
        yield _mangled(context, mangled)
    explained = {one.byte for one in mangled}
    if otherwise_lost := {char: text for char, text in lost.items() if explained.isdisjoint(char.encode())}:
        yield _lost(context, otherwise_lost)
    if lost and not _setting_at_fault(runner):
        example = next(iter((otherwise_lost or lost).values()))
        yield from _unused_unknown_token(context, example, is_needed=bool(otherwise_lost))
    elif not lost and not mangled and (runner.is_byte_level or runner.falls_back_to_bytes):
        unknown = {char: text for char, text, outcome in tried if runner.unknown_id in (outcome.ids or ())}
        if unknown and _missing_byte_tokens(runner):
            yield _unknown(context, unknown)
    yield from _removed(context)


def _has_only_special_tokens(runner: Runner) -> bool:
    program = runner.program
    if program.added.ids.keys() - program.added.special:
        return False
    # Many special tokens and an unknown one make a closed set of labels, such as coordinates.
    is_closed_set = runner.unknown_id is not None and len(program.added.special) > _MOST_RESERVED_TOKENS
    if is_closed_set or len(program.model.vocabulary) > len(program.added.special) + 1:
        return False
    return all(t in program.added.special or id == runner.unknown_id for t, id in runner.vocabulary.items())


def _texts(runner: Runner) -> dict[str, list[str]]:
    """Each character alone and between letters, where a prefix or a suffix spells it differently."""
    usable = [char for char in "abxyABCG01" if not runner.run(char * 3).loses_text]
    left, right = (usable * 2)[:2] or ("", "")
    return {char: [left + char + right, char][:: 1 if char.isspace() else -1] for char in CHARACTERS}


def _empty(context: LoadedContext) -> Diagnostic:
    return Diagnostic(
        "empty-vocabulary",
        "error",
        context.at("$.model.vocab"),
        "The vocabulary has no ordinary token, so all text is lost and every text gets the same ids.",
        "It needs training: `tokenloom train` with `--like` this tokenizer keeps its pipeline.",
        context.runner.show("Hello, world!", post_process=True),
    )


def _mangled(context: LoadedContext, mangled: list[mangled_bytes.MangledByte]) -> Diagnostic:
    runner = context.runner
    bytes_lost = {one.byte for one in mangled}
    holders = (char for char in CHARACTERS if not bytes_lost.isdisjoint(char.encode()))
    example = next((char for char in holders if runner.decode(runner.ids(char)) != char), None)
    found = listed(mangled, lambda one: f"id {one.id} reads {quoted(one.found)} for {quoted(one.symbol)}")
    model = mangled_bytes.restored(context.spec.model, mangled)
    description = f"restored {listed(mangled, lambda one: f'{quoted(one.symbol)} at id {one.id}')}"
    first = mangled[0]
    return Diagnostic(
        "damaged-vocabulary",
        "error",
        context.at(f"$.model.vocab[{first.id if _is_unigram(runner) else quoted(first.found)}]"),
        f"The file went through Unicode normalization: {found}, so text with "
        f"{_byte_list(sorted(bytes_lost))} is lost.",
        "Restore the byte symbols." if model else "Get a fresh copy: the merges are hit too.",
        None if example is None else runner.show(example),
        (Fix(description, edits.set_fields(model=model), is_safe=True),) if model else (),
    )


def _lost(context: LoadedContext, lost: dict[str, str]) -> Diagnostic:
    runner, model = context.runner, context.spec.model
    example = next(iter(lost.values()))
    is_refused = runner.run(example).ids is None
    named = None if isinstance(model, models.Unigram) else model.unk_token
    no_stand_in = "there is no unknown token" if named is None else f"{quoted(named)} is missing too"
    harm = "text that holds one cannot be encoded" if is_refused else "they vanish from the text"
    code = "unencodable-text" if is_refused else "dropped-text"
    if fault := _setting_at_fault(runner):
        name, value, why = fault
        change = f"`{name}` to {json.dumps(value)}"
        fix = Fix(f"set {change}", edits.set_model_fields(**{name: value}), is_safe=False)
        message = f"{why}, so {_what(runner, lost)} have no token, and {harm}."
        location = context.at(f"$.model.{name}")
        return Diagnostic(code, "error", location, message, f"Set {change}.", runner.show(example), (fix,))
    tokens, unknown = _missing_byte_tokens(runner), _unknown_token(runner)
    new = counted(len(tokens), "byte token") if tokens else "an unknown token"
    advice = f"Add {new}, and grow the model's embeddings to match."
    if not tokens and unknown in runner.vocabulary:
        advice = f"Make {quoted(unknown)} the model's unknown token."
    return Diagnostic(
        code,
        "error",
        context.at("$.model.vocab"),
        f"The vocabulary has no token for {_what(runner, lost)}, and {no_stand_in}, so {harm}.",
        advice,
        runner.show(example),
        (_add_bytes(runner, tokens) if tokens else _use_unknown(runner, unknown, False),),
    )


def _setting_at_fault(runner: Runner) -> tuple[str, bool | None, str] | None:
    """A field of the model that keeps it from tokens which it has, with its right value and the reason."""
    model, vocabulary = runner.spec.model, runner.vocabulary
    has_bytes = all(BYTE_TOKENS[byte] in vocabulary for byte in UTF8_BYTES if byte >= 0x80)
    if isinstance(model, models.BPE | models.Unigram) and has_bytes and not model.byte_fallback:
        return "byte_fallback", True, "The vocabulary has tokens for bytes, but `byte_fallback` is off"
    for name in ("continuing_subword_prefix", "end_of_word_suffix") if isinstance(model, models.BPE) else ():
        if (affix := getattr(model, name)) and not any(affix in token for token in vocabulary):
            return name, None, f"`{name}` is {quoted(affix)}, which no token holds"
    return None


def _unknown(context: LoadedContext, unknown: dict[str, str]) -> Diagnostic:
    runner = context.runner
    tokens = _missing_byte_tokens(runner)
    return Diagnostic(
        "missing-bytes",
        "warning",
        context.at("$.model.vocab"),
        f"The tokenizer is built to spell any text in bytes, but has no token for {_what(runner, unknown)}, "
        "so they become the unknown token.",
        f"Add {counted(len(tokens), 'byte token')}, and grow the model's embeddings to match.",
        runner.show(next(iter(unknown.values()))),
        (_add_bytes(runner, tokens),),
    )


def _unused_unknown_token(context: LoadedContext, example: str, *, is_needed: bool) -> Iterator[Diagnostic]:
    """It is not needed if restoring a damaged vocabulary leaves no text without a token."""
    runner = context.runner
    token = _unknown_token(runner)
    if runner.unknown_id is not None or (id := runner.program.id_of(token)) is None:
        return
    if getattr(runner.spec.model, "unk_token", None) not in (None, token):
        # The misspelled name is in the finding about the lost text.
        return
    field = "unk_id" if _is_unigram(runner) else "unk_token"
    # A model that was trained without the dropped characters has never seen a token in their place.
    is_safe = runner.run(example).ids is None
    yield Diagnostic(
        "unused-unknown-token",
        "warning",
        context.at(f"$.model.{field}"),
        f"{quoted(token)} has id {id}, but the model does not use it for text that it has no token for.",
        f"Have {quoted(token)} in the model's vocabulary, and point `{field}` at it."
        if is_needed
        else "Restore the byte symbols. Then no text is unknown.",
        runner.show(example),
        (_use_unknown(runner, token, is_safe),) if is_needed else (),
    )


def _removed(context: LoadedContext) -> Iterator[Diagnostic]:
    """A pattern that keeps its matches and nothing else should match all that is not white space."""
    runner = context.runner
    keepers = [
        index
        for index, splitter in enumerate(runner.spec.pre_tokenizers)
        if isinstance(splitter, pre_tokenizers.Split) and splitter.behavior == "Removed" and splitter.invert
    ]
    if not keepers:
        return
    normalizing = [step.stage for one in runner.spec.normalizers for step in normalizers.lower(one)]
    whole = [step.stage for step in runner.program.steps if not isinstance(step, steps.Added)]
    removed = [
        char
        for char in CHARACTERS
        if "".join(piece for piece, *_ in _kernel.pieces(normalizing, char)).strip()
        and not _kernel.pieces(whole, char)
        and not runner.ids(char)
    ]
    if removed:
        yield Diagnostic(
            "removed-text",
            "warning",
            context.at(context.component_path("pre_tokenizer", keepers[0])),
            f"The split pattern keeps only what it matches, and does not match {listed(removed)} of the "
            "characters tried, so they vanish from the text.",
            "Make the pattern match every character, or use the behavior 'Isolated' without `invert`.",
            Evidence(removed[0], "encodes to []"),
        )


def _what(runner: Runner, chars: dict[str, str]) -> str:
    if runner.is_byte_level:
        held = {byte for char in chars for byte in char.encode()}
        missing = [byte for byte in UTF8_BYTES if byte in held and not _has_symbol(runner, byte)]
        if 0 < len(missing) <= 16:
            return _byte_list(missing, most=16)
    return f"{listed(list(chars))} of the {len(CHARACTERS)} characters tried"


def _byte_list(values: list[int], *, most: int = 8) -> str:
    return f"the byte{'s' * (len(values) > 1)} {listed(values, '{:02X}'.format, most=most)}"


def _has_symbol(runner: Runner, byte: int) -> bool:
    id_of, forms = runner.program.model.vocabulary.id_of, affixes_of(runner.spec.model).forms
    return all(id_of(token) is not None for token in forms(SYMBOLS[byte]))


def _missing_byte_tokens(runner: Runner) -> list[str]:
    if runner.is_byte_level and not isinstance(runner.spec.model, models.WordLevel):
        tokens = [
            token for byte in UTF8_BYTES for token in affixes_of(runner.spec.model).forms(SYMBOLS[byte])
        ]
    elif runner.falls_back_to_bytes:
        tokens = [BYTE_TOKENS[byte] for byte in UTF8_BYTES]
    else:
        return []
    return [token for token in tokens if runner.program.model.vocabulary.id_of(token) is None]


def _unknown_token(runner: Runner) -> str:
    """One that is there, which a missing name may misspell. Or else a name for a new one."""
    model = runner.spec.model
    named = [] if isinstance(model, models.Unigram) or model.unk_token is None else [model.unk_token]
    role = runner.core.config.special_tokens.get("unk_token", "")
    # GPT-2 and its kin give the role to the token that ends a text, which must not stand for a character.
    named += [role] * ("unk" in role.lower())
    named += [spelling for usual in _USUAL_UNKNOWN_TOKENS for spelling in (usual, usual.upper())]
    return next((token for token in named if runner.program.id_of(token) is not None), named[0])


def _add_bytes(runner: Runner, tokens: list[str]) -> Fix:
    def edit(working: WorkingCopy) -> None:
        edits.set_model_fields(vocab=edits.grown(runner, tokens)[0].vocab)(working)

    return Fix(f"added {counted(len(tokens), 'byte token')}: {listed(tokens)}", edit, is_safe=False)


def _use_unknown(runner: Runner, token: str, is_safe: bool) -> Fix:
    def edit(working: WorkingCopy) -> None:
        model, ids = runner.spec.model, runner.vocabulary
        if token not in ids:
            model, ids = edits.grown(runner, [token])
        fields = {"unk_id": ids[token]} if _is_unigram(runner) else {"unk_token": token}
        edits.set_model_fields(vocab=model.vocab, **fields)(working)

    return Fix(f"made {quoted(token)} the model's unknown token", edit, is_safe)


def _is_unigram(runner: Runner) -> bool:
    return isinstance(runner.spec.model, models.Unigram)
