//! A folder or an archive as the input of a source.

use std::fs;
use std::path::Path;

use tamis::arrow::util::display::array_value_to_string;
use tamis::{CsvSource, Pipeline, Run};
use tempfile::TempDir;

/// Holds the folder `sales`, and `sales.tar` with the same files.
fn sales() -> TempDir {
    let root = TempDir::new().unwrap();
    let folder = root.path().join("sales");
    for (year, text) in [(2024, "id\n1\n2\n"), (2025, "id\n3\n")] {
        let of_year = folder.join(format!("year={year}"));
        fs::create_dir_all(&of_year).unwrap();
        fs::write(of_year.join("part.csv"), text).unwrap();
    }
    fs::write(folder.join("README.txt"), "Two years of sales").unwrap();
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_dir_all("sales", &folder).unwrap();
    fs::write(root.path().join("sales.tar"), archive.into_inner().unwrap()).unwrap();
    root
}

/// Each row's values, with a space between them.
fn rows(input: &Path, run: &Run) -> Vec<String> {
    let table = Pipeline::from(CsvSource::new(input)).to_arrow(run).unwrap();
    let mut rows = Vec::new();
    for batch in &table.batches {
        for row in 0..batch.num_rows() {
            let columns = batch.columns().iter();
            let values = columns.map(|column| array_value_to_string(column, row).unwrap());
            rows.push(values.collect::<Vec<_>>().join(" "));
        }
    }
    rows
}

#[test]
fn a_folder_and_its_archive_give_the_same_rows() {
    let root = sales();
    for name in ["sales", "sales.tar"] {
        let run = Run::default();
        assert_eq!(rows(&root.path().join(name), &run), ["1 2024", "2 2024", "3 2025"]);
        assert_eq!(run.report().files_skipped, 1);
    }
}

#[test]
fn a_pattern_picks_members() {
    let root = sales();
    let members = root.path().join("sales.tar#sales/*5/*.csv");
    assert_eq!(rows(&members, &Run::default()), ["3 2025"]);
}
