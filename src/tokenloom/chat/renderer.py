"""The chats of one tokenizer: chooses the template, renders it and encodes the text."""

import itertools
from array import array
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tokenloom.chat import builtin_templates, escaping, mask
from tokenloom.chat.chat_encoding import ChatEncoding
from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja import sandbox
from tokenloom.chat.jinja.sandbox import Rendering
from tokenloom.chat.jinja.traced import TEMPLATE
from tokenloom.compiler import Program
from tokenloom.compiler.post_processors import Span
from tokenloom.encoding import Encoder, PaddingOption, TruncationOption
from tokenloom.errors import ChatError
from tokenloom.spec.config import Config

_MOST_TEMPLATES = 64
_CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG"
# Options of transformers and of the other method. Passed on to a template, they would do nothing in silence.
_NOT_VARIABLES = {
    "add_special_tokens": "The template alone adds tokens such as BOS.",
    "chat_template": "Use template=.",
    "max_length": "Give encode_chat the length as truncation=.",
    "padding": "It is an option of encode_chat.",
    "return_assistant_tokens_mask": "encode_chat's result has assistant_mask.",
    "return_dict": "encode_chat's result has ids, attention_mask and assistant_mask.",
    "return_tensors": "numpy.asarray takes encode_chat's result.",
    "sanitize_control_tokens": "encode_chat does that unless split_special_tokens=False.",
    "tokenize": "render_chat gives text, and encode_chat ids.",
    "truncation": "It is an option of encode_chat.",
}


class RenderedChat(NamedTuple):
    inputs: TemplateInput
    rendering: Rendering
    has_prompt: bool
    text: str
    """That of the rendering, or its start if the last message is to be continued."""


class ChatRenderer:
    """Renders and encodes the chats of one tokenizer. `templates` has its templates by name."""

    def __init__(self, program: Program, encoder: Encoder, config: Config) -> None:
        self._program, self._encoder, self._config = program, encoder, config
        self._turn_tokens: dict[str, frozenset[str]] = {}
        self._encoders: dict[frozenset[str], Encoder] = {}
        self.templates = config.chat_templates or builtin_templates.default_templates(
            program.added.ids.keys()
        )

    def render(
        self,
        messages: Iterable[Any],
        template: str | None,
        variables: Mapping[str, Any],
        has_prompt: bool,
        continued: bool | str,
    ) -> str:
        """The text alone, which needs no tracing."""
        return self.write(messages, template, variables, has_prompt, continued, traced=False).text

    def write(
        self,
        messages: Iterable[Any],
        template: str | None,
        variables: Mapping[str, Any],
        has_prompt: bool,
        continued: bool | str,
        *,
        traced: bool = True,
    ) -> RenderedChat:
        """The text with the origin of each character, for `encode`."""
        template = self._choose(template, variables["tools"] is not None)
        for name in variables:
            if name in _NOT_VARIABLES and name not in template:
                raise ChatError(f"{name} is no option here, nor read by the template. {_NOT_VARIABLES[name]}")
        chat = TemplateInput(template, messages, {**self._config.special_tokens, **variables}, traced=traced)
        chat.check_misspelled_roles(has_prompt)
        if not continued:
            rendering = chat.render(has_prompt)
            return RenderedChat(chat, rendering, has_prompt, rendering.text)
        if has_prompt:
            raise ChatError(
                "A chat cannot both continue its last message and end in a generation prompt. Ask for one."
            )
        field = continued if isinstance(continued, str) else "content"
        # The space after the tag shows whether the template trims the text.
        last_text = chat.append_to_last(field, f"{_CONTINUE_HERE} ")
        rendering = chat.render(False)
        text, tag, rest = rendering.text.rpartition(_CONTINUE_HERE)
        if not tag or last_text.strip() not in text:
            raise ChatError(
                f"The last message cannot be continued: the template changes or drops its {field}."
            )
        return RenderedChat(chat, rendering, False, text if rest.startswith(" ") else text.rstrip())

    def encode(
        self,
        chat: RenderedChat,
        escapes: bool,
        truncation: TruncationOption,
        padding: PaddingOption,
        strict: bool,
        replace_invalid: bool,
    ) -> ChatEncoding:
        """With `escapes`, only the template's own text can spell a special token."""
        template, runs = chat.inputs.template, chat.rendering.runs
        encoder = self._escaping_encoder(template) if escapes else self._encoder
        settings = encoder.for_call(
            encoder.prepare(False, False, False, truncation, padding).settings, replace_invalid, None
        )
        plain = array("I")
        if escapes:
            for run in runs:
                # Most runs are the template's, and the first test is the faster.
                if run.source is not TEMPLATE and not run.is_trusted:
                    plain.extend(run[:2])
        cuts = _part_boundaries(chat) if builtin_templates.encodes_parts_apart(template) else []
        encoding = ChatEncoding()
        vars(encoding).update(vars(encoder.run_aligned(settings, chat.text, plain, strict, cuts)))
        encoding.text, encoding._find_spans = chat.text, _span_finder(chat)
        return encoding

    def check_template(self, template: str | None, has_tools: bool) -> None:
        """Raises for what would be wrong with any chat. One that has tools may get another template."""
        if template is not None or "tool_use" not in self.templates:
            sandbox.compiled(self._choose(template, has_tools))

    def _escaping_encoder(self, template: str) -> Encoder:
        if (tokens := self._turn_tokens.get(template)) is None:
            if len(self._turn_tokens) >= _MOST_TEMPLATES:
                self._turn_tokens.clear()
                self._encoders.clear()
            tokens = self._turn_tokens[template] = escaping.turn_tokens(self._program, self._config, template)
        if (encoder := self._encoders.get(tokens)) is None:
            program = escaping.with_special(self._program, tokens)
            encoder = self._encoders[tokens] = self._encoder.with_program(program)
        return encoder

    def _choose(self, template: str | None, has_tools: bool) -> str:
        names = ", ".join(map(repr, self.templates))
        if template is None:
            template = "tool_use" if has_tools and "tool_use" in self.templates else "default"
            if not self.templates:
                raise ChatError(
                    "This tokenizer has no chat template. Load the model's whole folder, where the template "
                    "is, or give one as Jinja text."
                )
            if template not in self.templates:
                raise ChatError(f"This tokenizer has no default chat template. Choose one of {names}.")
        elif not isinstance(template, str):
            raise ChatError(f"template must be Jinja text or a name, not {type(template).__name__}.")
        if template in self.templates:
            return self.templates[template]
        if "{" not in template:
            known = f", nor one of this tokenizer's: {names}" if names else ""
            raise ChatError(f"The template {template!r:.80} is not Jinja text{known}.")
        return template.removeprefix("\ufeff")


def _part_boundaries(chat: RenderedChat) -> list[int]:
    """Where two parts of an answer meet with no token between."""
    return [
        right.start
        for left, right in itertools.pairwise(chat.rendering.runs)
        if not (left.is_trusted or right.is_trusted) and right.is_generation and right.start < len(chat.text)
    ]


def _span_finder(chat: RenderedChat) -> Callable[[], list[Span]]:
    """The windows of a truncated chat share one search, and its failure too."""
    outcome: list[Span] | str | None = None

    def find() -> list[Span]:
        nonlocal outcome
        if outcome is None:
            try:
                outcome = mask.assistant_spans(chat.inputs, chat.rendering, chat.has_prompt)
            except ChatError as error:
                outcome = str(error)
        if isinstance(outcome, str):
            raise ChatError(outcome)
        return outcome

    return find
