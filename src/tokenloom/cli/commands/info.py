"""`tokenloom info`"""

from collections.abc import Iterator
from typing import Annotated

from typer import Option

from tokenloom.cli import options, terminal
from tokenloom.display.escapes import visible, visible_prose
from tokenloom.inspection.overview import Overview, overview_of
from tokenloom.wording import counted

_MOST_ROWS = 12
_BAR_WIDTH = 30


def run(
    *,
    source: options.Source,
    everything: Annotated[bool, Option("--all", help="List every script and every special token.")] = False,
    json: options.Json = False,
    loading: options.Loading,
) -> None:
    """Describe a tokenizer: its pipeline, vocabulary, special tokens, limits and the compiler's plan."""
    overview = overview_of(loading.load(source))
    if json:
        terminal.print_json(overview)
        return
    most = None if everything else _MOST_ROWS
    sections = {
        "Encoding": [*_numbered(overview.encoding), f"Text without a token {overview.unknown_text}."],
        "Decoding": _numbered(overview.decoding),
        "Vocabulary": _scripts(overview, most),
        "Special tokens": _specials(overview, most),
        "Chat templates": [", ".join(overview.chat_templates) or "none"],
        "Limits": _limits(overview),
        "Plan": _plan(overview),
    }
    heading = "\x1b[1m{}\x1b[0m" if terminal.wants_color() else "{}"
    print(
        heading.format(f"{visible_prose(source)}: {overview.model}, {counted(overview.vocab_size, 'token')}")
    )
    for title, lines in sections.items():
        print(f"\n{heading.format(title)}")
        for line in lines:
            print(f"  {_shown(line)}".rstrip())


def _shown(line: str) -> str:
    return "".join(char if char.isprintable() else visible(char) for char in line)


def _numbered(stages: list[str]) -> list[str]:
    return [f"{number}. {stage}" for number, stage in enumerate(stages, 1)]


def _scripts(overview: Overview, most: int | None) -> Iterator[str]:
    groups = list(overview.scripts.items())
    if most is not None and len(groups) > most + 1:
        groups[most:] = [(f"{len(groups) - most} more; see --all", sum(count for _, count in groups[most:]))]
    width, total = max((len(name) for name, _ in groups), default=0), sum(overview.scripts.values())
    for name, count in groups:
        share = count / total
        bar = "█" * round(share * _BAR_WIDTH)
        yield f"{name:<{width}}  {count:>{len(f'{total:,}')},}  {share:>6.1%}  {bar}"
    if not groups:
        yield "empty"


def _specials(overview: Overview, most: int | None) -> Iterator[str]:
    specials = overview.special_tokens
    # Those that have a role are never the ones that are left out.
    shown = sorted(sorted(specials, key=lambda each: not each.roles)[:most], key=lambda each: each.id)
    names = [terminal.quoted(each.token) for each in shown]
    width = min(40, max(map(len, names), default=0))
    for special, name in zip(shown, names, strict=True):
        flags = f"({', '.join(special.flags)})" if special.flags else ""
        about = " ".join(filter(None, (", ".join(special.roles), flags)))
        yield f"{special.id:>{len(str(shown[-1].id))}}  {name:<{width}}  {about}"
    if len(shown) < len(specials):
        yield f"{len(specials) - len(shown):,} more; see --all"
    if not specials:
        yield "none"


def _limits(overview: Overview) -> Iterator[str]:
    length = overview.max_length
    yield f"length of the model's input: {'not stated' if length is None else counted(length, 'token')}"
    if overview.largest_id is not None:
        rows = counted(overview.largest_id + 1, "row")
        yield f"largest id: {overview.largest_id}, so an embedding needs {rows}"
    if overview.max_word_length is not None:
        yield f"a word of over {counted(overview.max_word_length, 'character')} is unknown"
    if truncation := overview.truncation:
        stride = f", with a stride of {truncation.stride}" * bool(truncation.stride)
        kept = counted(truncation.max_length, "token")
        yield f"the file truncates to {kept}, on the {truncation.direction}{stride}"
    if padding := overview.padding:
        target = "the longest row" if padding.length is None else counted(padding.length, "token")
        rounding = f", rounded up to a multiple of {padding.multiple_of}" * bool(padding.multiple_of)
        yield f"the file pads with {padding.token!r} to {target}{rounding}, on the {padding.direction}"


def _plan(overview: Overview) -> Iterator[str]:
    for shortcut in overview.plan:
        yield f"yes  {shortcut.name}" if shortcut.used else f"no   {shortcut.name}: {shortcut.why_not}"
    yield f"vector instructions: {overview.simd}"
