"""Which tokens begin, end and pad a text, and how long a text may be."""

from tokenloom.compiler import Program
from tokenloom.spec import models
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


def of_pipeline(program: Program) -> Roles:
    """What tokenizer.json alone tells."""
    spec = program.spec
    if isinstance(spec.model, models.Unigram):
        unk_id = spec.model.unk_id
    else:
        unk_id = None if spec.model.unk_token is None else program.id_of(spec.model.unk_token)
    usual = (
        StoredPadding(None, None, "right", program.added.ids[token], 0, token)
        for token in _USUAL_PADDING_TOKENS
        if token in program.added.special
    )
    return Roles(unk_id=unk_id, filler=spec.padding or next(usual, None))
