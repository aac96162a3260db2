"""Stages that do not fit the vocabulary, and settings that do not belong in a published file."""

from collections import Counter
from collections.abc import Iterator

from tokenloom import _kernel
from tokenloom.checking import edits
from tokenloom.checking.context import LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix
from tokenloom.checking.probes import PHRASES
from tokenloom.checking.runner import Runner
from tokenloom.compiler import pre_tokenizers as lowering
from tokenloom.compiler import steps
from tokenloom.errors import EncodeError
from tokenloom.spec import decoders, models, pre_tokenizers
from tokenloom.spec.traits import affixes_of
from tokenloom.unicode.byte_alphabet import mapped_bytes
from tokenloom.wording import counted, id_list, quoted

_TOKENS_SAMPLED = 20_000
# Healthy files have up to 1.1%. gpt-oss with Llama 3's pattern has 5.6%.
_MOST_CUT_SHARE = 0.025
_FEWEST_CUT_TOKENS = 10
_LONGEST_EXAMPLE = 1 << 16
# How a vocabulary marks where words begin or go on: what it is then called, and the stage that goes with it.
_MARKS = {
    "Ġ": ("byte-level", "ByteLevel"),
    "▁": ("SentencePiece", "Metaspace"),
    "##": ("WordPiece", "BertPreTokenizer"),
}
_LEAST_MARKED_SHARE = 0.05
_FEWEST_MARKED_TOKENS = 5


def space_mark(context: LoadedContext) -> Iterator[Diagnostic]:
    """The vocabulary spells a space in one way, and the pipeline in another."""
    runner = context.runner
    longer = [token for token in runner.vocabulary if len(token) > 1 and not token.startswith("<")]
    counts = Counter(token[:2] if token.startswith("##") else token[0] for token in longer)
    mark = max(_MARKS, key=counts.__getitem__)
    if counts[mark] < max(_FEWEST_MARKED_TOKENS, _LEAST_MARKED_SHARE * len(longer)):
        return
    stages = [step.stage for step in runner.program.steps if not isinstance(step, steps.Added)]
    pieces = "".join(piece for piece, *_ in _kernel.pieces(stages, "a b"))
    written = next((one for one in "▁Ġ" if one in pieces), "Ġ" if runner.is_byte_level else None)
    if not pieces or mark == written or (mark == "##" and (written is None or written in runner.vocabulary)):
        return
    kind, stage = _MARKS[mark]
    names = " and ".join(str(one.__struct_config__.tag) for one in runner.spec.pre_tokenizers)
    yield Diagnostic(
        "wrong-pre-tokenizer",
        "error",
        context.at("$.pre_tokenizer"),
        f"This is a {kind} vocabulary, with {quoted(mark)} in {counts[mark]:,} tokens, but "
        f"{f'the pre-tokenizer {names}' if names else 'a pipeline with no pre-tokenizer'} "
        f"{f'writes {quoted(written)} for a space' if written else 'never writes that mark'}, so text is "
        "lost or gets ids that the model did not learn.",
        f"Restore the original model's tokenizer.json, which has {stage}: its exact pipeline cannot be told "
        "from the vocabulary. Saving through another model's class does this.",
        runner.show("a cup of tea"),
    )


def split_pattern(context: LoadedContext) -> Iterator[Diagnostic]:
    """A token that the splitter cuts can never be produced, so the vocabulary was not trained with it."""
    runner = context.runner
    splitters = runner.spec.pre_tokenizers
    patterned = [index for index, splitter in enumerate(splitters) if _has_pattern(splitter)]
    if not patterned:
        return
    lowered = [step for splitter in splitters for step in lowering.lower(splitter)]
    stages = [step.stage for step in lowered if not isinstance(step, steps.Prefix)]
    texts = _sampled_tokens(runner)
    cut = [(id, text) for id, text in texts if len(_kernel.pieces(stages, text)) > 1]
    # Context can keep a token whole that falls apart alone, but then it is rarely produced alone either.
    cut = [(id, text) for id, text in cut if id not in runner.ids(text)]
    if len(cut) < max(_FEWEST_CUT_TOKENS, _MOST_CUT_SHARE * len(texts)):
        return
    id, text = next((entry for entry in cut if entry[1].isascii() and entry[1].isprintable()), cut[0])
    yield Diagnostic(
        "wrong-split-pattern",
        "warning",
        context.at(context.component_path("pre_tokenizer", patterned[0])),
        f"The pre-tokenizer cuts through {len(cut) / len(texts):.1%} of the vocabulary's tokens, so the "
        "vocabulary was probably trained with another, and the model gets ids that it did not learn.",
        "Use the split pattern that the vocabulary was trained with.",
        Evidence(text, f"encodes to {id_list(runner.ids(text))}, although it is token {id}"),
    )


