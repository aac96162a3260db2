"""Which tokens begin, end and pad a text, and how long a text may be."""

from msgspec.structs import replace

from tokenloom.compiler import Program
from tokenloom.spec.config import Config
from tokenloom.spec.lengths import StoredPadding
from tokenloom.spec.record import Record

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
