"""A scan on many threads stays parallel, as told by the bytes that it has to parse again."""

import re

import pytest
from tamis import XMLSource

MORSEL = 2000
THREADS = 16


def regions(count, items):
    """A document with that many items in each region, which has a name of its own."""
    parts = []
    for region in range(count):
        numbers = range(region * items, (region + 1) * items)
        rows = "".join(f"<item><n>{number:06}</n></item>\n" for number in numbers)
        parts.append(f"<region{region}>\n{rows}</region{region}>\n")
    return f"<site>\n{''.join(parts)}</site>\n".encode()


def reparsed(files):
    source = XMLSource(files, row_tag="item")
    # The source keeps this survey, so that only the scan is counted.
    source.explain(threads=THREADS)
    text = source.explain(analyze=True, threads=THREADS)
    return int(re.search(r"reparsed: (\d+) bytes", text)[1])


@pytest.fixture(autouse=True)
def small_morsels(tuning):
    tuning(run_size=MORSEL)


def test_nothing_is_reparsed_within_one_enclosing_element():
    assert reparsed(regions(1, 5000)) == 0


def test_each_change_of_the_enclosing_element_costs_one_morsel():
    changes = 20
    site = regions(changes + 1, 500)
    # With fewer, the scan would have stopped guessing, and gone on with one thread.
    assert reparsed(site) / MORSEL == pytest.approx(changes, abs=0.5)
    numbers = XMLSource(site, row_tag="item").to_arrow(threads=THREADS)["n"].to_pylist()
    assert [int(number) for number in numbers] == list(range((changes + 1) * 500))


def test_guessing_is_given_up_for_one_file_at_a_time():
    restless = regions(200, 20)
    in_one = reparsed(restless)
    assert 0 < in_one < len(restless) / 4
    assert reparsed([restless] * 3) == 3 * in_one
