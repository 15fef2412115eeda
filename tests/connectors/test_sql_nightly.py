"""A nightly load that is killed at random points, and run again."""

import json
import random

import pytest
from each_database import only
from orders import as_lines, random_order, rebuilt, without_empties

MODELS = """
from pydantic import BaseModel, Field

class Tax(BaseModel):
    rate: int

class Line(BaseModel):
    item: str
    taxes: list[Tax] = []

class Total(BaseModel):
    number: int
    total: int = Field(ge=0)

class Order(Total):
    lines: list[Line] = []
    notes: list[str] = []
"""
#: The whole of the user's program, but for its imports.
ONE_TABLE = """
orders = JSONSource("inbox/") | Validate(Total)
sink = SQLSink(URI, "t", mode=MODE, key=KEY, skip_loaded=True)
orders.write(sink, rejects=JSONSink("rejects.jsonl"))
"""
RELATED_TABLES = """
orders = JSONSource("inbox/") | Validate(Order)
sink = SQLSink(URI, mode=MODE, key=KEY, skip_loaded=True)
orders.tables("t").write(sink, rejects=JSONSink("rejects.jsonl"))
"""
#: Imports take most of a run's time, so one process makes them, and forks for each run.
RUNNER = """
import os, sys, time
import pandas, psycopg, tamis.related, tamis.connectors.sql.postgres, tamis.connectors.sql.sqlite

for delay in map(float, sys.stdin):
    if (child := os.fork()) == 0:
        exec(PROGRAM)
        os._exit(0)
    if delay:
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@only("sqlite", "postgres")
@pytest.mark.parametrize("mode", ["upsert", "append"])
@pytest.mark.parametrize("program", [ONE_TABLE, RELATED_TABLES], ids=["one", "related"])
def test_each_row_is_loaded_once(db, program, mode, python, write, tmp_path):
    """An append shows a file that is loaded twice, which an upsert could hide."""
    chance, is_upsert = random.Random(19), mode == "upsert"
    settings = f"URI, MODE, KEY = {db.uri!r}, {mode!r}, {'number' if is_upsert else None!r}"
    runner = python(f"{MODELS}\n{settings}\nPROGRAM = {program!r}\n{RUNNER}")

    def run(killed_after=0):
        print(killed_after, file=runner.stdin, flush=True)
        status = runner.stdout.readline()
        assert status in ("0\n", "-9\n"), runner.communicate("")[1]
        return status == "0\n"

    def stored():
        if program == RELATED_TABLES:
            return sorted(rebuilt(db), key=lambda record: record["number"])
        return sorted(map(without_empties, db.dicts()), key=lambda record: record["number"])

    expected, seconds, kills = {}, 0.1, 0
    for night in range(3):
        for part in range(3):
            start = (night * 3 + part) * 200
            numbers = chance.choices(range(900), k=200) if is_upsert else range(start, start + 200)
            records = [random_order(chance, number) for number in numbers]
            if program == ONE_TABLE:
                records = [{"number": each["number"], "total": each["total"]} for each in records]
            write(f"inbox/{night}-{part}.jsonl", as_lines([*records, {"number": 0, "total": -1}]))
            expected |= {record["number"]: record for record in records}
        # Each try gets further, until one ends in time.
        delay = 0.0
        while not run(delay := delay + chance.uniform(0.1, 0.4) * seconds):
            kills += 1
        seconds = delay * 0.8
        assert stored() == [expected[number] for number in sorted(expected)]
    assert kills >= 3

    write("inbox/last.jsonl", as_lines([{"number": 1, "total": -1}, {"number": -1, "total": 0}]))
    assert run()
    (reject,) = map(json.loads, (tmp_path / "rejects.jsonl").read_text().splitlines())
    assert (reject["line"], reject["column"]) == (1, "total")
    assert len(stored()) == len(expected) + 1
