//! Finds out whether a document can be read to its end, before any of its rows come out.

use std::sync::Arc;

use tamis_io::Document;
use tamis_run::{Result, Run};

use crate::blocks::{BlockReader, Fatal, Stretch};
use crate::seams::{
    Confirmed, MorselResult, MorselSize, Morsels, OneFile, OpenFile, Pass, TextCursor,
};
use crate::{Dialect, Spans};

/// The number of a document's records, good and bad, or the error that would stop its scan.
pub(crate) fn count_records(
    document: &Document,
    dialect: &Arc<dyn Dialect>,
    run: &Run,
) -> Result<u64> {
    let file = OneFile { document: document.clone(), dialect: Arc::clone(dialect) };
    let mut morsels =
        Morsels::new(Counting(run.clone()), Arc::new(file), TextCursor::default(), None);
    let mut records = 0;
    while let Some(Confirmed { position, outcome, .. }) = morsels.next()? {
        if let Some(Fatal { mut error, .. }) = outcome.end.stopped_by {
            position.place(&mut error);
            return Err(error.in_file(document.name()));
        }
        records += outcome.end.records;
    }
    Ok(records)
}

/// A pass that keeps no values.
struct Counting(Run);

impl Pass for Counting {
    type Worker = BlockReader;
    type Found = ();

    const FIRST_MORSEL_BYTES: u64 = 256 << 10;

    fn run(&self) -> &Run {
        &self.0
    }

    fn morsel_size(&self, files: usize) -> MorselSize {
        MorselSize::new(&self.0, files)
    }

    fn worker(&self, file: &OpenFile) -> Result<BlockReader> {
        let new_parser = |spans: &mut Spans| Arc::clone(&file.dialect).parser(spans);
        BlockReader::new(Arc::clone(&file.dialect), Spans::unread(), new_parser, &self.0)
    }

    fn guess(&self, reader: &mut BlockReader, file: &OpenFile, stretch: &Stretch) -> Option<u64> {
        reader.guess(&*file.bytes, stretch)
    }

    fn read(
        &self,
        reader: &mut BlockReader,
        file: &OpenFile,
        stretch: Stretch,
    ) -> Result<MorselResult<()>> {
        let end = reader.read(&*file.bytes, &stretch, &self.0, &mut |_| Ok(true));
        Ok(MorselResult { stretch, end, found: () })
    }
}
