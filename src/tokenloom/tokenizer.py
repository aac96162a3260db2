"""The public object. It never changes: options belong to a call, and adding tokens makes a new one."""

import operator
import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, SupportsIndex

from msgspec.structs import replace

from tokenloom import chunking, roles
from tokenloom.chat.chat_encoding import ChatEncoding
from tokenloom.compiler import Optimizations, Program, added, compile_spec
from tokenloom.decoding import AddedText, Decoder, DecodeStream, Ids
from tokenloom.encoding import Batch, Encoder, Encoding, PaddingOption, Text, TruncationOption, inputs
from tokenloom.errors import LoadError, TokenloomError, warn
from tokenloom.formats import apply_config, config_json, json_files, load_warnings, saving, tokenizer_json
from tokenloom.formats.folders import Folder
from tokenloom.formats.loader import LoadedFiles, Source, missing_vocabulary, read_files
from tokenloom.formats.tiktoken import options
from tokenloom.lazy import lazy
from tokenloom.pickling import check_version
from tokenloom.spec import Spec
from tokenloom.spec.config import Config

if TYPE_CHECKING:
    from tokenloom.chat.renderer import ChatRenderer

_PICKLE_VERSION = 1


class Tokenizer:
    """Made by `tokenloom.load`. One can serve any number of threads, each with its own options."""

    _program: Program
    _roles: roles.Roles
    _encoder: Encoder
    _config: Config
    _source_files: frozenset[str]
    """The real paths of the files that it was read from."""
    _folder: Folder | None = None
    """Where to look for the model's other files."""

    def __init__(self) -> None:
        raise TypeError("A Tokenizer is made by tokenloom.load(source).")

    def encode(
        self,
        text: Text,
        pair: Text | None = None,
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
        truncation: TruncationOption = False,
        padding: PaddingOption = False,
        strict: bool = False,
        replace_invalid: bool = False,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Encoding:
        """Encode a str, UTF-8 bytes, or a list of words that are already split.

        add_special_tokens: put the template's tokens around the text.
        split_special_tokens: treat special tokens that the text spells as ordinary characters, also where
            the model has a piece of that spelling.
        truncation, padding: False is off, an int is a length, None follows the file. True is the tokenizer's
            own limit, and padding to the longest row. `Truncation` and `Padding` say more.
        strict: raise, not warn, when the vocabulary has no token for a character.
        replace_invalid: encode half a surrogate pair, or bytes that are not UTF-8, as U+FFFD.
        seed: makes BPE dropout repeatable.
        threads: for a long text. None is every core that the process may use.
        """
        encoder = self._encoder
        is_usual = pair is None and truncation is False and padding is False and not split_special_tokens
        kind = 0 if add_special_tokens else 1
        prepared = encoder.usual[kind] if is_usual else None
        if prepared is None:
            prepared = encoder.prepare(
                pair is not None, add_special_tokens, split_special_tokens, truncation, padding
            )
            if is_usual:
                encoder.usual[kind] = prepared[:]  # A plain tuple unpacks faster.
        settings, short = prepared
        if short is not None and threads is None:
            ids = short.encode(text, encoder.warned_of_drops and not strict)
            if ids is not None:
                encoding = Encoding()
                encoding.ids = ids
                encoding._settings = settings
                encoding._given = text  # type: ignore[assignment]
                return encoding
        settings = encoder.for_call(settings, replace_invalid, seed)
        return encoder.run(settings, inputs.of_one(text, pair, replace_invalid), strict, threads)._encoding(0)

    def encode_batch(
        self,
        texts: Iterable[Text],
        pairs: Iterable[Text] | None = None,
        *,
        threads: int | None = None,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
        truncation: TruncationOption = False,
        padding: PaddingOption = False,
        strict: bool = False,
        replace_invalid: bool = False,
        seed: int | None = None,
    ) -> Batch:
        """Encode any iterable of texts, or an Arrow string array. The options are those of `encode`."""
        encoder = self._encoder
        prepared = encoder.prepare(
            pairs is not None, add_special_tokens, split_special_tokens, truncation, padding
        )
        settings = encoder.for_call(prepared.settings, replace_invalid, seed)
        return encoder.run(settings, inputs.of_many(texts, pairs, replace_invalid), strict, threads)

    def count(
        self,
        text: Text,
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
        strict: bool = False,
        replace_invalid: bool = False,
        threads: int | None = None,
    ) -> int:
        """The number of tokens that `encode` gives."""
        encoding = self.encode(
            text,
            add_special_tokens=add_special_tokens,
            split_special_tokens=split_special_tokens,
            strict=strict,
            replace_invalid=replace_invalid,
            threads=threads,
        )
        return len(encoding)

    def truncate(
        self,
        text: str,
        max_tokens: int,
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
    ) -> str:
        """The start of the text, of which `count` is at most `max_tokens`."""
        return chunking.truncate(self._measure(add_special_tokens, split_special_tokens), text, max_tokens)

    def chunks(
        self,
        text: str,
        max_tokens: int,
        *,
        overlap: int = 0,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
    ) -> list[chunking.Chunk]:
        """Slices that cover the text, of which `count` is at most `max_tokens` each.

        They end at paragraphs, sentences or words where they can, and repeat up to `overlap` tokens.
        """
        measure = self._measure(add_special_tokens, split_special_tokens)
        return chunking.chunks(measure, text, max_tokens, overlap)

    def render_chat(
        self,
        messages: Iterable[Any],
        *,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        template: str | None = None,
        **variables: Any,
    ) -> str:
        """The chat as text, to look at. For ids use `encode_chat`, which knows who wrote what.

        tools: JSON schemas, or functions with type hints and a docstring.
        add_generation_prompt: end with the header of the assistant's next turn.
        continue_final_message: end inside the last message, after its content or the field that is named.
        template: Jinja text, or the name of one of the tokenizer's templates.
        variables: go to the template, such as `enable_thinking=False`.
        """
        variables |= {"tools": tools, "documents": documents}
        return self._chats.render(
            messages, template, variables, add_generation_prompt, continue_final_message
        )

    def encode_chat(
        self,
        messages: Iterable[Any],
        *,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        template: str | None = None,
        split_special_tokens: bool = True,
        truncation: TruncationOption = False,
        padding: PaddingOption = False,
        strict: bool = False,
        replace_invalid: bool = False,
        **variables: Any,
    ) -> ChatEncoding:
        """The ids of `render_chat`'s text, with `assistant_mask`. Only the template adds tokens such as BOS.

        split_special_tokens: special tokens that messages, tools or documents spell are ordinary characters.
            Pass False only for text that you trust.
        truncation, padding, strict, replace_invalid: as in `encode`.
        """
        variables |= {"tools": tools, "documents": documents}
        chat = self._chats.write(messages, template, variables, add_generation_prompt, continue_final_message)
        return self._chats.encode(chat, split_special_tokens, truncation, padding, strict, replace_invalid)

    def decode(self, ids: Ids, *, skip_special_tokens: bool = True, skip_invalid: bool = False) -> str:
        """An id that has no token adds nothing. A negative one is an error unless `skip_invalid` is set."""
        return self._decoder.decode(ids, skip_special_tokens=skip_special_tokens, skip_invalid=skip_invalid)

    def decode_batch(
        self, rows: Iterable[Ids], *, skip_special_tokens: bool = True, skip_invalid: bool = False
    ) -> list[str]:
        return self._decoder.decode_batch(
            rows, skip_special_tokens=skip_special_tokens, skip_invalid=skip_invalid
        )

    def decode_stream(
        self, *, prompt: Ids = (), stop: str | Iterable[str] = (), skip_special_tokens: bool = True
    ) -> DecodeStream:
        """Decode one id at a time. `prompt` is what came before; the text ends ahead of any `stop` string."""
        return self._decoder.stream(prompt, stop, skip_special_tokens)

    @property
    def vocab_size(self) -> int:
        """The number of tokens, added ones included."""
        return len(self._program.model.vocabulary) + self._program.added.new_count

    def get_vocab(self) -> dict[str, int]:
        return self._program.model.vocabulary.to_dict() | self._program.added.ids

    def token_to_id(self, token: str) -> int | None:
        if not isinstance(token, str):
            raise TokenloomError(f"A token is a str, not {type(token).__name__}.")
        return self._program.id_of(token)

    def id_to_token(self, id: SupportsIndex) -> str | None:
        if not hasattr(id, "__index__"):
            raise TokenloomError(f"An id is a whole number, not {type(id).__name__}.")
        return self._program.token_of(operator.index(id))

    def token_bytes(self, id: SupportsIndex) -> bytes:
        """What the token adds in the middle of a text, which may be part of a character."""
        return self._decoder.token_bytes(id)

    @property
    def bos_token_id(self) -> int | None:
        return self._roles.bos_id

    @property
    def eos_token_id(self) -> int | None:
        return self._roles.eos_id

    @property
    def pad_token_id(self) -> int | None:
        return None if self._roles.pad_token is None else self._roles.pad_token.id

    @property
    def unk_token_id(self) -> int | None:
        return self._roles.unk_id

    @property
    def max_length(self) -> int | None:
        return self._roles.max_length

    def with_tokens(self, tokens: Iterable[str], *, special: bool = False) -> "Tokenizer":
        """A tokenizer that also finds these tokens. It shares this one's model, and no id moves."""
        program = self._program
        spec = replace(
            program.spec,
            added_tokens=added.extended(
                program.spec.added_tokens, program.added, program.model.vocabulary, tokens, special
            ),
        )
        for token in spec.added_tokens:
            if program.id_of(token.content) is None and (owner := program.token_of(token.id)) is not None:
                raise TokenloomError(
                    f"{token.content!r} would get id {token.id}, which {owner!r} has, because the "
                    "vocabulary's ids have gaps. In tokenizer.json, fill the gaps of `model.vocab`, or give "
                    "the token a free id there."
                )
        extended = _from_program(
            compile_spec(spec, program.optimizations, program.model), self._config, self._source_files
        )
        extended._folder = self._folder
        return extended

    def save(
        self, path: str | os.PathLike[str], *, overwrite: bool = False, overwrite_source: bool = False
    ) -> None:
        """Write a folder that transformers loads, or only tokenizer.json if the path ends in .json.

        A path that ends in .tiktoken or .pkl gets tiktoken's ranks or its pickled Encoding, unless the ids
        would change. All files are written or none, and a tokenizer that was saved there is replaced.

        overwrite: also replace a file that is no tokenizer, or the tokenizer of another model.
        overwrite_source: also replace the files that this tokenizer was loaded from.
        """
        spec, sources = self._spec_in_use(), self._source_files
        saving.save(spec, self._config, path, sources, overwrite=overwrite, overwrite_source=overwrite_source)

    def _spec_in_use(self) -> Spec:
        """The Spec, where each added token declares the id that it really has."""
        spec, ids = self._program.spec, self._program.added.ids
        tokens = (replace(token, id=ids.get(token.content, token.id)) for token in spec.added_tokens)
        return replace(spec, added_tokens=tuple(tokens))

    def __repr__(self) -> str:
        return f"<tokenloom.Tokenizer: {type(self._program.spec.model).__name__}, {self.vocab_size:,} tokens>"

    def __copy__(self) -> "Tokenizer":
        return self

    def __deepcopy__(self, memo: object) -> "Tokenizer":
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _PICKLE_VERSION,
            "tokenizer.json": tokenizer_json.dump(self._program.spec),
            "tokenizer_config.json": config_json.dump(self._config),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, _PICKLE_VERSION, "Tokenizer")
        program = compile_spec(tokenizer_json.parse(state["tokenizer.json"], "the pickle"), Optimizations())
        config = config_json.read_config(json_files.object_of(state["tokenizer_config.json"], "the pickle"))
        vars(self).update(vars(_from_program(program, config)))

    def _measure(self, add_special_tokens: bool, split_special_tokens: bool) -> chunking.Measure:
        whole = partial(self.encode, split_special_tokens=split_special_tokens)
        return chunking.Measure(
            count=lambda text: len(whole(text, add_special_tokens=add_special_tokens)),
            offsets=lambda text: whole(text, add_special_tokens=False).offsets,
        )

    @lazy
    def _chats(self) -> "ChatRenderer":
        from tokenloom.chat.renderer import ChatRenderer

        return ChatRenderer(self._program, self._encoder, self._config)

    @lazy
    def _decoder(self) -> Decoder:
        vocabulary, known = self._program.model.vocabulary, self._program.added
        texts = {
            id: AddedText(token.content, vocabulary.id_of(known.contents[id]) is not None)
            for id, token in known.tokens.items()
        }
        return Decoder(self._program.spec.decoders, vocabulary, texts, known.special)


