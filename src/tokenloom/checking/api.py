"""Runs every rule on a source."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from tokenloom.checking import codes, corpus, lenient_load
from tokenloom.checking.context import Context, LoadedContext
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

_RULES_THAT_RUN: tuple[Callable[[LoadedContext], Iterable[Diagnostic]], ...] = (
    coverage.check,
    ids.declared_ids,
    ids.shared_ids,
    post_processor.template_ids,
    post_processor.padding_id,
    post_processor.doubled_bos,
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
_RULES_THAT_READ: tuple[Callable[[Context], Iterable[Diagnostic]], ...] = (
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
class Report:
    context: Context | None
    diagnostics: list[Diagnostic]
    """In the order in which they should be fixed."""
    is_whole: bool
    tally: Tally | None = None

    def findings(self, ignored: Iterable[str] = ()) -> list[Finding]:
        kept = (diagnostic.finding() for diagnostic in self.diagnostics if diagnostic.code not in ignored)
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
    return run_rules(source, config, revision, corpus).findings(ignored)


def run_rules(
    source: Source | Tokenizer | LocalFolder,
    config: Source | None = None,
    revision: str | None = None,
    texts: Corpus | None = None,
) -> Report:
    batches = None if texts is None else corpus.batches(texts)
    read = lenient_load.read(source, config, revision)
    result = Report(read.context, read.diagnostics, read.is_whole)
    context = read.context
    if isinstance(context, LoadedContext):
        result.diagnostics += (diagnostic for rule in _RULES_THAT_RUN for diagnostic in rule(context))
    if context is not None:
        result.diagnostics += (diagnostic for rule in _RULES_THAT_READ for diagnostic in rule(context))
    if any(diagnostic.code == "bad-merge" and not diagnostic.fixes for diagnostic in result.diagnostics):
        # These fixes were worked out without the bad merges, and would lose them.
        result.diagnostics = [
            f if f.code in lenient_load.CODES else replace(f, fixes=()) for f in result.diagnostics
        ]
    if isinstance(context, LoadedContext) and batches is not None:
        measurement = Measurement(context.runner)
        for batch in batches:
            measurement.add(batch)
        result.diagnostics += corpus.diagnostics(context, measurement)
        result.tally = measurement.tally
    return result
