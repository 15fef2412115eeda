//! Reads a bundle: small files, one after another, with one parser and into one chunk.

use tamis_run::sizes::BATCH_BYTES;
use tamis_run::{Error, ErrorKind, Result};

use crate::Start;
use crate::assemble::Assembler;
use crate::blocks::{End, Fatal, Position, Stretch};
use crate::seams::RowsOfFile;
use crate::seams::{Bundle, BundleResult, FileWorker, Files, MorselResult, OpenFile};
use crate::worker::{Found, Intake, PassJob, Worker};

/// A small file may hold much text if it is compressed. Past this, it is read alone.
const LONGEST_DOCUMENT: u64 = 2 << 20;
/// Past this much text, a bundle leaves the rest of its files to another.
const MOST_TEXT: u64 = 16 << 20;

pub(crate) fn read(
    job: &PassJob,
    kept: &mut Option<FileWorker<PassJob>>,
    files: &dyn Files,
    bundle: Bundle,
) -> Result<BundleResult<Found>> {
    let Bundle { files: range, most_records } = bundle;
    let mut worker = kept.take().map(|kept| kept.worker);
    if let Some(worker) = &mut worker {
        worker.reader.spans.start_morsel(range.start);
    }
    let intake = Intake::new(job);
    let mut reader = BundleReader {
        job,
        files,
        worker,
        intake,
        end: End::default(),
        most_records,
        goes_on: true,
        read: Vec::new(),
    };
    let (next_file, alone_until) = match reader.read_files(range.clone()) {
        Ok(ends) => ends,
        // A value does not fit its column, and only its own file's scan can say where it is.
        Err(error) if matches!(error.kind, ErrorKind::Cast | ErrorKind::Plan) => {
            (range.start, range.end)
        }
        Err(error) => return Err(error),
    };
    let BundleReader { worker, intake, end, read, .. } = reader;
    *kept = worker.map(|worker| FileWorker { file: worker.reader.file.index, worker });
    let end = End { is_end_of_document: true, ..end };
    let stretch = Stretch::whole(Start::default());
    let outcome = match next_file > range.start {
        true => Some(MorselResult { stretch, end, found: intake.finish()? }),
        false => None,
    };
    Ok(BundleResult { outcome, next_file, alone_until, files: read })
}

struct BundleReader<'a> {
    job: &'a PassJob,
    files: &'a dyn Files,
    worker: Option<Worker>,
    intake: Intake<'a>,
    /// The sums of the files so far.
    end: End,
    most_records: Option<u64>,
    /// No fault has ended the run.
    goes_on: bool,
    read: Vec<RowsOfFile>,
}

/// What came of one file.
enum Outcome {
    Read(End),
    /// It has an error, or too many records or bytes.
    Unfit(Option<Error>),
}

