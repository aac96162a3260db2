"""`tokenloom.pack`: checks the call, locks the output, and runs all of the work or one part."""

import contextlib
import errno
import functools
import os
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tokenloom import data
from tokenloom.encoding.threads import thread_count
from tokenloom.errors import PackError
from tokenloom.packing import old_runs, options, summary, units, verification, workers
from tokenloom.packing.locks import LEASE_SECONDS
from tokenloom.packing.output_dir import OutputDir
from tokenloom.packing.row_encoder import RowEncoder
from tokenloom.packing.scheduler import Progress, Run
from tokenloom.packing.spill import BadInput, Job
from tokenloom.packing.workers import Workers
from tokenloom.pickling import exported
from tokenloom.shards import manifest
from tokenloom.shards.manifest import Manifest, Plan, TooLong, TrainOn
from tokenloom.tokenizer import Tokenizer, load

_Name = str | os.PathLike[str]
_StartWorkers = Callable[[Job, list[units.Unit]], contextlib.AbstractContextManager[Workers]]


@exported
def pack(
    tokenizer: Tokenizer | _Name,
    inputs: _Name | Iterable[_Name],
    *,
    format: str,
    output: _Name,
    field: str | None = None,
    input_format: data.Format | None = None,
    separator: str | int | bool | None = None,
    add_special_tokens: bool | None = None,
    allow_special_tokens: bool = False,
    shard_size: int | None = None,
    validation: float = 0,
    row_length: int | None = None,
    chat: bool = False,
    template: str | None = None,
    variables: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    train_on: TrainOn = "assistant",
    adapt: bool = True,
    max_length: int | None = None,
    too_long: TooLong = "error",
    name: str = "corpus",
    tokenizer_name: str | None = None,
    strict: bool = False,
    skip_bad: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    part: tuple[int, int] | None = None,
    verify: bool = False,
    progress: Progress | None = None,
) -> Manifest | None:
    """Encode files, folders, globs or URLs into a trainer's shards. The same call resumes a broken run.

    Args:
        tokenizer: A Tokenizer, or anything that `load` takes.
        inputs: Read in the order given.
        format: The trainer's layout: megatron, llmc, nanogpt, datatrove or parquet.
        output: A new or empty folder, or that of the run to resume.
        field: Holds the text, or the messages. By default `text`, or `messages` with `chat`.
        input_format: What one document is. By default each file's name decides.
        separator: A token or its id; False for none. By default the end-of-text token, and none for chats.
        add_special_tokens: Put the template's tokens, such as BOS, around each. The default for texts.
        allow_special_tokens: Special tokens that a document spells become their ids. For trusted text.
        shard_size: The most tokens in a shard. By default 100 million.
        validation: Below 1, that share of the documents, chosen by a hash. From 1, the first so many tokens.
        row_length: Cut the documents, laid end to end, into rows of this many tokens. Chats stay whole, and
            are packed into such rows by best fit.
        chat: Rows are chats in any shape that `to_chat` knows, encoded as by `encode_chat`, with a loss mask.
        template: The chat template, as for `encode_chat`.
        variables: For the chat template.
        columns: Other names for a chat's columns, as for `to_chat`.
        train_on: Which messages are learned, as for `encode_chat`.
        adapt: Fit the messages to what the template reads, as for `encode_chat`.
        max_length: The most tokens in a chat. By default `row_length`, or no limit.
        too_long: A longer chat is a bad row (`error`), is left out (`drop`), or loses its end (`truncate`).
        name: Starts the shards' names.
        tokenizer_name: For the manifest and datatrove's metadata. By default the source as given.
        strict: A row in which the vocabulary drops a character is a bad row.
        skip_bad: Leave bad rows out, and list them in skipped.jsonl.
        threads: By default one for each core. For chats, they are processes.
        ray: The address of a Ray cluster to work on, or `local` to start one.
        part: (index from 0, count). Do only that share of the work.
        verify: Write nothing. Raise unless the output is finished, intact and what this call would give.
        progress: Is called now and then with the bytes of input that are done, and their total.

    Returns:
        The manifest. With `part`, None unless that part was the last one missing.

    Raises:
        PackError: An option or a row is bad, or the output holds something else.
    """
    _check_arguments(output, input_format, ray, part, threads)
    folder = OutputDir(Path(output).expanduser().absolute())
    names = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    sources = units.find_sources(names, input_format, field or ("messages" if chat else None), folder.path)
    _check_sources(sources, input_format, field, chat)
    if not isinstance(tokenizer, Tokenizer):
        tokenizer_name = tokenizer_name or os.fspath(tokenizer)
        tokenizer = load(tokenizer)
    resolve = functools.partial(
        options.resolve,
        format=format,
        name=name,
        field=field,
        separator=separator,
        add_special_tokens=add_special_tokens,
        allow_special_tokens=allow_special_tokens,
        shard_size=shard_size,
        validation=validation,
        row_length=row_length,
        chat=chat,
        template=template,
        variables=variables,
        strict=strict,
        skip_bad=skip_bad,
        columns=columns,
        train_on=train_on,
        adapt=adapt,
        max_length=max_length,
        too_long=too_long,
        kind_of=functools.partial(units.first_kind, sources),
    )
    identity = options.identity(tokenizer, tokenizer_name or "tokenizer", chat)
    recorded = [replace(source, path=source.name) for source in sources]
    with _os_errors_explained(folder):
        stored = folder.stored_plan()
        resolved = resolve(tokenizer, stored.options if stored else None)
        plan = Plan(manifest.VERSION, identity, resolved, recorded)
        if stored and folder.can_restart_with(plan):
            plan = Plan(manifest.VERSION, identity, resolve(tokenizer, None), recorded)

    @functools.cache
    def encoder() -> RowEncoder:
        """For the plan that was adopted, which has the date of the run's start."""
        return RowEncoder(tokenizer, plan.options)

    def start_workers(job: Job, to_do: list[units.Unit]) -> contextlib.AbstractContextManager[Workers]:
        if ray is None:
            return workers.threads(job, encoder(), thread_count(threads), to_do)
        from tokenloom.packing import ray_workers

        return ray_workers.workers(job, tokenizer, ray, threads)

    with _os_errors_explained(folder):
        try:
            if not verify and not folder.is_finished:
                work = units.plan_units(sources, plan.options)
                folder.open()
                with _locked(folder, part):
                    plan = folder.adopt(plan, is_alone=part is None)
                    old_runs.restart_without_spill_files(folder, plan.options)
                    padding_id = options.padding_id(tokenizer, plan.options)
                    is_shared = (ray, part) != (None, None) or folder.locks.uses_leases
                    run = Run(
                        Job(folder, plan.tokenizer, plan.options, padding_id, is_shared), work, progress
                    )
                    return (
                        _do_part(run, plan, start_workers, *part)
                        if part
                        else _do_all(run, plan, start_workers)
                    )
        except (OSError, PackError):
            # Another run that finishes meanwhile takes the working files away.
            if not folder.is_finished:
                raise
        return _as_finished(
            folder, replace(plan, inputs=sources), threads, verify, reads=verify or part is None
        )


