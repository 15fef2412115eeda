//! Arrow IPC, as a file (Feather) or a stream.

use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::ipc::CompressionType;
use arrow::ipc::reader::{FileReader, StreamReader};
use arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use tamis_io::{FileId, Output, Sequential, Stored, Upload, looks_cut};
use tamis_run::schemas::widen;
use tamis_run::{Error, Result, Run, Sink, Writer};

use crate::columnar::{Batches, ColumnarFile, ColumnarFormat, ColumnarSource};

pub type IpcSource = ColumnarSource<Ipc>;

#[derive(Debug, Clone, Copy, Default)]
pub struct Ipc;

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::parse(format!("cannot read it as Arrow IPC: {error}"))
}

fn reader(
    stored: &Arc<dyn Stored>,
    columns: Option<Vec<usize>>,
) -> Result<Box<dyn RecordBatchReader + Send>> {
    let (bytes, mut magic) = (stored.open()?, [0; 6]);
    bytes.read_at(0, &mut magic)?;
    let input = BufReader::new(Sequential { bytes, offset: 0 });
    Ok(match magic {
        [b'A', b'R', b'R', b'O', b'W', b'1'] => {
            Box::new(FileReader::try_new(input, columns).map_err(damaged)?)
        }
        [0xff, 0xff, 0xff, 0xff, ..] => {
            Box::new(StreamReader::try_new(input, columns).map_err(damaged)?)
        }
        _ => return Err(damaged("it does not start as one")),
    })
}

/// A stream may stop after any batch, so only its end marker shows that it is whole.
fn check_end(stored: &dyn Stored) -> Result<()> {
    let (mut input, mut last) = (Sequential { bytes: stored.open()?, offset: 0 }, [0; 8]);
    input.seek(SeekFrom::End(-8))?;
    input.read_exact(&mut last)?;
    match last {
        [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0] | [.., b'A', b'R', b'R', b'O', b'W', b'1'] => Ok(()),
        _ => Err(looks_cut("Arrow's end marker")),
    }
}

impl ColumnarFormat for Ipc {
    fn names(&self) -> (&'static str, &'static str) {
        ("ArrowSource", "Arrow IPC")
    }

    fn file_kind(&self) -> tamis_io::FileKind {
        crate::file_kinds::ARROW
    }

    fn open(&self, stored: &Arc<dyn Stored>) -> Result<Arc<dyn ColumnarFile>> {
        let schema = reader(stored, None)?.schema();
        if stored.may_be_cut() {
            check_end(&**stored)?;
        }
        Ok(Arc::new(IpcFile { stored: Arc::clone(stored), schema }))
    }
}

struct IpcFile {
    stored: Arc<dyn Stored>,
    schema: SchemaRef,
}

impl ColumnarFile for IpcFile {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn read(&self, _: usize, columns: &[usize]) -> Result<Batches> {
        let mut columns = columns.to_vec();
        columns.sort_unstable();
        Ok(Box::new(reader(&self.stored, Some(columns))?.map(|batch| batch.map_err(damaged))))
    }
}

/// Writes the file format, which allows one dictionary a column, so categories become text.
pub struct IpcSink {
    output: Output,
    compression: Option<CompressionType>,
    /// Writes the stream format instead, which keeps them.
    pub stream: bool,
    /// Saved with the schema.
    pub metadata: std::collections::HashMap<String, String>,
}

impl IpcSink {
    pub fn new(output: impl Into<Output>) -> Self {
        Self {
            output: output.into(),
            compression: None,
            stream: false,
            metadata: Default::default(),
        }
    }

    /// `zstd`, `lz4` or `none`.
    pub fn with_compression(self, name: &str) -> Result<Self> {
        let compression = match name.to_lowercase().as_str() {
            "zstd" => Some(CompressionType::ZSTD),
            "lz4" => Some(CompressionType::LZ4_FRAME),
            "none" | "uncompressed" => None,
            _ => {
                return Err(Error::plan(format!("no compression named {name:?}"))
                    .hint("use zstd, lz4 or none"));
            }
        };
        Ok(Self { compression, ..self })
    }
}

impl Sink for IpcSink {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>> {
        let fields = schema.fields().iter().map(|field| match field.data_type() {
            DataType::Dictionary(_, values) if !self.stream => {
                (**field).clone().with_data_type((**values).clone())
            }
            _ => (**field).clone(),
        });
        let schema = arrow::datatypes::Schema::new(fields.collect::<Vec<_>>());
        let schema = Arc::new(schema.with_metadata(self.metadata.clone()));
        let options = IpcWriteOptions::default().try_with_compression(self.compression)?;
        let bytes = BufWriter::new(run.create_file(&self.output)?);
        let file = match self.stream {
            true => {
                StreamWriter::try_new_with_options(bytes, &schema, options).map(IpcEncoder::Stream)
            }
            false => {
                FileWriter::try_new_with_options(bytes, &schema, options).map(IpcEncoder::File)
            }
        };
        let file = file.map_err(|error| self.output.failed(error))?;
        Ok(Box::new(IpcWriter { file, schema, output: self.output.clone() }))
    }

    fn can_restart(&self) -> bool {
        self.output.0.is_atomic()
    }

    fn file(&self) -> Option<FileId> {
        self.output.0.id()
    }
}

enum IpcEncoder {
    File(FileWriter<BufWriter<Box<dyn Upload>>>),
    Stream(StreamWriter<BufWriter<Box<dyn Upload>>>),
}

struct IpcWriter {
    file: IpcEncoder,
    schema: SchemaRef,
    output: Output,
}

impl Writer for IpcWriter {
    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let written = match &mut self.file {
            IpcEncoder::File(file) => file.write(&widen(&batch, &self.schema)?),
            IpcEncoder::Stream(stream) => stream.write(&batch),
        };
        written.map_err(|error| self.output.failed(error))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let buffered = match self.file {
            IpcEncoder::File(file) => file.into_inner(),
            IpcEncoder::Stream(stream) => stream.into_inner(),
        };
        let buffered = buffered.map_err(|error| self.output.failed(error))?;
        let upload =
            buffered.into_inner().map_err(|failure| self.output.failed(failure.into_error()))?;
        upload.commit().map_err(|error| self.output.failed(error))
    }
}
