"""Runs the manual's examples: `python` blocks as they are, and `pycon` blocks against the output they show.

The blocks of one page share their names. A page that loads a Hub name gets the zoo's copy of it.
In `console` blocks, the commands that need only the example tokenizer are run too, and so are the
examples in the source's docstrings.
"""

import ast
import doctest
import importlib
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
    page: page.read_text(encoding="utf-8")
    for page in sorted((*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")))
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
PACKAGE = Path(tokenloom.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}


def run_session(text, names, file, line):
    """Runs the `>>>` examples of a text on a copy of `names`, and returns that copy."""
    session = doctest.DocTestParser().get_doctest(text, names, file.name, str(file), line)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(session, out=report.append, clear_globs=False).failed, "".join(report)
    return session.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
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
        else:
            names = run_session(block[2], names, page, line)


@pytest.mark.parametrize("module", [name for name, path in MODULES.items() if b">>> " in path.read_bytes()])
def test_the_docstrings_examples_run(module, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)
    names = {**vars(importlib.import_module(module)), "tokenloom": tokenloom}
    # doctest's own finder passes over exports, whose `__module__` is "tokenloom", and fields' docstrings.
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        match node:
            case ast.Expr(ast.Constant(str(text))) if ">>> " in text:
                run_session(text, names, MODULES[module], node.lineno - 1)


def test_the_api_reference_lists_every_export():
    listed = re.findall(r"^::: tokenloom\.(\w+)$", MANUAL[ROOT / "docs/reference/api.md"], re.MULTILINE)
    assert sorted(listed) == sorted(tokenloom.__all__)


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
