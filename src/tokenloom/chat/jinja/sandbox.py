"""Compiles and runs a chat template, in the environment that transformers gives it."""

import contextvars
import functools
import itertools
import re
import traceback
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from operator import itemgetter
from types import BuiltinMethodType, CodeType
from typing import Any, NamedTuple

from jinja2 import Template, TemplateSyntaxError, UndefinedError, ext, nodes
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Cycler, Joiner, missing
from markupsafe import EscapeFormatter, Markup
from msgspec import Struct

from tokenloom import _kernel
from tokenloom.chat.jinja import ast_rewrite, code_generator, filters, operations
from tokenloom.chat.jinja.resource_limits import BUDGET, Budget, OverBudget
from tokenloom.chat.jinja.traced import TEMPLATE, Run, trace
from tokenloom.chat.jinja.turn_tracker import TRACKER, TurnTracker
from tokenloom.errors import ChatError
from tokenloom.limits import MAX_TEMPLATE_CHARS

_DICT_ATTRIBUTES = frozenset(dir(dict))
_READS_DICT = frozenset({"get", "items", "keys", "values"})
_TEXT_METHODS = frozenset({"split", "strip", "lstrip", "rstrip", "startswith", "endswith", "replace"})
_SAFE_ATTRIBUTES: dict[type, frozenset[str]] = {
    dict: _READS_DICT,
    LoopContext: frozenset({"first", "last", "index", "index0", "length", "previtem", "nextitem"}),
    **dict.fromkeys(operations.TEXT_TYPES, _TEXT_METHODS),
}
# Bytes would lose track of who wrote the text.
_MAKES_BYTES = frozenset({"encode", "to_bytes"})
_HOLDERS = (filters.Namespace, Cycler, Joiner)
_SCALARS = operations.TEXT_TYPES | {bool, int, type(None)}
_FEW_ARGUMENTS = 16
_MOST_SHOWN = 500
_BEYOND_LIMIT = OverBudget, RecursionError
_give_missing = itertools.repeat(missing).__next__

STOPPED = "template-limit"
"""The code of the error for a rendering that went beyond a limit."""


class Rendering(Struct):
    """What a template has written, and where each character came from."""

    text: str
    output: _kernel.Output
    inline_turns: set[int]
    written: dict[tuple[int | None, str | int], list[str]]
    """The texts of the `given` runs, by the message and the field of their source."""

    @property
    def runs(self) -> list[Run]:
        return self.output.runs()

    @property
    def given(self) -> list[Run]:
        """Those of the runs that are not trusted: the caller's text, and any of unknown origin."""
        return self.output.given()


class Compiled(NamedTuple):
    template: Template
    variables: frozenset[str]
    """The names that it looks up."""
    code: CodeType
    literals: dict[str, str]
    """The template's own texts, which the code needs as globals."""
    lines: list[tuple[int, int]]
    """Lines of the template, each with the line of Python at which it starts."""


class _Formatter(SandboxedFormatter):
    """A field can reach a value inside an object, such as a namespace, whose size is not the object's."""

    _chars = 0

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        budget = BUDGET.get()
        self._chars += budget.size_of(value)
        budget.allow(self._chars)
        budget.tick()
        return super().convert_field(value, conversion)


class _MarkupFormatter(_Formatter, EscapeFormatter):
    pass


