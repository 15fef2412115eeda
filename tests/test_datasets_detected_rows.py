"""Under a ledger, the rows of XML are not guessed from a night that could mislead."""

import pyarrow.dataset as ds
import pytest
from tamis import ParquetSink, PlanError, XMLSource


def test_a_lone_record_is_not_taken_for_the_surroundings_of_its_lines(tmp_path):
    inbox = tmp_path / "in"
    inbox.mkdir()
    sink = ParquetSink(f"{tmp_path}/out/", mode="append", skip_loaded=True, new_columns="add")
    (inbox / "1.xml").write_text('<R><I no="1" to="a"/><I no="2" to="b"/></R>')
    XMLSource(inbox).write(sink)

    (inbox / "2.xml").write_text('<R><I no="3"><L s="c" n="1"/><L s="d" n="2"/></I></R>')
    with pytest.raises(PlanError, match="row_tag"):
        XMLSource(inbox).write(sink)

    XMLSource(inbox, row_tag="I").write(sink)
    assert sorted(ds.dataset(tmp_path / "out").to_table()["no"].to_pylist()) == ["1", "2", "3"]
