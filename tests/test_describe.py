"""`describe()`, beside the same counts made in Python."""

import json
import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lxml import etree
from tamis import (
    CastTypes,
    CSVSource,
    FilterRows,
    IterSource,
    JSONSource,
    ParquetSource,
    ParseError,
    XMLSource,
    col,
)


def described(pipeline, **options):
    return {row.pop("path"): row for row in pipeline.describe(**options).to_pylist()}


def text(value):
    return value if isinstance(value, str) else json.dumps(value)


def by_python(parents, prefix=""):
    for name in dict.fromkeys(name for parent in parents for name in parent):
        cells = [parent.get(name) for parent in parents]
        lists = [cell if isinstance(cell, list) else [cell] for cell in cells if cell is not None]
        values = [value for items in lists for value in items if value is not None]
        plain = [value for value in values if not isinstance(value, dict)]
        found = {
            "count": len(values),
            "filled": sum(map(bool, lists)) / len(parents),
            "most_repeats": max(map(len, lists)),
            "distinct": len(set(plain)) if plain else None,
            "is_estimate": False if plain else None,
            "least": text(min(plain)) if plain else None,
            "greatest": text(max(plain)) if plain else None,
            "example": text(plain[0]) if plain else None,
        }
        yield prefix + name, found
        if not plain:
            yield from by_python(values, f"{prefix}{name}.")


def random_orders(rng, count):
    def some(**members):
        return {name: value for name, value in members.items() if rng.random() < 0.8}

    def line():
        taxes = [some(rate=rng.randrange(40) / 4) for _ in range(rng.randrange(3))]
        return some(sku=rng.choice(["", "é", "Z", "a"]) * rng.randrange(9), taxes=taxes)

    return [
        some(
            id=rng.randint(-999, 999),
            paid=rng.choice([True, False, None]),
            buyer=rng.choice([None, some(name=f"n{rng.randrange(300)}")]),
            lines=[line() for _ in range(rng.randrange(4))],
            tags=rng.choices(["a", "b", None], k=rng.randrange(5)),
        )
        for _ in range(count)
    ]


@pytest.mark.usefixtures("every_tuning")
@pytest.mark.parametrize("threads", [1, 3])
def test_every_path_is_as_python_counts_it(write, threads):
    orders = [*random_orders(random.Random(1), 1500), {"late": {"note": "last"}}]
    path = write("orders.jsonl", "\n".join(map(json.dumps, orders)))
    found = described(JSONSource(path), threads=threads)
    types = {path: row.pop("type") for path, row in found.items()}
    assert found == dict(by_python(orders))
    assert (types["id"], types["tags"], types["lines"]) == ("int64", "list<string>", "list<struct>")


def test_many_distinct_values_are_estimated_whatever_the_threads(write, tuning):
    rows = (f"{n},k{n % 50_000},{n % 4096},{n % 4097}" for n in range(200_000))
    source = CSVSource(write("in.csv", "\n".join(["n,key,most,more", *rows])), infer_types=True)
    found = described(source, threads=1)
    assert (found["most"]["distinct"], found["most"]["is_estimate"]) == (4096, False)
    for name, exact in [("n", 200_000), ("key", 50_000), ("more", 4097)]:
        assert found[name]["is_estimate"]
        assert found[name]["distinct"] == pytest.approx(exact, rel=0.05)
    tuning(run_size=50_000)
    assert described(source, threads=4) == found


def test_it_describes_the_rows_after_the_stages_in_the_order_of_their_types():
    rows = [{"n": n, "due": f"2025-01-{n}", "sum": f"{n}.50"} for n in ("30", "20", "11")]
    typed = IterSource([*rows, {"n": "9", "sum": "9.25"}]) | CastTypes(
        {"n": int, "due": date, "sum": Decimal}
    )
    found = described(typed | FilterRows(col("n") < 30))
    assert {path: (row["least"], row["greatest"]) for path, row in found.items()} == {
        "n": ("9", "20"),
        "due": ("2025-01-11", "2025-01-20"),
        "sum": ("9.25", "20.50"),
    }


