import json
import re
import shlex
from pathlib import Path

import pytest

from tests.checking.files import added, config, healthy, id_of, oracle, without
from tests.shared_data import sample, zoo
from tokenloom.checking.registry import CODES

ROOT = Path(__file__).parents[2]


def test_check_prints_each_part_of_a_finding(command, folder):
    place = folder(without(healthy(), "~")).name
    result = command("check", place)
    assert result.status == 1
    assert re.fullmatch(
        rf"error\[dropped-text\]: .* 7E, .*\n +--> {place}/tokenizer.json: \$.model.vocab\n"
        rf" +example: '~' encodes to \[\].*\n +fix: .*\n +repair: .*--fix dropped-text.*\n\n"
        rf"{place}: 1 error.\n",
        result.out,
    )
    (finding,) = json.loads(command("check", place, "--json").out)
    assert (finding["code"], finding["severity"], finding["example"]) == ("dropped-text", "error", "~")


def test_findings_are_coloured_by_the_same_rule_as_other_output(command, folder, monkeypatch):
    place = folder(without(healthy(), "~")).name
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert command("check", place).out.startswith("\x1b[1;31merror[dropped-text]\x1b[0m: ")


def test_the_status_of_check(command, folder):
    noted = folder(healthy(), tokenizer_config=config(pad_token="</s>"))
    warned = folder(healthy(author="me"))
    assert command("check", noted).status == 0
    assert command("check", noted, warned).status == 1
    assert command("check", warned, "--ignore", "malformed-file").status == 0
    for mistake in (["absent/tokenizer.json"], [noted, "--ignore", "x"], [noted, "--field", "body"]):
        result = command("check", *mistake)
        assert (result.status, result.out, result.err[:6]) == (2, "", "error:")


def test_check_names_the_first_line_of_a_corpus_that_is_hit(command, folder, tmp_path):
    (tmp_path / "own.jsonl").write_text('{"body": "tea"}\nbad\n{"body": "a ~"}\n')
    arguments = ("check", folder(without(healthy(), "~")), "--corpus", "own.jsonl", "--field", "body")
    assert command(*arguments).status == 2
    assert (
        "drops 1 of 6 bytes (16.67%), first in own.jsonl, line 3"
        in command(*arguments, "--skip-bad-rows").out
    )


def test_a_files_text_cannot_steer_the_terminal_or_forge_a_line(command, folder):
    template = "{{ raise_exception('\x1b[2J\\nnote[forged]') }}"
    place = folder(
        healthy(added_tokens=[added(3, "\x1b[2J\n")]), tokenizer_config={"chat_template": template}
    )
    out = command("check", place).out + command("diff", place, "example").out
    assert "chat-template-fails" in out
    assert "\x1b" not in out
    assert "\nnote[forged]" not in out


def test_the_hook_checks_each_changed_folder_once(command, folder):
    hook = dict(re.findall(r"(\w+): (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text()))
    place = folder(healthy(), tokenizer_config=config(pad_token="[PAD]"), other={}).name
    changed = [f"{place}/{name}.json" for name in ("tokenizer", "tokenizer_config", "other")]
    changed = [name for name in changed if re.search(hook["files"], name)]
    result = command(*shlex.split(hook["entry"])[1:], *changed, "--json")
    assert (len(changed), result.status) == (2, 1)
    assert [finding["code"] for finding in json.loads(result.out)] == ["missing-role-token"]


def test_repair_says_what_it_changed_and_what_is_left(command, folder):
    place = folder(without(healthy(author="me"), "~"))
    safe = command("repair", place, "--output", "safe")
    assert (safe.status, safe.out.split(":")[0]) == (1, "fixed[malformed-file]")
    assert "--> safe/tokenizer.json" in safe.out
    grown = command("repair", place, "-o", "grown", "--fix", "dropped-text")
    assert grown.status == 0
    assert f"embeddings must grow to at least {id_of(healthy(), '<pad>') + 1} rows" in grown.out
    assert json.loads(command("repair", "grown", "-o", "again", "--json").out)["changes"] == []
    assert command("repair", place, "-o", "grown").status == 2
    assert "nothing was written" in command("repair", folder("<html>"), "-o", "none").out


def test_diff_tells_its_three_verdicts_apart(command, folder, tmp_path):
    plain, lower = healthy(), healthy(normalizer={"type": "Lowercase"})
    same = command("diff", folder(plain), folder(plain))
    assert (same.status, same.out[:15]) == (0, "Proved the same")
    twice = healthy(normalizer={"type": "Sequence", "normalizers": [lower["normalizer"]] * 2})
    assert "No difference found" in command("diff", folder(lower), folder(twice)).out
    (tmp_path / "own.txt").write_text("THE TEA")
    different = command("diff", folder(plain), folder(lower), "--corpus", "own.txt")
    assert different.status == 1
    assert "The shortest text found is 'A'" in different.out
    ratios = (len(oracle(document).encode("THE TEA")) / 7 for document in (plain, lower))
    assert re.search("tokens per byte +{:.4f} +{:.4f}".format(*ratios), different.out)
    assert json.loads(command("diff", folder(plain), folder(lower), "--json").out)["example"]["text"] == "A"


@pytest.mark.parametrize("place", ["docs/reference/findings.md", "tests/checking/test_*.py"])
def test_every_code_is_in_the_manual_and_tested(place):
    text = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob(place))
    if place.endswith(".md"):
        assert sorted(re.findall(r"^### (.*)", text, re.MULTILINE)) == sorted(CODES)
    else:
        assert [code for code in CODES if f'"{code}"' not in text] == []


SHOWN = {
    line: output
    for page in ("README.md", "docs/guides/check.md")
    for line, output in re.findall(
        r"^\$ tokenloom ((?:check|repair|diff) .*)\n((?:(?!```).*\n)*)",
        (ROOT / page).read_text(encoding="utf-8"),
        re.MULTILINE,
    )
}


@pytest.mark.parametrize("line", SHOWN)
def test_the_manual_shows_real_output(command, tmp_path, line):
    for place in (*map(zoo, ("minilm", "smollm2", "t5", "flan-t5")), sample("byte-unigram")):
        (tmp_path / place.name).symlink_to(place)
    assert command(*line.split()).out == SHOWN[line]
