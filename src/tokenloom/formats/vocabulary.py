"""What the class in a config adds to a bare vocabulary: its special tokens and its template."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import apply_config, config_json, spec_builder
from tokenloom.formats.fields import Object, convert, reading
from tokenloom.formats.folders import File
from tokenloom.formats.hf_classes import LISTS, TokenizerClass, shapes
from tokenloom.formats.hf_classes.support import settings_of
from tokenloom.formats.json_files import lines_of, text_of
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.wrong_file import check_start, damaged
from tokenloom.limits import MAX_UNLISTED_TOKENS
from tokenloom.spec import AddedToken, Spec, decoders, post_processors
from tokenloom.spec.config import Config
from tokenloom.spec.record import Record
from tokenloom.wording import quoted

SPACED = decoders.WordPiece(" ", cleanup=False)
"""Puts a space between tokens, none of which starts with one."""


class Vocabulary(Record, frozen=True):
    """A Spec with every token that the class and the config add, and all its ids."""

    spec: Spec
    roles: dict[str, str]
    ids: Mapping[str, int]

    def token(self, name: str) -> tuple[str, int]:
        """By its role, such as `cls`, or its text."""
        token = self.roles.get(f"{name}_token", name)
        return token, require(self.ids, token)

    def with_template(self, shape: shapes.Template) -> Spec:
        words = (spec_builder.slot_of(word)[0] for word in shape.pair.split())
        names = [word for word in words if word not in ("A", "B")]
        template = spec_builder.template(shape.single, shape.pair, {name: self.token(name) for name in names})
        return replace(self.spec, post_processors=(template,))

    def with_ends(self, *, bos: bool, eos: bool) -> Spec:
        if not (bos or eos):
            return self.spec
        first = ["bos"] * bos + ["A"] + ["eos"] * eos
        second = (f"{word.replace('A', 'B')}:1" for word in first)
        return self.with_template(shapes.Template(" ".join(first), " ".join((*first, *second))))

    def with_post_processor(self, cls: TokenizerClass, config: Config) -> Spec:
        settings = settings_of(cls, config)
        match shape := cls.post_processor:
            case shapes.Template():
                return self.with_template(shape)
            case shapes.Ends():
                bos, eos = (settings.get(f"add_{role}_token", False) for role in ("bos", "eos"))
                return self.with_ends(bos=bos and "bos_token" in self.roles, eos=eos)
            case shapes.Roberta():
                ends = self.token(shape.end), self.token(shape.start)
                trims = settings.get("trim_offsets", shape.trim_offsets)
                step = post_processors.Roberta(*ends, trims, settings.get("add_prefix_space", False))
                return replace(self.spec, post_processors=(step,))
            case shapes.WhisperPrompt():
                start = " ".join(self._whisper_start(settings))
                return self.with_template(shapes.Template(f"{start} A eos", f"{start} A B:1 eos:1"))
            case shapes.Language():
                # A class that only writes translations starts with the language that it writes.
                key = "src_lang" if "src_lang" in settings else "tgt_lang"
                name = settings[key] if settings.get("lang_codes", True) else ""
                name = name or ("en_XX" if settings.get("language_codes") == "multi" else "")
                code = self._chosen(key, name, shape.spelling.format(name.strip("_"))) if name else ""
                is_last = settings.get("legacy_behaviour", shape.is_last)
                layout = "{0} eos {1}" if is_last else "{1} {0} eos"
                return self.with_template(
                    shapes.Template(layout.format("A", code), layout.format("A B", code))
                )

    def _whisper_start(self, settings: dict[str, Any]) -> Iterable[str]:
        yield "<|startoftranscript|>"
        if name := settings["language"].lower():
            codes = LISTS["whisper"]
            code = name if name in codes.values() else codes.get(name.replace("_", " "))
            yield self._chosen("language", name, f"<|{code}|>")
        if task := settings["task"]:
            yield self._chosen("task", task, f"<|{task}|>" if task in ("transcribe", "translate") else "")
        if not settings["predict_timestamps"]:
            yield "<|notimestamps|>"

    def _chosen(self, key: str, value: str, token: str) -> str:
        if token not in self.ids or token.split() != [token]:
            raise LoadError(
                f"`{key}` is {quoted(value)}, for which this tokenizer has no token.", hint="Correct it."
            )
        return token


def require(ids: Mapping[str, int], token: str) -> int:
    """The id of a token that the pipeline cannot do without."""
    if token not in ids:
        raise LoadError(
            f"the vocabulary has no {quoted(token)} token, which this kind of tokenizer needs.",
            hint="It is cut off or of another kind, or needs its tokenizer_config.json.",
        )
    return ids[token]


def assembled(
    spec: Spec, vocab: Mapping[str, int], cls: TokenizerClass, config: Config, *, is_named: bool = True
) -> ReadResult:
    """The Spec with the tokens and the template of the class. One that is only assumed adds no tokens."""
    if not isinstance(cls.model, shapes.WordPiece | shapes.ByteLevelBpe):
        # The classes that are written in Python look for every added token before they normalize.
        config = replace(
            config,
            added_tokens=tuple(replace(token, normalized=False) for token in config.added_tokens),
            token_flags={
                text: replace(token, normalized=False) for text, token in config.token_flags.items()
            },
        )
    roles = config_json.overlaid(Config(cls.roles), config).special_tokens
    extra = [token for token in cls.extra_tokens if token in vocab or not config.extra_special_tokens]
    stripping = {"mask": [roles.get("mask_token", "")], "roles": [*roles.values()], "extra": extra}
    flags = {
        token: AddedToken(0, token, lstrip=True, rstrip=cls.strips != "mask", special=True)
        for token in stripping.get(cls.strips or "", ())
    }
    with_defaults = replace(
        config,
        special_tokens=roles if is_named else config.special_tokens,
        extra_special_tokens=(*extra, *config.extra_special_tokens),
        token_flags=flags | config.token_flags,
    )
    whole = completed(spec, vocab, with_defaults, cls.roles)
    spec = whole.with_post_processor(cls, config)
    return ReadResult(spec, replace(config, special_tokens=whole.roles), has_whole_config=True)


def completed(spec: Spec, vocab: Mapping[str, int], config: Config, defaults: dict[str, str]) -> Vocabulary:
    """`defaults` are tokens by role. Each counts if the config is silent and the vocabulary has it."""
    declared = {token.content for token in (*spec.added_tokens, *config.added_tokens)}
    known = {role: token for role, token in defaults.items() if token in vocab or token in declared}
    roles = config_json.overlaid(Config(known), config).special_tokens
    # Flags that the config spells out for a token with a role.
    tokens = (config.token_flags.get(token.content, token) for token in spec.added_tokens)
    spec, _ = apply_config.apply_config(
        replace(spec, added_tokens=tuple(tokens)), replace(config, special_tokens=roles)
    )
    ids = dict(vocab)
    for token in spec.added_tokens:
        ids.setdefault(token.content, len(ids))
    numbered = tuple(replace(token, id=ids[token.content]) for token in spec.added_tokens)
    return Vocabulary(replace(spec, added_tokens=numbered), roles, ids)


def with_declared(vocab: dict[str, int], config: Config) -> dict[str, int]:
    """The classes that are written in Python keep declared ids, also those that are taken or out of turn."""
    declared = {token.content: token.id for token in config.added_tokens if token.content}
    new = [id for token, id in declared.items() if vocab.get(token) != id]
    if new == list(range(len(vocab), len(vocab) + len(new))) and len(declared.keys() - vocab) == len(new):
        return dict(vocab)
    if max(new) > len(vocab) + len(new) + MAX_UNLISTED_TOKENS:
        raise spec_builder.too_many_unlisted("added_tokens_decoder")
    return vocab | declared


def tokens_named(names: Iterable[str], cls: TokenizerClass, config: Config) -> list[str]:
    """Each name is a role, such as `pad`, or the token itself."""
    roles = cls.roles | config.special_tokens
    return [roles.get(f"{name}_token", name) for name in names]


def of_fairseq(words: Iterable[str], cls: TokenizerClass, config: Config) -> dict[str, int]:
    """fairseq's dictionary leaves out its first four tokens."""
    vocab: dict[str, int] = {}
    for token in (*tokens_named(("bos", "pad", "eos", "unk"), cls, config), *words):
        if not token:
            raise damaged("dictionary", "a line is not a token and its count")
        vocab[token] = len(vocab)
    return vocab


