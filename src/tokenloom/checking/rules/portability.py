"""What a config asks of the program that loads it."""

from collections.abc import Iterator

from tokenloom.checking import edits
from tokenloom.checking.context import Loaded, Subject
from tokenloom.checking.finding import Diagnostic, Draft, Fix
from tokenloom.checking.rules.roles import model_setting
from tokenloom.formats.config_files import CONFIG
from tokenloom.formats.fields import quoted
from tokenloom.formats.hf_classes import GENERIC_CLASS


def placeholder_length(subject: Subject) -> Iterator[Diagnostic]:
    length = subject.config.raw.get("model_max_length")
    if subject.config.max_length is not None or not isinstance(length, int | float) or length < 1:
        return
    known, _ = model_setting(subject, "max_position_embeddings", "n_positions")
    edit = edits.set_keys(CONFIG, {"model_max_length": known})
    yield Diagnostic(
        "placeholder-length",
        "note",
        subject.in_file(CONFIG, "$.model_max_length"),
        "The length limit is a placeholder, so `truncation=True` has no length to cut to.",
        f"Set it to the model's context length{f', which config.json gives as {known}' if known else ''}.",
        remedies=(Fix(f"set `model_max_length` to {known}", edit, is_safe=False),) if known else (),
    )


def remote_code(subject: Subject) -> Iterator[Diagnostic]:
    table = subject.config.raw.get("auto_map")
    named = table.get("AutoTokenizer") if isinstance(table, dict) else table
    classes = [name for name in (named if isinstance(named, list) else [named]) if isinstance(name, str)]
    if not classes:
        return

    def edit(draft: Draft) -> None:
        del draft.documents[CONFIG]["auto_map"]

    remedy = Fix(
        f"deleted `auto_map`, and set the class to {GENERIC_CLASS}",
        edits.together(edit, generic_class(subject)),
        is_safe=False,
    )
    yield Diagnostic(
        "remote-code",
        "warning",
        subject.in_file(CONFIG, "$.auto_map"),
        f"The config names the Python code {quoted(classes[-1])}, which transformers must be trusted to run "
        "and tokenloom never runs, so its ids cannot be confirmed.",
        f"If a tokenizer.json gives the same ids, delete `auto_map` and use the class {GENERIC_CLASS}.",
        remedies=(remedy,) if isinstance(subject, Loaded) else (),
    )


def newest_only(subject: Subject) -> Iterator[Diagnostic]:
    raw = subject.config.raw
    if raw.get("tokenizer_class") == "TokenizersBackend":
        yield Diagnostic(
            "needs-transformers-5",
            "warning",
            subject.in_file(CONFIG, "$.tokenizer_class"),
            "The class TokenizersBackend is new in transformers 5, so transformers 4 cannot load the folder.",
            f"Write {GENERIC_CLASS}, which is the same class and which both know.",
            remedies=(Fix(f"set the class to {GENERIC_CLASS}", generic_class(subject), is_safe=False),),
        )
    if raw.get("extra_special_tokens") and isinstance(raw["extra_special_tokens"], list):

        def edit(draft: Draft) -> None:
            config = draft.documents[CONFIG]
            tokens = [*(config.get("additional_special_tokens") or ()), *config.pop("extra_special_tokens")]
            config["additional_special_tokens"] = [t for i, t in enumerate(tokens) if t not in tokens[:i]]

        yield Diagnostic(
            "needs-transformers-5",
            "warning",
            subject.in_file(CONFIG, "$.extra_special_tokens"),
            "`extra_special_tokens` is a list, where transformers 4 expects an object and fails.",
            "Call the list `additional_special_tokens`, which both versions read.",
            remedies=(Fix("renamed the list to `additional_special_tokens`", edit, is_safe=False),),
        )


def generic_class(subject: Subject) -> edits.Edit:
    """What the former class supplied in code is written out."""
    config, own = subject.config, subject.parts.config
    values: dict[str, object] = {
        r: t for r, t in config.special_tokens.items() if r not in own.special_tokens
    }
    if config.padding_side != own.padding_side:
        values["padding_side"] = config.padding_side
    return edits.set_keys(CONFIG, values | {"tokenizer_class": GENERIC_CLASS})
