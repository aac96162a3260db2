"""Cuts a vocabulary down to what a corpus uses."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import pairwise

from msgspec.structs import replace

from tokenloom.editing import renumbering
from tokenloom.errors import TokenloomError
from tokenloom.spec import Spec, models
from tokenloom.spec.traits import affixes_of, falls_back, merges_of, pieces_of, raw
from tokenloom.tokenizer import Tokenizer, core_of
from tokenloom.training import presets, prompt_format, resized, vocabulary
from tokenloom.training.options import Options
from tokenloom.training.piece_counter import count_pieces
from tokenloom.training.resized import Resized

_Parents = Callable[[str], tuple[str, ...]]


def prune(old: Tokenizer, texts: Iterable[str | bytes], size: int | None, options: Options) -> Resized:
    spec, program = core_of(old).spec, core_of(old).program
    if isinstance(spec.model, models.Renumbered):
        raise TokenloomError(
            "This tokenizer's class keeps its ids apart from its model, so it cannot be pruned."
        )
    known = program.model.vocabulary.to_dict()
    ids = known | program.added.ids
    parents_of = _parents(spec.model)
    of_prompts = {token for row in prompt_format.tokens_of(old) for token in row if token in known}
    essential = _with_ancestors(_essential(old, spec, known) | of_prompts, parents_of)
    if size is not None and size < len(essential):
        raise TokenloomError(
            f"A vocabulary of {size:,} is too small: the alphabet{', the chat template' * bool(of_prompts)} "
            f"and the special or added tokens take {len(essential):,} entries. Ask for at least that many."
        )
    pieces = count_pieces(presets.split_at_words(spec, known), texts, options)
    counts = resized.uses_by_id(pieces, spec.model, options.threads)
    uses = Counter({token: counts[id] for token, id in known.items() if id < len(counts) and counts[id]})
    kept = _with_ancestors({*essential, *uses}, parents_of)
    _drop_rarest(kept, essential, uses, parents_of, size or len(kept), options.min_frequency)

    old_ids = sorted({ids[token] for token in kept})
    new_ids = {id: new for new, id in enumerate(old_ids)}
    vocabulary = {
        token: new_ids[known[token]] for token in sorted(kept & known.keys(), key=known.__getitem__)
    }
    model = _pruned_model(spec.model, vocabulary, new_ids)
    pruned = renumbering.renumbered(replace(spec, model=model), lambda _, id: new_ids.get(id, id))
    return Resized(
        resized.with_spec(old, pruned, moves_ids=True),
        [new_ids.get(id) for id in range(core_of(old).program.id_bound)],
        [[id] for id in old_ids],
        resized.tokens_per_byte(pieces, counts),
        resized.tokens_per_byte(pieces, resized.uses_by_id(pieces, model, options.threads)),
    )


def _essential(old: Tokenizer, spec: Spec, known: dict[str, int]) -> set[str]:
    """With these, every text that could be encoded still can."""
    model, program = spec.model, core_of(old).program
    named = [id for _, id in renumbering.template_tokens(spec)]
    named += [spec.padding.id] if spec.padding else []
    tokens = {*program.added.ids, *filter(None, map(program.token_of, named))}
    if isinstance(model, models.Unigram):
        tokens.update(token for token, id in known.items() if id == model.unk_id)
    else:
        tokens.update(known.keys() & {model.unk_token})
    if isinstance(model, models.WordLevel):
        return tokens
    bare, alphabet = affixes_of(model).bare, vocabulary.fixed_alphabet(spec)
    # Some files lack the byte tokens of the ASCII characters that they have.
    has_bytes = falls_back(model) and "<0x80>" in known
    symbols = (token for token in known if len(bare(token)) == 1 and (token.isascii() or not has_bytes))
    return {*tokens, *symbols, *(known.keys() & alphabet)}


def _parents(model: models.Model) -> _Parents:
    """Gives the two tokens that encoding joins to make a token, or none."""
    if not isinstance(model, models.BPE):
        return lambda _: ()
    affixes = affixes_of(model)
    ranks = {pair: rank for rank, pair in enumerate(merges_of(model))}
    makers: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for pair in ranks:
        makers[affixes.joined(*pair)].append(pair)

    def parents_of(token: str) -> tuple[str, ...]:
        pairs = makers.get(token)
        if pairs is None or len(pairs) == 1:
            return pairs[0] if pairs else ()
        # A converted file lists every way to make a token. In any text, only the way is taken that the
        # token's own characters take.
        symbols = affixes.spelled(token)
        while len(symbols) > 2:
            rank, at = min((ranks.get(pair, len(ranks)), at) for at, pair in enumerate(pairwise(symbols)))
            if rank == len(ranks):
                break
            symbols[at : at + 2] = [affixes.joined(*symbols[at : at + 2])]
        makers[token] = [next((pair for pair in pairs if list(pair) == symbols), pairs[0])]
        return makers[token][0]

    return parents_of


def _with_ancestors(tokens: set[str], parents_of: _Parents) -> set[str]:
    found, waiting = set(tokens), list(tokens)
    while waiting:
        new = {*parents_of(waiting.pop())} - found
        found |= new
        waiting += new
    return found


def _drop_rarest(
    kept: set[str], essential: set[str], uses: Counter[str], parents_of: _Parents, size: int, least_uses: int
) -> None:
    """Drops only tokens that no kept token is made of. Their uses pass to their two halves."""
    children = Counter(parent for token in kept for parent in parents_of(token))
    leaves = sorted((uses[token], token) for token in kept - essential if not children[token])
    while leaves and (len(kept) > size or leaves[0][0] < least_uses):
        count, token = heapq.heappop(leaves)
        kept.remove(token)
        for parent in parents_of(token):
            uses[parent] += count
            children[parent] -= 1
            if not children[parent] and parent not in essential:
                heapq.heappush(leaves, (uses[parent], parent))


def _pruned_model(model: models.Model, vocabulary: dict[str, int], new_ids: dict[int, int]) -> models.Model:
    match model:
        case models.Unigram():
            vocab = raw([entry for id, entry in enumerate(pieces_of(model)) if id in new_ids])
            return replace(model, vocab=vocab, unk_id=None if model.unk_id is None else new_ids[model.unk_id])
        case models.BPE():
            joined = affixes_of(model).joined
            merges = [
                (left, right)
                for left, right in merges_of(model)
                if left in vocabulary and right in vocabulary and joined(left, right) in vocabulary
            ]
            return replace(model, vocab=raw(vocabulary), merges=raw(merges))
        case _:
            return replace(model, vocab=raw(vocabulary))
