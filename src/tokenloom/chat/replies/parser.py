"""Makes the parser of a template: derives its grammar, checks that on probes, and keeps it."""

import codecs
import contextlib
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.message_parts import function_of
from tokenloom.chat.renderer import ChatRenderer
from tokenloom.chat.replies import probes as words
from tokenloom.chat.replies.delimiters import delimiters_of
from tokenloom.chat.replies.derive import derive_text
from tokenloom.chat.replies.derive_calls import UnknownFormatError, with_calls
from tokenloom.chat.replies.grammar import Grammar
from tokenloom.chat.replies.marked_text import Marks, after_units, any_of, common_start, phrase_of
from tokenloom.chat.replies.probes import CONTENT, KEYS, THOUGHT, Probes, calls
from tokenloom.chat.replies.reader import Reader, Rules
from tokenloom.chat.replies.reply import Reply
from tokenloom.chat.tiny_chats import Message
from tokenloom.compiler import Program
from tokenloom.decoding import Decoder, Ids
from tokenloom.decoding.ids import as_sequence, checked_ids
from tokenloom.errors import ChatError, LoadError
from tokenloom.formats.model_config import stop_lists
from tokenloom.formats.model_files import ModelFiles
from tokenloom.spec.config import Config

_MOST_KEPT = 64
_PROMPT_IDS = 64
_AWKWARD = {
    KEYS[0]: 'a "b" \\n\n<c> & é',
    KEYS[1]: "7",
    "qzlist": [1.5, "it's", {"d": [True, None]}],
    "qznumber": -7,
}


class TokenizerParts(Protocol):
    """What a parser needs of a `Core`."""

    program: Program
    config: Config
    model_files: ModelFiles

    @property
    def chat(self) -> ChatRenderer: ...

    @property
    def decoder(self) -> Decoder: ...


class _Pieces(dict[int, bytes | str]):
    """The mark of each marker's id, and the bytes of any other id."""

    def __init__(self, marks: Mapping[int, str], token_bytes: Callable[[int], bytes]) -> None:
        super().__init__(marks)
        self._token_bytes = token_bytes

    def __missing__(self, id: int) -> bytes:
        if found := self._token_bytes(id):
            self[id] = found
        return found


class Detokenizer:
    """Turns the ids of one reply into marked text."""

    def __init__(self, pieces: Mapping[int, bytes | str]) -> None:
        self._pieces = pieces
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def text_of(self, ids: list[int], *, is_final: bool) -> str:
        texts, run = [], list[bytes]()
        for piece in map(self._pieces.__getitem__, ids):
            if isinstance(piece, bytes):
                run.append(piece)
            else:
                texts += [self._decode(b"".join(run), True), piece]
                run.clear()
        return "".join(texts) + self._decode(b"".join(run), is_final)


class _Format(NamedTuple):
    rules: Rules
    pieces: _Pieces
    prompt: str


class ReplyParser:
    """Parses replies to one template with one list of tools. Safe to share between threads."""

    def __init__(self, format: _Format, schemas: Mapping[str, Any]) -> None:
        self._format, self._schemas = format, schemas

    def parse(self, ids: Ids, prompt: Ids | None = None) -> Reply:
        """`prompt` has the ids before the reply. By default it is the template's generation prompt."""
        return self.read(ids, prompt)[0]

    def read(self, ids: Ids, prompt: Ids | None = None) -> tuple[Reply, str]:
        """With the template's text that closes the reasoning, if the reply was cut off inside it."""
        reader, detokenizer = self.begin(prompt)
        numbers = checked_ids(as_sequence(ids), skip_invalid=False)
        reader.feed(detokenizer.text_of(numbers, is_final=True), is_final=True)
        reasoning = self._format.rules.grammar.reasoning
        is_cut = reader.is_in_reasoning and not reader.finished
        return reader.reply(), reasoning.closing_text if reasoning and is_cut else ""

    def begin(self, prompt: Ids | None) -> tuple[Reader, Detokenizer]:
        rules, pieces, text = self._format
        if prompt is not None:
            last = checked_ids(as_sequence(prompt)[-_PROMPT_IDS:], skip_invalid=False)
            text = Detokenizer(pieces).text_of(last, is_final=True)
        return Reader(rules, self._schemas, text, is_assumed=prompt is None), Detokenizer(pieces)


_formats: "weakref.WeakKeyDictionary[ChatRenderer, dict[tuple[str, str], _Format]]"
_formats = weakref.WeakKeyDictionary()


def reply_parser(core: TokenizerParts, template: str | None, variables: Mapping[str, Any]) -> ReplyParser:
    """`variables` are the template's, with `tools` among them.

    Raises:
        ChatError: The format of replies cannot be derived, or tools are given and that of calls cannot.
    """
    tools = variables.get("tools")
    listed = TemplateInput("", [{"role": "user"}], {"tools": tools}, traced=False).settings["tools"]
    functions = list(map(function_of, listed or ()))
    schemas = {str(function.get("name")): function.get("parameters") for function in functions}
    template = core.chat.choose(template, tools is not None)
    settings = {**variables, "tools": bool(functions), "documents": None}
    kept, key = _formats.setdefault(core.chat, {}), (template, repr(sorted(settings.items())))
    if (format := kept.get(key)) is None:
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        format = kept[key] = _derive(core, template, settings)
    return ReplyParser(format, schemas)


