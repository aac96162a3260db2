"""Runs the manual's examples: `python` blocks as they are, and `pycon` blocks against the output they show.

The blocks of one page share their names. A page that loads a Hub name gets the zoo's copy of it.
In `console` blocks, the commands that need only the example tokenizer are run too.
"""

import doctest
import json
import re
import runpy
import shlex
from pathlib import Path

import pytest

import tokenloom
from tests import shared_data
from tokenloom.cli.app import main

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MANUAL = {
    page: page.read_text(encoding="utf-8") for page in sorted((*ROOT.glob("*.md"), *ROOT.glob("docs/*/*.md")))
}
PAGES = [page for page, text in MANUAL.items() if BLOCK.search(text)]
COMMAND = re.compile(r"^\$ tokenloom (\w+ example\b.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
NEEDS_MORE = {"|", ">", "<", "\\", "-f", "--file", "--corpus"}
COMMANDS = {
    line: shown
    for text in MANUAL.values()
    for line, shown in COMMAND.findall(text)
    if NEEDS_MORE.isdisjoint(line.split())
}
STAND_INS = {
    "openai-community/gpt2": "gpt2",
    "google-bert/bert-base-uncased": "bert-uncased",
    "google-t5/t5-small": "t5",
    "Qwen/Qwen3-0.6B": "qwen3",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, monkeypatch, tmp_path):
    text, real_load = MANUAL[page], tokenloom.load
    folders = {name: shared_data.zoo(folder) for name, folder in STAND_INS.items() if f'"{name}"' in text}
    monkeypatch.setattr(
        tokenloom, "load", lambda name, **options: real_load(folders.get(name, name), **options)
    )
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            exec(compile("\n" * line + block[2], str(page), "exec"), names)
            continue
        session = doctest.DocTestParser().get_doctest(block[2], names, page.name, str(page), line)
        report = []
        runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
        assert not runner.run(session, out=report.append, clear_globs=False).failed, "".join(report)
        names = session.globs


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_prints_what_its_page_shows(line, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main(shlex.split(line))
    out, err = capsys.readouterr()
    assert doctest.OutputChecker().check_output(COMMANDS[line], err + out, doctest.ELLIPSIS), err + out


def test_the_example_tokenizer_is_what_its_script_makes():
    for name, content in runpy.run_path(str(ROOT / "tools/generate_example.py"))["files"]().items():
        assert json.loads((Path(tokenloom.__file__).with_name("example") / name).read_bytes()) == content
