//! Which columns have nulls, as far as the footers tell.

use std::collections::HashMap;
use std::sync::Arc;

use ::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use ::parquet::file::statistics::Statistics;
use tamis_io::Stored;
use tamis_run::Result;

/// Whether a column has a null in any of the files. One that a file lacks is null in its rows.
/// Left out are nested columns, and those whose nulls were not counted.
pub fn has_nulls(files: &[Arc<dyn Stored>]) -> Result<HashMap<String, bool>> {
    // For each column: in how many rows it is known to have a value, and in how many it may.
    let mut present = HashMap::<String, (i64, i64)>::new();
    let mut rows = 0i64;
    for stored in files {
        let footer = super::cached_footer(stored).map_err(|error| error.in_file(stored.name()))?;
        for group in footer.metadata().row_groups() {
            rows = rows.saturating_add(group.num_rows());
        }
        count_values(&footer, &mut present);
    }
    let known = present.into_iter().filter(|(_, (least, most))| *least == rows || *most < rows);
    Ok(known.map(|(name, (_, most))| (name, most < rows)).collect())
}

fn count_values(footer: &ArrowReaderMetadata, present: &mut HashMap<String, (i64, i64)>) {
    let leaves = footer.parquet_schema();
    for (at, leaf) in leaves.columns().iter().enumerate() {
        let field = footer.schema().field(leaves.get_column_root_idx(at));
        if field.data_type().is_nested() {
            continue;
        }
        let (least, most) = present.entry(field.name().clone()).or_default();
        for group in footer.metadata().row_groups() {
            let counted = group.column(at).statistics().and_then(Statistics::null_count_opt);
            let nulls = if leaf.max_def_level() == 0 { Some(0) } else { counted };
            let values = nulls.map(|nulls| group.num_rows().saturating_sub_unsigned(nulls));
            *least = least.saturating_add(values.unwrap_or(0));
            *most = most.saturating_add(values.unwrap_or(group.num_rows()));
        }
    }
}
