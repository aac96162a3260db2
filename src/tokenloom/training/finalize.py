"""A recipe and a corpus to a tokenizer: assigns the ids and writes the model."""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from tokenloom.core import Core
from tokenloom.editing import renumbering
from tokenloom.errors import Hint, TokenloomError, warn
from tokenloom.spec import models
from tokenloom.spec.traits import falls_back, is_byte_level, raw
from tokenloom.tokenizer import Tokenizer, wrap
from tokenloom.training import presets, prompt_format, vocabulary
from tokenloom.training.alphabet import reads_as_other_bytes
from tokenloom.training.options import Options
from tokenloom.training.piece_counter import count_pieces
from tokenloom.training.recipe import Recipe
from tokenloom.training.vocabulary import Learned

_MOVE = "or allow {option}, which puts such tokens last."
_SCORE_PER_CHAR = -25.0
"""Below the score of any learned token, so that a reserved token never beats its own characters."""


def build(recipe: Recipe, texts: Iterable[str | bytes], size: int, options: Options) -> Tokenizer:
    reserved = dict.fromkeys(recipe.reserved())
    # Both of these fail before the corpus is read.
    vocabulary.free_entries(size, reserved, vocabulary.fixed_alphabet(recipe.spec, reserved))
    _check_declared_ids(
        recipe, size, f"the vocabulary is to have {size:,} entries", "Ask for at least {end:,}"
    )

    pieces = count_pieces(presets.split_at_words(recipe.spec), _with_prompts(recipe, texts), options)
    learned = vocabulary.learn(recipe.spec, pieces, size, reserved, options)
    ordinary = [token for token in learned.tokens if token not in reserved]
    if (reached := len(ordinary) + len(reserved)) < size:
        cause = f"the corpus, {pieces.describe()}, gives only {reached:,} of the {size:,} entries"
        way_on = "Give it more text" + ", or lower min_frequency" * (options.min_frequency > 1)
        _check_declared_ids(recipe, reached, cause, way_on)
        warn(f"The vocabulary is smaller than was asked: {cause}. {way_on}.")

    tokens = _in_order(recipe, reserved, ordinary)
    ids = {token: id for id, token in enumerate(tokens)}
    inside = tokens[: _model_size(recipe, tokens, learned)]
    spec = replace(recipe.spec, model=_model(recipe, inside, learned))
    spec = presets.decoding_whole(spec, sorted((reserved.keys() & inside) - {*learned.tokens}))
    spec = renumbering.renumbered(spec, lambda token, _: ids[token])
    tokenizer = wrap(Core.from_spec(spec, recipe.config, recipe.source_files))
    for token, declared in recipe.wanted_ids.items():
        if recipe.fixed_tokens and ids[token] != declared:
            warn(
                f"{token!r} has id {ids[token]:,}, not {declared:,}: the vocabulary has {len(ids):,} entries."
            )
    return tokenizer


def _with_prompts(recipe: Recipe, texts: Iterable[str | bytes]) -> Iterator[str | bytes]:
    """Without bytes to fall back on, a vocabulary can spell the prompt format only if it has seen it."""
    has_text = False
    for text in texts:
        has_text = has_text or bool(text.strip())
        yield text
    if has_text and not is_byte_level(recipe.spec) and not falls_back(recipe.spec.model):
        yield from prompt_format.words_of(recipe.config.chat_templates, recipe.config.special_tokens)


def _check_declared_ids(recipe: Recipe, size: int, cause: str, way_on: str) -> None:
    declared = sorted((recipe.wanted_ids[token], token) for token in recipe.fixed_tokens)
    for (id, token), (next_id, next_token) in zip(declared, declared[1:], strict=False):  # noqa: RUF007
        if id == next_id:
            raise TokenloomError(
                f"{token!r} and {next_token!r} are both declared at id {id:,}.",
                hint=Hint(f"Correct one of them, {_MOVE}", "move_ids", "Correct one of them."),
            )
    if declared and declared[-1][0] >= size:
        id, token = declared[-1]
        way_on = way_on.format(end=id + 1)
        raise TokenloomError(
            f"The declared ids cannot be kept: {token!r} is declared at id {id:,}, but {cause}.",
            hint=Hint(f"{way_on}, {_MOVE}", "move_ids", f"{way_on}."),
        )


def _in_order(recipe: Recipe, reserved: Collection[str], ordinary: list[str]) -> list[str]:
    """A reserved token has the id that is wanted for it if that exists, and otherwise comes last."""
    size, spells_bytes = len(reserved) + len(ordinary), is_byte_level(recipe.spec)
    placed: dict[int, str] = {}
    for token, id in recipe.wanted_ids.items():
        # Only outside the model's vocabulary does such a token decode to itself.
        is_better_last = spells_bytes and token not in recipe.fixed_tokens and reads_as_other_bytes(token)
        if id < size and not is_better_last:
            placed.setdefault(id, token)
    placed_tokens = set(placed.values())
    others = iter([*ordinary, *(token for token in reserved if token not in placed_tokens)])
    return [placed[id] if id in placed else next(others) for id in range(size)]


def _model_size(recipe: Recipe, tokens: list[str], learned: Learned) -> int:
    # An added token outside the model takes the next free id, so only the last ones can be left out of it.
    outside = {token.content for token in recipe.spec.added_tokens} - {recipe.unknown, *learned.tokens}
    end = len(tokens)
    while end and tokens[end - 1] in outside:
        end -= 1
    return end


def _model(recipe: Recipe, tokens: list[str], learned: Learned) -> models.Model:
    ids = {token: id for id, token in enumerate(tokens)}
    match model := recipe.spec.model:
        case models.Unigram():
            scores = learned.scores or {}
            vocab = [(token, scores.get(token, _SCORE_PER_CHAR * len(token))) for token in ids]
            return replace(model, vocab=raw(vocab), unk_id=ids[recipe.unknown] if recipe.unknown else None)
        case models.BPE():
            return replace(model, vocab=raw(ids), merges=raw(learned.merges), unk_token=recipe.unknown)
        case _:
            return replace(model, vocab=raw(ids), unk_token=recipe.unknown)
