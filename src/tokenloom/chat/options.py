"""The options of `render_chat` and `encode_chat`."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from tokenloom.encoding import PaddingOption, TruncationOption

TrainOn = Literal["assistant", "last", "all"]


class RenderOptions(Struct, frozen=True):
    """What decides the text, beside the messages. `variables` has the tools and the documents too."""

    template: str | None
    variables: Mapping[str, Any]
    has_prompt: bool
    continued: bool | str
    adapts: bool


class EncodeOptions(Struct, frozen=True):
    """With `escapes`, only the template's own text can spell a special token."""

    train_on: TrainOn
    escapes: bool
    truncation: TruncationOption
    padding: PaddingOption
    strict: bool
    replace_invalid: bool
