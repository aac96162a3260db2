"""Rewrites a parsed template, so that all that makes a value or takes time goes through our own code.

The hooks are filters, which Jinja calls without a detour. Their names have a space, so no template can
spell them as filters.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from jinja2 import TemplateSyntaxError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from tokenloom import _kernel
from tokenloom.chat.jinja import operations
from tokenloom.chat.jinja.resource_limits import BUDGET
from tokenloom.chat.jinja.tool_statements import tool_statements
from tokenloom.chat.jinja.traced import joined
from tokenloom.chat.jinja.turn_tracker import TRACKER

T = TypeVar("T")

_OPERATORS: dict[type, str] = {
    nodes.Sub: "subtract",
    nodes.Mul: "multiply",
    nodes.Pow: "power",
    nodes.Mod: "modulo",
}
_CAPTURING = (nodes.Macro, nodes.CallBlock, nodes.AssignBlock, nodes.FilterBlock, nodes.Block)
_FEW_ITEMS = 16


def _keep(value: T) -> T:
    return BUDGET.get().keep(value)


_HOOKS: dict[str, Callable[..., Any]] = {
    "add": operations.add,
    "capture": _kernel.capturing_texts(operations.concatenate),
    "concatenate": operations.concatenate,
    "enter": _kernel.enter_loop,
    "is whole": lambda _: TRACKER.get().last_turn is None,
    "keep": _keep,
    "leave": _kernel.leave_loop,
    "modulo": operations.modulo,
    "multiply": operations.multiply,
    "pick": _kernel.pick,
    "power": operations.power,
    "slice": operations.take_slice,
    "spread": operations.spread,
    "step": _kernel.step,
    "subtract": operations.subtract,
    "terms": operations.terms_of,
    "text": operations.text_of,
    "texts": operations.texts_of,
    "timed": _kernel.timed,
}
HOOKS = {f"hook {name}": function for name, function in _HOOKS.items()}


class Generation(Extension):
    """`{% generation %}`, with which a template marks what the assistant writes."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        lineno = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_mark"), [], [], body).set_lineno(lineno)

    def _mark(self, caller: Callable[[], str]) -> str:
        return joined([caller()], None, is_generation=True)


def rewrite(template: nodes.Template) -> dict[str, str]:
    """Changes the tree. Its text is replaced by the names of globals, which the result defines."""
    for body, at in tool_statements(template):
        # The mark keeps apart what a whole rendering would.
        statement, mark = body[at], nodes.Output([nodes.Const("\0")])
        is_whole = _hook("is whole", statement, nodes.Const(None))
        body[at] = nodes.If(
            is_whole, [statement], [], [mark.set_lineno(statement.lineno)], lineno=statement.lineno
        )
    _Rewriter().visit(template)
    literals = _Literals()
    literals.visit(template)
    return {name: text for text, name in literals.names.items()}


