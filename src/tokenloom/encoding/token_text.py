"""What a token holds, read back through the pipeline that spelled it. The decoder may be missing or wrong."""

from tokenloom.compiler import Program, steps
from tokenloom.spec import models
from tokenloom.unicode.byte_alphabet import fallback_byte, mapped_bytes


class Spelling:
    """How one Program spells bytes in its tokens."""

    def __init__(self, program: Program) -> None:
        model = program.spec.model
        self._added = program.added.contents
        self.maps_bytes = any(isinstance(step, steps.ByteMap) for step in program.steps)
        self.falls_back = isinstance(model, models.BPE | models.Unigram) and model.byte_fallback

    def text_of(self, id: int, token: str) -> str:
        """Bytes that make no whole character come as the surrogates of `surrogateescape`."""
        if id in self._added and not (self.falls_back and fallback_byte(token)):
            return self._added[id]
        data = fallback_byte(token) if self.falls_back else None
        if data is None and self.maps_bytes:
            data = mapped_bytes(token)
        return token if data is None else data.decode(errors="surrogateescape")
