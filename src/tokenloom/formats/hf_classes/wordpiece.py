"""BERT's vocab.txt: a WordPiece token on each line, and the line's number as its id."""

from msgspec.structs import replace

from tokenloom.formats import spec_builder
from tokenloom.formats.hf_classes import table, vocabulary
from tokenloom.formats.hf_classes.vocabulary import setting
from tokenloom.formats.json_files import lines_of
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.spec_builder import ReadResult
from tokenloom.spec import Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config


def read(text: str, config: Config) -> ReadResult:
    # Empty lines at the end are not tokens, but others hold an id.
    lines = lines_of(text.rstrip(" \t\r\n"))
    vocab = {line.rstrip(" \t"): id for id, line in enumerate(lines)}
    family = vocabulary.family_among(config, "bert", "mpnet")
    warnings = vocabulary.about_class(config, family, "as BERT's")
    is_cased = sum(map(str.isalpha, filter(str.istitle, vocab))) * 100 > len(vocab)
    lowercase = setting(config, "do_lower_case", family is not None or not is_cased)
    if lowercase and is_cased and "do_lower_case" not in config.raw:
        how = "the vocabulary has capitals, but text is lower-cased, as the config lacks `do_lower_case`."
        warnings += (guessed(how),)
    normalizer = normalizers.Bert(
        handle_chinese_chars=setting(config, "tokenize_chinese_chars", True),
        strip_accents=setting(config, "strip_accents", None),
        lowercase=lowercase,
    )
    if family == "mpnet":
        config = vocabulary.with_stripping_mask(config, "<mask>")
    defaults = table.CLASSES[family or "bert"].roles
    unknown = config.special_tokens.get("unk_token", defaults["unk_token"])
    whole = vocabulary.completed(word_piece(vocab, unknown, normalizer), vocab, config, defaults)
    replace(whole, ids=vocab).token(unknown)
    if family == "mpnet":
        spec = whole.like_roberta("cls", "sep", trim_offsets=True, prefix_space=False)
    else:
        spec = whole.with_template(*vocabulary.BERT_TEMPLATE)
    return ReadResult(spec, Config(whole.roles), warnings)


def word_piece(vocab: dict[str, int], unknown: str, normalizer: normalizers.Bert) -> Spec:
    return Spec(
        models.WordPiece(spec_builder.raw(vocab), unknown),
        normalizers=(normalizer,),
        pre_tokenizers=(pre_tokenizers.Bert(),),
        decoders=(decoders.WordPiece("##", cleanup=True),),
    )
