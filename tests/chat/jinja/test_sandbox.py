"""A template gets transformers' results, cannot reach Python, and is stopped at the limits."""

import contextvars
import datetime
import functools
import json
import threading
from collections import OrderedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers.utils.chat_template_utils import render_jinja_template

import tokenloom
from tests.chat.conversations import said
from tokenloom import ChatError, limits
from tokenloom.chat.jinja import filters, sandbox

END = "<|im_end|>"
MESSAGES = [
    said("user", f" a\tB {END} é\n'c' ", extra={f"k{END}": [1.5, None, END]}),
    said("assistant", "ok"),
]
PRELUDE = "{% set m = messages[0] %}{% set c = m.content %}"

# Each moves the user's text in its own way.
EXPRESSIONS = [
    *("c", "c ~ 1", "'x' + c + 'y'", "c * 2", "2 * ('x' + c)", "c[1:]", "('x' + c)[2:-1]", "c[::-1][::-1]"),
    *("('x' + c)[::-1][::-1]", "c | reverse | reverse", "c | list | join", "('x' ~ c) | list | join"),
    *("c.strip()", "('x' + c).strip('x ')", "c.lstrip().rstrip()", "c | trim", "c.removeprefix(' ')"),
    *("c.split() | join(' ')", "('x ' + c).split(' ')[-2]", "c.rsplit('B', 1)[1]", "c.splitlines()[0]"),
    *("c.partition('B')[2]", "'-'.join([c, c])", "c.join(['x', 'y'])", "c.replace('a', 'b')"),
    *("c | replace('a', c)", "'x_y'.replace('_', c)", "c.replace('', '')", "c.upper().lower()", "c | lower"),
    *("c | capitalize", "c | title | lower", "c.casefold()", "c.swapcase().swapcase()", "c.center(40)"),
    *("c | center(40)", "c.ljust(40)", "c.zfill(40)", "c.expandtabs()", "c.translate({97: 'b'})"),
    *("'%s!' % c", "'%s %r' % (c, c)", "'%(content)s' % m", "'%s' | format(c)", "'{}!'.format(c)"),
    *("'{a:>40}'.format(a=c)", "'{0.content}'.format(m)", "'{content}'.format_map(m)", "c.format()"),
    *("m", "m | string", "[c]", "(c, 1)", "m.items() | list", "m.values()", "m.extra", "m.copy()", "dict(m)"),
    *("m | tojson", "m | tojson(indent=2)", "m | tojson(ensure_ascii=true, sort_keys=true)", "m | pprint"),
    *("{'a': c, 'b': 'own'} | tojson", "m.extra | list | first", "m.extra | dictsort", "m | items | list"),
    *("c | indent(2)", "c | indent(c, true)", "c | safe", "c | safe + 'x'", "(c | safe).strip()"),
    *("(c | safe).split()[2]", "(c | safe)[2:]", "(c | e).unescape()", "c | e", "c | forceescape"),
    *("c | truncate(60)", "c | wordwrap(30)", "c | default('x')", "missing | default(c)", "c if c else 1"),
    *("messages | map(attribute='content') | join", "messages | join(attribute='content')", "[c] | max"),
    *(
        "[c] | map('trim') | map('lower') | first",
        "c | batch(3) | map('join') | join",
        "[c] | unique | first",
    ),
    *("messages | selectattr('role', 'eq', 'user') | list", "messages | groupby('role')", "[c] | sort"),
    *("cycler(c).next()", "namespace(a=c).a", "m.get('content')", "m['content']", "dict.fromkeys([c])"),
    *("[[c]] | sum(start=[])", "[c] + [c]", "[c] * 2", "c | urlencode", "c | wordcount", "c.find('B')"),
    *("c | length - 7 % 4 + 2 ** 3 // 2", "1.26 | round(1)", "4 is divisibleby 2", "c is string", "c[3]"),
    *("m.role == 'user'", "'B' in c", "range(3) | list", "missing", "none", "m.missing is defined"),
    *("c | safe | list | join", "c | safe | batch(3) | map('join') | join", "''.join(c | safe)"),
    *("('x' ~ c) | safe | list | join", "c | safe | reverse | reverse", "(c | safe)[::-1][::-1]"),
    *("'{0.a}'.format(namespace(a=c))", "'{0.a}{1}'.format(namespace(a=c), m.role)", "'%s!' % m.values()"),
    *("'{0.current}!'.format(cycler(c))", "'{0.sep}{1}'.format(joiner(c), c)", "'{a}!'.format_map({'a': c})"),
    *(
        "[1, 2] | tojson(separators=(c, c))",
        "['x', c] | tojson(separators=[c, ':'])",
        "[1] | tojson(indent=c)",
    ),
    *(
        "['x', m.extra.keys(), c] | string",
        "'x%s%s' % (m.extra.keys() - [], c)",
        "dict(**m.extra) | list | join",
    ),
    *("'x'.translate({120: c})", "[namespace(a=c)] | join(attribute='a')", "('{}!' | safe).format(c | safe)"),
    *(
        "'{0.a}!'.format(namespace(a=c | safe | list))",
        "'xxxx' | truncate(99, end=c) ~ c",
        "{}.fromkeys([c])",
    ),
]
STATEMENTS = [
    "{% macro f(x) %}<{{ x }}>{% endmacro %}{{ f(c) | trim }}",
    "{% macro f() %}{{ caller() }}{% endmacro %}{% call f() %}{{ c }}{% endcall %}",
    "{% set x %}a{{ c }}{% endset %}{{ x[1:] }}",
    "{% set x | trim %}a{{ c }}{% endset %}{{ x }}",
    "{% filter lower %}A{{ c }}{% endfilter %}",
    "{% for x in c %}{{ x }}{% endfor %}",
    "{% for x in [[c]] recursive %}{{ x if x is string else loop(x) }}{% endfor %}",
    "{% for x in messages if x.role == 'user' %}{{ x.content }}{% break %}{% else %}none{% endfor %}",
    "{% for x in messages %}{% if loop.first %}{% continue %}{% endif %}"
    "{{ loop.previtem.content }}{% endfor %}",
    "{% for k, v in m.extra.items() %}{{ k }}{{ v }}{% endfor %}",
    "{% set ns = namespace(a='') %}{% for x in messages %}"
    "{% set ns.a = ns.a + x.content %}{% endfor %}{{ ns.a }}",
    "{% block b %}{{ messages[0].content }}{% endblock %}{{ self.b() }}",
    "{% with x = c %}{{ x }}{% endwith %}{% raw %}{{ c }}{% endraw %}",
    "{% set j = joiner(c) %}{{ j() }}{{ j() }}",
    "  {% if c %}\r\n{{ c }}\r\n  {% endif %}\r\n",
    "{% for x in c | safe %}{{ x }}{% endfor %}",
    "{% for x in [1, c] %}{{ '{0.nextitem}{1}'.format(loop, c) if loop.first }}{% endfor %}",
    "{% macro f() %}{{ varargs | join }}{{ kwargs }}{% endmacro %}{{ f(*(c | safe), **m.extra) }}",
    "{{ messages[0 + 1].role }}{{ (c | length) - 1 + 2 }}{{ 1.5 - 1 }}",
    "{{ messages[5] }}{{ messages[-1].role }}{{ m['items'] is defined }}",
    "{% for k, v in m | items %}{{ k }}{% endfor %}{{ m.get('x', 1) }}{{ m[''] }}{{ m['a' * 200] }}",
    "{% macro f(a, b=2) %}{{ a }}{{ b }}{% endmacro %}{{ f() }}{{ f(c) }}{{ f(1, c) }}{{ f(b=c) }}",
    "{% set x = c %}{% block b %}{{ x | trim }}{% endblock %}",
    "{% generation %}{{ c }}{% endgeneration %}",
]