impl BundleReader<'_> {
    /// Returns the first file that was not read, and the first that may be in a bundle again.
    fn read_files(&mut self, range: std::ops::Range<usize>) -> Result<(usize, usize)> {
        let mut ends = (range.end, range.end);
        for index in range {
            if self.is_full() {
                ends = (index, index);
                break;
            }
            let End { records, skipped, .. } = self.end;
            match self.read_file(index)? {
                Outcome::Read(end) => self.add(end)?,
                Outcome::Unfit(Some(error)) if self.files.rejects(&error) => self.reject(error)?,
                Outcome::Unfit(_) => {
                    // Alone, it is read up to its error or to the limit, as a large file is.
                    self.retire_worker()?;
                    ends = (index, index + 1);
                    break;
                }
            }
            let (records, skipped) = (self.end.records - records, self.end.skipped - skipped);
            self.read.push(RowsOfFile { file: index, records, skipped });
        }
        self.finish_block()?;
        if let Some(worker) = &self.worker {
            self.intake.note_shape(&worker.reader.spans);
        }
        self.job.run.check().map(|()| ends)
    }

    fn is_full(&self) -> bool {
        !self.goes_on
            || self.most_records == Some(self.end.records)
            || self.end.offset > MOST_TEXT
            || self.end.bytes_held > BATCH_BYTES
    }

    fn read_file(&mut self, index: usize) -> Result<Outcome> {
        let opened =
            self.files.prepared_for_bundle(index).and_then(|file| OpenFile::new(index, file));
        let file = match opened {
            Ok(file) => file,
            Err(error) => return self.unfit(error),
        };
        if !self.worker.as_mut().is_some_and(|worker| worker.adopt(&file)) {
            self.retire_worker()?;
            let Ok(mut worker) = Worker::new(self.job, &file) else {
                return Ok(Outcome::Unfit(None));
            };
            worker.reader.spans.start_morsel(index);
            self.worker = Some(worker);
        }
        let Worker { reader, gathered, .. } = self.worker.as_mut().expect("it has just been made");

        let start = file.dialect.start();
        let position = Position { lines: start.lines, bytes: 0 };
        let (records_before, skipped) = (self.end.records, start.skipped);
        let most_records = self.most_records.map(|most| most - records_before);
        let stretch = Stretch { most_records, ..Stretch::whole(start) };
        let mut end = reader.read(&*file.bytes, &stretch, &self.job.run, &mut |block| {
            gathered.add(block, position.lines, records_before);
            Ok(block.parts[0].offset < LONGEST_DOCUMENT)
        });

        let placed = |mut error: Error| {
            position.place(&mut error);
            error.in_file(file.document.name())
        };
        if let Some(Fatal { error, .. }) = end.stopped_by {
            return self.unfit(placed(error));
        }
        if !end.is_end_of_document {
            return Ok(Outcome::Unfit(None));
        }
        end.first_bad = end.first_bad.map(placed);
        end.skipped += skipped;
        match self.files.check_file(&file, end.records) {
            Ok(()) => Ok(Outcome::Read(end)),
            Err(error) => self.unfit(error),
        }
    }

    fn unfit(&self, error: Error) -> Result<Outcome> {
        // The error may be why the run was cancelled, which nothing else would say.
        match self.job.run.check_cancelled() {
            Ok(()) => Ok(Outcome::Unfit(Some(error))),
            Err(_) => Err(error),
        }
    }

    fn add(&mut self, file: End) -> Result<()> {
        let end = &mut self.end;
        end.offset += file.offset;
        end.plain_bytes += file.plain_bytes;
        end.records += file.records;
        end.bad_records += file.bad_records;
        end.skipped += file.skipped;
        end.bytes_held += file.bytes_held;
        end.first_bad = end.first_bad.take().or(file.first_bad);
        let Worker { reader, gathered, .. } = self.worker.as_mut().expect("it has read the file");
        gathered.keep();
        if gathered.len() >= reader.block_bytes() { self.finish_block() } else { Ok(()) }
    }

    /// Makes a file one bad record. Its parser goes too, with what it may have learned of it.
    fn reject(&mut self, error: Error) -> Result<()> {
        self.retire_worker()?;
        self.end.first_bad.get_or_insert_with(|| error.clone());
        if let Some(output) = &mut self.intake.output {
            output.add_damaged_file(self.end.records, error);
        }
        self.end.records += 1;
        self.end.bad_records += 1;
        Ok(())
    }

    fn retire_worker(&mut self) -> Result<()> {
        self.finish_block()?;
        if let Some(worker) = self.worker.take() {
            self.intake.note_shape(&worker.reader.spans);
        }
        Ok(())
    }

    /// Hands on what has been gathered.
    fn finish_block(&mut self) -> Result<()> {
        let Some(Worker { reader, gathered, setting, scratch, .. }) = &mut self.worker else {
            return Ok(());
        };
        let (level, goes_on, intake) = (reader.level(), self.goes_on, &mut self.intake);
        let taken = gathered.empty_into(&mut reader.spans, level, |block| match goes_on {
            true => intake.take(&mut Assembler { block, setting, scratch, misfit: None }),
            false => Ok(false),
        });
        self.goes_on = taken.transpose()?.unwrap_or(goes_on);
        Ok(())
    }
}
