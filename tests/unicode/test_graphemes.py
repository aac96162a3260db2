import random

import regex

from tokenloom.unicode import graphemes

# One of each class, all of them old enough that Unicode versions agree. The linkers follow consonants only,
# since later versions let them start a conjunct on their own.
PARTS = [*"a\r\n\x01\u0301\u200d🇩🇪\u0600\u0903\u1100\u1161\u11a8가각👩🏽कष", "क\u094d", "क\u093c\u094d"]


def test_boundaries_are_those_of_the_regex_module():
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices(rng.sample(PARTS, 4), k=6))
        expected = [0, *(cluster.end() for cluster in regex.finditer(r"\X", text))]
        assert [at for at in range(len(text) + 1) if graphemes.is_boundary(text, at)] == expected, ascii(text)