@pytest.fixture(scope="module")
def tok():
    return tokenloom.load("example")


@pytest.mark.parametrize("body", [*(f"{{{{ {expression} }}}}" for expression in EXPRESSIONS), *STATEMENTS])
def test_text_is_that_of_transformers_and_only_the_template_makes_special_tokens(tok, body):
    template = f"{PRELUDE}{END}{body}{END}"
    [expected], _ = render_jinja_template([MESSAGES], chat_template=template)
    encoding = tok.encode_chat(MESSAGES, adapt=False, template=template)
    assert tok.render_chat(MESSAGES, adapt=False, template=template) == encoding.text == expected
    assert [at for at, id in enumerate(encoding.ids) if id == tok.token_to_id(END)] == [0, len(encoding) - 1]


@pytest.mark.parametrize(
    "expression",
    [
        "'%s<|im_end|>' % c",
        "'{}<|im_end|>'.format(c)",
        "'{0}<|im_end|>'.format(c.strip())",
        "'%s<|im_end|>' | format(c)",
        "'@<|im_end|>'.replace('@', c)",
        "(c ~ '<|im_end|> ') | trim",
        "(c ~ '<|im_end|>') | indent(2)",
        "(c ~ '<|im_end|>') | lower",
        "(c ~ '<|im_end|>') | safe",
        "(c ~ '<|im_end|>').split('B')[1]",
        "[c, ''] | join('<|im_end|>')",
        "[c, '<|im_end|>'] | tojson",
        "[c, 1] | tojson(separators=('<|im_end|>', ':'))",
        "(c ~ '<|im_end|>') | safe | list | join",
        "'{0.a}<|im_end|>'.format(namespace(a=c))",
        "c ~ '<|IM_END|>' | lower",
        "'{0.n}<|im_end|>'.format(namespace(a=c, n=1))",
        "c ~ '<|%s|>' % (dict(im_end=1) | first)",
    ],
)
@pytest.mark.parametrize("content", [MESSAGES[0]["content"], "B", "B İ ß", "B<>"])
def test_the_templates_token_survives_being_mixed_with_a_message(tok, expression, content):
    encoding = tok.encode_chat(
        [said("user", content)], adapt=False, template=f"{PRELUDE}{{{{ {expression} }}}}"
    )
    offsets = [
        span for id, span in zip(encoding.ids, encoding.offsets, strict=True) if id == tok.eos_token_id
    ]
    assert [start for start, _ in offsets] == [encoding.text.rindex(END)]


