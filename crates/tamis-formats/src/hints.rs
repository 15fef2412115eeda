//! Hints that several formats give.

use tamis_error::{Phrase, Remedy, phrase};

/// The end of a hint for a document that holds more than one kind of record.
pub(crate) fn or_tables() -> Phrase {
    phrase!["; or make a table of each kind with ", Remedy::step("tables", "tables()")]
}
