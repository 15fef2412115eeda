"""A shape kept out of tuning, to show whether gains carry over. Do not read it to optimize."""

from __future__ import annotations

from typing import TYPE_CHECKING

from job import Job
from shapes import DAYS, WORDS, Shape, clock, money, person, split

if TYPE_CHECKING:
    from draw import Column, Draw

_CHANNELS = split(
    "card, card present, card on file, transfer, direct debit, cash, cheque, standing order, "
    "wallet, transfer abroad"
)
_PAYEES = (
    "Marks & Spencer",
    "Acme, Inc.",
    "Żabka Polska",
    "東京電力",
    "O'Neill's",
    "Shell 4471",
    "Société Générale",
    "AMZN Mktp DE*2K4",
    "City of Leeds",
    "Uber BV",
)


def _payment(draw: Draw) -> list[Column]:
    foreign = draw.chance(0.15)
    remark = draw.where(draw.chance(0.05), draw.several(WORDS, 1, 40), draw.several(WORDS, 1, 4))
    return [
        draw.ids(),
        draw.join(draw.choice(DAYS), "T", clock(draw)),
        draw.join("DE", draw.integer(0, 10**10, width=10), draw.integer(0, 10**10, width=10)),
        person(draw),
        draw.choice(_PAYEES),
        draw.join(draw.choice(("-", "-", "")), money(draw)),
        draw.where(foreign, draw.choice(("USD", "JPY", "PLN")), "EUR"),
        draw.where(foreign, draw.text(draw.numbers("uniform", 0.005, 1.2))),
        draw.integer(0, 10 ** draw.numbers("integers", 2, 16)),
        draw.maybe(0.8, remark),
        draw.maybe(0.95, draw.choice(DAYS)),
        draw.choice(("true", "false")),
        draw.integer(0, 10_000, width=4),
        draw.choice(_CHANNELS),
    ]


HOLDOUT = Shape(
    "holdout",
    Job(
        {
            "TransactionNumber": "int",
            "BookedAt": "datetime",
            "IBAN": "text",
            "AccountHolder": "text",
            "Payee": "text",
            "Amount": "float",
            "Ccy": "text",
            "ExchangeRate": "float",
            "Ref": "int",
            "RemittanceInformation": "text",
            "ValueDate": "date",
            "Reconciled": "bool",
            "MCC": "text",
            "Channel": "text",
        },
        where=("Channel", "card"),
        keep=("Payee", "BookedAt", "Amount", "ExchangeRate"),
    ),
    _payment,
)
