use encoding_rs::Encoding;
use tamis_error::{Remedy, phrase};
use tamis_expr::convert::{CastOptions, Target};
use tamis_io::Partitioning;
use tamis_run::{Error, Result};

use crate::NullWords;
use crate::columns::{ColumnSpec, Pick, Reading};

/// The options that every text source has.
#[derive(Debug, Clone, Default)]
pub struct TextOptions {
    /// Used unless a byte order mark says otherwise.
    pub encoding: Option<&'static Encoding>,
    /// Exactly the columns that come out, and their types.
    pub schema: Option<Vec<(String, Target)>>,
    /// The objects whose keys are data, by paths such as `a.b` and `a.*`; in XML, tags of pairs.
    pub maps: Vec<String>,
    pub infer_types: bool,
    /// Infers as pandas does: no dates, and floats for integers with gaps.
    pub infer_like_pandas: bool,
    /// Columns whose types are not inferred.
    pub text_columns: Vec<String>,
    /// Text that is null in any column.
    pub null_values: Vec<String>,
    pub null_words: NullWords,
    /// For Arrow data that came from JSON, the paths of the values that are JSON text.
    pub json_text: Vec<String>,
    /// Defaults for every cast of the source's text.
    pub cast_options: CastOptions,
    /// Adds a column with the name of each row's file.
    pub source_column: Option<String>,
    /// Adds a column with the name of each row's sheet, for a workbook.
    pub sheet_column: Option<String>,
    /// Adds a column with the number of each row in its file, from 1.
    pub row_number_column: Option<String>,
    /// Which folders named `key=value` become columns.
    pub partitioning: Partitioning,
}

impl TextOptions {
    /// `schema`, with the added columns after it.
    pub fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        let declared = self.schema.as_ref()?;
        let added = self
            .added_columns()
            .filter(|column| declared.iter().all(|(name, _)| name != &column.name));
        Some(
            declared
                .iter()
                .cloned()
                .chain(added.map(|column| (column.name, column.reading.data_type().into())))
                .collect(),
        )
    }

    /// Refuses an added column that has the name of one of the input's.
    pub fn check_added<'a>(name: &str, mut columns: impl Iterator<Item = &'a str>) -> Result<()> {
        if !columns.any(|column| column == name) {
            return Ok(());
        }
        let error = Error::plan(format!("the input already has a column named {name:?}"));
        let (file, row) = (Remedy::option("source_column"), Remedy::option("row_number_column"));
        Err(error.hint(phrase!["give ", file, " or ", row, " another name"]))
    }

    /// The columns that options add after the input's own.
    pub(crate) fn added_columns(&self) -> impl Iterator<Item = ColumnSpec> + use<> {
        let added = [
            (self.source_column.clone(), Reading::FileName),
            (self.sheet_column.clone(), Reading::SheetName),
            (self.row_number_column.clone(), Reading::RowNumber),
        ];
        added.into_iter().filter_map(|(name, reading)| {
            Some(ColumnSpec {
                name: name?,
                key: "".into(),
                aliases: Vec::new(),
                pick: Pick::Last,
                reading,
            })
        })
    }
}
