//! Threads encode and compress the columns of each row group, and they are written in order.

use std::collections::HashMap;
use std::io::BufWriter;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::basic::{BrotliLevel, Compression, Encoding, GzipLevel, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;
use tamis_io::{FileId, Output, Upload};
use tamis_run::schemas::widen;
use tamis_run::sizes::bytes_in;
use tamis_run::{Error, Pool, Result, Run, Sink, Writer};

use super::DatasetSink;
use super::checksums::{ColumnChunk, with_checksums};
use super::types;
use tamis_run::{RelatedTable, TablesWriter};

pub(super) const ROW_GROUP_BYTES: usize = 16 << 20;
/// How many values decide whether a column gets a dictionary.
const SAMPLE_ROWS: usize = 8192;
/// The `parquet` crate copies a chunk in small pieces, each of which would be a system call.
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct ParquetSink {
    pub(super) output: Output,
    compression: Compression,
    /// Saved with the schema, as pandas saves its index.
    pub metadata: HashMap<String, String>,
}

impl ParquetSink {
    /// Compresses with zstd.
    pub fn new(output: impl Into<Output>) -> Self {
        let compression = Compression::ZSTD(ZstdLevel::default());
        Self { output: output.into(), compression, metadata: HashMap::new() }
    }

    /// `zstd`, `snappy`, `gzip`, `brotli`, `lz4` or `none`.
    pub fn with_compression(self, name: &str) -> Result<Self> {
        let compression = match name.to_lowercase().as_str() {
            "zstd" => Compression::ZSTD(ZstdLevel::default()),
            "snappy" => Compression::SNAPPY,
            "gzip" => Compression::GZIP(GzipLevel::default()),
            "brotli" => Compression::BROTLI(BrotliLevel::default()),
            "lz4" => Compression::LZ4_RAW,
            "none" | "uncompressed" => Compression::UNCOMPRESSED,
            _ => {
                return Err(Error::plan(format!("no compression named {name:?}"))
                    .hint("use zstd, snappy, gzip, brotli, lz4 or none"));
            }
        };
        Ok(Self { compression, ..self })
    }
}

impl ParquetSink {
    pub(super) fn writer(&self, schema: &Schema, run: &Run) -> Result<ParquetWriter> {
        let is_too_deep = |field: &&FieldRef| types::depth(field.data_type()) > types::DEEPEST;
        if let Some(field) = schema.fields().iter().find(is_too_deep) {
            let message = format!("it is nested past Parquet's limit of depth {}", types::DEEPEST);
            return Err(Error::sink(message)
                .hint("flatten it, or cast it to str for its JSON")
                .in_column(field.name())
                .in_file(self.output.0.name()));
        }
        let fields = types::as_written(schema.fields());
        let schema = Arc::new(Schema::new_with_metadata(fields, self.metadata.clone()));
        let (output, compression) = (self.output.clone(), self.compression);
        let (upload, pool, threads) =
            (Some(run.create_file(&output)?), Pool::new(run), run.threads());
        Ok(ParquetWriter {
            output,
            schema,
            compression,
            upload,
            file: None,
            pool,
            threads,
            held: Vec::new(),
            held_bytes: 0,
            groups: 0,
        })
    }
}

impl Sink for ParquetSink {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self.writer(schema, run)?))
    }

    /// A file for each, in the folder of its name.
    fn open_tables(&self, tables: &[RelatedTable], run: &Run) -> Result<Box<dyn TablesWriter>> {
        DatasetSink::new(self.clone())?.open_tables(tables, run)
    }

    fn can_restart(&self) -> bool {
        self.output.0.is_atomic()
    }

    fn file(&self) -> Option<FileId> {
        self.output.0.id()
    }
}

type Encoded = std::result::Result<Vec<ColumnChunk>, ParquetError>;
type FileWriter = SerializedFileWriter<BufWriter<Box<dyn Upload>>>;

struct StartedFile {
    file: FileWriter,
    factory: ArrowRowGroupWriterFactory,
}

pub(super) struct ParquetWriter {
    output: Output,
    schema: SchemaRef,
    compression: Compression,
    /// The upload becomes the file once the first rows have chosen the encodings.
    upload: Option<Box<dyn Upload>>,
    file: Option<StartedFile>,
    pool: Pool<(), Encoded>,
    threads: usize,
    held: Vec<RecordBatch>,
    held_bytes: usize,
    groups: usize,
}

/// Whether a column's first values repeat too rarely for a dictionary to pay for its hashing.
fn is_mostly_distinct(array: &ArrayRef) -> bool {
    let sample = array.slice(0, array.len().min(SAMPLE_ROWS));
    let (render, mut seen) = (tamis_expr::render::text(&sample), foldhash::HashSet::default());
    let mut count = 0;
    for row in (0..sample.len()).filter(|row| sample.is_valid(*row)) {
        let mut text = Vec::new();
        _ = render(row, &mut text);
        seen.insert(text);
        count += 1;
    }
    2 * seen.len() > count
}

