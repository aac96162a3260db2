"""What a chat template loses or garbles, found by rendering chats of marker words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tokenloom.checking import trial_chats as trial
from tokenloom.checking.context import Context, LoadedContext
from tokenloom.checking.finding import Diagnostic, Evidence, Severity
from tokenloom.checking.rules import eos
from tokenloom.checking.trial_chats import Chat
from tokenloom.errors import ChatError, Location
from tokenloom.wording import and_others, id_list, listed, quoted

CODES = (
    *("chat-template-fails", "chat-drops-message", "chat-drops-tools", "chat-prints-python"),
    *("chat-ignores-generation-prompt", "chat-token-missing", "chat-loses-newline"),
    *("doubled-bos", "chat-doubles-bos", "chat-prompt-differs", *eos.CODES),
)

_CONTROL_TOKEN = re.compile(r"<[|｜][^<>\s]{1,64}[|｜]>|<(?:start|end)_of_\w{1,32}>")
_NAMES_THE_ASSISTANT = re.compile(r"assistant|model|chatbot|\bbot\b", re.IGNORECASE)
_REASONING = re.compile(r"[<\[◁][^<>\[\]\s]*(think|thought|reason|channel)", re.IGNORECASE)
_LONGEST_RENDERING = 200


@dataclass
class _Trial:
    context: Context
    parts: bool
    """The template takes content only as a list of parts."""

    def render(self, chat: Chat) -> str | None:
        return trial.attempt(self.context.config, self._fitted(chat))

    def diagnostic(self, code: str, severity: Severity, chat: Chat, message: str, advice: str) -> Diagnostic:
        text = self.render(chat) or ""
        cut = len(text) > _LONGEST_RENDERING
        observed = f"renders {'...' * cut}{text[-_LONGEST_RENDERING:]!r}"
        evidence = Evidence(self._fitted(chat).as_json(), observed)
        return Diagnostic(code, severity, _location(self.context, chat), message, advice, evidence)

    def _fitted(self, chat: Chat) -> Chat:
        return chat.with_parts() if self.parts else chat


def check(context: Context) -> Iterator[Diagnostic]:
    config = context.config
    if not config.chat_templates:
        return
    if invalid := list(_invalid(context)):
        yield from invalid
        return
    try:
        parts = trial.QUESTION not in trial.render(config, trial.PROMPT)
        failure = None
    except ChatError as error:
        parts, failure = True, error
    parts = parts and trial.QUESTION in (trial.attempt(config, trial.PROMPT.with_parts()) or "")
    if failure and not parts:
        # A template may well insist on tools, or on a system message.
        if all(trial.attempt(config, chat) is None for chat in (trial.WITH_SYSTEM, trial.WITH_TOOLS)):
            yield _fails(context, failure)
        return
    rules = (_messages, _parts, _tools, _generation_prompt, _tokens, _newlines, _doubled_bos)
    yield from (diagnostic for rule in rules for diagnostic in rule(_Trial(context, parts)))
    yield from eos.of_template(context)


def _invalid(context: Context) -> Iterator[Diagnostic]:
    from tokenloom.chat.jinja import sandbox

    for name, template in context.config.chat_templates.items():
        try:
            sandbox.compiled(template)
        except ChatError as error:
            location = context.at_template(name)
            yield Diagnostic(
                "chat-template-fails", "error", location, _sentence(error), "Correct the template there."
            )


def _fails(context: Context, error: ChatError) -> Diagnostic:
    return Diagnostic(
        "chat-template-fails",
        "warning",
        _location(context, trial.PROMPT),
        _sentence(error),
        "Make the template render a chat of one user message.",
        Evidence(trial.PROMPT.as_json(), "cannot be rendered"),
    )


def _messages(run: _Trial) -> Iterator[Diagnostic]:
    cases = (
        (trial.PROMPT, trial.QUESTION, "the user's message"),
        (trial.EXCHANGE, trial.ANSWER, "the assistant's message"),
        (trial.SECOND_PROMPT, trial.QUESTION, "the user's earlier messages"),
        (trial.SECOND_PROMPT, trial.ANSWER, "the assistant's earlier messages"),
        (trial.SECOND_PROMPT, trial.FOLLOW_UP, "the user's later messages"),
        (trial.WITH_SYSTEM, trial.SYSTEM, "the system message"),
    )
    lost: dict[str, tuple[Chat, str]] = {}
    for chat, words, what in cases:
        if (text := run.render(chat)) is not None and words not in text:
            lost.setdefault(words, (chat, what))
    if lost:
        chats, whats = zip(*lost.values(), strict=True)
        message = f"The template leaves out {listed(whats, str, most=4)} without a word."
        advice = "Write every message, or call `raise_exception` for a role that the model does not know."
        yield run.diagnostic("chat-drops-message", "warning", chats[0], message, advice)


def _parts(run: _Trial) -> Iterator[Diagnostic]:
    """Notes only: a template for text was never promised lists, though clients do send them."""
    chat = trial.PROMPT.with_parts()
    text = None if run.parts else run.render(chat)
    advice = "Pass content as a string, or make the template join the parts' texts."
    if text is not None and "'type': 'text'" in text:
        message = "Content that is a list of parts is printed as Python, with its brackets and keys."
        yield run.diagnostic("chat-prints-python", "note", chat, message, advice)
    elif (
        text is not None and trial.QUESTION not in text and trial.QUESTION in (run.render(trial.PROMPT) or "")
    ):
        message = "Content that is a list of parts is left out without a word."
        yield run.diagnostic("chat-drops-message", "note", chat, message, advice)


def _tools(run: _Trial) -> Iterator[Diagnostic]:
    cases = (
        (trial.WITH_TOOLS, trial.TOOL, "the list of tools"),
        (trial.WITH_CALL, trial.ARGUMENT, "the assistant's tool calls"),
        (trial.WITH_RESULT, trial.RESULT, "the tools' results"),
    )
    texts = [run.render(chat) for chat, _, _ in cases]
    lost = [case for case, text in zip(cases, texts, strict=True) if text is not None and case[1] not in text]
    if lost:
        config = run.context.config
        knows_tools = "tool" in config.chat_templates[trial.template_name(config, trial.WITH_TOOLS)].lower()
        yield run.diagnostic(
            "chat-drops-tools",
            # Half of tool use is a mistake. None at all is a model that was not trained for it.
            "warning" if knows_tools else "note",
            lost[0][0],
            f"The template leaves out {listed([what for _, _, what in lost], str)} without a word.",
            "Write them as the model was trained to read them." if knows_tools else "Pass it no tools.",
        )
    as_python = "printed as Python, with single quotes, where JSON is usual."
    advice = "Pass it through `tojson`, unless the model was trained to read Python."
    if repr({"heat": trial.ARGUMENT}) in (texts[1] or ""):
        yield run.diagnostic(
            "chat-prints-python", "warning", trial.WITH_CALL, f"A tool call is {as_python}", advice
        )
    elif "'type': 'object'" in (texts[0] or ""):
        # Only the model reads a schema, whereas a program must parse the calls that the model imitates.
        yield run.diagnostic(
            "chat-prints-python", "note", trial.WITH_TOOLS, f"A schema is {as_python}", advice
        )


def _generation_prompt(run: _Trial) -> Iterator[Diagnostic]:
    prompt, whole = run.render(trial.PROMPT), run.render(trial.EXCHANGE) or ""
    before, found, after = whole.partition(trial.ANSWER)
    if not prompt or not found:
        return
    if prompt != run.render(trial.PROMPT._replace(prompts=False)):
        yield from _prompt_against_header(run, prompt, before)
        return
    header, prompted = (text.partition(trial.QUESTION)[2].strip() for text in (before, prompt))
    names = _assistant_names(header)
    advice = "End the template with the assistant's header, inside `{% if add_generation_prompt %}`."
    # Some formats have no header: the user's closing token is the model's cue.
    if not prompted.startswith(header) and names.isdisjoint(_assistant_names(prompted)):
        message = "`add_generation_prompt` adds nothing, so the model is not told that it is its turn."
        yield run.diagnostic("chat-ignores-generation-prompt", "warning", trial.PROMPT, message, advice)
    elif names & _assistant_names(after):
        message = "A new turn is opened even without `add_generation_prompt`, so training text ends in one."
        yield run.diagnostic("chat-ignores-generation-prompt", "warning", trial.EXCHANGE, message, advice)


def _prompt_against_header(run: _Trial, prompt: str, before_answer: str) -> Iterator[Diagnostic]:
    prompted, header = (text.partition(trial.QUESTION)[2] for text in (prompt, before_answer))
    # What follows the header may differ: a prompt opens the reasoning, which a finished turn may lack.
    ours, theirs = (_REASONING.split(text)[0] for text in (prompted, header))
    if (ours, theirs) != (prompted, header):
        ours, theirs = ours.rstrip(), theirs.rstrip()
    shorter, longer = sorted((ours, theirs), key=len)
    rest = longer[len(shorter) :]
    # One may go on into the answer. A model also writes the space before its first word itself.
    if longer.startswith(shorter) and (not rest.isspace() or theirs == f"{ours} "):
        return
    message = (
        f"The generation prompt ends in {quoted(prompted)}, but answers are written under {quoted(header)}, "
        "so the model is prompted with text that it was not trained on."
    )
    advice = "Write the same header for `add_generation_prompt` as before an assistant's message."
    # Some formats prompt with the role's token alone, and leave the rest of the line to the model.
    is_role_alone = prompted in run.context.added_ids and header.startswith(prompted)
    yield run.diagnostic(
        "chat-prompt-differs", "note" if is_role_alone else "warning", trial.PROMPT, message, advice
    )


def _assistant_names(text: str) -> set[str]:
    """Whole words, so that a closing `</assistant>` is not taken for the header."""
    return {word for word in re.split(r"[\s<>]+", text) if _NAMES_THE_ASSISTANT.search(word)}


def _tokens(run: _Trial) -> Iterator[Diagnostic]:
    if not isinstance(context := run.context, LoadedContext):
        return
    runner = context.runner
    markers = dict.fromkeys(_CONTROL_TOKEN.findall(run.render(trial.SECOND_PROMPT) or ""))
    missing = [marker for marker in markers if runner.program.id_of(marker) not in runner.ids(marker)]
    if missing := [marker for marker in missing if marker not in context.added_ids]:
        yield Diagnostic(
            "chat-token-missing",
            "warning",
            _location(context, trial.SECOND_PROMPT),
            f"The template marks turns with {listed(missing)}, which the tokenizer spells as ordinary text, "
            "so it may be another model's template.",
            "Use the model's own template, or add the tokens and grow the model's embeddings.",
            runner.show(missing[0]),
        )


def _newlines(run: _Trial) -> Iterator[Diagnostic]:
    if not isinstance(context := run.context, LoadedContext):
        return
    runner, text = context.runner, run.render(trial.SECOND_PROMPT) or ""
    eaten = [
        (token, flag, example)
        for token in dict.fromkeys(context.added_in(text))
        for flag, example in (("rstrip", f"{token}\n"), ("lstrip", f"\n{token}"))
        if example in text and runner.ids(example) == runner.ids(token) and runner.ids("\n")
    ]
    if eaten:
        token, flag, example = eaten[0]
        yield Diagnostic(
            "chat-loses-newline",
            "warning",
            context.at_added_token(token, flag),
            f"The template writes a newline beside {quoted(token)}, whose `{flag}` swallows it, so the model "
            f"never sees it{and_others(len({token for token, _, _ in eaten}), 'token')}.",
            f"Follow the model's training: set `{flag}` to false, or take the newline out of the template.",
            runner.show(example),
        )


def _doubled_bos(run: _Trial) -> Iterator[Diagnostic]:
    context, text = run.context, run.render(trial.PROMPT) or ""
    bos = context.config.special_tokens.get("bos_token")
    if bos and text.startswith(bos * 2):
        message = f"The template opens every chat with {quoted(bos)} twice."
        advice = "Keep one, unless the model was trained with both."
        yield run.diagnostic("doubled-bos", "warning", trial.PROMPT, message, advice)
    elif isinstance(context, LoadedContext) and (prefix := context.runner.prefix_ids):
        ids = context.runner.ids(text, post_process=True)
        if ids[len(prefix) : len(prefix) + 1] == prefix[-1:]:
            token = context.runner.program.token_of(prefix[-1])
            yield Diagnostic(
                "chat-doubles-bos",
                # The files are right, and most chat models are like this. The harm is in how they are used.
                "note",
                _location(context, trial.PROMPT),
                f"The template and the post-processor both write {quoted(token)}, "
                "so a chat that is rendered and then encoded has it twice.",
                "Use `encode_chat`, or encode the rendered text with `add_special_tokens=False`.",
                Evidence(trial.PROMPT.as_json(), f"is rendered and then encoded to {id_list(ids)}"),
            )


def _location(context: Context, chat: Chat) -> Location:
    return context.at_template(trial.template_name(context.config, chat))


def _sentence(error: ChatError) -> str:
    return str(error).removesuffix(".") + "."
