//! Decodes the next files while one is read, since a compressed file may be work for one thread.

use tamis_run::Result;

use super::{Morsels, Pass, Rows};

/// How much text of a file may wait for its turn. Its rows come after those of the files before it,
/// so only that much of its work is shared. A consumer that keeps every row has room for more.
const WHILE_STREAMING: usize = 64 << 20;
const WHILE_KEEPING: usize = 512 << 20;
/// The most for all files together.
const IN_ALL: usize = 4 << 30;

impl<P: Pass> Morsels<P> {
    pub(super) fn decode_later_files(&mut self) -> Result<()> {
        let run = self.pass.run().clone();
        let most = if self.pass.rows() == Rows::Kept { WHILE_KEEPING } else { WHILE_STREAMING };
        let most = most.min(IN_ALL / run.threads());
        for index in (self.cursor.file + 1..self.until.file).take(run.threads() - 1) {
            if !self.is_bundled(index)
                && let Some(file) = self.later_file(index)?
            {
                file.bytes.decode_ahead(most, run.workers());
            }
        }
        Ok(())
    }
}
