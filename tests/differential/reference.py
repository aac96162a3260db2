"""The oracle's answers, adjusted only for the departures that docs/reference/compatibility.md lists."""

import collections
import contextlib
import enum
import functools
import itertools
import json
import os
import re
from dataclasses import replace

from tokenizers import Tokenizer, pre_tokenizers

from tests.differential.documents import BYTE_TOKENS, document, flattened, unigram

FIELDS = ("ids", "tokens", "offsets", "word_ids", "sequence_ids", "type_ids")
FIELDS += ("attention_mask", "special_tokens_mask")
STRATEGIES = {"LongestFirst": "longest_first", "OnlyFirst": "only_first", "OnlySecond": "only_second"}
_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_SPY = "\U0010fffd<dropped>"

# Panics are expected, and the trace of one takes longer than a whole case.
os.environ["RUST_BACKTRACE"] = "0"


class Outcome(enum.Enum):
    ERROR = "an error"
    UNDEFINED = "a result or an error"


def attempt(action):
    try:
        return action()
    except Exception:
        return Outcome.ERROR
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return Outcome.UNDEFINED


def fields_of(encoding, names):
    def own(window):
        return {name: list(getattr(window, name)) for name in names}

    return own(encoding) | {"overflowing": [own(window) for window in encoding.overflowing]}


def look_ups(encoding, with_offsets):
    """What `char_to_token` and its kin answer, from the first index to past the last."""
    tokens, places = range(len(encoding.ids) + 2), list(itertools.product(range(12), range(3)))
    by_token = ["token_to_sequence", "token_to_word", *["token_to_chars"] * with_offsets]
    by_place = ["word_to_tokens", *["word_to_chars", "char_to_token", "char_to_word"] * with_offsets]
    return {
        "n_sequences": encoding.n_sequences,
        **{name: list(map(getattr(encoding, name), tokens)) for name in by_token},
        **{name: list(itertools.starmap(getattr(encoding, name), places)) for name in by_place},
    }


def truncation_options(stored):
    return stored | {"strategy": STRATEGIES[stored["strategy"]], "direction": stored["direction"].lower()}


