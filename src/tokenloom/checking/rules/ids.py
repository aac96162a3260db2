"""Ids that a file declares and a token does not get, and ids that two tokens share."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from tokenloom.checking import edits
from tokenloom.checking.context import Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Fix, WorkingCopy
from tokenloom.checking.runner import Runner
from tokenloom.errors import Location
from tokenloom.formats.config_files import ADDED_TOKENS, CONFIG
from tokenloom.formats.hf_classes import class_of
from tokenloom.spec import AddedToken, models
from tokenloom.wording import and_others, id_list, key, listed, quoted


def declared_ids(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    in_file = _moved(context.spec.added_tokens, runner)
    declared = set(map(_pair, in_file))
    in_config = [t for t in _moved(context.config.added_tokens, runner) if _pair(t) not in declared]
    if in_file:
        index = context.spec.added_tokens.index(in_file[0])
        yield _wrong_ids(context, context.at(f"$.added_tokens[{index}].id"), in_file)
    if in_config:
        first = in_config[0]
        location = context.in_file(CONFIG, f"$.added_tokens_decoder{key(str(first.id))}")
        if ADDED_TOKENS in context.documents:
            location = context.in_file(ADDED_TOKENS, f"${key(first.content)}")
        yield _wrong_ids(context, location, in_config)


def shared_ids(context: LoadedContext) -> Iterator[Diagnostic]:
    runner = context.runner
    vocabulary, added = runner.program.model.vocabulary, runner.program.added
    owners: dict[int, dict[str, None]] = defaultdict(dict)
    for token, id in runner.vocabulary.items() if vocabulary.shares_ids else ():
        owners[id][token] = None
    for token, id in added.ids.items():
        owners[id] |= dict.fromkeys(filter(None, (vocabulary.token_of(id), token)))
    shared = [(id, list(tokens)) for id, tokens in owners.items() if len(tokens) > 1]
    if not shared:
        return
    id, tokens = shared[0]
    is_from_gap = vocabulary.id_of(tokens[-1]) is None
    cause = ", because added tokens are numbered from the size of a vocabulary whose ids have gaps"
    texts = (runner.decode([id]), *tokens)
    example = next((text for text in texts[::-1] if id in runner.ids(text)), tokens[-1])
    yield Diagnostic(
        "shared-id",
        "error",
        context.at_added_token(tokens[-1]) if is_from_gap else context.at(f"$.model.vocab{key(tokens[-1])}"),
        f"{listed(tokens)} share id {id}{cause * is_from_gap}, so the model cannot tell them apart"
        f"{and_others(len(shared), 'id')}.",
        "Put the added tokens in the model's vocabulary, with ids of their own."
        if is_from_gap
        else "Give each token an id of its own.",
        runner.show(example),
    )


def ids_among_bytes(context: Context) -> Iterator[Diagnostic]:
    """What can be told of declared ids without a vocabulary: ids under a gap cannot be new ones."""
    cls, tokens = class_of(context.config), context.config.added_tokens
    if cls is None or not cls.is_byte_level or isinstance(context, LoadedContext):
        return
    low = [token for token in tokens if token.id < 256]
    # The class's own end token high up shows a vocabulary that starts with the bytes.
    ends = [token for token in tokens if token.id >= 256 and token.content == cls.roles["eos_token"]]
    if low and ends:
        yield Diagnostic(
            "wrong-declared-id",
            "warning",
            context.in_file(CONFIG, f"$.added_tokens_decoder{key(str(low[0].id))}"),
            f"The ids {low[0].id} to {low[-1].id} are declared for {listed([t.content for t in low])}, but "
            f"the class's usual vocabulary has bytes there, and with it they silently become "
            f"{tokens[-1].id + 1} to {tokens[-1].id + len(low)}.",
            "Check the config together with the vocabulary that the model was trained with.",
        )


def _pair(token: AddedToken) -> tuple[str, int]:
    return token.content, token.id


def _moved(tokens: tuple[AddedToken, ...], runner: Runner) -> list[AddedToken]:
    return [token for token in tokens if token.content and runner.program.id_of(token.content) != token.id]


def _wrong_ids(context: LoadedContext, location: Location, moved: list[AddedToken]) -> Diagnostic:
    runner, first = context.runner, moved[0]
    owner = runner.program.token_of(first.id)
    taken = "" if owner is None else f", which is {quoted(owner)},"
    fixes = [Fix("declared the ids that are in use", _declare_actual_ids(runner), False, "in-use")]
    advice = (
        "If the ids in use are meant, declare them. If the declared ones are, this is the wrong vocabulary."
    )
    if entries := _free_declared_ids(context):
        edit = edits.set_fields(model=edits.with_entries(context.spec.model, entries))
        fixes.append(Fix("put added tokens in the vocabulary as declared", edit, False, "declared"))
        advice = (
            "Say which is meant: declare the ids in use, or put the tokens in the vocabulary as declared."
        )
    return Diagnostic(
        "wrong-declared-id",
        "error",
        location,
        f"{quoted(first.content)} is declared as id {first.id}{taken} but gets "
        f"{runner.program.id_of(first.content)}{and_others(len(moved), 'token')}.",
        advice,
        Evidence(first.content, f"encodes to {id_list(runner.ids(first.content))}"),
        tuple(fixes),
    )


def _free_declared_ids(context: LoadedContext) -> dict[str, int] | None:
    """The entries that would give every added token its declared id, if nothing stands in their way."""
    vocabulary = context.runner.program.model.vocabulary
    declared = {_pair(t) for t in (*context.spec.added_tokens, *context.config.added_tokens) if t.content}
    entries = {token: id for token, id in sorted(declared) if vocabulary.id_of(token) != id}
    is_consistent = len(dict(declared)) == len({id for _, id in declared}) == len(declared)
    is_free = all(
        vocabulary.id_of(t) is None and vocabulary.token_of(id) is None for t, id in entries.items()
    )
    is_listed = isinstance(context.spec.model, models.Unigram)
    continues = sorted(entries.values()) == [*range(vocabulary.id_bound, vocabulary.id_bound + len(entries))]
    return entries if is_consistent and is_free and (continues or not is_listed) else None


def _declare_actual_ids(runner: Runner) -> edits.Edit:
    ids = runner.program.added.ids

    def edit(working: WorkingCopy) -> None:
        assert working.spec is not None
        tokens = tuple(replace(t, id=ids.get(t.content, t.id)) for t in working.spec.added_tokens)
        working.spec = replace(working.spec, added_tokens=tokens)
        if table := working.documents.get(CONFIG, {}).get("added_tokens_decoder"):
            entries = {ids.get(entry["content"], int(id)): entry for id, entry in table.items()}
            working.documents[CONFIG]["added_tokens_decoder"] = {
                str(id): entries[id] for id in sorted(entries)
            }
        if table := working.documents.get(ADDED_TOKENS):
            table.update({token: ids[token] for token in table if token in ids})

    return edit
