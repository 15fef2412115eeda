"""Every small file that stands for a public report gives its recorded rows, or its error."""

import json
import math
from datetime import date, datetime, timezone
from pathlib import Path

import pytest
import tamis
import tamis.frame as pd

FOLDER = Path(__file__).resolve().parents[2] / "shared/faults"
if not FOLDER.is_dir():
    pytest.skip(f"{FOLDER} is absent", allow_module_level=True)
CASES = json.loads((FOLDER / "inputs.json").read_text(encoding="utf-8"))


def as_recorded(value):
    """A value in the form that JSON can hold."""
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def rows_of(case, scratch):
    def through_json(pipeline):
        pipeline.write(tamis.JSONSink(scratch / "out.jsonl"))
        lines = (scratch / "out.jsonl").read_text(encoding="utf-8").splitlines()
        return [json.loads(line) for line in lines]

    names = {name: getattr(tamis, name) for name in tamis.__all__}
    names |= {"tamis": tamis, "pd": pd, "date": date, "datetime": datetime}
    names |= {"through_json": through_json, "p": str(FOLDER / "inputs" / case["file"])}
    result = eval(case["call"], names)
    return result if isinstance(result, list) else result.to_arrow().to_pylist()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_reported_file(case, tmp_path):
    if "error" in case:
        with pytest.raises(tamis.TamisError, match=case["error"]):
            rows_of(case, tmp_path)
        return
    rows = rows_of(case, tmp_path)
    assert [{name: as_recorded(row[name]) for name in case["rows"][0]} for row in rows] == case[
        "rows"
    ]


def test_the_advice_on_a_century_works():
    source = tamis.CSVSource(FOLDER / "inputs/oracle-dates.csv")
    with pytest.raises(tamis.CastError, match="first_year=1950"):
        (source | tamis.CastTypes({"BORN": date})).collect()
    rows = source | tamis.CastTypes({"BORN": date}, first_year=1950)
    assert [row["BORN"] for row in rows] == [date(1955, 10, 31), date(1970, 1, 1)]


def test_a_control_character_is_refused_by_default():
    with pytest.raises(tamis.ParseError, match="&#x1F;"):
        tamis.XMLSource(FOLDER / "inputs/xml-control-char.xml", "i").collect()
