"""Each stage of a pipeline as a short phrase, in the order in which they run."""

from collections.abc import Sequence
from typing import assert_never

import msgspec

from tokenloom.compiler import Program, steps
from tokenloom.compiler.post_processors import process
from tokenloom.encoding.token_text import Spelling
from tokenloom.errors import EncodeError
from tokenloom.spec import decoders, models, post_processors
from tokenloom.spec.traits import affixes_of
from tokenloom.unicode.byte_alphabet import BYTE_TOKENS, SYMBOLS, UTF8_BYTES
from tokenloom.wording import counted


def encoding_stages(program: Program) -> list[str]:
    processors = program.spec.post_processors or ()
    trimming = (post_processors.ByteLevel, post_processors.Roberta)
    trims = any(isinstance(each, trimming) and each.trim_offsets for each in processors)
    return [
        *map(_step, program.steps),
        _model(program),
        *["leave white space out of each token's offsets"] * trims,
        *_template(program, "a text", 1),
        *_template(program, "a pair", 2),
    ]


def decoding_stages(program: Program) -> list[str]:
    if program.spec.decoders is None:
        return ["join the tokens with spaces, as there is no decoder"]
    return list(map(_decoder, program.spec.decoders)) or ["join the tokens"]


def merge_count(model: models.Model) -> int | None:
    if not isinstance(model, models.BPE):
        return None
    return len(msgspec.json.decode(model.merges, type=list[msgspec.Raw]))


def unknown_text_handling(program: Program) -> str:
    """What the model does with text that it has no token for."""
    model, vocabulary = program.spec.model, program.model.vocabulary
    unknown = program.unknown_id
    if unknown is not None and (token := vocabulary.token_of(unknown)) is not None:
        fallback = f"becomes {token!r}"
    else:
        fallback = (
            "is dropped" if isinstance(model, models.BPE) and model.unk_token is None else "is an error"
        )
    spelling = Spelling(program)
    # Unigram tries bytes only for text to which it has already given the unknown token.
    if spelling.falls_back and (isinstance(model, models.BPE) or unknown is not None):
        symbols: Sequence[str] = BYTE_TOKENS
    elif spelling.maps_bytes:
        symbols = SYMBOLS
    else:
        return fallback
    missing = sum(vocabulary.id_of(symbols[byte]) is None for byte in UTF8_BYTES)
    rest = f", but {missing} of UTF-8's {len(UTF8_BYTES)} have no token, and what needs those {fallback}"
    return "is spelled in bytes" + rest * bool(missing)


def _step(step: steps.Step) -> str:
    if isinstance(step, steps.Split) and step.drops_delimiters:
        return f"{step.description}, and remove what is between the pieces"
    return step.description


def _model(program: Program) -> str:
    match model := program.spec.model:
        case models.BPE(scoring=models.Scoring()):
            return "BPE: join the neighbours whose token has the highest score, again and again"
        case models.BPE():
            prefix, suffix = affixes_of(model)
            parts = {
                f"BPE: apply {counted(merge_count(model) or 0, 'merge')} to each piece": True,
                "a piece that is a token stays whole": model.ignore_merges,
                f"each merge is skipped with probability {model.dropout}": bool(model.dropout),
                f"{prefix!r} continues a piece": bool(prefix),
                f"{suffix!r} ends a piece": bool(suffix),
            }
            return "; ".join(part for part, applies in parts.items() if applies)
        case models.Unigram():
            return "Unigram: cut each piece into the tokens whose scores have the highest sum"
        case models.WordPiece(continuing_subword_prefix=prefix):
            return (
                f"WordPiece: take the longest token that fits, again and again; {prefix!r} continues a piece"
            )
        case models.Renumbered(inner=inner):
            return f"{type(inner).__name__}: cut each piece, and number the tokens by a second vocabulary"
        case models.WordLevel():
            return "WordLevel: look each piece up whole"
        case _:
            assert_never(model)


def _template(program: Program, what: str, count: int) -> list[str]:
    try:
        runs = process(program.spec.post_processors, [[(0, 1)]] * count, True).runs
    except EncodeError as error:
        return [f"fail on {what}: {error}"]
    slots = [slot for run in runs for slot in (run.tokens if run.text is None else [f"${'AB'[run.text]}"])]
    return [] if slots == ["$A", "$B"][:count] else [f"lay out {what} as {' '.join(slots)}"]


def _decoder(decoder: decoders.Decoder) -> str:
    match decoder:
        case decoders.BPE(suffix):
            return f"turn {suffix!r} into a space"
        case decoders.ByteFallback():
            return "read tokens such as <0x0A> as bytes"
        case decoders.ByteLevel():
            return "read each character as the byte that it spells"
        case decoders.CTC(pad, delimiter, cleanup):
            return f"collapse repeats and remove {pad!r}" + f"; turn {delimiter!r} into a space" * cleanup
        case decoders.Fuse():
            return "join the tokens"
        case decoders.Metaspace(marker, scheme):
            return f"turn {marker!r} into a space" + ", except in the first token" * (scheme != "never")
        case decoders.Replace(pattern, content):
            return f"replace {pattern.text!r} with {content!r}"
        case decoders.SentencePiece():
            return "join the tokens as sentencepiece does" + ", and denormalize" * bool(decoder.denormalizer)
        case decoders.Strip(content, start, stop):
            return f"strip {content!r}, up to {start} from the start and {stop} from the end"
        case decoders.WordPiece(prefix, cleanup):
            tidy = "; remove the space before punctuation and contractions" * cleanup
            return f"join the tokens with spaces, except where {prefix!r} continues a word{tidy}"
        case _:
            assert_never(decoder)
