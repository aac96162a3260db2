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
    filler: StoredPadding | None = None
    """The padding token, and the side that it goes on."""
    max_length: int | None = None


def settle(program: Program, config: Config) -> Roles:
    """What the config says, or else what the pipeline alone tells."""
    ids = {role: program.id_of(token) for role, token in config.special_tokens.items()}
    return Roles(
        ids.get("bos_token"),
        ids.get("eos_token"),
        ids.get("unk_token", program.unknown_id),
        _filler(program, config),
        config.max_length,
    )


def _filler(program: Program, config: Config) -> StoredPadding | None:
    filler = program.spec.padding
    token = config.special_tokens.get("pad_token")
    if token is None and filler is None:
        token = next((usual for usual in _USUAL_PADDING_TOKENS if usual in program.added.special), None)
    if token is not None and (id := program.id_of(token)) is not None:
        filler = replace(filler or StoredPadding(None, None, "right", 0, 0, ""), id=id, token=token)
    return filler and replace(filler, direction=config.padding_side or filler.direction)
