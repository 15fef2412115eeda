//! Text sinks: threads encode and compress batches, and the pieces are written in order.

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use tamis_io::{Compression, FileId, Output, Upload, compress};
use tamis_run::sizes::bytes_in;
use tamis_run::{Error, Pool, Result, Run, Sink, Writer};

/// About how much of a batch one job encodes, which keeps its text in cache.
const PIECE_BYTES: usize = 1 << 20;

pub trait TextEncoder: Send + Sync + 'static {
    /// Refuses columns that the format cannot hold, before anything is written.
    fn check(&self, _schema: &Schema) -> Result<()> {
        Ok(())
    }

    fn header(&self, schema: &Schema) -> Vec<u8>;

    /// `is_first` says that no row came before the batch.
    fn encode(&self, batch: &RecordBatch, is_first: bool, out: &mut Vec<u8>) -> Result<()>;

    /// One for rows in which these paths are JSON text, if that matters to it.
    fn for_json_text(&self, _paths: &[String]) -> Option<Arc<dyn TextEncoder>> {
        None
    }

    fn footer(&self) -> &[u8] {
        b""
    }
}

/// Compresses by the name's extension: `.gz`, `.zst`, `.bz2` or `.xz`.
pub struct TextSink<E> {
    output: Output,
    encoder: Arc<E>,
}

impl<E: TextEncoder> TextSink<E> {
    pub fn new(output: impl Into<Output>) -> Self
    where
        E: Default,
    {
        Self::with(output, E::default())
    }

    pub fn with(output: impl Into<Output>, encoder: E) -> Self {
        Self { output: output.into(), encoder: Arc::new(encoder) }
    }
}

impl<E: TextEncoder> Sink for TextSink<E> {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>> {
        let compression = match self.output.extension().as_str() {
            "gz" => Some(Compression::Gzip),
            "zst" | "zstd" => Some(Compression::Zstd),
            "bz2" => Some(Compression::Bzip2),
            "xz" => Some(Compression::Xz),
            "zip" => {
                return Err(Error::sink("cannot write a zip archive")
                    .hint("use .gz, .zst, .bz2 or .xz")
                    .in_file(self.output.0.name()));
            }
            extension @ ("xlsx" | "xlsm" | "xlsb" | "ods" | "parquet") => {
                return Err(Error::sink(format!(
                    "a .{extension} file cannot hold CSV, JSON or XML text"
                ))
                .hint("change the name, or use ExcelSink or ParquetSink")
                .in_file(self.output.0.name()));
            }
            _ => None,
        };
        self.encoder.check(schema).map_err(|error| error.in_file(self.output.0.name()))?;
        let (output, encoder, pool) =
            (self.output.clone(), Arc::clone(&self.encoder) as _, Pool::new(run));
        let mut writer = TextWriter {
            upload: run.create_file(&output)?,
            output,
            encoder,
            compression,
            pool,
            threads: run.threads(),
            is_first: true,
        };
        writer.put(compress(self.encoder.header(schema), compression))?;
        Ok(Box::new(writer))
    }

    fn can_restart(&self) -> bool {
        self.output.0.is_atomic()
    }

    fn file(&self) -> Option<FileId> {
        self.output.0.id()
    }
}

struct TextWriter {
    output: Output,
    upload: Box<dyn Upload>,
    encoder: Arc<dyn TextEncoder>,
    compression: Option<Compression>,
    pool: Pool<(), Result<Vec<u8>>>,
    threads: usize,
    is_first: bool,
}

impl TextWriter {
    fn put(&mut self, piece: Result<Vec<u8>>) -> Result<()> {
        let piece = piece.map_err(|error| error.in_file(self.output.0.name()))?;
        self.upload.write_all(&piece).map_err(|error| self.output.failed(error))
    }

    fn drain_to(&mut self, pending: usize) -> Result<()> {
        while let Some(piece) =
            (self.pool.pending() > pending).then(|| self.pool.take()).transpose()?.flatten()
        {
            self.put(piece)?;
        }
        Ok(())
    }
}

impl Writer for TextWriter {
    fn note_json_text(&mut self, paths: &[String]) {
        if let Some(encoder) = self.encoder.for_json_text(paths) {
            self.encoder = encoder;
        }
    }

    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let bytes = bytes_in(&batch);
        let pieces = bytes.div_ceil(PIECE_BYTES).max(1);
        let rows = batch.num_rows().div_ceil(pieces).max(1);
        for offset in (0..batch.num_rows()).step_by(rows) {
            let piece = batch.slice(offset, rows.min(batch.num_rows() - offset));
            let (encoder, compression, is_first) =
                (Arc::clone(&self.encoder), self.compression, std::mem::take(&mut self.is_first));
            self.pool.submit(move |()| {
                let mut text = Vec::with_capacity(bytes / pieces * 5 / 4);
                encoder.encode(&piece, is_first, &mut text)?;
                compress(text, compression)
            })?;
            self.drain_to(self.threads + 1)?;
        }
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.drain_to(0)?;
        if !self.encoder.footer().is_empty() {
            self.put(compress(self.encoder.footer().to_vec(), self.compression))?;
        }
        self.upload.commit().map_err(|error| self.output.failed(error))
    }
}