def _do_all(run: Run, plan: Plan, start_workers: _StartWorkers) -> Manifest:
    numbers = range(len(run.units))
    run.find_results()
    run.check_inputs(numbers, trusts_unstamped=False)
    try:
        with start_workers(run.job, run.to_do(numbers)) as running:
            shards = run.write_all(running)
        run.check_inputs(numbers, trusts_unstamped=True)
        return summary.close(run, plan, shards)
    except (BadInput, data.DocumentError):
        run.job.folder.allow_restart()
        raise


def _do_part(run: Run, plan: Plan, start_workers: _StartWorkers, index: int, count: int) -> Manifest | None:
    """No part waits for the units of another. Whichever leaves last finds them all, and finishes."""
    folder, numbers = run.job.folder, range(index, len(run.units), count)
    with folder.lock("working", shared=True, wait=True):
        folder.check_unfinished()
        run.find_results()
        run.check_inputs(numbers, trusts_unstamped=False)
        with start_workers(run.job, run.to_do(numbers)) as running:
            for _ in run.encode(running, numbers):
                pass
            if run.find_results():
                run.write_unclaimed(running)
    with folder.lock("working") as is_last:
        if not is_last or not run.find_results():
            return None
        folder.check_unfinished()
        with start_workers(run.job, []) as running:
            shards = run.write_all(running)
        run.check_inputs(range(len(run.units)), trusts_unstamped=True)
        return summary.close(run, plan, shards)


