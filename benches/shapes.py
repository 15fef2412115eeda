"""The generated tables. Each value is drawn as it is spelt in a file, or is null if absent."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING

from job import Job, Kind

if TYPE_CHECKING:
    from draw import Column, Draw
    from records import Cells


@dataclass(frozen=True)
class Shape:
    name: str
    # Its filter, if it has one, keeps a tenth of the rows.
    job: Job
    # Draws a batch's columns.
    values: Callable[[Draw], list[Column]]

    def batches(self) -> Iterator[Cells]:
        from draw import batches

        columns = self.job.columns
        for draw in batches(self.name, len(columns)):
            yield list(zip(columns, columns.values(), self.values(draw), strict=True))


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


def person(draw: Draw) -> Column:
    return draw.join(draw.choice(FIRST), " ", draw.choice(LAST))


def money(draw: Draw) -> Column:
    return draw.fixed(draw.numbers("lognormal", 5, 1.5), 2)


def clock(draw: Draw) -> Column:
    hours, minutes, seconds = (draw.integer(0, below, width=2) for below in (24, 60, 60))
    return draw.join(hours, ":", minutes, ":", seconds)


def _order(draw: Draw) -> list[Column]:
    return [
        draw.ids(),
        draw.integer(0, 1_000_000),
        person(draw),
        draw.choice(STATUSES),
        money(draw),
        draw.integer(1, 121),
        draw.choice(DAYS),
        draw.choice(CITIES),
        draw.join("SKU-", draw.integer(0, 100_000, width=5)),
        draw.hex(12),
        draw.maybe(0.7, draw.several(WORDS, 2, 6)),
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


def _quoted(draw: Draw) -> list[Column]:
    columns = _order(draw)
    columns[2] = draw.join(draw.choice(LAST), ", ", draw.choice(FIRST))
    one, two = draw.several(WORDS, 1, 5), draw.several(WORDS, 1, 5)
    columns[-1] = draw.one_of(
        draw.join(one, ", ", two),
        draw.join(one, ' "', two, '"'),
        draw.join(one, "\n", two),
        draw.join('"', one, '",\n', two),
        draw.join(one, " ", two),
    )
    return columns


QUOTED = Shape("quoted", _ORDER_JOB, _quoted)


def _escapes(draw: Draw) -> list[Column]:
    columns = _order(draw)
    marks = ('"', "\\", "\n", "\t", " & ", "<", "é", "東京", "🙂")
    marked = [word + mark for word in WORDS for mark in marks]
    columns[2] = draw.join(draw.choice(FIRST), ' "', draw.choice(FIRST), '" ', draw.choice(LAST))
    columns[-1] = draw.join(draw.several(marked, 8, 8, between=""), ".")
    return columns


ESCAPES = Shape("escapes", _ORDER_JOB, _escapes)


def _reading(draw: Draw) -> list[Column]:
    return [
        draw.ids(),
        draw.join("s", draw.integer(0, 10)),
        draw.integer(-5000, 5001),
        draw.fixed(draw.numbers("uniform", -90, 90), 6),
        draw.fixed(draw.numbers("uniform", -180, 180), 6),
        draw.fixed(draw.numbers("normal", 15, 12), 1),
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

_CYCLE: list[tuple[Kind, Callable[[Draw], Column]]] = [
    ("int", lambda draw: draw.integer(0, 100_000)),
    ("text", lambda draw: draw.choice(WORDS)),
    ("float", money),
    ("text", lambda draw: draw.choice(CITIES)),
    ("int", lambda draw: draw.integer(0, 100)),
    ("date", lambda draw: draw.choice(DAYS)),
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
    lambda draw: [draw.ids(), draw.choice(STATUSES), *(make(draw) for _, make in _WIDE.values())],
)

LONG_TEXT = Shape(
    "long-text",
    Job(
        {"Id": "int", "Status": "text", "Date": "date", "Title": "text", "Body": "text"},
        where=("Status", "Active"),
        keep=("Id", "Date", "Title", "Body"),
    ),
    lambda draw: [
        draw.ids(),
        draw.choice(STATUSES),
        draw.choice(DAYS),
        draw.several(WORDS, 4, 12),
        draw.several(WORDS, 30, 400),
    ],
)

_OPTIONAL = dict(list(_WIDE.items())[:14])
OPTIONAL = Shape(
    "optional",
    Job(
        {"Id": "int", "Status": "text"} | {name: kind for name, (kind, _) in _OPTIONAL.items()},
        where=("Status", "Active"),
        keep=("Id", "Col2", "Col6", "Col12"),
    ),
    lambda draw: [
        draw.ids(),
        draw.choice(STATUSES),
        *(draw.maybe(0.6, make(draw)) for _, make in _OPTIONAL.values()),
    ],
)


def _user(draw: Draw) -> list[Column]:
    """One row in a hundred has a fault."""

    def or_else(good: Column, *faults: str) -> Column:
        return draw.where(draw.numbers("random") < 0.0025 * len(faults), draw.choice(faults), good)

    given = draw.choice(split("ada, Grace, ALAN, edsger, Barbara, zoë, José, niklaus"))
    family = draw.choice(split("Okafor, lindqvist, MARTIN, Nguyen, garcía, Patel, de vries"))
    days = [str(date(2010, 1, 1) + timedelta(days)) for days in range(5000)]
    return [
        draw.ids(),
        draw.join(given, " ", family, draw.choice(("", "", "", "", " "))),
        draw.join(given, ".", draw.integer(0, 10**6), "@Example.", draw.choice(("com", "ORG"))),
        or_else(draw.integer(18, 95), "n/a", "212"),
        or_else(draw.fixed(draw.numbers("uniform", -500, 20_000), 2), "12.5.0"),
        draw.choice(("yes", "no")),
        or_else(draw.choice(days), "2021-02-30"),
    ]


USERS = Shape(
    "users",
    Job(dict.fromkeys(split("id, name, email, age, balance, active, joined"), "text")),
    _user,
)