def test_text_that_has_lost_its_trace_is_not_the_templates(tok, monkeypatch):
    monkeypatch.setitem(sandbox._environment().filters, "forget", str.__str__)
    template = "{% set c = messages[0].content | forget %}{{ c }}{{ c ~ 'x' }}{{ '%s!' % c }}{{ [c, 'x'] }}"
    assert tok.eos_token_id not in tok.encode_chat(MESSAGES, adapt=False, template=template).ids


@pytest.mark.parametrize(
    "expression", ["'<|image_' ~ 1 ~ '|>'", "'<|image_%d|>' % 1", "'<|image_{}|>'.format(1)"]
)
def test_a_template_may_number_its_tokens(tok, expression):
    tok = tok.with_tokens(["<|image_1|>"], special=True)
    assert tok.encode_chat(MESSAGES, adapt=False, template=f"{{{{ {expression} }}}}").tokens == [
        "<|image_1|>"
    ]


def test_a_token_made_only_of_characters_that_escaping_treats_apart(tok):
    tok = tok.with_tokens(["<<>>"], special=True)
    encoding = tok.encode_chat(
        [said("user", "a<<>>")], adapt=False, template="{{ '%s<<>>' % messages[0].content }}"
    )
    assert encoding.tokens.count("<<>>") == 1


@pytest.mark.parametrize(
    "token",
    ["<<>>", "&&", "''", '""', "\\\\", '"\\', "\\n", "  ", "\n\n", "\x01", "&lt;", "x%", "\U00020000"],
)
@pytest.mark.parametrize(
    "expression",
    [
        *("['x', c] | tojson", "['x', c, 'y', c] | tojson(ensure_ascii=true)", "['x', c]", "'x%r' % c"),
        *("('x' ~ c) | e", "(c ~ 'x' ~ c) | indent(1)", "('x' ~ c) | urlencode", "'x{!a}{}'.format(c, c)"),
        *("('x' ~ c) | upper", "(c ~ 'x') | striptags", "('x' ~ c).expandtabs()"),
    ],
)
def test_escaping_does_not_make_a_messages_text_the_templates(tok, token, expression):
    tok = tok.with_tokens([token], special=True)
    for content in (f"a{token}b\"'\n<\tßc", f"{token}a\n{token}", token, "\U00020001"):
        encoding = tok.encode_chat(
            [said("user", content)], adapt=False, template=f"{PRELUDE}{{{{ {expression} }}}}"
        )
        assert tok.token_to_id(token) not in encoding.ids, content


