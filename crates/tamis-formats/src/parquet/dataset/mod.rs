//! A folder of Parquet files that is one table, or that holds related tables.

mod existing;
mod files;
mod ledger;
mod partitions;

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tamis_error::{Remedy, phrase};
use tamis_io::{FileId, Folder, Transaction};
use tamis_run::tables::fitted_name;
use tamis_run::{Error, LoadedFile, RelatedTable, Result, Run, Sink, TablesWriter, Writer};

use super::ParquetSink;
use existing::{Existing, Fit, ROOT_TABLE};
use files::{Files, Place};
use partitions::Partitioner;

/// An endless run commits no more often than this, so that its files are not tiny.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(60);
const LONGEST_TABLE_NAME: usize = 200;

/// What a run does if the folder has rows already.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DatasetMode {
    #[default]
    Fail,
    Append,
    Replace,
}

#[derive(Clone)]
pub struct DatasetSink {
    folder: Arc<dyn Folder>,
    /// How each file is written.
    files: ParquetSink,
    /// The columns that become folders named `key=value`.
    pub partition_by: Vec<String>,
    /// By default, 512 MB; but a related table that nothing is appended to is one file.
    pub max_file_size: Option<u64>,
    pub mode: DatasetMode,
    /// Whether an append may bring columns that the dataset lacks.
    pub adds_columns: bool,
    pub skips_loaded: bool,
}

impl DatasetSink {
    /// The folder has the name that `files` would give its file.
    pub fn new(files: ParquetSink) -> Result<Self> {
        let folder = files.output.0.as_folder().ok_or_else(|| {
            Error::plan("several Parquet files need a folder").in_file(files.output.0.name())
        })?;
        Ok(Self {
            folder,
            files,
            partition_by: Vec::new(),
            max_file_size: None,
            mode: DatasetMode::default(),
            adds_columns: false,
            skips_loaded: false,
        })
    }

    fn begin(&self, run: &Run) -> Result<Transaction> {
        Transaction::begin(&self.folder, &|| run.check())
    }

    fn failed(&self, message: impl std::fmt::Display) -> Error {
        Error::sink(message).in_file(self.folder.name())
    }

    /// Starts a run that finds these files of its own, and says whether it adds to them.
    fn start(&self, root: Option<&str>, own: &[String], run: &Run) -> Result<bool> {
        let is_in_ledger = || Ok::<_, Error>(!ledger::read(&*self.folder, root, run)?.is_empty());
        match self.mode {
            _ if own.is_empty() => Ok(false),
            DatasetMode::Append => Ok(true),
            DatasetMode::Fail if self.skips_loaded && is_in_ledger()? => Ok(true),
            DatasetMode::Replace if !run.is_awaited() => Ok(false),
            DatasetMode::Replace => {
                Err(self.failed("a run that commits offsets replaces no file").hint(phrase![
                    "its rows will not be read again; pass ",
                    Remedy::setting("mode", "append")
                ]))
            }
            DatasetMode::Fail => {
                let [append, replace] = ["append", "replace"].map(|to| Remedy::setting("mode", to));
                let error = self.failed(format!("the folder has rows already, in {}", own[0]));
                Err(error.hint(phrase!["pass ", append, " or ", replace]))
            }
        }
    }

    fn open_dataset(&self, schema: &SchemaRef, run: &Run) -> Result<DatasetWriter> {
        let partitioner = Partitioner::new(schema, &self.partition_by)
            .map_err(|error| error.in_file(self.folder.name()))?;
        let transaction = self.begin(run)?;
        let existing = Existing::in_folder(self)?;
        let appends = self.start(None, &existing.files, run)?;
        if appends {
            existing.check_partitions(&self.partition_by)?;
        } else {
            existing.check_replaceable(&existing.files, false)?;
        }
        let earlier = if appends { &existing.files[..] } else { &[] };
        let fit = existing.fit(earlier, &partitioner.schema_of_files())?;
        let mut load = Load::new(self, None, transaction, run);
        load.replace_unless(appends, existing.files)?;
        // Even without rows, a dataset has a file that says what its columns are.
        if !appends && self.partition_by.is_empty() {
            load.files.expect(Place::Folder(String::new()), &fit.schema)?;
        }
        let schema = Arc::clone(schema);
        Ok(DatasetWriter { load: Some(load), partitioner, schema, fit, began: Instant::now() })
    }
}

