"""vocab.txt: a token on each line, and the line's number as its id. Most are BERT's, for WordPiece."""

from msgspec.structs import replace

from tokenloom.formats import spec_builder, vocabulary
from tokenloom.formats.hf_classes import CLASSES, TokenizerClass, shapes
from tokenloom.formats.hf_classes.support import class_for, setting, settings_of
from tokenloom.formats.json_files import lines_of
from tokenloom.formats.load_warnings import guessed
from tokenloom.formats.registry import ReadRequest, ReadResult
from tokenloom.formats.spec_builder import literal, regex
from tokenloom.formats.vocab_files import word_bpe
from tokenloom.formats.vocabulary import second_file
from tokenloom.spec import AddedToken, Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.config import Config
from tokenloom.spec.traits import raw


def read(request: ReadRequest) -> ReadResult:
    # Empty lines at the end are not tokens, but others hold an id.
    lines = [line.rstrip(" \t") for line in lines_of(request.text.rstrip(" \t\r\n"))]
    config = request.config
    named = class_for(config, shapes.WordPiece, shapes.JapaneseWordPiece, shapes.Residues, shapes.WordBpe)
    cls = named or CLASSES["Bert"]
    if merges := second_file(request, cls):
        vocab = vocabulary.of_fairseq((line.strip().rpartition(" ")[0] for line in lines), cls, config)
        result = word_bpe.build(vocab, vocabulary.lines_in(merges), cls, config)
        return replace(result, files=(request.file, merges))
    vocab = {line: id for id, line in enumerate(lines)}
    roles = cls.roles | config.special_tokens
    # Without them the list is cut off, and the class would give them other tokens' ids.
    declared = {token.content: token.id for token in config.added_tokens}
    vocabulary.require(vocab, roles["unk_token"])
    for role in roles.keys() & {"cls_token", "sep_token"} - config.special_tokens.keys():
        vocabulary.require(vocab | declared, roles[role])
    match cls.model:
        case shapes.Residues():
            result = _residues(vocab, roles, cls, config)
        case shapes.JapaneseWordPiece():
            result = _japanese(vocab, roles["unk_token"], cls, config)
        case _:
            result = _bert(vocab, roles["unk_token"], named, config)
    return replace(result, warnings=result.warnings + spec_builder.about_size(result.spec, request.folder))


def _bert(vocab: dict[str, int], unknown: str, named: TokenizerClass | None, config: Config) -> ReadResult:
    is_cased = sum(map(str.isalpha, filter(str.istitle, vocab))) * 100 > len(vocab)
    lowercase = setting(config, "do_lower_case", named is not None or not is_cased)
    normalizer = normalizers.Bert(
        handle_chinese_chars=setting(config, "tokenize_chinese_chars", True),
        strip_accents=setting(config, "strip_accents", None),
        lowercase=lowercase,
    )
    spec = spec_builder.word_piece(models.WordPiece(raw(vocab), unknown), normalizer)
    result = vocabulary.assembled(spec, vocab, named or CLASSES["Bert"], config, is_named=named is not None)
    if lowercase and is_cased and "do_lower_case" not in config.raw:
        how = "the vocabulary has capitals, but text is lower-cased, as the config lacks `do_lower_case`."
        return replace(result, warnings=(guessed(how),))
    return result


def _japanese(vocab: dict[str, int], unknown: str, cls: TokenizerClass, config: Config) -> ReadResult:
    settings, vocab = settings_of(cls, config), vocabulary.with_declared(vocab, config)
    lowercase, has_words = settings["do_lower_case"], settings["do_word_tokenize"]
    steps: list[normalizers.Normalizer] = [normalizers.Lowercase()] if lowercase else []
    splits: list[pre_tokenizers.PreTokenizer] = []
    if has_words:
        unassigned = normalizers.Replace(regex(r"\p{Cn}"), "")
        steps += [normalizers.Bert(True, False, False, False), unassigned, normalizers.NFC()]
        steps += [normalizers.Bert(False, False, True, False)] if lowercase else []
        splits.append(pre_tokenizers.Bert())
    model: models.Model = models.WordLevel(raw(vocab), unknown)
    if settings["do_subword_tokenize"] and settings["subword_tokenizer_type"] == "wordpiece":
        model, splits = models.WordPiece(model.vocab, unknown), splits or [pre_tokenizers.WhitespaceSplit()]
    elif settings["do_subword_tokenize"]:
        if has_words:
            # A space that NFKC makes is a character, so NUL, which was cleaned away, stands for the others.
            steps.append(normalizers.Replace(literal(" "), "\0"))
            splits = [pre_tokenizers.CharDelimiterSplit("\0")]
        steps.append(normalizers.NFKC())
        splits.append(pre_tokenizers.FixedLength(1))
    spec = Spec(model, (), tuple(steps), tuple(splits), decoders=(decoders.WordPiece("##", cleanup=False),))
    return vocabulary.assembled(spec, vocab, cls, config)


def _residues(
    vocab: dict[str, int], roles: dict[str, str], cls: TokenizerClass, config: Config
) -> ReadResult:
    added = tuple(
        AddedToken(id, token, special=token in roles.values()) for token, id in vocab.items() if token
    )
    vocab = vocabulary.with_declared(vocab, config)
    model = models.WordLevel(raw(vocab), roles["unk_token"])
    spec = Spec(model, added, pre_tokenizers=(word_bpe.AT_SPACES,))
    return vocabulary.assembled(spec, vocab, cls, config)
