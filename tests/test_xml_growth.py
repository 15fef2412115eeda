"""Text that a document states once and that many rows receive: entities, defaults and parents."""

import pyarrow.compute as pc
import pytest
from tamis import ParseError, XMLSource


@pytest.mark.parametrize("block_size", [None, 4096, 1 << 23])
def test_the_limit_on_entities_is_the_same_for_any_blocks(tuning, block_size):
    def uses(count):
        head = f'<!DOCTYPE d [<!ENTITY e "{"x" * 1024}">]><d>'
        return XMLSource((head + "<r><a>&e;</a></r>\n" * count + "</d>").encode(), "r")

    tuning(block_size=block_size)
    assert uses(6000).collect(threads=2) == [{"a": "x" * 1024}] * 6000
    with pytest.raises(ParseError, match="limit") as caught:
        uses(60_000).count(threads=2)
    # 16 MiB are allowed, and 20 bytes for each of the 18 in a row.
    assert caught.value.line == pytest.approx((16 << 20) / (1024 - 20 * 18), abs=3)


LONG = "x" * 200_000


@pytest.mark.parametrize(
    ("head", "parents"),
    [(f"<d><v>{LONG}</v>", {"v": "d/v"}), (f'<!DOCTYPE d [<!ATTLIST r v CDATA "{LONG}">]><d>', {})],
    ids=["parents", "defaults"],
)
def test_a_long_value_for_every_row_comes_in_bounded_batches(head, parents):
    document = head + "".join(f'<r n="{n}"/>' for n in range(1000)) + "</d>"
    numbers = []
    for batch in XMLSource(document.encode(), "r", parents=parents).to_batches(threads=2):
        assert batch.nbytes < 80 << 20
        assert pc.all(pc.equal(batch["v"], LONG)).as_py()
        numbers += batch["n"].to_pylist()
    assert numbers == [str(n) for n in range(1000)]
