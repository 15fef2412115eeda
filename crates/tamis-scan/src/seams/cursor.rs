//! Places in the input.

use serde::{Deserialize, Serialize};

use crate::State;
use crate::blocks::Position;

/// A confirmed place between two records of a file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Seam {
    pub offset: u64,
    pub state: State,
    pub position: Position,
}

/// How far the input has been read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct TextCursor {
    pub file: usize,
    /// None at the start of the file.
    pub within: Option<Seam>,
    pub records: u64,
    pub records_in_file: u64,
    pub skipped_in_file: u64,
}

/// A byte of the input. Earlier ones compare as less.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct InputOffset {
    pub file: usize,
    pub offset: u64,
}

impl TextCursor {
    pub(crate) fn input_offset(&self) -> InputOffset {
        InputOffset { file: self.file, offset: self.within.as_ref().map_or(0, |seam| seam.offset) }
    }

    /// Whether reading on from both gives the same, whatever they have counted.
    pub(crate) fn is_where(&self, other: &Self) -> bool {
        let states = [self, other].map(|own| own.within.as_ref().map(|seam| &seam.state));
        self.input_offset() == other.input_offset() && states[0] == states[1]
    }

    /// The same place, to count from. It makes up one record before it, since a file or an input
    /// that seems to have none is looked into.
    pub(crate) fn counting_anew(self) -> Self {
        let within = self.within.map(|seam| Seam { position: Position::default(), ..seam });
        let records_in_file = u64::from(within.is_some());
        Self { file: self.file, within, records: 1, records_in_file, skipped_in_file: 0 }
    }

    /// `later`, which was counted anew from here, as counted from the start of the input.
    pub(crate) fn then(&self, later: &Self) -> Self {
        let mut all = Self { records: self.records + later.records - 1, ..later.clone() };
        if let (Some(here), Some(there)) = (&self.within, &mut all.within)
            && self.file == later.file
        {
            there.position = here.position.then(there.position);
            all.records_in_file += self.records_in_file;
            all.records_in_file -= 1;
            all.skipped_in_file += self.skipped_in_file;
        }
        all
    }
}