def decoder(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    marks, fitting = _marks_and_decoder(runner)
    for text in ("a b", *" ".join(PHRASES).split(), *PHRASES) if marks else ():
        outcome = runner.run(text)
        back = runner.decode(outcome.ids or [])
        if mark := next((mark for mark in marks if mark in back and mark not in text), None):
            name = " and ".join(str(part.__struct_config__.tag) for part in fitting)
            is_safe = runner.spec.decoders is None
            fix = Fix(f"set the decoder to {name}", edits.set_fields(decoders=fitting), is_safe)
            yield Diagnostic(
                "wrong-decoder",
                "warning",
                context.at("$.decoder"),
                f"The decoder does not undo what encoding did, so the mark {quoted(mark)} is left in text.",
                f"Decode with {name}.",
                runner.show(text),
                (fix,),
            )
            return


def stored_settings(context: LoadedContext) -> Iterator[Diagnostic]:
    runner, spec = context.runner, context.spec
    word = next((text for text in ("tea ", "a ", "A ", "1 ") if runner.ids(text)), "a ")

    def switched_on(name: str, verb: str, harm: str, evidence: Evidence | None) -> Diagnostic:
        return Diagnostic(
            f"stored-{name}",
            "warning",
            context.at(f"$.{name}"),
            f"The file switches {name} on, so every text is {harm} unasked.",
            f"Set `{name}` to null, and {verb} in the call that needs it.",
            evidence,
            (Fix(f"set `{name}` to null", edits.set_fields(**{name: None}), is_safe=False),),
        )

    if spec.truncation is not None:
        length = spec.truncation.max_length
        evidence = _as_stored(runner, word * (length + 1)) if length < _LONGEST_EXAMPLE else None
        yield switched_on("truncation", "truncate", f"cut to {counted(length, 'token')}", evidence)
    if spec.padding is not None:
        length = spec.padding.length or 0
        target = counted(length, "token") if length else "the longest of its batch"
        evidence = _as_stored(runner, word.strip(), beside=None if length else word * 4)
        yield switched_on("padding", "pad", f"filled up to {target}", evidence)
    if isinstance(spec.model, models.BPE) and spec.model.dropout:
        yield Diagnostic(
            "stored-dropout",
            "warning",
            context.at("$.model.dropout"),
            f"The file skips each merge with probability {spec.model.dropout}, so ids differ between runs.",
            "Set `dropout` to null in the file that is published.",
            _two_ways(runner),
            (Fix("set `dropout` to null", edits.set_model_fields(dropout=None), is_safe=False),),
        )


def _has_pattern(splitter: pre_tokenizers.PreTokenizer) -> bool:
    match splitter:
        case pre_tokenizers.Split(pattern):
            return pattern.is_regex
        case pre_tokenizers.ByteLevel(use_regex=use_regex):
            return use_regex
    return isinstance(splitter, pre_tokenizers.Digits | pre_tokenizers.Punctuation)


def _sampled_tokens(runner: Runner) -> list[tuple[int, str]]:
    """Ordinary tokens that are whole text, evenly spread over the ids."""
    vocabulary, (prefix, suffix) = runner.program.model.vocabulary, affixes_of(runner.spec.model)
    found = []
    for id in range(0, vocabulary.id_bound, vocabulary.id_bound // _TOKENS_SAMPLED + 1):
        token = vocabulary.token_of(id)
        if token is None or id in runner.program.added.tokens or token.startswith("<0x"):
            continue
        token = token.removeprefix(prefix).removesuffix(suffix)
        data = mapped_bytes(token) if runner.is_byte_level else token.encode()
        if data and "\ufffd" not in (text := data.decode(errors="replace")):
            found.append((id, text))
    return found


def _marks_and_decoder(runner: Runner) -> tuple[list[str], tuple[decoders.Decoder, ...]]:
    """What encoding writes into tokens, and the decoder that takes it out again."""
    model = runner.spec.model
    if runner.is_byte_level:
        return ["Ġ", "Ċ", "Ã"], (decoders.ByteLevel(),)
    marks: list[str] = []
    chain: list[decoders.Decoder] = []
    if runner.falls_back_to_bytes:
        marks, chain = ["<0x"], [decoders.ByteFallback()]
    for splitter in runner.spec.pre_tokenizers:
        if isinstance(splitter, pre_tokenizers.Metaspace):
            metaspace = decoders.Metaspace(splitter.replacement, splitter.prepend_scheme, splitter.split)
            return [*marks, splitter.replacement], (*chain, metaspace)
    if isinstance(model, models.WordPiece) and (prefix := model.continuing_subword_prefix):
        return [prefix], (decoders.WordPiece(prefix, cleanup=False),)
    if isinstance(model, models.BPE) and model.end_of_word_suffix and not model.continuing_subword_prefix:
        return [*marks, model.end_of_word_suffix], (*chain, decoders.BPE(model.end_of_word_suffix))
    return marks, (*chain, *(runner.spec.decoders or (decoders.Fuse(),)))


def _as_stored(runner: Runner, text: str, beside: str | None = None) -> Evidence | None:
    try:
        texts = [text] if beside is None else [text, beside]
        stored = runner.tokenizer.encode_batch(texts, truncation=None, padding=None, seed=0)[0]
    except EncodeError:
        return None
    whole = len(runner.ids(text, post_process=True))
    company = "" if beside is None else f" beside {quoted(beside)}"
    if len(stored) == whole:
        return None
    return Evidence(text, f"encodes to {counted(len(stored), 'id')}{company}, although it has {whole:,}")


def _two_ways(runner: Runner) -> Evidence | None:
    for text in PHRASES:
        rows, _ = runner.run_many([text] * 32)
        if other := next((row for row in rows if row != rows[0]), None):
            return Evidence(text, f"encodes to {id_list(rows[0] or [])}, and then to {id_list(other)}")
    return None
