"""Inputs that are all one type, very wide, or one long value."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

import writers
from inputs import MB, Input
from job import Job, Kind
from shapes import DAYS, WORDS, Shape, clock, money, person

if TYPE_CHECKING:
    from draw import Column, Draw

CAST_COLUMNS = ("a", "b", "c", "d")
# A record may take 256 MiB.
_LONGEST = 200 * MB


def _day(draw: Draw, pattern: str) -> Column:
    return draw.choice([date.fromisoformat(day).strftime(pattern) for day in DAYS])


CASTS: dict[str, Callable[[Draw], Column]] = {
    "int": lambda draw: draw.integer(-1000, 10 ** draw.numbers("integers", 1, 13)),
    "float": lambda draw: draw.text(draw.numbers("normal", 0, 1000)),
    "bool": lambda draw: draw.choice(("true", "false")),
    "date": lambda draw: draw.choice(DAYS),
    "datetime": lambda draw: draw.join(
        draw.choice(DAYS), " ", clock(draw), ".", draw.integer(0, 1000, width=3)
    ),
    "time": clock,
    "decimal": money,
    "category": lambda draw: draw.join("region ", draw.integer(0, 200)),
}
#: Those that peers must be told the spelling of.
SPELT: dict[str, Callable[[Draw], Column]] = {
    "day-first": lambda draw: _day(draw, "%d/%m/%Y"),
    "date-format": lambda draw: draw.join(_day(draw, "%d.%m.%Y "), clock(draw)),
    "month-name": lambda draw: _day(draw, "%d-%b-%Y"),
    "grouped": lambda draw: draw.grouped(
        draw.numbers("uniform", -1, 10 ** draw.numbers("integers", 2, 8))
    ),
}


def of_type(kind: str) -> Input:
    value, job = (CASTS | SPELT)[kind], Job(dict.fromkeys(CAST_COLUMNS, "text"))
    shape = Shape(kind, job, lambda draw: [value(draw) for _ in CAST_COLUMNS])
    return writers.csv(shape, quote_text=kind == "grouped")


def _huge(name: str, head: str, before: str, after: str) -> Input:
    def write(path: Path, size: int) -> None:
        rng, length = Random(0), min(size, _LONGEST)
        with path.open("w", encoding="utf-8") as out:
            out.write(head)
            for _ in range(size // length):
                # A word and its space average more than five bytes.
                text = " ".join(rng.choices(WORDS, k=length // 5)).encode()
                out.write(before + text[:length].decode(errors="ignore") + after)

    return Input(name, write)


_KINDS: dict[str, Kind] = {f"column_{at}": "int" if at % 2 else "text" for at in range(5000)}
_WIDE = Shape(
    "5000-columns",
    Job(_KINDS),
    lambda draw: [
        draw.integer(0, 10**5) if kind == "int" else draw.join("k", draw.integer(0, 999))
        for kind in _KINDS.values()
    ],
)
WIDE_CSV, WIDE_JSON = writers.csv(_WIDE), writers.jsonl(_WIDE)
HUGE_CSV = _huge("huge.csv", "id,text\n", '1,"', '"\n')
HUGE_JSON = _huge("huge.jsonl", "", '{"id":1,"text":"', '"}\n')
PLAIN_CSV = writers.csv(
    Shape(
        "plain",
        Job({"count": "int", "name": "text", "price": "float", "is_open": "bool"}),
        lambda draw: [CASTS["int"](draw), person(draw), money(draw), CASTS["bool"](draw)],
    )
)
