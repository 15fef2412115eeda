"""Inputs that are all one type, very wide, one long value, or many files."""

import json
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from random import Random
from typing import BinaryIO

from inputs import MB, Input, generated
from shapes import DAYS, money, person, words

CAST_COLUMNS = ("a", "b", "c", "d")
_WIDE = [f"column_{number}" for number in range(5000)]
_FILES = 10_000
# A record may take 256 MiB.
_LONGEST = 200 * MB


def _clock(rng: Random) -> str:
    return f"{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}"


CASTS: dict[str, Callable[[Random], str]] = {
    "int": lambda rng: str(rng.randrange(-1000, 10 ** rng.randint(1, 12))),
    "float": lambda rng: repr(rng.gauss(0, 1000)),
    "bool": lambda rng: rng.choice(("true", "false")),
    "date": lambda rng: rng.choice(DAYS),
    "datetime": lambda rng: f"{rng.choice(DAYS)} {_clock(rng)}.{rng.randrange(1000):03}",
    "time": _clock,
    "decimal": money,
    "category": lambda rng: f"region {rng.randrange(200)}",
}
#: Those that peers must be told the spelling of.
SPELT: dict[str, Callable[[Random], str]] = {
    "day-first": lambda rng: "/".join(reversed(rng.choice(DAYS).split("-"))),
    "date-format": lambda rng: f"{'.'.join(reversed(rng.choice(DAYS).split('-')))} {_clock(rng)}",
    "month-name": lambda rng: f"{date.fromisoformat(rng.choice(DAYS)):%d-%b-%Y}",
    "grouped": lambda rng: f'"{rng.uniform(-1, 10 ** rng.randint(2, 7)):,.2f}"',
}


def _csv(name: str, columns: list[str], row: Callable[[Random], list[str]]) -> Input:
    def records() -> Iterator[str]:
        rng = Random(0)
        while True:
            yield ",".join(row(rng)) + "\n"

    return generated(f"{name}.csv", records, head=",".join(columns) + "\n")


def of_type(kind: str) -> Input:
    value = (CASTS | SPELT)[kind]
    return _csv(kind, list(CAST_COLUMNS), lambda rng: [value(rng) for _ in CAST_COLUMNS])


def _wide_row(rng: Random) -> list[int | str]:
    return [
        rng.randrange(10**5) if at % 2 else f"k{rng.randrange(999)}" for at in range(len(_WIDE))
    ]


def _wide_objects() -> Iterator[str]:
    rng = Random(0)
    while True:
        yield json.dumps(dict(zip(_WIDE, _wide_row(rng), strict=True))) + "\n"


def _huge(name: str, head: str, before: str, after: str) -> Input:
    def write(out: BinaryIO, size: int) -> None:
        rng, length = Random(0), min(size, _LONGEST)
        text = " ".join(words(rng, 5, 9) for _ in range(1000)).replace('"', "").encode()
        text = (text * (length // len(text) + 1))[:length].decode(errors="ignore")
        out.write((head + (before + text + after) * (size // length)).encode())

    return Input(name, write)


WIDE_CSV = _csv("5000-columns", _WIDE, lambda rng: list(map(str, _wide_row(rng))))
WIDE_JSON = generated("5000-columns.jsonl", _wide_objects)
HUGE_CSV = _huge("huge.csv", "id,text\n", '1,"', '"\n')
HUGE_JSON = _huge("huge.jsonl", "", '{"id":1,"text":"', '"}\n')
PLAIN_CSV = _csv(
    "plain",
    ["count", "name", "price", "is_open"],
    lambda rng: [CASTS["int"](rng), person(rng), money(rng), CASTS["bool"](rng)],
)


def in_many_files(whole: Path) -> Path:
    """A pattern for the rows of a CSV in 10,000 files, or one for each row if it has fewer."""
    folder = whole.with_suffix(".parts")
    if not folder.exists():
        header, *rows = whole.read_bytes().splitlines(keepends=True)
        count, partial = min(_FILES, len(rows)), whole.with_suffix(".partial")
        partial.mkdir(exist_ok=True)
        for at in range(count):
            share = rows[at * len(rows) // count : (at + 1) * len(rows) // count]
            (partial / f"{at:05}.csv").write_bytes(header + b"".join(share))
        partial.rename(folder)
    return folder / "*.csv"