impl Sink for DatasetSink {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self.open_dataset(schema, run)?))
    }

    fn open_tables(&self, tables: &[RelatedTable], run: &Run) -> Result<Box<dyn TablesWriter>> {
        if !self.partition_by.is_empty() {
            let option = Remedy::option("partition_by");
            return Err(Error::plan(phrase![option, " is for one table, and there are several"]));
        }
        let (transaction, root) = (self.begin(run)?, tables[0].name.as_str());
        let existing = Existing::in_folder(self)?;
        let names: Vec<_> = tables.iter().map(|table| file_name(&table.name)).collect();
        let own = existing.of_related_tables(root, &names)?;
        let appends = self.start(Some(root), &own, run)?;
        let files_of = |name: &String| if appends { existing.of_table(name) } else { Vec::new() };
        let earlier: Vec<_> = names.iter().map(files_of).collect();
        if appends {
            existing.check_new_tables(tables, &earlier)?;
        } else {
            existing.check_replaceable(&own, true)?;
        }
        let in_folders =
            self.mode == DatasetMode::Append || self.skips_loaded || self.max_file_size.is_some();

        let mut sink = self.clone();
        sink.files.metadata.insert(ROOT_TABLE.to_owned(), root.to_owned());
        let mut load = Load::new(&sink, Some(root), transaction, run);
        // A table that was one file becomes a folder, even if this input has no rows for it.
        for path in own.iter().filter(|path| appends && !path.contains('/')) {
            let Some(name) = path.strip_suffix(".parquet") else { continue };
            load.move_file(path.clone(), format!("{name}/part-0.parquet"))?;
        }
        load.replace_unless(appends, own)?;
        let (mut targets, mut last_ids) = (Vec::new(), Vec::new());
        for ((table, name), earlier) in tables.iter().zip(names).zip(earlier) {
            let fit = existing.fit(&earlier, &table.schema)?;
            last_ids.push(existing.last_id(&earlier, run)?);
            let (folder, lone_file) = (format!("{name}/"), format!("{name}.parquet"));
            let place = if in_folders { Place::Folder(folder) } else { Place::File(lone_file) };
            if earlier.is_empty() {
                load.files.expect(place.clone(), &fit.schema)?;
            }
            targets.push((place, fit));
        }
        Ok(Box::new(RelatedWriter { load, targets, last_ids }))
    }

    fn has_tables(&self, names: &[String], run: &Run) -> Result<Vec<bool>> {
        if self.mode != DatasetMode::Append
            && !(self.mode == DatasetMode::Fail && self.skips_loaded)
        {
            return Ok(vec![false; names.len()]);
        }
        let _settled = self.begin(run)?;
        let existing = Existing::in_folder(self)?;
        Ok(names.iter().map(|name| !existing.of_table(&file_name(name)).is_empty()).collect())
    }

    fn can_restart(&self) -> bool {
        // An append's checks hold for the schema of the whole input, and may not for that of a guess.
        self.mode != DatasetMode::Append && !self.skips_loaded
    }

    fn file(&self) -> Option<FileId> {
        self.folder.file("part-0.parquet").0.id()
    }

    fn skips_loaded(&self) -> bool {
        self.skips_loaded
    }

    fn loaded_files(&self, root: Option<&str>, run: &Run) -> Result<Vec<LoadedFile>> {
        let _settled = self.begin(run)?;
        // A ledger does not count for rows that have been removed, or are about to be.
        let existing = Existing::in_folder(self)?;
        let own = root.map_or(existing.files.clone(), |root| existing.of_table(&file_name(root)));
        if self.mode == DatasetMode::Replace || own.is_empty() {
            return Ok(Vec::new());
        }
        let parts = ledger::read(&*self.folder, root, run)?;
        Ok(parts.into_iter().flat_map(|(_, files)| files).collect())
    }
}