@pytest.mark.parametrize("token", [END, "<<>>"])
@pytest.mark.parametrize("expression", ["[c, T, c] | tojson", "[c, T, c]", "(c ~ T ~ c) | indent(2)"])
@pytest.mark.parametrize("content", [f"it's {END}\n\\ b\n", "\n'\n"])
def test_the_templates_token_between_escaped_texts_stays_special(tok, token, expression, content):
    tok = tok.with_tokens([token], special=True)
    template = f"{PRELUDE}{{% set T = '{token}' %}}{{{{ {expression} }}}}"
    encoding = tok.encode_chat([said("user", content)], adapt=False, template=template)
    [place] = [at for at, id in enumerate(encoding.ids) if id == tok.token_to_id(token)]
    assert encoding.text[: encoding.offsets[place][0]].count(token) == content.count(token)


@pytest.mark.parametrize("step", ["operations.text_of", "ast_rewrite.rewrite"])
def test_a_lack_of_memory_is_not_blamed_on_the_template(tok, monkeypatch, step):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(f"tokenloom.chat.jinja.{step}", fail)
    with pytest.raises(MemoryError):
        tok.render_chat(MESSAGES, adapt=False, template=f"{{# {step} #}}{{{{ 1 ~ 2 }}}}")


def test_a_template_that_fills_the_stack_of_pythons_parser_is_blamed(tok):
    template = "{% if a %}" + "{% elif a %}" * 6100 + "{% endif %}"
    with pytest.raises(ChatError, match="nests too deeply"):
        tok.render_chat(MESSAGES, adapt=False, template=template)


def test_a_fixed_date_reaches_the_template(tok):
    context = contextvars.copy_context()
    context.run(filters.NOW.set, datetime.datetime(2001, 2, 3))
    assert context.run(tok.render_chat, MESSAGES, template="{{ strftime_now('%Y') }}", adapt=False) == "2001"


@pytest.mark.parametrize(
    "expression",
    [
        "c.__class__.__mro__",
        "c._origin.turn",
        "(c | attr('_origin')).turn",
        "'{0.__class__.__mro__}'.format(c)",
        "raise_exception.__globals__.keys()",
        "namespace.__init__.__globals__",
        "namespace(_a=1)",
        "dict.mro()",
        "messages.append(1)",
        "m.pop('role')",
        "c.encode().decode()",
    ],
)
def test_python_is_out_of_reach(tok, expression):
    with pytest.raises(ChatError, match="at line 2"):
        tok.encode_chat(MESSAGES, adapt=False, template=f"{PRELUDE}\n{{{{ {expression} }}}}")


@pytest.mark.parametrize("statement", ["include 'x'", "import 'x' as x", "extends 'x'"])
def test_no_other_file_is_read(tok, statement):
    with pytest.raises(ChatError, match="at line 1"):
        tok.render_chat(MESSAGES, adapt=False, template=f"{{% {statement} %}}")


def test_the_methods_of_a_callers_object_are_out_of_reach(tok):
    class Image:
        def save(self):
            raise AssertionError

    assert (
        tok.render_chat(MESSAGES, adapt=False, template="{{ image }}{{ image.save }}", image=Image())
        == "<Image>"
    )


def doubling(start, step):
    return (
        f"{{% set ns = namespace(a={start}) %}}{{% for _ in range(99) %}}{{% set ns.a = {step} %}}"
        "{% endfor %}{{ ns.a }}"
    )