def _as_finished(folder: OutputDir, plan: Plan, threads: int | None, verify: bool, reads: bool) -> Manifest:
    result = manifest.read_manifest(folder.path)
    change = manifest.difference(manifest.plan_of(result), plan)
    if change:
        problems = [f"It was made with {change}."]
    else:
        # The caller's URLs have the credentials that the manifest lacks.
        inputs = [replace(old, path=new.path) for old, new in zip(result.inputs, plan.inputs, strict=True)]
        problems = verification.problems(folder, replace(result, inputs=inputs), threads, reads=reads)
    if problems and verify:
        raise verification.Differences(problems)
    if change:
        raise folder.refusal(f"a finished run with {change}")
    if problems:
        raise PackError(
            f"{folder.path} holds a finished run. {problems[0]} Choose another output, or delete it."
        )
    if not verify:
        folder.clear_work()
    return result


@contextlib.contextmanager
def _locked(folder: OutputDir, part: tuple[int, int] | None) -> Iterator[None]:
    with contextlib.ExitStack() as locks:
        is_free = locks.enter_context(folder.lock("run", shared=part is not None))
        if is_free and part:
            is_free = locks.enter_context(folder.lock("part-{}-of-{}".format(*part)))
        if not is_free:
            way_on = "Wait for it, or choose another output."
            if folder.locks.uses_leases:
                way_on += f" If it was killed on another machine, that takes {LEASE_SECONDS} s."
            raise PackError("another run is writing there.", hint=way_on).at(str(folder.path))
        folder.check_unfinished()
        yield


@contextlib.contextmanager
def _os_errors_explained(folder: OutputDir) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        way_on = "Make room, and the same command resumes." if is_full else "Check the output's path."
        where = error.filename if error.errno == errno.ENOENT and error.filename else folder.path
        cause = f"cannot be used for the output ({error.strerror or error})."
        raise PackError(cause, hint=way_on).at(str(where)) from None


def _check_arguments(output: _Name, format: Any, ray: str | None, part: Any, threads: int | None) -> None:
    thread_count(threads)
    if not os.fspath(output) or data.Input(output).is_url:
        raise PackError(
            f"The output must be a folder on a local or mounted file system, not {os.fspath(output)!r}."
        )
    if format not in (None, *(known := typing.get_args(data.Format))):
        raise PackError(f"There is no input format {format!r:.40}. Choose one of {', '.join(known)}.")
    match part:
        case None:
            pass
        case (int(index), int(count)) if 0 <= index < count:
            if ray is not None:
                raise PackError("Parts and Ray are two ways to share the work. Choose one.")
        case _:
            raise PackError(f"A part is an index from 0 and a count, as 0/8 to 7/8 are, not {part!r:.40}.")


def _check_sources(sources: list[manifest.Source], format: str | None, field: str | None, chat: bool) -> None:
    if not sources:
        raise PackError("There are no inputs. Name files, folders, globs or URLs.")
    if field is not None and format in ("text", "lines"):
        raise PackError(f"The input format {format} has no fields. Drop one of the two options.")
    for source in sources:
        if chat and source.format in ("text", "lines"):
            raise PackError("plain text holds no chats.", hint="Give JSONL, Parquet, Arrow or CSV.").at(
                source.name
            )