/// A table's name as that of a file on any system, and of one that readers do not take for hidden.
fn file_name(table: &str) -> String {
    fitted_name(table, LONGEST_TABLE_NAME, |at, own| {
        !(own.is_control() || r#"/\:*?"<>|=[]"#.contains(own) || (at == 0 && "._".contains(own)))
    })
}

/// All that one run changes in the folder.
struct Load {
    sink: DatasetSink,
    root: Option<String>,
    run: Run,
    files: Files,
    removed: Vec<String>,
    loaded: Option<Vec<LoadedFile>>,
}

impl Load {
    fn new(sink: &DatasetSink, root: Option<&str>, transaction: Transaction, run: &Run) -> Self {
        Self {
            sink: sink.clone(),
            root: root.map(str::to_owned),
            run: run.clone(),
            files: Files::new(sink, transaction, run),
            removed: Vec::new(),
            loaded: None,
        }
    }

    /// Unless the run `appends`, it removes those files, and the ledger of what was in them.
    fn replace_unless(&mut self, appends: bool, own: Vec<String>) -> Result<()> {
        if !appends {
            let ledger = ledger::read(&*self.sink.folder, self.root.as_deref(), &self.run)?;
            self.removed =
                own.into_iter().chain(ledger.into_iter().map(|(path, _)| path)).collect();
        }
        Ok(())
    }

    fn move_file(&mut self, from: String, to: String) -> Result<()> {
        let file = self.sink.folder.file(&from).0.existing()?.ok_or_else(Error::changed)?;
        self.removed.push(from);
        self.files.transaction.add(to).copy_from(&*file)
    }

    fn commit(self) -> Result<()> {
        let Self { sink, root, run, files, removed, loaded } = self;
        let mut transaction = files.finish()?;
        if let Some(loaded) = &loaded {
            ledger::add(&*sink.folder, &mut transaction, root, loaded, &removed, &run)?;
        }
        run.check_now()?;
        let is_durable = loaded.is_some() || !removed.is_empty() || run.is_awaited();
        transaction.commit(removed, is_durable)
    }
}

struct DatasetWriter {
    /// None only if a checkpoint has failed.
    load: Option<Load>,
    partitioner: Partitioner,
    schema: SchemaRef,
    fit: Fit,
    began: Instant,
}

impl DatasetWriter {
    fn load(&mut self) -> Result<&mut Load> {
        self.load.as_mut().ok_or_else(|| Error::internal("a dataset was written after it failed"))
    }
}

impl Writer for DatasetWriter {
    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.fit.check(&batch)?;
        let (in_files, name) = (Arc::clone(&self.fit.schema), self.load()?.sink.folder.name());
        for (folder, rows) in self.partitioner.split(&batch).map_err(|e| e.in_file(name))? {
            self.load()?.files.write(Place::Folder(folder), &in_files, rows)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<bool> {
        let Some(load) = self.load.take_if(|_| self.began.elapsed() >= CHECKPOINT_EVERY) else {
            return Ok(false);
        };
        let (sink, run) =
            (DatasetSink { mode: DatasetMode::Append, ..load.sink.clone() }, load.run.clone());
        load.commit()?;
        *self = sink.open_dataset(&self.schema, &run)?;
        Ok(true)
    }

    fn note_loaded(&mut self, files: Vec<LoadedFile>) {
        self.load.iter_mut().zip([files]).for_each(|(load, files)| load.loaded = Some(files));
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.load()?;
        self.load.take().map_or(Ok(()), Load::commit)
    }
}

struct RelatedWriter {
    load: Load,
    /// For each table, where its rows go, and how.
    targets: Vec<(Place, Fit)>,
    last_ids: Vec<i64>,
}

impl TablesWriter for RelatedWriter {
    fn last_ids(&mut self) -> Result<Vec<i64>> {
        Ok(self.last_ids.clone())
    }

    fn write(&mut self, table: usize, batch: RecordBatch) -> Result<()> {
        let (place, fit) = &self.targets[table];
        fit.check(&batch)?;
        self.load.files.write(place.clone(), &fit.schema, batch)
    }

    fn note_loaded(&mut self, files: Vec<LoadedFile>) {
        self.load.loaded = Some(files);
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.load.commit()
    }
}