impl ParquetWriter {
    fn properties(&self) -> WriterProperties {
        let pairs = self.schema.metadata().iter();
        let pairs = pairs.map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let mut properties = WriterProperties::builder()
            .set_key_value_metadata(Some(pairs.collect()))
            .set_compression(self.compression)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_write_batch_size(8192);
        for (field, array) in
            self.schema.fields().iter().zip(self.held.first().map_or(&[][..], RecordBatch::columns))
        {
            if field.data_type().is_nested() || array.len() < 256 {
                continue;
            }
            let path = ColumnPath::new(vec![field.name().clone()]);
            // The bounds of text in no order rule nothing out, and cost two compares a value.
            if array
                .as_string_opt::<i32>()
                .is_some_and(|texts| !texts.iter().take(SAMPLE_ROWS).flatten().is_sorted())
            {
                properties =
                    properties.set_column_statistics_enabled(path.clone(), EnabledStatistics::None);
            }
            if is_mostly_distinct(array) {
                if field.data_type() == &DataType::Int64 {
                    properties =
                        properties.set_column_encoding(path.clone(), Encoding::DELTA_BINARY_PACKED);
                }
                properties = properties.set_column_dictionary_enabled(path, false);
            }
        }
        properties.build()
    }

    /// Hands these rows to the threads as one row group.
    pub(super) fn add_group(&mut self, batches: &[RecordBatch]) -> Result<()> {
        batches.iter().try_for_each(|batch| self.hold(batch))?;
        self.flush(usize::MAX)
    }

    /// Writes the groups that have been added, and says how long the file then is.
    pub(super) fn catch_up(&mut self) -> Result<u64> {
        self.flush(0)?;
        Ok(self.file.as_ref().map_or(0, |started| started.file.bytes_written() as u64))
    }

    /// Writes the oldest group that has been added, unless it is written already.
    pub(super) fn write_oldest(&mut self) -> Result<()> {
        let groups = self.pool.pending() / self.schema.fields().len().max(1);
        self.flush(groups.saturating_sub(1))
    }

    fn hold(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_columns() == 0 {
            return Err(self.output.failed("Parquet cannot hold rows that have no columns"));
        }
        let batch = widen(batch, &self.schema).map_err(|e| e.in_file(self.output.0.name()))?;
        self.held_bytes += bytes_in(&batch);
        self.held.push(batch);
        Ok(())
    }

    /// Hands the held rows to a thread, and writes finished groups until `pending` are left.
    fn flush(&mut self, pending: usize) -> Result<()> {
        let failed = |error| self.output.failed(error);
        if let Some(upload) = self.upload.take() {
            let upload = BufWriter::with_capacity(BUFFER_BYTES, upload);
            let writer =
                ArrowWriter::try_new(upload, Arc::clone(&self.schema), Some(self.properties()));
            let (file, factory) =
                writer.and_then(ArrowWriter::into_serialized_writer).map_err(failed)?;
            self.file = Some(StartedFile { file, factory });
        }
        let Some(StartedFile { file, factory }) = &mut self.file else { return Ok(()) };
        if !self.held.is_empty() {
            let (writers, batches) = (
                factory.create_column_writers(self.groups).map_err(failed)?,
                std::mem::take(&mut self.held),
            );
            let mut writers = writers.into_iter().enumerate().peekable();
            for (at, field) in self.schema.fields().iter().enumerate() {
                let is_own =
                    |(leaf, _): &(_, _)| file.schema_descr().get_column_root_idx(*leaf) == at;
                let own = std::iter::from_fn(|| Some(writers.next_if(is_own)?.1)).collect();
                let arrays = batches.iter().map(|batch| Arc::clone(batch.column(at))).collect();
                let field = Arc::clone(field);
                let column = Arc::clone(&file.schema_descr().root_schema().get_fields()[at]);
                let properties = Arc::clone(file.properties());
                self.pool.submit(move |()| {
                    with_checksums(encode(own, &field, arrays)?, column, properties)
                })?;
            }
            self.groups += 1;
            self.held_bytes = 0;
        }
        let fields = self.schema.fields().len();
        while self.pool.pending() > pending.saturating_mul(fields) {
            let mut group = file.next_row_group().map_err(failed)?;
            for _ in 0..fields {
                let leaves = self.pool.take()?.transpose().map_err(failed)?;
                for leaf in leaves.into_iter().flatten() {
                    group.append_column(&leaf.pages, leaf.close).map_err(failed)?;
                }
            }
            group.close().map_err(failed)?;
        }
        Ok(())
    }
}

fn encode(
    mut writers: Vec<ArrowColumnWriter>,
    field: &Field,
    arrays: Vec<ArrayRef>,
) -> std::result::Result<Vec<ArrowColumnChunk>, ParquetError> {
    for array in arrays {
        let leaves = compute_leaves(field, &array)?;
        leaves.iter().zip(&mut writers).try_for_each(|(leaf, writer)| writer.write(leaf))?;
    }
    writers.into_iter().map(ArrowColumnWriter::close).collect()
}

impl Writer for ParquetWriter {
    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.hold(&batch)?;
        if self.held_bytes < ROW_GROUP_BYTES { Ok(()) } else { self.flush(self.threads) }
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.flush(0)?;
        let Some(StartedFile { file, .. }) = self.file.take() else { return Ok(()) };
        let buffered = file.into_inner().map_err(|error| self.output.failed(error))?;
        let upload =
            buffered.into_inner().map_err(|failure| self.output.failed(failure.into_error()))?;
        upload.commit().map_err(|error| self.output.failed(error))
    }
}
