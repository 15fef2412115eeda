//! CSV to Parquet: `cargo run --release --example convert IN OUT`.

use std::path::PathBuf;

use tamis::{CsvSource, Error, ParquetSink, Pipeline, Run};

fn main() -> tamis::Result<()> {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [input, output] = <[_; 2]>::try_from(paths).map_err(|_| Error::plan("pass IN and OUT"))?;
    let rows = Pipeline::from(CsvSource::new(input));
    println!("{:?}", rows.write(&ParquetSink::new(output), &Run::default())?);
    Ok(())
}
