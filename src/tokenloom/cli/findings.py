"""What `check`, `repair`, `diff` and `convert` share: their options, and findings as text."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from msgspec.structs import replace
from typer import Option

from tokenloom.checking.finding import SEVERITIES, Finding
from tokenloom.cli import terminal
from tokenloom.cli.inputs import RowOptions, Texts
from tokenloom.data import Document
from tokenloom.errors import TokenloomError
from tokenloom.wording import counted

Ignore = Annotated[
    list[str] | None,
    Option("--ignore", metavar="CODE", help="Leave out findings with this code. Repeat it, or use commas."),
]

_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36"}
_LONGEST_TEXT = 60
_LONGEST_CHAT = 400


@dataclass(kw_only=True)
class CorpusOptions:
    """The user's own text, for `check`, `diff` and `convert`."""

    corpus: Annotated[
        list[str] | None,
        Option("--corpus", metavar="FILE", help="Measure on your own text, read as `count --file` reads it."),
    ] = None
    rows: RowOptions

    def documents(self) -> Iterator[Document] | None:
        """None without --corpus."""
        if not self.corpus:
            if self.rows.format or self.rows.field or self.rows.skip_bad_rows:
                raise TokenloomError(
                    "--format, --field and --skip-bad-rows are for a corpus. Add --corpus FILE."
                )
            return None
        texts = Texts(None, self.corpus, self.rows)
        return itertools.chain.from_iterable(texts.batches("Reading the corpus"))


def has_problems(findings: Sequence[Finding]) -> bool:
    """Whether they make the exit status 1."""
    return any(finding.severity != "note" for finding in findings)


def say(line: str = "") -> None:
    """One line, whatever a file has put into it."""
    print(_one_line(line))


def print_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        heading = f"{finding.severity}[{finding.code}]"
        if terminal.wants_color():
            heading = f"\x1b[{_COLOURS[finding.severity]}m{heading}\x1b[0m"
        print(f"{heading}: {_one_line(finding.message)}")
        say(f"      --> {finding.file}: {finding.path}")
        if finding.example is not None:
            say(f"  example: {_example(finding.example)} {finding.observed}")
        say(f"      fix: {finding.fix}")
        if finding.repair == "safe":
            say("   repair: `tokenloom repair` does it, and no id moves.")
        elif finding.repair:
            ways = [f"{finding.code}={choice}" for choice in finding.choices] or [finding.code]
            say(
                f"   repair: `tokenloom repair` does it with {' or '.join(f'`--fix {way}`' for way in ways)}."
            )
        say()


def summary(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(counted(counts[kind], kind) for kind in SEVERITIES if counts[kind]) or "no findings"


def with_valid_names(findings: Sequence[Finding]) -> list[Finding]:
    """A file's name need not be UTF-8, but JSON must be."""
    return [
        replace(one, file=terminal.valid(one.file), message=terminal.valid(one.message)) for one in findings
    ]


def _one_line(text: str) -> str:
    return terminal.escaped(text).replace("\n", "\\n")


def _example(text: str) -> str:
    if text.startswith(('[{"role": ', '{"messages": ')):
        return text if len(text) <= _LONGEST_CHAT else f"{text[:_LONGEST_CHAT]}..."
    if len(text) <= _LONGEST_TEXT:
        return repr(text)
    return f"{text[: _LONGEST_TEXT // 2]!r}... ({len(text):,} characters)"
