//! The timestamps of Spark, Hive and Impala: a day, and the nanoseconds in it. No Arrow type holds
//! both their years, such as 9999 for "never", and their precision.

use std::sync::Arc;

use ::parquet::basic::Type as PhysicalType;
use ::parquet::column::reader::ColumnReaderImpl;
use ::parquet::data_type::{Int96, Int96Type};
use ::parquet::errors::{ParquetError, Result};
use ::parquet::file::metadata::ParquetMetaData;
use ::parquet::file::serialized_reader::SerializedPageReader;
use arrow::datatypes::TimeUnit;

use super::FileBytes;

/// The unit in which no such timestamp of the file changes; None if its schema already has it.
pub(super) fn unit(
    metadata: &ParquetMetaData,
    open: impl FnOnce() -> Result<FileBytes>,
) -> Result<Option<TimeUnit>> {
    let file = metadata.file_metadata();
    let keys = || file.key_value_metadata().into_iter().flatten().map(|pair| pair.key.as_str());
    let mut leaves = file.schema_descr().columns().iter();
    if !leaves.any(|leaf| leaf.physical_type() == PhysicalType::INT96)
        || keys().any(|key| key == ::parquet::arrow::ARROW_SCHEMA_META_KEY)
    {
        return Ok(None);
    }
    // Spark has nothing finer, which spares a look at the values.
    if keys().any(|key| key.starts_with("org.apache.spark.")) {
        return Ok(Some(TimeUnit::Microsecond));
    }
    let (mut has_nanoseconds, mut has_far_years) = (false, false);
    each_value(metadata, Arc::new(open()?), |value| {
        let nanoseconds = u64::from(value.data()[1]) << 32 | u64::from(value.data()[0]);
        has_nanoseconds |= nanoseconds % 1000 != 0;
        has_far_years |= value.to_micros().checked_mul(1000).is_none();
    })?;
    match (has_nanoseconds, has_far_years) {
        (true, true) => Err(ParquetError::General(
            "its INT96 timestamps have nanoseconds, and years outside 1677 to 2262".to_owned(),
        )),
        (true, false) => Ok(None),
        (false, _) => Ok(Some(TimeUnit::Microsecond)),
    }
}

fn each_value(
    metadata: &ParquetMetaData,
    bytes: Arc<FileBytes>,
    mut visit: impl FnMut(&Int96),
) -> Result<()> {
    let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for group in metadata.row_groups() {
        for chunk in group.columns().iter().filter(|c| c.column_type() == PhysicalType::INT96) {
            let rows = group.num_rows() as usize;
            let pages = SerializedPageReader::new(Arc::clone(&bytes), chunk, rows, None)?;
            let mut reader =
                ColumnReaderImpl::<Int96Type>::new(chunk.column_descr_ptr(), Box::new(pages));
            loop {
                let levels = (Some(&mut definitions), Some(&mut repetitions));
                let (records, ..) = reader.read_records(8192, levels.0, levels.1, &mut values)?;
                values.drain(..).for_each(|value| visit(&value));
                definitions.clear();
                repetitions.clear();
                if records == 0 {
                    break;
                }
            }
        }
    }
    Ok(())
}
