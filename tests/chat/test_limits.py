"""Templates that could crash the process or outgrow it. They run in a child, under a cap on its memory."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")

CHILD = """
import json, resource, sys
import tokenloom
from tokenloom import limits, system

tok = tokenloom.load("example")
chat = [{"role": "user", "content": "tea"}]
tok.encode_chat(chat)
if used := system.memory_in_use().get(resource.RLIMIT_AS):
    resource.setrlimit(resource.RLIMIT_AS, (used + (500 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
for line in sys.stdin:
    template, limits.CHAT_SECONDS = json.loads(line)
    outcomes = []
    for method in (tok.render_chat, tok.encode_chat):
        try:
            method(chat, template=template)
            outcomes.append("rendered")
        except tokenloom.ChatError as error:
            outcomes.append(str(error))
    print(json.dumps(outcomes), flush=True)
"""


@pytest.fixture(scope="module")
def outcomes():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CHILD], **pipes) as child:

        def run(template, seconds=2.0):
            print(json.dumps([template, seconds]), file=child.stdin, flush=True)
            line = child.stdout.readline()
            assert line, f"The child ended with {child.wait()}."
            return json.loads(line)

        yield run


def repeated(step):
    return (
        "{% macro rest() %}{% set ns.b = varargs %}{% endmacro %}{% macro named() %}{% set ns.b = kwargs %}"
        "{% endmacro %}{% for _ in range(40000) %}" + step + "{% endfor %}"
    ).join(["{% set ns = namespace(a=[1]) %}", "{{ {ns.a: 1} | length }}"])


def numbered(statement, count):
    return "".join(statement.replace("#", str(number)) for number in range(count))


@pytest.mark.parametrize(
    "step",
    [
        *(
            "ns.a | select",
            "ns.a | reject",
            "ns.a | map('string')",
            "ns.a | selectattr('x')",
            "ns.a | unique",
        ),
        *(
            "ns.a | batch(1)",
            "ns.a | slice(1)",
            "ns.a | items",
            "[ns.a] | reverse",
            "[1] | select('ne', ns.a)",
        ),
        *("[ns.a]", "(ns.a,)", "{'a': ns.a}", "dict(a=ns.a)", "{'a': ns.a}.values()", "[ns.a] + []"),
        *("namespace(a=ns.a)", "cycler(ns.a)", "cycler(ns.a).items", "joiner(ns.a)", "[ns.a | select]"),
        *("rest(ns.a) or ns.b", "named(a=ns.a) or ns.b", "[ns.a][:]", "ns.a | batch(1) | list"),
    ],
)
def test_deep_values_are_refused(outcomes, step):
    for outcome in outcomes(repeated(f"{{% set ns.a = {step} %}}")):
        assert "limit of 100 levels" in outcome


@pytest.mark.parametrize(
    "step",
    [
        "{% set n = namespace() %}{% set n.a = ns.a %}{% set ns.a = n %}",
        "{% set ns.a = cycler(ns.a).next %}",
        "{% set ns.a = [ns.a].missing | select %}",
        "{% for x in [ns.a] %}{% set ns.a = loop | select %}{% endfor %}",
    ],
)
def test_chains_that_cannot_be_measured_do_not_crash(outcomes, step):
    for outcome in outcomes(repeated(step), 0.3):
        assert outcome == "rendered" or "limit" in outcome


def test_a_text_that_was_joined_many_times_is_written_and_freed(outcomes):
    step = "{% set ns.a = '' + ns.a %}"
    template = (
        "{% set ns = namespace(a=messages[0].content) %}{% for _ in range(99999) %}" + step + "{% endfor %}"
    )
    assert outcomes(template + "{{ ns.a }}", 20) == ["rendered"] * 2


def test_check_survives_a_deep_value(tmp_path):
    script = "import sys, tokenloom; tokenloom.load('example').save(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    (tmp_path / "chat_template.jinja").write_text(repeated("{% set ns.a = ns.a | select %}"))
    done = subprocess.run(
        [sys.executable, "-m", "tokenloom", "check", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "100 levels" in " ".join(done.stdout.split())


# Python hashes a number by its remainder modulo this prime.
COLLIDING = "range(0, 99999 * (2**61 - 1), 2**61 - 1)"


@pytest.mark.parametrize(
    "expression",
    [
        *("dict.fromkeys(keys)", "{}.fromkeys(keys)", "dict.fromkeys(keys | select)", "{}.keys() - keys"),
        *("dict(keys | batch(2, 0))", "namespace(keys | batch(2, 0))", "keys - {}.keys()"),
        *("({}.keys() - []).union(keys)", "({}.keys() - []).issubset(keys)"),
    ],
)
def test_colliding_keys_are_refused_before_they_are_hashed(outcomes, expression):
    for outcome in outcomes(f"{{% set keys = {COLLIDING} %}}{{{{ {expression} }}}}", 20):
        assert "makes a value beyond the limit" in outcome


BIG = "{% set big = (0,) * 900000 %}"
SLOW_OR_LARGE = {
    "unique": f"{{{{ {COLLIDING} | unique | list }}}}",
    "star": BIG + "{% macro f() %}{{ f(*varargs) }}{% endmacro %}{{ f(*big) }}",
    "star doubling": "{% macro f() %}{{ f(varargs, varargs) }}{% endmacro %}{{ f() }}",
    "star of text": "{{ cycler(*('緑' * 16000000)) }}",
    "star in a filter": "{{ '' | format(*('緑' * 16000000)) }}",
    "many arguments": "{% macro f() %}{{ f(" + "1," * 10000 + ") ~ varargs }}{% endmacro %}{{ f() }}",
    "variables": numbered("{% set a# = 1 %}", 9000),
    "variables and branches": numbered("{% set a# = 1 %}", 900) + "{% if a %}{% endif %}" * 3000,
    "variables and scopes": numbered("{% set a# = 1 %}", 900)
    + numbered("{% block b# scoped %}{% endblock %}", 2000),
    "lookups": BIG + "{% set x = {}[big] %}" * 1000,
    "keys": BIG + "{{ {" + "big: 1," * 2000 + "} }}",
    "suspended filters": BIG + numbered("{% set a# = big | slice(9) %}{% set x = a# | first %}", 500),
    "characters": "{% set s = '緑' * 900000 %}" + numbered("{% set a# = s | list %}", 500),
    "texts": numbered("{% set a# = 'a' * 16000000 %}", 500),
    "format fields": "{{ ('{0.a}' * 9999).format(namespace(a='a' * 9999999)) }}",
}


@pytest.mark.parametrize("name", SLOW_OR_LARGE)
def test_time_and_memory_limits_hold(outcomes, name):
    for outcome in outcomes(SLOW_OR_LARGE[name], 0.25):
        assert "limit" in outcome
