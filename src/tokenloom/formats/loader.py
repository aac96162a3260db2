"""Reads a file, a folder or a model on the Hub into a Spec and a Config. Nothing here warns or compiles."""

import os
import re
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from tokenloom.errors import Hint, LoadError, TokenloomWarning
from tokenloom.formats import config_files, config_json, detection, registry
from tokenloom.formats.class_settings import apply_settings
from tokenloom.formats.config_files import ConfigFile
from tokenloom.formats.detection import main_file
from tokenloom.formats.fields import reading
from tokenloom.formats.folders import File, Folder, LocalFolder
from tokenloom.formats.registry import NO_OPTIONS, TiktokenOptions
from tokenloom.formats.registry import TOKENIZER_FILE as TOKENIZER_FILE
from tokenloom.spec import Spec
from tokenloom.spec.config import Config
from tokenloom.spec.record import Record

Source = str | os.PathLike[str]

_EXAMPLE = "example"
"""The name of the small tokenizer that comes in the package."""
_HUB_NAME = r"(\w[\w.-]*/)?\w[\w.-]*"
_FILE_SUFFIXES = tuple(
    ending[ending.rindex(".") :]
    for format in registry.FORMATS
    if format.file_names or format.other_names
    for ending in format.endings
)


class LoadedFiles(Record, frozen=True):
    """All that was read of one source."""

    name: str
    """The source, as the user gave it."""
    spec: Spec | None
    """The vocabulary's own files, before `apply_config`. None if there is only a config."""
    config: Config
    """All that the files say, with the winner of each conflict."""
    files: tuple[File, ...]
    """Those of the vocabulary, the main one first."""
    config_files: dict[str, ConfigFile]
    """By their usual names, the files that the config was put together from."""
    format: str | None = None
    """`tokenizer.json`, or the name of another format."""
    warnings: tuple[TokenloomWarning, ...] = ()
    """On the main file."""
    folder: Folder | None = None
    """Where to look for more, such as generation_config.json. None if the source is a single file."""

    @property
    def origin(self) -> str:
        """What messages call the vocabulary."""
        return self.files[0].origin if self.files else self.name

    @property
    def real_paths(self) -> frozenset[str]:
        """Of every file that was read."""
        files = (*self.files, *(config_file.file for config_file in self.config_files.values()))
        return frozenset(os.path.realpath(file.path) for file in files)


def read_files(
    source: Source,
    *,
    config: Source | None = None,
    revision: str | None = None,
    subfolder: Source | None = None,
    options: TiktokenOptions = NO_OPTIONS,
) -> LoadedFiles:
    """`config` is a file or a folder, and takes the place of the source's own config files."""
    return read_located(locate(source, revision, subfolder), name_of(source, subfolder), config, options)


def read_located(
    place: File | Folder, name: str, config: Source | None, options: TiktokenOptions = NO_OPTIONS
) -> LoadedFiles:
    """Like `read_files`, for what `locate` has found. Messages call it `name`."""
    folder = None if isinstance(place, File) else place
    if config is not None:
        try:
            settings, by_name = _read_paired(config)
        except LoadError as error:
            error.code = "bad-config-argument"
            raise
    else:
        settings, by_name = (Config(), {}) if folder is None else config_files.read_folder(folder)
    file, format = (place, None) if isinstance(place, File) else main_file(place, settings, name)
    if file is None and folder is not None:
        file = detection.find_vocabulary(folder, name)
    loaded = LoadedFiles(name, None, settings, (), by_name, folder=folder)
    if file is None:
        if config_files.CONFIG not in by_name:
            raise missing_vocabulary(loaded)
        return loaded
    data = file.read(unless_it_starts=b"GGUF")
    format = format or detection.format_of(data, file.path.name)
    if format is not registry.TIKTOKEN and options != NO_OPTIONS:
        raise LoadError(
            "a pattern and special tokens are only given for a .tiktoken file, and this one has its own.",
            hint="Leave them out.",
        ).at(file.origin)
    try:
        with reading(file.origin):
            result = registry.function(format.read)(
                registry.ReadRequest(file, data, folder, settings, options)
            )
    except LoadError as error:
        if error.code != "no-vocabulary" or folder is not None or config is not None:
            raise
        config_file = config_files.read_paired(file)
        return replace(loaded, config=config_file.config, config_files={config_files.CONFIG: config_file})
    if result.has_whole_config:
        settings = result.config
    elif format is not registry.TOKENIZER_JSON:
        settings = config_json.overlaid(result.config, settings)
    elif config_files.ADDED_TOKENS in by_name:
        settings = config_files.yielding_to(result.spec.added_tokens, settings)
    with reading(file.origin):
        spec = apply_settings(result.spec, settings)
    files = result.files or (file,)
    return LoadedFiles(name, spec, settings, files, by_name, format.name, result.warnings, folder)


