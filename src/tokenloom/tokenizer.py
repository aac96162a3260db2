"""The public object. It never changes: options belong to a call, and adding tokens makes a new one."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, SupportsIndex

from msgspec.structs import replace

from tokenloom import _kernel
from tokenloom.compiler import Optimizations, compile_spec
from tokenloom.core import Core
from tokenloom.encoding import Batch, Encoder, Encoding, PaddingOption, Text, TruncationOption, inputs
from tokenloom.errors import LoadError, TokenloomError, warn
from tokenloom.formats import config_json, json_files, load_warnings, tokenizer_json
from tokenloom.formats.loader import LoadedFiles, Source, read_files
from tokenloom.formats.model_files import ModelFiles
from tokenloom.formats.registry import tiktoken_options
from tokenloom.lazy import lazy
from tokenloom.pickling import check_version, exported
from tokenloom.roles import about_config_ids

# All that a plain `load` and `encode` do not run is imported where it is used.
if TYPE_CHECKING:
    from tokenloom import ChatEncoding, Chunk, Conversation, DecodeStream, Reply, ReplyStream
    from tokenloom.chat.options import TrainOn
    from tokenloom.chunking import Cutter
    from tokenloom.decoding import Ids

_PICKLE_VERSION = 1


@exported
class Tokenizer:
    """Turns text into ids and back. Made by `tokenloom.load`.

    It never changes, so one can serve any number of threads, each with its own options. It can be pickled.
    """

    _core: Core
    _encoder: Encoder
    """The core's, one step nearer for a short call."""
    _usual: list[_kernel.ShortEncoder | None]
    """The encoder's."""

    def __init__(self) -> None:
        raise TypeError("A Tokenizer is made by tokenloom.load(source).")

    @_kernel.with_short_call
    def encode(
        self,
        text: Text,
        pair: Text | None = None,
        *,
        add_special_tokens: bool = True,
        continuation: bool = False,
        split_special_tokens: bool | None = None,
        truncation: TruncationOption = False,
        padding: PaddingOption = False,
        strict: bool = False,
        replace_invalid: bool = False,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Encoding:
        """Encodes a text or a pair.

        Args:
            text: A str, UTF-8 bytes, or a list of words that are already split.
            pair: A second text, for a model that takes two.
            add_special_tokens: Put the template's tokens, such as `[CLS]`, around the text.
            continuation: The text follows other ids: it gets no template tokens and no prefix space, and
                keeps a leading space. With WordPiece or an end-of-word suffix, it starts a new word.
            split_special_tokens: Treat special tokens that the text spells as ordinary characters, also where
                the model has a piece of that spelling. Set it for untrusted text. None follows the
                config, where it is off unless set.
            truncation: False is off, None follows the file, True is the tokenizer's own limit, and an int is
                a length. A `Truncation` says more.
            padding: False is off, None follows the file, True pads to the longest row, and an int is a
                length. A `Padding` says more.
            strict: Raise, not warn, when the vocabulary has no token for a character.
            replace_invalid: Encode half a surrogate pair, or bytes that are not UTF-8, as U+FFFD.
            seed: Makes BPE dropout repeatable.
            threads: The most threads for a long text. None is every core that the process may use.

        Raises:
            EncodeError: The text is invalid, or an option is wrong.

        Examples:
            >>> tokenloom.load("example").encode("Hello world").tokens
            ['Hello', 'Ġworld']
        """
        encoder = self._encoder
        if continuation:
            encoder, add_special_tokens = self._core.continuation.encoder, False
        settings, short = encoder.prepare(
            pair is not None, add_special_tokens, split_special_tokens, truncation, padding
        )
        if short is not None and threads is None:
            encoding: Encoding | None = short.encode(text, encoder.warned_of_drops and not strict)
            if encoding is not None:
                return encoding
        settings = encoder.for_call(settings, replace_invalid, seed)
        return encoder.run_one(settings, inputs.of_one(text, pair, replace_invalid), strict, threads)

    def encode_batch(
        self,
        texts: Iterable[Text],
        pairs: Iterable[Text] | None = None,
        *,
        threads: int | None = None,
        add_special_tokens: bool = True,
        continuation: bool = False,
        split_special_tokens: bool | None = None,
        truncation: TruncationOption = False,
        padding: PaddingOption = False,
        strict: bool = False,
        replace_invalid: bool = False,
        seed: int | None = None,
    ) -> Batch:
        """Encodes many texts on all cores. The options are those of `encode`.

        Args:
            texts: Any iterable of texts, or an Arrow string array, which is read in place.
            pairs: A second text for each.

        Raises:
            EncodeError: As for `encode`. Its `location.row` is the index of the text that failed.
        """
        encoder = self._encoder
        if continuation:
            encoder, add_special_tokens = self._core.continuation.encoder, False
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
        split_special_tokens: bool | None = None,
        strict: bool = False,
        replace_invalid: bool = False,
        threads: int | None = None,
    ) -> int:
        """The number of tokens that `encode` gives with the same options."""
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
        split_special_tokens: bool | None = None,
    ) -> str:
        """The start of the text, of which `count` is at most `max_tokens`.

        Examples:
            >>> tokenloom.load("example").truncate("Hello world", 1)
            'Hello'
        """
        return self._cutter.truncate(text, max_tokens, add_special_tokens, split_special_tokens)

    def chunks(
        self,
        text: str,
        max_tokens: int,
        *,
        overlap: int = 0,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
    ) -> list[Chunk]:
        """Slices that cover the text, of which `count` is at most `max_tokens` each.

        They end at paragraphs, sentences or words where they can, and repeat up to `overlap` tokens.
        """
        return self._cutter.chunks(text, max_tokens, overlap, add_special_tokens, split_special_tokens)

    @lazy
    def _cutter(self) -> Cutter:
        from tokenloom.chunking import Cutter

        return Cutter(self._encoder)

    def render_chat(
        self,
        messages: Iterable[Any],
        *,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        template: str | None = None,
        adapt: bool = True,
        **variables: Any,
    ) -> str:
        """The chat as text, to look at. For ids use `encode_chat`, which knows who wrote what.

        Args:
            messages: Dicts with a `role` and a `content`.
            tools: JSON schemas, or functions with type hints and a docstring.
            documents: Sources for a template that cites them.
            add_generation_prompt: End with the header of the assistant's next turn.
            continue_final_message: End inside the last message, after its content or the field that is named.
            template: Jinja text, or the name of one of the tokenizer's templates.
            adapt: Fit the messages to what the template reads. False always gives transformers' text.
            **variables: Go to the template, such as `enable_thinking=False`.

        Raises:
            ChatError: There is no template, or it refuses the chat or leaves out a text or a tool call.
        """
        from tokenloom.chat.options import RenderOptions

        variables |= {"tools": tools, "documents": documents}
        options = RenderOptions(template, variables, add_generation_prompt, continue_final_message, adapt)
        return self._core.chat.render(messages, options)

    def encode_chat(
        self,
        messages: Iterable[Any],
        *,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Mapping[str, Any]] | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        template: str | None = None,
        adapt: bool = True,
        train_on: TrainOn = "assistant",
        split_special_tokens: bool = True,
        truncation: TruncationOption = False,
        padding: PaddingOption = False,
        strict: bool = False,
        replace_invalid: bool = False,
        **variables: Any,
    ) -> ChatEncoding:
        """The ids of `render_chat`'s text, with `assistant_mask`. Only the template adds tokens such as BOS.

        The other arguments are those of `render_chat` and `encode`.

        Args:
            train_on: What the mask covers: each answer, the `last` one, or `all` of the text. A message whose
                `weight`, `loss_weight` or `train` is 0 stays out.
            split_special_tokens: Special tokens that messages, tools or documents spell are ordinary
                characters. Pass False only for text that you trust.
        """
        import tokenloom.chat.options as chat  # `from` takes a twentieth of a short chat's time.

        variables |= {"tools": tools, "documents": documents}
        options = chat.RenderOptions(
            template, variables, add_generation_prompt, continue_final_message, adapt
        )
        how = chat.EncodeOptions(train_on, split_special_tokens, truncation, padding, strict, replace_invalid)
        return self._core.chat.encode(messages, options, how)

    def conversation(
        self,
        messages: Iterable[Any],
        *,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Mapping[str, Any]] | None = None,
        template: str | None = None,
        **variables: Any,
    ) -> Conversation:
        """Begins a chat whose ids only grow, ready for a reply. The arguments are those of `render_chat`.

        Raises:
            ChatError: The template refuses the messages, or the format of its replies cannot be derived.
        """
        from tokenloom.chat.conversation import start_conversation

        variables |= {"tools": tools, "documents": documents}
        return start_conversation(self, self._core, messages, template, variables)

    def parse_reply(
        self,
        ids: Ids,
        *,
        tools: Iterable[Any] | None = None,
        prompt: Ids | None = None,
        template: str | None = None,
        **variables: Any,
    ) -> Reply:
        """The content, reasoning and tool calls in sampled ids, in the format that the chat template writes.

        Args:
            ids: What the model sampled after the prompt, with the token that it stopped at.
            tools: As for `encode_chat`. Their schemas give types to arguments that are written as plain text.
            prompt: The ids before the reply, which may have opened the reasoning. By default, the template's
                generation prompt after a user's message.
            template: Jinja text, or the name of one of the tokenizer's templates.
            **variables: Those that the prompt was made with, such as `enable_thinking=False`.

        Raises:
            ChatError: The format cannot be derived from the template. Nothing that a model samples raises.
        """
        from tokenloom.chat.replies.parser import reply_parser

        return reply_parser(self._core, template, variables | {"tools": tools}).parse(ids, prompt)

    def reply_stream(
        self,
        *,
        tools: Iterable[Any] | None = None,
        prompt: Ids | None = None,
        template: str | None = None,
        **variables: Any,
    ) -> ReplyStream:
        """A stream that does what `parse_reply` does, one id at a time."""
        from tokenloom.chat.replies.parser import reply_parser
        from tokenloom.chat.replies.stream import ReplyStream

        return ReplyStream(reply_parser(self._core, template, variables | {"tools": tools}), prompt)

    def decode(self, ids: Ids, *, skip_special_tokens: bool = True, skip_invalid: bool = False) -> str:
        """The text of some ids. An id that has no token adds nothing.

        Args:
            ids: A list, an array or a tensor of one dimension, or an `Encoding`.
            skip_special_tokens: Leave special tokens out.
            skip_invalid: Leave out ids that are negative or need over 32 bits, such as the label -100.

        Raises:
            DecodeError: An id is no integer, or is invalid and not to be skipped.

        Examples:
            >>> tok = tokenloom.load("example")
            >>> tok.decode(tok.encode("Hello world").ids)
            'Hello world'
        """
        decoder = self._core.decoder
        table = decoder.whole_table
        if table is not None and type(ids) is list:
            text = table.decode(ids, not not skip_special_tokens)  # noqa: SIM208 - quicker than a call of bool
            if text is not None:
                return text
        return decoder.decode(ids, skip_special_tokens, skip_invalid)

    def decode_batch(
        self, rows: Iterable[Ids], *, skip_special_tokens: bool = True, skip_invalid: bool = False
    ) -> list[str]:
        """`decode` for each row of a list, of an array of two dimensions or of a `Batch`."""
        return self._core.decoder.decode_batch(
            rows, skip_special_tokens=skip_special_tokens, skip_invalid=skip_invalid
        )

    def decode_stream(
        self,
        *,
        prompt: Ids = (),
        stop: str | Iterable[str] | None = (),
        keep_stop: bool = False,
        skip_special_tokens: bool = True,
    ) -> DecodeStream:
        """A stream that decodes ids as a model generates them.

        Args:
            prompt: The ids that came before. Their text is not given again, and only the last are read.
            stop: The text ends ahead of the first of these strings.
            keep_stop: It ends behind that string instead.
            skip_special_tokens: Leave special tokens out.
        """
        return self._core.decoder.stream(prompt, stop, skip_special_tokens, keep_stop)

    @property
    def vocab_size(self) -> int:
        """The number of tokens, added ones included."""
        return len(self._core.program.model.vocabulary) + self._core.program.added.new_count

    @property
    def max_token_id(self) -> int:
        """The highest id, or -1 without any. Where ids have gaps, it is more than `vocab_size - 1`."""
        return self._core.program.id_bound - 1

    def get_vocab(self) -> dict[str, int]:
        """A new dict with the id of each token, added ones included."""
        return self._core.program.model.vocabulary.to_dict() | self._core.program.added.ids

    def token_to_id(self, token: str) -> int | None:
        """The id of a token as the vocabulary spells it, or None if there is no such token."""
        if not isinstance(token, str):
            raise TokenloomError(f"A token is a str, not {type(token).__name__}.")
        return self._core.program.id_of(token)

    def id_to_token(self, id: SupportsIndex) -> str | None:
        """The token as the vocabulary spells it, or None if the id has none."""
        if not hasattr(id, "__index__"):
            raise TokenloomError(f"An id is a whole number, not {type(id).__name__}.")
        return self._core.program.token_of(operator.index(id))

    def token_bytes(self, id: SupportsIndex) -> bytes:
        """What the token adds in the middle of a text, which may be part of a character."""
        return self._core.decoder.token_bytes(id)

    def tokens_with_prefix(self, data: bytes | str) -> list[int]:
        """The ids whose `token_bytes` start with `data`, in ascending order. No special token is among them.

        Examples:
            >>> tok = tokenloom.load("example")
            >>> [tok.token_bytes(id) for id in tok.tokens_with_prefix(b" worl")]
            [b' world']
        """
        return self._core.prefix_index.tokens_with_prefix(data)

    def heal(self, ids: Ids) -> tuple[list[int], bytes]:
        """Takes back the most tokens from the end that together begin a longer token, but no special one.

        Returns:
            The ids that stay, and the bytes of the others, with which the next token must start.

        Examples:
            >>> tok = tokenloom.load("example")
            >>> ids, prefix = tok.heal(tok.encode("Hello worl").ids)
            >>> tok.decode(ids), prefix
            ('Hello', b' worl')
        """
        return self._core.prefix_index.heal(ids)

    @property
    def special_token_ids(self) -> frozenset[int]:
        """The ids of the special tokens, which `decode` skips."""
        return self._core.special_ids

    @property
    def stop_token_ids(self) -> tuple[int, ...]:
        """Where generation ends: EOS, the model's own list, and what ends a turn or a tool call.

        The list is that of generation_config.json, or else of config.json. The chat template shows the rest.

        Raises:
            LoadError: Those files are on the Hub, which cannot be reached.
        """
        return self._core.stop_ids

    @property
    def bos_token_id(self) -> int | None:
        """The token that the config names for the beginning of a text, or None."""
        return self._core.roles.bos_id

    @property
    def eos_token_id(self) -> int | None:
        """The token that the config names for the end of a text, or None."""
        return self._core.roles.eos_id

    @property
    def pad_token_id(self) -> int | None:
        """The padding token that the files name, or else a special `[PAD]` or `<pad>`, or None."""
        return None if self._core.roles.pad_token is None else self._core.roles.pad_token.id

    @property
    def unk_token_id(self) -> int | None:
        """The token for text that the vocabulary lacks, or None."""
        return self._core.roles.unk_id

    @property
    def max_length(self) -> int | None:
        """The most tokens that the model takes, if the config says."""
        return self._core.roles.max_length

    def with_tokens(self, tokens: Iterable[str], *, special: bool = False) -> Tokenizer:
        """A tokenizer that also finds these tokens. It shares this one's model, and no id moves.

        Args:
            tokens: Each gets the next free id, unless it has one already.
            special: Make them special, so that `decode` skips them and `split_special_tokens` splits them.
        """
        from tokenloom.editing.tokens import with_tokens

        return wrap(with_tokens(self._core, tokens, special=special))

    def with_config(self, **values: Any) -> Tokenizer:
        """A tokenizer with other values for keys of tokenizer_config.json. No id moves.

        The post-processor, and the model's generation_config.json on saving, follow a role to its new token.
        That token becomes special, and gets the next free id if it has none.

        Args:
            **values: Such as `pad_token`, `eos_token`, `chat_template`, `model_max_length`, `padding_side` or
                `add_eos_token`. None clears a role, the template or the limit.

        Raises:
            TokenloomError: A key is unknown, or its value does not fit.

        Examples:
            >>> tokenloom.load("example").with_config(pad_token="<|im_end|>").pad_token_id
            946
        """
        from tokenloom.editing.config import with_config

        return wrap(with_config(self._core, values))

    def with_renamed_tokens(self, names: Mapping[str, str]) -> Tokenizer:
        """A tokenizer whose tokens have other names, in its roles and chat templates too. No id moves.

        Args:
            names: The new name by the old one, as the vocabulary spells it.

        Raises:
            TokenloomError: A name is unknown or taken, or a merge needs the token.

        Examples:
            >>> tokenloom.load("example").with_renamed_tokens({"<|im_end|>": "<end>"}).encode("<end>").ids
            [946]
        """
        from tokenloom.editing.renaming import with_renamed_tokens

        return wrap(with_renamed_tokens(self._core, names))

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        overwrite_source: bool = False,
        allow_differences: bool = False,
    ) -> None:
        """Writes the tokenizer. All files are written or none, and a tokenizer saved there is replaced.

        Args:
            path: A folder, which transformers can then load. A path that ends in .json gets only
                tokenizer.json. One in .tiktoken or .pkl gets tiktoken's ranks or its pickled Encoding.
            overwrite: Also replace a file that is no tokenizer, or the tokenizer of another model.
            overwrite_source: Also replace the files that this tokenizer was loaded from.
            allow_differences: Where the format cannot give the same ids, write the nearest that it can hold.
                Otherwise that is an error.
        """
        from tokenloom.formats import saving

        core = self._core
        saving.save(
            core.spec,
            core.config,
            path,
            core.source_files,
            core.model_files,
            overwrite=overwrite,
            overwrite_source=overwrite_source,
            allow_differences=allow_differences,
            origin=core.folder,
        )

    def __repr__(self) -> str:
        model = type(self._core.program.spec.model).__name__
        return f"<tokenloom.Tokenizer: {model}, {self.vocab_size:,} tokens>"

    def __copy__(self) -> Tokenizer:
        return self

    def __deepcopy__(self, memo: object) -> Tokenizer:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {
            "version": _PICKLE_VERSION,
            "tokenizer.json": tokenizer_json.dump(self._core.program.spec, whole=True),
            "tokenizer_config.json": config_json.dump(self._core.config),
            "is_verbatim": self._core.program.spec.is_verbatim,
            "model_files": self._core.model_files.state(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state, _PICKLE_VERSION, "Tokenizer")
        spec = tokenizer_json.parse(state["tokenizer.json"], "the pickle")
        program = compile_spec(replace(spec, is_verbatim=state.get("is_verbatim", False)), Optimizations())
        model_files = ModelFiles.from_state(state.get("model_files", {}))
        config = config_json.read_config(json_files.object_of(state["tokenizer_config.json"], "the pickle"))
        vars(self).update(vars(wrap(Core(program, config, model_files=model_files))))


@exported
def load(
    source: Source | object,
    *,
    config: Source | None = None,
    revision: str | None = None,
    subfolder: Source | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Tokenizer:
    """Loads a tokenizer's file alone, or a folder or a model of the Hugging Face Hub with its config files.

    Args:
        source: A path, a Hub name, one of tiktoken's such as "o200k_base", or "example" for a small tokenizer
            that comes with the package. Or a tokenizer of transformers, tokenizers or tiktoken, as it is now.
        config: A tokenizer_config.json, or a folder of config files, to use in the place of the source's own.
        revision: The branch, tag or commit of a Hub name.
        subfolder: The folder inside the source that holds the tokenizer, as in a diffusion pipeline.
        pattern: For a .tiktoken file, which has none: a regular expression in tiktoken's dialect, or the name
            of an encoding such as "cl100k_base".
        special_tokens: For a .tiktoken file, the id of each special token.

    Raises:
        LoadError: The source cannot be found or read, or cannot be run exactly.

    Examples:
        >>> tokenloom.load("example").count("Hello world")
        2
    """
    options = tiktoken_options(pattern, special_tokens)
    if isinstance(source, str | os.PathLike):
        return _from_files(
            read_files(source, config=config, revision=revision, subfolder=subfolder, options=options)
        )
    if (config, revision, subfolder, *options) != (None,) * 5:
        raise LoadError(f"Only a path or a name takes options, not {source!r:.60}.", hint="Leave them out.")
    if isinstance(source, Tokenizer):
        return source
    from tokenloom.formats import objects

    files = objects.read(source)
    tokenizer = _from_files(files)
    objects.check_ids(source, files, lambda text: tokenizer.encode(text).ids)
    return tokenizer


def _from_files(files: LoadedFiles) -> Tokenizer:
    load_warnings.warn(files.warnings, files.origin)
    core = Core.from_files(files)
    for message in about_config_ids(files, core.program):
        warn(f"{files.name}: {message}")
    return wrap(core)


def core_of(tokenizer: Tokenizer) -> Core:
    """The internal interface of a Tokenizer, for tokenloom's own features."""
    return tokenizer._core


def wrap(core: Core) -> Tokenizer:
    """The Tokenizer that runs a core."""
    tokenizer = object.__new__(Tokenizer)
    tokenizer._core, tokenizer._encoder, tokenizer._usual = core, core.encoder, core.encoder.usual
    return tokenizer
