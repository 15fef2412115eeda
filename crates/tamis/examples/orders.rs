//! The main job, from Rust: `cargo run --example orders`.

use tamis::arrow::datatypes::DataType;
use tamis::{CrystalXmlSource, Run, cast_types, col, drop_fields, filter_rows, rename_fields};

fn main() -> tamis::Result<()> {
    let report = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/report.xml");
    let orders = CrystalXmlSource::new(report)
        | rename_fields([("Name", "name")])
        | drop_fields(["InternalId"])
        | filter_rows(col("Status").eq("Active"))
        | cast_types([("Amount", DataType::Float64)]);
    println!("{}", orders.explain(false, &Run::default())?);
    println!("{} active orders", orders.to_arrow(&Run::default())?.num_rows());
    Ok(())
}
