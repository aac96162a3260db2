"""`tokenloom edit`"""

import json as json_text
import os
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec
from typer import Exit, Option

import tokenloom
from tokenloom.checking.finding import Finding
from tokenloom.checking.registry import parse_codes
from tokenloom.cli import findings, options, terminal
from tokenloom.core import Core
from tokenloom.editing.config import type_of
from tokenloom.errors import TokenloomError
from tokenloom.formats import model_config, outputs, saving
from tokenloom.formats.config_files import MODEL_CONFIG
from tokenloom.formats.folders import File, LocalFolder
from tokenloom.formats.json_files import json_bytes, text_of
from tokenloom.tokenizer import Tokenizer, core_of
from tokenloom.wording import quoted


class _Result(msgspec.Struct):
    added: dict[str, int]
    """The tokens that got new ids."""
    embedding_rows: int | None
    """`vocab_size` in the model's config.json."""
    embeddings_needed: int | None
    """If the embeddings must grow, to how many rows."""
    findings: list[Finding]


def run(
    *,
    source: options.Source,
    output: Annotated[str, Option("--output", "-o", metavar="FOLDER", help="A folder for the edited copy.")],
    set: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="Set a key of tokenizer_config.json. `null` clears it; chat_template=@FILE reads a file.",
        ),
    ] = None,
    rename: Annotated[
        list[str] | None, Option("--rename", metavar="OLD=NEW", help="Give a token another name.")
    ] = None,
    add: Annotated[list[str] | None, Option("--add", metavar="TOKEN", help="Add a token.")] = None,
    add_special: Annotated[
        list[str] | None, Option("--add-special", metavar="TOKEN", help="Add a special token.")
    ] = None,
    ignore: findings.Ignore = None,
    force: options.Force = False,
    allow_differences: options.AllowDifferences = False,
    json: options.Json = False,
    loading: options.Loading,
) -> None:
    """Write a copy with other settings or tokens, and check it. No id moves.

    Repeat any option. Tokens are renamed, then added, and then keys are set. The status is 1 if the copy has
    an error or a warning that the source does not have.
    """
    if not (set or rename or add or add_special):
        raise TokenloomError("Nothing to change.", hint="Give --set, --rename, --add or --add-special.")
    path, ignored = outputs.folder_of(output, "edit"), parse_codes(ignore or ())
    old = loading.load(source)
    before = core_of(old)
    outputs.check_free(path, before.source_files, force=force)
    values = _once([_setting(word, before) for word in set or ()], "--set")
    names = _once([_old_and_new(word, old) for word in rename or ()], "--rename")
    # The old template is not renamed where a new one takes its place.
    new = old.with_config(chat_template=None) if names and "chat_template" in values else old
    new = new.with_renamed_tokens(names).with_tokens(add or ()).with_tokens(add_special or (), special=True)
    after = core_of(new.with_config(**values))
    documents = after.model_files.documents
    # With the model's config beside it, `check` can compare the two. A model that is there keeps its own.
    beside = {name: json_bytes(documents[name]) for name in documents if not os.path.lexists(path / name)}
    # Without weights, the files there are those of an earlier run.
    has_model = any(file.name != MODEL_CONFIG for file in outputs.model_files(path))
    beside |= after.model_files.for_folder(LocalFolder(path, output), has_model=has_model)
    saving.save(
        after.spec,
        after.config,
        path,
        before.source_files,
        overwrite=True,
        allow_differences=allow_differences,
        beside=beside,
        origin=before.folder,
    )
    added = {t: id for t, id in after.program.added.ids.items() if before.program.token_of(id) is None}
    rows = model_config.vocab_size(documents)[0]
    bound = after.program.id_bound
    needed = bound if bound > (before.program.id_bound if rows is None else rows) else None
    found = tokenloom.check(path, ignore=ignored)
    result = _Result(added, rows, needed, findings.with_valid_names(found))
    if json:
        terminal.print_json(result)
    else:
        _print(result, output)
    if findings.has_problems(found):
        known = tokenloom.check(source, **vars(loading))
        # New tokens lie past the embeddings until those have grown, as has just been said.
        expected = {"id-past-embeddings", *(one.code for one in known)}
        if findings.has_problems([one for one in found if one.code not in expected]):
            raise Exit(1)


def _once(pairs: list[tuple[str, Any]], flag: str) -> dict[str, Any]:
    values = dict(pairs)
    for key, value in pairs:
        if values[key] != value:
            raise TokenloomError(f"{flag} gives {quoted(key)} two values.", hint="Keep one.")
    return values


def _setting(word: str, core: Core) -> tuple[str, object]:
    key, equals, text = word.partition("=")
    if not equals:
        raise TokenloomError(f"--set takes KEY=VALUE, such as 'pad_token=<pad>', not {quoted(word)}.")
    key = key.strip()
    takes_text = str in get_args(type_of(key, core.config))
    if key == "chat_template" and (text.startswith("@") or os.path.isfile(text)):  # noqa: PTH113  (may be long)
        name = text.removeprefix("@")
        data = File(Path(os.path.expanduser(name)), name).read()  # noqa: PTH111  (pathlib can raise)
        return key, text_of(data, name).replace("\r\n", "\n")
    words = {"null": None, "none": None} | ({} if takes_text else {"true": True, "false": False})
    if text.lower() in words:
        return key, words[text.lower()]
    try:
        return key, text if takes_text else json_text.loads(text)
    except (ValueError, RecursionError):
        return key, text


def _old_and_new(word: str, tokenizer: Tokenizer) -> tuple[str, str]:
    """Either name may have an equals sign of its own."""
    splits = [(word[:index], word[index + 1 :]) for index, char in enumerate(word) if char == "="]
    if not splits:
        raise TokenloomError(f"--rename takes OLD=NEW, not {quoted(word)}.")
    return next((one for one in reversed(splits) if tokenizer.token_to_id(one[0]) is not None), splits[0])


def _print(result: _Result, output: str) -> None:
    for token, id in result.added.items():
        findings.say(f"added {quoted(token)} as id {id}")
    rows = f" config.json gives them {result.embedding_rows:,}." if result.embedding_rows else ""
    if result.embeddings_needed:
        findings.say(f"The model's embeddings must grow to at least {result.embeddings_needed:,} rows.{rows}")
    else:
        findings.say("The model's embeddings need no new rows." + rows)
    if result.findings:
        findings.say()
    findings.print_findings(result.findings)
    findings.say(f"{output}: written, and has {findings.summary(result.findings)}.")