def counted(settings: dict[str, Any], key: str) -> int:
    """A setting that asks for so many tokens."""
    count: int = settings.get(key, 0)
    if count > MAX_UNLISTED_TOKENS:
        raise spec_builder.too_many_unlisted(key)
    return count


def sentinels(settings: dict[str, Any]) -> tuple[str, ...]:
    """T5's tokens for masked spans."""
    return tuple(f"<extra_id_{number}>" for number in range(counted(settings, "extra_ids")))


def checked_ids(node: object) -> dict[str, int]:
    """The content of a vocab.json."""
    vocab: Object = convert(node, dict, "$")
    for token in (token for token, id in vocab.items() if type(id) is not int):
        convert(vocab[token], int, f"$[{quoted(token)}]")
    spec_builder.check_ids(vocab)
    return vocab


def lines_in(file: File) -> list[str]:
    """Of a text file that goes with the vocabulary."""
    with reading(file.origin):
        data = file.read()
        check_start(data)
        return lines_of(text_of(data, file.origin))


def second_file(request: ReadRequest, cls: TokenizerClass) -> File | None:
    """None if the class reads only one."""
    _, _, name = cls.files.partition(" ")
    file = request.beside.find(name) if name else None
    if name and file is None:
        raise LoadError(
            f"its class also reads {name}, which is not beside it.", hint="Put both in one folder."
        )
    return file
