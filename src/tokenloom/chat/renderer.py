"""The chats of one tokenizer: chooses the template, renders it and encodes the text."""

import difflib
import functools
import itertools
from collections.abc import Iterable
from typing import Any

from msgspec.structs import astuple

from tokenloom.chat import builtin_templates, escaping
from tokenloom.chat.chat_encoding import ChatEncoding
from tokenloom.chat.fitting import fitted
from tokenloom.chat.inputs import TemplateInput
from tokenloom.chat.jinja import sandbox
from tokenloom.chat.lost_text import losses_of
from tokenloom.chat.options import EncodeOptions, RenderOptions
from tokenloom.chat.plans import Job, Plan, Plans, plan_of
from tokenloom.chat.selection import select
from tokenloom.chat.skeleton import shape_of
from tokenloom.chat.traced_layout import TracedLayout
from tokenloom.compiler import Program
from tokenloom.encoding import Encoder
from tokenloom.errors import ChatError
from tokenloom.spec.config import Config

_MOST_TEMPLATES = 64
_CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG"
# Options of transformers. Passed on to a template, they would do nothing in silence.
_NOT_VARIABLES = {
    "add_special_tokens": "The template alone adds tokens such as BOS.",
    "chat_template": "Use template=.",
    "max_length": "Give encode_chat the length as truncation=.",
    "return_assistant_tokens_mask": "encode_chat's result has assistant_mask.",
    "return_dict": "encode_chat's result has ids, attention_mask and assistant_mask.",
    "return_tensors": "numpy.asarray takes encode_chat's result.",
    "sanitize_control_tokens": "encode_chat does that unless split_special_tokens=False.",
    "tokenize": "render_chat gives text, and encode_chat ids.",
}
_OPTIONS = (
    *("tools", "documents", "add_generation_prompt", "continue_final_message", "template", "adapt"),
    *("train_on", "split_special_tokens", "truncation", "padding", "strict", "replace_invalid"),
)
_NEAR = 0.75
_NO_MARKUP = frozenset[str]()


