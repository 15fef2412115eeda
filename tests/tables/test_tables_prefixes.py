"""One namespace under two prefixes, in a document that is cut into fragments."""

from tamis import XMLSource


def test_a_child_that_repeats_only_under_the_other_prefix_gains_no_rows():
    big = "<p>x</p>" * 400_000
    document = (
        '<doc xmlns:x="urn:x"><z:e xmlns:z="urn:x"><v>1</v><v>2</v><p/><p/></z:e>'
        f"<x:e><p/></x:e>{big}<x:e><v>3</v>{big}</x:e></doc>"
    )
    table = XMLSource(document.encode()).tables().to_arrow()["doc_z:e_v"]
    assert table.column(table.num_columns - 1).to_pylist() == ["1", "2", "3"]
