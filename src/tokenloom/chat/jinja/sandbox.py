"""Compiles and runs a chat template, in the environment that transformers gives it."""

import contextvars
import functools
import re
import traceback
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from operator import itemgetter
from types import BuiltinMethodType, CodeType
from typing import Any, NamedTuple

from jinja2 import Template, TemplateSyntaxError, UndefinedError, ext, nodes
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Cycler, Joiner
from markupsafe import EscapeFormatter, Markup
from msgspec import Struct

from tokenloom.chat.jinja import ast_rewrite, code_generator, filters, operations
from tokenloom.chat.jinja.resource_limits import BUDGET, ITEM_CHARS, Budget, OverBudget
from tokenloom.chat.jinja.traced import TEMPLATE, TRUSTED, UNKNOWN, Run, Source, joined, runs_of, trace
from tokenloom.chat.jinja.turn_tracker import TRACKER, TurnTracker
from tokenloom.errors import ChatError
from tokenloom.limits import MAX_TEMPLATE_CHARS

_DICT_ATTRIBUTES = frozenset(dir(dict))
_READS_DICT = frozenset({"get", "items", "keys", "values"})
_LOOP_ATTRIBUTES = frozenset({"first", "last", "index", "index0", "length", "previtem", "nextitem"})
_TEXT_METHODS = frozenset({"split", "strip", "lstrip", "rstrip", "startswith", "endswith", "replace"})
# Bytes would lose track of who wrote the text.
_MAKES_BYTES = frozenset({"encode", "to_bytes"})
_HOLDERS = (filters.Namespace, Cycler, Joiner)
_SCALARS = operations.TEXT_TYPES | {bool, int, type(None)}
_FEW_ARGUMENTS = 16
_SHORT_KEY = 100
_ABSENT = object()
_MOST_SHOWN = 500

STOPPED = "template-limit"
"""The code of the error for a rendering that went beyond a limit."""


class Rendering(Struct):
    text: str
    runs: list[Run]
    given: list[Run]
    """Those of the runs that are not trusted: the caller's text, and any of unknown origin."""
    inline_turns: set[int]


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
    """The first branches of `getattr`, `getitem` and `call` answer as the base class would, only sooner."""

    code_generator_class = code_generator.BoundedGenerator

    @staticmethod
    def concat(written: Iterable[str | Sequence[str]]) -> str:
        """What a macro or a block gives."""
        texts: list[str] = []
        for piece in written:
            texts += (piece,) if isinstance(piece, str) else piece
        return texts[0] if len(texts) == 1 else joined(texts, TRACKER.get().turn)

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict:
            if attribute not in _DICT_ATTRIBUTES:
                value = obj.get(attribute, _ABSENT)
                return self.undefined(obj=obj, name=attribute) if value is _ABSENT else value
            if attribute in _READS_DICT:
                return getattr(obj, attribute)
        elif kind is filters.Namespace:
            if attribute[0] != "_" and (value := getattr(obj, attribute, _ABSENT)) is not _ABSENT:
                return value
        elif (kind is LoopContext and attribute in _LOOP_ATTRIBUTES) or (
            kind in operations.TEXT_TYPES and attribute in _TEXT_METHODS
        ):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) is dict:
            if type(argument) in operations.TEXT_TYPES and len(argument) < _SHORT_KEY:
                if argument in obj:
                    return obj[argument]
                if argument not in _DICT_ATTRIBUTES:
                    return self.undefined(obj=obj, name=argument)
        elif type(obj) is list and type(argument) is int and -len(obj) <= argument < len(obj):
            return obj[argument]
        BUDGET.get().tick()
        return super().getitem(obj, argument)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return attr not in _MAKES_BYTES and super().is_safe_attribute(obj, attr, value)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        budget = BUDGET.get()
        budget.tick()
        if len(args) + len(kwargs) > _FEW_ARGUMENTS:
            budget.spend_on_items(len(args) + len(kwargs))
        if type(function) is Macro:
            if function.catch_varargs or function.catch_kwargs:
                budget.keep((*args, *kwargs.values()))
            return function(*args, **kwargs)
        owner = getattr(function, "__self__", None) if callable(function) else None
        if isinstance(owner, str):
            if function.__name__ in ("startswith", "endswith"):
                return function(*args, **kwargs)
            return operations.call_method(owner, function.__name__, args, kwargs)
        if type(function) is BuiltinMethodType and type(owner) is dict and function.__name__ in _READS_DICT:
            return function(*args, **kwargs)
        if function is filters.Namespace and not args and _SCALARS.issuperset(map(type, kwargs.values())):
            return function(**kwargs)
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
    template.root_render_func.__globals__.update(literals)
    return template


def output_of(template: Template, variables: Mapping[str, Any]) -> Any:
    """A generator of texts, and of sequences of texts."""
    context = Context(template.environment, {**template.globals, **variables}, None, template.blocks)
    return template.root_render_func(context)


def _lines_in(python: str) -> list[tuple[int, int]]:
    """Jinja ends its code with `debug_info = '1=12&2=15'`, which it would parse again for each error."""
    pairs = re.findall(r"(\d+)=(\d+)", python.rpartition("debug_info")[2])
    return [(int(line), int(start)) for line, start in pairs]


def _line_of(lines: list[tuple[int, int]], python_line: int) -> int:
    count = bisect_right(lines, python_line, key=itemgetter(1))
    return lines[count - 1][0] if count else 1


def render(source: str, variables: Mapping[str, Any], tracker: TurnTracker, budget: Budget) -> Rendering:
    return contextvars.copy_context().run(_render, compiled(source), variables, tracker, budget)


def _render(
    program: Compiled, variables: Mapping[str, Any], tracker: TurnTracker, budget: Budget
) -> Rendering:
    BUDGET.set(budget)
    TRACKER.set(tracker)
    stream, end = output_of(program.template, variables), 0
    texts: list[str] = []
    runs: list[Run] = []
    try:
        for written in stream:
            turn, start = tracker.turn, end
            for text in (written,) if isinstance(written, str) else written:
                if not text:
                    continue
                texts.append(text)
                if type(origin := getattr(text, "_origin", UNKNOWN)) is Source:
                    runs.append(Run(end, end := end + len(text), origin, turn))
                else:
                    runs += runs_of(text, end, turn)
                    end += len(text)
            if end + ITEM_CHARS * len(runs) > budget.max_chars:
                # Thrown into the template, so that the error has its line.
                stream.throw(OverBudget(f"it writes more than the limit of {budget.max_chars:,} characters"))
            if tracker.inline and start < end:
                tracker.wrote()
        given = [run for run in runs if run.source.kind not in TRUSTED]
        return Rendering(str.__str__("".join(texts)), runs, given, tracker.inline)
    except MemoryError:
        # The budget refuses a template's large values before they are made, so this is the machine's.
        raise
    except Exception as error:
        advice = _advice(variables["messages"]) if isinstance(error, TypeError | UndefinedError) else ""
        code = STOPPED if isinstance(error, OverBudget | RecursionError) else None
        raise ChatError(_explain(program, error) + advice, code=code) from None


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
    lines = [
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__jinja_template__") is program.template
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
