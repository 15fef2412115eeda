"""The generated tables. A row holds each value as it is spelt in a file, or None if absent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count
from random import Random

from inputs import SERIAL
from job import Job, Kind

type Row = list[str | None]


@dataclass(frozen=True)
class Shape:
    name: str
    # Its filter keeps a tenth of the rows.
    job: Job
    # Makes every value but the first, which is the row's id.
    values: Callable[[Random], Row]

    def rows(self) -> Iterator[Row]:
        rng = Random(self.name)
        # Readers order columns by first appearance, so the first row has them all.
        while None in (row := self.values(rng)):
            pass
        for number in count():
            yield [f"{SERIAL}{number:06}", *row]
            row = self.values(rng)


def split(text: str) -> list[str]:
    return text.split(", ")


FIRST = split("Ada, Bo, Carmen, Dmitri, Elena, Farid, Grace, Hiro, Ines, José, Kwame, Margaret")
LAST = split("Li, Smith, Okafor, Nguyen, Müller, Rossi, Johansson, Patel, Fernandez, Kowalski")
CITIES = split("Oslo, Lyon, Leeds, Austin, Nairobi, San Francisco, Osaka, Porto, Buenos Aires")
STATUSES = split("Active, Closed, Pending, Shipped, Returned, Cancelled, Held, Draft, Paid, Late")
WORDS = split(
    "the, of, and, to, in, order, customer, delivery, invoice, was, not, returned, please, call, "
    "before, noon, warehouse, pallet, damaged, replacement, requested, by, account, manager, "
    "second, floor, confirmed, payment, after, inspection, a, with, for, shipment, is, café"
)
DAYS = [str(date(2020, 1, 1) + timedelta(days)) for days in range(2000)]


def person(rng: Random) -> str:
    return f"{rng.choice(FIRST)} {rng.choice(LAST)}"


def words(rng: Random, least: int, most: int) -> str:
    return " ".join(rng.choices(WORDS, k=rng.randint(least, most)))


def integer(rng: Random, below: int) -> str:
    return str(rng.randrange(below))


def money(rng: Random) -> str:
    return f"{rng.lognormvariate(5, 1.5):.2f}"


def _order(rng: Random) -> Row:
    return [
        integer(rng, 1_000_000),
        person(rng),
        rng.choice(STATUSES),
        money(rng),
        str(rng.randint(1, 120)),
        rng.choice(DAYS),
        rng.choice(CITIES),
        f"SKU-{rng.randrange(100_000):05}",
        f"{rng.getrandbits(48):012x}",
        words(rng, 2, 6) if rng.random() < 0.7 else None,
    ]


_ORDER_JOB = Job(
    {
        "OrderId": "int",
        "CustomerId": "int",
        "Name": "text",
        "Status": "text",
        "Amount": "float",
        "Quantity": "int",
        "Date": "date",
        "City": "text",
        "Product": "text",
        "InternalId": "text",
        "Note": "text",
    },
    where=("Status", "Active"),
    keep=("OrderId", "Name", "Amount", "Date"),
)
ORDERS = Shape("orders", _ORDER_JOB, _order)


def _quoted(rng: Random) -> Row:
    row = _order(rng)
    row[1] = f"{rng.choice(LAST)}, {rng.choice(FIRST)}"
    row[-1] = rng.choice(("{}, {}", '{} "{}"', "{}\n{}", '"{}",\n{}', "{} {}")).format(
        words(rng, 1, 5), words(rng, 1, 5)
    )
    return row


QUOTED = Shape("quoted", _ORDER_JOB, _quoted)


def _escapes(rng: Random) -> Row:
    row = _order(rng)
    marks = ('"', "\\", "\n", "\t", " & ", "<", "é", "東京", "🙂")
    row[1] = f'{rng.choice(FIRST)} "{rng.choice(FIRST)}" {rng.choice(LAST)}'
    row[-1] = "".join(rng.choice(WORDS) + rng.choice(marks) for _ in range(8)) + "."
    return row


ESCAPES = Shape("escapes", _ORDER_JOB, _escapes)


def _reading(rng: Random) -> Row:
    return [
        f"s{rng.randrange(10)}",
        str(rng.randint(-5000, 5000)),
        f"{rng.uniform(-90, 90):.6f}",
        f"{rng.uniform(-180, 180):.6f}",
        f"{rng.gauss(15, 12):.1f}",
    ]


NUMERIC = Shape(
    "numeric",
    Job(
        {"Id": "int", "Sensor": "text", "Count": "int", "X": "float", "Y": "float", "T": "float"},
        where=("Sensor", "s3"),
        keep=("Id", "Count", "X", "T"),
    ),
    _reading,
)

_CYCLE: list[tuple[Kind, Callable[[Random], str]]] = [
    ("int", lambda rng: integer(rng, 100_000)),
    ("text", lambda rng: rng.choice(WORDS)),
    ("float", money),
    ("text", lambda rng: rng.choice(CITIES)),
    ("int", lambda rng: integer(rng, 100)),
    ("date", lambda rng: rng.choice(DAYS)),
    ("text", person),
]
_WIDE = {f"Col{number}": _CYCLE[number % len(_CYCLE)] for number in range(2, 100)}
WIDE = Shape(
    "wide",
    Job(
        {"Id": "int", "Status": "text"} | {name: kind for name, (kind, _) in _WIDE.items()},
        where=("Status", "Active"),
        keep=("Id", "Col23", "Col55", "Col96"),
    ),
    lambda rng: [rng.choice(STATUSES), *(make(rng) for _, make in _WIDE.values())],
)

LONG_TEXT = Shape(
    "long-text",
    Job(
        {"Id": "int", "Status": "text", "Date": "date", "Title": "text", "Body": "text"},
        where=("Status", "Active"),
        keep=("Id", "Date", "Title", "Body"),
    ),
    lambda rng: [rng.choice(STATUSES), rng.choice(DAYS), words(rng, 4, 12), words(rng, 30, 400)],
)

_OPTIONAL = dict(list(_WIDE.items())[:14])
OPTIONAL = Shape(
    "optional",
    Job(
        {"Id": "int", "Status": "text"} | {name: kind for name, (kind, _) in _OPTIONAL.items()},
        where=("Status", "Active"),
        keep=("Id", "Col2", "Col6", "Col12"),
    ),
    lambda rng: [
        rng.choice(STATUSES),
        *(make(rng) if rng.random() < 0.6 else None for _, make in _OPTIONAL.values()),
    ],
)
