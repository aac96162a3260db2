import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from tokenizers import Tokenizer

import tokenloom
from tokenloom.cli.app import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=exit.value.code, out=out, err=err)

    return command


@pytest.fixture
def process(tmp_path):
    """Starts the command as a user would, for what needs real pipes, terminals or signals."""

    def process(*arguments, prelude=None, **streams):
        start = ["-m", "tokenloom"]
        if prelude:
            start = ["-c", f"{prelude}\nfrom tokenloom.cli.app import main\nmain()"]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        environment = os.environ | {"PYTHONIOENCODING": "ascii", "TERM": "xterm"}
        return subprocess.Popen(
            [sys.executable, *start, *arguments], cwd=tmp_path, env=environment, **streams
        )

    return process


@pytest.fixture(scope="session")
def example_oracle():
    return Tokenizer.from_file(str(Path(tokenloom.__file__).with_name("example") / "tokenizer.json"))