class Reference:
    def __init__(self, source):
        self.oracle = Tokenizer.from_str(source)
        self.document = json.loads(source)
        self.added = self.oracle.get_added_tokens_decoder()
        self.decoders = [decoder.get("type") for decoder in flattened(self.document, "decoder")]

    @functools.cached_property
    def cannot_be_asked(self):
        """Hash order picks among added tokens with one normalized form. With an empty form, a text that ends
        in the start of another makes the oracle loop until memory runs out."""
        forms = [self.oracle.id_to_token(id) for id, token in self.added.items() if token.normalized]
        has_dropout = 0 < (self.document["model"].get("dropout") or 0) < 1
        loops = "" in forms and max(map(len, forms)) > 1
        contents = [token.content for token in self.added.values() if token.normalized]
        return has_dropout or loops or len(set(forms)) < len(forms) or any(map(self._garbles, contents))

    @functools.cached_property
    def _normalizers_after_insertion(self):
        """Each normalizer on its own, if one may put text ahead of the first character for another to see."""
        chain = flattened(self.document, "normalizer")
        if not any(link.get("prepend") == "" or _may_insert(link) for link in chain[:-1]):
            return []
        return [_pieces_oracle(normalizer=link).normalizer for link in chain]

    def _garbles(self, segment):
        """The oracle panics on such inserted text, or repeats it if enough is deleted at the other end."""
        if not (chain := self._normalizers_after_insertion):
            return False
        one_by_one = attempt(lambda: functools.reduce(lambda t, link: link.normalize_str(t), chain, segment))
        return attempt(lambda: self.oracle.normalizer.normalize_str(segment)) != one_by_one

    @functools.cached_property
    def _segmenter(self):
        added = self.document.get("added_tokens", [])
        raw = {token.content for token in self.added.values() if not token.normalized}
        return _pieces_oracle(added_tokens=[token for token in added if token["content"] in raw])

    def _garbles_input(self, split_special, *sequences):
        if not self._normalizers_after_insertion:
            return False
        self._segmenter.encode_special_tokens = split_special
        texts = [text for one in sequences if one for text in ([one] if isinstance(one, str) else one)]
        segments = attempt(lambda: [s for text in texts for s in self._segmenter.encode(text).tokens])
        return isinstance(segments, Outcome) or any(map(self._garbles, segments))

    @functools.cached_property
    def relabels_sequences(self):
        """After a template, a processor gives a token a second sequence, and hash order picks one."""
        return any("single" in processor for processor in flattened(self.document, "post_processor")[:-1])

    @functools.cached_property
    def shared_ids(self):
        vocabulary = self.document["model"]["vocab"]
        counts = collections.Counter(vocabulary.values() if isinstance(vocabulary, dict) else ())
        return {id for id, count in counts.items() if count > 1}

    @functools.cached_property
    def _spy(self):
        """The same tokenizer with an unknown token, which shows where this one drops a character."""
        model = self.document["model"]
        if "merges" not in model or model.get("unk_token") is not None:
            return None
        spying = model | {"vocab": model["vocab"] | {_SPY: 2**31}, "merges": [], "unk_token": _SPY}
        plain = {"model": spying, "truncation": None, "padding": None, "post_processor": None}
        return Tokenizer.from_str(json.dumps(self.document | plain))

    def offsets_slide(self, call, encoding):
        """They do after a dropped character, and after byte tokens that spell a prefix or a suffix."""
        model = self.document["model"]
        if model.get("byte_fallback") and (
            model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
        ):
            tokens = (token for window in (encoding, *encoding.overflowing) for token in window.tokens)
            if any(map(_BYTE_TOKEN.search, tokens)):
                return True
        return self.drops(call) is not False

    def drops(self, call):
        if self._spy is None:
            return False
        return attempt(lambda: 2**31 in _encode(self._spy, call).ids)

    def _template_overflows(self, is_pair):
        truncation = self.oracle.truncation
        return truncation and truncation["max_length"] < self.oracle.num_special_tokens_to_add(is_pair)

    def encode(self, call):
        if call.special and self._template_overflows(call.pair is not None):
            return Outcome.ERROR
        if self.cannot_be_asked or self._garbles_input(call.split_special, call.text, call.pair):
            return Outcome.UNDEFINED
        return attempt(lambda: _encode(self.oracle, call))

    def encode_bulk(self, bulk):
        """The bulk without the texts that the oracle fails on, and its rows."""
        if self.cannot_be_asked:
            return bulk, Outcome.UNDEFINED
        oracle = self.oracle
        oracle.encode_special_tokens = bulk.split_special
        inputs = bulk.texts if bulk.pairs is None else list(zip(bulk.texts, bulk.pairs, strict=True))
        with _truncating(oracle, bulk.truncation):
            if self._template_overflows(bulk.pairs is not None):
                return bulk, Outcome.ERROR
            # The fast one forgets the type ids of a pair.
            encode = oracle.encode_batch_fast if bulk.pairs is None else oracle.encode_batch
            sound = [
                not self._garbles_input(bulk.split_special, *row)
                for row in zip(bulk.texts, bulk.pairs or bulk.texts, strict=True)
            ]
            rows = attempt(lambda: encode(inputs)) if all(sound) else Outcome.UNDEFINED
            if isinstance(rows, Outcome):
                works = [
                    is_sound and isinstance(attempt(lambda x=x: encode([x])), list)
                    for x, is_sound in zip(inputs, sound, strict=True)
                ]
                texts, pairs, inputs = (
                    column and list(itertools.compress(column, works))
                    for column in (bulk.texts, bulk.pairs, inputs)
                )
                if not inputs:
                    return bulk, rows
                bulk, rows = replace(bulk, texts=texts, pairs=pairs), encode(inputs)
        columns = {"input_ids": "ids", "token_type_ids": "type_ids", "attention_mask": "attention_mask"}
        return bulk, {name: [getattr(row, field) for row in rows] for name, field in columns.items()}

    def decode(self, ids, skip_special):
        if self.shared_ids.intersection(ids):
            return Outcome.UNDEFINED
        plain = attempt(lambda: self.oracle.decode(ids, skip_special_tokens=skip_special))
        kept = [(id, token) for id in ids if (token := self.oracle.id_to_token(id)) is not None]
        if skip_special:
            kept = [(id, token) for id, token in kept if token not in self._specials]
        tokens = adjusted = [token for _, token in kept]
        if "ByteLevel" in self.decoders:
            adjusted = [_in_byte_alphabet(token) if self._is_only_added(id) else token for id, token in kept]
        if "ByteFallback" in self.decoders:
            adjusted = _with_valid_byte_runs(adjusted)
        # An earlier decoder can put characters into an added token, and those skip the byte map with it.
        skips_byte_map = "ByteLevel" in self.decoders[1:] and any(self._is_only_added(id) for id, _ in kept)
        if adjusted == tokens and not skips_byte_map:
            return plain
        if not self._bytes_are_decoded_first():
            return Outcome.UNDEFINED
        return attempt(lambda: self.oracle.decoder.decode(adjusted))

    @functools.cached_property
    def _specials(self):
        return {token["content"] for token in self.document.get("added_tokens", []) if token["special"]}

    def _is_only_added(self, id):
        return id in self.added and self.oracle.model.token_to_id(self.added[id].content) is None

    def _bytes_are_decoded_first(self):
        """Adjusting the tokens stands for a departure only if they reach the one byte decoder as they are."""
        decoders = flattened(self.document, "decoder")
        if "ByteLevel" not in self.decoders and decoders[0].get("pattern") == {"String": "▁"}:
            decoders = decoders[1:]
        byte_decoders = [kind for kind in self.decoders if kind in ("ByteLevel", "ByteFallback")]
        return byte_decoders == [decoders[0].get("type")]


@contextlib.contextmanager
def _truncating(oracle, truncation):
    """Only for a file that stores none."""
    if truncation:
        oracle.enable_truncation(**truncation_options(truncation))
    yield
    if truncation:
        oracle.no_truncation()


def _pieces_oracle(**parts):
    return Tokenizer.from_str(json.dumps(document(unigram({"<unk>": 0}), **parts)))


def _may_insert(normalizer):
    pattern = normalizer.get("pattern", {})
    return bool(normalizer.get("content")) and ("Regex" in pattern or pattern.get("String") == "")


def _encode(oracle, call):
    oracle.encode_special_tokens = call.split_special
    is_split = isinstance(call.text, list)
    return oracle.encode(call.text, call.pair, is_pretokenized=is_split, add_special_tokens=call.special)


def _in_byte_alphabet(text):
    mapper = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return "".join(piece for piece, _ in mapper.pre_tokenize_str(text))


def _with_valid_byte_runs(tokens):
    result = []
    for is_byte, group in itertools.groupby(tokens, lambda token: bool(_BYTE_TOKEN.fullmatch(token))):
        run = list(group)
        if is_byte:
            data = bytes(int(token[3:5], 16) for token in run)
            valid = data.decode(errors="replace").encode()
            run = run if valid == data else [BYTE_TOKENS[byte] for byte in valid]
        result += run
    return result
