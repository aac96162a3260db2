"""Patterns that show each feature of the dialect, and texts on which the features differ."""

FEATURES = {
    "anchors": r"""
        ^ $ ^a a$ ^$ \A. .\z .\Z \Z \b \B \b\w+\b \B. \y \Y (?W)\b ^\s* \s+$ \n^ (?:^|\s)a (?:\b)a
    """,
    "look-ahead": r"""
        a(?=b) a(?!b) \s+(?!\S) (?=a+b). (?!a*b). (?=a(?!b)). \d{1,3}(?=(?:\d{3})*\b) (?=(?<=a)b). (?!) (?=)
    """,
    "look-behind": r"""
        (?<=a)b (?<!a)b (?<=a|bc). (?<=a+)b (?<!ab*). (?<=^a). (?<=\b). (?<=(?<=a)b). (?<!(?<!a)b).
        (?<=(a))b (?<=a{2,3}). (?i)(?<=ss). (?i)(?<=ß). (?<!^)(?=\p{Lu}) (?<=$)\n (?<=(?>ab)).
    """,
    "atomic and possessive": r"""
        (?>a+)a (?>a|ab)c (?>a*?)b a++a a*+b a?+a \d{1,3}+ a{3,1}a (?>(?>a|ab)b?|c)c (?:a++|b)+ (?>a*)*b
    """,
    "repeats": r"""
        a+? a*?b a??b .{2,3}? a{2}? a{,2} a{2,} a{0} a{,} a{ a{1 a{x} a{1}{2} a** a+?+ (?:ab){1}+ (?:a{2}){2}
        (?:a?){3}b (?:|a)+ (?:a|)* (?:a*?)* (?:a*)+b (?:a?b?){2,3} (?:|a){2,}b (a+?)* a|ab|abc
        (?:a|ab)(?:c|bc)
    """,
    "case folding": r"""
        (?i:'s|'t|'re) (?i)ss (?i)ß (?i)sss (?i)[ß] (?i)[^ß] (?i)[a-z]+ (?i)[^a-z] (?i)k (?i)ſ (?i)İ (?i)ı
        (?i)i (?i)fi (?i)ffi (?i)ﬃ (?i)σ (?i)ǆ (?i)ᾳ (?i)\p{Lu} (?i)[\p{Lu}] (?i)[[:lower:]] (?i)s(?:s) (?i)s+
        (?i)\x{df} a(?i)b|c (?i)a(?-i)b (?i)[^[^s]]
    """,
    "classes": r"""
        [abc] [^abc] []a] [^]a] [a-] [-a] [a\-c] [a-c-e] [--0] [\w-] [a[bc]] [a[^b]] [\w&&[^a]]
        [a-z&&b-y&&[^s]] [^\w&&\D] [&&a] [a&b] [\b] [\s\S] [^\s\S] [\x41-\x{5A}] [\u4e00-\u9fff] [.^$|(]
        [^(\s|[.,!?…。，、])]+ \w+ [\w]+ \W [\W] \d \D \s \S \h \H . \N \O \R \X
    """,
    "POSIX brackets": r"""
        [[:alnum:]] [[:alpha:]] [[:ascii:]] [[:blank:]] [[:cntrl:]] [[:digit:]] [[:graph:]] [[:lower:]]
        [[:print:]] [[:punct:]] [[:space:]] [[:upper:]] [[:word:]] [[:xdigit:]] [[:^alpha:]] [:alpha:] [[:a]]
    """,
    "properties": r"""
        \p{L} \P{L} \p{^L} \P{^L} \p{Letter} \p{lowercase_letter} \p{L-u} \p{Han} \p{Greek} \p{Emoji} \p{Any}
        \p{Punct} \p{Word} [\p{Word}] \p{Alnum} \p{In_Basic_Latin} \p{Cn} [^\P{N}] \pL \PN
    """,
    "escapes": r"""
        \t \n \r \f \v \a \e \0 \141 \x61 \x{61} \x{1F600} \u00e9 \xC3\xA9 \o{141} \cI \C-i \M-i \. \\ \- \'
        \é \q \x{61}+ [\x{61}-\x{63}] \18 \Qa\E ] }
    """,
    "options": r"""
        (?m). (?m:.)(?-m:.) (?W)\w (?D)\d (?S)\s (?P)[[:alpha:]] (?P)\w (?im)a. (?i-m:a.) a(?#note)b a(?#\))+
        (?y{g})\X (*FAIL)|a
    """,
    "empty matches": r"""
        x* a* a*? a? |a a| () (?:) \s* \b|a a*|b (?=a)|ab
    """,
    "references": r"""
        (a|b)\1 (.)\1+ (\w+)\s\1 (a)?b\1 (?<n>.)\k<n> (?'n'a+)b\k'n' (a)(b)\k<-1> (a|b)\g<1> (?<n>a|b)c\g<n>
        (a)?(?(1)b|c) (?<n>a)?(?(<n>)b) (?(a)b|c) \Ga a\Kb (?=(a+))\1b (?:(a)|b)+\1 (?:\1b|(a))+ (a|b\1)+
    """,
    "recursion": r"""
        a\g<0>?b (a\g<1>*b) (?<p>\((?:[^()]|\g<p>)*\)) (a\g<2>|c)(b\g<1>?) (?<n>a\g<n>|b){0}\g<n>c
    """,
}
PATTERNS = {feature: patterns.split() for feature, patterns in FEATURES.items()}
PATTERNS["options"] += ["(?x) a b # note\n c", "(?x)a +", r"(?x)a\ b", "(?x)[ ]", "(?x: a ) b"]
PATTERNS["escapes"] += [r"\x{61 62}+", r"[\x{61 - 63}]"]
PATTERNS["empty matches"] += [""]

INVALID = r"""
    ( ) (a [ [a [] [^] [b-a] [\w-a] [a-\d] * +a a|? (?:*) ^* \b+ (?=a)* \ \p{Nope} \p{L \p{} [[:nope:]] (?s).
    (?P<n>a) (?<>a) (?<1a>a) (? (?# \1 (a)\2 \k<n> \g<n> (?<n>a)\1 a{100001} \u12 \x{110000000} \xC3 \C \M-
    (?<=(?=a)) (?<=(?<!a)) (?<!(a)) (?<=\z) (?(1)a) \8 (?<=a*b?) (\g<1>a|b) (a\g<1>) \g<0> \k<n>(?<n>a)
""".split()  # noqa: SIM905

TEXTS = [
    "",
    "a",
    "\n",
    "ab abc aab aaab abb bc ac abab abcc aaaa aca bcb aaba",
    "a\nb\n\nab \r\n a  \n",
    "aabb aaabbb aababb (a(b)c) ((a) pL PN",
    "I'M he'ſ we'RE AB aB Ab C c camelCase word word",
    "ss SS ß ẞ ſs sß ßs sss k K K i I İ ı i\u0307 fi ﬁ ffi ﬃ ﬀi fﬁ σςΣ Ǆǅǆ ᾳ ᾼ αι",
    "1234567 12 ٣٤ ²½ Ⅷ _x-0 0xFf",
    "$+<=>^`|~€«»….,!?()[]{}&\\'-:。 a{,} a{1 a{x} QaE q8 \x018",
    "\0\a\b\t\v\f\x1b\x1c\x7f\x85\xa0\u180e\u200b\u2028\u3000\ufeff\u0378\U0010ffff",
    "é e\u0301 中文あ한각 \u1100\u1161\u11a8 क्षि 😀👍🏽👨\u200d👩\u200d👧 🇫🇷🇩🇪🇮 \u1c89\ua7ce",
]
