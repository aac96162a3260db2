"""A command's options, read from its signature. A dataclass there is a group that commands share."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any, get_args

from typer.models import OptionInfo


def parameters_of(function: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    """The flat list that typer needs, with each group's fields in its place."""
    for parameter in inspect.signature(function).parameters.values():
        if _is_group(parameter):
            yield from parameters_of(parameter.annotation)
        else:
            yield parameter.replace(kind=parameter.KEYWORD_ONLY)


def call(function: Callable[..., Any], values: Mapping[str, object]) -> Any:
    """Calls it with the values of the flat list, gathered into their groups again."""
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if _is_group(parameter):
            arguments[name] = call(parameter.annotation, values)
        elif name in values:
            arguments[name] = values[name]
    return function(**arguments)


def flags_of(function: Callable[..., Any]) -> Iterator[str]:
    """Each flag that its options spell out."""
    for parameter in parameters_of(function):
        for option in get_args(parameter.annotation):
            if isinstance(option, OptionInfo):
                # Inside `Annotated`, typer takes the first flag from the place of the default.
                for declaration in (option.default, *(option.param_decls or ())):
                    yield from str(declaration).split("/")


def _is_group(parameter: inspect.Parameter) -> bool:
    return is_dataclass(parameter.annotation)
