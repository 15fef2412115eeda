//! The files that a dataset has already, and whether new rows fit them.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::file::statistics::Statistics;
use tamis_error::{Remedy, phrase};
use tamis_expr::type_name;
use tamis_io::Folder;
use tamis_run::schemas::{merge_types, plain};
use tamis_run::tables::ID;
use tamis_run::{Error, Pool, RelatedTable, Result, Run, Sink};

use super::DatasetSink;
use crate::parquet::{footer_of, types};

/// The key under which each file of related tables has the name of their root.
pub(super) const ROOT_TABLE: &str = "tamis.root_table";

pub(super) struct Existing<'a> {
    sink: &'a DatasetSink,
    /// The Parquet files that readers see, in order.
    pub files: Vec<String>,
}

/// How rows go to new files.
pub(super) struct Fit {
    pub schema: SchemaRef,
    /// The columns that are text in the rows and have another type in the files, each with its
    /// error. Text is also the type of a column without values, which fits any.
    must_be_blank: Vec<(String, Error)>,
}

impl Fit {
    pub(super) fn check(&self, rows: &RecordBatch) -> Result<()> {
        for (name, error) in &self.must_be_blank {
            let Some(column) = rows.column_by_name(name) else { continue };
            let is_blank = match column.as_string_opt::<i32>() {
                Some(texts) => texts.iter().flatten().all(|text| text.trim().is_empty()),
                None => column.logical_null_count() == column.len(),
            };
            if !is_blank {
                return Err(error.clone());
            }
        }
        Ok(())
    }
}

fn footer(folder: &dyn Folder, path: &str) -> Result<ArrowReaderMetadata> {
    let file = folder.file(path).0.existing()?.ok_or_else(Error::changed)?;
    footer_of(&file).map_err(|error| error.in_file(file.name()))
}

impl<'a> Existing<'a> {
    pub(super) fn in_folder(sink: &'a DatasetSink) -> Result<Self> {
        let mut files = sink.folder.list("")?;
        files.retain(|path| crate::file_kinds::PARQUET.would_take(path));
        Ok(Self { sink, files })
    }

    /// Those of the related table with this name for its file or its folder.
    pub(super) fn of_table(&self, name: &str) -> Vec<String> {
        let start = self.files.partition_point(|path| path.as_str() < name);
        let named =
            self.files[start..].iter().map_while(|path| Some((path, path.strip_prefix(name)?)));
        let own = named.filter(|(_, rest)| *rest == ".parquet" || rest.starts_with('/'));
        own.map(|(path, _)| path.clone()).collect()
    }

    /// Those of the tables with these names, and of any other that was written with their root.
    pub(super) fn of_related_tables(&self, root: &str, names: &[String]) -> Result<Vec<String>> {
        let mut tables: Vec<_> = self.files.iter().map(|path| table_of(path)).collect();
        tables.sort_unstable();
        tables.dedup();
        let mut own = Vec::new();
        for table in tables {
            let files = self.of_table(table);
            let written_with = |path: &String| {
                let footer = footer(&*self.sink.folder, path).ok()?;
                footer.schema().metadata().get(ROOT_TABLE).cloned()
            };
            match (names.iter().any(|name| name == table), files.last().and_then(written_with)) {
                (true, Some(other)) if other != root => {
                    let message = format!("the table {table} belongs to those of {other}");
                    return Err(self.sink.failed(message).hint("write to another folder"));
                }
                (true, _) => own.extend(files),
                (false, other) if other.as_deref() == Some(root) => own.extend(files),
                (false, _) => {}
            }
        }
        Ok(own)
    }

    pub(super) fn check_partitions(&self, partition_by: &[String]) -> Result<()> {
        let Some((folders, _)) =
            self.files.last().map(|path| path.rsplit_once('/').unwrap_or_default())
        else {
            return Ok(());
        };
        let keys: Vec<_> =
            folders.split('/').filter_map(|name| Some(name.split_once('=')?.0)).collect();
        if keys == partition_by {
            return Ok(());
        }
        let message = match &keys[..] {
            [] => "the dataset has no partitions".to_owned(),
            keys => format!("the dataset is partitioned by {}", keys.join(", ")),
        };
        let (option, replace) =
            (Remedy::option("partition_by"), Remedy::setting("mode", "replace"));
        Err(self.sink.failed(message).hint(phrase![
            "make ",
            option,
            " the same, or pass ",
            replace
        ]))
    }

    /// Refuses to replace files that are in folders of their own. Those of a dataset are only in
    /// partitions, and those of related tables only in the folder of their table.
    pub(super) fn check_replaceable(&self, own: &[String], are_related: bool) -> Result<()> {
        let is_foreign = |path: &&String| {
            let folders = path.rsplit_once('/').map(|(folders, _)| folders.split('/'));
            let mut folders = folders.into_iter().flatten().skip(usize::from(are_related));
            folders.any(|name| !name.contains('='))
        };
        let Some(path) = own.iter().find(is_foreign) else { return Ok(()) };
        let message = format!("replacing would remove {path}, whose folder is no partition");
        Err(self.sink.failed(message).hint("give the dataset a folder of its own"))
    }

