"""BERT's vocab.txt: a WordPiece token on each line, and the line's number as its id."""

from msgspec.structs import replace

from tokenloom.formats import spec_builder, vocabulary
from tokenloom.formats.hf_classes import shapes
from tokenloom.formats.hf_classes.table import CLASSES, class_of
from tokenloom.formats.json_files import lines_of
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.vocabulary import setting
from tokenloom.spec import Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config


def read(request: ReadRequest) -> ReadResult:
    # Empty lines at the end are not tokens, but others hold an id.
    lines = lines_of(request.text.rstrip(" \t\r\n"))
    vocab = {line.rstrip(" \t"): id for id, line in enumerate(lines)}
    config = request.config
    named = class_of(config, shapes.WordPiece)
    cls = named or CLASSES["bert"]
    warnings = vocabulary.about_class(config, named, "as BERT's")
    is_cased = sum(map(str.isalpha, filter(str.istitle, vocab))) * 100 > len(vocab)
    lowercase = setting(config, "do_lower_case", named is not None or not is_cased)
    if lowercase and is_cased and "do_lower_case" not in config.raw:
        how = "the vocabulary has capitals, but text is lower-cased, as the config lacks `do_lower_case`."
        warnings += (guessed(how),)
    normalizer = normalizers.Bert(
        handle_chinese_chars=setting(config, "tokenize_chinese_chars", True),
        strip_accents=setting(config, "strip_accents", None),
        lowercase=lowercase,
    )
    config = vocabulary.with_mask_flags(cls, config)
    unknown = config.special_tokens.get("unk_token", cls.roles["unk_token"])
    whole = vocabulary.completed(word_piece(vocab, unknown, normalizer), vocab, config, cls.roles)
    replace(whole, ids=vocab).token(unknown)
    spec = whole.with_post_processor(cls.post_processor, config)
    return ReadResult(spec, Config(whole.roles), warnings + spec_builder.about_size(spec, request.folder))


def word_piece(vocab: dict[str, int], unknown: str, normalizer: normalizers.Bert) -> Spec:
    return Spec(
        models.WordPiece(spec_builder.raw(vocab), unknown),
        normalizers=(normalizer,),
        pre_tokenizers=(pre_tokenizers.Bert(),),
        decoders=(decoders.WordPiece("##", cleanup=True),),
    )