def missing_vocabulary(loaded: LoadedFiles) -> LoadError:
    """The error for a source that has at most a config."""
    found = "this is a tokenizer's config, which has no vocabulary"
    if loaded.folder is not None:
        found = f"there is no {TOKENIZER_FILE} in it, nor a vocabulary in another format"
    names = (
        f"{TOKENIZER_FILE}, tokenizer.pkl, tokenizer.model, vocab.json with merges.txt, vocab.txt, "
        "tekken.json, a .tiktoken or a .gguf file."
    )
    if "auto_map" in loaded.config.raw:
        names += " The Python code that `auto_map` names is never run."
    start = "Any of these would do, in one folder with the config"
    hint = Hint(f"{start} or paired with it by {{option}}: {names}", "`config`", f"{start}: {names}")
    hint = _about_subfolders(loaded.folder) or hint
    return LoadError(f"the vocabulary is missing: {found}.", code="no-vocabulary", hint=hint).at(loaded.name)


def _read_paired(config: Source) -> tuple[Config, dict[str, ConfigFile]]:
    if not isinstance(config, str | os.PathLike) or config == "":
        raise LoadError(f"config must be the path of a {config_files.CONFIG}, not {config!r:.60}.")
    place = _local(os.fspath(config))
    if place is None:
        hint = f"Give the path of a {config_files.CONFIG}."
        raise LoadError("no such file.", hint=hint).at(os.fspath(config)[:300])
    if isinstance(place, File):
        config_file = config_files.read_paired(place)
        return config_file.config, {config_files.CONFIG: config_file}
    settings, by_name = config_files.read_folder(place)
    if not by_name:
        raise LoadError(f"there is no {config_files.CONFIG} in it.").at(place.origin)
    return settings, by_name


def name_of(source: Source, subfolder: Source | None) -> str:
    """What messages call a source."""
    return str(Path(source, subfolder)) if subfolder else os.fspath(source)


def locate(source: Source, revision: str | None, subfolder: Source | None = None) -> File | Folder:
    """A local path counts before a name on the Hub. Nothing is downloaded from there yet."""
    if not isinstance(source, str | os.PathLike) or source == "":
        raise LoadError(f"Expected a tokenizer's file, its folder or a Hub name, got {source!r:.60}.")
    name, inner = os.fspath(source), _relative(subfolder)
    place = _local(name)
    if place is None and source == _EXAMPLE:
        place = LocalFolder(Path(__file__).parents[1] / _EXAMPLE, name)
    if place is not None:
        if revision is not None:
            raise LoadError(
                "this is a local path, and only a Hub name has revisions.", hint="Drop `revision`."
            ).at(name)
        return _below(place, inner) if inner else place
    if isinstance(source, str) and _could_be_hub_name(name):
        from tokenloom.formats import encoding_cache

        if name not in encoding_cache.PUBLISHED:
            from tokenloom.formats.hub import HubFolder

            return HubFolder(name, revision, inner)
        if revision is not None or inner:
            raise LoadError("an encoding of tiktoken has no revisions or subfolders.").at(name)
        return encoding_cache.fetch(name)
    raise LoadError(
        "no such file or folder.",
        hint=f"Give the path of a {TOKENIZER_FILE} or of its folder, or a Hub name such as "
        "openai-community/gpt2.",
    ).at(name[:300])


def _relative(subfolder: Source | None) -> str:
    """In the Hub's spelling. Empty for the source's top."""
    if subfolder is None:
        return ""
    path = PurePosixPath(subfolder) if isinstance(subfolder, str | os.PathLike) else None
    if path is None or path.is_absolute() or ".." in path.parts:
        raise LoadError(
            f"subfolder must be a path inside the source, such as 'tokenizer', not {subfolder!r:.60}."
        )
    return "/".join(path.parts)


def _below(place: File | LocalFolder, subfolder: str) -> LocalFolder:
    if isinstance(place, File):
        raise LoadError("this is a file, which has no subfolder.", hint="Name the folder.").at(place.origin)
    folder = LocalFolder(place.path / subfolder, name_of(place.origin, subfolder))
    if not os.path.isdir(folder.path):  # noqa: PTH112  (pathlib can raise)
        raise LoadError("no such subfolder.", hint=_about_subfolders(place)).at(folder.origin[:300])
    return folder


def _about_subfolders(folder: Folder | None) -> Hint | None:
    """Where the tokenizers of a diffusion pipeline are."""
    names = [name for name in folder.names() if re.fullmatch(r"\w*tokenizer(_\d+)?", name)] if folder else []
    found = f"It has {', '.join(names)}"
    return Hint(found + ": name one with {option}.", "`subfolder`", f"{found}.") if names else None


def _local(name: str) -> File | LocalFolder | None:
    # Unlike pathlib, os.path answers False for a name that is too long or cannot be a path.
    path = os.path.expanduser(name)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        return None
    return LocalFolder(Path(path), name) if Path(path).is_dir() else File(Path(path), name)


def _could_be_hub_name(name: str) -> bool:
    """A mistyped path should fail at once, and should not be sent to a server."""
    return bool(re.fullmatch(_HUB_NAME, name, re.ASCII)) and not name.lower().endswith(_FILE_SUFFIXES)
