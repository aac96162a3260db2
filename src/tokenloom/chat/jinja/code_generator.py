"""Keeps the compilation of a template within limits. Some of Jinja's steps are quadratic."""

from collections.abc import Iterable, Mapping
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame

from tokenloom.chat.jinja.resource_limits import Budget, OverBudget

MAX_VARIABLES = 1000
MAX_VARIABLES_TIMES_BRANCHES = 500_000
MAX_CODE_CHARS = 1_000_000
"""Python's compiler cannot be interrupted, and needs much memory."""
COMPILER_BYTES_PER_CHAR = 500
"""A generous estimate of that memory."""


def check_scopes(template: nodes.Template) -> None:
    """Jinja copies its table of variables for each branch, before any step that could be timed."""
    named = template.find_all((nodes.Name, nodes.NSRef, nodes.Macro))
    variables = len({vars(node)["name"] for node in named})
    branches = len(list(template.find_all(nodes.If)))
    if variables > MAX_VARIABLES:
        raise OverBudget(f"it has {variables:,} variables, and the limit is {MAX_VARIABLES:,}")
    if variables * branches > MAX_VARIABLES_TIMES_BRANCHES:
        raise OverBudget(
            f"it has {variables:,} variables and {branches:,} branches, "
            f"and the limit for their product is {MAX_VARIABLES_TIMES_BRANCHES:,}"
        )


class BoundedGenerator(CodeGenerator):
    """Has the time of one rendering."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._budget = Budget(0)
        self._chars = 0

    def signature(self, node: Any, frame: Frame, extra_kwargs: Mapping[str, Any] | None = None) -> None:
        """Jinja adds local variables for functions that take the context, and a template can reach none."""
        super().signature(node, frame, {"caller": "caller"} if "caller" in (extra_kwargs or ()) else None)

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        """Filters and tests are looked up once, where Jinja would do it for each rendering."""
        self.writeline("from jinja2.runtime import internalcode")
        super().pull_dependencies(
            [node, *(inner for block in node.find_all(nodes.Block) for inner in block.body)]
        )
        super().visit_Template(node, frame)

    def pull_dependencies(self, _: Iterable[nodes.Node]) -> None:
        pass

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        """A global is quicker to call than a method of the environment."""
        self.write("get_attribute(")
        self.visit(node.node, frame)
        self.write(f", {node.attr!r})")

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        """A slice has become a hook by now."""
        self.write("get_item(")
        self.visit(node.node, frame)
        self.write(", ")
        self.visit(node.arg, frame)
        self.write(")")

    def _output_child_pre(self, *_: Any) -> None:
        """All output is text once it is rewritten, and Jinja's call of `str` is slow on traced text."""

    def _output_child_post(self, *_: Any) -> None:
        pass

    def write(self, x: str) -> None:
        self._budget.tick()
        self._chars += len(x)
        if self._chars > MAX_CODE_CHARS:
            raise OverBudget(f"its code is beyond the limit of {MAX_CODE_CHARS:,} characters")
        super().write(x)
