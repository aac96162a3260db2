"""Runs every rule on a source."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from tokenloom.checking import codes, corpus, lenient_load
from tokenloom.checking.context import Loaded, Subject
from tokenloom.checking.corpus import Corpus, Measurement, Tally
from tokenloom.checking.finding import SEVERITIES, Diagnostic, Finding
from tokenloom.checking.rules import (
    chat_template,
    config_conflicts,
    coverage,
    eos,
    hf_class,
    ids,
    pipeline,
    portability,
    post_processor,
    roles,
    specials,
)
from tokenloom.formats.folders import LocalFolder
from tokenloom.formats.loader import Source
from tokenloom.pickling import exported
from tokenloom.tokenizer import Tokenizer

_RULES_THAT_RUN: tuple[Callable[[Loaded], Iterable[Diagnostic]], ...] = (
    coverage.check,
    ids.declared_ids,
    ids.shared_ids,
    post_processor.template_ids,
    post_processor.padding_id,
    post_processor.doubled_opening,
    pipeline.split_pattern,
    pipeline.decoder,
    pipeline.stored_settings,
    specials.unmatched,
    specials.spellable,
    config_conflicts.added_tokens,
    config_conflicts.bos_and_eos,
    hf_class.check,
    roles.missing_tokens,
    roles.model_ids,
    roles.embeddings,
)
_RULES_THAT_READ: tuple[Callable[[Subject], Iterable[Diagnostic]], ...] = (
    ids.ids_among_bytes,
    roles.mistyped_numbers,
    roles.padding,
    portability.placeholder_length,
    portability.remote_code,
    portability.newest_only,
    chat_template.check,
    eos.without_template,
)


@dataclass
class Examination:
    subject: Subject | None
    faults: list[Diagnostic]
    """In the order in which they should be mended."""
    is_whole: bool
    tally: Tally | None = None

    def findings(self, ignored: Iterable[str] = ()) -> list[Finding]:
        kept = (fault.finding() for fault in self.faults if fault.code not in ignored)
        return sorted(kept, key=lambda finding: SEVERITIES.index(finding.severity))


@exported
def check(
    source: Source | Tokenizer,
    *,
    config: Source | None = None,
    revision: str | None = None,
    ignore: Iterable[str] = (),
    corpus: Iterable[str] | None = None,
) -> list[Finding]:
    """What is wrong with a tokenizer's file, folder or Hub name, or with a Tokenizer. The worst comes first.

    A file that cannot be loaded is a finding. Only a source that cannot be found or opened raises.

    ignore: codes to leave out.
    corpus: your own texts, to learn how much of them is dropped, unknown or changed by a round trip.
    """
    ignored = codes.named(ignore)
    return examine(source, config, revision, corpus).findings(ignored)


def examine(
    source: Source | Tokenizer | LocalFolder,
    config: Source | None = None,
    revision: str | None = None,
    texts: Corpus | None = None,
) -> Examination:
    batches = None if texts is None else corpus.batches(texts)
    read = lenient_load.read(source, config, revision)
    result = Examination(read.subject, read.faults, read.is_whole)
    subject = read.subject
    if isinstance(subject, Loaded):
        result.faults += (fault for rule in _RULES_THAT_RUN for fault in rule(subject))
    if subject is not None:
        result.faults += (fault for rule in _RULES_THAT_READ for fault in rule(subject))
    if any(fault.code == "bad-merge" and not fault.remedies for fault in result.faults):
        # These remedies were worked out without the bad merges, and would lose them.
        result.faults = [
            f if f.code in lenient_load.CODES else replace(f, remedies=()) for f in result.faults
        ]
    if isinstance(subject, Loaded) and batches is not None:
        measurement = Measurement(subject.runner)
        for batch in batches:
            measurement.add(batch)
        result.faults += corpus.faults(subject, measurement)
        result.tally = measurement.tally
    return result
