//! Deals rows out to folders named `key=value`.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch, UInt32Array};
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use tamis_error::{Remedy, phrase};
use tamis_expr::render;
use tamis_io::NULL_FOLDER;
use tamis_run::{Error, Result, take_rows};

/// What some system does not allow in a name, or some reader takes for a pattern.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'\'')
    .add(b'*')
    .add(b'+')
    .add(b'/')
    .add(b':')
    .add(b'<')
    .add(b'=')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub(super) struct Partitioner {
    schema: SchemaRef,
    /// The places of the columns that become folders, and of the others.
    keys: Vec<usize>,
    others: Vec<usize>,
}

impl Partitioner {
    pub(super) fn new(schema: &SchemaRef, names: &[String]) -> Result<Self> {
        let refused = |name: &str, why: &str| {
            Error::plan(phrase![Remedy::option("partition_by"), format!(" names {name:?}, {why}")])
        };
        let mut keys = Vec::new();
        for name in names {
            let Some((at, field)) = schema.column_with_name(name) else {
                let all: Vec<_> = schema.fields().iter().map(|own| own.name().as_str()).collect();
                let error = refused(name, "which is no column");
                return Err(error.hint(format!("the columns are {}", all.join(", "))));
            };
            if field.data_type().is_nested() {
                return Err(refused(name, "which is nested").hint("use one of its members"));
            }
            if name.starts_with(['_', '.'])
                || name.contains(['/', '\\', '=', '%'])
                || name.is_empty()
            {
                let error = refused(name, "whose folders other readers would pass over or misread");
                return Err(error.hint("rename the column"));
            }
            if keys.contains(&at) {
                return Err(refused(name, "more than once"));
            }
            keys.push(at);
        }
        let others: Vec<_> = (0..schema.fields().len()).filter(|at| !keys.contains(at)).collect();
        if let (Some(last), []) = (names.last(), &others[..]) {
            return Err(refused(last, "and so leaves no column for the files"));
        }
        Ok(Self { schema: Arc::clone(schema), keys, others })
    }

    pub(super) fn schema_of_files(&self) -> SchemaRef {
        Arc::new(self.schema.project(&self.others).expect("its own columns"))
    }

    /// Each folder, with its rows in their order.
    pub(super) fn split(&self, batch: &RecordBatch) -> Result<Vec<(String, RecordBatch)>> {
        let rest = batch.project(&self.others)?;
        if self.keys.is_empty() {
            return Ok(vec![(String::new(), rest)]);
        }
        let keys: Vec<_> = self.keys.iter().map(|at| batch.column(*at)).collect();
        let keys: Vec<_> =
            keys.iter().map(|key| (render::text(key), key.logical_nulls())).collect();
        // Each value is followed by a byte that is in no text, and that says whether it is null.
        let (mut values, mut numbers) = (Vec::new(), HashMap::<Vec<u8>, usize>::default());
        let mut groups = Vec::<(String, Vec<u32>)>::new();
        for row in 0..batch.num_rows() {
            values.clear();
            for (text, nulls) in &keys {
                let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
                if !is_null {
                    text(row, &mut values).map_err(Error::sink)?;
                }
                values.push(if is_null { AFTER_NULL } else { AFTER_TEXT });
            }
            let number = match numbers.get(&values) {
                Some(number) => *number,
                None => {
                    groups.push((self.folder(&values)?, Vec::new()));
                    *numbers.entry(values.clone()).or_insert(groups.len() - 1)
                }
            };
            groups[number].1.push(row as u32);
        }
        let rows = |rows: Vec<u32>| match rows.len() == rest.num_rows() {
            true => rest.clone(),
            false => take_rows(&rest, &UInt32Array::from(rows)),
        };
        Ok(groups.into_iter().map(|(folder, own)| (folder, rows(own))).collect())
    }

    fn folder(&self, values: &[u8]) -> Result<String> {
        let mut folder = String::new();
        let values = values.split_inclusive(|byte| [AFTER_NULL, AFTER_TEXT].contains(byte));
        for (key, value) in self.keys.iter().map(|at| self.schema.field(*at).name()).zip(values) {
            let value = match value {
                [text @ .., AFTER_TEXT] if text == NULL_FOLDER.as_bytes() => {
                    let error =
                        Error::sink(format!("the value {NULL_FOLDER} would be read as null"));
                    return Err(error.in_column(key));
                }
                [text @ .., AFTER_TEXT] => percent_encode(text, ESCAPED).to_string(),
                _ => NULL_FOLDER.to_owned(),
            };
            if key.len() + value.len() >= LONGEST_NAME {
                let error = Error::sink("a value is too long for the name of a folder");
                return Err(error.in_column(key).hint("partition by another column"));
            }
            folder.extend([key, "=", &value, "/"]);
        }
        Ok(folder)
    }
}

const AFTER_TEXT: u8 = 0xff;
const AFTER_NULL: u8 = 0xfe;
const LONGEST_NAME: usize = 255;
