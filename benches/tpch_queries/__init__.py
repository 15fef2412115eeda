"""The 22 TPC-H queries with their validation parameters, in pandas' style and in SQL.

A query is `q(read)`, where `read(name)` gives a table as a frame of pandas or of a module like it.
It returns a frame, or a dict of the values of its one row.
"""

from pathlib import Path

from tpch_queries import first_half, second_half

_DEFINED = vars(first_half) | vars(second_half)
QUERIES = {number: _DEFINED[f"q{number}"] for number in range(1, 23)}
SQL = dict(enumerate(Path(__file__).with_name("queries.sql").read_text().split(";")[:-1], 1))
