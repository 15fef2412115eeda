"""`Series.str`."""

import re

import pandas
import pytest
import tamis.frame as pd
from parity import assert_same, cases, computed, each

TEXTS = pandas.Series(
    ["Hello World", "a, b;c", "  two  words ", "", None, "Straße ǅ é", "x1y22z333", "aa-bb-aa\n"],
    list("hgfedcba"),
    name="text",
)


@each(
    [
        lambda s: [s.str.swapcase(), s.str.casefold(), s.str.istitle(), s.str.isascii()],
        lambda s: [s.str.normalize(form) for form in ("NFC", "NFD", "NFKC", "NFKD")],
        lambda s: s.str.normalize("NFKD").str.encode("ascii", "ignore").str.decode("ascii"),
        lambda s: s.str.encode("utf-8"),
        lambda s: [s.str.center(9, "*"), s.str.center(12), s.str.pad(10, "both")],
        lambda s: [s.str.wrap(5), s.str.wrap(4, break_long_words=False)],
        lambda s: [s.str.repeat(2), s.str.repeat(list(range(8)))],
        lambda s: [s.str.translate(str.maketrans("ab", "AB", "o")), s.str.translate({97: "xy"})],
        lambda s: [s.str.slice_replace(*at, "_") for at in [(1, 3), (2, 1), (-2, None), (None, 2)]],
        lambda s: [s.str[::-1], s.str[1::2], s.str[-2:0:-2], s.str[20:-20:-1]],
        lambda s: [s.str.rfind("o"), s.str.find("a", 2), s.str.rfind("a", -4, -1)],
        lambda s: [s.str.find("", 7), s.iloc[[1, 7]].str.index("b"), s.iloc[[7]].str.rindex("a")],
        lambda s: [s.str.split(), s.str.split("-"), s.str.split()[:3].str[0]],
        lambda s: [s.str.rsplit(), s.str.rsplit(n=1), s.str.rsplit("-", n=1, expand=True)],
        lambda s: [s.str.split(r"[,;]\s*"), s.str.split(re.compile(r"\d+"), n=1, expand=True)],
        lambda s: [s.str.split(r"(\d+)"), s.str.split(""), s.str.split(r"(?=W)", expand=True)],
        lambda s: [s.str.split().str[1:], s.str.split().str[::-1].str.join("+"), s.str.join(".")],
        lambda s: [s.str.partition(), s.str.rpartition("-"), s.str.partition("-", expand=False)],
        lambda s: [s.str.findall(r"\d+"), s.str.findall(r"(\w)\d"), s.str.findall(r"\d*")],
        lambda s: s.str.findall("[a-h]", flags=re.IGNORECASE).str.len(),
        lambda s: s.str.findall(r"([a-z])(\d+)"),
        lambda s: s.str.findall(r"([a-z])(\d+)").str[0].str.get(1),
        lambda s: s.str.extractall(r"(?P<letter>[a-z])(\d)?"),
        lambda s: s.reset_index(drop=True).str.extractall(r"(\w)\1"),
        lambda s: [s.str.extract(r"(?<=x)(\d)"), s.str.extract(r"(\w+$)", expand=False)],
        lambda s: [s.str.contains(r"a(?!a)"), s.str.match(r"(a)\1"), s.str.count(r"(?<=\d)\d")],
        lambda s: [s.str.contains(re.compile("hello", re.I)), s.str.contains("[[x]", na=True)],
        lambda s: [s.str.replace("a", "\\", n=1), s.str.replace(r"(\d)", r"<\1>", 2, regex=True)],
        lambda s: s.str.replace(r"\w+", lambda match: match[0][::-1], regex=True),
        lambda s: s.str.replace(re.compile("O", re.IGNORECASE), "0", regex=True),
        lambda s: [
            s.str.replace(r"(\w)\1", r"\1", regex=True),
            s.str.replace({"a": "b", "b": "c"}),
        ],
        lambda s: s.str.replace(r"{|\d{2}", "#", regex=True),
        lambda s: s.str.cat([s, s.str.upper()], sep="/", na_rep="?"),
        lambda s: s.iloc[:4].str.cat(s.iloc[2:], join="outer", na_rep="-"),
        lambda s: s.iloc[:4].str.cat(s.iloc[2:], join="inner"),
        lambda s: [s.astype(object).str.strip(), s.astype(object).str.contains("a")],
        lambda s: [
            s.astype("string").str.rsplit(n=1, expand=True),
            s.astype("string").str.rfind("a"),
        ],
        lambda s: s[s != ""].str.get_dummies("-"),
        lambda s: s.astype("category").str.swapcase(),
        lambda s: [s.fillna(3).str.upper(), s.fillna(3).str.len(), s.fillna(3).str[:2]],
    ]
)
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_text(body):
    assert_same(body(pd.Series(TEXTS)), body(TEXTS))


test_on_tables = cases(
    [
        lambda d: [d.s.str.swapcase(), d.s.str.center(8), d.s.str.wrap(3), d.s.str[::2]],
        lambda d: [d.s.str.findall("[aeiou]"), d.s.str.rsplit("-", n=1), d.s.str.rfind("a")],
        lambda d: d.s.str.contains("(?<!A)p"),
    ]
)


def test_index_of_text_that_is_not_there():
    with pytest.raises(ValueError, match="substring not found"):
        computed(pd.Series(TEXTS).str.index("a"))
