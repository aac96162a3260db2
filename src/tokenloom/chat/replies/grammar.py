"""How a template writes a reply. Each phrase may be empty, where the format has nothing in its place."""

from typing import NamedTuple

from tokenloom.chat.replies.marked_text import Phrase


class Padding(NamedTuple):
    """The white space that a template writes on one side of a text."""

    space: str = ""
    trims: bool = False
    """Whether the template drops the text's own line breaks there."""
    longer: str = ""
    """What it writes instead in a turn with calls, if that is more."""

    def off_start(self, space: str) -> str:
        """What belongs to the text, of the white space that was sampled before it."""
        own = self.longer if self.longer and space.startswith(self.longer) else self.space
        space = "" if own.startswith(space) else space.removeprefix(own)
        return space.lstrip("\n") if self.trims else space

    def off_end(self, space: str) -> str:
        return Padding(self.space[::-1], self.trims).off_start(space[::-1])[::-1]


class Envelope(NamedTuple):
    """The keys of a call that is one JSON object. Without a `name`, the name is the key of the arguments."""

    name: str | None
    arguments: str | None
    id: str | None


class Parameters(NamedTuple):
    """Arguments that are written one by one: `opener key before_value value closer separator opener ...`."""

    opener: Phrase
    before_value: Phrase
    before_string: Phrase
    """Differs from `before_value` where the format says which values are strings."""
    closer: Phrase
    separator: Phrase
    quote: str
    """Around a string. If there is none, a value is the text up to `closer`."""
    escapes: bool
    """Whether a backslash in quotes begins an escape."""
    padding: tuple[str, str]


class CallFormat(NamedTuple):
    """`list_opener opener body closer separator opener body closer list_closer`, for two calls."""

    list_opener: Phrase
    opener: Phrase
    body: Phrase
    """It has slots, and begins and ends with one."""
    closer: Phrase
    separator: Phrase
    list_closer: Phrase
    envelope: Envelope | None
    parameters: Parameters | None
    after_content: Phrase | None = None
    """What takes the place of `list_opener opener` after content. None if no call can stand there."""
    header_end: str = ""
    """The marker that ends a header, where the name is in one. Models order a header's words freely."""


class Reasoning(NamedTuple):
    opener: Phrase
    closer: Phrase
    padding: tuple[Padding, Padding]
    closing_text: str
    """All that the template writes between reasoning and content."""
    field: str
    """Where the template reads it in a message. Empty if it has no field for it."""
    inline_opener: str | None = None
    """What goes before it in the content of a message, if the template has no field but keeps it there."""
    is_always_closed: bool = False
    """Whether the template writes the closer even in an answer that has no reasoning."""


class Grammar(NamedTuple):
    header: Phrase
    """What stands between a question and all that a model may write."""
    ends: tuple[Phrase, ...]
    is_closed: bool
    """Whether an answer has an end of its own. If not, the start of the next message ends it."""
    content_openers: tuple[Phrase, ...]
    content_closers: tuple[Phrase, ...]
    fillers: tuple[Phrase, ...]
    """They stand between the parts of a reply and say nothing, like a header that is written again."""
    padding: dict[str, Padding]
    """Of content: at the `start`, `after reasoning`, `before calls` and at the `end`."""
    reasoning: Reasoning | None
    calls: CallFormat | None = None
