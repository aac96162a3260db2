"""What a rule reports, and the edits that `repair` may make about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from tokenloom.errors import Location
from tokenloom.formats.fields import Object
from tokenloom.pickling import exported
from tokenloom.spec import Spec
from tokenloom.spec.record import Record

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@exported
class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """One thing that is wrong with a tokenizer, or worth knowing about it."""

    code: str
    """Stable, and a heading in docs/reference/findings.md."""
    severity: Severity
    """`error`, `warning` or `note`. The command fails on the first two."""
    file: str
    """The file at fault."""
    path: str
    """Where in the file, as a JSON path."""
    message: str
    """What is wrong, and what comes of it."""
    example: str | None = None
    """A text that shows it, or chat messages as JSON. None where no input can."""
    observed: str | None = None
    """What the example gave when it was run."""
    fix: str
    """What to do about it."""
    repair: Literal["safe", "opt-in"] | None = None
    """Whether `repair` makes the fix, unasked or when it is given the code."""
    choices: tuple[str, ...] = ()
    """Where it can be fixed in several ways, their names."""
    amount: tuple[int, int] | None = None
    """For a corpus, how many are hit and how many there are, in the unit that the message names."""


@dataclass
class WorkingCopy:
    """The files of a tokenizer while they are being repaired."""

    spec: Spec | None
    documents: dict[str, Object]
    """The JSON files beside the vocabulary, by name."""
    removed: set[str] = field(default_factory=set)
    """The names of files to leave out."""


class Fix(Record, frozen=True):
    """An edit that `repair` can make, and how it reports that."""

    description: str
    edit: Callable[[WorkingCopy], None]
    is_safe: bool
    """It moves no id, and changes the ids of no text that encoded correctly."""
    choice: str | None = None
    """Its name, where the user has to say which of several readings is meant."""


class Evidence(Record, frozen=True):
    """An input, and what running it gave."""

    example: str
    observed: str


class Diagnostic(Record, frozen=True):
    """What a rule yields: a Finding that still has its fixes."""

    code: str
    severity: Severity
    location: Location
    message: str
    advice: str
    """What the user should do, which becomes `Finding.fix`."""
    evidence: Evidence | None = None
    fixes: tuple[Fix, ...] = ()
    amount: tuple[int, int] | None = None

    def finding(self) -> Finding:
        is_safe = any(fix.is_safe for fix in self.fixes)
        return Finding(
            code=self.code,
            severity=self.severity,
            file=self.location.file or "",
            path=self.location.json_path or "$",
            message=self.message,
            example=self.evidence.example if self.evidence else None,
            observed=self.evidence.observed if self.evidence else None,
            fix=self.advice,
            repair="safe" if is_safe else "opt-in" if self.fixes else None,
            choices=tuple(r.choice for r in self.fixes if r.choice) if self.fixes[1:] else (),
            amount=self.amount,
        )
