"""Compares every class with transformers 4.57, and records its results for test_classes.py: `make classes`.

With folders as arguments, it compares those instead.
"""

import hashlib
import json
import re
import sys
import tempfile
import warnings
from pathlib import Path

import tokenloom
from tests.formats import class_folders
from tokenloom.formats.hf_classes import CLASSES, shapes

RECORD = Path(__file__).with_name("classes_recorded.json")
_RUST = shapes.WordPiece | shapes.ByteLevelBpe


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def digest_of_files(folder):
    return digest([path.read_bytes() for path in sorted(folder.iterdir())])


def compared(name, results):
    """Without what the manual lists as departures."""
    departs = {
        # The class decodes each token but the blanks, and then leaves out every other one.
        "Vits": "decoded",
        # It decodes to a dict, or bytes as Latin-1.
        "Mgpstr": "decoded",
        "Dia": "decoded .*[^ -~]",
        # It leaves out the second text.
        "Blenderbot": "pair",
        # With `add_bos_token`, only the class in Python gives the second text a BOS.
        "GPT2": "pair",
        # Its files are read here as GPT-2's, without NFC: transformers 4.57 has no way of its own.
        "GPTNeoX": "naïve",
        # The class turns each ▁ of a text into a space, and so misses its own tokens.
        "CodeLlama": ".*▁<|zork\n",
        # Without `legacy`, it puts a ▁ before an added token that starts the text, unless that is special.
        "Llama": "zork\n",
        # It cleans up spaces after decoding, which the comparison switches off.
        "ProphetNet": "decoded",
    }
    return {key: value for key, value in results.items() if not re.match(departs.get(name, "(?!)"), key)}


def ours(name, folder, special):
    with warnings.catch_warnings(action="ignore"):
        tokenizer = tokenloom.load(folder)
    results = class_folders.results(lambda *texts: tokenizer.encode(*texts).ids, tokenizer.decode, special)
    return compared(name, results)


def oracle_of(name, folder):
    import transformers

    model = CLASSES[name].model
    # Python's classes run on sentencepiece itself. For lists of tokens, AutoTokenizer's choice counts.
    is_fast = isinstance(model, _RUST) or (
        isinstance(model, shapes.WordBpe) and model.split.startswith("bert")
    )
    is_fast |= (folder / "tokenizer.json").exists()
    fast = getattr(transformers, f"{name}TokenizerFast", None) if is_fast else None
    if name == "GPTNeoX":
        fast.slow_tokenizer_class = transformers.GPT2Tokenizer
    oracle = (fast or getattr(transformers, f"{name}Tokenizer")).from_pretrained(folder)
    oracle._switch_to_input_mode()
    return oracle


def theirs(name, folder):
    oracle = oracle_of(name, folder)
    added = [token.content for _, token in sorted(oracle.added_tokens_decoder.items())]
    special = list(dict.fromkeys(added[:6] + added[-2:]))

    def decode(ids):
        options = {"clean_up_tokenization_spaces": False, "skip_special_tokens": name != "Wav2Vec2CTC"}
        ids = [id for id in ids if name != "Wav2Vec2CTC" or id != oracle.unk_token_id]
        return oracle.decode(ids, **options)

    return special, compared(name, class_folders.results(oracle.encode, decode, special))


def compare(case, name, folder):
    special, expected = theirs(name, folder)
    found = ours(name, folder, special)
    wrong = [key for key in expected if found[key] != expected[key]]
    for key in wrong[:2]:
        print(f"{case}: {key[:40]!r} of {len(wrong)}\n  {expected[key]!r:.150}\n  {found[key]!r:.150}")
    return not wrong, [digest_of_files(folder), special, digest(expected)]


def compare_saved(case, name, folder):
    """As a fine-tuner leaves it: with new tokens, and the config that transformers writes."""
    oracle = oracle_of(name, folder)
    # VITS filters a text by characters before it looks for tokens.
    if name != "Vits":
        oracle.add_tokens(["zork"])
        oracle.add_special_tokens({"additional_special_tokens": [*oracle.additional_special_tokens, "<new>"]})
    if name in ("Camembert", "Nllb", "XLMRoberta", "ByT5", "Llama", "Marian"):
        oracle.pad_token = oracle.eos_token
    with tempfile.TemporaryDirectory() as saved:
        oracle.save_pretrained(saved)
        return compare(f"{case}, saved", name, Path(saved))


def compare_converted(case, name, folder):
    """With the tokenizer.json of the fast class, whose template has another language than the config."""
    import transformers

    config = json.loads((folder / "tokenizer_config.json").read_bytes())
    with tempfile.TemporaryDirectory() as saved:
        fast = getattr(transformers, f"{name}TokenizerFast").from_pretrained(folder)
        fast.src_lang = fast.additional_special_tokens[1]
        fast.save_pretrained(saved)
        Path(saved, "tokenizer_config.json").write_text(json.dumps(config))
        return compare(f"{case}, converted", name, Path(saved))


def class_names():
    """Of every tokenizer class in the source of transformers."""
    import transformers

    source = "".join(
        path.read_text() for path in Path(transformers.__file__).parent.rglob("tokenization_*.py")
    )
    names = set(re.findall(r"^class (\w+)Tokenizer(?:Fast)?\(", source, re.MULTILINE))
    return sorted(names - {"PreTrained"} | {"Rag"})


def manual_tables():
    """The rows of the two tables in docs/reference/classes.md."""
    run, refused = {}, {}
    for name, cls in sorted(CLASSES.items(), key=lambda item: item[0].lower()):
        if cls.model is not None:
            run.setdefault(", ".join(f"`{file}`" for file in cls.files.split()) or "None", []).append(name)
        for need in cls.needs:
            what = f"{need.what} | {'Refused' if need.despite_file else 'Runs'}"
            refused.setdefault((what, f", by `{need.key}`" if need.key else ""), []).append(name)
    return (
        "".join(f"| {files} | {', '.join(names)} |\n" for files, names in run.items()),
        "".join(
            f"| {', '.join(names) if len(names) < 9 else 'Bert and its like'}{key} | {what} |\n"
            for (what, key), names in sorted(refused.items(), key=lambda item: bool(item[0][1]))
        ),
    )


def main(folders):
    import transformers

    assert transformers.__version__.startswith("4.57."), "Run this with transformers 4.57."
    transformers.logging.set_verbosity_error()
    outcomes, agreeing = {}, []
    for folder in map(Path, folders):
        name = json.loads((folder / "tokenizer_config.json").read_bytes())["tokenizer_class"]
        outcomes[folder] = compare(folder.name, name.removesuffix("Fast").removesuffix("Tokenizer"), folder)
    if not folders:
        for case, (name, settings) in class_folders.cases().items():
            with tempfile.TemporaryDirectory() as folder:
                outcomes[case] = compare(case, name, class_folders.write(name, settings, Path(folder)))
                if name in ("MBart", "MBart50", "Nllb", "SeamlessM4T"):
                    agreeing.append(compare_converted(case, name, Path(folder))[0])
                if name != "Splinter":  # It cannot load what it has saved.
                    agreeing.append(compare_saved(case, name, Path(folder))[0])
        rows = {"classes": " ".join(class_names())} | {case: row for case, (_, row) in outcomes.items()}
        lines = (f"{json.dumps(case)}: {json.dumps(row)}" for case, row in rows.items())
        RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    agreeing += [agrees for agrees, _ in outcomes.values()]
    print(f"{sum(agreeing)} of {len(agreeing)} folders agree.")
    return int(not all(agreeing))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
