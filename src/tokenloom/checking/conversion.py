"""Writes a tokenizer in another format, if what is read back from that gives the same ids."""

import itertools
import tempfile
from pathlib import Path

import msgspec

from tokenloom.atomic import write_files
from tokenloom.checking import comparison, corpus, search
from tokenloom.checking.comparison import Example
from tokenloom.checking.corpus import Corpus
from tokenloom.checking.runner import Runner
from tokenloom.core import Core
from tokenloom.errors import warn
from tokenloom.formats import outputs, saving
from tokenloom.formats.loader import read_files
from tokenloom.formats.registry import SavePlan
from tokenloom.tokenizer import Tokenizer, core_of, wrap


class Conversion(msgspec.Struct, frozen=True, kw_only=True):
    """What `convert` wrote, or why it did not."""

    written: list[str]
    """Empty if the ids would change, unless that is allowed."""
    texts_tried: int
    obstacle: str | None = None
    """Why they would, where the files show it."""
    example: Example | None = None


def convert(tokenizer: Tokenizer, target: Path, texts: Corpus | None, allow_differences: bool) -> Conversion:
    """`target` is a .json, .tiktoken or .pkl file, or a folder. What is there is replaced."""
    plan = saving.plan(core_of(tokenizer).spec, core_of(tokenizer).config, target, {})
    before, after = Runner(tokenizer), Runner(_read_back(plan, target))
    example, tried = _difference(before, after, texts, post_process=not outputs.is_for_tiktoken(target))
    if (example or plan.obstacle) and not allow_differences:
        return Conversion(written=[], texts_tried=tried, obstacle=plan.obstacle, example=example)
    write_files(plan.files, plan.stale)
    if plan.caveat:
        warn(plan.caveat)
    return Conversion(
        written=list(map(str, plan.files)), texts_tried=tried, obstacle=plan.obstacle, example=example
    )


def _read_back(plan: SavePlan, target: Path) -> Tokenizer:
    with tempfile.TemporaryDirectory(prefix="tokenloom-") as name:
        trial = Path(name)
        is_file = outputs.is_one_file(target)
        folder = target.parent if is_file else target
        write_files({trial / path.relative_to(folder): data for path, data in plan.files.items()})
        return wrap(Core.from_files(read_files(trial / target.name if is_file else trial)))


def _difference(
    before: Runner, after: Runner, texts: Corpus | None, post_process: bool
) -> tuple[Example | None, int]:
    batches = () if texts is None else corpus.batches(texts)
    own = (document.text for batch in batches for document in batch)
    trials = itertools.chain(search.trial_texts(before, after, ()), search.every_character(), own)
    text, tried = search.shortest(before, after, trials)
    if text is not None:
        first, second = (runner.run(text).ids for runner in (before, after))
        return Example(text=text, options={"add_special_tokens": False}, first=first, second=second), tried
    return (comparison.diff(before.tokenizer, after.tokenizer).example if post_process else None), tried
