//! Paths, the functions of lists and the options of `Explode`, through the Rust API.

use tamis::arrow::util::display::array_value_to_string;
use tamis::{ExplodeOptions, JsonSource, Pipeline, Run, col, explode_with, with_fields};

fn orders() -> Pipeline {
    let lines = "{\"order\": {\"tags\": [\"a\", \"b\"]}}\n{\"order\": {\"tags\": []}}\n";
    JsonSource::new(lines.as_bytes().to_vec()).into()
}

/// Each value of a column as text, which is empty for a null.
fn column(pipeline: &Pipeline, name: &str) -> Vec<String> {
    let mut values = Vec::new();
    for batch in &pipeline.to_arrow(&Run::default()).unwrap().batches {
        let array = batch.column_by_name(name).unwrap();
        values.extend((0..batch.num_rows()).map(|row| array_value_to_string(array, row).unwrap()));
    }
    values
}

#[test]
fn the_functions_of_a_list_take_a_path() {
    let tags = || col("order.tags").list();
    let rows = orders()
        | with_fields([
            ("count", tags().len()),
            ("last", tags().get(-1)),
            ("has_a", tags().contains("a")),
            ("joined", tags().join("+")),
        ]);
    assert_eq!(column(&rows, "count"), ["2", "0"]);
    assert_eq!(column(&rows, "last"), ["b", ""]);
    assert_eq!(column(&rows, "has_a"), ["true", "false"]);
    assert_eq!(column(&rows, "joined"), ["a+b", ""]);
}

#[test]
fn explode_numbers_the_items_and_can_drop_empty_lists() {
    let exploded = |keep_empty| {
        let options = ExplodeOptions { index: Some("at".to_owned()), keep_empty };
        orders() | explode_with("order.tags", options)
    };
    assert_eq!(column(&exploded(true), "at"), ["0", "1", ""]);
    assert_eq!(column(&exploded(false), "at"), ["0", "1"]);
}