def _derive(core: TokenizerParts, template: str, settings: Mapping[str, Any]) -> _Format:
    added = core.program.added
    stops = _stop_tokens(core, settings)
    # A template may put a token together from parts, so its own text does not show all that it writes.
    plain = Probes(core.chat, template, settings, Marks(()))
    written = "".join([template, *stops, *_sample_texts(plain)])
    marks = Marks(
        token
        for token in added.ids
        if (token in written or token.replace("/", "", 1) in written) and _is_markup(token, added.special)
    )
    probes = Probes(core.chat, template, settings, marks)
    try:
        grammar = derive_text(probes, tuple(phrase_of(marks.mark(stop)) for stop in stops))
        if grammar is None:
            raise probes.refusal or UnknownFormatError("it does not write an answer")
        rules = _checked(grammar, probes)
        try:
            rules = _checked(with_calls(grammar, probes), probes)
        except UnknownFormatError:
            if settings["tools"]:
                raise
    except UnknownFormatError as error:
        raise ChatError(
            f"Replies cannot be parsed by this chat template: {error}.",
            code="unknown-reply-format",
            hint="Give another template, or no tools." if settings["tools"] else "Give another template.",
        ) from None
    ids = {added.ids[token]: mark for token, mark in marks.of_token.items()}
    return _Format(rules, _Pieces(ids, core.decoder.token_bytes), probes.prompt())


def _stop_tokens(core: TokenizerParts, settings: Mapping[str, Any]) -> list[str]:
    """What ends a reply whatever the template writes: EOS, the model's stop ids, and a batch's padding."""
    named = {**core.config.special_tokens, **settings}
    tokens = [named.get("eos_token"), named.get("pad_token")]
    with contextlib.suppress(LoadError):
        for listed in stop_lists(core.model_files.documents):
            tokens += map(core.program.added.contents.get, listed.ids)
    return [
        token
        for token in tokens
        if isinstance(token, str) and token.strip() and token in core.program.added.ids
    ]


def _is_markup(token: str, special: frozenset[str]) -> bool:
    """Words and runs of white space are added tokens too, in some vocabularies."""
    is_word = token.strip().replace("_", "").isalnum()
    return bool(token.strip()) and (token in special or (not is_word and any(map(str.isalpha, token))))


def _sample_texts(probes: Probes) -> Iterator[str]:
    thought = dict.fromkeys(("reasoning_content", "reasoning"), THOUGHT)
    yield probes.prompt()
    yield probes.turn({"content": CONTENT} | thought)
    yield probes.turn({"content": CONTENT}, "user")
    yield from probes.other_prompts()
    yield probes.turn(calls(_AWKWARD) | thought, "tool")


def _checked(grammar: Grammar, probes: Probes) -> Rules:
    """Raises UnknownFormatError unless the grammar reads back messages that it was not derived from."""
    rules, reasoning = Rules(grammar, probes.marks, delimiters_of(grammar)), grammar.reasoning
    thought = {reasoning.field: f"{THOUGHT}, so."} if reasoning and reasoning.field else {}
    messages: list[Message] = [{"content": f"{CONTENT}: yes."}, {"content": f"{CONTENT}: yes."} | thought]
    if grammar.calls:
        messages = [calls(_AWKWARD), calls({}) | thought, calls(_AWKWARD, {})]
    for message in messages:
        if not (text := probes.turn(message)):
            if message is messages[0]:
                raise UnknownFormatError(f"it refuses a simple reply ({probes.refusal})")
            continue
        text, prompt = after_units(text, len(common_start(phrase_of(text), grammar.header))), ""
        if reasoning:
            opener, is_closed = any_of(reasoning.opener), any_of(reasoning.closer).search(text)
            if not is_closed:
                text = opener.sub("", text)
            elif THOUGHT in text and not opener.search(text):
                prompt = " ".join(reasoning.opener)
        reader = Reader(rules, dict.fromkeys(words.NAMES, words.PARAMETERS), prompt)
        reader.feed(text, is_final=True)
        found = [{"name": call.name, "arguments": call.arguments} for call in reader.calls if not call.error]
        if (
            "".join(reader.content).strip() != message.get("content", "")
            or "".join(reader.reasoning).strip() != (f"{THOUGHT}, so." if THOUGHT in text else "")
            or found != [call["function"] for call in message.get("tool_calls", ())]
        ):
            what = "tool calls" if grammar.calls else "answers"
            raise UnknownFormatError(f"its {what} cannot be read back as they were given")
    return rules