def _hook(name: str, at: nodes.Node, first: nodes.Expr, *rest: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(first, f"hook {name}", list(rest), [], None, None, lineno=at.lineno)


def _statement(name: str, at: nodes.Node, argument: nodes.Expr | None = None) -> nodes.Stmt:
    return nodes.ExprStmt(_hook(name, at, argument or nodes.Const(None)), lineno=at.lineno)


def _written(value: nodes.Expr) -> nodes.Expr:
    """A text, or a sequence of texts, which saves joining them and taking them apart again."""
    match value:
        case nodes.Filter(name="hook add" | "hook concatenate"):
            value.name = "hook terms" if value.name == "hook add" else "hook texts"
            return value
    return value if _text_in(value) is not None else _hook("text", value, value)


def _loaded(target: nodes.Node) -> nodes.Expr:
    if isinstance(target, nodes.Tuple):
        return nodes.Tuple(list(map(_loaded, target.items)), "load")
    return nodes.Name(target.name, "load") if isinstance(target, nodes.Name) else nodes.Const(None)


def _is_constant(node: nodes.Node) -> bool:
    if isinstance(node, nodes.List | nodes.Tuple):
        return len(node.items) <= _FEW_ITEMS and all(isinstance(item, nodes.Const) for item in node.items)
    return isinstance(node, nodes.Const)


def _counts(node: nodes.BinExpr) -> bool:
    """Such as `loop.index0 - 1`. Only a number takes that, and it hardly grows."""
    is_sum = isinstance(node, nodes.Add | nodes.Sub)
    return is_sum and isinstance(node.right, nodes.Const) and type(node.right.value) is int


class _Rewriter(NodeTransformer):
    def __init__(self) -> None:
        self._is_captured = False
        self._is_in_loop = False

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        outside = self._is_captured, self._is_in_loop
        if isinstance(node, _CAPTURING) or (isinstance(node, nodes.For) and node.recursive):
            self._is_captured, self._is_in_loop = True, False
        self._is_in_loop |= isinstance(node, nodes.For)
        terms = _terms(node) if isinstance(node, nodes.Add) and not _counts(node) else None
        if terms is None:
            self.generic_visit(node)
        self._is_captured, self._is_in_loop = outside
        return self._replacement(node) if terms is None else _hook("add", node, *map(self.visit, terms))

    def _replacement(self, node: nodes.Node) -> nodes.Node | list[nodes.Node]:
        if isinstance(node, nodes.Call | nodes.Filter | nodes.Test):
            node.dyn_args = node.dyn_args and _hook("spread", node, node.dyn_args)
            node.dyn_kwargs = node.dyn_kwargs and _hook("spread", node, node.dyn_kwargs)
        match node:
            case nodes.Pair() if not _is_constant(node.key):
                node.key = _hook("timed", node, node.key)
            case nodes.BinExpr() if type(node) in _OPERATORS and not _counts(node):
                return _hook(_OPERATORS[type(node)], node, node.left, node.right)
            case nodes.Concat():
                return _hook("concatenate", node, *node.nodes)
            case nodes.Getitem(arg=nodes.Slice() as part):
                bounds = (bound or nodes.Const(None) for bound in (part.start, part.stop, part.step))
                return _hook("slice", node, node.node, *bounds)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load") if not _is_constant(node):
                return _hook("keep", node, node)
            case nodes.Compare() if not all(_is_constant(operand.expr) for operand in node.ops):
                return _hook("timed", node, node)
            case nodes.Test() if node.args or node.kwargs:
                return _hook("timed", node, node)
            case nodes.Output() if self._is_captured and self._is_in_loop:
                # Each step adds to the memory, and may be at another turn.
                node.nodes = [_hook("capture", node, *node.nodes)]
            case nodes.Output():
                node.nodes = list(map(_written, node.nodes))
            case nodes.Assign(target=nodes.Name(), node=nodes.Getitem() as value) if self._is_in_loop:
                node.node = _hook("pick", node, value)
            case nodes.For():
                node.body.insert(0, _statement("step", node, _loaded(node.target)))
                if isinstance(node.test, nodes.Expr):
                    node.test = _hook("timed", node, node.test)
                return [_statement("enter", node), node, _statement("leave", node)]
            case nodes.EvalContextModifier():
                raise TemplateSyntaxError("a chat is not HTML, and autoescape is not supported", node.lineno)
        return node


class _Literals(NodeTransformer):
    """Python's constants are plain strings, and the template's text must be traced."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        if isinstance(node, nodes.Operand) and _is_constant(node.expr):
            return node
        if isinstance(node, nodes.Getitem) and _is_constant(node.arg):
            node.node = self.visit(node.node)
            return node
        if (text := _text_in(node)) is None:
            return self.generic_visit(node)
        # Jinja makes its own such nodes in this way. Their constructor refuses.
        name = object.__new__(nodes.InternalName)
        nodes.Node.__init__(name, self.names.setdefault(text, f"text_{len(self.names)}"), lineno=node.lineno)
        return name


def _text_in(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.TemplateData):
        return node.data
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else None


def _terms(total: nodes.Expr) -> list[nodes.Expr]:
    """`a + b + c` is added in one step."""
    terms = []
    while isinstance(total, nodes.Add):
        terms.append(total.right)
        total = total.left
    return [total, *reversed(terms)]
