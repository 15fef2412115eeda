"""A shape kept out of tuning, to show whether gains carry over. Do not read it to optimize."""

from random import Random

from job import Job
from shapes import DAYS, Row, Shape, integer, money, person, split, words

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


def _payment(rng: Random) -> Row:
    clock = f"{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}"
    foreign = rng.random() < 0.15
    return [
        f"{rng.choice(DAYS)}T{clock}",
        f"DE{rng.randrange(10**20):020}",
        person(rng),
        rng.choice(_PAYEES),
        rng.choice(("-", "-", "")) + money(rng),
        rng.choice(("USD", "JPY", "PLN")) if foreign else "EUR",
        repr(rng.uniform(0.005, 1.2)) if foreign else None,
        integer(rng, 10 ** rng.randint(2, 15)),
        words(rng, 1, 40 if rng.random() < 0.05 else 4) if rng.random() < 0.8 else None,
        rng.choice(DAYS) if rng.random() < 0.95 else None,
        rng.choice(("true", "false")),
        f"{rng.randrange(10_000):04}",
        rng.choice(_CHANNELS),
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
