"""Finds the statements of a template that use the tools or a macro, and no message.

They cannot change what becomes of a message, and those on the tools are often half of a rendering's time.
"""

from collections.abc import Iterator

from jinja2 import nodes

Place = tuple[list[nodes.Node], int]


def tool_statements(template: nodes.Template) -> list[Place]:
    """Each reads no message, and nothing that the template has set and so might change."""
    places = list(_outermost(template.body))
    changeable, macros = {"messages", "self"}, []
    for body, at in places:
        if isinstance(statement := body[at], nodes.Assign | nodes.AssignBlock):
            changeable |= _names_in(statement.target)
        elif isinstance(statement, nodes.Macro):
            macros.append((statement.name, _names_in(statement)))
    while more := {name for name, used in macros if name not in changeable and used & changeable}:
        changeable |= more
    costly = {"tools", *(name for name, _ in macros)}
    return [
        (body, at)
        for body, at in places
        if isinstance(body[at], nodes.Output | nodes.For)
        and (used := _names_in(body[at])) & costly
        and not used & changeable
    ]


def _outermost(body: list[nodes.Node]) -> Iterator[Place]:
    """The statements that are inside nothing but conditions."""
    for at, statement in enumerate(body):
        if isinstance(statement, nodes.If):
            for branch in (statement.body, *(other.body for other in statement.elif_), statement.else_):
                yield from _outermost(branch)
        else:
            yield body, at


def _names_in(node: nodes.Node) -> set[str]:
    kinds = nodes.Name, nodes.NSRef
    return {one.name for one in (node, *node.find_all(kinds)) if isinstance(one, kinds)}
