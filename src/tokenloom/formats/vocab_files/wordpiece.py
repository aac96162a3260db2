"""What BERT's class and its like build from a WordPiece vocabulary."""

from msgspec.structs import replace

from tokenloom.formats import spec_builder, vocabulary
from tokenloom.formats.hf_classes import shapes
from tokenloom.formats.hf_classes.table import CLASSES, class_of
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.registry import ReadResult
from tokenloom.formats.vocabulary import setting
from tokenloom.spec import Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config


def build(vocab: dict[str, int], config: Config) -> ReadResult:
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
    return ReadResult(whole.with_post_processor(cls.post_processor, config), Config(whole.roles), warnings)


def word_piece(vocab: dict[str, int], unknown: str, normalizer: normalizers.Bert) -> Spec:
    return Spec(
        models.WordPiece(spec_builder.raw(vocab), unknown),
        normalizers=(normalizer,),
        pre_tokenizers=(pre_tokenizers.Bert(),),
        decoders=(decoders.WordPiece("##", cleanup=True),),
    )