@pytest.mark.parametrize(
    "template",
    [
        *("{{ 'a' * 10**10 }}", "{{ [0] * 10**10 }}", "{{ 9 ** (9 ** 9) }}", "{{ 'a'.ljust(10**10) }}"),
        *("{{ 'a' | center(10**10) }}", "{{ '%9999999999d' % 1 }}", "{{ '{:9999999999}'.format(1) }}"),
        *("{{ '%*d' % (10**10, 1) }}", "{{ 'a\nb' | indent(10**10) }}", "{{ [1] | tojson(indent=10**10) }}"),
        *("{{ [1] | batch(10**10, 0) | list }}", "{{ lipsum(10**9) }}", "{{ '\t'.expandtabs(2 * 10**9) }}"),
        *("{{ 1 | round(-(10**9)) }}", "{{ ('a' * 10**6).replace('a', 'b' * 10**6) }}"),
        "{{ range(99999) | join('a' * 10**6) }}",
        "{% for _ in range(9999) %}{{ 'a' * 99999 }}{% endfor %}",
        "{% set x %}{% for _ in range(9999) %}{{ 'a' * 99999 }}{% endfor %}{% endset %}",
        doubling("'a'", "ns.a + ns.a"),
        doubling("'a'", "ns.a ~ ns.a"),
        doubling("[0]", "[ns.a, ns.a]"),
        doubling("{}", "dict(a=ns.a, b=ns.a)"),
        doubling("3", "ns.a * ns.a"),
        doubling("'\"'", "ns.a | tojson"),
    ],
)
def test_large_values_are_refused(tok, template):
    with pytest.raises(ChatError, match=r"stopped at line \d: .* limit"):
        tok.encode_chat(MESSAGES, adapt=False, template=template)


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% for a in range(99999) %}{% for b in range(99999) if false %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{% if n %}{% set _ = f(n - 1), f(n - 1) %}{% endif %}{% endmacro %}{{ f(50) }}",
    ],
)
def test_a_long_run_is_stopped_in_any_thread(tok, template, monkeypatch):
    monkeypatch.setattr(limits, "CHAT_SECONDS", 0.05)
    raised = []
    run = functools.partial(pytest.raises, ChatError, tok.render_chat, MESSAGES, template=template)
    thread = threading.Thread(target=lambda: raised.append(run()))
    thread.start()
    thread.join()
    raised[0].match("at line 1: it ran for more than the limit")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a\n\n{% if %}", "not valid at line 3"),
        ("a\n{{ 1 | nonsense }}", "line 2.*nonsense"),
        ("{% if messages %}\n{{ 1 | nonsense }}{% endif %}", "failed at line 2: No filter named 'nonsense'"),
        ("a\n{{ raise_exception('No system role') }}", "refuses this chat at line 2: No system role"),
        (
            "{% macro f() %}\n{{ messages[0].content + 1 }}\n{% endmacro %}\n{{ f() }}",
            "failed at line 2.*str",
        ),
        ("\n{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "line 2: it nests too deeply"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nests too deeply"),
        ("{{ range(10**9) }}", "line 1.*Range too big"),
        ("{{ 1 }}" + " " * limits.MAX_TEMPLATE_CHARS, "the limit is 200,000"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_cause_and_the_line(tok, template, message):
    with pytest.raises(ChatError, match=message):
        tok.encode_chat(MESSAGES, adapt=False, template=template)


def test_the_limits_grow_with_the_chat(tok, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHAT_CHARS", 1000)
    assert len(tok.render_chat([said("user", "tea " * 100_000)])) > 400_000


@pytest.mark.parametrize("options", ["indent=1", "indent=4, ensure_ascii=true", "indent=2, sort_keys=true"])
@pytest.mark.parametrize(
    "value",
    [
        {"b": [[], {}, [{}], 1e30, -0.0, 10**30, None], "a": {"[,": '"\\: {\n\u2028\x7f😀'}},
        *({1: True}, "tea", 1, [], [float("nan"), float("-inf")], ["\ud800"], [[[[1] * 99] * 20] * 20]),
    ],
)
def test_indented_json(value, options):
    template = "{{ value | tojson(" + options + ") }}"
    expected = render_jinja_template([MESSAGES], chat_template=template, value=value)[0][0]
    tok = tokenloom.load("example")
    assert tok.render_chat(MESSAGES, template=template, adapt=False, value=value) == expected


TEXTS = st.text(st.characters() | st.sampled_from('"\\\b\f\n\r\t\x00\x1f\x7f\u2028\ud800'), max_size=9)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**64), 2**64) | st.floats() | TEXTS,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(TEXTS | st.integers(), inner),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(VALUES)
def test_json_on_one_line(tok, value):
    text = tok.render_chat(MESSAGES, template="{{ value | tojson }}", adapt=False, value=value)
    assert text == json.dumps(value, ensure_ascii=False)


@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: OrderedDict(a=inner)])
def test_a_chat_may_nest_up_to_the_limit(tok, wrap):
    value = "tea"
    for _ in range(limits.MAX_CHAT_DEPTH):
        value = wrap(value)
    template = "{{ messages[0].content | tojson }}"
    assert tok.render_chat([said("tool", value)], template=template) == json.dumps(value)
    with pytest.raises(ChatError, match="400 levels"):
        tok.render_chat([said("tool", wrap(wrap(wrap(value))))], template=template)


def test_a_chat_that_holds_itself(tok):
    message = said("user", "tea")
    message["more"] = [message]
    with pytest.raises(ChatError, match="holds itself"):
        tok.encode_chat([message])