class Sandbox(ImmutableSandboxedEnvironment):
    """The kernel's lookups and the first branches of `call` answer as the base class would, only sooner."""

    code_generator_class = code_generator.BoundedGenerator
    concat = staticmethod(_kernel.block_text)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for_dicts = self.undefined, _DICT_ATTRIBUTES
        vars(self).update(
            getattr=_kernel.reading_attributes(self.getattr, *for_dicts, _SAFE_ATTRIBUTES, filters.Namespace),
            getitem=_kernel.reading_items(self.getitem, *for_dicts),
        )

    def getitem(self, obj: Any, argument: Any) -> Any:
        BUDGET.get().tick()
        return super().getitem(obj, argument)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr not in _MAKES_BYTES and super().is_safe_attribute(obj, attr, value)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        budget = BUDGET.get()
        budget.tick()
        if (count := len(args) + len(kwargs)) > _FEW_ARGUMENTS:
            budget.spend_on_items(count)
        if (kind := type(function)) is Macro:
            if function.catch_varargs or function.catch_kwargs:
                budget.keep((*args, *kwargs.values()))
            elif not (kwargs or function.caller) and (absent := len(function.arguments) - count) >= 0:
                return function._func(*args, *(missing,) * absent)
            return function(*args, **kwargs)
        owner = getattr(function, "__self__", None) if callable(function) else None
        if isinstance(owner, str):
            if function.__name__ in ("startswith", "endswith"):
                return function(*args, **kwargs)
            return operations.call_method(owner, function.__name__, args, kwargs)
        if (
            (kind is BuiltinMethodType and type(owner) is dict and function.__name__ in _READS_DICT)
            or (
                function is filters.Namespace and not args and _SCALARS.issuperset(map(type, kwargs.values()))
            )
            or function is filters.strftime_now
        ):
            return function(*args, **kwargs)
        if isinstance(owner, Set):
            args = tuple(operations.hashed(owner, *args)[1:])
        elif owner is dict and args:  # `fromkeys`, reached through any dict.
            args = (*operations.hashed(*args[:1]), *args[1:])
        elif function is str.maketrans:
            operations.hashed(*args)
        result = super().call(context, function, *args, **kwargs)
        if isinstance(function, type) and issubclass(function, _HOLDERS):
            return budget.keep_holder(result, budget.keep((*args, *kwargs.values())))
        return budget.keep(result)

    def _compile(self, source: str, filename: str) -> CodeType:
        try:
            return super()._compile(source, filename)
        except MemoryError:
            # Python's parser also raises this for a full stack. If memory is short, the next line raises.
            bytes(code_generator.COMPILER_BYTES_PER_CHAR * len(source))
            raise RecursionError from None

    def call_test(self, *args: Any, **kwargs: Any) -> Any:
        BUDGET.get().tick()
        return super().call_test(*args, **kwargs)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if super().wrap_str_format(value) is None:
            return None

        def render(text: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            if value.__name__ == "format_map":
                if kwargs or len(args) != 1:
                    raise TypeError("format_map() takes exactly one argument, by position")
                kwargs, args = args[0], ()
            if isinstance(text, Markup):
                return Markup(_MarkupFormatter(self, escape=Markup.escape).vformat(text, args, kwargs))
            return str.__str__(_Formatter(self).vformat(text, args, kwargs))

        return lambda *args, **kwargs: operations.formatted(value.__self__, render, args, kwargs)


@functools.cache
def _environment() -> Sandbox:
    return new_environment(Sandbox)


def new_environment(kind: type[Sandbox]) -> Sandbox:
    """With the settings, filters and globals of transformers."""
    # Without the optimizer, no part of a template runs while it is compiled.
    environment = kind(
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
        extensions=[ast_rewrite.Generation, ext.loopcontrols],
    )
    filters.install(environment)
    environment.filters.update(ast_rewrite.HOOKS)
    return environment


def parsed(source: str) -> nodes.Template:
    """The syntax tree of a template that `compiled` accepts."""
    return _environment().parse(source)


@functools.lru_cache(maxsize=64)
def compiled(source: str) -> Compiled:
    """Raises ChatError for a template that is not valid or is beyond a limit."""
    if len(source) > MAX_TEMPLATE_CHARS:
        raise ChatError(
            f"The chat template has {len(source):,} characters, and the limit is {MAX_TEMPLATE_CHARS:,}."
        )
    environment = _environment()
    try:
        tree = environment.parse(source)
        code_generator.check_scopes(tree)
        literals = ast_rewrite.rewrite(tree)
        python = environment.compile(tree, raw=True)
        code = environment._compile(python, "<template>")
    except OverBudget as error:
        raise ChatError(f"The chat template cannot be compiled: {error}.") from None
    except TemplateSyntaxError as error:
        raise ChatError(f"The chat template is not valid at line {error.lineno}: {error.message}") from None
    except RecursionError:
        raise ChatError("The chat template nests too deeply to be compiled.") from None
    except SyntaxError as error:
        line = _line_of(_lines_in(python), error.lineno or 0)
        raise ChatError(f"The chat template is not valid at line {line}: {error.msg}") from None
    except ValueError as error:
        raise ChatError(f"The chat template cannot be compiled: {error.args[0]}.") from None
    literals = {name: trace(text, TEMPLATE) for name, text in literals.items()}
    variables = frozenset(re.findall(r"= resolve\('(\w+)'\)", python))
    return Compiled(loaded(environment, code, literals), variables, code, literals, _lines_in(python))


def loaded(environment: Sandbox, code: CodeType, literals: dict[str, str]) -> Template:
    """A template's code, bound to an environment."""
    template = Template.from_code(environment, code, environment.globals)
    template.root_render_func.__globals__.update(
        literals, get_attribute=environment.getattr, get_item=environment.getitem
    )
    return template


def context_of(template: Template, variables: Mapping[str, Any]) -> Context:
    """What `root_render_func` takes. That gives a generator of texts, and of sequences of texts."""
    known = defaultdict(_give_missing, template.globals)
    known.update(variables)
    context = Context(template.environment, known, None, template.blocks)
    if not template.blocks:
        # Only a block looks up what the template itself has set.
        context.resolve_or_missing = known.__getitem__  # type: ignore[method-assign,assignment]
    return context


def _lines_in(python: str) -> list[tuple[int, int]]:
    """Jinja ends its code with `debug_info = '1=12&2=15'`, which it would parse again for each error."""
    pairs = re.findall(r"(\d+)=(\d+)", python.rpartition("debug_info")[2])
    return [(int(line), int(start)) for line, start in pairs]


def _line_of(lines: list[tuple[int, int]], python_line: int) -> int:
    count = bisect_right(lines, python_line, key=itemgetter(1))
    return lines[count - 1][0] if count else 1


def render(
    source: str, variables: Mapping[str, Any], tracker: TurnTracker, budget: Budget, message_of: list[int]
) -> Rendering:
    """`message_of` has the index of the message that each turn is in."""
    return contextvars.copy_context().run(_render, compiled(source), variables, tracker, budget, message_of)


def _render(
    program: Compiled,
    variables: Mapping[str, Any],
    tracker: TurnTracker,
    budget: Budget,
    message_of: list[int],
) -> Rendering:
    BUDGET.set(budget)
    TRACKER.set(tracker)
    context = context_of(program.template, variables)
    stream: Any = program.template.root_render_func(context)
    try:
        if (output := _kernel.read_output(stream, tracker.inline, tracker.last_turn)) is None:
            # Thrown into the template, so that the error has its line.
            raise stream.throw(
                OverBudget(f"it writes more than the limit of {budget.max_chars:,} characters")
            )
        return Rendering(output.text, output, tracker.inline, output.given_texts(message_of))
    except MemoryError:
        # The budget refuses a template's large values before they are made, so this is the machine's.
        raise
    except Exception as error:
        code = STOPPED if isinstance(error, _BEYOND_LIMIT) else None
        if tracker.last_turn is not None and not code:
            # Nobody reads why a trial failed, and finding the line is slow.
            raise ChatError(f"A trial failed: {cause_of(error)}") from None
        advice = _advice(variables["messages"]) if isinstance(error, TypeError | UndefinedError) else ""
        raise ChatError(_explain(program, error) + advice, code=code) from None
    finally:
        # A macro makes a cycle with the context, which would leave the whole chat to the garbage collector.
        context.vars.clear()
        context.parent.clear()


def _advice(messages: list[dict[str, Any]]) -> str:
    """For the two forms of a chat that APIs use and many templates fail on."""
    if any(isinstance(message.get("content"), list) for message in messages):
        return " (Some templates take only a string as content, not a list of parts.)"
    for calls in (message.get("tool_calls") for message in messages):
        for call in calls if isinstance(calls, list) else ():
            function = call.get("function") if isinstance(call, dict) else None
            if isinstance(function, dict) and isinstance(function.get("arguments"), str):
                return " (Most templates take a tool call's arguments as a dict, not as JSON text.)"
    return ""


def cause_of(error: Exception) -> str:
    """Its message, as if strings were not traced."""
    return (
        str(error)[:_MOST_SHOWN].replace("tokenloom.chat.jinja.traced.Traced", "str").replace("Traced", "str")
    )


def _explain(program: Compiled, error: Exception) -> str:
    # What stands in for an unknown filter comes before the code of the first line.
    first = program.lines[0][1] if program.lines else 0
    lines = [
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__jinja_template__") is program.template and line >= first
    ]
    place = f" at line {_line_of(program.lines, lines[-1])}" if lines else ""
    cause = cause_of(error)
    if isinstance(error, filters.Raised):
        return f"The chat template refuses this chat{place}: {cause}"
    if isinstance(error, RecursionError):
        return f"The chat template was stopped{place}: it nests too deeply."
    if isinstance(error, OverBudget):
        return f"The chat template was stopped{place}: {cause}."
    return f"The chat template failed{place}: {cause or type(error).__name__}"
