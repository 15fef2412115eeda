"""Constructors, readers and writers."""

import collections
import contextlib
import sqlite3

import pandas

from members import Case


def written(name, write):
    """A case that writes a file, whose bytes are compared."""

    def case(d, tmp):
        write(d, tmp / name)
        return tmp / name

    return case


def as_bytes(path):
    return path.read_bytes()


def to_sql(d):
    with contextlib.closing(sqlite3.connect(":memory:")) as con:
        return d.to_sql("t", con, index=False)


def read_sql(pd, table, tmp):
    is_new = not (tmp / "given.db").exists()
    with contextlib.closing(sqlite3.connect(tmp / "given.db")) as con:
        if is_new:
            table.to_sql("t", con, index=False)
        return pd.read_sql("SELECT * FROM t", con)


def stored(table, path, write):
    if not path.exists():
        write(table, path)
    return path


def as_fixed_width(table, path):
    path.write_text(table[["id", "k", "g", "i"]].to_string(index=False))


def two_sheets(pd, d, tmp):
    with pd.ExcelWriter(tmp / "two.xlsx", **({} if pd is pandas else {"mode": "replace"})) as book:
        d.to_excel(book, sheet_name="one")
        d.x.to_excel(book, sheet_name="two")


# Unless told, Tamis keeps the digits that pandas rounds away.
_AS_PANDAS = {"date_format": "iso", "double_precision": 10}

CASES = {
    "DataFrame of arrays": Case(
        lambda pd, arrays: pd.DataFrame(arrays), lambda pl, arrays: pl.DataFrame(arrays)
    ),
    "DataFrame with an index": lambda pd, arrays: pd.DataFrame(arrays, index=arrays["id"]),
    "DataFrame of a matrix": lambda pd, arrays: pd.DataFrame(
        arrays["x"][: len(arrays["x"]) // 4 * 4].reshape(-1, 4)
    ),
    "DataFrame of records": Case(
        lambda pd, records: pd.DataFrame(records),
        lambda pl, records: pl.DataFrame(records, strict=False),
    ),
    "DataFrame of Series": lambda pd, d: pd.DataFrame({"a": d.i, "b": d.x * 2}),
    "from_records": lambda pd, records: pd.DataFrame.from_records(records, index="id"),
    "from_dict": lambda pd, arrays: pd.DataFrame.from_dict(arrays),
    "json_normalize": lambda pd, records: pd.json_normalize(records),
    "read_csv": Case(lambda pd, csv: pd.read_csv(csv), lambda pl, csv: pl.read_csv(csv)),
    "read_table": lambda pd, csv: pd.read_table(csv, sep=","),
    "read_csv skiprows": lambda pd, csv: pd.read_csv(csv, skiprows=[1]),
    "read_csv converters": lambda pd, csv: pd.read_csv(csv, converters={"k": str.upper}),
    "read_csv true_values": lambda pd, csv: pd.read_csv(csv, true_values=["yes"]),
    "read_csv chunksize": lambda pd, csv: sum(
        chunk.i.sum() for chunk in pd.read_csv(csv, chunksize=50_000)
    ),
    "read_fwf": Case(
        lambda pd, table, tmp: pd.read_fwf(stored(table, tmp / "given.txt", as_fixed_width)),
        largest=10,
    ),
    "read_json": Case(
        lambda pd, jsonl: pd.read_json(jsonl, lines=True), lambda pl, jsonl: pl.read_ndjson(jsonl)
    ),
    "read_parquet filters": lambda pd, parquet: pd.read_parquet(parquet, filters=[("g", "<", 2)]),
    "read_feather": lambda pd, table, tmp: pd.read_feather(
        stored(table, tmp / "given.feather", pandas.DataFrame.to_feather)
    ),
    "read_pickle": lambda pd, table, tmp: pd.read_pickle(
        stored(table, tmp / "given.pkl", pandas.DataFrame.to_pickle)
    ),
    "read_sql": read_sql,
    "to_csv": Case(
        written("out.csv", lambda d, path: d.to_csv(path)),
        lambda d, tmp: d.write_csv(tmp / "out.csv"),
        as_bytes,
    ),
    "to_csv float_format": Case(
        written("out.csv", lambda d, path: d.to_csv(path, float_format="%.2f")),
        lambda d, tmp: d.write_csv(tmp / "out.csv", float_precision=2),
        as_bytes,
    ),
    "to_json": Case(
        written("out.json", lambda d, path: d.to_json(path, **_AS_PANDAS)), compared=as_bytes
    ),
    "to_json records": Case(
        written("out.json", lambda d, path: d.to_json(path, orient="records", **_AS_PANDAS)),
        lambda d, tmp: d.write_json(tmp / "out.json"),
        as_bytes,
    ),
    "to_xml": Case(written("out.xml", lambda d, path: d.to_xml(path)), None, as_bytes, largest=2),
    "to_excel": Case(lambda d, tmp: d.to_excel(tmp / "out.xlsx"), largest=1),
    "ExcelWriter": Case(two_sheets, largest=1),
    "to_feather": Case(
        lambda d, tmp: d.to_feather(tmp / "out.feather"),
        lambda d, tmp: d.write_ipc(tmp / "out.feather", compression="lz4"),
    ),
    "to_pickle": lambda d, tmp: d.to_pickle(tmp / "out.pkl"),
    "to_sql": to_sql,
    "itertuples": lambda d: len(collections.deque(d.itertuples(), maxlen=1)),
    "iterrows": Case(lambda d: len(collections.deque(d.iterrows(), maxlen=1)), largest=1),
}