class ChatRenderer:
    """Renders and encodes the chats of one tokenizer. `templates` has its templates by name."""

    def __init__(self, program: Program, encoder: Encoder, config: Config) -> None:
        self._program, self._encoder, self._config = program, encoder, config
        self._escapes: dict[str, escaping.Escapes] = {}
        self._plans = Plans[Plan]()
        self._encoders: dict[frozenset[str], Encoder] = {}
        self.turn_writers: dict[tuple[str, str], Any] = {}
        """What conversations share, by template and variables."""
        self.templates = config.chat_templates or builtin_templates.default_templates(
            program.added.ids.keys()
        )
        self._names = ", ".join(map(repr, self.templates))

    def render(self, messages: Iterable[Any], options: RenderOptions) -> str:
        """The text alone."""
        return self.write(messages, options).text

    def write(self, messages: Iterable[Any], options: RenderOptions) -> TracedLayout:
        """The text with the origin of each character."""
        template, variables, has_prompt, continued, adapts = astuple(options)
        template = self.choose(template, variables["tools"] is not None)
        sandbox.compiled(template)
        for name in variables:
            if name != "tools" and name != "documents":
                _check_variable(name, template)
        chat = TemplateInput(template, messages, {**self._config.special_tokens, **variables})
        if continued and has_prompt:
            raise ChatError(
                "A chat cannot both continue its last message and end in a generation prompt. Ask for one."
            )
        field = continued if isinstance(continued, str) else "content"
        # The space after the tag shows whether the template trims the text.
        last_text = chat.append_to_last(field, f"{_CONTINUE_HERE} ") if continued else ""
        if adapts:
            chat, rendering, losses, rejected = fitted(chat, has_prompt)
        else:
            rendering, rejected = chat.render(has_prompt), []
            losses = losses_of(chat, rendering, has_prompt)
        text = _up_to_tag(rendering.text, last_text, field) if continued else rendering.text
        if adapts and losses.error:
            raise losses.error
        return TracedLayout(chat, rendering, has_prompt, text, losses.reasoning, rejected)

    def encode(self, messages: Iterable[Any], options: RenderOptions, how: EncodeOptions) -> ChatEncoding:
        """The ids of `render`'s text."""
        if not options.continued and (shape := shape_of(messages, options.variables)):
            key = shape.key, options.template, options.has_prompt, options.adapts, how.train_on, how.escapes
            plan = self._plans.get(key, shape, lambda sample: plan_of(sample, self.job(sample, options, how)))
            if plan and (encoding := plan.encode(shape.texts, how)) is not None:
                return encoding
        return self.job(messages, options, how).run(how)

    def job(self, messages: Iterable[Any], options: RenderOptions, how: EncodeOptions) -> Job:
        """The chat, rendered and ready to be encoded."""
        layout = self.write(messages, options)
        chat = layout.chat
        selection = select(chat, how.train_on)
        encoder, markup = self._encoder, _NO_MARKUP
        plain: list[int] = []
        if how.escapes:
            encoder, markup = self.escaping_encoder(chat.template)
            plain = escaping.plain_spans(chat, layout.text, layout.rendering, markup)
        cuts = _part_boundaries(layout) if builtin_templates.encodes_parts_apart(chat.template) else []
        return Job(layout, selection, encoder, plain, markup, cuts)

    def check_template(self, template: str | None, has_tools: bool) -> None:
        """Raises for what would be wrong with any chat. One that has tools may get another template."""
        if template is not None or "tool_use" not in self.templates:
            sandbox.compiled(self.choose(template, has_tools))

    def escaping_encoder(self, template: str) -> tuple[Encoder, frozenset[str]]:
        """With the markup tokens, which it takes to be special."""
        if (escapes := self._escapes.get(template)) is None:
            if len(self._escapes) >= _MOST_TEMPLATES:
                self._escapes.clear()
                self._encoders.clear()
            escapes = self._escapes[template] = escaping.escapes_of(self._program, self._config, template)
        tokens = escapes.turns | escapes.markup
        if (encoder := self._encoders.get(tokens)) is None:
            program = escaping.with_special(self._program, tokens)
            encoder = self._encoders[tokens] = self._encoder.with_program(program)
        return encoder, escapes.markup

    def choose(self, template: str | None, has_tools: bool) -> str:
        """The text of the template that is given, named or the default."""
        if template is None:
            template = "tool_use" if has_tools and "tool_use" in self.templates else "default"
            if not self.templates:
                raise ChatError(
                    "This tokenizer has no chat template. Load the model's whole folder, where the template "
                    "is, or give one as Jinja text."
                )
            if template not in self.templates:
                raise ChatError(f"This tokenizer has no default chat template. Choose one of {self._names}.")
        elif not isinstance(template, str):
            raise ChatError(f"template must be Jinja text or a name, not {type(template).__name__}.")
        if template in self.templates:
            return self.templates[template]
        if "{" not in template:
            known = f", nor one of this tokenizer's: {self._names}" if self._names else ""
            raise ChatError(f"The template {template!r:.80} is not Jinja text{known}.")
        return template.removeprefix("\ufeff")


@functools.lru_cache(maxsize=256)
def _check_variable(name: str, template: str) -> None:
    if name in sandbox.compiled(template).variables:
        return
    advice = _NOT_VARIABLES.get(name)
    if not advice and (near := difflib.get_close_matches(name.lower(), _OPTIONS, 1, _NEAR)):
        advice = "It is an option of encode_chat." if near[0] == name else f"Did you mean {near[0]}?"
    if advice:
        raise ChatError(
            f"{name} is no option here, nor read by the template.", code="unknown-option", hint=advice
        )


def _up_to_tag(rendered: str, last_text: str, field: str) -> str:
    text, tag, rest = rendered.rpartition(_CONTINUE_HERE)
    if not tag or last_text.strip() not in text:
        raise ChatError(f"The last message cannot be continued: the template changes or drops its {field}.")
    return text if rest.startswith(" ") else text.rstrip()


def _part_boundaries(chat: TracedLayout) -> list[int]:
    """Where two parts of an answer meet with no token between."""
    return [
        right.start
        for left, right in itertools.pairwise(chat.rendering.given)
        if left.end == right.start < len(chat.text) and right.is_generation
    ]
