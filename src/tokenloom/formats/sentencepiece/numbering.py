"""The ids that a class of transformers gives to the pieces of a SentencePiece model."""

import math

from msgspec.structs import replace

from tokenloom.formats import vocabulary
from tokenloom.formats.fields import reading
from tokenloom.formats.folders import File
from tokenloom.formats.hf_classes import LISTS, TokenizerClass, shapes
from tokenloom.formats.hf_classes.support import settings_of, unsupported
from tokenloom.formats.json_files import object_in
from tokenloom.formats.sentencepiece.model import MARKER, Kind, Model, Piece, spec_of
from tokenloom.spec import AddedToken, Spec, models
from tokenloom.spec.config import Config
from tokenloom.spec.traits import raw


def vocabulary_of(
    model: Model, listed: File | None, cls: TokenizerClass, config: Config
) -> tuple[dict[str, int], TokenizerClass]:
    """Each token's id, and the class with the extra tokens that its settings ask for."""
    assert isinstance(cls.model, shapes.SentencePiece)
    shape, settings = cls.model, settings_of(cls, config)
    first, extra = vocabulary.tokens_named(shape.first, cls, config), cls.extra_tokens
    appended = [*shape.appended, *reversed(sentinels := vocabulary.sentinels(settings))]
    if "offset" in settings:
        masks = vocabulary.tokens_named(("<mask_1>", "mask"), cls, config)
        masks = masks if config.raw.get("mask_token_sent", True) else []
        reserved = [f"<unk_{number}>" for number in range(2, vocabulary.counted(settings, "offset"))]
        first, extra = [*first, *masks, *reserved], (*masks[:1], *reserved)
    if isinstance(cls.post_processor, shapes.Language) and "language_codes" in settings:
        if (codes := LISTS["language_codes"].get(settings["language_codes"])) is None:
            raise unsupported(config, "a known set of `language_codes`", "Correct the config.")
        appended += map(cls.post_processor.spelling.format, codes.split())
        extra = () if listed else tuple(appended)
    declared = {token.id: token.content for token in config.added_tokens}
    declared |= enumerate(first if shape.forces_first else ())
    # A role that went to another token leaves the old one in its place.
    first = [text if declared.get(id, text) in first else declared[id] for id, text in enumerate(first)]
    # A token that has two roles is declared twice, and keeps the later id.
    last = {text: id for id, text in sorted(declared.items()) if id >= len(first) or first[id] == text}
    first = [_unused(id) if last.get(text, id) > id else text for id, text in enumerate(first)]
    if listed is None:
        # A piece that the class has numbered otherwise still takes up its place.
        rest = (piece.text for piece in model.pieces[shape.replaced :])
        tokens = [
            *first,
            *(_unused(id) if text in first else text for id, text in enumerate(rest, len(first))),
        ]
        vocab = {token: id for id, token in enumerate(tokens)}
    elif cls.files.endswith(".json"):
        with reading(listed.origin):
            vocab = vocabulary.checked_ids(object_in(listed))
    else:
        words = (line.split()[0] for line in vocabulary.lines_in(listed) if line.strip())
        vocab = vocabulary.of_fairseq(words, cls, config)
    if settings.get("lang_codes"):
        extra = tuple(token for token in vocab if token.startswith("<lang:"))
    for token in appended:
        vocab.setdefault(token, len(vocab))
    later = tuple(token for token in config.added_tokens if token.id >= len(first))
    vocab = vocabulary.with_declared(vocab, replace(config, added_tokens=later))
    return vocab, replace(cls, extra_tokens=(*extra, *sentinels))


def spec_with_ids(model: Model, vocab: dict[str, int], cls: TokenizerClass, config: Config) -> Spec:
    """The model itself is renumbered if it can be, since tokenizer.json holds no second vocabulary."""
    assert isinstance(cls.model, shapes.SentencePiece)
    unknown = (cls.roles | config.special_tokens)["unk_token"]
    own = {piece.text: piece for piece in model.pieces}
    own_unknown = next(iter(model.of_kind(Kind.UNKNOWN)))
    unknown = unknown if " " in cls.files or own_unknown not in vocab else own_unknown
    vocabulary.require(vocab, unknown)
    tokens = {id: token for token, id in vocab.items()}
    spelled = [piece.text for piece in model.pieces if piece.kind not in (Kind.CONTROL, Kind.UNKNOWN)]
    parts = _without_commas(model, config) if cls.model.cleans == "albert" else {}
    is_listed = " " in cls.files
    if not is_listed and not parts and all(tokens.get(vocab.get(text, -1)) == text for text in spelled):
        own[unknown] = Piece(unknown, 0, Kind.UNKNOWN)
        texts = (tokens.get(id, _unused(id)) for id in range(max(tokens) + 1))
        return spec_of(
            replace(model, pieces=[own.get(text) or Piece(text, 0, Kind.CONTROL) for text in texts])
        )
    # No ids stand for a lookup of the text, which a listed vocabulary may have though the model does not.
    ids = [
        tuple(vocab.get(part, vocab[unknown]) for part in parts.get(piece.text, [piece.text]))
        if piece.kind != Kind.UNKNOWN
        else (vocab[unknown],) * (not is_listed)
        for piece in model.pieces
    ]
    spec = spec_of(model)
    assert isinstance(spec.model, models.BPE | models.Unigram)
    # Marian's classes keep whole the codes of target languages, such as >>fra<<.
    codes = (AddedToken(id, text) for text, id in vocab.items() if text[:2] + text[-2:] == ">><<")
    return replace(
        spec,
        model=models.Renumbered(raw(vocab), unknown, spec.model, tuple(ids)),
        added_tokens=(*(token for token in spec.added_tokens if token.content in vocab), *codes),
    )


def _unused(id: int) -> str:
    return f"<unused id {id}>"


def _without_commas(model: Model, config: Config) -> dict[str, list[str]]:
    """ALBERT encodes the start of a piece such as `▁9,` again, and gives the comma an id of its own."""
    texts = [piece.text for piece in model.pieces if piece.text[-1:] == "," and piece.text[-2:-1].isdigit()]
    if texts and model.algorithm != "unigram":
        raise unsupported(config, "a Unigram model, to part commas from numbers")
    scores = {piece.text: piece.score for piece in model.pieces if piece.kind == Kind.NORMAL}
    parts = {}
    for text in texts:
        first, *rest = _best_path(MARKER * model.add_dummy_prefix + text[:-1].replace(MARKER, ""), scores)
        first = first if text[0] == MARKER else first.removeprefix(MARKER)
        parts[text] = [*filter(None, (first, *rest)), ","]
    return parts


def _best_path(text: str, scores: dict[str, float]) -> list[str]:
    best: list[tuple[float, list[str]]] = [(0.0, [])]
    for end in range(1, len(text) + 1):
        paths = (
            (total + scores.get(text[start:end], -math.inf), [*path, text[start:end]])
            for start, (total, path) in enumerate(best)
        )
        best.append(max(paths, key=lambda path: path[0]))
    return best[-1][1]
