"""Only a hint's option becomes a flag, and only one that the running command has."""

from pathlib import Path

import pytest
from tokenizers import Tokenizer, models

import tokenloom
from tokenloom.errors import Hint, TokenloomError, TokenloomWarning, warn


@pytest.mark.parametrize("folder", ["runs/strict=True/", "overwrite=True/", "texts[0]/"])
def test_a_path_is_printed_as_it_is(command, folder):
    path = f"{folder}a.txt"
    assert path in command("count", "example", "-f", path).err
    Path(folder).mkdir(parents=True)
    Path(path).write_text("ax\n")
    Tokenizer(models.BPE({"a": 0}, [])).save("small.json")
    arguments = "count", "small.json", "-f", path, "--format", "lines"
    warning = command(*arguments).err
    assert f"of {path}, line 1." in warning and "Pass --strict to" in warning
    assert command(*arguments, "--strict").err.startswith(f"error: {path}, line 1: ")


@pytest.mark.parametrize(
    ("arguments", "option", "advice"),
    [
        ("count example a", "strict=True", "Pass --strict."),
        ("count example a --json", "strict=True", "Pass --strict."),
        ("info example", "strict=True", "Give up."),
        ("prune example -o out -", "overwrite=True", "Pass --force."),
        ("count example a", "overwrite=True", "Give up."),
        ("count example a", "replace_invalid=True", "Give up."),
        ("diff example example", "`config`", "Give up."),
        ("pack example a --format llmc -o out", "add_special_tokens=False", "Pass --no-special-tokens."),
    ],
)
def test_errors_and_warnings_name_only_flags_of_the_command(command, monkeypatch, arguments, option, advice):
    def load(*_, **__):
        hint = Hint("Pass {option}.", option, "Give up.")
        warn(TokenloomWarning(f"Odd {option}.", hint=hint))
        raise TokenloomError(f"Bad {option}.", hint=hint)

    monkeypatch.setattr(tokenloom, "load", load)
    assert command(*arguments.split()).err.splitlines() == [
        f"warning: Odd {option}. {advice}",
        f"error: Bad {option}. {advice}",
    ]
