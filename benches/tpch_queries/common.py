"""Steps that several queries share."""

from datetime import datetime

#: The columns that these steps read.
COLUMNS = ("l_extendedprice", "l_discount", "n_name", "n_nationkey", "n_regionkey")
COLUMNS += ("r_name", "r_regionkey")


def with_revenue(frame):
    return frame.assign(revenue=frame["l_extendedprice"] * (1 - frame["l_discount"]))


def during(frame, column, start, stop):
    """The rows from `start` up to, but not including, `stop`."""
    return frame[
        (frame[column] >= datetime.fromisoformat(start))
        & (frame[column] < datetime.fromisoformat(stop))
    ]


def nation_named(read, name):
    nation = read("nation")
    return nation[nation["n_name"] == name]


def nations_of(read, name):
    region = read("region")
    region = region[region["r_name"] == name]
    return read("nation").merge(region, left_on="n_regionkey", right_on="r_regionkey")
