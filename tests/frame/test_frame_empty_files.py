"""A file with nothing in it, as a failed export leaves."""

import pandas
import pytest
import tamis.frame as pd


@pytest.mark.parametrize("library", [pandas, pd])
@pytest.mark.parametrize("text", ["", "\n"])
def test_one_empty_file_is_an_error(library, text, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    with pytest.raises(library.errors.EmptyDataError, match="No columns"):
        library.read_csv(tmp_path / "in.csv")


def test_among_several_files_it_is_none(tmp_path):
    (tmp_path / "a.csv").write_text("")
    (tmp_path / "b.csv").write_text("n\n1\n")
    assert pd.read_csv(tmp_path / "*.csv").n.to_list() == [1]


def test_with_names_it_has_no_rows(tmp_path):
    (tmp_path / "in.csv").write_text("")
    ours, theirs = (one.read_csv(tmp_path / "in.csv", names=["a", "b"]) for one in (pd, pandas))
    assert ours.shape == theirs.shape
