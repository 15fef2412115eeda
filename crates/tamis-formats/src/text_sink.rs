//! Text sinks: threads encode and compress batches, and the pieces are written in order.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use tamis_io::{Compression, FileId, Output, Upload, compress, temporary};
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

    /// The extension that sets the compression, if that is not the output's own.
    fn extension(&self) -> Option<String> {
        None
    }

    /// Encoders of the same rows, whose headers and text follow all of this one's rows in turn.
    fn later_sections(&self) -> Vec<Arc<dyn TextEncoder>> {
        Vec::new()
    }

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
        let extension = self.encoder.extension().unwrap_or_else(|| self.output.extension());
        let compression = match extension.as_str() {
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
            schema: Arc::clone(schema),
            later: self.encoder.later_sections().into(),
            spool: None,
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
    /// Each job gives a piece of every section.
    pool: Pool<(), Vec<Result<Vec<u8>>>>,
    threads: usize,
    is_first: bool,
    schema: SchemaRef,
    later: Arc<[Arc<dyn TextEncoder>]>,
    spool: Option<Spool>,
}

/// The pieces of the later sections, which wait on disk for the last row.
struct Spool {
    file: File,
    len: u64,
    /// Where they are: for the first rows a piece of each section, then for the next rows.
    places: Vec<Range<u64>>,
}

impl Spool {
    fn push(&mut self, piece: &[u8]) -> Result<()> {
        self.file.write_all(piece).map_err(temporary::failed)?;
        self.places.push(self.len..self.len + piece.len() as u64);
        self.len += piece.len() as u64;
        Ok(())
    }

    fn read(&self, place: &Range<u64>) -> Result<Vec<u8>> {
        let (mut file, mut piece) = (&self.file, vec![0; (place.end - place.start) as usize]);
        file.seek(SeekFrom::Start(place.start)).map_err(temporary::failed)?;
        file.read_exact(&mut piece).map_err(temporary::failed)?;
        Ok(piece)
    }
}

impl TextWriter {
    fn put(&mut self, piece: Result<Vec<u8>>) -> Result<()> {
        let piece = piece.map_err(|error| error.in_file(self.output.0.name()))?;
        self.upload.write_all(&piece).map_err(|error| self.output.failed(error))
    }

    fn drain_to(&mut self, pending: usize) -> Result<()> {
        while let Some(pieces) =
            (self.pool.pending() > pending).then(|| self.pool.take()).transpose()?.flatten()
        {
            for (section, piece) in pieces.into_iter().enumerate() {
                if section == 0 { self.put(piece)? } else { self.keep(piece)? }
            }
        }
        Ok(())
    }

    fn keep(&mut self, piece: Result<Vec<u8>>) -> Result<()> {
        let piece = piece.map_err(|error| error.in_file(self.output.0.name()))?;
        let spool = match self.spool.take() {
            Some(spool) => spool,
            None => Spool { file: temporary::file()?, len: 0, places: Vec::new() },
        };
        self.spool.insert(spool).push(&piece)
    }

    fn put_later_sections(&mut self) -> Result<()> {
        let (later, spool) = (Arc::clone(&self.later), self.spool.take());
        for (section, encoder) in later.iter().enumerate() {
            self.put(compress(encoder.header(&self.schema), self.compression))?;
            let Some(spool) = &spool else { continue };
            for place in spool.places.iter().skip(section).step_by(later.len()) {
                self.put(spool.read(place))?;
            }
        }
        Ok(())
    }
}

impl Writer for TextWriter {
    fn note_json_text(&mut self, paths: &[String]) {
        if let Some(encoder) = self.encoder.for_json_text(paths) {
            self.later = encoder.later_sections().into();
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
            let later = Arc::clone(&self.later);
            self.pool.submit(move |()| {
                let encode = |encoder: &Arc<dyn TextEncoder>| -> Result<Vec<u8>> {
                    let mut text = Vec::with_capacity(bytes / pieces * 5 / 4 / (later.len() + 1));
                    encoder.encode(&piece, is_first, &mut text)?;
                    compress(text, compression)
                };
                std::iter::once(&encoder).chain(later.iter()).map(encode).collect()
            })?;
            self.drain_to(self.threads + 1)?;
        }
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.drain_to(0)?;
        self.put_later_sections()?;
        if !self.encoder.footer().is_empty() {
            self.put(compress(self.encoder.footer().to_vec(), self.compression))?;
        }
        self.upload.commit().map_err(|error| self.output.failed(error))
    }
}
