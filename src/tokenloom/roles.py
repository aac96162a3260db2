"""Which ids a config's tokens get: those that begin, end and pad a text, and any that it did not expect."""

from collections.abc import Iterator

from msgspec.structs import replace

from tokenloom.compiler import Program
from tokenloom.formats.loader import LoadedFiles
from tokenloom.spec.config import Config
from tokenloom.spec.lengths import StoredPadding
from tokenloom.spec.record import Record
from tokenloom.wording import listed, quoted

_USUAL_PADDING_TOKENS = ("[PAD]", "<pad>")


class Roles(Record, frozen=True):
    bos_id: int | None = None
    eos_id: int | None = None
    unk_id: int | None = None
    pad_token: StoredPadding | None = None
    """The padding token, and the side that it goes on."""
    max_length: int | None = None


def roles_of(program: Program, config: Config) -> Roles:
    """What the config says, or else what the pipeline alone tells."""
    ids = {role: program.id_of(token) for role, token in config.special_tokens.items()}
    return Roles(
        ids.get("bos_token"),
        ids.get("eos_token"),
        ids.get("unk_token", program.unknown_id),
        _pad_token(program, config),
        config.max_length,
    )


def _pad_token(program: Program, config: Config) -> StoredPadding | None:
    pad_token = program.spec.padding
    token = config.special_tokens.get("pad_token")
    if token is None and pad_token is None:
        token = next((usual for usual in _USUAL_PADDING_TOKENS if usual in program.added.special), None)
    if token is not None and (id := program.id_of(token)) is not None:
        pad_token = replace(pad_token or StoredPadding(None, None, "right", 0, 0, ""), id=id, token=token)
    return pad_token and replace(pad_token, direction=config.padding_side or pad_token.direction)


def about_config_ids(files: LoadedFiles, program: Program) -> Iterator[str]:
    """Warnings of tokens that did not get their declared ids, and of those that no file gives an id."""
    assert files.spec is not None
    if moved := [
        f"{quoted(token.content)} is {id} (not {token.id})"
        for token in files.config.added_tokens
        if token.content and (id := program.id_of(token.content)) != token.id
    ]:
        yield (
            f"the ids in use are not the declared ones: {listed(moved, str)}. As in transformers, a token "
            "keeps its id in the vocabulary or takes the next free one. If the model was trained with the "
            "declared ids, this is not its vocabulary."
        )
    declared = {token.content for token in (*files.spec.added_tokens, *files.config.added_tokens)}
    if new := [
        f"{quoted(token)} becomes id {id}"
        for token, id in program.added.ids.items()
        if token not in declared and program.model.vocabulary.id_of(token) is None
    ]:
        yield (
            f"the config names special tokens that the vocabulary lacks: {listed(new, str)}. transformers "
            "does the same, but the model may not know these ids."
        )