def test_maps_nested_lists_categories_and_bytes(tmp_path):
    columns = {
        "tags": pa.array([[("a", 1), ("b", 2)], None], pa.map_(pa.string(), pa.int8())),
        "ring": pa.array([[[1, 2, 3], [4]], []], pa.large_list(pa.list_(pa.int64()))),
        "kind": pa.array(["y", "x"]).dictionary_encode(),
        "blob": [b"\xff", None],
        "none": [None, None],
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    found = described(ParquetSource(tmp_path / "in.parquet"))
    shown = ("count", "filled", "most_repeats", "least")
    assert {path: tuple(map(row.get, shown)) for path, row in found.items()} == {
        "tags": (2, 0.5, 2, None),
        "tags.key": (2, 1, 1, "a"),
        "tags.value": (2, 1, 1, "1"),
        "ring": (4, 0.5, 3, "1"),
        "kind": (2, 1, 1, "x"),
        "blob": (1, 0.5, 1, None),
        "none": (0, 0, 0, None),
    }


def test_a_header_without_rows_has_its_paths(write):
    found = described(CSVSource(write("in.csv", "a,b\n")))
    assert [(path, row["count"], row["filled"]) for path, row in found.items()] == [
        ("a", 0, None),
        ("b", 0, None),
    ]


def test_a_damaged_input_is_an_error():
    with pytest.raises(ParseError):
        XMLSource(b"<r><i>1</i><i>2</i><i>", "i").describe()


def test_a_real_export_has_the_counts_of_lxml(exports):
    path = next(exports.rglob("osm-josm-waterford.osm"))
    ways = etree.parse(path).findall("way")
    found = described(XMLSource(path, "way"))
    assert found["nd"]["count"] == sum(len(way.findall("nd")) for way in ways)
    assert found["nd"]["most_repeats"] == max(len(way.findall("nd")) for way in ways)
    assert found["tag.k"]["distinct"] == len(
        {tag.get("k") for way in ways for tag in way.iter("tag")}
    )


def test_the_command_marks_estimates_and_rounds_no_share_to_all_or_none(write, printed):
    rows = (f"{n},{'x' * (n == 7)},{'y' * (n != 7)}" for n in range(9000))
    write("in.csv", "\n".join(["n,rare,usual", *rows]))
    lines = printed("from tamis.cli import main; main(['describe', 'in.csv'])").splitlines()
    header, n, rare, usual = map(str.split, lines)
    assert (header[:2], n[:4], n[5][0]) == (["path", "type"], ["n", "int64", "9,000", "100%"], "~")
    assert (rare[3], usual[3]) == ("<1%", ">99%")


@pytest.mark.usefixtures("every_tuning")
@pytest.mark.parametrize("seed", range(3))
def test_a_document_with_rival_rows_is_described_whole(write, seed):
    rng = random.Random(seed)
    document = {
        "day": "monday",
        "open": random_orders(rng, 200),
        "past": {"orders": random_orders(rng, 200), "by": "Ann"},
    }
    found = described(JSONSource(write("in.json", json.dumps(document))))
    for row in found.values():
        del row["type"]
    assert found == dict(by_python([document]))


@pytest.mark.usefixtures("every_tuning")
def test_an_xml_export_with_rival_rows_has_the_counts_of_lxml(exports):
    path = next(exports.rglob("osm-josm-waterford.osm"))
    root, found = etree.parse(path).getroot(), described(XMLSource(path))
    assert (found["version"]["count"], found["version"]["filled"]) == (1, 1)
    for tag in ("node", "way"):
        elements = root.findall(tag)
        tags = [len(element.findall("tag")) for element in elements]
        assert found[tag]["count"] == found[tag]["most_repeats"] == len(elements)
        assert found[f"{tag}.id"]["count"] == len(elements)
        assert found[f"{tag}.tag"]["most_repeats"] == max(tags)
        assert found[f"{tag}.tag"]["filled"] == sum(map(bool, tags)) / len(tags)