def load(
    source: Source,
    *,
    config: Source | None = None,
    revision: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Tokenizer:
    """Load a tokenizer's file alone, or a folder or a model of the Hugging Face Hub with its config files.

    config: a tokenizer_config.json, or a folder of config files, to use in the place of the source's own.
    revision: the branch, tag or commit of a Hub name.
    pattern, special_tokens: for a .tiktoken file, which has neither. `pattern` is a regular expression in
        tiktoken's dialect, or the name of an encoding such as "cl100k_base".
    """
    parts = read_files(
        source, config=config, revision=revision, given=options.checked(pattern, special_tokens)
    )
    load_warnings.warn(parts.remarks, parts.origin)
    tokenizer = _from_parts(parts)
    assert parts.spec is not None
    program = tokenizer._program
    declared = {token.content for token in (*parts.spec.added_tokens, *parts.config.added_tokens)}
    new = {
        token: id
        for token, id in program.added.ids.items()
        if token not in declared and program.model.vocabulary.id_of(token) is None
    }
    for message in (
        apply_config.about_moved_ids(parts.config, program.id_of),
        apply_config.about_new_tokens(new),
    ):
        if message:
            warn(f"{parts.name}: {message}")
    return tokenizer


def _from_parts(parts: LoadedFiles) -> Tokenizer:
    """Gives no warnings."""
    if parts.spec is None:
        raise LoadError(missing_vocabulary(parts))
    try:
        tokenizer = _from_spec(parts.spec, config=parts.config)
    except LoadError as error:
        raise LoadError(f"{parts.origin}: {error}") from None
    tokenizer._folder = parts.folder
    tokenizer._source_files = parts.real_paths
    return tokenizer


def _from_spec(
    spec: Spec, optimizations: Optimizations | None = None, *, config: Config | None = None
) -> Tokenizer:
    """Tokens that the config names and the Spec lacks are added. Gives no warnings."""
    spec, config = apply_config.apply_config(spec, config or Config())
    return _from_program(compile_spec(spec, optimizations or Optimizations()), config)


def _from_program(program: Program, config: Config, source_files: frozenset[str] = frozenset()) -> Tokenizer:
    tokenizer = object.__new__(Tokenizer)
    tokenizer._program, tokenizer._config, tokenizer._source_files = program, config, source_files
    tokenizer._roles = roles.roles_of(program, config)
    cut_side = config.truncation_side or "right"
    tokenizer._encoder = Encoder(program, tokenizer._roles.pad_token, config.max_length, cut_side)
    return tokenizer