    /// Refuses to add a table for what `earlier` loads, in which it did not repeat, have put in the
    /// rows of its parent. That has the files of each table.
    pub(super) fn check_new_tables(
        &self,
        tables: &[RelatedTable],
        earlier: &[Vec<String>],
    ) -> Result<()> {
        for (table, own) in tables.iter().zip(earlier) {
            let Some(at) = table.parent else { continue };
            let (name, parent, path) = (&table.name, &tables[at], table.path.as_str());
            if !own.is_empty() && earlier[at].is_empty() {
                return Err(self.changed_shape(format!(
                    "the table {name} is a child of {} in this input, and was not in earlier loads",
                    parent.name
                )));
            }
            let is_inside = |column: &str| {
                let rest = column.strip_prefix(path);
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
                    && parent.schema.column_with_name(column).is_none()
            };
            if own.is_empty()
                && let Some(column) = self.column_with_values(&earlier[at], is_inside)?
            {
                return Err(self.changed_shape(format!(
                    "{path:?} repeats in this input, and so is a table, but earlier loads have \
                     put it in the column {column:?} of {}",
                    parent.name
                )));
            }
        }
        Ok(())
    }

    fn changed_shape(&self, message: String) -> Error {
        self.sink.failed(message).hint(phrase![
            "name what can repeat in ",
            Remedy::option("lists"),
            ", or pass ",
            Remedy::option("xsd"),
            ", and then load every file again with ",
            Remedy::setting("mode", "replace")
        ])
    }

    /// The first of the columns that `is_meant` which is not null throughout these files.
    fn column_with_values(
        &self,
        files: &[String],
        is_meant: impl Fn(&str) -> bool,
    ) -> Result<Option<String>> {
        for path in files {
            let footer = footer(&*self.sink.folder, path)?;
            for column in footer.metadata().row_groups().iter().flat_map(|group| group.columns()) {
                let name = column.column_descr().name();
                let nulls = column.statistics().and_then(Statistics::null_count_opt);
                if is_meant(name) && nulls.unwrap_or(0) < column.num_values() as u64 {
                    return Ok(Some(name.to_owned()));
                }
            }
        }
        Ok(None)
    }

    /// How rows go to new files beside the `earlier` ones. Readers go by any one file, so those
    /// have all of their columns, in their types.
    pub(super) fn fit(&self, earlier: &[String], rows: &Schema) -> Result<Fit> {
        let rows = types::as_written(rows.fields());
        let name = |path: &&String| path.rsplit('/').next().map(str::to_owned);
        let Some(newest) = earlier.iter().max_by_key(|path| (path.contains('/'), name(path)))
        else {
            let may_grow = !self.sink.can_restart();
            let fields =
                rows.iter().map(|field| if may_grow { typed(field) } else { Arc::clone(field) });
            let schema = Arc::new(Schema::new(fields.collect::<Fields>()));
            return Ok(Fit { schema, must_be_blank: Vec::new() });
        };
        let known = plain(footer(&*self.sink.folder, newest)?.schema().fields());
        let is_related = known.find(ID).is_some() && !newest.contains('=') && newest.contains('/');
        let table = if is_related { table_of(newest) } else { "the dataset" };
        let (mut fields, mut must_be_blank) = (known.to_vec(), Vec::new());
        for field in &plain(&rows) {
            let refused = |message: String| self.sink.failed(message).in_column(field.name());
            match known.find(field.name()) {
                None if self.sink.adds_columns => fields.push(typed(field)),
                None => {
                    let add = Remedy::setting("new_columns", "add");
                    return Err(refused(format!("{table} has no such column"))
                        .hint(phrase!["rename or drop the column, or pass ", add]));
                }
                // An earlier run had no values for it.
                Some((at, own)) if own.data_type().is_null() => fields[at] = typed(field),
                Some((_, own)) if holds(own.data_type(), field.data_type()) => {}
                Some((_, own)) => {
                    let may_be_blank =
                        *field.data_type() == DataType::Utf8 && !own.data_type().is_nested();
                    let (own, new) = (type_name(own.data_type()), type_name(field.data_type()));
                    let error = refused(format!("it is {own} in {table}, and {new} in the rows"))
                        .hint("cast it to the type that it has there");
                    if !may_be_blank {
                        return Err(error);
                    }
                    must_be_blank.push((field.name().clone(), error));
                }
            }
        }
        Ok(Fit { schema: Arc::new(Schema::new(fields)), must_be_blank })
    }

    /// The greatest id in these files of a related table.
    pub(super) fn last_id(&self, files: &[String], run: &Run) -> Result<i64> {
        let folder = Arc::clone(&self.sink.folder);
        let last_in = move |path: String| {
            let footer = footer(&*folder, &path)?;
            let groups = footer.metadata().row_groups().iter().filter(|group| group.num_rows() > 0);
            let mut lasts = groups.map(|group| {
                let ids = group.columns().iter().find(|own| own.column_descr().name() == ID)?;
                let Statistics::Int64(ids) = ids.statistics()? else { return None };
                ids.max_opt().copied()
            });
            lasts.try_fold(0, |all, own| Some(own?.max(all))).ok_or_else(|| {
                Error::sink(format!("{path} does not say what its greatest {ID} is"))
                    .hint("append only to tables that Tamis has written")
                    .in_file(folder.name())
            })
        };
        let mut lasts = Pool::each(run, files.len() > 1, files.iter().cloned(), last_in);
        lasts.try_fold(0, |all, own| Ok(all.max(own?)))
    }
}

fn table_of(path: &str) -> &str {
    path.split_once('/').map_or(path.strip_suffix(".parquet").unwrap_or(path), |(folder, _)| folder)
}

fn holds(own: &DataType, new: &DataType) -> bool {
    merge_types(own, new).is_ok_and(|both| both == *own)
}

/// A column that has no values yet is text, since readers cannot put a later file's into no type.
fn typed(field: &FieldRef) -> FieldRef {
    match field.data_type() {
        DataType::Null => Arc::new(Field::new(field.name(), DataType::Utf8, true)),
        _ => Arc::clone(field),
    }
}
