"""Finds the command, runs it, and turns what goes wrong into a message and an exit status."""

import atexit
import gc
import importlib
import inspect
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Annotated

import typer

import tokenloom
from tokenloom.cli import signatures, terminal
from tokenloom.errors import TokenloomError

# Each is a module of tokenloom.cli.commands. The help lists them in this order.
COMMANDS = (
    "encode",
    "decode",
    "count",
    "chat",
    "show",
    "info",
    "check",
    "repair",
    "edit",
    "diff",
    "train",
    "extend",
    "prune",
    "convert",
    "stats",
    "pack",
)

# These take a tokenizer and then words, for the parameter named here. Without options there is nothing to
# parse, and setting up typer's parser takes about as long as all the rest of a short command.
_WITHOUT_PARSER = {"encode": "text", "decode": "ids", "count": "text"}

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

_BAD_INPUT = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141  # What a shell reports for a program that SIGPIPE has ended.


def main(arguments: list[str] | None = None) -> None:
    """Runs a command line, by default that of this process, and exits with its status."""
    if arguments is None:
        # The process is ours. Searching what imports make for garbage, as they run and again at the exit,
        # would take a fifth of a short command's time.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        # NumPy's import starts a thread for each core, for algebra that no command does. Under a cap on
        # memory or processes, that interrupts the process.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        arguments = sys.argv[1:]
    # Python gives None for a stream that the shell has closed, as with `2>&-`.
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:
            setattr(sys, stream, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results are UTF-8 in any locale, and decoded text keeps its line endings on any system.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # Only the command that runs is imported, so that one with heavy imports does not slow the others.
    named = [name for name in COMMANDS if [name] == arguments[:1]]
    if (
        named
        and named[0] in _WITHOUT_PARSER
        and arguments[1:]
        and not any(word[:1] == "-" for word in arguments)
    ):
        _run(_command(named[0]), {"source": arguments[1], _WITHOUT_PARSER[named[0]]: arguments[2:] or None})
        sys.exit(0)
    try:
        _build(named or COMMANDS)(args=arguments, prog_name="tokenloom")
    except SystemExit as exit:
        if exit.code == _BAD_INPUT and "--" not in arguments and any(map(_is_dashed_text, arguments)):
            terminal.note(
                "An argument that starts with a dash is read as an option, unless -- comes before it."
            )
        raise


def _is_dashed_text(argument: str) -> bool:
    return bool(re.match(r"-\d|-[^=]*\s", argument))


def _build(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        callback=_top_level,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        run = _for_typer(_command(name))
        # Left to itself, typer cuts a summary off at the end of the line.
        first_sentence = re.split(r"(?<=\.)\s", run.__doc__ or "")[0]
        app.command(name, short_help=first_sentence)(run)
    return app


def _command(name: str) -> Callable[..., None]:
    run: Callable[..., None] = importlib.import_module(f"tokenloom.cli.commands.{name}").run
    return run


def _for_typer(command: Callable[..., None]) -> Callable[..., None]:
    def run(**values: object) -> None:
        _run(command, values)

    run.__doc__ = command.__doc__
    run.__signature__ = inspect.Signature(list(signatures.parameters_of(command)))  # type: ignore[attr-defined]
    return run


def _print_version(wanted: bool) -> None:
    if wanted:
        from tokenloom import _kernel

        print(f"tokenloom {tokenloom.__version__} ({_kernel.simd_backends()[0]})")
        raise typer.Exit


def _top_level(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_print_version,
            is_eager=True,
            help="Print the version and the vector back end.",
        ),
    ] = False,
) -> None:
    """Run any Hugging Face tokenizer exactly and fast."""


def _run(command: Callable[..., None], values: dict[str, object]) -> None:
    terminal.command_flags = frozenset(signatures.flags_of(command))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.warn(message)
            try:
                signatures.call(command, values)
            finally:
                sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        sys.exit(_PIPE_CLOSED)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except MemoryError:
        terminal.note("error: out of memory. Allow more (see `ulimit -v`), or use fewer threads.")
        sys.exit(_BAD_INPUT)
    except (TokenloomError, OSError) as error:
        terminal.note(f"error: {terminal.message_of(error)}")
        if isinstance(error, OSError):
            _discard_output()
        sys.exit(_BAD_INPUT)


def _discard_output() -> None:
    """Python flushes standard output once more as it exits, and would report the same failure again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
